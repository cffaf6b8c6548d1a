//! Checks that values fit, and notes what the file's column types must allow for: a decimal's size, and nanoseconds.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dayend_port::Encoder;
use dayend_record::{Arena, Decimal, MAX_DIGITS, Problem, Type, Value, convert, quote};
use jiff::civil::DateTime;

use super::plan::{Node, Shape};
use crate::EPOCH;

/// What one column's values have needed so far.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Needs {
    pub whole_digits: u8,
    pub scale: u8,
    pub nanoseconds: bool,
    /// A timestamp that is too far from 1970 to be counted in nanoseconds.
    far_years: bool,
}

impl Needs {
    #[inline]
    fn of_decimal(decimal: Decimal) -> Needs {
        // Nearly every decimal fits 64 bits, where counting digits is several times faster.
        let small = u64::try_from(decimal.units().unsigned_abs()).ok().and_then(u64::checked_ilog10);
        let digits = small.map_or_else(|| decimal.digits(), |log| log as u8 + 1);
        Needs { whole_digits: digits.saturating_sub(decimal.scale()), scale: decimal.scale(), ..Needs::default() }
    }

    #[inline]
    fn of_timestamp(at: DateTime) -> Needs {
        let far_years =
            !(1678..2262).contains(&at.year()) && i64::try_from(at.duration_since(EPOCH).as_nanos()).is_err();
        Needs { nanoseconds: at.subsec_nanosecond() % 1000 != 0, far_years, ..Needs::default() }
    }

    #[inline]
    fn and(self, other: Needs) -> Needs {
        Needs {
            whole_digits: self.whole_digits.max(other.whole_digits),
            scale: self.scale.max(other.scale),
            nanoseconds: self.nanoseconds | other.nanoseconds,
            far_years: self.far_years | other.far_years,
        }
    }

    fn conflict(self) -> Option<String> {
        let Needs { whole_digits, scale, .. } = self;
        if whole_digits + scale > MAX_DIGITS {
            return Some(format!(
                "the column would need {whole_digits} digits before the point and {scale} after it, \
                 and it holds {MAX_DIGITS} in all: round the field"
            ));
        }
        let reason =
            "the column would need both nanoseconds and a year outside 1677 to 2262: cut the field to microseconds";
        (self.nanoseconds && self.far_years).then(|| reason.to_string())
    }
}

/// The needs of each column, shared between a writer and its encoders.
#[derive(Clone)]
pub struct Noted(Arc<Mutex<Vec<Needs>>>);

impl Noted {
    pub fn new(columns: usize) -> Noted {
        Noted(Arc::new(Mutex::new(vec![Needs::default(); columns])))
    }

    pub fn lock(&self) -> MutexGuard<'_, Vec<Needs>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct FitCheck {
    nodes: Arc<[Node]>,
    noted: Noted,
    /// A copy of what is noted. Nearly every row fits it, and so takes no lock.
    known: Vec<Needs>,
}

impl FitCheck {
    pub fn new(nodes: Arc<[Node]>, noted: Noted) -> FitCheck {
        let known = noted.lock().clone();
        FitCheck { nodes, noted, known }
    }
}

impl Encoder for FitCheck {
    fn encode<'a>(&mut self, values: &[Value<'a>], arena: &'a Arena, _: &mut Vec<u8>) -> Result<(), Problem> {
        let mut is_known = true;
        for (node, value) in self.nodes.iter().zip(values) {
            check(node, value, arena, &mut |node, _, needs| {
                let known = self.known[node.columns.start];
                is_known &= known.and(needs) == known;
                Ok(())
            })?;
        }
        if is_known {
            return Ok(());
        }
        // A rejected row must leave no trace, or the file would differ after a resume.
        let mut noted = self.noted.lock();
        let mut grown = noted.clone();
        for (node, value) in self.nodes.iter().zip(values) {
            check(node, value, arena, &mut |node, value, needs| {
                let column = &mut grown[node.columns.start];
                *column = column.and(needs);
                column
                    .conflict()
                    .map_or(Ok(()), |reason| Err(Problem::in_field(&node.name, format!("with {value}, {reason}"))))
            })?;
        }
        noted.clone_from(&grown);
        self.known = grown;
        Ok(())
    }
}

#[inline(always)]
fn check<'a>(
    node: &Node,
    value: &Value<'a>,
    arena: &'a Arena,
    note: &mut impl FnMut(&Node, &Value, Needs) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let problem = |reason| Problem::in_field(&node.name, reason);
    match (&node.shape, *value) {
        (_, Value::Null)
        | (Shape::Leaf(Type::Text), Value::Text(_))
        | (Shape::Leaf(Type::Integer), Value::Integer(_))
        | (Shape::Leaf(Type::Float), Value::Float(_))
        | (Shape::Leaf(Type::Boolean), Value::Boolean(_))
        | (Shape::Leaf(Type::Date), Value::Date(_))
        | (Shape::Leaf(Type::Bytes), Value::Bytes(_))
        | (Shape::Leaf(Type::Json), Value::Json(_)) => Ok(()),
        (Shape::Leaf(Type::Decimal(None)), Value::Decimal(decimal)) => note(node, value, Needs::of_decimal(decimal)),
        (Shape::Leaf(Type::Decimal(None)), Value::Integer(integer)) => {
            note(node, value, Needs::of_decimal(integer.into()))
        }
        (Shape::Leaf(ty @ Type::Decimal(_)), Value::Decimal(_) | Value::Integer(_)) => {
            convert(*value, ty, ty, arena).map(drop).map_err(problem)
        }
        (Shape::Leaf(Type::Time), Value::Time(time)) => {
            note(node, value, Needs { nanoseconds: time.subsec_nanosecond() % 1000 != 0, ..Needs::default() })
        }
        (Shape::Leaf(Type::Timestamp), Value::Timestamp(at))
        | (Shape::Leaf(Type::Timestamptz), Value::Timestamptz(at)) => note(node, value, Needs::of_timestamp(at)),
        _ => check_nested(node, value, arena, note),
    }
}

fn check_nested<'a>(
    node: &Node,
    value: &Value<'a>,
    arena: &'a Arena,
    note: &mut impl FnMut(&Node, &Value, Needs) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let problem = |reason| Problem::in_field(&node.name, reason);
    match (&node.shape, *value) {
        (Shape::Group(fields), Value::Group(values)) if fields.len() == values.len() => {
            fields.iter().zip(values).try_for_each(|(field, value)| check(field, value, arena, note))
        }
        (Shape::List(item), Value::List(items)) => items.iter().try_for_each(|value| check(item, value, arena, note)),
        (Shape::Leaf(ty), _) => Err(problem(format!("expected {ty}, found {}", quote(&value.to_string())))),
        _ => Err(problem("the value is not nested as the field's type is".into())),
    }
}
