//! A table's grants and quota, which HBase keeps in tables of its own, and deletes with the table.

use rowhouse_model::{Error, ErrorKind, Mutation, Result, Selection, Store, TableName};

/// Each of those tables, and what stands before a table's name in its row key.
const KEEPERS: [(&str, &str); 2] = [("hbase:acl", ""), ("hbase:quota", "t.")];

/// Gives the name `to` those of `from`. No table need have it yet.
pub(crate) fn carry(store: &dyn Store, from: &TableName, to: &TableName) -> Result<()> {
    for (keeper, prefix) in KEEPERS {
        let keeper = keeper.parse()?;
        let failed = |error: Error| {
            error.at(format_args!("the grants and the quota of {from} cannot be kept without the right to read and write {keeper}"))
        };
        let row = match store.get(&keeper, format!("{prefix}{from}").as_bytes(), &Selection::all())
        {
            Err(error) if error.kind() == ErrorKind::TableNotFound => None,
            row => row.map_err(failed)?,
        };
        // A quota's other family has what the table uses of it.
        let cells = row.into_iter().flat_map(|row| row.cells).filter(|cell| cell.family != "u");
        let put = cells.fold(Mutation::new(format!("{prefix}{to}")), |all, cell| {
            all.put(cell.family, cell.qualifier, cell.value)
        });
        if !put.changes.is_empty() {
            store.mutate(&keeper, put).map_err(failed)?;
        }
    }
    Ok(())
}
