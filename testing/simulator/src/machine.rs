//! An engine on a disk that fails, and its restarts.

use std::sync::Arc;

use rowhouse_engine::env::MemoryFolder;
use rowhouse_engine::{Engine, ManualClock, OpenExt, Options, OptionsExt};
use rowhouse_model::{Result, Timestamp};

use crate::disk::{Bug, Disk};

/// An engine with no threads and tiny files, so that a seed replays and a few rows take every path.
pub struct Machine {
    /// Replaced at each restart.
    pub engine: Arc<Engine>,
    /// It moves only when told to.
    pub clock: Arc<ManualClock>,
    /// How often the process was killed or the power cut, during recovery too.
    pub crashes: u64,
    disk: Arc<Disk>,
    bug: Option<Bug>,
    rng: fastrand::Rng,
}

impl Machine {
    /// With an empty database.
    pub fn new(seed: u64, now: Timestamp, bug: Option<Bug>) -> Self {
        let disk = Disk::new(MemoryFolder::default(), bug);
        let clock = ManualClock::new(now).into();
        let engine = open(&disk, &clock).unwrap().into();
        let rng = fastrand::Rng::with_seed(!seed);
        Self { engine, clock, crashes: 0, disk, bug, rng }
    }

    /// The folder that the engine is on now.
    pub fn folder(&self) -> &MemoryFolder {
        &self.disk.folder
    }

    /// Has the power fail at some call to come.
    pub fn plan_power_cut(&mut self) {
        self.disk.folder.cut_power_after(near(&mut self.rng, 8));
    }

    /// That, or has a sync fail, the disk fill up, or a call on the folder be refused.
    pub fn plan_fault(&mut self) {
        match self.rng.u8(..7) {
            0 => self.disk.folder.fail_sync_after(near(&mut self.rng, 6)),
            1 => self.disk.folder.leave_room(near(&mut self.rng, 10) * 29),
            2 => self.disk.refuse_after(near(&mut self.rng, 6)),
            _ => self.plan_power_cut(),
        }
    }

    /// Whether a fault has come after which the engine need take no more writes.
    pub fn is_hurt(&self) -> bool {
        self.folder().has_lost_power() || self.folder().has_failed_sync() || self.disk.has_refused()
    }

    /// Kills the process or cuts the power, and opens the database, which may meet any fault too.
    /// No fault is planned afterwards.
    pub fn restart(&mut self) {
        loop {
            self.crashes += 1;
            self.disk = Disk::new(self.what_is_left(), self.bug);
            let is_faulty = self.rng.u8(..3) == 0;
            if is_faulty {
                self.plan_fault();
            }
            match open(&self.disk, &self.clock) {
                Ok(engine) if !self.is_hurt() => break self.engine = engine.into(),
                // Closing it would be no crash.
                Ok(_engine) => self.folder().cut_power_after(0),
                Err(error) => {
                    assert!(
                        is_faulty
                            && matches!(
                                error.kind(),
                                rowhouse_model::ErrorKind::Io
                                    | rowhouse_model::ErrorKind::OutcomeUnknown
                            ),
                        "{error}"
                    )
                }
            }
        }
        self.cancel_faults();
    }

    /// Closes the database, which must not be hurt, and opens a copy of it with one bit flipped.
    /// Returns the name of that file too. The machine must then be restarted.
    pub fn damaged_copy(&mut self) -> (String, Result<Engine>) {
        self.cancel_faults();
        let stand_in = Engine::in_memory(Options::default().tiny().without_threads()).unwrap();
        let engine = Arc::into_inner(std::mem::replace(&mut self.engine, stand_in.into()));
        engine.expect("no one else holds the engine").close().unwrap();
        let copy = self.disk.folder.after_power_cut(self.rng.u64(..));
        let files = Vec::from_iter(copy.sizes().into_iter().filter(|(_, bytes)| *bytes > 0));
        let (name, bytes) = self.rng.choice(files).expect("there is a manifest");
        copy.flip_bit(&name, self.rng.u64(..bytes * 8));
        (name, open(&Disk::new(copy, self.bug), &self.clock))
    }

    fn what_is_left(&mut self) -> MemoryFolder {
        match self.rng.u8(..3) {
            0 => self.folder().after_kill(),
            _ => self.disk.folder.after_power_cut(self.rng.u64(..)),
        }
    }

    fn cancel_faults(&self) {
        const NEVER: u64 = i64::MAX as u64;
        self.folder().cut_power_after(NEVER);
        self.folder().fail_sync_after(NEVER);
        self.folder().leave_room(NEVER);
        self.disk.refuse_after(NEVER);
    }
}

fn open(disk: &Arc<Disk>, clock: &Arc<ManualClock>) -> Result<Engine> {
    let options = Options::default().tiny().without_threads().with_region_bytes(3000);
    Engine::open_in(disk.clone(), options.with_clock(clock.clone()))
}

/// Mostly small, and now and then large enough to reach the last call of a long operation.
fn near(rng: &mut fastrand::Rng, most_bits: u32) -> u64 {
    let bits = rng.u32(1..=most_bits);
    rng.u64(..1 << bits)
}
