//! Merges the files of some rows into the stream that a load takes.

use std::cmp::Ordering;
use std::collections::binary_heap::PeekMut;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use rowhouse_model::{Bytes, Cell, CellKind, Escaped, KeyRange, LoadCell, LoadStream, Result};

use crate::Fault;
use crate::encoding::compare;
use crate::file::{Cursor, HFile};

/// What becomes of a cell that an ACL or a visibility label protects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Labels {
    /// It fails the load.
    Refuse,
    /// It is loaded for anyone to read.
    Drop,
}

/// What was read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Rows, those with only tombstones among them.
    pub rows: u64,
    /// Every version, and the tombstones.
    pub cells: u64,
    /// The cells that lost a tag.
    pub untagged: u64,
}

/// What the parts of a snapshot share.
#[derive(Default)]
pub(crate) struct Context {
    /// By the names that cells call them.
    pub mob_files: HashMap<Bytes, HFile>,
    /// By family, the oldest timestamp that its TTL has not expired.
    pub expired_before: HashMap<Bytes, i64>,
    /// The families whose tombstones act by the order of writes, which a load does not keep.
    pub ordered_families: Vec<Bytes>,
}

/// The files that hold a range of rows.
pub struct Part {
    /// The files may have rows outside it, which belong to another part.
    pub(crate) range: KeyRange,
    pub(crate) files: Vec<HFile>,
    pub(crate) context: Arc<Context>,
}

/// The greatest is the first cell, and of equal cells the one written last.
struct Head<'a>(Cursor<'a>);

impl Ord for Head<'_> {
    #[inline]
    fn cmp(&self, Self(other): &Self) -> Ordering {
        let recency = |it: &Cursor<'_>| (it.sequence(), it.file.age);
        compare(&other.cell(), &self.0.cell()).then_with(|| recency(&self.0).cmp(&recency(other)))
    }
}

impl PartialOrd for Head<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head<'_> {}

impl Part {
    /// How large its files are.
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.length).sum()
    }

    /// Gives every cell to `stream`, and does not finish that. `has_read` is told of each block's bytes.
    pub fn read(
        &self,
        stream: &mut dyn LoadStream,
        labels: Labels,
        has_read: &dyn Fn(u64) -> Result<()>,
    ) -> Result<Tally> {
        let advance = |cursor: &mut Cursor<'_>| {
            let before = cursor.block.end;
            let has_cell = cursor.advance()?;
            if cursor.block.end != before {
                has_read(cursor.block.end - before)?;
            }
            Ok::<_, rowhouse_model::Error>(has_cell && self.range.ends_after(cursor.cell().row))
        };
        let mut heads = BinaryHeap::new();
        for mut cursor in self.files.iter().map(HFile::cursor) {
            while advance(&mut cursor)? {
                if self.range.contains(cursor.cell().row) {
                    heads.push(Head(cursor));
                    break;
                }
            }
        }
        let mut output = Output {
            stream,
            labels,
            context: &self.context,
            mob_cursors: HashMap::new(),
            last: Last::default(),
            held: Vec::new(),
            tally: Tally::default(),
        };
        while let Some(mut head) = heads.peek_mut() {
            output.add(&head.0)?;
            if !advance(&mut head.0)? {
                PeekMut::pop(head);
            }
        }
        output.release().map(|()| output.tally)
    }
}

#[derive(Default)]
struct Last {
    row: Vec<u8>,
    family: Vec<u8>,
    qualifier: Vec<u8>,
    version: Option<(i64, CellKind)>,
}

struct Output<'a> {
    stream: &'a mut dyn LoadStream,
    labels: Labels,
    context: &'a Context,
    mob_cursors: HashMap<&'a [u8], Cursor<'a>>,
    last: Last,
    /// The cells of the empty qualifier, which in HBase lie among the family's tombstones and in a
    /// load come after them.
    held: Vec<(LoadCell<'static>, Vec<u8>)>,
    tally: Tally,
}

impl Output<'_> {
    #[inline]
    fn add(&mut self, cursor: &Cursor<'_>) -> Result<()> {
        let Cell { row, family, qualifier, timestamp, kind, mut value } = cursor.cell();
        // HBase deletes a MOB file that has expired, and leaves the references to it.
        if cursor.cells.tags.is_mob_reference
            && self.context.expired_before.get(family).is_some_and(|&it| timestamp < it)
        {
            return Ok(());
        }
        let last = &self.last;
        if last.qualifier != qualifier || last.row != row || last.family != family {
            self.release()?;
            if self.last.row != row {
                self.stream.row(row)?;
                row.clone_into(&mut self.last.row);
                self.tally.rows += 1;
            }
            family.clone_into(&mut self.last.family);
            qualifier.clone_into(&mut self.last.qualifier);
        } else if last.version == Some((timestamp, kind)) {
            return Ok(());
        }
        self.last.version = Some((timestamp, kind));
        self.check(cursor).map_err(|fault| cursor.blame(fault))?;
        let tags = cursor.cells.tags;
        self.tally.cells += 1;
        self.tally.untagged += u64::from(tags.has_label || tags.has_other);
        if tags.is_mob_reference && kind == CellKind::Put {
            value = mob_value(self.context, &mut self.mob_cursors, cursor)?;
        }
        let cell = LoadCell {
            family: &[],
            qualifier: &[],
            timestamp,
            kind,
            ttl_ms: tags.ttl_ms,
            value: &[],
        };
        if qualifier.is_empty() && !kind.covers_family() {
            self.held.push((cell, value.to_vec()));
            return Ok(());
        }
        let place = || format!("{}, row {}", cursor.file.name, Escaped(row));
        self.stream
            .cell(&LoadCell { family, qualifier, value, ..cell })
            .map_err(|error| error.at(place()))
    }

    #[inline]
    fn release(&mut self) -> Result<()> {
        for (cell, value) in self.held.drain(..) {
            self.stream.cell(&LoadCell { family: &self.last.family, value: &value, ..cell })?;
        }
        Ok(())
    }

    /// Refuses a cell that would mean something else here.
    #[inline]
    fn check(&self, cursor: &Cursor<'_>) -> Result<(), Fault> {
        let Cell { row, family, kind, .. } = cursor.cell();
        let has_label = cursor.cells.tags.has_label;
        let (what, remedy) = match kind {
            CellKind::Put if has_label && self.labels == Labels::Refuse => (
                "an ACL or a visibility label, which Rowhouse would not enforce",
                "to let anyone read such cells, run `rowhouse import --yes`",
            ),
            CellKind::Put => return Ok(()),
            _ if has_label => (
                "a delete for some visibility labels only",
                "in HBase, run major_compact and export it again",
            ),
            _ if self.context.ordered_families.iter().any(|it| it == family) => (
                "a delete under NEW_VERSION_BEHAVIOR",
                "in HBase, run major_compact and export it again",
            ),
            _ => return Ok(()),
        };
        Err(Fault::unsupported(format!("the row {} has {what}: {remedy}", Escaped(row))))
    }
}

/// A reference holds the value's length and its file's name. References come in the order of that file.
fn mob_value<'a, 'c>(
    context: &'a Context,
    cursors: &'c mut HashMap<&'a [u8], Cursor<'a>>,
    reference: &Cursor<'_>,
) -> Result<&'c [u8]> {
    let wanted = reference.cell();
    let name = wanted.value.get(4..).unwrap_or_default();
    let missing = |what| {
        let why = format!(
            "the row {} has a value in the MOB file {}, {what}",
            Escaped(wanted.row),
            Escaped(name)
        );
        reference.blame(Fault(rowhouse_model::ErrorKind::Invalid, why))
    };
    let (name, file) = context.mob_files.get_key_value(name).ok_or_else(|| {
        missing("which is not there: in HBase, run major_compact and export a snapshot")
    })?;
    let mut has_cell = true;
    let cursor = match cursors.entry(name) {
        Entry::Occupied(cursor) => cursor.into_mut(),
        Entry::Vacant(none) => none.insert(file.cursor()),
    };
    while has_cell && compare(&cursor.cell(), &wanted).is_lt() {
        has_cell = cursor.advance()?;
    }
    let found = has_cell.then(|| cursor.cell()).filter(|found| compare(found, &wanted).is_eq());
    found
        .map(|found| found.value)
        .ok_or_else(|| missing("which lacks it: export the snapshot again"))
}
