//! Runs one seed: draws calls and faults, and compares the database with its model.

use std::fmt::Debug;
use std::sync::Arc;

use fastrand::Rng;
use rowhouse_engine::Engine;
use rowhouse_model::{Admin, Batch, Compaction, ErrorKind, Result, Store, Timestamp};
use rowhouse_simulator::{Bug, Machine};

/// 2018-01-01T00:00:00Z
const START: Timestamp = 1_514_764_800_000;

/// What a database should hold, and the calls that change it.
pub(crate) trait Model: Clone {
    const STEPS: usize;

    /// As much of it as can be read back.
    type View: Debug + PartialEq;

    /// Meets no fault.
    fn start(machine: &Machine, rng: &mut Rng) -> Self;

    /// Makes one change to the model, and then the one call that should do the same.
    fn act(&mut self, machine: &Machine, rng: &mut Rng) -> Result<()>;

    fn view(&self) -> Self::View;

    fn read(engine: &Arc<Engine>) -> Result<Self::View>;
}

pub(crate) struct World<M> {
    machine: Machine,
    model: M,
    rng: Rng,
}

impl<M: Model> World<M> {
    pub(crate) fn run(seed: u64, bug: Option<Bug>) -> Machine {
        let machine = Machine::new(seed, START, bug);
        let mut rng = Rng::with_seed(seed);
        let mut world = Self { model: M::start(&machine, &mut rng), machine, rng };
        (0..M::STEPS).for_each(|_| world.step());
        world.restart();
        world.machine
    }

    fn step(&mut self) {
        self.machine.clock.advance(2);
        match self.rng.u8(..40) {
            // Scheduler may have met the cut, and told no one.
            _ if self.machine.folder().has_lost_power() => self.restart(),
            0..9 => self.machine.plan_fault(),
            9 if !self.machine.is_hurt() => self.flip_a_bit(),
            10 => self.restart(),
            _ => {}
        }
        let mut next = self.model.clone();
        let Err(error) = next.act(&self.machine, &mut self.rng) else {
            self.model = next;
            return;
        };
        assert!(matches!(error.kind(), ErrorKind::Io | ErrorKind::OutcomeUnknown), "{error}");
        // A database that only lacked room has to go on by itself.
        self.machine.folder().leave_room(u64::MAX);
        let goes_on = self.machine.engine.write(&Batch::default()).is_ok();
        assert!(goes_on || self.machine.is_hurt(), "no write is taken after {error}");
        if !goes_on || self.rng.bool() {
            self.machine.restart();
            // If the disk was full at the start, the write in recovery_warning is safe only after the next.
            self.machine.engine.write(&Batch::default()).unwrap();
        }
        let found = M::read(&self.machine.engine).unwrap();
        let before = self.model.view();
        if found != before {
            assert_eq!(found, next.view(), "after {error}, and before it {before:?}");
            self.model = next;
        }
    }

    fn restart(&mut self) {
        self.machine.restart();
        assert_eq!(M::read(&self.machine.engine).unwrap(), self.model.view());
    }

    /// It gives the right answer or an error that names the file, and no compaction hides it.
    fn flip_a_bit(&mut self) {
        let (file, opened) = self.machine.damaged_copy();
        let check = |engine: Arc<Engine>| {
            for table in engine.tables()?.iter().filter(|table| table.enabled && self.rng.bool()) {
                drop(engine.compact(&table.descriptor.name, None, Compaction::Major));
            }
            M::read(&engine).map(|found| assert_eq!(found, self.model.view()))
        };
        if let Err(error) = opened.map(Arc::new).and_then(check) {
            let is_named = error.kind() == ErrorKind::Corrupt && error.to_string().contains(&file);
            assert!(is_named, "{error}");
        }
        self.restart();
    }
}
