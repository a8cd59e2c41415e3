//! Typed records under designs: what the feature `records` adds.

use std::path::Path;
use std::sync::Arc;

pub use rowhouse_design::ranges::Access;
pub use rowhouse_design::{DecodeError, Design, DesignError, Field};
pub use rowhouse_formats::Input;
pub use rowhouse_ingest::{LoadOptions, LoadSummary, Target};
pub use rowhouse_service::Database;
pub use rowhouse_sql::{
    Cost, Explanation, Kind as StatementKind, Prepared, Query, QueryStats, ResultColumn, SqlError,
    Statement, Written,
};
pub use rowhouse_table::{
    Applied, Compacted, Consent, Copied, CopiesVerified, CopyOptions, CopyVerified, Counts,
    Duplicates, Error, Imported, Misfits, Preview, Progress, Refusal, RegionSummary, RekeyOptions,
    Resources, Result, Role, Stage, Table, TableSummary, Writer,
};
pub use rowhouse_types::{Decimal, FineTime, Printed, Type, Value, Zone};

use crate::store;

/// How input files are read.
///
/// ```
/// use rowhouse::input::{DecimalMark, Options};
/// use rowhouse::{Input, Statement, Target, Value};
///
/// let mut options = Options::default();
/// options.decimal_mark = Some(DecimalMark::Comma);
/// let input = Input::from_bytes("prices.csv", "item;price\ntea;1,250\n", options);
///
/// let db = rowhouse::in_memory()?;
/// let summary = db.load(Target::Key { table: "prices", key: "item" }, &input, &Default::default())?;
/// assert_eq!(summary.counts.added, 1);
/// let prices = db.query(&Statement::parse("SELECT price FROM prices")?)?.rows()?;
/// assert_eq!(prices, [[Value::Float(1.25)]]);
/// # Ok::<(), rowhouse::Error>(())
/// ```
pub mod input {
    pub use rowhouse_formats::spelling::{DateOrder, DecimalMark};
    pub use rowhouse_formats::{Error, Options, Quotes};
}

/// Opens the database in a folder, and makes both if they are not there. The folder is locked until
/// the last clone of the database is dropped.
///
/// For other settings, open a [`store::Engine`] and give it to [`Database::new`].
///
/// ```
/// use rowhouse::{Design, Statement, Value};
///
/// # let folder = tempfile::tempdir()?;
/// let db = rowhouse::open(&folder)?;
/// db.apply(&Design::parse(r#"
///     table = "views"
///     key = "bucket(8, user), user, desc(time)"
///     fields = { user = "text", time = "datetime", page = "text" }
/// "#)?)?;
///
/// let mut writer = db.writer("views")?;
/// writer.insert(&["o'hara".into(), "2024-05-01 09:00".into(), "/".into()])?;
/// writer.insert(&["o'hara".into(), "2024-05-01 09:02".into(), "/cart".into()])?;
/// writer.commit()?;
///
/// let sql = "SELECT page FROM views WHERE user = ? ORDER BY time DESC LIMIT 1";
/// let latest = db.query(&Statement::with_values(sql, &["o'hara".into()])?)?;
/// assert_eq!(latest.rows()?, [[Value::from("/cart")]]);
/// assert_eq!(latest.explain()?.ranges.len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn open(folder: impl AsRef<Path>) -> Result<Database> {
    let engine = store::Engine::open(&folder, store::Options::default())?;
    let mut resources = Resources::default();
    resources.spill_folder = folder.as_ref().to_owned();
    Ok(Database::new(Arc::new(engine)).with_resources(resources))
}

/// Connects to an Apache HBase cluster at `hbase://HOST:PORT[,HOST:PORT][/ZNODE]`.
///
/// For other settings, connect a [`store::Cluster`] with
/// [`keeps_designs`](store::ClusterOptions::keeps_designs), and give it to [`Database::new`].
///
/// ```no_run
/// let cluster = rowhouse::connect("hbase://zk1:2181")?;
/// rowhouse::open("data")?.copy_to("views", &cluster, &Default::default(), &|_| {})?;
/// # Ok::<(), rowhouse::Error>(())
/// ```
#[cfg(feature = "cluster")]
pub fn connect(address: &str) -> Result<Database> {
    let mut options = store::ClusterOptions::default();
    options.keeps_designs = true;
    Ok(Database::new(Arc::new(store::Cluster::connect_with(address, options)?)))
}

/// Makes a database of which nothing is kept.
///
/// ```
/// use rowhouse::{Design, Error, Statement};
///
/// let db = rowhouse::in_memory()?;
/// let design = |key| Design::parse(&format!("table = 't'\nkey = '{key}'\nfields.id = 'int'"));
/// db.apply(&design("id")?)?;
/// db.execute(&Statement::parse("INSERT INTO t VALUES (1), (2)")?)?;
///
/// // Another key changes stored bytes, so it takes a rewrite.
/// let salted = design("salt(4), id")?;
/// assert!(matches!(db.apply(&salted), Err(Error::Refused(_))));
/// db.rekey(&salted, &Default::default(), &|_| {})?;
/// assert_eq!(db.regions("t")?.iter().map(|region| region.rows).sum::<u64>(), 2);
/// # Ok::<(), Error>(())
/// ```
pub fn in_memory() -> Result<Database> {
    Ok(Database::new(Arc::new(store::Engine::in_memory(store::Options::default())?)))
}
