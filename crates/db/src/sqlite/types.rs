//! What a column's declared type means, to SQLite and to the person who declared it.

use dayend_port::{Column, Dialect};
use dayend_record::Type;

/// A float keeps this many decimal digits, and SQLite keeps a decimal as a float.
pub(super) const FLOAT_DIGITS: u8 = 15;

/// What SQLite does to a value on its way into a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Affinity {
    Integer,
    Text,
    None,
    Real,
    Numeric,
}

/// SQLite's own rules, in their order.
pub(super) fn affinity(declared: &str) -> Affinity {
    let declared = declared.to_ascii_uppercase();
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    match () {
        () if has(&["INT"]) => Affinity::Integer,
        () if has(&["CHAR", "CLOB", "TEXT"]) => Affinity::Text,
        () if has(&["BLOB"]) || declared.is_empty() => Affinity::None,
        () if has(&["REAL", "FLOA", "DOUB"]) => Affinity::Real,
        () => Affinity::Numeric,
    }
}

/// `None` where the declaration says nothing that we understand.
pub(super) fn declared_type(declared: &str) -> Option<Type> {
    let lower = declared.to_ascii_lowercase();
    let (name, size) = lower.split_once('(').map_or((lower.trim(), None), |(name, size)| (name.trim(), Some(size)));
    Some(match (name, affinity(declared)) {
        ("numeric" | "decimal" | "dec" | "number" | "money", _) => {
            size.and_then(|size| format!("decimal({size}").parse().ok()).unwrap_or(Type::Decimal(None))
        }
        ("boolean" | "bool", _) => Type::Boolean,
        ("date", _) => Type::Date,
        ("time", _) => Type::Time,
        ("datetime" | "timestamp" | "timestamp without time zone", _) => Type::Timestamp,
        ("timestamptz" | "timestamp with time zone", _) => Type::Timestamptz,
        ("json" | "jsonb", _) => Type::Json,
        ("string" | "uuid" | "guid" | "interval" | "point", _) | (_, Affinity::Text) => Type::Text,
        (_, Affinity::Integer) => Type::Integer,
        (_, Affinity::Real) => Type::Float,
        (_, Affinity::None | Affinity::Numeric) => return None,
    })
}

/// `definition` is the table's `create` statement.
pub(super) fn column(name: &str, declared: &str, definition: &str) -> Column {
    let is_marked = |ty: &Type| definition.contains(&format!("{} {}", Dialect::Sqlite.quote(name), marked_text(ty)));
    let marked = [Type::Decimal(None), Type::Json].into_iter().find(is_marked);
    Column::plain(name, marked.or_else(|| declared_type(declared)), declared.to_owned())
}

/// SQLite keeps comments, so the next load reads the field as this one did.
fn marked_text(ty: &Type) -> String {
    format!("TEXT /* {ty} */")
}

pub(super) fn created_name(ty: &Type) -> String {
    match ty {
        Type::Decimal(Some(size)) if size.precision > FLOAT_DIGITS => return marked_text(&Type::Decimal(None)),
        Type::Decimal(Some(size)) => return format!("NUMERIC({},{})", size.precision, size.scale),
        Type::Decimal(None) => "NUMERIC",
        Type::Integer => "INTEGER",
        Type::Float => "REAL",
        Type::Boolean => "BOOLEAN",
        Type::Date => "DATE",
        Type::Time => "TIME",
        Type::Timestamp => "TIMESTAMP",
        Type::Timestamptz => "TIMESTAMPTZ",
        Type::Bytes => "BLOB",
        Type::Json | Type::Group(_) | Type::List(_) => return marked_text(&Type::Json),
        Type::Text | Type::Unknown => "TEXT",
    }
    .to_owned()
}
