//! Tables that the user `guest` has no right on until one is granted.

use std::io::{Read, Write};

use rowhouse_hbase_client::ConnectorExt;
use rowhouse_model::{
    Admin, FamilyDescriptor, Grant, GrantMode, Mutation, Namespace, Rights, Scope, Store,
    TableDescriptor,
};
use rowhouse_service::Database;
use rowhouse_sql::Statement;

use crate::authority::Secured;
use crate::client::{Client, socket};
use crate::postgres::Session;

/// A plain one, a disabled one with the snapshot `vault_then`, and a designed one with a copy.
pub(super) const TABLES: [&str; 3] = ["ns:vault", "ns:vault_off", "ns:vault_sql"];
/// The stored value, and the same in Base64.
pub(super) const SECRET: [&str; 2] = ["secret", "c2VjcmV0"];
/// Where the second region starts.
pub(super) const KEY: [&str; 2] = ["split-key", "c3BsaXQta2V5"];

impl Secured {
    pub(super) fn with_vault() -> Self {
        let secured = Self::new();
        let engine = &secured.engine;
        for name in ["ns", "empty"] {
            engine.create_namespace(&Namespace::new(name).unwrap()).unwrap();
        }
        let [plain, off] = [0, 1].map(|at| {
            let table = TableDescriptor::new(TABLES[at].parse().unwrap());
            let table = ["f", "g"]
                .into_iter()
                .map(FamilyDescriptor::new)
                .fold(table, TableDescriptor::with_family);
            engine.create_table(&table, &[KEY[0].into()]).unwrap();
            table.name
        });
        engine.mutate(&plain, Mutation::new("r1").put("f", "q", SECRET[0])).unwrap();
        engine.snapshot("vault_then", &off, None).unwrap();
        engine.disable_table(&off).unwrap();
        for sql in [
            "CREATE TABLE \"ns:vault_sql\" (id int PRIMARY KEY, v text)",
            "CREATE INDEX vault_by_v ON \"ns:vault_sql\" (v)",
            "INSERT INTO \"ns:vault_sql\" VALUES (1, 'secret')",
        ] {
            secured.database().execute_returning(&Statement::parse(sql).unwrap()).unwrap();
        }
        secured
    }

    pub(super) fn database(&self) -> Database {
        Database::new(self.engine.clone())
    }

    /// Leaves `guest` with just these rights on a table, or on a namespace behind `@`.
    pub(super) fn grant_all(&self, on: &str, rights: Rights) {
        let scope = match on.strip_prefix('@') {
            Some(namespace) => Scope::Namespace(namespace.to_owned()),
            None => Scope::Table(on.parse().unwrap()),
        };
        let grant = Grant { user: "guest".to_owned(), scope, rights };
        self.database().store().grant(&grant, GrantMode::Replace).unwrap();
    }

    pub(super) fn sql_as(&self, who: &str) -> Session {
        let mut socket = socket(self.server.address("postgres").unwrap());
        socket.write_all(b"\0\0\0\x08\x04\xd2\x16\x2f").unwrap();
        socket.read_exact(&mut [0]).unwrap();
        Session::of(
            Client(self.certificates.of_client(who).connect(socket.into(), "127.0.0.1").unwrap()),
            who,
        )
    }
}
