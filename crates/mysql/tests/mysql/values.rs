use dayend_record::{Arena, Decimal, Type, Value, convert};

use crate::{assert_says, destination, load, load_values, read, shown, start};

/// A column's type, values that must come back as they are, and values that must be refused.
const COLUMNS: &[(&str, &[&str], &[&str])] = &[
    ("tinyint", &["-128", "127", "null"], &["-129", "128", "1.5", "1x"]),
    ("tinyint unsigned", &["0", "255"], &["-1", "256"]),
    ("tinyint(1)", &["true", "false"], &["2"]),
    ("smallint", &["-32768", "32767"], &["32768"]),
    ("mediumint unsigned zerofill", &["7", "16777215"], &["-1", "16777216"]),
    ("int unsigned", &["4294967295"], &["4294967296"]),
    ("bigint", &["-9223372036854775808", "9223372036854775807"], &["9223372036854775808"]),
    ("bigint unsigned", &["0", "18446744073709551615"], &["-1", "18446744073709551616"]),
    ("int auto_increment unique", &["0", "7"], &["null"]),
    ("int not null default 3", &["1"], &["null"]),
    ("int check (v > 0)", &["1"], &["0"]),
    ("bit", &["true", "false"], &["2"]),
    ("bit(10)", &["0", "49", "1023"], &["-1", "1024"]),
    ("bit(64)", &["18446744073709551615"], &["-1", "18446744073709551616"]),
    ("year", &["0", "1901", "2155"], &["69", "1900", "2156"]),
    ("decimal(5,2)", &["-999.99", "0.01"], &["1.005", "1000"]),
    ("decimal(5,2) unsigned", &["999.99"], &["-0.01"]),
    ("decimal(38,0)", &["-99999999999999999999999999999999999999"], &["0.5"]),
    (
        "decimal(65,30)",
        &["1.000000000000000000000000000001", "12345678901234567890123456789012345.678"],
        &["0.0000000000000000000000000000001", "123456789012345678901234567890123456"],
    ),
    ("float", &["0.1", "16777216", "-1.5e-10"], &["16777217", "0.123456789", "1e39", "NaN"]),
    ("float unsigned", &["1"], &["-1"]),
    ("double", &["0.30000000000000004", "1.7976931348623157e308", "5e-324"], &["Infinity", "12345678901234567.89"]),
    ("float(10,2)", &["-0.07", "1234.56"], &["1.005", "12345678.91", "100000000"]),
    ("double(10,2)", &["-0.07", "99999999.99"], &["1.005", "100000000"]),
    ("double(30,20)", &["0.5"], &["-0.07"]),
    ("char(3)", &["", " a", "éèê"], &["a ", "abcd"]),
    ("varchar(3) charset utf8mb4", &["", "a  ", "😀😀😀", "'", "\\'", "''", "\0\x1a\n", "?"], &["abcd", "abc "]),
    ("varchar(9) charset latin1", &["é€\\"], &["ő", "😀"]),
    ("varchar(9) charset ascii", &["a"], &["é"]),
    ("varchar(9) charset utf8mb3", &["ő"], &["😀"]),
    ("varchar(9) charset utf16", &["😀"], &[]),
    ("varchar(9) charset cp932", &["日本"], &["é"]),
    ("binary(2)", &["\\x00ff"], &["\\x01", "\\x010203"]),
    ("varbinary(2)", &["\\x", "\\x27", "\\xff5c"], &["\\x010203"]),
    ("enum('a','it''s','3','x\\\\y','b,c')", &["a", "it's", "3", "x\\y", "b,c"], &["1", "A", "a ", ""]),
    ("enum('2','1')", &["1", "2"], &["0"]),
    ("set('a','b','4')", &["", "a,b", "4"], &["1", "a,a", "A", "a,c", "a,"]),
    ("date", &["0001-01-01", "1582-10-10", "9999-12-31"], &["0000-00-00", "2027-02-30", "2027-01-01 12:00"]),
    ("time", &["00:00:00", "23:59:59"], &["23:59:59.7"]),
    ("time(3)", &["23:59:59.999"], &["23:59:59.9995"]),
    ("datetime", &["9999-12-31T23:59:59"], &["2027-12-31T23:59:59.7"]),
    ("datetime(6)", &["2027-03-14T02:30:00.000001"], &["2027-03-14T02:30:00.0000001"]),
    (
        "timestamp not null",
        &["1970-01-01T00:00:01Z", "2038-01-19T03:14:07Z"],
        &["null", "1970-01-01T00:00:00Z", "2107-01-01T00:00:00Z"],
    ),
    ("json", &["{\"a\": [1, 0.1, \"\\\"😀\"]}", "[18446744073709551615]"], &["{a}"]),
];

#[test]
#[ignore = "needs MariaDB"]
fn a_value_is_kept_as_it_is_or_refused() {
    let tables = COLUMNS.iter().enumerate().map(|(index, (ty, ..))| format!("create table t{index} (n int, v {ty});"));
    let (_server, mut db) = start(&tables.collect::<String>());
    for (index, (ty, kept, refused)) in COLUMNS.iter().enumerate() {
        let lines: Vec<String> = kept.iter().chain(*refused).enumerate().map(|(n, v)| format!("{n}|{v}")).collect();
        let to = [destination(&mut *db, &format!("t{index}"), &[])];
        let refusals = load(&mut *db, &to, &lines).unwrap();
        let stored = read(&mut *db, &format!("select * from t{index} order by n"), &[]).unwrap().1;
        assert_eq!(stored, lines[..kept.len()], "{ty}: {refusals:?}");
        assert_eq!(refusals.len(), refused.len(), "{ty}");
        let named = refusals.iter().all(|(_, problem)| problem.field.as_deref() == Some("v"));
        assert!(named || ty.contains("check"), "{ty}: {refusals:?}");
    }
}

#[test]
#[ignore = "needs MariaDB"]
fn limits_of_the_server_and_of_the_field_type_hold_too() {
    let (server, mut db) = start(
        "create table wide (v tinytext charset utf16); create table flags (v tinyint(1)); create table big (v longtext);
         create table instants (v timestamp null); create table documents (v json);
         set global max_allowed_packet = 1048576",
    );
    // Spaces that are cut get only a note, even in strict mode.
    for (table, lines, kept) in [
        ("wide", ["a".to_owned() + &" ".repeat(200), "b".to_owned()], "b"),
        ("big", ["x".repeat(1 << 20), "y".to_owned()], "y"),
        ("instants", ["2107-01-01 00:00Z".to_owned(), "2027-01-01 00:00+01".to_owned()], "2026-12-31 23:00:00"),
    ] {
        let to = [destination(&mut *db, table, &[])];
        assert_eq!(load(&mut *db, &to, &lines).unwrap().iter().map(|it| it.0).collect::<Vec<_>>(), [0], "{table}");
        assert_eq!(shown(&server, &format!("select v from {table}")), [kept]);
    }
    let mut to = [destination(&mut *db, "flags", &[])];
    to[0].field_types = vec![Type::Integer];
    let refused = load_values(&mut *db, &to, &[vec![Value::Integer(5)], vec![Value::Integer(128)]]).unwrap();
    assert_says(&refused[0].1, "outside -128 to 127");
    assert_eq!(shown(&server, "select v from flags"), ["5"]);

    // MariaDB keeps a document's text, and MySQL would change these.
    let (to, documents) =
        ([destination(&mut *db, "documents", &[])], ["[12345678901234567.89]", "{\"a\": 1, \"a\": 2}"]);
    let refused = load(&mut *db, &to, &documents).unwrap();
    assert_eq!(shown(&server, "select v from documents"), documents[refused.len()..]);
}

#[test]
#[ignore = "needs MariaDB"]
fn a_created_column_keeps_every_value_of_its_type() {
    let (_server, mut db) = start("do 1");
    let cases: [(&str, &[&str]); 13] = [
        ("text", &["a", "a ", "A", "á", "😀", ""]),
        ("integer", &["-9223372036854775808"]),
        ("decimal(11,2)", &["-999999999.99"]),
        ("decimal(38,38)", &["-0.12345678901234567890123456789012345678"]),
        ("decimal", &["-99999999999999999999999999999999999999", "-0.00000000000000000000000000000000000001"]),
        ("float", &["0.30000000000000004"]),
        ("boolean", &["true", "false"]),
        ("date", &["0001-01-01"]),
        ("time", &["23:59:59.999999"]),
        ("timestamp", &["9999-12-31T23:59:59.999999"]),
        ("timestamptz", &["9999-12-31T23:59:59Z", "1901-01-01T00:00:00Z"]),
        ("bytes", &["\\x00", "\\x0000", "\\x20"]),
        ("json", &["{\"b\":12345678901234567.89,\"a\":1}"]),
    ];
    for (index, (ty, values)) in cases.into_iter().enumerate() {
        let ty: Type = ty.parse().unwrap();
        let (key, other) = (db.column_type(&ty, true), db.column_type(&ty, false));
        db.execute(&format!("create table t{index} (k {key} not null, v {other}, primary key (k))"), &[]).unwrap();
        let to = [destination(&mut *db, &format!("t{index}"), &[0])];
        assert_eq!(to[0].columns[0].ty, Some(if ty.is_nested() { Type::Json } else { ty.clone() }));
        let mut lines: Vec<String> = values.iter().map(|value| format!("{value}|{value}")).collect();
        for _ in 0..2 {
            assert_eq!(load(&mut *db, &to, &lines).unwrap(), [], "{ty}");
        }
        let (schema, mut stored) = read(&mut *db, &format!("select * from t{index}"), &[]).unwrap();
        stored.sort();
        lines.sort();
        assert_eq!((Some(&schema.fields[1].ty), stored), (to[0].columns[1].ty.as_ref(), lines));
    }
    let to = [destination(&mut *db, "t4", &[0])];
    load(&mut *db, &to, &["1.0|1.0", "1.00|2.50"]).unwrap();
    assert_eq!(read(&mut *db, "select * from t4 where k like '1%'", &[]).unwrap().1, ["1|2.50"]);
}

#[test]
#[ignore = "needs MariaDB"]
fn random_values_come_back_the_same() {
    let (_server, mut db) =
        start("create table t (n int, t text charset utf8mb4, b blob, d decimal(38,9), f double, r double(12,3))");
    let (mut random, arena) = (fastrand::Rng::with_seed(7), Arena::new());
    let mut to = [destination(&mut *db, "t", &[])];
    to[0].field_types = to[0].columns.iter().filter_map(|column| column.ty.clone()).collect();
    let record = |n| {
        let text: String = (0..random.usize(..9))
            .filter_map(|_| random.choice("'\\\"\0\n\x1a?;,)(%_ a¿縗😀".chars().collect::<Vec<_>>()))
            .collect();
        let units = (random.i128(..) % Decimal::power_of_ten(38)) >> random.u32(..127);
        let thousandths = Value::Decimal(
            Decimal::new(random.i128(-999_999_999_999..=999_999_999_999) >> random.u32(..40), 3).unwrap(),
        );
        vec![
            Value::Integer(n),
            Value::Text(arena.alloc_str(&text)),
            Value::Bytes(arena.alloc_slice_fill_with(random.usize(..9), |_| random.u8(..))),
            Value::Decimal(Decimal::new(units, 9).unwrap()),
            Value::Float(Some(f64::from_bits(random.u64(..))).filter(|float| float.is_finite()).unwrap_or(0.0)),
            convert(thousandths, &Type::Decimal(None), &Type::Float, &arena).unwrap(),
        ]
    };
    let records: Vec<Vec<Value>> = (0..5000).map(record).collect();
    assert_eq!(load_values(&mut *db, &to, &records).unwrap(), []);
    let stored = read(&mut *db, "select * from t order by n", &[]).unwrap().1;
    assert_eq!(stored.len(), records.len());
    for (line, values) in stored.iter().zip(&records) {
        assert_eq!(*line, values.iter().map(Value::to_string).collect::<Vec<_>>().join("|"));
    }
}
