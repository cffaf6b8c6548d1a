//! The tree that runs. Its types were checked when it was built, so nothing here checks them again.

use std::cmp::Ordering;

use dayend_record::{Arena, Value, value_at};

use crate::checked::Outcome;
use crate::constant::Constant;
use crate::interval::Interval;
use crate::zone::Zone;

pub type Function = Box<dyn for<'a> Fn(&[Value<'a>], &Context<'a>) -> Outcome<'a> + Send + Sync>;

/// Boxes a closure, and tells the compiler its lifetimes.
pub fn function(body: impl for<'a> Fn(&[Value<'a>], &Context<'a>) -> Outcome<'a> + Send + Sync + 'static) -> Function {
    Box::new(body)
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub values: &'a [Value<'a>],
    pub record: u64,
    pub totals: &'a [Value<'a>],
    pub arena: &'a Arena,
    pub zone: &'a Zone,
}

pub enum Node {
    Constant(Constant),
    Field(Box<[usize]>),
    RecordNumber,
    Total(usize),
    /// Null if any argument is.
    Strict(Function, Vec<Node>),
    /// The function sees nulls too.
    Lenient(Function, Vec<Node>),
    Compare(Comparison, Box<[Node; 2]>),
    /// AND stops at false, and OR at true.
    Connective {
        stops_at: bool,
        parts: Vec<Node>,
    },
    Between(Box<[Node; 3]>),
    /// The value, then the choices.
    In(Vec<Node>),
    /// IN, where the choices are constants. They are sorted, and leave out null.
    Among {
        value: Box<Node>,
        choices: Vec<Constant>,
        has_null: bool,
    },
    /// Laid out as [`Form::Case`](crate::syntax::Form::Case) is.
    Case {
        has_operand: bool,
        parts: Vec<Node>,
    },
    Coalesce(Vec<Node>),
}

impl Node {
    /// Leaves are most of a tree, and cost no call.
    #[inline]
    pub fn evaluate<'a>(&'a self, context: &Context<'a>) -> Outcome<'a> {
        match self {
            Node::Constant(constant) => Ok(constant.get(context.arena)),
            Node::Field(path) => Ok(value_at(context.values, path)),
            _ => self.compute(context),
        }
    }

    fn compute<'a>(&'a self, context: &Context<'a>) -> Outcome<'a> {
        match self {
            Node::Constant(_) | Node::Field(_) => self.evaluate(context),
            Node::RecordNumber => Ok(Value::Integer(context.record as i64)),
            Node::Total(index) => Ok(context.totals[*index]),
            Node::Strict(function, arguments) => call(function, true, arguments, context),
            Node::Lenient(function, arguments) => call(function, false, arguments, context),
            Node::Compare(comparison, sides) => compare_sides(*comparison, sides, context),
            Node::Connective { stops_at, parts } => connect(*stops_at, parts, context),
            Node::Between(parts) => between(parts, context),
            Node::In(parts) => is_in(parts, context),
            Node::Among { value, choices, has_null } => among(value, choices, *has_null, context),
            Node::Case { has_operand, parts } => case(*has_operand, parts, context),
            Node::Coalesce(parts) => coalesce(parts, context),
        }
    }

    pub fn as_constant(&self) -> Option<&Constant> {
        if let Node::Constant(constant) = self { Some(constant) } else { None }
    }

    /// Whether it computes the same value for every record.
    pub fn has_constant_parts(&self) -> bool {
        let parts: &[Node] = match self {
            Node::Constant(_) | Node::Field(_) | Node::RecordNumber | Node::Total(_) => return false,
            Node::Strict(_, parts) | Node::Lenient(_, parts) | Node::In(parts) | Node::Coalesce(parts) => parts,
            Node::Connective { parts, .. } | Node::Case { parts, .. } => parts,
            Node::Compare(_, sides) => &sides[..],
            Node::Between(parts) => &parts[..],
            Node::Among { value, .. } => std::slice::from_ref(value),
        };
        parts.iter().all(|part| part.as_constant().is_some())
    }
}

#[inline]
fn call<'a>(function: &Function, is_strict: bool, arguments: &'a [Node], context: &Context<'a>) -> Outcome<'a> {
    let mut few = [Value::Null; 4];
    let values = match few.get_mut(..arguments.len()) {
        Some(values) => values,
        None => context.arena.alloc_slice_fill_copy(arguments.len(), Value::Null),
    };
    for (value, argument) in values.iter_mut().zip(arguments) {
        *value = argument.evaluate(context)?;
    }
    if is_strict && values.iter().any(Value::is_null) { Ok(Value::Null) } else { function(values, context) }
}

fn truth(known: Option<bool>) -> Outcome<'static> {
    Ok(known.map_or(Value::Null, Value::Boolean))
}

#[inline]
fn compare_sides<'a>(comparison: Comparison, [left, right]: &'a [Node; 2], context: &Context<'a>) -> Outcome<'a> {
    truth(compare(&left.evaluate(context)?, &right.evaluate(context)?).map(|order| comparison.accepts(order)))
}

fn connect<'a>(stops_at: bool, parts: &'a [Node], context: &Context<'a>) -> Outcome<'a> {
    let mut result = Some(!stops_at);
    for part in parts {
        match part.evaluate(context)? {
            Value::Boolean(found) if found == stops_at => return truth(Some(found)),
            Value::Null => result = None,
            _ => {}
        }
    }
    truth(result)
}

fn between<'a>([value, low, high]: &'a [Node; 3], context: &Context<'a>) -> Outcome<'a> {
    let value = value.evaluate(context)?;
    let above = compare(&value, &low.evaluate(context)?).map(Ordering::is_ge);
    if above == Some(false) {
        return truth(above);
    }
    let below = compare(&value, &high.evaluate(context)?).map(Ordering::is_le);
    truth(if below == Some(true) { above } else { below })
}

fn is_in<'a>(parts: &'a [Node], context: &Context<'a>) -> Outcome<'a> {
    let (value, mut result) = (parts[0].evaluate(context)?, Some(false));
    for choice in &parts[1..] {
        match compare(&value, &choice.evaluate(context)?) {
            Some(Ordering::Equal) => return truth(Some(true)),
            Some(_) => {}
            None => result = None,
        }
    }
    truth(result)
}

fn among<'a>(value: &'a Node, choices: &[Constant], has_null: bool, context: &Context<'a>) -> Outcome<'a> {
    let value = value.evaluate(context)?;
    if value.is_null() {
        return Ok(value);
    }
    let found = choices.binary_search_by(|choice| order(&choice.get(context.arena), &value)).is_ok();
    truth((found || !has_null).then_some(found))
}

fn case<'a>(has_operand: bool, parts: &'a [Node], context: &Context<'a>) -> Outcome<'a> {
    let wanted = if has_operand { parts[0].evaluate(context)? } else { Value::Boolean(true) };
    let (branches, otherwise) = parts[usize::from(has_operand)..].as_chunks();
    for [when, then] in branches {
        if compare(&wanted, &when.evaluate(context)?) == Some(Ordering::Equal) {
            return then.evaluate(context);
        }
    }
    otherwise[0].evaluate(context)
}

fn coalesce<'a>(parts: &'a [Node], context: &Context<'a>) -> Outcome<'a> {
    for part in parts {
        let value = part.evaluate(context)?;
        if !value.is_null() {
            return Ok(value);
        }
    }
    Ok(Value::Null)
}

/// `None` if either is null.
#[inline]
pub fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    (!left.is_null() && !right.is_null()).then(|| order(left, right))
}

/// Of two values of one kind, neither of them null.
#[inline]
pub fn order(left: &Value, right: &Value) -> Ordering {
    match (left, right) {
        (Value::Text(left), Value::Text(right)) => left.cmp(right),
        (Value::Integer(left), Value::Integer(right)) => left.cmp(right),
        (Value::Decimal(left), Value::Decimal(right)) => left.cmp(right),
        // NaN equals itself, and is greater than every number.
        (Value::Float(left), Value::Float(right)) => {
            left.partial_cmp(right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
        }
        (Value::Boolean(left), Value::Boolean(right)) => left.cmp(right),
        (Value::Date(left), Value::Date(right)) => left.cmp(right),
        (Value::Time(left), Value::Time(right)) => left.cmp(right),
        (Value::Timestamp(left), Value::Timestamp(right)) | (Value::Timestamptz(left), Value::Timestamptz(right)) => {
            left.cmp(right)
        }
        (Value::Bytes(left), Value::Bytes(right)) => left.cmp(right),
        _ => Interval::of(left).length().cmp(&Interval::of(right).length()),
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    #[inline]
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Comparison::Equal => order.is_eq(),
            Comparison::Unequal => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        }
    }
}
