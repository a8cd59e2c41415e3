//! A Parquet file's schema gives the types.

use parquet::column::writer::ColumnWriter;
use parquet::data_type::Int96;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::Place;

/// A leaf column's values.
enum Leaf<'a> {
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    /// Nanoseconds of the day, and days since 1970.
    Int96(&'a [(u32, i32)]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Bytes(&'a [&'a [u8]]),
    /// With its definition and repetition levels.
    Nested(&'a Leaf<'a>, &'a [i16], &'a [i16]),
}

use Leaf::*;

fn write(leaf: &Leaf<'_>, column: &mut ColumnWriter<'_>, def: Option<&[i16]>, rep: Option<&[i16]>) {
    use ColumnWriter::*;
    macro_rules! batch {
        ($writer:expr, $values:expr, $convert:expr) => {
            $writer.write_batch(
                &$values.iter().copied().map($convert).collect::<Vec<_>>(),
                def,
                rep,
            )
        };
    }
    let int96 = |(nanos, days): (u32, i32)| Int96::from(vec![nanos, 0, (2_440_588 + days) as u32]);
    let written = match (leaf, column) {
        (Nested(leaf, def, rep), column) => return write(leaf, column, Some(def), Some(rep)),
        (Int32(values), Int32ColumnWriter(writer)) => writer.write_batch(values, def, rep),
        (Int64(values), Int64ColumnWriter(writer)) => writer.write_batch(values, def, rep),
        (Float(values), FloatColumnWriter(writer)) => writer.write_batch(values, def, rep),
        (Double(values), DoubleColumnWriter(writer)) => writer.write_batch(values, def, rep),
        (Leaf::Int96(values), Int96ColumnWriter(writer)) => batch!(writer, values, int96),
        (Bytes(values), ByteArrayColumnWriter(writer)) => batch!(writer, values, Into::into),
        (Bytes(values), FixedLenByteArrayColumnWriter(writer)) => {
            batch!(writer, values, |bytes| bytes.to_vec().into())
        }
        _ => panic!("the values do not fit the schema"),
    };
    written.unwrap();
}

fn file(writer: &str, fields: &str, leaves: &[Leaf<'_>]) -> Vec<u8> {
    let schema = parse_message_type(&format!("message m {{ {fields} }}")).unwrap();
    let properties = WriterProperties::builder().set_created_by(writer.to_owned()).build();
    let mut file = SerializedFileWriter::new(Vec::new(), schema.into(), properties.into()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for leaf in leaves {
        let mut column = group.next_column().unwrap().unwrap();
        write(leaf, column.untyped(), None, None);
        column.close().unwrap();
    }
    group.close().unwrap();
    file.into_inner().unwrap()
}

/// With the file loaded as the table `p`, whose key is `id`.
fn loaded(fields: &str, leaves: &[Leaf<'_>]) -> Place {
    let place = Place::new();
    place.write("p.parquet", file("parquet-mr", fields, leaves));
    place.ok(&["load", "p.parquet", "--key", "id"]);
    place
}

fn interval(months: u32, days: u32, millis: u32) -> Vec<u8> {
    [months, days, millis].map(u32::to_le_bytes).concat()
}

#[test]
fn lists_maps_and_old_timestamps() {
    let place = loaded(
        "required int32 id (UINT_32);
         optional group tags (LIST) { repeated group list { optional int64 element; } }
         required group counts (MAP) { repeated group key_value { required binary key (UTF8); required int32 value; } }
         required int96 at;
         required binary name;",
        &[
            Int32(&[1, -1]),
            Nested(&Int64(&[7]), &[3, 2, 0], &[0, 1, 0]),
            Nested(&Bytes(&[b"a\""]), &[1, 0], &[0, 0]),
            Nested(&Int32(&[5]), &[1, 0], &[0, 0]),
            Leaf::Int96(&[(1_000_000, 1), (0, -1)]),
            Bytes(&["東\\".as_bytes(), b"b"]),
        ],
    );
    let records = "id,tags,counts,at,name\n\
                   1,\"[7,null]\",\"{\"\"a\\\"\"\"\":5}\",1970-01-02T00:00:00.001000000Z,東\\\n\
                   4294967295,,{},1969-12-31T00:00:00Z,b\n";
    assert_eq!(place.csv("SELECT * FROM p"), records);
}

#[test]
fn the_lists_of_old_writers() {
    let days = || Nested(&Int32(&[0, 1]), &[1, 1], &[0, 1]);
    let place = loaded(
        "required int32 id;
         repeated int32 bare (DATE);
         required group avro (LIST) { repeated int32 array (DATE); }
         required group thrift (LIST) { repeated group thrift_tuple { required int32 d (DATE); } }",
        &[Int32(&[1]), days(), days(), days()],
    );
    let lists = "1,[1970-01-01,1970-01-02],[1970-01-01,1970-01-02],[{d:1970-01-01},{d:1970-01-02}]";
    assert_eq!(place.csv("SELECT * FROM p").replace('"', "").lines().nth(1), Some(lists));
}

#[test]
fn microseconds_compare_as_times() {
    let micros = [1_714_554_000_100_123, 1_714_575_600_250_123, 1_714_640_400_000_123];
    let fields = "required int32 id; required int64 ts (TIMESTAMP(MICROS,false));";
    let place = loaded(fields, &[Int32(&[1, 2, 3]), Int64(&micros)]);
    let later = place.csv("SELECT * FROM p WHERE ts >= '2024-05-01 12:00:00'");
    assert_eq!(later, "id,ts\n2,2024-05-01T15:00:00.250123Z\n3,2024-05-02T09:00:00.000123Z\n");
}

#[test]
fn the_schema_gives_the_type_whatever_the_values_are() {
    let fields = "required int32 id; required int64 ms (TIMESTAMP(MILLIS,true));
        required int64 us (TIMESTAMP(MICROS,true)); required int64 ns (TIMESTAMP(NANOS,true));
        required int32 day; required int64 big (UINT_64); required double x; required binary v (UTF8);";
    let zero = || Int64(&[0]);
    let tame = [
        Int32(&[1]),
        zero(),
        zero(),
        zero(),
        Int32(&[20_180_612]),
        zero(),
        Double(&[f64::NAN]),
        Bytes(&[b"1.10"]),
    ];
    let place = loaded(fields, &tame);
    let one = || Int64(&[1]);
    let wild = [
        Int32(&[2]),
        one(),
        one(),
        one(),
        Int32(&[7]),
        Int64(&[-1]),
        Double(&[0.5]),
        Bytes(&[b"a"]),
    ];
    place.write("q.parquet", file("", fields, &wild)).ok(&["load", "q.parquet", "--table", "p"]);
    assert_eq!(
        place.csv("SELECT ms, us, ns FROM p WHERE id = 2"),
        "ms,us,ns\n1970-01-01T00:00:00.001Z,1970-01-01T00:00:00.000001Z,1970-01-01T00:00:00.000000001Z\n"
    );
    assert_eq!(
        place.csv("SELECT day, big + 1 AS next, x, v FROM p"),
        "day,next,x,v\n20180612,1,,1.10\n7,18446744073709551616,0.5,a\n"
    );
}

#[test]
fn nan_is_missing_and_infinities_are_floats() {
    let x = [9.5, 100.0, f64::NAN, 20.0, f64::INFINITY, f64::NEG_INFINITY];
    let place =
        loaded("required int32 id; required double x;", &[Int32(&[1, 2, 3, 4, 5, 6]), Double(&x)]);
    assert_eq!(place.csv("SELECT id FROM p WHERE x > 50"), "id\n2\n5\n");
    assert_eq!(place.csv("SELECT id FROM p WHERE x IS NULL"), "id\n3\n");
    assert_eq!(place.csv("SELECT id FROM p ORDER BY x"), "id\n3\n6\n1\n4\n2\n5\n");
}

#[test]
fn a_float_is_the_number_that_was_written() {
    let place = loaded("required int32 id; required float x;", &[Int32(&[1]), Float(&[19.99])]);
    assert_eq!(place.csv("SELECT id FROM p WHERE x = 19.99"), "id\n1\n");
    place.write("d.toml", "table = 'd'\nkey = 'id'\n[fields]\nid = 'int'\nx = 'decimal(2)'\n");
    place.ok(&["load", "p.parquet", "--design", "d.toml"]);
    assert_eq!(place.csv("SELECT x FROM d"), "x\n19.99\n");
}

#[test]
fn intervals_and_times_of_day_are_readable() {
    let place = loaded(
        "required int32 id; required fixed_len_byte_array(12) iv (INTERVAL); required int32 t (TIME_MILLIS);",
        &[
            Int32(&[1, 2, 3]),
            Bytes(&[&interval(0, 1, 5000), &interval(14, 0, 0), &interval(0, 0, 0)]),
            Int32(&[0, 10_250, 86_400_000]),
        ],
    );
    let records = "iv,t\n1 day 00:00:05,00:00:00\n1 year 2 months,00:00:10.25\n00:00:00,24:00:00\n";
    assert_eq!(place.csv("SELECT iv, t FROM p"), records);
}

#[test]
fn nested_values_keep_their_meaning() {
    let place = loaded(
        "required int32 id;
         required group s {
             required fixed_len_byte_array(16) u (UUID);
             required fixed_len_byte_array(12) iv (INTERVAL);
             required int64 t (TIME(NANOS,false));
             required int96 old;
             required group l (LIST) { repeated group list { required int64 element (TIMESTAMP(NANOS,false)); } }
         }",
        &[
            Int32(&[1]),
            Bytes(&[&[0xAB; 16]]),
            Bytes(&[&interval(0, 2, 0)]),
            Int64(&[5]),
            Leaf::Int96(&[(1000, 0)]),
            Nested(&Int64(&[1]), &[1], &[0]),
        ],
    );
    let expected = "s\n{u:abababab-abab-abab-abab-abababababab,iv:2 days,t:00:00:00.000000005,\
                    old:1970-01-01T00:00:00.000001Z,l:[1970-01-01T00:00:00.000000001]}\n";
    assert_eq!(place.csv("SELECT s FROM p").replace('"', ""), expected);
}

#[test]
fn impala_writes_the_wall_clock_and_spark_writes_utc() {
    let place = Place::new();
    let design = "table = 'p'\nkey = 'at'\n[fields]\nat = { type = 'datetime', zone = '+08:00' }\n";
    place.write("p.toml", design);
    for writer in ["impala version 4.1.0", "parquet-mr version 1.13.1"] {
        place.write("p.parquet", file(writer, "required int96 at;", &[Leaf::Int96(&[(0, 1)])]));
        place.ok(&["load", "p.parquet", "--design", "p.toml"]);
    }
    let times = "at\n1970-01-02T00:00:00+08:00\n1970-01-02T08:00:00+08:00\n";
    assert_eq!(place.csv("SELECT at FROM p"), times);
}

#[test]
fn an_infinite_time_is_refused_with_its_place() {
    let bytes = file("", "required int64 t (TIMESTAMP_MICROS);", &[Int64(&[0, i64::MAX])]);
    let pieces = ["row 2, column \"t\"", "infinite"];
    Place::new().write("p", bytes).fails(1, &["load", "p", "--key", "t"], &pieces);
}
