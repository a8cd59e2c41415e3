//! Tables whose keys HBase's `OrderedBytes` wrote. Each value says its own type.

use std::collections::BTreeSet;

use rowhouse_design::parts::OrderedValue;
use rowhouse_design::{FieldDraft, quote_name};
use rowhouse_types::Type;

use crate::columns::{Columns, field_in, typed};
use crate::proof;
use crate::proposal::{Proposal, name_apart};
use crate::sample::Sample;

pub(crate) fn propose(sample: &Sample) -> Option<Proposal> {
    let keys = sample.keys();
    // The byte for a float is the digit 0 or 1.
    let is_text =
        keys.iter().all(|key| str::from_utf8(key).is_ok_and(|it| !it.contains(char::is_control)));
    let keys = keys
        .into_iter()
        .map(values)
        .collect::<Option<Vec<_>>>()
        .filter(|_| !is_text && sample.salt.is_none())?;
    let mut taken = BTreeSet::new();
    let mut cells = Vec::new();
    for ((family, name), all) in Columns::of(sample).named {
        let lone = all.iter().map(|cell| values(cell).filter(|it| it.len() == 1).map(|it| it[0]));
        let own = lone
            .collect::<Option<Vec<_>>>()
            .and_then(|all| with_type(field_in(family, name), &all));
        let mut field = own.unwrap_or_else(|| typed(field_in(family, name), &all, sample.now));
        if own_is_plain(&field, &all) {
            field.stored = Some("java".into());
        }
        name_apart(&mut field, &mut taken);
        cells.push(field);
    }
    let (mut fields, mut parts) = (Vec::new(), Vec::new());
    for at in 0..keys[0].len() {
        let values = keys.iter().map(|key| key.get(at).copied()).collect::<Option<Vec<_>>>()?;
        let mut field = with_type(FieldDraft::new("part", ""), &values)?;
        field.ty.extend(values.iter().any(|value| value.kind.is_none()).then_some('?'));
        name_apart(&mut field, &mut taken);
        let name = quote_name(&field.name);
        parts.push(if values[0].descending { format!("desc({name})") } else { name.into_owned() });
        fields.push(field);
    }
    let mut proposal = Proposal::new(sample, parts.join(", "), [fields, cells].concat());
    proposal.draft.layout = Some("ordered".into());
    proposal.parts.push("The keys are those of HBase's OrderedBytes.".into());
    proof::records(&proposal.draft.build().ok()?, &sample.rows).ok().map(|_| proposal)
}

/// Whether it is text or bytes as they are, which in this layout must be said.
fn own_is_plain(field: &FieldDraft, cells: &[&[u8]]) -> bool {
    field.stored.is_none() && cells.iter().any(|cell| values(cell).is_none_or(|it| it.len() != 1))
}

fn values(mut bytes: &[u8]) -> Option<Vec<OrderedValue>> {
    let mut values = Vec::new();
    while !bytes.is_empty() {
        bytes = &bytes[values.push_mut(OrderedValue::at_start_of(bytes)?).length..];
    }
    Some(values)
}

/// With the type that all the values have.
fn with_type(mut field: FieldDraft, values: &[OrderedValue]) -> Option<FieldDraft> {
    let mut kinds = values.iter().filter_map(|value| value.kind);
    let first = kinds.next().unwrap_or((Type::Text, None));
    let (ty, stored) = kinds.try_fold(first, |all, kind| match (all.0, kind.0) {
        (Type::Decimal(a), Type::Decimal(b)) => Some((Type::Decimal(a.max(b)), None)),
        _ => Some(all).filter(|all| *all == kind),
    })?;
    (field.ty, field.stored) = (ty.to_string(), stored.map(Into::into));
    Some(field)
}
