use rowhouse_model::{Cell, CellKind};
use rowhouse_types::Value;

use crate::key::tests::design;
use crate::{DecodeError, Design, DesignExt, DesignStorage, FieldExt};

/// The records of one row, each value printed; `cells` are family, qualifier and value.
fn decoded(
    design: &Design,
    row: &[u8],
    cells: &[(&str, &[u8], &[u8])],
) -> Result<Vec<Vec<String>>, DecodeError> {
    let mut decoder = design.main().decoder();
    let mut records = Vec::new();
    let mut found = |found: crate::Decoded<'_>| {
        records.push(
            design
                .fields()
                .iter()
                .zip(found.record.iter())
                .map(|(field, value)| field.display(value).to_string())
                .collect(),
        );
    };
    for (timestamp, (family, qualifier, value)) in (1..).zip(cells) {
        decoder.cell(
            &Cell {
                row,
                family: family.as_bytes(),
                qualifier,
                timestamp,
                kind: CellKind::Put,
                value,
            },
            &mut found,
        )?;
    }
    decoder.end_row(row, &mut found)?;
    Ok(records)
}

fn cells(design: &Design, values: &[Value<'_>]) -> Vec<String> {
    let present = design
        .main()
        .columns()
        .iter()
        .filter(|column| column.encode(values, &mut Vec::new()).unwrap());
    present
        .map(|column| {
            format!("{}:{}", column.family().escape_ascii(), column.qualifier().escape_ascii())
        })
        .collect()
}

#[test]
fn a_record_has_a_cell_for_what_its_key_lacks_and_a_marker_in_each_family() {
    let design = design(
        "id, md5(name)",
        "id = 'int', name = 'text', note = 'text'",
        "families.x.fields = ['note']",
    );
    assert_eq!(cells(&design, &[1.into(), "a".into(), Value::Missing]), ["d:", "d:name", "x:"]);
}

#[test]
fn without_markers_only_an_empty_record_gets_one() {
    let design = design("id", "id = 'int', note = 'text'", "").without_markers();
    assert_eq!(cells(&design, &[1.into(), "a".into()]), ["d:note"]);
    assert_eq!(cells(&design, &[1.into(), Value::Missing]), ["d:"]);
    assert!(design.main().decoder_of(|_| false).selection().columns.is_empty());
}

#[test]
fn a_family_added_later_is_read_beside_a_marked_one() {
    let old = design("id", "id = 'int', a = 'text'", "");
    let new = design("id", "id = 'int', a = 'text', b = 'text'", "families.x.fields = ['b']");
    let families = |design: &Design| {
        Vec::from_iter(
            design.main().decoder_of(|field| field == 2).selection().columns.keys().cloned(),
        )
    };
    assert_eq!(families(&new), ["x"]);
    assert_eq!(families(&new.succeeding(&old)), ["d", "x"]);
}

#[test]
fn a_hand_built_row_is_read_through_its_columns() {
    let fields = "user = 'text', n = { type = 'int', column = 'cf:n', stored = 'text' }, \
        at = { type = 'datetime', column = 'cf:n', stored = 'timestamp' }, \
        day = { type = 'date', column = 'cf:z', stored = 'text', format = '%d/%m/%Y' }";
    let design = design("java(user)", fields, "");
    let row = [("cf", &b"a"[..], &b"other"[..]), ("cf", b"n", b"41"), ("cf", b"z", b"12/06/2018")];
    assert_eq!(
        decoded(&design, b"ann", &row).unwrap(),
        [["ann", "41", "1970-01-01T00:00:00.002Z", "2018-06-12"]]
    );
    assert!(design.fields()[2].parse("2018-06-12").is_err());
}

#[test]
fn a_wide_row_gathers_each_record_from_all_families() {
    let design = design(
        "user | item",
        "user = 'text', item = 'text', a = 'text', b = 'text'",
        "families.x.fields = ['b']",
    );
    let row = [
        ("d", &b"i\0"[..], &b""[..]),
        ("d", b"i\0a", b"1"),
        ("d", b"j\0", b""),
        ("x", b"i\0", b""),
        ("x", b"j\0b", b"2"),
    ];
    assert_eq!(decoded(&design, b"u", &row).unwrap(), [["u", "i", "1", ""], ["u", "j", "", "2"]]);
}

#[test]
fn a_row_that_does_not_fit_is_named() {
    let design = design("id", "id = 'int16', n = 'int'", "");
    let error = |row: &[u8], value: &[u8]| {
        decoded(&design, row, &[("d", b"n", value)]).unwrap_err().to_string()
    };
    assert!(error(b"\x80\x01", b"41").starts_with(
        r#"the row \x80\x01 does not fit the design: d:n holds "41", which is no int"#
    ));
    assert!(error(b"\x80", &[0; 8]).ends_with("its key has no valid `id`"));
    assert!(error(b"abc", &[0; 8]).contains("goes on after the 2 bytes"));
}
