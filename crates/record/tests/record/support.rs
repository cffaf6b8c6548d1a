use dayend_record::{Arena, Decimal, Type, Value};
use fastrand::Rng;
use jiff::civil::{Date, DateTime, Time};

pub fn for_all(cases: usize, mut property: impl FnMut(&mut Rng)) {
    let mut random = Rng::with_seed(1);
    (0..cases).for_each(|_| property(&mut random));
}

/// Of any length, and often all nines or ending in zeros, where the limits are.
pub fn decimal(random: &mut Rng) -> Decimal {
    let limit = 10i128.pow(if random.u8(..4) == 0 { 38 } else { random.u32(0..=38) });
    let (any, round) = (random.i128(0..limit), 10i128.pow(random.u32(0..38)));
    let units = [any, any, any / round * round, limit - 1, limit / 10][random.usize(..5)];
    let scale = if random.bool() { random.u8(0..=3) } else { random.u8(0..=38) };
    Decimal::new(if random.bool() { -units } else { units }, scale).unwrap()
}

pub fn timestamp(random: &mut Rng) -> DateTime {
    let month = Date::new(random.i16(1..=9999), random.i8(1..=12), 1).unwrap();
    let date = Date::new(month.year(), month.month(), random.i8(1..=month.days_in_month())).unwrap();
    let unit = 10i32.pow(random.u32(0..=9));
    let nanosecond = random.i32(0..1_000_000_000) / unit * unit;
    let time = Time::new(random.i8(0..24), random.i8(0..60), random.i8(0..60), nanosecond).unwrap();
    date.to_datetime(if random.u8(..8) == 0 { Time::midnight() } else { time })
}

pub fn scalar<'a>(random: &mut Rng, arena: &'a Arena) -> (Value<'a>, Type) {
    match random.u8(..12) {
        0 => {
            let text: String = (0..random.usize(..9)).map(|_| random.char(..)).collect();
            (Value::Text(arena.alloc_str(&text)), Type::Text)
        }
        1 => (Value::Integer(random.i64(..) >> random.u8(..64)), Type::Integer),
        2 => (Value::Decimal(decimal(random)), Type::Decimal(None)),
        3 => (Value::Float(Some(f64::from_bits(random.u64(..))).filter(|it| !it.is_nan()).unwrap_or(0.0)), Type::Float),
        4 => (Value::Float(f64::from(random.i32(..)) / 100.0), Type::Float),
        5 => (Value::Boolean(random.bool()), Type::Boolean),
        6 => (Value::Date(timestamp(random).date()), Type::Date),
        7 => (Value::Time(timestamp(random).time()), Type::Time),
        8 => (Value::Timestamp(timestamp(random)), Type::Timestamp),
        9 => (Value::Timestamptz(timestamp(random)), Type::Timestamptz),
        10 => (Value::Bytes(arena.alloc_slice_fill_with(random.usize(..9), |_| random.u8(..))), Type::Bytes),
        _ => (Value::Json(r#"{"a": [1.50, "é"]}"#), Type::Json),
    }
}
