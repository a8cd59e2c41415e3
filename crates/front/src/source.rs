//! What a server serves.

use std::sync::Arc;

use rowhouse_engine::{Engine, EngineExt, TableOutline};
use rowhouse_model::{Result, Store};

use crate::Front;

/// A folder or a cluster. It is their store, with what a server must know beyond that.
#[derive(Clone)]
pub enum Source {
    /// A folder, or a database in memory.
    Engine(Arc<Engine>),
    /// A cluster.
    Front(Arc<Front>),
}

impl From<Arc<Engine>> for Source {
    fn from(engine: Arc<Engine>) -> Self {
        Self::Engine(engine)
    }
}

impl From<Engine> for Source {
    fn from(engine: Engine) -> Self {
        Self::Engine(engine.into())
    }
}

impl From<Front> for Source {
    fn from(front: Front) -> Self {
        Self::Front(front.into())
    }
}

impl std::ops::Deref for Source {
    type Target = dyn Store;

    #[inline]
    fn deref(&self) -> &Self::Target {
        match self {
            Self::Engine(engine) => &**engine,
            Self::Front(front) => &**front,
        }
    }
}

impl Source {
    /// A handle of its own to the store.
    pub fn shared(&self) -> Arc<dyn Store> {
        match self {
            Self::Engine(engine) => engine.clone(),
            Self::Front(front) => front.clone(),
        }
    }

    /// For what only an engine has.
    #[inline]
    pub fn engine(&self) -> Option<&Engine> {
        if let Self::Engine(engine) = self { Some(engine) } else { None }
    }

    /// Every table, by name. With `hides_swaps`, one that is away to be replaced is shown as it was.
    pub fn outline(&self, hides_swaps: bool) -> Vec<TableOutline> {
        match self {
            Self::Engine(engine) => engine.outline(),
            Self::Front(front) => front.tables.listing().outline(hides_swaps),
        }
    }

    /// Fails with the reason if a folder would refuse a write now, or a cluster does not answer.
    pub fn check_health(&self) -> Result<()> {
        match self {
            Self::Engine(engine) => engine.check_health(),
            Self::Front(front) => front.tables.check_health(),
        }
    }
}
