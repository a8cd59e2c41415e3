//! `client_key`: the key that HBase's clients see, where the stored one has a bucket in front.

use easy_ext::ext;

use super::Design;
use crate::cells::KeyOrder;
use crate::error::{DesignError, Problem};
use crate::key::{Absence, KeySyntax, Salt, Term};
use crate::{DesignExt, DesignStorage};

/// Checks that the table's key is `client_key` behind a bucket that follows from it.
pub(super) fn salt(client_key: &str, main: &KeyOrder) -> Result<Salt, Problem> {
    let client_key = KeySyntax::parse(client_key)?.to_string();
    let row = main.row_key();
    let (first, rest) = row.segments().split_first().expect("a key has a part");
    let is_bucket = matches!(first.term, Term::Salt(_) | Term::Bucket(..)) && !first.descending;
    if !is_bucket || main.key_text() != format!("{}, {client_key}", first.label) {
        return Err(Problem::new("`key` must be `client_key` behind one salt or bucket")
            .help(format!("write key = {:?}", format!("salt(16), {client_key}"))));
    }
    if matches!(rest, [only] if only.absence != Absence::Never) {
        return Err(Problem::new("a client's row key would be empty if this field is missing")
            .help("remove the `?` from its type, or add a part"));
    }
    let is_told = |leaf: &&Term| match (leaf, leaf.source()) {
        (Term::Period(field, clock, _), _) => row.tells_period(field.index, clock.period()),
        (_, field) => field.is_some_and(|field| row.holds_whole(field.index)),
    };
    if !first.term.leaves().iter().all(is_told) {
        let message = format!("`{}` cannot be worked out from a client's row key", first.label);
        return Err(Problem::new(message).help("hash only what that key holds, or use salt(N)"));
    }
    Ok(Salt::of(row, main.fields.len()))
}

/// For Rowhouse's own crates.
#[ext(DesignClients)]
pub impl Design {
    /// What stands in front of the clients' row keys, under a `client_key`.
    fn salt(&self) -> Option<&Salt> {
        self.0.salt.as_ref()
    }

    /// The key that clients see, in its usual spelling.
    fn client_key_text(&self) -> &str {
        let main = self.main();
        let hidden = self.salt().map_or(0, |_| main.row_key().segments()[0].label.len() + 2);
        &main.key_text()[hidden..]
    }

    /// The same design with a salt of so many buckets in front of the clients' key, or with none for 0.
    ///
    /// # Errors
    /// If that key has a salt of its own.
    fn salted(&self, buckets: u32) -> Result<Design, DesignError> {
        let mut draft = self.draft().clone();
        let key = self.client_key_text();
        draft.client_key = (buckets > 0).then(|| key.to_owned());
        draft.key = if buckets > 0 { format!("salt({buckets}), {key}") } else { key.to_owned() };
        draft.splits = None;
        Ok(draft.build()?.succeeding(self))
    }

    /// Whether clients must build other rows for this design than for `stored`.
    fn moves_clients_of(&self, stored: &Design) -> bool {
        let shape = |design: &Design| (design.layout(), design.separator().to_owned());
        let retypes = |field: &usize| {
            let old = &stored.fields()[*field];
            self.field(old.name())
                .is_none_or(|new| (new.ty(), new.is_optional()) != (old.ty(), old.is_optional()))
        };
        self.client_key_text() != stored.client_key_text()
            || shape(self) != shape(stored)
            || stored.main().key_fields().iter().any(retypes)
    }
}
