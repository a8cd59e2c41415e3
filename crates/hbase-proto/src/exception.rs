//! HBase's exceptions. A client decides from the class whether to try again, so each is chosen for that.

use std::fmt;

use rowhouse_model::{Error, ErrorKind};

use crate::proto;

/// The result of a call.
pub type Result<T, E = Exception> = std::result::Result<T, E>;

/// A Java class under `org.apache.hadoop.hbase`, and whether clients retry after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(&'static str, bool);

macro_rules! classes {
    ($($name:ident = $class:literal, $retried:literal;)*) => {
        $(#[doc = concat!("`", $class, "`")] pub const $name: Class = Class($class, $retried);)*
    };
}

classes! {
    NOT_SERVING_REGION = "NotServingRegionException", true;
    WRONG_REGION = "regionserver.WrongRegionException", true;
    QUEUE_FULL = "CallQueueTooBigException", true;
    TOO_BUSY = "RegionTooBusyException", true;
    RESULT_TOO_LARGE = "MultiActionResultTooLarge", true;
    DO_NOT_RETRY = "DoNotRetryIOException", false;
    UNKNOWN_SCANNER = "UnknownScannerException", false;
    SCANNER_RESET = "exceptions.ScannerResetException", false;
    OUT_OF_ORDER = "exceptions.OutOfOrderScannerNextException", false;
    UNKNOWN_PROTOCOL = "exceptions.UnknownProtocolException", false;
    REQUEST_TOO_BIG = "exceptions.RequestTooBigException", false;
    ROW_TOO_BIG = "client.RowTooBigException", false;
    TABLE_NOT_FOUND = "TableNotFoundException", false;
    TABLE_EXISTS = "TableExistsException", false;
    TABLE_NOT_ENABLED = "TableNotEnabledException", false;
    TABLE_NOT_DISABLED = "TableNotDisabledException", false;
    NO_SUCH_FAMILY = "regionserver.NoSuchColumnFamilyException", false;
    INVALID_FAMILY_OPERATION = "InvalidFamilyOperationException", false;
    NAMESPACE_NOT_FOUND = "NamespaceNotFoundException", false;
    NAMESPACE_EXISTS = "NamespaceExistException", false;
    CONSTRAINT = "constraint.ConstraintException", false;
    UNKNOWN_REGION = "UnknownRegionException", false;
    CANNOT_MERGE = "exceptions.MergeRegionException", false;
    SNAPSHOT_NOT_FOUND = "snapshot.SnapshotDoesNotExistException", false;
    SNAPSHOT_EXISTS = "snapshot.SnapshotExistsException", false;
    SNAPSHOT_EXPIRED = "snapshot.SnapshotTTLExpiredException", false;
    CANNOT_SNAPSHOT = "snapshot.SnapshotCreationException", false;
    UNKNOWN_SNAPSHOT = "snapshot.UnknownSnapshotException", false;
    FATAL = "ipc.FatalConnectionException", false;
    ACCESS_DENIED = "security.AccessDeniedException", false;
    BAD_AUTH = "ipc.BadAuthException", false;
    UNSUPPORTED_CODEC = "ipc.UnsupportedCellCodecException", false;
    UNSUPPORTED_COMPRESSION = "ipc.UnsupportedCompressionCodecException", false;
    SECURITY_NOT_ENABLED = "security.SecurityNotEnabledException", false;
}

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exception(Box<(Class, String)>);

impl Class {
    /// An exception of this class.
    pub fn because(self, message: impl Into<String>) -> Exception {
        Exception(Box::new((self, message.into())))
    }
}

impl Exception {
    /// For a request that is wrong.
    pub fn invalid(message: impl Into<String>) -> Self {
        DO_NOT_RETRY.because(message)
    }

    /// For something of HBase's that Rowhouse does not do.
    pub fn unsupported(what: impl fmt::Display) -> Self {
        DO_NOT_RETRY.because(format!("Rowhouse does not support {what}"))
    }

    /// Its class.
    pub fn class(&self) -> Class {
        self.0.0
    }

    /// The same message under another class.
    #[must_use]
    pub fn reclassed(self, class: Class) -> Self {
        class.because(self.0.1)
    }

    /// As a whole call's failure. Clients take the stack trace for the message.
    pub(crate) fn to_remote(&self) -> proto::RemoteException {
        proto::RemoteException {
            class: self.class_name(),
            stack_trace: self.to_string(),
            do_not_retry: !self.class().1,
        }
    }

    /// As the failure of one action in a `Multi`.
    pub fn to_pair(&self) -> proto::Pair {
        proto::Pair { name: self.class_name().into(), value: self.to_string().into() }
    }

    fn class_name(&self) -> String {
        format!("org.apache.hadoop.hbase.{}", self.class().0)
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.class_name(), self.0.1)
    }
}

impl std::error::Error for Exception {}

/// The kinds of error that have a class of their own.
const KINDS: [(ErrorKind, Class); 16] = [
    (ErrorKind::Busy, TOO_BUSY),
    (ErrorKind::TableChanged, TOO_BUSY),
    (ErrorKind::TableNotFound, TABLE_NOT_FOUND),
    (ErrorKind::TableExists, TABLE_EXISTS),
    (ErrorKind::TableNotEnabled, TABLE_NOT_ENABLED),
    (ErrorKind::TableNotDisabled, TABLE_NOT_DISABLED),
    (ErrorKind::NoSuchFamily, NO_SUCH_FAMILY),
    (ErrorKind::InvalidFamilyOperation, INVALID_FAMILY_OPERATION),
    (ErrorKind::NamespaceNotFound, NAMESPACE_NOT_FOUND),
    (ErrorKind::NamespaceExists, NAMESPACE_EXISTS),
    (ErrorKind::Constraint, CONSTRAINT),
    (ErrorKind::SnapshotNotFound, SNAPSHOT_NOT_FOUND),
    (ErrorKind::SnapshotExists, SNAPSHOT_EXISTS),
    (ErrorKind::SnapshotExpired, SNAPSHOT_EXPIRED),
    (ErrorKind::RegionNotFound, UNKNOWN_REGION),
    (ErrorKind::ScannerReset, SCANNER_RESET),
];

/// The kind of error that a Java class stands for, if it has one of its own.
pub fn kind_of(class: &str) -> Option<ErrorKind> {
    let name = class.strip_prefix("org.apache.hadoop.hbase.")?;
    KINDS.iter().find(|(_, class)| class.0 == name).map(|(kind, _)| *kind)
}

impl From<Error> for Exception {
    fn from(error: Error) -> Self {
        let known = KINDS.iter().find(|(kind, _)| *kind == error.kind());
        let other = match error.kind() {
            ErrorKind::Denied => ACCESS_DENIED,
            ErrorKind::NoMemory => QUEUE_FULL,
            ErrorKind::TooLarge => REQUEST_TOO_BIG,
            // With one server there is no other replica for a retry to find.
            _ => DO_NOT_RETRY,
        };
        known.map_or(other, |(_, class)| *class).because(error.to_string())
    }
}

impl From<prost::DecodeError> for Exception {
    fn from(error: prost::DecodeError) -> Self {
        Self::invalid(error.to_string())
    }
}
