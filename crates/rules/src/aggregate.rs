use std::cmp::Ordering;

use dayend_record::{Arena, Decimal, Fault, Type, Value};

use crate::bind::{Place, Total};
use crate::checked::Checked;
use crate::constant::Constant;
use crate::expression::{Wanted, explain_read, explain_value};
use crate::functions::numbers::add_floats;
use crate::kind::Kind;
use crate::node::{Context, compare};
use crate::syntax::TotalFunction;
use crate::{Expression, Scope, decimal, spell};

/// An expression over many records, with `count`, `sum`, `min` or `max` in it.
#[derive(Clone, Debug)]
pub struct Aggregate(Expression);

/// An [`Aggregate`] part of the way through its records.
#[derive(Clone, Debug)]
pub struct Totals {
    expression: Expression,
    so_far: Vec<Constant>,
}

impl Aggregate {
    pub fn compile(text: &str, scope: &Scope) -> Result<Aggregate, Fault> {
        Expression::build(text, scope, Place::Control, Wanted::Value).map(Aggregate)
    }

    /// Like [`compile`](Self::compile), but the result must be a boolean.
    pub fn condition(text: &str, scope: &Scope) -> Result<Aggregate, Fault> {
        Expression::build(text, scope, Place::Control, Wanted::Condition).map(Aggregate)
    }

    pub fn ty(&self) -> &Type {
        self.0.ty()
    }

    /// The paths of the fields that are read inside totals.
    pub fn fields(&self) -> Vec<Vec<usize>> {
        self.0.uses().total_reads.iter().map(|read| read.path.clone()).collect()
    }

    /// The paths of the fields that are read outside totals.
    pub fn outer_fields(&self) -> Vec<Vec<usize>> {
        self.0.fields()
    }

    pub fn start(&self) -> Totals {
        let start = |total: &Total| match (total.function, total.kind) {
            (TotalFunction::Count, _) => Value::Integer(0),
            (TotalFunction::Sum, Kind::Float) => Value::Float(0.0),
            (TotalFunction::Sum, _) => Value::Decimal(Decimal::ZERO),
            (TotalFunction::Min | TotalFunction::Max, _) => Value::Null,
        };
        Totals {
            expression: self.0.clone(),
            so_far: self.0.uses().totals.iter().map(start).map(Constant::Plain).collect(),
        }
    }
}

impl Totals {
    /// After an error the totals are of no use.
    pub fn add<'a>(&mut self, values: &[Value<'a>], record: u64, arena: &'a Arena) -> Result<(), String> {
        let context = self.expression.context(values, record, arena);
        for (total, so_far) in self.expression.uses().totals.iter().zip(&mut self.so_far) {
            advance(total, so_far, &context)
                .map_err(|reason| format!("{}, in {}", self.expression.hide_secrets(reason), total.text))?;
        }
        Ok(())
    }

    /// `values` supplies the fields that are read outside totals.
    pub fn finish<'a>(&self, values: &[Value<'a>], arena: &'a Arena) -> Result<Value<'a>, String> {
        let totals: Vec<Value> = self.so_far.iter().map(|total| total.get(arena)).collect();
        let context = Context { totals: &totals, ..self.expression.context(values, 0, arena) };
        Ok(self.expression.run(&context)?.copy_into(arena))
    }

    /// Such as `trailer.record_count is 99, count(detail) is 100`.
    pub fn explain<'a>(&self, values: &[Value<'a>], arena: &'a Arena) -> String {
        let uses = self.expression.uses();
        let mut operands: Vec<String> = uses.reads.iter().map(|read| explain_read(read, values, arena)).collect();
        for (total, so_far) in uses.totals.iter().zip(&self.so_far).rev() {
            let value = match so_far.get(arena) {
                _ if !uses.secrets.is_empty() && total.function != TotalFunction::Count => continue,
                value @ Value::Group(_) => Value::Text(spell::text(value, &self.expression.context(values, 0, arena))),
                value => value,
            };
            operands.insert(total.reads_before, explain_value(&total.text, value, &total.ty, arena));
        }
        operands.join(", ")
    }
}

#[inline]
fn advance<'a>(total: &'a Total, so_far: &mut Constant, context: &Context<'a>) -> Result<(), String> {
    if !matches!(total.filter.evaluate(context)?, Value::Boolean(true)) {
        return Ok(());
    }
    let (old, value) = (so_far.get(context.arena), total.argument.evaluate(context)?);
    *so_far = Constant::new(match (total.function, value) {
        (_, Value::Null) => return Ok(()),
        (TotalFunction::Count, _) => Value::Integer(old.integer() + 1),
        (TotalFunction::Sum, Value::Float(float)) => add_floats(old.float(), float)?,
        (TotalFunction::Sum, _) => Value::Decimal(decimal::add(old.decimal(), value.decimal())?),
        (TotalFunction::Min, _) if compare(&value, &old).is_none_or(Ordering::is_lt) => value,
        (TotalFunction::Max, _) if compare(&value, &old).is_none_or(Ordering::is_gt) => value,
        (TotalFunction::Min | TotalFunction::Max, _) => return Ok(()),
    });
    Ok(())
}
