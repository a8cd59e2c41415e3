//! A folder in memory that can lose power.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::{fmt, io};

use parking_lot::{Mutex, RwLock};

use super::{Folder, ReadFile, WriteFile};

/// Unsynced bytes survive a power cut, or not, in pieces of this size.
const SECTOR_BYTES: usize = 64;

/// A [`Folder`] in memory. Clones share their files.
///
/// It knows what has been synced, so it can show what a disk might hold after a power cut.
#[derive(Clone, Default)]
pub struct MemoryFolder(Arc<Shared>);

#[derive(Default)]
struct Shared {
    names: Mutex<Names>,
    lock: Arc<Mutex<Holders>>,
    power: Arc<Power>,
}

#[derive(Clone, Default)]
struct Names {
    current: BTreeMap<String, Inode>,
    durable: BTreeMap<String, Inode>,
    /// What each call since the last sync did to the names. A call survives whole or not at all.
    unsynced: Vec<Vec<(String, Option<Inode>)>>,
}

type Inode = Arc<RwLock<Contents>>;

#[derive(Clone, Default)]
struct Contents {
    bytes: Vec<u8>,
    synced: usize,
    /// What a failed sync left in the cache alone. No later sync writes it.
    unwritten: Vec<Range<usize>>,
    /// A byte that cannot be read.
    spoiled: Option<u64>,
}

/// Counts the calls that change something, and refuses those from some number on.
struct Power {
    calls: AtomicU64,
    cut_at: AtomicU64,
    /// How many more bytes the disk takes.
    room: AtomicU64,
    /// Counts down to the one sync of a file that fails, and is negative after it.
    syncs_left: AtomicI64,
}

#[derive(Default)]
struct Holders {
    count: usize,
    exclusive: bool,
}

struct Guard(Arc<Mutex<Holders>>);

struct Handle {
    inode: Inode,
    /// Where the next append starts.
    length: usize,
    power: Arc<Power>,
}

impl MemoryFolder {
    /// Lets this many more calls change something. Every one after them fails.
    pub fn cut_power_after(&self, calls: u64) {
        let Power { calls: made, cut_at, .. } = &*self.0.power;
        cut_at.store(made.load(Ordering::SeqCst).saturating_add(calls), Ordering::SeqCst);
    }

    /// Lets this many more bytes be written. The disk is then full, until this is called again.
    pub fn leave_room(&self, bytes: u64) {
        self.0.power.room.store(bytes, Ordering::SeqCst);
    }

    /// Lets this many more syncs of files work. The next fails as it does on Linux: its bytes can still
    /// be read, and never reach the disk.
    pub fn fail_sync_after(&self, syncs: u64) {
        if !self.has_failed_sync() {
            self.0.power.syncs_left.store(syncs as i64, Ordering::SeqCst);
        }
    }

    /// Whether that has happened.
    pub fn has_failed_sync(&self) -> bool {
        self.0.power.syncs_left.load(Ordering::SeqCst) < 0
    }

    /// Whether a call has failed for lack of power.
    pub fn has_lost_power(&self) -> bool {
        self.0.power.calls.load(Ordering::SeqCst) > self.0.power.cut_at.load(Ordering::SeqCst)
    }

    /// Cuts the power, and returns a new folder with what was synced and a seeded share of the
    /// rest, in any order.
    pub fn after_power_cut(&self, seed: u64) -> Self {
        self.cut_power_after(0);
        let mut rng = fastrand::Rng::with_seed(seed);
        let share = [0.0, 0.5, 0.9, 1.0][rng.usize(..4)];
        let names = self.0.names.lock();
        let mut files = names.durable.clone();
        let surviving = names.unsynced.iter().filter(|_| rng.f64() < share);
        surviving.for_each(|call| apply(&mut files, call));
        for inode in files.values_mut() {
            let Contents { mut bytes, synced, unwritten, .. } = inode.read().clone();
            unwritten.into_iter().for_each(|range| bytes[range].fill(0));
            if rng.f64() >= share {
                bytes.truncate(rng.usize(synced..=bytes.len()));
            }
            let lost = bytes[synced..].chunks_mut(SECTOR_BYTES).filter(|_| rng.f64() >= share);
            lost.for_each(|sector| sector.fill(0));
            let contents = Contents { synced: bytes.len(), bytes, ..Contents::default() };
            *inode = Arc::new(RwLock::new(contents));
        }
        Self::with(Names { current: files.clone(), durable: files, unsynced: Vec::new() })
    }

    /// Ends all use of this folder, and returns a new one as a killed process would leave it:
    /// nothing is lost, and what was not synced still is not.
    pub fn after_kill(&self) -> Self {
        self.cut_power_after(0);
        Self::with(self.0.names.lock().clone())
    }

    /// Every file's name and size.
    pub fn sizes(&self) -> BTreeMap<String, u64> {
        let names = self.0.names.lock();
        let size = |inode: &Inode| inode.read().bytes.len() as u64;
        names.current.iter().map(|(name, inode)| (name.clone(), size(inode))).collect()
    }

    /// Damages a file.
    ///
    /// # Panics
    /// If the file has no such bit.
    pub fn flip_bit(&self, name: &str, bit: u64) {
        self.0.names.lock().current[name].write().bytes[bit as usize / 8] ^= 1 << (bit % 8);
    }

    /// Makes every read of one byte of a file fail, as a bad sector does.
    ///
    /// # Panics
    /// If there is no such file.
    pub fn spoil_byte(&self, name: &str, byte: u64) {
        self.0.names.lock().current[name].write().spoiled = Some(byte);
    }

    fn with(names: Names) -> Self {
        Self(Arc::new(Shared { names: Mutex::new(names), ..Shared::default() }))
    }

    fn inode(&self, name: &str) -> io::Result<Inode> {
        self.0.names.lock().current.get(name).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    fn change_names(&self, call: Vec<(String, Option<Inode>)>) -> io::Result<()> {
        let mut names = self.0.names.lock();
        self.0.power.spend()?;
        apply(&mut names.current, &call);
        names.unsynced.push(call);
        Ok(())
    }
}

fn apply(files: &mut BTreeMap<String, Inode>, call: &[(String, Option<Inode>)]) {
    for (name, inode) in call {
        match inode {
            Some(inode) => files.insert(name.clone(), inode.clone()),
            None => files.remove(name),
        };
    }
}

impl Folder for MemoryFolder {
    fn lock(&self, shared: bool) -> io::Result<Box<dyn Send + Sync>> {
        let mut holders = self.0.lock.lock();
        if holders.count > 0 && (holders.exclusive || !shared) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        *holders = Holders { count: holders.count + 1, exclusive: !shared };
        Ok(Box::new(Guard(self.0.lock.clone())))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.names.lock().current.keys().cloned().collect())
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn WriteFile>> {
        let inode = Inode::default();
        self.change_names(vec![(name.to_owned(), Some(inode.clone()))])?;
        Ok(Box::new(Handle { inode, length: 0, power: self.0.power.clone() }))
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn ReadFile>> {
        Ok(Arc::new(Handle { inode: self.inode(name)?, length: 0, power: self.0.power.clone() }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.change_names(vec![(from.to_owned(), None), (to.to_owned(), Some(self.inode(from)?))])
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.inode(name)?;
        self.change_names(vec![(name.to_owned(), None)])
    }

    fn sync(&self) -> io::Result<()> {
        let mut names = self.0.names.lock();
        self.0.power.spend()?;
        names.durable = names.current.clone();
        names.unsynced.clear();
        Ok(())
    }

    fn path(&self, name: &str) -> String {
        format!("(memory)/{name}")
    }
}

impl WriteFile for Handle {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.power.spend()?;
        let wanted = bytes.len() as u64;
        let mut contents = self.inode.write();
        let take = |room: u64| room.saturating_sub(wanted);
        let room = self.power.room.update(Ordering::SeqCst, Ordering::SeqCst, take);
        contents.bytes.truncate(self.length);
        contents.synced = contents.synced.min(self.length);
        for range in &mut contents.unwritten {
            *range = range.start.min(self.length)..range.end.min(self.length);
        }
        contents.bytes.extend_from_slice(&bytes[..wanted.min(room) as usize]);
        if room < wanted {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.length += bytes.len();
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        ReadFile::sync(self)
    }
}

impl ReadFile for Handle {
    fn size(&self) -> io::Result<u64> {
        Ok(self.inode.read().bytes.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let contents = self.inode.read();
        let wanted = offset..offset + buffer.len() as u64;
        if contents.spoiled.is_some_and(|byte| wanted.contains(&byte)) {
            return Err(io::Error::from_raw_os_error(crate::env::EIO));
        }
        io::Read::read_exact(&mut contents.bytes.get(offset as usize..).unwrap_or_default(), buffer)
    }

    fn sync(&self) -> io::Result<()> {
        self.power.spend()?;
        let mut contents = self.inode.write();
        let length = contents.bytes.len();
        let pending = std::mem::replace(&mut contents.synced, length)..length;
        if self.power.syncs_left.fetch_sub(1, Ordering::SeqCst) == 0 {
            contents.unwritten.push(pending);
            return Err(io::Error::other("the disk did not take the write"));
        }
        Ok(())
    }
}

impl Power {
    fn spend(&self) -> io::Result<()> {
        if self.calls.fetch_add(1, Ordering::SeqCst) >= self.cut_at.load(Ordering::SeqCst) {
            return Err(io::Error::other("the power is off"));
        }
        Ok(())
    }
}

impl Default for Power {
    fn default() -> Self {
        Self {
            calls: AtomicU64::new(0),
            cut_at: AtomicU64::new(u64::MAX),
            room: AtomicU64::new(u64::MAX),
            syncs_left: AtomicI64::new(i64::MAX),
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.lock().count -= 1;
    }
}

impl fmt::Debug for MemoryFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sizes().fmt(f)
    }
}
