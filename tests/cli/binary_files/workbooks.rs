//! Workbooks as other programs write them.

use std::io::{Cursor, Write};

use crate::Place;

/// What a workbook has besides its rows.
#[derive(Default)]
struct Extras<'a> {
    /// Ranges such as `B2:B3`, in every sheet.
    merges: &'a [&'a str],
    shared_string: &'a str,
    /// XML after the list of sheets.
    settings: &'a str,
}

/// A workbook with a sheet for each name and its rows. Style 1 is a date with a time.
fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    workbook_with(sheets, Extras::default())
}

fn workbook_with(sheets: &[(&str, &str)], extras: Extras<'_>) -> Vec<u8> {
    let Extras { merges, shared_string, settings } = extras;
    let merges: String = merges.iter().map(|at| format!(r#"<mergeCell ref="{at}"/>"#)).collect();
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
            &format!(
                "<worksheet><sheetData>{rows}</sheetData><mergeCells>{merges}</mergeCells></worksheet>"
            ),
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
        &format!(r#"<workbook xmlns:r="{kind}"><sheets>{listed}</sheets>{settings}</workbook>"#),
    );
    add("xl/_rels/workbook.xml.rels", &format!("<Relationships>{relations}</Relationships>"));
    add(
        "xl/styles.xml",
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>"#,
    );
    add("xl/sharedStrings.xml", &format!("<sst><si><t>{shared_string}</t></si></sst>"));
    zip.finish().unwrap().into_inner()
}

/// A row from column B on. `@` marks a date, `=` a formula's result, and `'` or a word is text.
fn row(number: u32, cells: &[&str]) -> String {
    let cell = |(column, text): (char, &&str)| match (text.strip_prefix('@'), text.parse::<f64>()) {
        (Some(days), _) => format!(r#"<c r="{column}{number}" s="1"><v>{days}</v></c>"#),
        _ if text.is_empty() => String::new(),
        _ if text.starts_with('=') => {
            format!(r#"<c r="{column}{number}"><f>A1</f><v>{}</v></c>"#, &text[1..])
        }
        (_, Ok(_)) => format!(r#"<c r="{column}{number}"><v>{text}</v></c>"#),
        _ => format!(
            r#"<c r="{column}{number}" t="inlineStr"><is><t>{}</t></is></c>"#,
            text.trim_start_matches('\'')
        ),
    };
    format!(r#"<row r="{number}">{}</row>"#, ('B'..).zip(cells).map(cell).collect::<String>())
}

fn rows(rows: &[&[&str]]) -> String {
    (1..).zip(rows).map(|(number, cells)| row(number, cells)).collect()
}

/// With the rows loaded as the table `t`.
fn loaded(cells: &[&[&str]], extras: Extras<'_>, key: &str) -> Place {
    let place = Place::new();
    place.write("t.xlsx", workbook_with(&[("Data", &rows(cells))], extras));
    place.ok(&["load", "t.xlsx", "--key", key]);
    place
}

#[track_caller]
fn refused(rows: &str, extras: Extras<'_>, pieces: &[&str]) {
    let place = Place::new();
    place.write("t.xlsx", workbook_with(&[("Data", rows)], extras));
    place.fails(1, &["load", "t.xlsx", "--key", "id"], pieces);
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
fn merged_cells_fill_the_rows_that_they_span() {
    let cells: &[&[&str]] = &[
        &["shop", "item", "n"],
        &["a", "x", "1"],
        &["", "y", "2"],
        &["b", "x", "3"],
        &["", "z", ""],
        &["", "w", "5"],
    ];
    let merges = &["B2:B3", "B4:B5", "D4:D5"];
    let place = loaded(cells, Extras { merges, ..Extras::default() }, "shop, item");
    let sums = place.csv("SELECT shop, sum(n) AS n FROM t GROUP BY shop ORDER BY shop");
    assert_eq!(sums, "shop,n\n,5\na,3\nb,6\n");
}

#[test]
fn the_lowest_tier_of_a_merged_header_names_the_columns() {
    let cells: &[&[&str]] = &[&["id", "sales", ""], &["", "q1", "q2"], &["1", "2", "3"]];
    let merges = &["B1:B2", "C1:D1", "B3:B1048576"];
    let place = loaded(cells, Extras { merges, ..Extras::default() }, "id");
    assert_eq!(place.csv("SELECT * FROM t"), "id,q1,q2\n1,2,3\n");
}

#[test]
fn cells_give_the_type() {
    let cells: &[&[&str]] = &[
        &["id", "version", "flag", "large", "born"],
        &["1", "'1.10", "t", "1e20", "@-2"],
        &["2", "'1.1", "f", "9", "@43264"],
    ];
    let place = loaded(cells, Extras::default(), "id");
    let records = "version,flag,large,born\n1.1,f,9.0,2018-06-13\n1.10,t,1e20,1899-12-28\n";
    assert_eq!(place.csv("SELECT version, flag, large, born FROM t ORDER BY large"), records);
}

#[test]
fn a_formula_that_was_never_computed_is_refused() {
    let pieces = ["row 2, column 3 of sheet \"Data\"", "never computed"];
    refused(&rows(&[&["id", "n"], &["1", "="]]), Extras::default(), &pieces);
    let zero: &[&[&str]] = &[&["id", "n"], &["1", "=0"]];
    let settings = r#"<calcPr calcId="124519" fullCalcOnLoad="1"/>"#;
    refused(&rows(zero), Extras { settings, ..Extras::default() }, &pieces);
    assert_eq!(loaded(zero, Extras::default(), "id").csv("SELECT n FROM t"), "n\n0\n");
}

#[test]
fn formulas_in_a_title_or_another_sheet_need_no_result() {
    let data = rows(&[&["Sales", "", "="], &[], &["id", "n", "m"], &["1", "2", "3"]]);
    let place = Place::new();
    place.write("t.xlsx", workbook(&[("Sums", &row(1, &["Total", "="])), ("Data", &data)]));
    place.ok(&["load", "t.xlsx", "--key", "id"]);
    assert_eq!(place.csv("SELECT * FROM t"), "id,n,m\n1,2,3\n");
}

#[test]
fn a_decimal_takes_a_number_as_the_sheet_shows_it() {
    let place = loaded(&[&["id", "x"], &["1", "=3.3000000000000003"]], Extras::default(), "id");
    assert_eq!(place.csv("SELECT x FROM t"), "x\n3.3000000000000003\n");
    place.write("d.toml", "table = 'd'\nkey = 'id'\n[fields]\nid = 'int'\nx = 'decimal(2)'\n");
    place.ok(&["load", "t.xlsx", "--design", "d.toml"]);
    assert_eq!(place.csv("SELECT x FROM d"), "x\n3.30\n");
    place.write("t.xlsx", workbook(&[("Data", &rows(&[&["id", "x"], &["1", "3.301"]]))]));
    place.fails(1, &["load", "t.xlsx", "--design", "d.toml"], &["3.301"]);
}

#[test]
fn a_small_workbook_cannot_swell_without_bound() {
    let long = "x".repeat(1 << 20);
    let sharing = || Extras { shared_string: &long, ..Extras::default() };
    let header = r#"<row><c t="inlineStr"><is><t>id</t></is></c></row>"#;
    let cell = r#"<c t="s"><v>0</v></c>"#;
    let wide = format!("{header}<row>{}</row>", cell.repeat(2000));
    refused(&wide, sharing(), &["row 2 is longer than 32 MiB"]);
    let tall = format!("{header}{}", format!("<row>{cell}</row>").repeat(2000));
    refused(&tall, sharing(), &["its cells repeat text"]);
    let huge = long.repeat(100);
    refused(header, Extras { shared_string: &huge, ..Extras::default() }, &["it unpacks to more"]);
}
