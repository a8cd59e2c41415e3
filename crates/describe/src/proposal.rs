//! The design of a table whose keys a program glued together by hand.

use std::collections::{BTreeMap, BTreeSet};

use rowhouse_design::{Design, DesignExt, Draft, FamilyDraft, FieldDraft, Record};
use rowhouse_model::{Escaped, FamilyDescriptorExt, Row};
use rowhouse_types::{Value, format_duration};

use crate::columns::{Columns, field_in, typed};
use crate::hashes::{self, Observed};
use crate::key::{self, Piece, looks_random};
use crate::proof;
use crate::sample::Sample;

/// Alternatives are tried on so many rows, and the one that is taken on all.
const TRIAL_ROWS: usize = 400;

/// A draft, and what is to be said of it.
pub(crate) struct Proposal {
    pub draft: Draft,
    pub parts: Vec<String>,
    pub doubts: Vec<String>,
}

impl Proposal {
    /// With the table's own settings, so that to store the design changes none of them.
    pub(crate) fn new(sample: &Sample, key: String, fields: Vec<FieldDraft>) -> Self {
        let mut draft = Draft::new(sample.table.name.as_str(), key);
        let settings = Vec::from_iter(
            sample.table.families().iter().filter_map(|it| Some((&it.name, it.settings().ok()?))),
        );
        let ttls = BTreeSet::from_iter(settings.iter().map(|(_, it)| it.ttl_ms));
        draft.ttl =
            ttls.first().copied().flatten().filter(|_| ttls.len() == 1).map(format_duration);
        for (name, settings) in settings {
            let mut family = FamilyDraft::default();
            family.name = String::from_utf8_lossy(name).into_owned();
            family.versions = Some(settings.max_versions).filter(|&versions| versions > 1);
            let has_field = fields.iter().any(|it| {
                it.column.as_ref().is_some_and(|it| it.starts_with(&format!("{}:", family.name)))
            });
            draft.families.extend((family.versions.is_some() || !has_field).then_some(family));
        }
        draft.fields = fields;
        Self { draft, parts: Vec::new(), doubts: Vec::new() }
    }
}

/// Gives a field a name that none of the others has, in any case of letters.
pub(crate) fn name_apart(field: &mut FieldDraft, taken: &mut BTreeSet<String>) {
    let stem = field.name.clone();
    let numbered = (1..).map(|number| format!("{stem}{number}")).skip(usize::from(stem != "part"));
    let mut names = (stem != "part").then(|| stem.clone()).into_iter().chain(numbered);
    field.name =
        names.find(|name| taken.insert(name.to_lowercase())).expect("the numbers never end");
}

/// A way to read the table.
#[derive(Clone)]
struct Guess<'a> {
    sample: &'a Sample,
    row: Vec<Piece>,
    /// Of wide rows.
    qualifier: Vec<Piece>,
    cells: Vec<FieldDraft>,
}

/// A guess that has passed the proof on some rows.
struct Proved {
    design: Design,
    records: Vec<Record>,
    is_separated: bool,
}

pub(crate) fn by_hand(sample: &Sample) -> Proposal {
    let Columns { named, wide } = Columns::of(sample);
    let (keys, now) = (sample.keys(), sample.now);
    let cells =
        named.iter().map(|((family, name), values)| typed(field_in(family, name), values, now));
    let mut plain = Guess {
        sample,
        row: vec![Piece::bytes(None)],
        qualifier: Vec::new(),
        cells: cells.collect(),
    };
    let mut left_out = Vec::from_iter(wide.keys());
    if let (true, 1, Some((family, (names, values)))) =
        (named.is_empty(), wide.len(), wide.first_key_value())
    {
        plain.cells = vec![typed(field_in(family, b""), values, now)];
        plain.qualifier = key::cut(names, now);
        if plain.clone().named().prove(&sample.rows).is_none() {
            plain.qualifier = vec![Piece::bytes(None)];
        }
        left_out.clear();
    }
    let few = Vec::from_iter(sample.rows.iter().step_by(keys.len().div_ceil(TRIAL_ROWS)).cloned());
    let with = |row: Vec<Piece>| Guess { row, ..plain.clone() }.named();
    let natural = with(key::cut(&keys, now));
    let hashed = prefix_widths(&keys).into_iter().filter_map(|width| {
        let rests = Vec::from_iter(keys.iter().map(|key| &key[width..]));
        with([vec![Piece::bytes(Some(width))], key::cut(&rests, now)].concat()).with_hash(0, &few)
    });
    let mut opaque = with(plain.row.clone());
    for field in &mut opaque.cells {
        (field.ty, field.stored, field.format) = ("bytes".into(), None, None);
    }
    let (mut guess, mut proved) = hashed
        .chain([natural, with(plain.row.clone()), opaque])
        .find_map(|guess| guess.prove(&sample.rows).map(|proved| (guess, proved)))
        .expect("any key and any cell is bytes");
    for at in 0..guess.row.len() {
        let betters = guess
            .with_column(at, &proved)
            .into_iter()
            .chain(std::iter::once_with(|| guess.with_hash(at, &few)).flatten());
        if let Some(better) =
            betters.filter_map(|it| it.prove(&sample.rows).map(|proved| (it, proved))).next()
        {
            (guess, proved) = better;
        }
    }

    let mut proposal =
        Proposal { draft: proved.design.draft().clone(), parts: Vec::new(), doubts: Vec::new() };
    for piece in guess.pieces().filter(|piece| !piece.is_separator) {
        let said = format!("{}: {}", piece.spelled(proved.is_separated), piece.says);
        if piece.is_explained { &mut proposal.parts } else { &mut proposal.doubts }.push(said);
    }
    let opaque = guess.cells.iter().filter(|field| field.ty == "bytes");
    proposal.doubts.extend(
        opaque.map(|field| format!("the values of `{}` have no form that is known", field.name)),
    );
    let unread = |family: &&&rowhouse_model::Bytes| {
        format!(
            "the qualifiers of the family `{}` are data, and this design does not read them",
            Escaped(family)
        )
    };
    proposal.doubts.extend(left_out.iter().map(unread));
    proposal.doubts.extend(strays(&keys, guess.row.len(), now));
    proposal
}

/// Says so if a few keys keep the others from being cut into more than so many pieces.
fn strays(keys: &[&[u8]], pieces: usize, now: i64) -> Option<String> {
    let shape =
        |key: &[u8]| match str::from_utf8(key).is_ok_and(|it| !it.contains(char::is_control)) {
            true => (true, key.iter().filter(|byte| byte.is_ascii_punctuation()).count()),
            false => (false, key.len()),
        };
    let mut counts = BTreeMap::new();
    keys.iter().for_each(|key| *counts.entry(shape(key)).or_insert(0) += 1);
    let (usual, odd): (Vec<&[u8]>, Vec<&[u8]>) =
        keys.iter().partition(|key| 100 * counts[&shape(key)] > keys.len());
    let example = odd.first().filter(|_| 50 * odd.len() < keys.len())?;
    let mut better = Some(key::cut(&usual, now)).filter(|it| it.len() > pieces)?;
    let mut taken = BTreeSet::new();
    better.iter_mut().filter_map(|it| it.field.as_mut()).for_each(|it| name_apart(it, &mut taken));
    Some(format!(
        "{} of the keys, such as \"{}\", are unlike the others, which read as `{}`: delete those rows and describe it again, \
         or write that key with other_rows = \"ignore\"",
        odd.len(),
        Escaped(example),
        Vec::from_iter(better.iter().map(|it| it.spelled(false))).join(", ")
    ))
}

/// The lengths of the starts of the keys that may be a hash, the longest first.
fn prefix_widths(keys: &[&[u8]]) -> Vec<usize> {
    let mut widths = BTreeSet::new();
    for is_hex in [true, false] {
        let run = (0..64).take_while(|&at| looks_random(keys, at, is_hex)).count();
        widths.extend(
            [1, 2, 3, 4, 6, 8, 16, 32, run].into_iter().filter(|width| (1..=run).contains(width)),
        );
    }
    let starts = |width: usize| keys.iter().map(|key| key.get(..width)).collect::<Option<Vec<_>>>();
    widths.extend(
        [1, 2, 3, 4]
            .into_iter()
            .filter(|&width| starts(width).is_some_and(|all| Observed::buckets(&all).is_some())),
    );
    widths.into_iter().rev().collect()
}

impl Guess<'_> {
    fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.row.iter().chain(&self.qualifier)
    }

    fn named(mut self) -> Self {
        let mut taken = BTreeSet::new();
        let of_key =
            self.row.iter_mut().chain(&mut self.qualifier).filter_map(|piece| piece.field.as_mut());
        // What may be a hash takes no number from the others.
        let (opaque, others): (Vec<_>, Vec<_>) = of_key.partition(|field| field.ty == "bytes");
        self.cells
            .iter_mut()
            .chain(others)
            .chain(opaque)
            .for_each(|field| name_apart(field, &mut taken));
        self
    }

    /// The place among the design's fields of a piece of the row key.
    fn field_of(&self, at: usize) -> usize {
        self.row[..at].iter().filter(|piece| piece.field.is_some()).count()
    }

    /// The one separator that stands between all parts.
    fn separator(&self) -> Option<String> {
        let sign = &self.pieces().find(|piece| piece.is_separator)?.bytes;
        let alternate = |pieces: &Vec<Piece>| {
            let fits = |(at, piece): (usize, &Piece)| {
                if at % 2 == 0 {
                    !piece.is_separator
                } else {
                    piece.is_separator && piece.bytes == *sign
                }
            };
            pieces.is_empty() || pieces.len() % 2 == 1 && pieces.iter().enumerate().all(fits)
        };
        String::from_utf8(sign.clone())
            .ok()
            .filter(|_| alternate(&self.row) && alternate(&self.qualifier))
    }

    /// Spells it in the text layout if that reads better, and else in the binary one.
    fn prove(&self, rows: &[Row]) -> Option<Proved> {
        let may_be_text =
            self.sample.salt.is_none() && self.pieces().all(|it| !it.needs_binary_layout);
        let is_lone = self.pieces().count() == 1 && self.row[0].is_text;
        let separator = self.separator().or(is_lone.then(String::new)).filter(|_| may_be_text);
        separator.map(Some).into_iter().chain([None]).find_map(|separator| {
            let is_separated = separator.is_some();
            let spell = |pieces: &[Piece]| {
                let parts = pieces.iter().filter(|piece| !(is_separated && piece.is_separator));
                Vec::from_iter(parts.map(|piece| piece.spelled(is_separated))).join(", ")
            };
            let bar = if self.qualifier.is_empty() { "" } else { " | " };
            let fields = self
                .pieces()
                .filter_map(|piece| piece.field.clone())
                .chain(self.cells.iter().cloned());
            let mut draft = Proposal::new(
                self.sample,
                spell(&self.row) + bar + &spell(&self.qualifier),
                fields.collect(),
            )
            .draft;
            let usual = if is_separated { "text" } else { "java" };
            for field in draft.fields.iter_mut().filter(|field| field.format.is_none()) {
                field.stored.take_if(|stored| stored == usual);
            }
            (draft.layout, draft.separator) =
                (is_separated.then(|| "text".into()), separator.filter(|it| !it.is_empty()));
            let design = draft.build().ok()?;
            Some(Proved { records: proof::records(&design, rows).ok()?, design, is_separated })
        })
    }

    /// With a function in the place of a piece of the row key, if one gives it.
    fn with_hash(&self, at: usize, rows: &[Row]) -> Option<Self> {
        let is_leading_number = at == 0 && self.row[0].form == "text({})";
        self.row[at]
            .field
            .as_ref()
            .filter(|field| field.ty == "bytes" || is_leading_number && field.ty == "int")?;
        let Proved { design, records, .. } = self.prove(rows)?;
        let own = self.field_of(at);
        let bytes = |record: &Record| match &record[own] {
            Value::Int(number) => number.to_string().into_bytes(),
            other => other.as_bytes().unwrap_or_default().to_vec(),
        };
        let tokens = Vec::from_iter(records.iter().map(bytes));
        let buckets = Observed::buckets(&Vec::from_iter(tokens.iter().map(Vec::as_slice)));
        let is_even = tokens.iter().all(|token| token.len() == tokens[0].len());
        let others = Vec::from_iter(
            self.row.iter().enumerate().filter(|(place, _)| *place != at).map(|it| it.1),
        );
        let mut ways = buckets.into_iter().chain(is_even.then_some(Observed::Digests(tokens)));
        let mut better = self.clone();
        better.row[at] = ways
            .find_map(|observed| hashes::explain(&design, &records, (&others, own), &observed))?;
        Some(better)
    }

    /// With the name and the column of a cell that always has the same value as a piece, or that backwards.
    fn with_column(&self, at: usize, Proved { design, records, .. }: &Proved) -> Vec<Self> {
        let Some(own) = self.row[at].field.as_ref().filter(|it| it.precision.is_none()) else {
            return Vec::new();
        };
        let text = |record: &Record, field: usize| {
            design.fields()[field].display(&record[field]).to_string()
        };
        let (field, first) = (self.field_of(at), design.fields().len() - self.cells.len());
        let mut betters = Vec::new();
        for (place, cell) in
            self.cells.iter().enumerate().filter(|_| self.qualifier.is_empty() && records.len() > 1)
        {
            let is_same = |turn: fn(String) -> String| {
                records.iter().all(|it| turn(text(it, field)) == text(it, first + place))
            };
            let is_backwards = || is_same(|text| text.chars().rev().collect());
            let piece = if is_same(|text| text) {
                Some(self.row[at].clone())
            } else {
                is_backwards().then(|| self.row[at].reversed()).flatten()
            };
            for (mut piece, ty) in
                piece.iter().flat_map(|piece| [&own.ty, &cell.ty].map(|ty| (piece.clone(), ty)))
            {
                let mut better = self.clone();
                piece.field.insert(better.cells.remove(place)).ty = ty.clone();
                better.row[at] = piece;
                let (old, new) = (
                    rowhouse_design::quote_name(&own.name),
                    rowhouse_design::quote_name(&cell.name),
                );
                for hash in better.row.iter_mut().filter(|it| it.field.is_none()) {
                    for end in [',', ')'] {
                        for start in ['(', ' '] {
                            hash.form = hash.form.replace(
                                &format!("{start}{old}{end}"),
                                &format!("{start}{new}{end}"),
                            );
                        }
                    }
                }
                betters.push(better);
            }
        }
        betters
    }
}
