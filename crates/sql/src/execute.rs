//! `INSERT` and `DELETE`.

use std::ops::ControlFlow;

use rowhouse_table::{Catalog, Counts, Error, Result, TableErrorExt};

use crate::query::{Probe, prepare};
use crate::statement::{Kind, Statement};
use crate::{QueryExt, StatementExt};

/// Carries out an `INSERT` or a `DELETE`, all or nothing.
pub fn execute(catalog: &Catalog, statement: &Statement) -> Result<Counts> {
    if statement.kind() == Kind::Select || statement.is_explain() {
        return Err(Error::refused("this statement changes nothing", "run it as a query"));
    }
    if statement.kind() == Kind::Insert {
        let mut writer = catalog.writer(statement.table())?;
        let records = statement.values(writer.table().design())?;
        records.iter().try_for_each(|record| writer.insert(record))?;
        return writer.commit();
    }
    catalog.delete_where(statement.table(), |delete| {
        let query = prepare(catalog, statement, None)?;
        let mut outcome = Ok(());
        query.records(|_, found| {
            outcome = delete(found.record);
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        outcome?;
        let probe = Probe::new(statement, query.design())?;
        Ok(Box::new(move |record| probe.matches(record)))
    })
}
