use rowhouse_design::WeightedQuery;
use rowhouse_formats::Input;
use rowhouse_ingest::Records;

use super::*;
use crate::Cluster;
use crate::forecast::read_sample;
use crate::workload::Demand;

/// Every sketch of the space.
fn everything(space: &Space<'_>) -> Vec<Sketch> {
    let mut orders: Vec<Vec<(usize, Form)>> = vec![Vec::new()];
    let mut next = 0;
    while let Some(parts) = orders.get(next).cloned() {
        for field in
            space.fields().into_iter().filter(|field| parts.iter().all(|(other, _)| other != field))
        {
            orders.extend(
                space.forms(field).into_iter().map(|form| [&parts[..], &[(field, form)]].concat()),
            );
        }
        next += 1;
    }
    let variants = |parts: Vec<(usize, Form)>| {
        let spreads = space.spreads(parts.len());
        spreads.into_iter().flat_map(move |spread| {
            [false, true].map(|wide| Sketch {
                parts: parts.clone(),
                spread,
                wide,
                reuse: Reuse::None,
            })
        })
    };
    orders.into_iter().flat_map(variants).collect()
}

#[test]
fn the_winner_is_within_five_percent_of_the_best_of_all() {
    let mut rng = fastrand::Rng::with_seed(5);
    let line = |i: i64| {
        format!(
            "u{},{},2018-06-{:02} {:02}:{:02}\n",
            rng.u8(..40),
            rng.u8(..3),
            1 + i / 48,
            i / 2 % 24,
            i % 2 * 30
        )
    };
    let csv: String =
        std::iter::once("user,kind,time\n".to_owned()).chain((0..600).map(line)).collect();
    let records =
        Records::inferred("t", &Input::from_bytes("t.csv", csv, Default::default()), 1).unwrap();
    let (sample, _) = read_sample(&records, None, |_| {}).unwrap();
    let cluster = Cluster { servers: 3, ..Cluster::default() };
    let workloads: [&[(&str, f64)]; 3] = [
        &[("user = 'u1' ORDER BY time DESC LIMIT 5", 1.0)],
        &[("user = 'u1'", 1.0), ("day(time) = '2018-06-03'", 5.0)],
        &[
            ("kind = 1 AND user = 'u1'", 3.0),
            ("kind = 1 AND time BETWEEN '2018-06-02' AND '2018-06-03'", 1.0),
        ],
    ];
    for workload in workloads {
        let query = |(filter, weight): &(&str, f64)| WeightedQuery {
            sql: format!("SELECT * FROM t WHERE {filter}"),
            weight: *weight,
        };
        let demands =
            Demand::all(&workload.iter().map(query).collect::<Vec<_>>(), &sample.design).unwrap();
        let base = sample.design.draft().clone();
        let space = Space {
            sample: &sample,
            demands: &demands,
            base,
            identity: Some(vec![2]),
            keyable: (0..sample.profile.len()).collect(),
            cluster: &cluster,
            ttl_ms: None,
        };
        let bench = Bench::new(&sample, &cluster, &demands, None, usize::MAX, 4);
        let mut exhaustive = Search::new(&space, &bench, &bench, 0);
        exhaustive.try_all(everything(&space), true);
        let all: Vec<&Trial> = exhaustive.tried().collect();
        let scale = exhaustive.scale(|_| true);
        let alone = all.iter().map(|trial| scale.score(&[trial])).fold(f64::INFINITY, f64::min);
        let pairs = all.iter().flat_map(|main| all.iter().map(|copy| scale.score(&[main, copy])));
        for (max_copies, best) in [(0, alone), (1, pairs.fold(alone, f64::min))] {
            let mut search = Search::new(&space, &bench, &bench, max_copies);
            let (winner, score) = search.run(1).remove(0);
            assert!(
                (score - best).exp() <= 1.05,
                "{workload:?}: {winner:?} scores {score}, and the best {best}"
            );
            assert!(search.tried().count() < all.len());
        }
    }
}
