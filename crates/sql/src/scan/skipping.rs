//! Steers a scan by a skip filter: probe one row, then read the run that it starts or seek past it.
//!
//! Where the skipped part has a new value every few rows, seeking is slower than reading on. So a
//! probe now and then takes several rows, and if the skip filter steers them all differently the scan
//! reads a stretch straight through. Each further stretch is twice as long, so a dense spot among
//! long runs wastes little.

use std::collections::VecDeque;

use rowhouse_design::ranges::{SkipFilter, Verdict};
use rowhouse_model::{Bytes, KeyRange};

/// How many rows are looked at to tell whether seeking pays.
const LOOK: usize = 16;
/// It does not if they get this many different verdicts.
const DENSE: usize = 6;
/// A look is taken at every so many probes.
const LOOK_EVERY: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Go on with the same scanner.
    Stay,
    /// Ask for the next piece.
    Leave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Probing,
    /// Within a run of rows that all pass.
    Run,
    /// Reading on, because seeks were not paying.
    Straight,
}

pub(super) struct Skipping<'a> {
    skip_filter: &'a SkipFilter,
    reversed: bool,
    mode: Mode,
    /// The range that is being probed.
    range: KeyRange,
    /// What to scan next, the first last.
    pieces: Vec<(Mode, KeyRange)>,
    /// The latest rows of the current batch.
    trail: VecDeque<Vec<u8>>,
    probes: u64,
    /// The rows of the next stretch that is read straight through.
    stretch: u64,
}

impl<'a> Skipping<'a> {
    pub(super) fn new(skip_filter: &'a SkipFilter, reversed: bool) -> Self {
        Skipping {
            skip_filter,
            reversed,
            mode: Mode::Probing,
            range: KeyRange::all(),
            pieces: Vec::new(),
            trail: VecDeque::new(),
            probes: 0,
            stretch: LOOK as u64,
        }
    }

    /// Starts on one of the route's ranges.
    pub(super) fn enter(&mut self, range: KeyRange) {
        self.mode = Mode::Probing;
        self.range = range;
        self.trail.clear();
    }

    /// What is to be scanned next of the range that was entered.
    pub(super) fn next_piece(&mut self) -> Option<KeyRange> {
        let (mode, piece) = self.pieces.pop()?;
        self.enter(piece.clone());
        self.mode = mode;
        Some(piece)
    }

    /// How many rows to read when the query would like `wanted`.
    pub(super) fn batch(&self, wanted: u64) -> u64 {
        match self.mode {
            Mode::Probing if (self.probes + 1).is_multiple_of(LOOK_EVERY) => LOOK as u64,
            Mode::Probing => 1,
            Mode::Straight => wanted.clamp(LOOK as u64, self.stretch),
            Mode::Run => wanted,
        }
    }

    #[inline]
    pub(super) fn saw(&mut self, row: &[u8]) {
        if self.mode != Mode::Run {
            let mut buffer = if self.trail.len() == LOOK {
                self.trail.pop_front().unwrap_or_default()
            } else {
                Vec::new()
            };
            row.clone_into(&mut buffer);
            self.trail.push_back(buffer);
        }
    }

    /// Decides what follows a batch that did not end its range.
    pub(super) fn steer(&mut self) -> Step {
        let mut verdicts: Vec<Verdict> =
            self.trail.iter().map(|row| self.skip_filter.judge(row, self.reversed)).collect();
        verdicts.dedup();
        let last = self.trail.drain(..).next_back();
        let dense = verdicts.len() >= DENSE;
        let (Some(row), Some(verdict)) = (last, verdicts.pop()) else { return Step::Stay };
        if dense && verdict != Verdict::Done {
            self.mode = Mode::Straight;
            self.stretch = self.stretch.saturating_mul(2);
            return Step::Stay;
        }
        self.probes += 1;
        self.stretch = LOOK as u64;
        match verdict {
            Verdict::Done => {}
            Verdict::Seek(border) => self.plan(Mode::Probing, &self.beyond(border)),
            Verdict::Keep(run) => {
                let (border, after_row) = match self.reversed {
                    true => (run.start.clone(), Bytes::from(row)),
                    false => (run.stop.clone(), KeyRange::key_after(&row)),
                };
                if !border.is_empty() {
                    self.plan(Mode::Probing, &self.beyond(border));
                }
                self.plan(Mode::Run, &run.intersect(&self.beyond(after_row)));
            }
        }
        Step::Leave
    }

    fn beyond(&self, border: Bytes) -> KeyRange {
        if self.reversed {
            KeyRange::new(Bytes::new(), border)
        } else {
            KeyRange::new(border, Bytes::new())
        }
    }

    fn plan(&mut self, mode: Mode, piece: &KeyRange) {
        let piece = piece.intersect(&self.range);
        self.pieces.extend((!piece.is_empty()).then_some((mode, piece)));
    }
}
