//! A database's folder, whichever process holds it.

use std::path::Path;

use rowhouse::store::{Engine, ErrorKind, Options};
use rowhouse_engine::OpenExt;
use rowhouse_server::Relay;

use super::failure::{Failure, Result};
use super::terminal::tell;

pub(super) enum Folder {
    Here(Engine),
    Served(Relay),
}

impl Folder {
    pub(super) fn open(path: &Path, options: Options) -> Result<Self> {
        match Engine::open(path, options) {
            Err(locked) if locked.kind() == ErrorKind::Locked => {
                Ok(Self::Served(Relay::connect(path)?.ok_or(locked)?))
            }
            opened => {
                let engine = opened?;
                engine
                    .recovery_warning()
                    .inspect(|warning| tell(format_args!("warning: {warning}")));
                Ok(Self::Here(engine))
            }
        }
    }

    pub(super) fn existing(path: &Path, options: Options) -> Result<Self> {
        Self::check_exists(path).and_then(|()| Self::open(path, options))
    }

    pub(super) fn check_exists(path: &Path) -> Result {
        if Self::is_absent(path) {
            return Err(Failure::new(format!("there is no database in {}", path.display()))
                .help("give its folder with --db"));
        }
        Ok(())
    }

    pub(super) fn is_absent(path: &Path) -> bool {
        path.read_dir().map_or(!path.exists(), |mut entries| entries.next().is_none())
    }
}
