//! Where a result goes.

use std::fs::File;
use std::io;
use std::io::{BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::packing::Packer;

/// Standard output, or a file that takes its name only when it is finished.
pub struct Destination {
    out: BufWriter<Packer>,
    terminal: bool,
    rename: Option<(TempPath, PathBuf)>,
}

impl Destination {
    /// `None` and `-` are standard output.
    pub fn open(path: Option<&Path>) -> io::Result<Self> {
        let Some(path) = path.filter(|&path| path != Path::new("-")) else {
            return Ok(Self::new(
                Packer::Plain(Box::new(io::stdout())),
                io::stdout().is_terminal(),
                None,
            ));
        };
        Self::file(path).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
        })
    }

    /// Any other writer.
    pub fn of(out: impl Write + Send + 'static) -> Self {
        Self::new(Packer::Plain(Box::new(out)), false, None)
    }

    fn file(path: &Path) -> io::Result<Self> {
        // A device, a pipe or a link is written through, not replaced.
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            let file = File::create(path)?;
            let terminal = file.is_terminal();
            return Ok(Self::new(Packer::for_name(path, Box::new(file))?, terminal, None));
        }
        let folder =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref());
        let temporary = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        if let Ok(replaced) = path.metadata() {
            temporary.as_file().set_permissions(replaced.permissions())?;
        }
        let (file, temporary) = temporary.into_parts();
        let out = Packer::for_name(path, Box::new(file))?;
        Ok(Self::new(out, false, Some((temporary, path.to_owned()))))
    }

    fn new(out: Packer, terminal: bool, rename: Option<(TempPath, PathBuf)>) -> Self {
        Self { out: BufWriter::with_capacity(64 << 10, out), terminal, rename }
    }

    /// Whether a person reads it as it is written.
    pub fn is_terminal(&self) -> bool {
        self.terminal
    }

    /// Writes what is pending, and gives a file its name.
    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()?;
        self.out.get_mut().finish()?;
        self.rename.map_or(Ok(()), |(temporary, path)| Ok(temporary.persist(path)?))
    }
}

impl Write for Destination {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.out.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
