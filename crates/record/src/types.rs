//! Types and schemas, which contain each other.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;

use crate::{MAX_DIGITS, names};

#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(with = "String", inline, description = "A field's type.", extend("examples" = NAMED.map(|(name, _)| name)))]
pub enum Type {
    Text,
    /// 64 bits, signed.
    Integer,
    /// Without a size, any number of up to 38 digits.
    Decimal(Option<DecimalSize>),
    Float,
    Boolean,
    Date,
    Time,
    Timestamp,
    Timestamptz,
    Bytes,
    /// A JSON document of any shape, kept as its text.
    Json,
    Group(Schema),
    List(Box<Type>),
    /// Every value is null, so nothing shows a type. It is inferred and never declared, and is stored as text.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecimalSize {
    pub precision: u8,
    pub scale: u8,
}

const NAMED: [(&str, Type); 11] = [
    ("text", Type::Text),
    ("integer", Type::Integer),
    ("decimal", Type::Decimal(None)),
    ("float", Type::Float),
    ("boolean", Type::Boolean),
    ("date", Type::Date),
    ("time", Type::Time),
    ("timestamp", Type::Timestamp),
    ("timestamptz", Type::Timestamptz),
    ("bytes", Type::Bytes),
    ("json", Type::Json),
];

/// What people who know SQL write, and our word for it.
const SQL_SPELLINGS: [(&str, &str); 10] = [
    ("varchar", "text"),
    ("char", "text"),
    ("string", "text"),
    ("int", "integer"),
    ("bigint", "integer"),
    ("numeric", "decimal"),
    ("number", "decimal"),
    ("double", "float"),
    ("bool", "boolean"),
    ("datetime", "timestamp"),
];

impl Type {
    /// A sized decimal, or an unsized one where the size is past our 38 digits.
    pub fn decimal(precision: u32, scale: u32) -> Type {
        let sized = (1..=u32::from(MAX_DIGITS)).contains(&precision) && scale <= precision;
        Type::Decimal(sized.then_some(DecimalSize { precision: precision as u8, scale: scale as u8 }))
    }

    #[inline]
    pub fn is_number(&self) -> bool {
        matches!(self, Type::Integer | Type::Decimal(_) | Type::Float)
    }

    #[inline]
    pub fn is_nested(&self) -> bool {
        matches!(self, Type::Group(_) | Type::List(_))
    }

    /// Whether it is unknown, or has a field or an item that is.
    pub fn has_unknown(&self) -> bool {
        match self {
            Type::Group(schema) => schema.fields.iter().any(|field| field.ty.has_unknown()),
            Type::List(item) => item.has_unknown(),
            ty => *ty == Type::Unknown,
        }
    }

    /// The same type with `to` in place of `from`, at any depth.
    pub fn replacing(&self, from: &Type, to: &Type) -> Type {
        match self {
            Type::Group(schema) => {
                Type::Group(schema.fields.iter().map(|it| Field::new(&it.name, it.ty.replacing(from, to))).collect())
            }
            Type::List(item) => Type::List(Box::new(item.replacing(from, to))),
            ty => if ty == from { to } else { ty }.clone(),
        }
    }

    /// Whether any value of this type could be [converted](crate::convert) to `target`. Asked before the first row.
    pub fn converts_to(&self, target: &Type) -> bool {
        match (self, target) {
            (Type::Unknown, _) | (_, Type::Text | Type::Json | Type::Unknown) => true,
            (Type::List(item), Type::List(target_item)) => item.converts_to(target_item),
            (Type::Text, target) => !matches!(target, Type::Group(_)),
            (Type::Json, Type::List(_)) => true,
            (Type::Integer, Type::Boolean) | (Type::Boolean, Type::Integer) => true,
            (Type::Date, Type::Timestamp) | (Type::Timestamp, Type::Date) => true,
            (from, to) => from == to || from.is_number() && to.is_number(),
        }
    }

    /// The narrowest type that holds the values of both.
    pub fn widen(&self, other: &Type) -> Type {
        match (self, other) {
            (left, right) if left == right => left.clone(),
            (Type::Unknown, known) | (known, Type::Unknown) => known.clone(),
            (Type::Integer | Type::Decimal(_), Type::Integer | Type::Decimal(_)) => Type::Decimal(None),
            (Type::Date, Type::Timestamp) | (Type::Timestamp, Type::Date) => Type::Timestamp,
            (Type::List(left), Type::List(right)) => Type::List(Box::new(left.widen(right))),
            (Type::Json | Type::Group(_) | Type::List(_), _) | (_, Type::Json | Type::Group(_) | Type::List(_)) => {
                Type::Json
            }
            _ => Type::Text,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Decimal(Some(size)) => write!(f, "decimal({},{})", size.precision, size.scale),
            Type::Group(_) => f.write_str("group"),
            Type::Unknown => f.write_str("unknown"),
            Type::List(item) => write!(f, "list({item})"),
            simple => f.write_str(NAMED.iter().find(|(_, ty)| ty == simple).map_or("", |(name, _)| name)),
        }
    }
}

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Type, String> {
        let text = text.trim().to_ascii_lowercase();
        let (name, rest) = text.split_once('(').map_or((text.as_str(), None), |(name, rest)| (name.trim(), Some(rest)));
        let Some(rest) = rest else {
            return NAMED.into_iter().find(|(known, _)| *known == name).map(|(_, ty)| ty).ok_or_else(|| unknown(name));
        };
        let Some(inside) = rest.strip_suffix(')') else {
            return Err(format!(
                "`{text}` has no closing bracket: inside YAML's braces a comma ends the value, \
                 so put the type in quotes, as in \"decimal(11,2)\""
            ));
        };
        match name {
            "list" if inside.matches('(').count() < 16 => Ok(Type::List(Box::new(inside.parse()?))),
            "decimal" => {
                let (precision, scale) = inside.split_once(',').unwrap_or((inside, "0"));
                match precision.trim().parse().ok().zip(scale.trim().parse().ok()).map(|(p, s)| Type::decimal(p, s)) {
                    Some(sized @ Type::Decimal(Some(_))) => Ok(sized),
                    _ => {
                        Err(format!("expected decimal(p,s) with p from 1 to {MAX_DIGITS} and s up to p, found {text}"))
                    }
                }
            }
            _ if NAMED.iter().any(|(known, _)| *known == name) => Err(format!("`{name}` takes no size")),
            _ => Err(unknown(name)),
        }
    }
}

fn unknown(name: &str) -> String {
    let known = NAMED.map(|(name, _)| name);
    let meant = SQL_SPELLINGS.iter().find(|(sql, _)| *sql == name).map(|(_, ours)| *ours);
    match meant.or_else(|| names::nearest(name, known)) {
        Some(meant) => format!("unknown type `{name}`: did you mean `{meant}`?"),
        None => format!("unknown type `{name}`: the types are {}", known.join(", ")),
    }
}

impl<'de> serde::Deserialize<'de> for Type {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Type, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub ty: Type,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Field {
        Field { name: name.into(), ty }
    }
}

/// The fields of a record or a group, in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema {
    pub fields: Vec<Field>,
}

impl Schema {
    #[inline]
    pub fn len(&self) -> usize {
        self.fields.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.fields.iter().map(|field| field.name.as_str())
    }

    /// See [`names::find`].
    pub fn find(&self, name: &str) -> Option<usize> {
        names::find(name, self.names())
    }

    /// The field at a path of indexes through groups.
    pub fn field_at(&self, path: &[usize]) -> &Field {
        path[1..].iter().fold(&self.fields[path[0]], |field, &index| match &field.ty {
            Type::Group(inner) => &inner.fields[index],
            _ => field,
        })
    }
}

impl FromIterator<Field> for Schema {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Schema {
        Schema { fields: fields.into_iter().collect() }
    }
}
