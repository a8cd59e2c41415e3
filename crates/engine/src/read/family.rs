//! Picks what a selection asks of one row in one tree.

use std::ops::Bound;

use rowhouse_model::filter::{CellVerdict, Evaluator, Next};
use rowhouse_model::{CellKind, Error, KeepDeleted, Result, Selection, Timestamp};
use smallvec::SmallVec;

use super::output::Output;
use super::rules::Rules;
use super::{Fate, Merge, View, Visibility};
use crate::entry::{Entry, OwnedPlace, Place};
use crate::manifest::Table;

/// A tree that a read takes, and its cursors.
pub(crate) struct FamilyRead<'a> {
    pub(crate) rules: Rules<'a>,
    pub(crate) merge: Merge<'a>,
}

pub(crate) type FamilyReads<'a> = SmallVec<[FamilyRead<'a>; 1]>;

/// How far the reading of a row's family has got. A scanner keeps this between calls.
#[derive(Default)]
pub(crate) struct Walk {
    visibility: Visibility,
    /// The next entry, if the budget ran out.
    pub(crate) paused_at: Option<OwnedPlace>,
    last_raw: Option<(Timestamp, CellKind)>,
    versions_checked: u32,
    versions_returned: u32,
    cells_passed: u64,
}

/// The families of `table` that `selection` names, with nothing merged yet.
pub(crate) fn plan<'a>(
    table: &'a Table,
    selection: &'a Selection,
    view: View,
) -> Result<FamilyReads<'a>> {
    if selection.raw && selection.columns.values().any(|qualifiers| !qualifiers.is_empty()) {
        return Err(Error::invalid(
            "Cannot specify any column for a raw scan: name whole families",
        ));
    }
    let read = |tree, qualifiers| FamilyRead {
        rules: Rules::new(tree, qualifiers, selection, view),
        merge: Merge::default(),
    };
    if selection.columns.is_empty() {
        return Ok(table.trees.iter().map(|tree| read(tree, None)).collect());
    }
    let named = selection.columns.iter().map(|(family, qualifiers)| {
        Ok(read(table.tree(family)?, Some(qualifiers).filter(|set| !set.is_empty())))
    });
    named.collect()
}

impl FamilyRead<'_> {
    /// Reads the selected row, or goes on with it, until it ends or `walk.paused_at` is set.
    #[inline]
    pub(crate) fn read(
        &mut self,
        row: &[u8],
        walk: &mut Walk,
        filter: Option<&mut Evaluator>,
        out: &mut Output<'_>,
    ) -> Result<()> {
        let Self { rules, merge } = self;
        if walk.paused_at.is_none() && rules.is_plain() && out.has_room_for_plain_rows(1) {
            if let Some(mut plain) = merge.plain_row() {
                rules.read_plain(&mut plain, out);
                return Ok(());
            }
            if rules.read_newest(row, merge, out) {
                return Ok(());
            }
        }
        self.walk_entries(row, walk, filter, out)
    }

    fn walk_entries(
        &mut self,
        row: &[u8],
        walk: &mut Walk,
        mut filter: Option<&mut Evaluator>,
        out: &mut Output<'_>,
    ) -> Result<()> {
        let Self { rules, merge } = self;
        merge.enter_row();
        match walk.paused_at.take() {
            Some(place) => merge.seek_entry(place.borrowed())?,
            None => {
                walk.start(rules);
                filter.iter_mut().for_each(|filter| filter.start_family());
            }
        }
        while let Some(entry) = merge.entry() {
            if filter.as_ref().is_some_and(|filter| filter.is_done()) {
                break;
            }
            if out.must_split_row() {
                walk.paused_at = Some(entry.place().owned());
                break;
            }
            out.step();
            let covers_family = entry.kind.covers_family();
            let mut next = match walk.screen(rules, &entry) {
                Some(next) => next,
                None => walk.offer(rules, row, &entry, filter.as_deref_mut(), out)?,
            };
            if next == Next::Column && !covers_family {
                next = rules
                    .skip_unselected(Bound::Excluded(walk.visibility.column()))
                    .unwrap_or(next);
            }
            match next {
                Next::Column if !covers_family => {
                    merge.seek_entry(Place::after_column(walk.visibility.column()))?
                }
                Next::Cell | Next::Column => merge.next_entry()?,
                Next::Qualifier(qualifier) => merge.seek_entry(Place::before_column(&qualifier))?,
                Next::Family => break,
            }
        }
        Ok(())
    }
}

impl Walk {
    fn start(&mut self, rules: &Rules<'_>) {
        self.visibility.start_row(&rules.tree.settings);
        self.cells_passed = 0;
        self.start_column();
    }

    fn start_column(&mut self) {
        self.last_raw = None;
        self.versions_checked = 0;
        self.versions_returned = 0;
    }

    /// Where to go on, unless the entry is a version that the filter should see.
    #[inline]
    fn screen(&mut self, rules: &Rules<'_>, entry: &Entry<'_>) -> Option<Next> {
        if self.visibility.arrive(entry) {
            self.start_column();
            if let skip @ Some(_) = rules.skip_unselected(Bound::Included(entry.qualifier)) {
                return skip;
            }
        }
        let timestamp = entry.stamp.timestamp;
        let settings = &rules.tree.settings;
        if timestamp < rules.oldest {
            return Some(Next::Column);
        }
        if !rules.exists(entry) {
            return Some(Next::Cell);
        }
        let fate = match entry.kind {
            kind if rules.selection.raw => {
                match self.last_raw.replace((timestamp, kind)) == Some((timestamp, kind)) {
                    true => Fate::Hidden,
                    false => Fate::Visible,
                }
            }
            CellKind::Put => self.visibility.judge(entry),
            _ => {
                if settings.keep_deleted == KeepDeleted::No || timestamp < rules.time_range.to {
                    self.visibility.obey(entry);
                }
                Fate::Hidden
            }
        };
        match fate {
            Fate::Visible if timestamp < rules.time_range.to => {}
            Fate::Visible | Fate::Hidden => return Some(Next::Cell),
            Fate::HiddenWithOlder => return Some(Next::Column),
        }
        self.versions_checked += u32::from(entry.kind == CellKind::Put);
        let expired =
            timestamp < rules.oldest_live && self.versions_checked > settings.min_versions;
        (expired || self.versions_checked > rules.versions_checked).then_some(Next::Column)
    }

    /// Returns a version if the filter, the offset and the limit let it through.
    #[inline]
    fn offer(
        &mut self,
        rules: &Rules<'_>,
        row: &[u8],
        entry: &Entry<'_>,
        filter: Option<&mut Evaluator>,
        out: &mut Output<'_>,
    ) -> Result<Next> {
        let selection = rules.selection;
        let mut cell = rules.cell(row, entry);
        let has_filter = filter.is_some();
        let CellVerdict { keep, mut next, key_only } =
            filter.map_or(Ok(CellVerdict::KEEP), |filter| filter.cell(&cell))?;
        // A raw read goes on to the tombstones behind the last version.
        if self.versions_checked == rules.versions_checked && !selection.raw {
            next = next.max(Next::Column);
        }
        if !keep {
            return Ok(next);
        }
        self.versions_returned += 1;
        if has_filter && self.versions_returned > rules.versions_returned {
            return Ok(Next::Column);
        }
        self.cells_passed += 1;
        let Some(nth) =
            self.cells_passed.checked_sub(selection.offset.into()).filter(|&nth| nth > 0)
        else {
            return Ok(next);
        };
        let limit = selection.limit.map_or(u64::MAX, u64::from);
        if nth <= limit {
            let length = (cell.value.len() as u32).to_be_bytes();
            cell.value =
                key_only.map_or(cell.value, |with_length| if with_length { &length } else { &[] });
            out.cell(&cell, entry.stamp.ttl_ms());
        }
        Ok(if nth < limit { next } else { Next::Family })
    }
}
