//! The system's GSSAPI library (RFC 2744), loaded when it is first needed.
//!
//! All calls into it are here. What it allocates is owned by a value that gives it back when dropped,
//! and no pointer that is passed to it outlives the call.
#![expect(unsafe_code, reason = "a library that is loaded at run time has no safe binding")]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;

const LIBRARY: &str =
    if cfg!(target_os = "macos") { "libgssapi_krb5.dylib" } else { "libgssapi_krb5.so.2" };

const CONTINUE_NEEDED: u32 = 1;
/// The other end proves who it is, messages cannot be replayed or reordered, and they can be sealed
/// and signed.
const FLAGS: u32 = 2 | 4 | 8 | 16 | 32;
const INITIATE: c_int = 1;
/// 1.2.840.113554.1.2.2, which is Kerberos 5, and with one more number its form of names.
const OIDS: &[u8; 10] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01";

type Handle = *mut c_void;

#[repr(C)]
struct Oid {
    length: u32,
    bytes: *const u8,
}

const MECHANISM: Oid = Oid { length: 9, bytes: OIDS.as_ptr() };
const PRINCIPAL: Oid = Oid { length: 10, bytes: OIDS.as_ptr() };

#[repr(C)]
struct Buffer {
    length: usize,
    bytes: *const u8,
}

impl Buffer {
    fn of(bytes: &[u8]) -> Self {
        Self { length: bytes.len(), bytes: bytes.as_ptr() }
    }
}

/// Where credentials are kept: pairs of a key and a value.
#[repr(C)]
struct Store {
    count: u32,
    pairs: *const [*const c_char; 2],
}

/// Each function takes a place for its minor status first, and returns its major status.
macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        struct Functions {
            $($name: unsafe extern "C" fn(*mut u32, $($argument),*) -> u32,)*
            _library: Library,
        }

        fn load() -> Result<Functions, libloading::Error> {
            // SAFETY: MIT's library may be loaded at any time, and these are the types of its header.
            // It stays loaded for as long as the pointers are kept beside it.
            unsafe {
                let library = Library::new(LIBRARY)?;
                Ok(Functions { $($name: *library.get(stringify!($name))?,)* _library: library })
            }
        }
    };
}

functions! {
    gss_import_name(&Buffer, &Oid, &mut Handle);
    gss_acquire_cred_from(Handle, u32, Handle, c_int, &Store, &mut Handle, Handle, *mut u32);
    gss_init_sec_context(
        Handle, &mut Handle, Handle, &Oid, u32, u32, Handle, &Buffer, Handle, &mut Buffer, *mut u32, *mut u32
    );
    gss_wrap(Handle, c_int, u32, &Buffer, &mut c_int, &mut Buffer);
    gss_unwrap(Handle, &Buffer, &mut Buffer, &mut c_int, *mut u32);
    gss_display_status(u32, c_int, *const Oid, &mut u32, &mut Buffer);
    gss_release_buffer(&mut Buffer);
    gss_release_name(&mut Handle);
    gss_release_cred(&mut Handle);
    gss_delete_sec_context(&mut Handle, *mut Buffer);
}

static FUNCTIONS: LazyLock<Result<Functions, String>> = LazyLock::new(|| {
    load().map_err(|error| match cfg!(target_env = "musl") {
        true => "this static build cannot load the system's Kerberos library: build Rowhouse with cargo".to_owned(),
        false => format!("{LIBRARY} cannot be loaded ({error}): install MIT Kerberos, as Debian's libgssapi-krb5-2"),
    })
});

impl Functions {
    /// Runs a call that may fill a buffer, and returns its major status and those bytes.
    fn call(&self, call: impl FnOnce(&mut u32, &mut Buffer) -> u32) -> io::Result<(u32, Vec<u8>)> {
        let mut minor = 0;
        let (major, bytes) = self.filled(|out| call(&mut minor, out));
        if major <= CONTINUE_NEEDED {
            return Ok((major, bytes));
        }
        // Kerberos says more than the generic code does.
        let (code, kind) = if minor == 0 { (major, 1) } else { (minor, 2) };
        // SAFETY: any code may be asked about, and a null mechanism is the default one.
        let (_, text) = self.filled(|out| unsafe {
            (self.gss_display_status)(&mut 0, code, kind, null(), &mut 0, out)
        });
        Err(io::Error::other(String::from_utf8_lossy(&text).trim_end_matches('\0')))
    }

    fn filled(&self, call: impl FnOnce(&mut Buffer) -> u32) -> (u32, Vec<u8>) {
        let mut out = Buffer { length: 0, bytes: null() };
        let major = call(&mut out);
        if out.bytes.is_null() {
            return (major, Vec::new());
        }
        // SAFETY: the library has made a buffer of that length, which is not used after it is given back.
        unsafe {
            let bytes = std::slice::from_raw_parts(out.bytes, out.length).to_vec();
            (self.gss_release_buffer)(&mut 0, &mut out);
            (major, bytes)
        }
    }
}

/// The client's end of one authenticated connection. A handle that is null has not been made.
pub(super) struct Context {
    gss: &'static Functions,
    client: Handle,
    server: Handle,
    credentials: Handle,
    context: Handle,
}

// SAFETY: the handles belong to no thread, and `&mut self` keeps their uses apart.
unsafe impl Send for Context {}

/// Keys to get tickets with, and the cache in which to keep those.
pub(super) struct Keytab {
    pub path: CString,
    pub cache: CString,
    /// By default the first in the file.
    pub principal: Option<String>,
}

impl Context {
    /// With no keytab, the library takes the user's ticket cache as it is now. With one, it gets a
    /// new ticket whenever the last has lived half its life.
    pub(super) fn new(server: &str, keytab: Option<&Keytab>) -> io::Result<Self> {
        let gss = FUNCTIONS.as_ref().map_err(|why| io::Error::other(why.clone()))?;
        let mut own = Self {
            gss,
            client: null_mut(),
            server: null_mut(),
            credentials: null_mut(),
            context: null_mut(),
        };
        let import = |name: &str, handle: &mut Handle| {
            // SAFETY: the name is copied.
            gss.call(|minor, _| unsafe {
                (gss.gss_import_name)(minor, &Buffer::of(name.as_bytes()), &PRINCIPAL, handle)
            })
        };
        import(server, &mut own.server)?;
        let Some(Keytab { path, cache, principal }) = keytab else { return Ok(own) };
        principal.as_ref().map(|name| import(name, &mut own.client)).transpose()?;
        let pairs =
            [[c"client_keytab", path], [c"ccache", cache]].map(|pair| pair.map(CStr::as_ptr));
        let store = Store { count: 2, pairs: pairs.as_ptr() };
        // SAFETY: the store has two pairs of C strings, and each null asks for a default or for no answer.
        gss.call(|minor, _| unsafe {
            (gss.gss_acquire_cred_from)(
                minor,
                own.client,
                u32::MAX,
                null_mut(),
                INITIATE,
                &store,
                &mut own.credentials,
                null_mut(),
                null_mut(),
            )
        })?;
        Ok(own)
    }

    /// Takes the server's last token, or none at first. Returns the next, and whether that ends the exchange.
    pub(super) fn step(&mut self, token: &[u8]) -> io::Result<(Vec<u8>, bool)> {
        let Self { gss, server, credentials, ref mut context, .. } = *self;
        // SAFETY: the handles are the library's, and each null asks for a default or for no answer.
        let (major, token) = gss.call(|minor, out| unsafe {
            (gss.gss_init_sec_context)(
                minor,
                credentials,
                context,
                server,
                &MECHANISM,
                FLAGS,
                0,
                null_mut(),
                &Buffer::of(token),
                null_mut(),
                out,
                null_mut(),
                null_mut(),
            )
        })?;
        Ok((token, major != CONTINUE_NEEDED))
    }

    /// Signs a message, and if `seals` encrypts it too.
    pub(super) fn wrap(&mut self, message: &[u8], seals: bool) -> io::Result<Vec<u8>> {
        let mut is_sealed = 0;
        // SAFETY: the library refuses a context that is not established.
        let (_, token) = self.gss.call(|minor, out| unsafe {
            (self.gss.gss_wrap)(
                minor,
                self.context,
                seals.into(),
                0,
                &Buffer::of(message),
                &mut is_sealed,
                out,
            )
        })?;
        check_sealed(seals, is_sealed).map(|()| token)
    }

    /// Refuses a message that is changed, repeated or out of order, or that is not encrypted if it `seals`.
    pub(super) fn unwrap(&mut self, token: &[u8], seals: bool) -> io::Result<Vec<u8>> {
        let mut is_sealed = 0;
        // SAFETY: as in `wrap`.
        let (_, message) = self.gss.call(|minor, out| unsafe {
            (self.gss.gss_unwrap)(
                minor,
                self.context,
                &Buffer::of(token),
                out,
                &mut is_sealed,
                null_mut(),
            )
        })?;
        check_sealed(seals, is_sealed).map(|()| message)
    }
}

fn check_sealed(must_be: bool, is_sealed: c_int) -> io::Result<()> {
    if must_be && is_sealed == 0 {
        Err(io::Error::other("a message is not encrypted"))
    } else {
        Ok(())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: each is given back once. The library refuses or passes over one that is null.
        unsafe {
            (self.gss.gss_delete_sec_context)(&mut 0, &mut self.context, null_mut());
            (self.gss.gss_release_cred)(&mut 0, &mut self.credentials);
            (self.gss.gss_release_name)(&mut 0, &mut self.server);
            (self.gss.gss_release_name)(&mut 0, &mut self.client);
        }
    }
}
