//! The rules on how a table ages: `dead-regions`, `wide-row` and `many-families`.

use rowhouse_design::parts::{Segment, Term};
use rowhouse_design::{DesignExpiry, DesignExt, quote_name};
use rowhouse_model::FamilyDescriptor;
use rowhouse_types::format_duration;

use super::{Finding, Level, Subject};
use crate::forecast::HBASE_CELL_BYTES;
use crate::words::{roughly, whole};

const MAX_FAMILIES: usize = 3;
/// One family may hold this many times the bytes of another.
const UNEVEN: f64 = 20.0;
/// A row with this many records, or cells, is too wide whether it grows or not.
pub(crate) const WIDE_ROW: f64 = 100_000.0;

pub(super) fn findings(subject: &Subject<'_>) -> Vec<Finding> {
    [dead_regions(subject), wide_row(subject), families(subject)].into_iter().flatten().collect()
}

fn dead_regions(subject: &Subject<'_>) -> Option<Finding> {
    let design = subject.design;
    let ttl_ms = design.ttl_ms().filter(|_| subject.aging().leaves_dead_regions(subject.order))?;
    let writes = subject.tried.map(|(_, table)| &table.writes);
    let figure = match writes.filter(|writes| writes.dead_regions > 0) {
        Some(writes) => format!(
            "{} of {} regions are dead by the end of the sample",
            writes.dead_regions, writes.regions
        ),
        None => format!("each region dies {} after its last write", format_duration(ttl_ms)),
    };
    let message = format!("the key rises with time, so the TTL empties regions for good: {figure}");
    let remedy = subject.aging().cure_for_dead_regions(ttl_ms);
    Some(Finding::new("dead-regions", Level::Warning, message, remedy))
}

fn wide_row(subject: &Subject<'_>) -> Option<Finding> {
    let design = subject.design;
    let order = subject.order;
    let rising = |segment: &&Segment| subject.aging().rises(segment);
    let after_bar = order.column_key().segments();
    let growing = after_bar.iter().find(|it| rising(it) || matches!(it.term, Term::Unique { .. }));
    let bounded = design.ttl_ms().is_some()
        || design.table_per().is_some()
        || order.row_key().segments().iter().any(|segment| rising(&segment));
    let widest = subject.tried.map(|(_, table)| table.widest_row);
    let figure =
        widest.map(|records| format!("the widest row holds {}", roughly(records, "record")));
    let message = match growing.filter(|_| !bounded) {
        Some(part) => format!(
            "rows grow without bound, since {} after the bar is ever new{}",
            part.label,
            figure.map_or(String::new(), |figure| format!("; {figure}"))
        ),
        None => figure.filter(|_| order.is_wide() && widest >= Some(WIDE_ROW))?,
    };
    let fields = after_bar.iter().flat_map(|segment| segment.term.fields());
    let time = fields.map(|field| &design.fields()[field]).find(|field| field.ty().is_time());
    let key = match time.filter(|_| !bounded) {
        Some(time) => {
            order.key_text().replacen(" | ", &format!(", day({}) | ", quote_name(time.name())), 1)
        }
        None => order.key_text().replacen(" | ", ", ", 1),
    };
    Some(Finding::new("wide-row", Level::Warning, message, subject.key_line(&key)))
}

fn families(subject: &Subject<'_>) -> Option<Finding> {
    let order = subject.order;
    let mut sizes = empty_sizes(order.families());
    let records =
        subject.sample.map_or(&[][..], |sample| &sample.records[..sample.records.len().min(4096)]);
    let mut value = Vec::new();
    for column in order.columns().iter().filter(|column| column.field().is_some()) {
        let family = order.families().iter().position(|family| family.name == column.family())?;
        for record in records {
            value.clear();
            if column.encode(record, &mut value) == Ok(true) {
                sizes[family].1 += (value.len() + HBASE_CELL_BYTES) as f64;
            }
        }
    }
    // What a family with no field holds is not known.
    let is_read = |(name, _): &(String, f64)| {
        order.columns().iter().any(|it| it.field().is_some() && it.family() == name.as_bytes())
    };
    if !sizes.iter().all(is_read) {
        sizes = empty_sizes(order.families());
    }
    many_families(&sizes).filter(|_| order.name().is_none())
}

pub(super) fn empty_sizes(families: &[FamilyDescriptor]) -> Vec<(String, f64)> {
    families.iter().map(|it| (String::from_utf8_lossy(&it.name).into_owned(), 0.0)).collect()
}

/// `sizes` are the names and bytes of the families; all 0 if those are not known.
pub(super) fn many_families(sizes: &[(String, f64)]) -> Option<Finding> {
    let (smallest, least) = sizes.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
    let (largest, most) = sizes.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let (message, remedy) = if sizes.len() > MAX_FAMILIES {
        let message = format!(
            "the table has {} families, and each has its own buffers and files in every region",
            sizes.len()
        );
        let remedy =
            format!("keep at most {MAX_FAMILIES}, and put fields that are read together in one");
        (message, remedy)
    } else if *most > UNEVEN * least.max(1.0) {
        let message = format!(
            "family `{largest}` holds {} times the bytes of `{smallest}`, which is then cut into as many small pieces",
            whole(most / least.max(1.0))
        );
        let remedy = format!(
            "move the fields of `{smallest}` to `{largest}`, unless queries often read them alone"
        );
        (message, remedy)
    } else {
        return None;
    };
    Some(Finding::new("many-families", Level::Warning, message, remedy))
}
