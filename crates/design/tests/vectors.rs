//! The vectors of the manual's page on encodings are the bytes that the codec writes.

use rowhouse_design::{Design, DesignExt, Draft, FieldDraft, FieldExt, RecordKey};
use rowhouse_model::unescape;

const PAGE: &str = include_str!("../../../docs/encodings.md");

/// The rows of the first table under a heading.
fn table(heading: &str) -> Vec<Vec<&'static str>> {
    let lines =
        PAGE.lines().skip_while(|line| *line != heading).skip_while(|line| !line.starts_with('|'));
    let cells = |line: &'static str| {
        line.split('|').skip(1).map(|cell| cell.trim().trim_matches('`')).collect()
    };
    lines.take_while(|line| line.starts_with('|')).skip(2).map(cells).collect()
}

fn design(key: &str, ty: &str, layout: &str) -> Design {
    let mut draft = Draft::new("t", key);
    draft.fields.push(FieldDraft::new("x", ty));
    draft.layout = Some(layout.to_owned());
    draft.ttl = Some("1d".to_owned());
    draft.build().unwrap()
}

fn both_layouts(hex: &str, text: &str) -> [(&'static str, Vec<u8>); 2] {
    [
        ("binary", hex.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect()),
        ("text", unescape(text)),
    ]
}

#[test]
fn keys() {
    let rows = table("## Key vectors");
    assert!(rows.len() > 40);
    for row in rows {
        for (layout, expected) in both_layouts(row[3], row[4]) {
            let design = design(row[0], row[1], layout);
            let mut key = RecordKey::default();
            let record = [design.fields()[0].parse(row[2]).unwrap()];
            design
                .main()
                .encode_key(&record, design.unique(&record, &mut Vec::new()), &mut key)
                .unwrap();
            assert_eq!(key.row, expected, "{row:?} in the {layout} layout");
        }
    }
}

#[test]
fn cells() {
    let rows = table("## Cells");
    assert!(rows.len() > 8);
    for row in rows {
        for (layout, expected) in both_layouts(row[2], row[3]) {
            let design = design("unique()", row[0], layout);
            let mut cell = Vec::new();
            let column = design.main().columns().last().unwrap();
            column.encode(&[design.fields()[0].parse(row[1]).unwrap()], &mut cell).unwrap();
            assert_eq!(cell, expected, "{row:?} in the {layout} layout");
        }
    }
}
