use std::cmp::Ordering;
use std::process::Command;

use dayend_record::Decimal;
use fastrand::Rng;
use serde_json::json;

use crate::support::run;

#[derive(Clone)]
struct Record {
    text: Option<String>,
    number: Option<Decimal>,
    amount: Option<i64>,
    serial: usize,
}

impl Record {
    fn random(random: &mut Rng, serial: usize) -> Record {
        // Long equal starts take keys past the bytes that are compared first.
        let start = "p".repeat([0, 0, 9, 12, 120][random.usize(..5)]);
        let end =
            (0..random.usize(..3)).map(|_| random.choice(['\0', '\u{1}', ' ', 'a', 'A', '1', '\n', 'é']).unwrap());
        let text = start + &end.collect::<String>();
        let units = random.i128(-3..=3) * 10i128.pow([0, 1, 2, 18, 37][random.usize(..5)]);
        Record {
            text: (random.u8(..10) > 0).then_some(text),
            number: Decimal::new(units, [0, 1, 2, 19, 38][random.usize(..5)]).filter(|_| random.u8(..10) > 0),
            amount: (random.u8(..5) > 0).then(|| random.i64(-1000..1000)),
            serial,
        }
    }

    fn line(&self) -> String {
        let text = self.text.as_ref().map(|text| format!("\"{text}\""));
        let cells = [text, self.number.map(|number| number.to_string()), self.amount.map(|amount| amount.to_string())];
        format!("{},{}\n", cells.map(Option::unwrap_or_default).join(","), self.serial)
    }

    fn compare(&self, other: &Record, key: &str, is_ebcdic: bool) -> Ordering {
        fn nulls_last<T: Ord>(one: Option<T>, other: Option<T>) -> Ordering {
            (one.is_none(), one).cmp(&(other.is_none(), other))
        }
        let bytes = |record: &Record| {
            let text = record.text.as_ref()?;
            let ebcdic = |character| match character {
                'p' => 0x97,
                'a' => 0x81,
                'A' => 0xC1,
                '1' => 0xF1,
                'é' => 0x51,
                ' ' => 0x40,
                '\n' => 0x25,
                control => control as u8,
            };
            let padded = text.chars().map(ebcdic).chain(std::iter::repeat(0x40)).take(123);
            Some(if is_ebcdic { padded.collect() } else { text.as_bytes().to_vec() })
        };
        let order = match key.starts_with("text") {
            true => nulls_last(bytes(self), bytes(other)),
            false => nulls_last(self.number, other.number),
        };
        if key.ends_with("desc") { order.reverse() } else { order }
    }
}

fn file(records: &[Record]) -> String {
    records.iter().fold("text,number,amount,serial\n".into(), |file, record| file + &record.line())
}

#[test]
fn the_engine_agrees_with_a_simple_sort() {
    let mut random = Rng::with_seed(1);
    for _ in 0..120 {
        let mut records: Vec<Record> =
            (0..random.usize(..250)).map(|serial| Record::random(&mut random, serial)).collect();
        let mut by = ["text", "number"].map(|name| format!("{name} {}", if random.bool() { "desc" } else { "asc" }));
        random.shuffle(&mut by);
        let (by, is_ebcdic, filters, mode) = (&by[..random.usize(1..=2)], random.bool(), random.bool(), random.u8(..3));
        let step = json!({
            "csv": {"fields": {"text": "text", "number": "decimal", "amount": "integer"}, "decimal": "point"},
            "filter": filters.then_some("amount > -500"),
            "budget": 100 << random.u8(..14),
            "sort": {
                "by": by,
                "collation": if is_ebcdic { "ebcdic" } else { "source" },
                "unique": mode == 1,
                "sum": if mode == 2 { vec!["amount"] } else { vec![] },
            },
        });
        let (first, second) = records.split_at(random.usize(..=records.len()));
        let (out, counts, _) = run(&step, &[file(first), file(second)]).unwrap();
        assert_eq!((counts.read, counts.rejected), (records.len() as u64, 0));

        let order = |one: &Record, other: &Record| {
            by.iter().fold(Ordering::Equal, |order, key| order.then_with(|| one.compare(other, key, is_ebcdic)))
        };
        records.retain(|record| !filters || record.amount.is_some_and(|amount| amount > -500));
        records.sort_by(order);
        records.dedup_by(|later, first| {
            let collapses = mode > 0 && order(first, later).is_eq();
            if collapses && mode == 2 {
                first.amount = first.amount.into_iter().chain(later.amount).reduce(|sum, more| sum + more);
            }
            collapses
        });
        assert_eq!(String::from_utf8(out).unwrap(), file(&records), "{step}");
        assert_eq!(counts.written, records.len() as u64);
    }
}

#[test]
fn records_larger_than_the_budget_are_sorted() {
    let line = |key: usize| format!("{},{}\n", key, "x".repeat(if key.is_multiple_of(7) { 200_000 } else { 10 }));
    let step = json!({"csv": {"header": false}, "sort": {"by": ["column_1"]}, "budget": 100_000});
    let (out, ..) = run(&step, &[(0..50).map(|index| line(index * 13 % 50)).collect::<String>()]).unwrap();
    assert!(out == (0..50).map(line).collect::<String>().as_bytes());
}

#[test]
#[ignore = "needs GNU sort"]
fn the_engine_agrees_with_gnu_sort() {
    let (mut random, folder) = (Rng::with_seed(2), tempfile::tempdir().unwrap());
    let mut line = |serial| {
        let text: String =
            (0..random.usize(1..4)).map(|_| random.choice(['a', 'B', '1', ' ', '~', 'é']).unwrap()).collect();
        format!("{text},{}.{},{serial}\n", random.i8(-20..20), random.u8(..30))
    };
    let (file, path) = ((0..20_000).map(&mut line).collect::<String>(), folder.path().join("input"));
    std::fs::write(&path, &file).unwrap();
    let cases = [
        (json!({"by": ["column_1"]}), "-k1,1"),
        (json!({"by": ["column_1 desc", "column_2"]}), "-k1,1r -k2,2n"),
        (json!({"by": ["column_2 desc", "column_1"], "unique": true}), "-k2,2nr -k1,1 -u"),
    ];
    for (sort, keys) in cases {
        let gnu = Command::new("sort").env("LC_ALL", "C").args(["-s", "-t,"]).args(keys.split(' ')).arg(&path).output();
        let (out, ..) = run(&json!({"csv": {"header": false}, "sort": sort, "budget": 100_000}), &[&file]).unwrap();
        assert!(out == gnu.unwrap().stdout, "{keys}");
    }
}
