//! Checks that values fit, and notes what the file's column types must allow for.

use std::sync::{Arc, Mutex, MutexGuard};

use dayend_port::Encoder;
use dayend_record::{Arena, Problem, Type, Value, convert, locked, quote};

use super::needs::Needs;
use super::plan::{Node, Shape};

/// The needs of each column, shared between a writer and its encoders.
#[derive(Clone)]
pub struct Noted(Arc<Mutex<Vec<Needs>>>);

impl Noted {
    pub fn new(columns: usize) -> Noted {
        Noted(Arc::new(Mutex::new(vec![Needs::default(); columns])))
    }

    pub fn lock(&self) -> MutexGuard<'_, Vec<Needs>> {
        locked(&self.0)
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
    match (&node.shape, value) {
        (_, Value::Null)
        | (Shape::Leaf(Type::Text), Value::Text(_))
        | (Shape::Leaf(Type::Integer), Value::Integer(_))
        | (Shape::Leaf(Type::Float), Value::Float(_))
        | (Shape::Leaf(Type::Boolean), Value::Boolean(_))
        | (Shape::Leaf(Type::Date), Value::Date(_))
        | (Shape::Leaf(Type::Bytes), Value::Bytes(_))
        | (Shape::Leaf(Type::Json), Value::Json(_)) => Ok(()),
        (Shape::Leaf(Type::Decimal(None)), Value::Decimal(decimal)) => note(node, value, Needs::of_decimal(*decimal)),
        (Shape::Leaf(Type::Decimal(None)), Value::Integer(integer)) => {
            note(node, value, Needs::of_decimal((*integer).into()))
        }
        (Shape::Leaf(ty @ Type::Decimal(_)), Value::Decimal(_) | Value::Integer(_)) => {
            convert(*value, ty, ty, arena).map(drop).map_err(problem)
        }
        (Shape::Leaf(Type::Time), Value::Time(time)) => note(node, value, Needs::of_time(*time)),
        (Shape::Leaf(Type::Timestamp), Value::Timestamp(at))
        | (Shape::Leaf(Type::Timestamptz), Value::Timestamptz(at)) => note(node, value, Needs::of_timestamp(*at)),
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
