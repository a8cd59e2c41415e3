//! The socket in a database's folder.

use std::fs::{File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::{fs, io};

use socket2::{Domain, SockAddr, Socket, Type};

const NAME: &str = "rowhouse.sock";
/// The address of a Unix socket holds little more.
const MAX_PATH_BYTES: usize = 100;

/// Listens in a folder that this process has locked, for its owner alone. Returns the socket's path
/// too, to be removed afterwards.
pub(crate) fn listen(folder: &Path) -> io::Result<(UnixListener, PathBuf)> {
    let path = folder.join(NAME);
    // Whoever made it no longer has the lock.
    fs::remove_file(&path).or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }
    })?;
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    by_short_path(folder, |path| socket.bind(&SockAddr::unix(path)?))?;
    // Until it listens no one can connect, whatever the umask let through.
    fs::set_permissions(&path, Permissions::from_mode(0o600))?;
    socket.listen(128)?;
    Ok((socket.into(), path))
}

pub(crate) fn connect(folder: &Path) -> io::Result<UnixStream> {
    by_short_path(folder, UnixStream::connect)
}

fn by_short_path<T>(folder: &Path, open: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let path = folder.join(NAME);
    if path.as_os_str().len() <= MAX_PATH_BYTES || !cfg!(target_os = "linux") {
        return open(path);
    }
    let folder = File::open(folder)?;
    open(format!("/proc/self/fd/{}/{NAME}", folder.as_raw_fd()).into())
}
