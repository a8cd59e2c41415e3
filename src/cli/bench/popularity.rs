//! Zipf's law as YCSB draws it, after Gray and others, "Quickly generating billion-record synthetic
//! databases".

const THETA: f64 = 0.99;

pub(super) struct Zipf {
    items: f64,
    zeta: f64,
    eta: f64,
}

impl Zipf {
    /// YCSB draws among this many whatever the table's size, and hashes the rank to a row.
    pub(super) const SCRAMBLED_ITEMS: u64 = 10_000_000_000;

    pub(super) fn new(items: u64) -> Self {
        let eta = (1.0 - (2.0 / items as f64).powf(1.0 - THETA)) / (1.0 - zeta(2) / zeta(items));
        Self { items: items as f64, zeta: zeta(items), eta }
    }

    /// The rank for a number from 0 to 1. The most popular is 0.
    pub(super) fn rank(&self, uniform: f64) -> u64 {
        match uniform * self.zeta {
            ..1.0 => 0,
            share if share < 1.0 + 0.5f64.powf(THETA) => 1,
            _ => (self.items * (self.eta * (uniform - 1.0) + 1.0).powf(1.0 / (1.0 - THETA))) as u64,
        }
    }
}

/// The sum of `1 / i^THETA`, with an integral for its tail.
fn zeta(items: u64) -> f64 {
    let summed = items.min(1000);
    let integral = |to: u64| (to as f64 + 0.5).powf(1.0 - THETA) / (1.0 - THETA);
    (1..=summed).map(|i| (i as f64).powf(-THETA)).sum::<f64>()
        + (integral(items) - integral(summed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_follow_the_law() {
        let in_ycsb = 26.469_028_201_783_02;
        assert!((zeta(Zipf::SCRAMBLED_ITEMS) - in_ycsb).abs() < 1e-4);
        let zipf = Zipf::new(100_000);
        for top in [1, 2, 100, 10_000, 100_000] {
            let drawn = (0..1000).filter(|&step| zipf.rank(f64::from(step) / 1000.0) < top).count();
            assert!((drawn as f64 / 1000.0 - zeta(top) / zeta(100_000)).abs() < 0.02, "{top}");
        }
    }
}
