//! What is read column by column, against the same records read one by one.

use fastrand::Rng;
use rowhouse_model::Mutation;

use crate::Fixture;

const FIELDS: &str = "host = 'text', time = 'datetime', id = 'int', code = 'text', word = 'text', \
    n = 'int', small = 'int16', x = 'float', price = 'decimal(2)', day = 'date', ok = 'bool'";

fn line(rng: &mut Rng, id: u32) -> String {
    let key = format!("h{},2024-01-01T00:{:02}:{:02}Z,{id}", id / 700, id / 60 % 60, id % 60);
    let codes = [["JFK", "LGA"], ["é1", "EWR"], ["ab", "cd"]][id as usize / 1500 % 3];
    let cells = [
        codes[rng.usize(..2)].to_owned(),
        ["a", "bb", "of more than twelve bytes", "größer"][rng.usize(..4)].to_owned(),
        rng.i64(..).to_string(),
        rng.i16(..).to_string(),
        (rng.f64() - 0.5).to_string(),
        format!("{}.{:02}", rng.i32(-999..999), rng.u8(..100)),
        format!("19{}-03-04", rng.u8(10..99)),
        rng.bool().to_string(),
    ];
    let cells = cells.map(|cell| if rng.u8(..9) == 0 { String::new() } else { cell });
    format!("{key},{}", cells.join(","))
}

#[test]
fn columns_hold_what_records_do() {
    let mut rng = Rng::with_seed(1);
    for key in
        ["salt(2), host, desc(time), id", "id", "host, time, desc(id)", "reverse(host), java(id)"]
    {
        let table = Fixture::new(
            key,
            FIELDS,
            "",
            (0..6000).map(|id| line(&mut rng, id)).collect::<Vec<_>>(),
        );
        let agree = |when| {
            for fields in ["id, time", "id, host, code", "id, word, n, small, x, price, day, ok"] {
                let mut singly = table.rows(&format!("SELECT {fields} FROM t"));
                singly.sort_by_key(|row| row.split(',').next().unwrap().parse::<u32>().unwrap());
                let by_columns = table.rows(&format!("SELECT {fields} FROM t ORDER BY abs(id)"));
                assert!(singly == by_columns, "{fields} under {key}, {when}");
            }
            let mut times = table.rows("SELECT time FROM t");
            times.sort();
            assert!(
                times == table.rows("SELECT time FROM t ORDER BY upper(time::text)"),
                "{key}, {when}"
            );
        };
        agree("as loaded");
        table.execute("DELETE FROM t WHERE id % 1000 = 7").unwrap();
        table.execute("UPDATE t SET code = 'longer', n = NULL WHERE id % 900 = 5").unwrap();
        let (store, name) = (table.0.store(), "t".parse().unwrap());
        let row = store.scan_all(&name, Default::default()).unwrap().swap_remove(3000);
        store.mutate(&name, Mutation::new(row.key.clone()).put("d", "word", "raw")).unwrap();
        agree("after writes");
        table.0.compact("t").unwrap();
        agree("compacted");
    }
}
