//! The manifest: the catalog on disk, replaced whole.
//!
//! ```text
//! manifest   = copy, copy
//! copy       = "ROWHOUSE", varint version, catalog, u64 XXH3 of all that
//! catalog    = u64 u64 id, varint next tree id, varint next file id, varint last sequence number,
//!              varint first log segment, varint varint end of the log, list(u64 u64 receipt),
//!              list(file), list(namespace), list(table), list(snapshot)
//! namespace  = bytes name, attributes
//! table      = bytes name, attributes, list(family), byte enabled, list(region), tree…
//! family     = bytes name, attributes, attributes
//! region     = bytes start, varint id
//! tree       = varint id, varint flushed sequence number, signed created,
//!              signed last major compaction or -1, byte is compact, list(list(varint file id))
//! snapshot   = bytes name, signed created, varint TTL or 0, table
//! attributes = list(bytes name, bytes value)
//! ```
//! A `list` is a varint count and its items, and a `file` is a [`FileMeta`]. The version covers the
//! whole folder, and may change anything from `catalog` down. There are two copies because no other
//! file can be understood without this one.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use rowhouse_model::{
    Attributes, Bytes, FamilyDescriptor, Namespace, Result, SnapshotInfo, TableDescriptor,
    TableName,
};

use super::{Catalog, RegionState, Regions, Snapshot, Table, TreeId};
use crate::codec::{Decoded, Decoder, Encode, Malformed};
use crate::env::Folder;
use crate::faults::Faults;
use crate::hash::xxh3;
use crate::sstable::{FileId, FileMeta, Files, Run, SsTable};

pub(crate) const NAME: &str = "MANIFEST";
const NEXT_NAME: &str = "MANIFEST.next";
const MAGIC: &[u8] = b"ROWHOUSE";
/// 2 added the blocks of records.
const VERSION: u64 = 2;

/// Writes the next manifest beside the current one, which a failure leaves in force. The names of
/// the files that it lists become durable too.
pub(crate) fn prepare(folder: &(dyn Folder + 'static), catalog: &Catalog) -> Result<()> {
    let write = || {
        let mut file = folder.create(NEXT_NAME)?;
        file.append(&encode(catalog).repeat(2))?;
        file.sync()?;
        folder.sync()
    };
    write().map_err(|error| folder.failed("write", NEXT_NAME, &error))
}

/// Puts the prepared manifest in force. After a failure, either may be.
pub(crate) fn switch(folder: &(dyn Folder + 'static)) -> Result<()> {
    let switched = folder.rename(NEXT_NAME, NAME).and_then(|()| folder.sync());
    switched.map_err(|error| folder.failed("replace", NAME, &error))
}

pub(crate) fn read(files: &Arc<Files>, faults: &mut Faults) -> Result<Catalog> {
    let folder = &*files.folder;
    let bytes = folder.read_around_bad_sectors(NAME)?;
    let damaged = |what| folder.damaged(NAME, what);
    let (first, second) = bytes.split_at(bytes.len() / 2);
    // If the file was cut, the first copy ends where the second begins, or near the end.
    let may_end_copy =
        |&end: &usize| MAGIC.starts_with(&bytes[end..bytes.len().min(end + MAGIC.len())]);
    let body = checked(first)
        .or_else(|| checked(second))
        .or_else(|| (1..=bytes.len()).filter(may_end_copy).find_map(|end| checked(&bytes[..end])));
    let body = body.ok_or_else(|| damaged(Malformed("its checksum is wrong")))?;
    if first != second {
        faults.note_harmless(NAME, damaged(Malformed("one of its two copies fails its checksum")));
    }
    let mut decoder = Decoder::starting_at(body, MAGIC.len());
    match decoder.varint().map_err(damaged)? {
        1..=VERSION => decode(&mut decoder, files).map_err(damaged),
        0 => Err(damaged(Malformed("it has no version"))),
        version => Err(folder.too_new(NAME, version)),
    }
}

fn checked(copy: &[u8]) -> Option<&[u8]> {
    let (body, checksum) = copy.split_last_chunk()?;
    (body.starts_with(MAGIC) && xxh3(body) == u64::from_le_bytes(*checksum)).then_some(body)
}

fn encode(catalog: &Catalog) -> Vec<u8> {
    let mut out = MAGIC.to_vec();
    out.put_varint(VERSION);
    out.extend(catalog.id.to_le_bytes());
    [catalog.next_tree_id, catalog.next_file_id.0, catalog.last_seq, catalog.first_segment]
        .into_iter()
        .for_each(|n| out.put_varint(n));
    out.put_varint(catalog.log_end.0);
    out.put_varint(catalog.log_end.1);
    put_list(&mut out, catalog.receipts.iter(), |out, receipt| out.extend(receipt.to_le_bytes()));
    put_list(&mut out, catalog.distinct_files(), |out, file| file.meta.encode(out));
    put_list(&mut out, catalog.namespaces.values(), |out, namespace| {
        out.put_bytes(namespace.name.as_bytes());
        put_attributes(out, &namespace.configuration);
    });
    put_list(&mut out, Vec::from_iter(catalog.listed_tables()).into_iter(), |out, table| {
        put_table(out, table)
    });
    put_list(&mut out, catalog.snapshots.values(), |out, Snapshot { info, table }| {
        out.put_bytes(info.name.as_bytes());
        out.put_signed(info.created);
        out.put_varint(info.ttl_ms.unwrap_or(0));
        put_table(out, table);
    });
    out.put_u64(xxh3(&out));
    out
}

fn put_table(out: &mut Vec<u8>, table: &Table) {
    out.put_bytes(table.name().as_str().as_bytes());
    put_attributes(out, &table.descriptor.attributes);
    put_list(out, table.descriptor.families().iter(), |out, family| {
        out.put_bytes(&family.name);
        put_attributes(out, &family.attributes);
        put_attributes(out, &family.configuration);
    });
    out.push(table.enabled.into());
    put_list(out, table.regions.0.iter(), |out, region| {
        out.put_bytes(&region.start);
        out.put_varint(region.id);
    });
    for tree in &table.trees {
        out.put_varint(tree.id.0);
        out.put_varint(tree.flushed_seq);
        out.put_signed(tree.created);
        out.put_signed(tree.last_major.unwrap_or(-1));
        out.push(tree.is_compact.into());
        put_list(out, tree.runs.iter(), |out, run| {
            put_list(out, run.files().iter(), |out, file| out.put_varint(file.meta.id.0));
        });
    }
}

fn put_attributes(out: &mut Vec<u8>, attributes: &Attributes) {
    put_list(out, attributes.iter(), |out, (name, value)| {
        out.put_bytes(name);
        out.put_bytes(value);
    });
}

fn put_list<T>(
    out: &mut Vec<u8>,
    items: impl ExactSizeIterator<Item = T>,
    put: impl Fn(&mut Vec<u8>, T),
) {
    out.put_varint(items.len() as u64);
    items.for_each(|item| put(out, item));
}

type FilesById = BTreeMap<FileId, Arc<SsTable>>;

fn decode(decoder: &mut Decoder<'_>, store: &Arc<Files>) -> Decoded<Catalog> {
    let mut catalog = Catalog::new(decoder.u128()?);
    let next_tree_id = decoder.counter()?;
    catalog.next_file_id = FileId(decoder.varint()?);
    store.reserve(FileId(catalog.next_file_id.0.saturating_sub(1)));
    catalog.last_seq = decoder.counter()?;
    catalog.first_segment = decoder.counter()?;
    catalog.log_end = (decoder.counter()?, decoder.counter()?);
    catalog.receipts = decoder.list(Decoder::u128)?;
    let files: FilesById = decoder.list(|decoder| {
        let meta = FileMeta::decode(decoder)?;
        Ok((meta.id, Arc::new(SsTable::new(store, meta, true))))
    })?;
    catalog.namespaces = decoder.list(|decoder| {
        let mut namespace = valid(Namespace::new(text(decoder)?))?;
        namespace.configuration = attributes(decoder)?;
        Ok((namespace.name.clone(), namespace))
    })?;
    catalog.tables = decoder.list(|decoder| {
        let table = table(decoder, &mut catalog, &files)?;
        Ok((table.name().clone(), table))
    })?;
    catalog.snapshots = decoder.list(|decoder| {
        let name = text(decoder)?.to_owned();
        let created = decoder.signed()?;
        let ttl_ms = decoder.varint()?;
        let table = table(decoder, &mut catalog, &files)?;
        let info = SnapshotInfo::new(&name, table.name(), created, (ttl_ms > 0).then_some(ttl_ms));
        Ok((info.name.clone(), Snapshot { info, table }))
    })?;
    catalog.next_tree_id = next_tree_id;
    let mut ids = HashSet::new();
    if !catalog.trees().all(|(_, tree)| tree.id.0 < next_tree_id && ids.insert(tree.id)) {
        return Err(Malformed("a family's id is not its own"));
    }
    Ok(catalog)
}

fn table(
    decoder: &mut Decoder<'_>,
    catalog: &mut Catalog,
    files: &FilesById,
) -> Decoded<Arc<Table>> {
    let mut descriptor = TableDescriptor::new(valid(TableName::new(text(decoder)?))?);
    descriptor.attributes = attributes(decoder)?;
    for _ in 0..decoder.varint()? {
        let mut family = FamilyDescriptor::new(decoder.bytes()?);
        family.attributes = attributes(decoder)?;
        family.configuration = attributes(decoder)?;
        descriptor = descriptor.with_family(family);
    }
    let enabled = decoder.flag()?;
    let regions: Arc<[_]> = decoder.list(|decoder| {
        Ok(RegionState::new(Bytes::copy_from_slice(decoder.bytes()?), decoder.counter()?))
    })?;
    if regions.first().is_none_or(|first| !first.start.is_empty())
        || !regions.is_sorted_by(|a, b| a.start < b.start)
    {
        return Err(Malformed("a table's regions do not cover its keys"));
    }
    let mut table =
        Table { enabled, ..valid(catalog.new_table(&descriptor, Regions(regions), 0))? };
    for tree in &mut table.trees {
        tree.id = TreeId(decoder.counter()?);
        tree.flushed_seq = decoder.counter()?;
        tree.created = decoder.signed()?;
        tree.last_major = Some(decoder.signed()?).filter(|&time| time >= 0);
        tree.is_compact = decoder.flag()?;
        tree.runs = decoder.list(|decoder| {
            let file =
                |decoder: &mut Decoder<'_>| Ok(files.get(&FileId(decoder.varint()?)).cloned());
            let run: Option<Vec<_>> = decoder.list(file)?;
            run.and_then(Run::new).ok_or(Malformed("a table lacks its files"))
        })?;
        let mut ids = HashSet::new();
        if !tree.files().all(|file| ids.insert(file.meta.id)) {
            return Err(Malformed("a family has a file twice"));
        }
    }
    Ok(table.into())
}

fn attributes(decoder: &mut Decoder<'_>) -> Decoded<Attributes> {
    decoder.list(|decoder| Ok((decoder.bytes()?, decoder.bytes()?)))
}

fn text<'a>(decoder: &mut Decoder<'a>) -> Decoded<&'a str> {
    valid(str::from_utf8(decoder.bytes()?))
}

fn valid<T, E>(checked: Result<T, E>) -> Decoded<T> {
    checked.map_err(|_| Malformed("it holds a name or a setting that is not valid"))
}
