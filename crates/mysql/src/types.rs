//! What each column type really holds, and which type a new column gets.

use std::sync::Arc;

use dayend_port::{Column, Limits};
use dayend_record::{Field, Type};
use jiff::civil::{DateTime, date};

use crate::charset::Repertoire;
use crate::session::Server;

/// The longest text or bytes in a key that Dayend creates. Three such texts fill InnoDB's 3,072 bytes.
const KEY_LENGTH: usize = 255;

/// Where the server has no type that keeps all of our values, a column's comment says what it holds.
const MARKS: [(&str, &[&str], Type); 3] = [
    ("dayend:timestamptz", &["datetime"], Type::Timestamptz),
    ("dayend:decimal", &["varchar"], Type::Decimal(None)),
    ("dayend:json", &["longtext", "varchar"], Type::Json),
];

/// A column as `information_schema` has it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Declared {
    pub name: String,
    /// Such as `int`.
    pub family: String,
    /// Such as `int(10) unsigned`.
    pub full: String,
    pub characters: Option<u64>,
    pub bytes: Option<u64>,
    pub charset: Option<String>,
    pub comment: String,
    pub nullable: bool,
    pub has_default: bool,
    pub extra: String,
}

/// What a column would change or refuse, beyond what its [`Limits`] can say.
#[derive(Clone, Debug, Default)]
pub(crate) enum Quirk {
    #[default]
    None,
    /// `tinyint(1)`, which takes small integers as well as booleans.
    Flag,
    Unsigned,
    Unsigned64,
    Year,
    /// `float(m,d)` and `double(m,d)`.
    FixedPlaces(i32),
    /// `char(n)`.
    DropsTrailingSpaces,
    /// `binary(n)`.
    ExactLength(usize),
    Enum(Vec<String>),
    Set(Vec<String>),
    /// `timestamp`, up to this instant.
    EpochUntil(DateTime),
    /// A decimal in a text column. In a key, 1.0 and 1.00 must be one value.
    SpelledDecimal {
        in_key: bool,
    },
    /// MySQL's `json`, which keeps the parsed document and not its text.
    ParsedJson,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Storage {
    pub quirk: Quirk,
    /// The server would put the next number or the time of day in a null's place.
    pub replaces_null: bool,
    /// `None` for a character set that has every character.
    pub repertoire: Option<Arc<Repertoire>>,
}

impl Declared {
    pub fn marked_type(&self) -> Option<Type> {
        let applies = |mark: &str, families: &[&str]| self.comment.contains(mark) && families.contains(&&*self.family);
        MARKS.into_iter().find(|(mark, families, _)| applies(mark, families)).map(|(_, _, ty)| ty)
    }

    /// The numbers in the brackets.
    fn sizes(&self) -> (Option<u32>, Option<u32>) {
        let mut sizes = self.full.split(['(', ',', ')']).skip(1).map(|size| size.parse().ok());
        (sizes.next().flatten(), sizes.next().flatten())
    }

    pub fn resolve(&self, server: Server) -> (Type, Limits, Quirk) {
        let (unsigned, (size, places)) = (self.full.contains(" unsigned"), self.sizes());
        let none = Limits::default;
        let between = |least, most| (Type::Integer, Limits { integers: Some((least, most)), ..none() }, Quirk::None);
        let integer = |bits: u32| match unsigned {
            true => between(0, i64::MAX >> (63 - bits)),
            false => between(i64::MIN >> (64 - bits), i64::MAX >> (64 - bits)),
        };
        let unsigned_64 = (Type::decimal(20, 0), none(), Quirk::Unsigned64);
        let sign = if unsigned { Quirk::Unsigned } else { Quirk::None };
        let seconds = Limits { second_digits: Some(size.unwrap_or(0)), ..none() };
        let length = |length: Option<u64>| length.and_then(|length| usize::try_from(length).ok());
        let (characters, bytes) = (length(self.characters), length(self.bytes));
        let (ty, limits, quirk) = match self.family.as_str() {
            "tinyint" if self.full == "tinyint(1)" => (Type::Boolean, none(), Quirk::Flag),
            "tinyint" => integer(8),
            "smallint" => integer(16),
            "mediumint" => integer(24),
            "int" => integer(32),
            "bigint" if unsigned => unsigned_64,
            "bigint" => integer(64),
            "bit" => match size.unwrap_or(1) {
                1 => (Type::Boolean, none(), Quirk::None),
                bits @ ..64 => between(0, i64::MAX >> (63 - bits)),
                _ => unsigned_64,
            },
            "year" if size == Some(2) => between(1970, 2069),
            "year" => (Type::Integer, none(), Quirk::Year),
            "decimal" => {
                let ty = Type::decimal(size.unwrap_or(10), places.unwrap_or(0));
                let decimal_places = (ty == Type::Decimal(None)).then_some(places.unwrap_or(0) as i32);
                (ty, Limits { decimal_places, ..none() }, sign)
            }
            "float" | "double" => {
                let quirk = places.map_or(sign, |places| Quirk::FixedPlaces(places as i32));
                (Type::Float, Limits { single_precision: self.family == "float", ..none() }, quirk)
            }
            "date" => (Type::Date, none(), Quirk::None),
            "time" => (Type::Time, seconds, Quirk::None),
            "datetime" => (Type::Timestamp, seconds, Quirk::None),
            "timestamp" => (Type::Timestamptz, seconds, Quirk::EpochUntil(last_timestamp(server))),
            "char" => (Type::Text, Limits { characters, ..none() }, Quirk::DropsTrailingSpaces),
            "varchar" => (Type::Text, Limits { characters, ..none() }, Quirk::None),
            // These are sized in bytes of their own character set. Where that is not ours, the server has the last
            // word.
            "tinytext" | "text" | "mediumtext" | "longtext" => {
                let is_utf8 = self.charset.as_ref().is_some_and(|charset| charset.starts_with("utf8"));
                (Type::Text, Limits { characters: bytes, bytes: bytes.filter(|_| is_utf8), ..none() }, Quirk::None)
            }
            "binary" => (Type::Bytes, none(), Quirk::ExactLength(bytes.unwrap_or(1))),
            "enum" => (Type::Text, none(), Quirk::Enum(members(&self.full))),
            "set" => (Type::Text, none(), Quirk::Set(members(&self.full))),
            "json" => (Type::Json, none(), Quirk::ParsedJson),
            "uuid" | "inet4" | "inet6" => (Type::Text, none(), Quirk::None),
            _ if self.charset.is_some() => (Type::Text, none(), Quirk::None),
            // Blobs, and geometries and vectors in the server's own form.
            _ => (Type::Bytes, Limits { bytes, ..none() }, Quirk::None),
        };
        match self.marked_type() {
            Some(ty @ Type::Decimal(_)) => (ty, limits, Quirk::SpelledDecimal { in_key: false }),
            marked => (marked.unwrap_or(ty), limits, quirk),
        }
    }
}

fn last_timestamp(server: Server) -> DateTime {
    if server.is_mariadb_from(11, 5) {
        date(2106, 2, 7).at(6, 28, 15, 999_999_000)
    } else {
        date(2038, 1, 19).at(3, 14, 7, 999_999_000)
    }
}

/// The texts in `enum('a','it''s')`.
fn members(full: &str) -> Vec<String> {
    let (mut members, mut open, mut characters) = (Vec::new(), None::<String>, full.chars().peekable());
    while let Some(character) = characters.next() {
        match (character, &mut open) {
            ('\'', None) => open = Some(String::new()),
            (_, None) => {}
            ('\'', Some(member)) if characters.next_if_eq(&'\'').is_some() => member.push('\''),
            ('\'', Some(_)) => members.extend(open.take()),
            ('\\', Some(member)) => member.extend(characters.next().map(|escaped| match escaped {
                '0' => '\0',
                'n' => '\n',
                'r' => '\r',
                other => other,
            })),
            (character, Some(member)) => member.push(character),
        }
    }
    members
}

/// The column that Dayend would create. Its `native` is what goes after the name in `create table`.
pub(crate) fn planned(field: &Field, in_key: bool, server: Server) -> Column {
    let most_places = if server.is_mariadb { 38 } else { 30 };
    let collation = if server.is_mariadb { "utf8mb4_nopad_bin" } else { "utf8mb4_0900_bin" };
    let exact = |family: &str| format!("{family} character set utf8mb4 collate {collation}");
    let text = || if in_key { exact(&format!("varchar({KEY_LENGTH})")) } else { exact("longtext") };
    let (ty, native) = match &field.ty {
        Type::Decimal(Some(size)) if size.scale <= most_places => (field.ty.clone(), field.ty.to_string()),
        // 38 digits on either side of the point are more than the server's 65.
        Type::Decimal(_) => (Type::Decimal(None), exact("varchar(41)")),
        Type::Json | Type::Group(_) | Type::List(_) => (Type::Json, text()),
        Type::Text | Type::Unknown => (Type::Text, text()),
        Type::Bytes if in_key => (Type::Bytes, format!("varbinary({KEY_LENGTH})")),
        Type::Bytes => (Type::Bytes, "longblob".to_owned()),
        Type::Integer => (Type::Integer, "bigint".to_owned()),
        Type::Float => (Type::Float, "double".to_owned()),
        Type::Boolean => (Type::Boolean, "tinyint(1)".to_owned()),
        Type::Date => (Type::Date, "date".to_owned()),
        Type::Time => (Type::Time, "time(6)".to_owned()),
        // The server's `timestamp` ends in 2038.
        Type::Timestamp | Type::Timestamptz => (field.ty.clone(), "datetime(6)".to_owned()),
    };
    let mark = MARKS.iter().find(|(_, _, marked)| *marked == ty).map(|(mark, ..)| format!(" comment '{mark}'"));
    let limits = match ty {
        Type::Text => Limits { characters: in_key.then_some(KEY_LENGTH), ..Limits::default() },
        Type::Bytes => Limits { bytes: in_key.then_some(KEY_LENGTH), ..Limits::default() },
        Type::Time | Type::Timestamp | Type::Timestamptz => Limits { second_digits: Some(6), ..Limits::default() },
        _ => Limits::default(),
    };
    Column { limits, ..Column::plain(&field.name, Some(ty), native + &mark.unwrap_or_default()) }
}
