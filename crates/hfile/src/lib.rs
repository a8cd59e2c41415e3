//! Reads HBase's files: HFiles of versions 2 and 3, and the snapshots that list them.
//!
//! A [`Source`] is cut into [`Part`]s whose rows do not overlap. Each part merges its files into one
//! stream, in the order that a load takes. Files are read from front to back, so their indexes and
//! Bloom filters are checked and not used.

mod block;
mod encoding;
mod file;
mod merge;
mod source;
mod tags;

pub use file::{Blob, HFile};
pub use merge::{Labels, Part, Tally};
pub use source::Source;

/// What is wrong with some bytes. Whoever knows their file and place adds those.
struct Fault(rowhouse_model::ErrorKind, String);

type Parsed<T> = Result<T, Fault>;

impl Fault {
    fn damage(what: impl Into<String>) -> Self {
        Self(rowhouse_model::ErrorKind::Corrupt, what.into())
    }

    fn unsupported(what: impl Into<String>) -> Self {
        Self(rowhouse_model::ErrorKind::Unsupported, what.into())
    }

    fn cut_short() -> Self {
        Self::damage("a length leads past the end")
    }

    fn at(self, file: &str, offset: u64) -> rowhouse_model::Error {
        let Self(kind, what) = self;
        let message = match kind {
            rowhouse_model::ErrorKind::Corrupt => format!(
                "{file} is damaged at byte {offset}: {what}. Copy it again from where it was written"
            ),
            _ => format!("{file}, at byte {offset}: {what}"),
        };
        rowhouse_model::Error::new(kind, message)
    }
}

impl From<bytes::TryGetError> for Fault {
    fn from(_: bytes::TryGetError) -> Self {
        Self::cut_short()
    }
}

impl From<prost::DecodeError> for Fault {
    fn from(error: prost::DecodeError) -> Self {
        Self::damage(error.to_string())
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self(rowhouse_model::ErrorKind::Io, error.to_string())
    }
}

/// Takes so many bytes off the front.
#[inline]
fn take<'a>(rest: &mut &'a [u8], length: usize) -> Parsed<&'a [u8]> {
    rest.split_off(..length).ok_or_else(Fault::cut_short)
}

#[inline]
fn varint(rest: &mut &[u8]) -> Parsed<usize> {
    usize::try_from(prost::encoding::decode_varint(rest)?).map_err(|_| Fault::cut_short())
}

fn unreadable(path: &std::path::Path, error: &std::io::Error) -> rowhouse_model::Error {
    let message = format!("cannot read {}: {error}", path.display());
    rowhouse_model::Error::new(rowhouse_model::ErrorKind::Io, message)
}
