//! CAST and `::`. A cast is asked for, so unlike a conversion on the way to a target it may round and cut.

use dayend_record::{Decimal, DecimalSize, Fault, MAX_DIGITS, Type, Value, convert, iso, json, names, quote};
use jiff::civil::Time;

use crate::checked::{Checked, Outcome};
use crate::decimal::{self, Rounding};
use crate::functions::text::first_characters;
use crate::interval::Interval;
use crate::kind::Kind;
use crate::node::{self, Context, Function};
use crate::spell;

#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub kind: Kind,
    limit: Option<Limit>,
}

#[derive(Clone, Copy, Debug)]
enum Limit {
    Digits(DecimalSize),
    Characters(usize),
}

const NAMES: [(&[&str], Kind); 12] = [
    (&["text", "varchar", "character varying"], Kind::Text),
    (&["integer", "int", "bigint", "smallint", "int2", "int4", "int8"], Kind::Integer),
    (&["decimal", "numeric", "dec"], Kind::Decimal),
    (&["float", "float8", "double precision"], Kind::Float),
    (&["boolean", "bool"], Kind::Boolean),
    (&["date"], Kind::Date),
    (&["time", "time without time zone"], Kind::Time),
    (&["timestamp", "timestamp without time zone"], Kind::Timestamp),
    (&["timestamptz", "timestamp with time zone"], Kind::Timestamptz),
    (&["interval"], Kind::Interval),
    (&["bytes", "bytea"], Kind::Bytes),
    (&["json", "jsonb"], Kind::Json),
];

impl From<Kind> for Target {
    fn from(kind: Kind) -> Target {
        Target { kind, limit: None }
    }
}

impl Target {
    /// From its spelling in lower case.
    pub fn named(spelled: &str) -> Result<Target, Fault> {
        let (name, size) = spelled.split_once('(').map_or((spelled, None), |(name, size)| (name, Some(size)));
        let Some(&(_, kind)) = NAMES.iter().find(|(names, _)| names.contains(&name)) else {
            return Err(Fault::definition(format!("unknown type `{spelled}`")).hint(match name {
                "char" | "character" => "use text, or rpad(x, n) for a fixed width".to_string(),
                "real" | "float4" | "double" => "use float".to_string(),
                _ => names::suggest(name, "types", NAMES.iter().flat_map(|(names, _)| names.iter().copied())),
            }));
        };
        let Some(size) = size else { return Ok(kind.into()) };
        let limit = match (kind, format!("decimal({size}").parse(), size.trim_end_matches(')').parse()) {
            (Kind::Decimal, Ok(Type::Decimal(Some(size))), _) => Limit::Digits(size),
            (Kind::Decimal, Err(reason), _) => return Err(Fault::definition(reason)),
            (Kind::Text, _, Ok(count @ 1..)) => Limit::Characters(count),
            _ => return Err(Fault::definition(format!("`{spelled}` cannot have this size")).hint("leave the size out")),
        };
        Ok(Target { kind, limit: Some(limit) })
    }

    pub fn ty(self) -> Type {
        match self.limit {
            Some(Limit::Digits(size)) => Type::Decimal(Some(size)),
            _ => self.kind.plain_type(),
        }
    }

    #[inline]
    fn fit(self, value: Value) -> Outcome {
        match self.limit {
            None => Ok(value),
            Some(Limit::Characters(count)) => Ok(Value::Text(first_characters(value.text(), count))),
            Some(Limit::Digits(size)) => {
                let rounded = decimal::round(value.decimal(), size.scale.into(), Rounding::HalfAway)?;
                if rounded.scale() == size.scale && rounded.digits() <= size.precision {
                    return Ok(Value::Decimal(rounded));
                }
                let whole_digits = size.precision - size.scale;
                Err(format!("{value} does not fit {}, which has {whole_digits} digits before the point", self.ty()))
            }
        }
    }
}

pub fn exists(from: Kind, to: Kind) -> bool {
    use Kind::*;
    match (from, to) {
        (Group | List, _) | (_, Group | List) => false,
        (Text, _) | (_, Text) | (Integer, Boolean) | (Boolean, Integer) | (Timestamp | Timestamptz, Time) => true,
        _ => from.steps_to(to).or(to.steps_to(from)).is_some(),
    }
}

/// The caller has seen that the cast [`exists`].
pub fn function(from: Kind, target: Target) -> Function {
    if from == target.kind {
        return node::function(move |v, _| target.fit(v[0]));
    }
    node::function(move |v, context| match (v[0], target.limit) {
        // Its 15 digits would need more than 38 places, but the size asks for rounding anyway.
        (Value::Float(tiny), Some(Limit::Digits(size))) if tiny.abs() < 1e-23 => {
            let places = usize::from(size.scale);
            let rounded = spell::written(context.arena, |out| spell::put(out, format_args!("{tiny:.places$}")));
            target.fit(parse(rounded, Kind::Decimal, context)?)
        }
        (value, _) => target.fit(change(value, target.kind, context)?),
    })
}

/// A group or a list becomes its JSON.
pub fn nested(ty: Type, target: Target) -> Function {
    node::function(move |v, context| {
        let text = spell::written(context.arena, |out| json::write(&v[0], &ty, out));
        target.fit(if target.kind == Kind::Json { Value::Json(text) } else { Value::Text(text) })
    })
}

/// A decimal that stands where an integer is needed. Nobody asked for rounding.
pub fn whole<'a>(v: &[Value<'a>], _: &Context<'a>) -> Outcome<'a> {
    v[0].decimal().to_i64().map(Value::Integer).ok_or_else(|| format!("expected a whole number, found {}", v[0]))
}

#[inline]
fn change<'a>(value: Value<'a>, to: Kind, context: &Context<'a>) -> Outcome<'a> {
    let too_large = || format!("{value} does not fit an integer, which has 64 bits");
    Ok(match (value, to) {
        (Value::Integer(integer), Kind::Decimal) => Value::Decimal(integer.into()),
        (_, Kind::Text) => Value::Text(spell::text(value, context)),
        (Value::Text(text), _) => return parse(text, to, context),
        (Value::Integer(integer), Kind::Float) => Value::Float(integer as f64),
        (Value::Integer(integer), Kind::Boolean) => Value::Boolean(integer != 0),
        (Value::Boolean(boolean), Kind::Integer) => Value::Integer(boolean.into()),
        (Value::Decimal(decimal), Kind::Float) => Value::Float(decimal.to_f64()),
        (Value::Decimal(decimal), Kind::Integer) => {
            Value::Integer(decimal::round(decimal, 0, Rounding::HalfAway)?.to_i64().ok_or_else(too_large)?)
        }
        (Value::Float(float), Kind::Integer) => {
            let (rounded, limit) = (float.round_ties_even(), -(i64::MIN as f64));
            Value::Integer((-limit..limit).contains(&rounded).then_some(rounded as i64).ok_or_else(too_large)?)
        }
        (Value::Float(float), Kind::Decimal) => Value::Decimal(float_to_decimal(float, context)?),
        (Value::Date(date), _) => return change(Value::Timestamp(date.to_datetime(Time::midnight())), to, context),
        (Value::Timestamptz(instant), _) => return change(Value::Timestamp(context.zone.local(instant)?), to, context),
        (Value::Timestamp(at), Kind::Date) => Value::Date(at.date()),
        (Value::Timestamp(at), Kind::Time) => Value::Time(at.time()),
        (Value::Timestamp(at), Kind::Timestamptz) => Value::Timestamptz(context.zone.instant(at)?),
        _ => value,
    })
}

/// PostgreSQL keeps the 15 digits that every float holds exactly.
fn float_to_decimal(float: f64, context: &Context) -> Result<Decimal, String> {
    let spelled = spell::written(context.arena, |out| spell::put(out, format_args!("{float:.14e}")));
    let shortest = spelled.split_once('e').and_then(|(digits, exponent)| {
        let digits = digits.trim_end_matches('0');
        spell::written(context.arena, |out| spell::put(out, format_args!("{digits}e{exponent}"))).parse().ok()
    });
    shortest.ok_or_else(|| format!("{} does not fit a decimal, which has {MAX_DIGITS} digits", Value::Float(float)))
}

fn parse<'a>(text: &'a str, to: Kind, context: &Context<'a>) -> Outcome<'a> {
    let trimmed = text.trim_ascii();
    let expected = |what: &str| format!("expected {what}, found {}", quote(text));
    match (to, trimmed.as_bytes()) {
        (Kind::Bytes, _) if !text.contains('\\') => Ok(Value::Bytes(text.as_bytes())),
        (Kind::Group | Kind::List, _) => Err(expected(&format!("a {to}"))),
        _ if text.trim().is_empty() => {
            Err(format!("expected {to}, found blank text, which nullif(trim(x), '') makes null"))
        }
        (Kind::Integer, _) => trimmed.parse().map(Value::Integer).map_err(|_| expected("an integer of 64 bits")),
        (Kind::Float, _)
            if let Ok(float) = trimmed.parse::<f64>()
                && (float.is_normal() || !trimmed.contains(|c| matches!(c, '1'..='9'))) =>
        {
            Ok(Value::Float(float))
        }
        (Kind::Interval, _) => Interval::parse(text)?.value(context.arena),
        (Kind::Timestamptz, bytes) if let Some(local) = iso::parse_timestamp(bytes) => {
            context.zone.instant(local).map(Value::Timestamptz)
        }
        (Kind::Date, &[y0, y1, y2, y3, m0, m1, d0, d1])
            if let Some(date) = iso::parse_date(&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1]) =>
        {
            Ok(Value::Date(date))
        }
        _ => convert(Value::Text(text), &Type::Text, &to.plain_type(), context.arena),
    }
}
