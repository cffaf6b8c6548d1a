//! The totals that a template uses, for a group or the whole report.

use dayend_record::{Decimal, Fault, Leaf, MAX_DIGITS, Result, Type, Value, value_at};
use minijinja::value::Value as Item;

use crate::operators::order;
use crate::values::{detach, exact, scalar};

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Sum,
    Min,
    Max,
}

#[derive(Clone, PartialEq)]
pub struct Total {
    pub function: Function,
    pub field: Leaf,
}

pub struct Totals<'t> {
    wanted: &'t [Total],
    pub count: i64,
    so_far: Vec<Value<'static>>,
}

impl<'t> Totals<'t> {
    pub fn new(wanted: &'t [Total]) -> Totals<'t> {
        let start = |total: &Total| match (total.function, &total.field.ty) {
            (Function::Sum, Type::Float) => Value::Float(0.0),
            (Function::Sum, Type::Decimal(Some(size))) => {
                Decimal::new(0, size.scale).map_or(Value::Null, Value::Decimal)
            }
            (Function::Sum, _) => Value::Decimal(Decimal::ZERO),
            _ => Value::Null,
        };
        Totals { wanted, count: 0, so_far: wanted.iter().map(start).collect() }
    }

    pub fn add(&mut self, values: &[Value]) -> Result<()> {
        self.count += 1;
        for (Total { function, field }, so_far) in self.wanted.iter().zip(&mut self.so_far) {
            let value = detach(value_at(values, &field.path));
            let ordering = || order(value, *so_far).ok().flatten();
            *so_far = match (function, *so_far, value) {
                (.., Value::Null) => continue,
                (Function::Sum, Value::Float(sum), Value::Float(float)) => Value::Float(sum + float),
                (Function::Sum, sum, _) => {
                    let sum = exact(sum).zip(exact(value)).and_then(|(sum, more)| sum.checked_add(more));
                    let too_long =
                        || Fault::failed(format!("the sum of {} has more than {MAX_DIGITS} digits", field.name));
                    Value::Decimal(sum.ok_or_else(too_long)?)
                }
                (_, Value::Null, _) => value,
                (Function::Min, ..) if ordering().is_some_and(|order| order.is_lt()) => value,
                (Function::Max, ..) if ordering().is_some_and(|order| order.is_gt()) => value,
                _ => continue,
            };
        }
        Ok(())
    }

    /// The count, and then each total.
    pub fn to_item(&self) -> Item {
        Vec::from_iter([self.count.into()].into_iter().chain(self.so_far.iter().map(|value| scalar(*value)))).into()
    }
}
