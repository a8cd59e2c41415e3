//! Both ends of the calls of [`Admin`]. Each is sent as its name and a tuple of its arguments.

use std::io;
use std::os::unix::net::UnixStream;

use rowhouse_model::*;

use super::Relay;
use super::protocol::{Request, answer, decode, encode};

/// After each signature come the arguments of the server's call, from those that it has decoded.
macro_rules! admin_calls {
    ($($name:ident($($argument:ident: $ty:ty),*) -> $result:ty = $passed:tt;)*) => {
        impl Admin for Relay {
            $(fn $name(&self, $($argument: $ty),*) -> Result<$result> {
                self.call(Request::Admin(stringify!($name).into(), encode(&($($argument,)*))))
            })*
        }

        pub(super) fn serve(stream: &UnixStream, store: &dyn Store, name: &str, arguments: &[u8]) -> io::Result<()> {
            match name {
                $(stringify!($name) => {
                    let ($($argument,)*) = decode(arguments)?;
                    answer(stream, store.$name$passed)
                })*
                _ => Err(crate::net::malformed(format!("there is no call {name}"))),
            }
        }
    };
}

admin_calls! {
    tables() -> Vec<TableInfo> = ();
    table(table: &TableName) -> TableInfo = (&table);
    create_table(table: &TableDescriptor, splits: &[Bytes]) -> () = (&table, Vec::as_slice(&splits));
    alter_table(table: &TableDescriptor) -> () = (&table);
    disable_table(table: &TableName) -> () = (&table);
    enable_table(table: &TableName) -> () = (&table);
    truncate_table(table: &TableName, keep_splits: bool) -> () = (&table, keep_splits);
    drop_table(table: &TableName) -> () = (&table);
    regions(table: &TableName) -> Vec<Region> = (&table);
    split_at(table: &TableName, row: &[u8]) -> () = (&table, row);
    split_region(table: &TableName, start: &[u8]) -> bool = (&table, start);
    merge_regions(table: &TableName, starts: &[&[u8]]) -> () = (&table, Vec::as_slice(&starts));
    flush(table: &TableName, family: Option<&[u8]>) -> () = (&table, family);
    compact(table: &TableName, family: Option<&[u8]>, how: Compaction) -> () = (&table, family, how);
    flush_and_compact(tables: &[TableName]) -> () = (Vec::as_slice(&tables));
    namespaces() -> Vec<Namespace> = ();
    create_namespace(namespace: &Namespace) -> () = (&namespace);
    alter_namespace(namespace: &Namespace) -> () = (&namespace);
    drop_namespace(name: &str) -> () = (name);
    snapshots() -> Vec<SnapshotInfo> = ();
    snapshot(name: &str, table: &TableName, ttl_ms: Option<u64>) -> () = (name, &table, ttl_ms);
    clone_snapshot(name: &str, table: &TableName) -> () = (name, &table);
    restore_snapshot(name: &str) -> () = (name);
    drop_snapshot(name: &str) -> () = (name);
}
