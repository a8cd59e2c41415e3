//! Workbooks and Parquet files as other programs write them.

use std::io::{Cursor, Write};

use parquet::data_type::{ByteArrayType, Int32Type, Int64Type, Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::Place;

/// A workbook with a sheet for each name and its rows. Style 1 is a date with a time.
fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, content: &str| {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    };
    let kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let relation = |id: &str, role, target: &str| {
        format!(r#"<Relationship Id="{id}" Type="{kind}/{role}" Target="{target}"/>"#)
    };
    let mut listed = String::new();
    let mut relations = String::new();
    for (number, (name, rows)) in (1..).zip(sheets) {
        listed += &format!(r#"<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>"#);
        relations +=
            &relation(&format!("r{number}"), "worksheet", &format!("worksheets/{number}.xml"));
        add(
            &format!("xl/worksheets/{number}.xml"),
            &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        );
    }
    add(
        "_rels/.rels",
        &format!(
            "<Relationships>{}</Relationships>",
            relation("r", "officeDocument", "xl/workbook.xml")
        ),
    );
    add(
        "xl/workbook.xml",
        &format!(r#"<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>"#),
    );
    add("xl/_rels/workbook.xml.rels", &format!("<Relationships>{relations}</Relationships>"));
    add(
        "xl/styles.xml",
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>"#,
    );
    zip.finish().unwrap().into_inner()
}

/// A row from column B on. `@` marks a date, and what is no number is text.
fn row(number: u32, cells: &[&str]) -> String {
    let cell = |(column, text): (char, &&str)| match (text.strip_prefix('@'), text.parse::<f64>()) {
        (Some(days), _) => format!(r#"<c r="{column}{number}" s="1"><v>{days}</v></c>"#),
        (_, Ok(_)) => format!(r#"<c r="{column}{number}"><v>{text}</v></c>"#),
        _ => format!(r#"<c r="{column}{number}" t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    format!(r#"<row r="{number}">{}</row>"#, ('B'..).zip(cells).map(cell).collect::<String>())
}

#[test]
fn a_workbook_with_a_cover_sheet_a_title_and_a_margin() {
    let data = [
        row(2, &["Orders of June"]),
        row(4, &["ID", "At", "Price"]),
        row(5, &["1", "@43263.62638888888", "1.234"]),
        row(7, &["13800000007", "@43264"]),
    ];
    let place = Place::new();
    place.write("o.xlsx", workbook(&[("Cover", &row(1, &["Hello"])), ("Data", &data.concat())]));
    let summary = place.ok(&["load", "o.xlsx", "--key", "id"]).err;
    assert!(summary.contains("read sheet \"Data\" and not [\"Cover\"]"), "{summary}");
    let records = "id,At,Price\n1,2018-06-12T15:02:00Z,1.234\n13800000007,2018-06-13T00:00:00Z,\n";
    assert_eq!(place.csv("SELECT * FROM o"), records);
    place.fails(1, &["load", "o.xlsx", "--table", "o", "--sheet", "Cover"], &["no column"]);
    place.fails(1, &["load", "o.xlsx", "--table", "o", "--sheet", "Dta"], &["its sheets are"]);
    place.write(
        "bad.xlsx",
        workbook(&[("Data", &(data.concat() + &row(9, &["Total", "", "1.234"])))]),
    );
    place.fails(
        1,
        &["load", "bad.xlsx", "--table", "o"],
        &["bad.xlsx row 9, column \"ID\": found \"Total\""],
    );
}

#[test]
fn parquet_with_lists_maps_and_old_timestamps() {
    let schema = "message m {
        required int32 id (UINT_32);
        optional group tags (LIST) { repeated group list { optional int64 element; } }
        required group counts (MAP) { repeated group key_value { required binary key (UTF8); required int32 value; } }
        required int96 at;
        required binary name;
    }";
    let mut bytes = Vec::new();
    let schema = parse_message_type(schema).unwrap();
    let mut file =
        SerializedFileWriter::new(&mut bytes, schema.into(), Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    macro_rules! column {
        ($ty:ty, $values:expr, $definitions:expr, $repetitions:expr) => {
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<$ty>().write_batch(&$values, $definitions, $repetitions).unwrap();
            column.close().unwrap();
        };
    }
    column!(Int32Type, [1, -1], None, None);
    column!(Int64Type, [7], Some(&[3, 2, 0]), Some(&[0, 1, 0]));
    column!(ByteArrayType, ["a\"".into()], Some(&[1, 0]), Some(&[0, 0]));
    column!(Int32Type, [5], Some(&[1, 0]), Some(&[0, 0]));
    column!(
        Int96Type,
        [[1_000_000, 0, 2_440_589], [0, 0, 2_440_587]].map(|w| Int96::from(w.to_vec())),
        None,
        None
    );
    column!(ByteArrayType, ["東\\".into(), "b".into()], None, None);
    group.close().unwrap();
    file.close().unwrap();

    let place = Place::new();
    place.write("p.parquet", bytes).ok(&["load", "p.parquet", "--key", "id"]);
    let records = "id,tags,counts,at,name\n\
                   1,\"[7,null]\",\"{\"\"a\\\"\"\"\":5}\",1970-01-02T00:00:00.001Z,東\\\n\
                   4294967295,,{},1969-12-31T00:00:00Z,b\n";
    assert_eq!(place.csv("SELECT * FROM p"), records);
}

#[test]
fn parquet_microseconds_stay_times() {
    let schema = parse_message_type("message m { required int64 t (TIMESTAMP_MICROS); }").unwrap();
    let mut bytes = Vec::new();
    let mut file =
        SerializedFileWriter::new(&mut bytes, schema.into(), Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<Int64Type>().write_batch(&[123_456], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    file.close().unwrap();
    let summary = Place::new().write("f", bytes).ok(&["load", "f", "--key", "t"]).err;
    assert!(summary.contains("Fields: t datetime(6)"), "{summary}");
}
