//! Generates the records of the designs in `examples/`, as CSV. A seed fixes them.

use std::io;
use std::io::Write;

use clap::ValueEnum;
use fastrand::Rng;
use jiff::civil::date;
use jiff::{Timestamp, ToSpan};

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Sample {
    Calls,
    Cdn,
    Ranking,
    Orders,
    Sensors,
}

impl Sample {
    pub(super) fn write(self, out: &mut dyn Write) -> io::Result<()> {
        let random = &mut Rng::with_seed(2018);
        match self {
            Self::Calls => calls(random, out),
            Self::Cdn => cdn(random, out),
            Self::Ranking => ranking(random, out),
            Self::Orders => orders(random, out),
            Self::Sensors => sensors(random, out),
        }
    }
}

/// Two weeks of calls in time order, five a minute.
fn calls(random: &mut Rng, out: &mut dyn Write) -> io::Result<()> {
    const PLACES: [&str; 6] = ["Beijing", "Shanghai", "Shenzhen", "Chengdu", "Wuhan", "Harbin"];
    const CALLERS: usize = 1000;
    writeln!(out, "caller,callee,time,duration,caller_place,callee_place")?;
    for time in date(2018, 6, 4).at(0, 0, 0, 0).series(1.minute()).take(14 * 24 * 60) {
        let time = time.strftime("%Y%m%d%H%M").to_string();
        for share in 0..5 {
            let caller = 5 * random.usize(..CALLERS / 5) + share;
            let callee = random.usize(..5000);
            let from = PLACES[caller % PLACES.len()];
            let to = PLACES[callee % PLACES.len()];
            let seconds = 1 + random.u32(..30) * random.u32(..30);
            writeln!(out, "138{caller:08},139{callee:08},{time},{seconds},{from},{to}")?;
        }
    }
    Ok(())
}

fn cdn(random: &mut Rng, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "time,protocol,cp,url,hits,bytes")?;
    for month in date(2010, 1, 1).series(1.month()).take(12) {
        for (protocol, urls) in [("http", 160), ("rtsp", 40)] {
            for (cp, url) in (1..=5).flat_map(|cp| (0..urls).map(move |url| (cp, url))) {
                let hits = 1 + random.u64(..50_000) / (url + 1);
                let bytes = hits * random.u64(100_000..5_000_000);
                writeln!(out, "{month},{protocol},cp{cp:03},/video/{url}.flv,{hits},{bytes}")?;
            }
        }
    }
    Ok(())
}

fn ranking(random: &mut Rng, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "day,rank,url,visits")?;
    for day in date(2018, 6, 1).series(1.day()).take(30) {
        let mut pages: Vec<_> =
            (1..=500).map(|n| (random.u32(500_000..1_000_000) / n, n)).collect();
        pages.sort_unstable_by(|a, b| b.cmp(a));
        for (rank, (visits, page)) in (1..).zip(pages) {
            writeln!(out, "{day},{rank},https://example.com/page/{page},{visits}")?;
        }
    }
    Ok(())
}

fn orders(random: &mut Rng, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "customer,time,item,quantity,price")?;
    for time in date(2018, 1, 1).at(8, 0, 0, 0).series(97.minutes()).take(5000) {
        let is_guest = random.u8(..10) == 0;
        let customer = if is_guest { String::new() } else { random.u32(1000..1400).to_string() };
        for _ in 0..random.u8(1..7) {
            let item = random.u32(1..60);
            let quantity = random.u8(1..4);
            writeln!(out, "{customer},{time},item-{item},{quantity},{}.{}", item / 3, 99 - item)?;
        }
    }
    Ok(())
}

/// The nine days up to now, since older readings would have expired.
fn sensors(random: &mut Rng, out: &mut dyn Write) -> io::Result<()> {
    const STEP_S: i64 = 600;
    writeln!(out, "sensor,time,celsius")?;
    let last_step = Timestamp::now().as_second() / STEP_S;
    for step in last_step - 9 * 86_400 / STEP_S..=last_step {
        let time = Timestamp::from_second(step * STEP_S).map_err(io::Error::other)?;
        for sensor in 1..=20 {
            let celsius = 55.0 + f64::from(sensor) + 4.0 * random.f64();
            writeln!(out, "boiler-{sensor},{time},{celsius:.1}")?;
        }
    }
    Ok(())
}
