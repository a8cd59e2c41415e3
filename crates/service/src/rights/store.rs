//! The right that each read and write takes.

use std::time::Duration;

use rowhouse_model::{
    Backend, Batch, Budget, ErrorKind, Grant, GrantMode, Guarantees, KeyRange, Load, Outcome,
    Progress, ReadStats, Result, Rights, RowSink, Scan, Scanner, ScannerBackend, Scope, Selection,
    Store, TableDescriptor, TableName, Terms, Ticket, Timestamp,
};
use rowhouse_table::grants::Authority;

use super::UserStore;
use crate::block_in_place;

impl UserStore {
    /// Submits a client's write. While it waits for a job that has locked its rows, it keeps no
    /// thread from others.
    pub fn submit_within(
        &self,
        batch: &Batch,
        nonce: Option<u128>,
        patience: Duration,
    ) -> Result<(Outcome, Ticket)> {
        let terms = |patience| Terms { patience: Some(patience), nonce, ..Terms::default() };
        match self.submit(batch, &terms(Duration::ZERO)) {
            Err(error) if error.kind() == ErrorKind::Busy => {
                block_in_place(|| self.submit(batch, &terms(patience)))
            }
            submitted => submitted,
        }
    }

    /// A condition, an increment and an append all tell what is stored.
    fn authorize(&self, batch: &Batch) -> Result<()> {
        for (table, mutation) in &batch.mutations {
            let reads = mutation.changes.iter().any(|change| change.op.is_computed());
            self.with_rights(
                table,
                Rights::WRITE | if reads { Rights::READ } else { Rights::NONE },
            )?;
        }
        let mut checked = batch.conditions.iter();
        checked.try_for_each(|(table, _)| self.with_rights(table, Rights::READ).map(drop))
    }
}

impl Backend for UserStore {
    #[inline]
    fn submit(&self, batch: &Batch, terms: &Terms<'_>) -> Result<(Outcome, Ticket)> {
        if self.user.rights() != Rights::ALL {
            self.authorize(batch)?;
        }
        self.inner().submit(batch, terms)
    }

    fn wait(&self, ticket: Ticket) -> Result<()> {
        self.inner().wait(ticket)
    }

    fn grant(&self, grant: &Grant, mode: GrantMode) -> Result<()> {
        let Grant { user, scope, rights } = grant;
        self.require(scope, Rights::GRANT)?;
        self.control.guarded.grant(grant, mode)?;
        match mode {
            GrantMode::Revoke => {
                self.note_change(format_args!("revoke {rights} on {scope} from {user:?}"))
            }
            _ => self.note_change(format_args!("grant {rights} on {scope} to {user:?}")),
        }
        Ok(())
    }

    /// One who may not grant there is told of their own alone.
    fn grants(&self, scope: &Scope) -> Result<Vec<Grant>> {
        let held = self.rights_of(&self.user, scope);
        if held == Rights::NONE && *scope != Scope::Everything {
            self.require(scope, Rights::GRANT)?;
        }
        let mut grants = self.control.guarded.grants(scope)?;
        grants.retain(|grant| held.contains(Rights::GRANT) || grant.user == self.user.name());
        Ok(grants)
    }
}

impl Store for UserStore {
    fn guarantees(&self) -> Guarantees {
        self.inner().guarantees()
    }

    fn now(&self) -> Timestamp {
        self.inner().now()
    }

    #[inline]
    fn read_rows(
        &self,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        self.with_rights(table, Rights::READ)?.read_rows(table, rows, selection, sink)
    }

    fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>> {
        let scanner = self.with_rights(table, Rights::READ)?.scan(table, scan)?;
        Ok(match self.user.rights().contains(Rights::READ) {
            true => scanner,
            false => Box::new(Revocable { store: self.clone(), table: table.clone(), scanner }),
        })
    }

    /// A load can name any table. For one table, see [`with_rights`](Self::with_rights).
    fn load(&self) -> Result<Box<dyn Load + '_>> {
        self.require(&Scope::Everything, Rights::ALL)?;
        self.inner().load()
    }

    fn edit_table(
        &self,
        table: &TableName,
        edit: &dyn Fn(TableDescriptor) -> Result<TableDescriptor>,
    ) -> Result<()> {
        self.change("alter", table, |store| store.edit_table(table, edit))
    }
}

/// Ends when its user loses the right to read.
struct Revocable {
    store: UserStore,
    table: TableName,
    scanner: Box<dyn Scanner>,
}

impl ScannerBackend for Revocable {
    fn next_row(&self) -> Option<&[u8]> {
        self.scanner.next_row()
    }
}

impl Scanner for Revocable {
    fn next(&mut self, budget: Budget, sink: &mut dyn RowSink) -> Result<Progress> {
        self.store.with_rights(&self.table, Rights::READ)?;
        self.scanner.next(budget, sink)
    }

    fn fork(&self, range: KeyRange) -> Result<Box<dyn Scanner>> {
        let scanner = self.scanner.fork(range)?;
        Ok(Box::new(Self { store: self.store.clone(), table: self.table.clone(), scanner }))
    }

    fn stats(&self) -> ReadStats {
        self.scanner.stats()
    }
}
