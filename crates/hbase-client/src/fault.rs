//! Failures of single calls, sorted by what to do next.

use std::fmt;

use rowhouse_hbase_proto::exception::kind_of;
use rowhouse_hbase_proto::proto::{Pair, RemoteException};
use rowhouse_model::{Error, ErrorKind};

use crate::address::Endpoint;

/// How the master ends its refusal of a descriptor. To follow it would leave regions unable to open.
const SANITY_ADVICE: &str = " Set hbase.table.sanity.checks to false";

pub(crate) const USE_KERBEROS: &str =
    "set HBASE_CONF_DIR to the folder of the cluster's hbase-site.xml";

/// The subclasses of `DoNotRetryIOException` that a call on rows can meet. The failure of one action of
/// a batch has only its class to tell that.
const NOT_RETRIED: [&str; 15] = [
    "AccessDenied",
    "Coprocessor",
    "CorruptHFile",
    "DoNotRetryIO",
    "DoNotRetryRegion",
    "FailedSanityCheck",
    "InvalidLabel",
    "MergeRegion",
    "OperationTimeoutExceeded",
    "QuotaExceeded",
    "RequestTooBig",
    "RowTooBig",
    "SpaceLimiting",
    "Throttling",
    "UnknownProtocol",
];

/// The result of one try.
pub(crate) type Try<T> = Result<T, Fault>;

#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub error: Error,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// Another try would end the same way.
    Final,
    /// The server did nothing, and will have time later.
    Busy,
    /// The server did nothing, since the call would exceed a quota. It may never have room for one so large.
    Throttled,
    /// The server did nothing, since the region or the master's office is not there now.
    Elsewhere,
    /// The server could not be called.
    Unreachable,
    /// No reply came, so the server may have done the work.
    Lost,
    /// The server has forgotten the scan.
    ScannerGone,
    /// The server failed in some way that may pass, and may have done the work.
    Unknown,
}

impl Cause {
    pub(crate) fn because(self, message: impl Into<String>) -> Fault {
        Fault { error: Error::new(ErrorKind::Io, message), cause: self }
    }

    /// Whether to ask again where the region or the master is.
    pub(crate) fn invalidates_location(self) -> bool {
        matches!(self, Self::Elsewhere | Self::Unreachable | Self::Lost | Self::Unknown)
    }
}

impl Fault {
    pub(crate) fn malformed(server: &Endpoint, problem: impl fmt::Display) -> Self {
        Cause::Final.because(format!("{server} sent what is not a reply of HBase: {problem}"))
    }

    /// The failure of one action of a batch.
    pub(crate) fn of_action(server: &Endpoint, Pair { name, value }: &Pair) -> Self {
        let [class, stack_trace] = [name, value].map(|text| String::from_utf8_lossy(text).into());
        // Java's client does not try again after a class that it lacks, or one that is no `IOException`.
        let packages = ["org.apache.hadoop.", "java.io.", "java.net.", "java.nio."];
        let do_not_retry = !packages.iter().any(|package| name.starts_with(package.as_bytes()));
        Self::remote(server, &RemoteException { class, stack_trace, do_not_retry })
    }

    /// The failure of a call.
    pub(crate) fn remote(server: &Endpoint, exception: &RemoteException) -> Self {
        let class = exception.class.rsplit(['.', '$']).next().unwrap_or_default();
        let mut text = exception.stack_trace.lines().next().unwrap_or_default();
        while let Some(rest) = text.strip_prefix(&exception.class) {
            text = rest.trim_start_matches([':', ' ']);
        }
        if class == "AccessDeniedException" && text.contains("Authentication is required") {
            return Error::invalid(format!("{server} demands Kerberos: {USE_KERBEROS}")).into();
        }
        if let Some((problem, _)) = text.split_once(SANITY_ADVICE) {
            text = problem;
            if is_about_codecs(problem) {
                let message = format!(
                    "the cluster lacks the library for that compression: choose another, or \
                     install it there ({server} answered {problem})"
                );
                return Error::new(ErrorKind::Unsupported, message).into();
            }
        }
        let kind = kind_of(&exception.class)
            .filter(|kind| !matches!(kind, ErrorKind::ScannerReset | ErrorKind::Busy));
        let cause = match kind {
            Some(_) => Cause::Final,
            None if exception.do_not_retry => cause_of(class).unwrap_or(Cause::Final),
            None => cause_of(class).unwrap_or(Cause::Unknown),
        };
        let kind = kind.unwrap_or(match cause {
            Cause::Final => ErrorKind::Invalid,
            _ => ErrorKind::Io,
        });
        let error = Error::new(kind, format!("{server} answered {class}: {text}"));
        Self { error, cause }
    }

    /// Whether the call may have had its effect.
    pub(crate) fn is_outcome_unknown(&self) -> bool {
        matches!(self.cause, Cause::Lost | Cause::Unknown)
    }
}

fn cause_of(class: &str) -> Option<Cause> {
    Some(match class.trim_end_matches("Exception") {
        "NotServingRegion"
        | "RegionMoved"
        | "RegionOpening"
        | "WrongRegion"
        | "ServerNotRunningYet"
        | "MasterNotRunning"
        | "MasterStopped" => Cause::Elsewhere,
        "RegionServerStopped" | "RegionServerAborted" | "CallTimeout" | "TimeoutIO" => Cause::Lost,
        "RegionTooBusy"
        | "CallQueueTooBig"
        | "CallDropped"
        | "PleaseHold"
        | "MultiActionResultTooLarge"
        | "RetryImmediately" => Cause::Busy,
        "UnknownScanner" | "ScannerReset" | "OutOfOrderScannerNext" | "Lease" => Cause::ScannerGone,
        "RpcThrottling" => Cause::Throttled,
        name if name == "IllegalArgument" || NOT_RETRIED.contains(&name) => Cause::Final,
        _ => return None,
    })
}

/// No class says so.
fn is_about_codecs(problem: &str) -> bool {
    let signs = ["Compression", "codec", "NoClassDefFoundError", "UnsatisfiedLinkError", "native"];
    signs.iter().any(|sign| problem.contains(sign))
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, cause: Cause::Final }
    }
}
