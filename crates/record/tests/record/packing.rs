use dayend_record::{Arena, Decimal, Value, pack};
use fastrand::Rng;

use crate::support::{for_all, scalar};

fn nested<'a>(random: &mut Rng, arena: &'a Arena, depth: u8) -> Value<'a> {
    match random.u8(..8) {
        0 => Value::Null,
        kind @ (1 | 2) if depth > 0 => {
            let items = arena.alloc_slice_fill_with(random.usize(..5), |_| nested(random, arena, depth - 1));
            if kind == 1 { Value::Group(items) } else { Value::List(items) }
        }
        _ => scalar(random, arena).0,
    }
}

#[test]
fn a_packed_record_reads_back_the_same() {
    for_all(3_000, |random| {
        let (arena, mut bytes) = (Arena::new(), Vec::new());
        let record: Vec<Value> = (0..random.usize(..8)).map(|_| nested(random, &arena, 3)).collect();
        record.iter().for_each(|value| pack::write(value, &mut bytes));
        let mut rest = &bytes[..];
        let read: Vec<Value> = std::iter::from_fn(|| pack::read(&mut rest, &arena)).collect();
        // As text, since equality overlooks a decimal's scale.
        assert_eq!(format!("{read:?}"), format!("{record:?}"));
    });
}

#[test]
fn a_value_that_is_cut_short_is_never_read() {
    for_all(1_000, |random| {
        let (arena, mut bytes) = (Arena::new(), Vec::new());
        let value = nested(random, &arena, 2);
        pack::write(&value, &mut bytes);
        for length in 0..bytes.len() {
            assert_eq!(pack::read(&mut &bytes[..length], &arena), None, "{length} bytes of {value:?}");
        }
    });
}

#[test]
fn values_on_both_sides_of_the_short_forms_read_back_the_same() {
    let (arena, text) = (Arena::new(), "x".repeat(256));
    let numbers = [i32::MIN, i32::MAX].into_iter().flat_map(|edge| [-1, 0, 1].map(|step| i64::from(edge) + step));
    let numbers = numbers.flat_map(|n| [Value::Integer(n), Value::Decimal(Decimal::new(n.into(), 2).unwrap())]);
    for value in numbers.chain([0, 255, 256].map(|length| Value::Text(&text[..length]))) {
        let mut bytes = Vec::new();
        pack::write(&value, &mut bytes);
        assert_eq!(format!("{:?}", pack::read(&mut &bytes[..], &arena)), format!("{:?}", Some(value)));
    }
}
