//! Random layouts and values, written and read back.

use dayend_record::{Decimal, Schema, Value, json};
use fastrand::Rng;
use serde_json::json;

use crate::support::*;

pub enum Shape {
    Text(usize),
    Number {
        digits: u32,
        scale: u32,
        signed: bool,
    },
    Float,
    Group(Vec<Shape>),
    /// A group of a counter and its table.
    Counted(Box<Shape>, usize),
    Table(Box<Shape>, usize),
}

pub struct Maker {
    pub rng: Rng,
    pub copybook: String,
    /// Only what GnuCOBOL has too.
    portable: bool,
    names: usize,
}

impl Maker {
    pub fn new(seed: u64, portable: bool) -> Maker {
        Maker { rng: Rng::with_seed(seed), copybook: "01 R.\n".into(), portable, names: 0 }
    }

    fn entry(&mut self, level: u32, clauses: &str) -> usize {
        self.names += 1;
        self.copybook += &format!("{level:02} F{} {clauses}.\n", self.names);
        self.names
    }

    pub fn members(&mut self, level: u32, count: usize) -> Vec<Shape> {
        (0..count).map(|_| self.item(level, "")).collect()
    }

    fn item(&mut self, level: u32, occurs: &str) -> Shape {
        let count = self.rng.usize(1..4);
        match self.rng.u8(..if level > 4 || self.portable { 9 } else { 12 }) {
            0 | 1 => {
                let symbol = if !self.portable && self.rng.u8(..4) == 0 { 'N' } else { 'X' };
                let size = self.rng.usize(1..20);
                self.entry(level, &format!("PIC {symbol}({size}) {occurs}"));
                Shape::Text(size)
            }
            2 if !self.portable => {
                self.entry(level, &format!("COMP-2 {occurs}"));
                Shape::Float
            }
            2..=8 => self.number(level, occurs),
            9 if occurs.is_empty() => Shape::Table(Box::new(self.item(level, &format!("OCCURS {count}"))), count),
            10 => {
                self.entry(level, occurs);
                let counter = self.entry(level + 1, "PIC 9(3) COMP-3");
                Shape::Counted(
                    Box::new(self.item(level + 1, &format!("OCCURS 0 TO {count} DEPENDING F{counter}"))),
                    count,
                )
            }
            _ => {
                self.entry(level, occurs);
                Shape::Group(self.members(level + 1, count))
            }
        }
    }

    fn number(&mut self, level: u32, occurs: &str) -> Shape {
        const EDITED: [(&str, u32, u32, bool); 9] = [
            ("ZZZ,ZZ9.99-", 8, 2, true),
            ("$$$,$$9.99CR", 7, 2, true),
            ("+++9.9", 4, 1, true),
            ("--,---.--", 6, 2, true),
            ("$**,***.99DB", 7, 2, true),
            ("***.**", 5, 2, false),
            ("+9(5)", 5, 0, true),
            ("Z(6)", 6, 0, false),
            ("-ZZ9.999", 6, 3, true),
        ];
        const USAGES: [&str; 7] =
            ["", "COMP-3", "COMP", "COMP-5", "SIGN LEADING", "LEADING SEPARATE", "TRAILING SEPARATE"];
        if self.rng.u8(..4) == 0 {
            let (picture, digits, scale, signed) = self.rng.choice(EDITED).unwrap();
            self.entry(level, &format!("PIC {picture} {occurs}"));
            return Shape::Number { digits, scale, signed };
        }
        let usage = self.rng.usize(..USAGES.len());
        // GnuCOBOL gives a COMP-5 of one or two digits one byte, where IBM gives two.
        let fewest = if self.portable && usage == 3 { 3 } else { 1 };
        let digits = self.rng.u32(fewest..=if matches!(usage, 2 | 3) { 18 } else { 31 });
        let (scale, signed) = (self.rng.u32(..=digits) * self.rng.u32(..2), usage > 3 || self.rng.bool());
        let picture = format!(
            "{}{}V{}",
            &"S"[..usize::from(signed)],
            "9".repeat((digits - scale) as usize),
            "9".repeat(scale as usize)
        );
        self.entry(level, &format!("PIC {} {} {occurs}", picture.trim_end_matches('V'), USAGES[usage]));
        Shape::Number { digits, scale, signed }
    }

    pub fn value(&mut self, shape: &Shape) -> Value<'static> {
        match shape {
            Shape::Table(element, count) => self.value_list(element, *count),
            Shape::Counted(element, most) => {
                let count = self.rng.usize(..=*most);
                let elements = self.value_list(element, count);
                Value::Group(vec![Value::Integer(count as i64), elements].leak())
            }
            Shape::Group(members) => Value::Group(self.row(members).leak()),
            Shape::Float => Value::Float((self.rng.f64() - 0.5) * 10f64.powi(self.rng.i32(-30..30))),
            Shape::Text(size) => {
                Value::Text((0..self.rng.usize(..=*size)).map(|_| self.rng.alphanumeric()).collect::<String>().leak())
            }
            Shape::Number { digits, scale, signed } => {
                let bound = 10i128.pow(self.rng.u32(..=*digits));
                let units = self.rng.i128(if *signed { 1 - bound } else { 0 }..bound);
                Value::Decimal(Decimal::new(units, *scale as u8).unwrap())
            }
        }
    }

    fn value_list(&mut self, element: &Shape, count: usize) -> Value<'static> {
        Value::List((0..count).map(|_| self.value(element)).collect::<Vec<_>>().leak())
    }

    pub fn row(&mut self, members: &[Shape]) -> Vec<Value<'static>> {
        members.iter().map(|member| self.value(member)).collect()
    }
}

pub fn assert_reads_as(seen: &[Seen], rows: &Rows, schema: &Schema, context: &str) {
    assert_eq!(seen.len(), rows.len(), "{context}");
    for (seen, row) in seen.iter().zip(rows) {
        let mut expected = Vec::new();
        json::write_object(row, schema, &mut expected);
        assert_eq!((&*seen.json, &seen.problems[..]), (str::from_utf8(&expected).unwrap(), &[][..]), "{context}");
    }
}

#[test]
fn what_is_written_reads_back_from_every_position() {
    for seed in 0..1000 {
        let mut maker = Maker::new(seed, false);
        let members = maker.members(2, 1 + seed as usize % 6);
        let rows: Rows = (0..1 + seed % 13).map(|_| maker.row(&members)).collect();
        let Maker { rng, copybook, .. } = &mut maker;
        let mut given = json!({
            "encoding": rng.choice(["cp037", "cp1141", "ascii"]),
            "framing": rng.choice(["fixed", "rdw", "bdw", "none"]),
            "floats": rng.choice(["ibm", "ieee"]),
            "native_endian": rng.choice(["big", "little"]),
            "odo": rng.choice(["shift", "max"]),
        });
        if given["framing"] == "rdw" {
            given["rdw"] = json!({"endian": rng.choice(["big", "little"]), "includes_header": rng.bool()});
        }
        let mut for_writing = given.clone();
        if given["framing"] == "bdw" {
            (for_writing["spanned"], for_writing["block_size"]) = (true.into(), rng.usize(9..200).into());
        }
        let context = format!("seed {seed}: {for_writing}\n{copybook}");
        let schema = schema_of(copybook, &given).expect(&context);
        let data = write(copybook, &for_writing, schema.clone(), rows.clone()).expect(&context);
        assert_reads_as(&read(copybook, &given, &data).expect(&context), &rows, &schema, &context);
    }
}
