use std::fmt;

use dayend_record::Type;

/// A type without its details, as operators and functions see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Integer,
    Decimal,
    Float,
    Boolean,
    Date,
    Time,
    Timestamp,
    Timestamptz,
    Bytes,
    Json,
    Group,
    List,
    /// Exists only inside an expression: no field can hold one.
    Interval,
    /// A quoted literal, `null` or a field with no values, which takes the type that its place asks for.
    Untyped,
}

impl Kind {
    pub fn of(ty: &Type) -> Kind {
        match ty {
            Type::Text => Kind::Text,
            Type::Integer => Kind::Integer,
            Type::Decimal(_) => Kind::Decimal,
            Type::Float => Kind::Float,
            Type::Boolean => Kind::Boolean,
            Type::Date => Kind::Date,
            Type::Time => Kind::Time,
            Type::Timestamp => Kind::Timestamp,
            Type::Timestamptz => Kind::Timestamptz,
            Type::Bytes => Kind::Bytes,
            Type::Json => Kind::Json,
            Type::Group(_) => Kind::Group,
            Type::List(_) => Kind::List,
            Type::Unknown => Kind::Untyped,
        }
    }

    /// The field type of a value about which nothing more is known.
    pub fn plain_type(self) -> Type {
        match self {
            Kind::Text | Kind::Untyped | Kind::Interval => Type::Text,
            Kind::Integer => Type::Integer,
            Kind::Decimal => Type::Decimal(None),
            Kind::Float => Type::Float,
            Kind::Boolean => Type::Boolean,
            Kind::Date => Type::Date,
            Kind::Time => Type::Time,
            Kind::Timestamp => Type::Timestamp,
            Kind::Timestamptz => Type::Timestamptz,
            Kind::Bytes => Type::Bytes,
            Kind::Json | Kind::Group | Kind::List => Type::Json,
        }
    }

    /// How many steps of widening lead to `target`, if it can be reached without a cast.
    pub fn steps_to(self, target: Kind) -> Option<u32> {
        use Kind::*;
        match (self, target) {
            _ if self == target => Some(0),
            (Integer, Decimal) | (Decimal, Float) | (Date, Timestamp) | (Timestamp, Timestamptz) => Some(1),
            (Integer, Float) | (Date, Timestamptz) => Some(2),
            _ => None,
        }
    }

    pub fn is_ordered(self) -> bool {
        !matches!(self, Kind::Json | Kind::Group | Kind::List)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Kind::Group => f.write_str("group"),
            Kind::List => f.write_str("list"),
            Kind::Interval => f.write_str("interval"),
            _ => self.plain_type().fmt(f),
        }
    }
}
