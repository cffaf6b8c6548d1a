use std::io::Write;

use dayend_port::{FileRecords, FileShape, FileWriter, Hints, Position, Source};
use dayend_record::{Arena, Batch, Decimal, Field, Origin, Result, Schema, Type, Value, convert};
use jiff::SignedDuration;
use jiff::civil::datetime;

use crate::{parts, read, show, survey};

struct Rows<I>(I);

impl<'r, I: Iterator<Item = &'r [Value<'r>]>> Source for Rows<I> {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        let arena = batch.arena;
        while !batch.is_full()
            && let Some(values) = self.0.next()
        {
            batch.push(Origin::default(), &[]).values =
                arena.alloc_slice_fill_iter(values.iter().map(|value| value.copy_into(arena)));
        }
        Ok(())
    }

    fn position(&self) -> Position {
        Position::default()
    }
}

fn schema(types: &str) -> Schema {
    types.split(' ').zip('a'..).map(|(ty, name)| Field::new(name, ty.parse().unwrap())).collect()
}

fn bind(body: &Schema) -> Box<dyn FileWriter> {
    dayend_xlsx::writer(&Default::default())
        .unwrap()
        .bind(&FileShape { body: body.clone(), ..FileShape::default() })
        .unwrap()
}

/// `values` has one row after another.
fn write(body: &Schema, values: &[Value], out: &mut (dyn Write + Send)) -> Result<()> {
    let (width, mut rows) = (body.len(), Rows(values.chunks(body.len())));
    bind(body).write_file(FileRecords { header: None, body: &mut rows, trailer: None, width }, out)
}

#[test]
fn write_then_read_is_the_identity_and_the_bytes_repeat() {
    let body = schema("integer text decimal float boolean date time timestamp timestamptz bytes");
    let pieces = ["=1+1", " ", "\t", "\r", "\n", "\0", "_x0041_", "_x", "<&>", "\"", "é", "😀", "\u{FFFF}", "007", "1"];
    let (mut random, arena, mut values) = (fastrand::Rng::with_seed(1), Arena::new(), Vec::new());
    for _ in 0..2500 {
        let unit = [1, 1_000_000, 1_000_000_000][random.usize(..3)];
        let at = datetime([1, 1899, 1900, 2027, 9998][random.usize(..5)], 1, 1, 0, 0, 0, 0)
            + SignedDuration::from_nanos(random.i64(0..63_072_000_000_000_000) / unit * unit);
        let text: String = (0..random.usize(1..5)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let decimal = Decimal::new(random.i128(..) >> random.u8(2..128), random.u8(..=38)).unwrap().normalize();
        values.push(Value::Integer(random.i64(..) >> random.u8(..64)));
        let others = [
            Value::Text(arena.alloc_str(&text)),
            Value::Decimal(decimal),
            Value::Float(if random.bool() { decimal.to_f64() } else { f64::from_bits(random.u64(..)) }),
            Value::Boolean(random.bool()),
            Value::Date(at.date()),
            Value::Time(at.time()),
            Value::Timestamp(at),
            Value::Timestamptz(at),
            Value::Bytes(arena.alloc_slice_copy(text.as_bytes())),
        ];
        values.extend(others.map(|value| if random.u8(..8) == 0 { Value::Null } else { value }));
    }
    let (mut file, mut again) = (Vec::new(), Vec::new());
    write(&body, &values, &mut file).unwrap();
    write(&body, &values, &mut again).unwrap();
    assert!(file == again);

    let layout = survey(&file, "{}", &Hints { columns: body.clone(), ..Hints::default() }).unwrap();
    let (mut found, mut at) = read(&*layout, None, 0).unwrap();
    for most in [1, 1100, usize::MAX, usize::MAX] {
        let (records, next) = read(&*layout, Some(&at), most).unwrap();
        found.extend(records);
        assert_eq!((next.records, next.offset), (found.len() as u64, file.len() as u64));
        at = next;
    }
    assert_eq!(found.len(), 2500);
    for (found, row) in found.iter().zip(values.chunks(body.len())) {
        assert_eq!(*found, row.iter().map(ToString::to_string).collect::<Vec<_>>().join("|"));
    }
}

#[test]
fn a_value_is_a_typed_cell_only_where_nothing_is_lost_and_never_a_formula() {
    for (ty, text, cell) in [
        ("text", "=SUM(A1)", "<t>=SUM(A1)</t>"),
        ("text", "007", "<t>007</t>"),
        ("integer", "999999999999999", "<v>999999999999999</v>"),
        ("integer", "1234567890123456", "<t>1234567890123456</t>"),
        ("decimal", "12.50", "<v>12.5</v>"),
        ("float", "NaN", "<t>NaN</t>"),
        ("date", "1899-12-31", "<t>1899-12-31</t>"),
        ("date", "1900-01-01", "<v>1</v>"),
        ("timestamp", "2027-01-31 12:00:00", "<v>46418.5</v>"),
        ("timestamp", "2027-01-31 12:00:00.0001", "<t>2027-01-31T12:00:00.0001</t>"),
        ("timestamptz", "2027-01-31 12:00:00+01:00", "<t>2027-01-31T11:00:00Z</t>"),
        ("list(integer)", "[1,2]", "<t>[1,2]</t>"),
    ] {
        let (body, arena, mut file) = (schema(ty), Arena::new(), Vec::new());
        write(&body, &[convert(Value::Text(text), &Type::Text, &body.fields[0].ty, &arena).unwrap()], &mut file)
            .unwrap();
        let sheet = parts(&file).into_iter().find(|(name, _)| name.ends_with("sheet1.xml")).unwrap().1;
        let sheet = String::from_utf8(sheet).unwrap();
        assert!(sheet.contains(cell) && !sheet.contains("<f>") && sheet.contains("state=\"frozen\""), "{sheet}");
    }
}

#[test]
fn numbers_and_dates_that_went_as_text_do_not_change_their_columns_type() {
    let dates = [datetime(1, 1, 1, 0, 0, 0, 0), datetime(2027, 1, 31, 0, 0, 0, 0)].map(|at| Value::Date(at.date()));
    let mut file = Vec::new();
    write(&schema("integer date"), &[Value::Integer(i64::MAX), dates[0], Value::Integer(1), dates[1]], &mut file)
        .unwrap();
    assert_eq!(show(&file, "{}"), "a integer|b date\n9223372036854775807|0001-01-01\n1|2027-01-31");
}

#[test]
fn text_that_no_cell_holds_is_a_reject() {
    let mut encoder = bind(&schema("text")).encoder();
    for (text, fits) in [("é".repeat(32_767), true), ("e".repeat(32_768), false), ("😀".repeat(16_384), false)] {
        let verdict = encoder.encode(&[Value::Text(&text)], &Arena::new(), &mut Vec::new());
        assert_eq!(verdict.map_err(|problem| problem.field), if fits { Ok(()) } else { Err(Some("a".into())) });
    }
}

#[test]
fn too_many_rows_and_a_full_disk_are_faults() {
    let fault = write(&schema("text"), &vec![Value::Null; 1 << 20], &mut Vec::new()).unwrap_err();
    assert!(fault.message.starts_with("a sheet holds 1048576 rows"), "{fault}");
    let fault = write(&schema("text"), &[Value::Text("a")], &mut &mut [0; 2000][..]).unwrap_err();
    assert_eq!(fault.message, "failed to write whole buffer");
}
