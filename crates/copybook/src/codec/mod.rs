//! One elementary item's bytes, to and from a value.

mod edited;
mod float;
mod number;
mod page;
mod tables;

use dayend_record::{Arena, Decimal, Result, Type, Value, quote};

pub use edited::Edited;
pub use number::{Number, Storage};
pub use page::CodePage;

use crate::{Endian, Floats, Signs};

/// The habits of the machine that a file comes from or goes to.
#[derive(Clone, Debug)]
pub struct Dialect {
    pub page: CodePage,
    pub floats: Floats,
    pub native_endian: Endian,
    pub signs: Signs,
}

#[derive(Clone, Debug)]
pub struct Scalar {
    pub size: usize,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Text {
        justified: bool,
        edited: bool,
    },
    /// UTF-16, big end first.
    National {
        justified: bool,
    },
    Number(Number),
    Edited(Box<Edited>),
    Float,
    Bytes,
}

impl Scalar {
    pub fn text(size: usize) -> Scalar {
        Scalar { size, kind: Kind::Text { justified: false, edited: false } }
    }

    pub fn ty(&self) -> Type {
        match &self.kind {
            Kind::Text { .. } | Kind::National { .. } => Type::Text,
            Kind::Number(number) => number.ty(),
            Kind::Edited(edited) => edited.number.ty(),
            Kind::Float => Type::Float,
            Kind::Bytes => Type::Bytes,
        }
    }

    /// Whether every byte is a character of the code page, so that a text transfer does no harm.
    pub fn is_characters(&self) -> bool {
        matches!(
            self.kind,
            Kind::Text { .. } | Kind::Edited(_) | Kind::Number(Number { storage: Storage::Zoned { .. }, .. })
        )
    }

    /// Decodes everyday text and numbers, and says whether it did. The rest is for [`decode`](Self::decode).
    // Each arm stores its own value: returning one would go through the stack, which takes a third of the time.
    #[inline(always)]
    pub fn decode_quickly<'a>(&self, bytes: &[u8], page: &CodePage, arena: &'a Arena, slot: &mut Value<'a>) -> bool {
        match &self.kind {
            Kind::Text { justified: false, .. } => {
                page.decode(page.trim(bytes), arena).map(|text| *slot = Value::Text(text)).is_some()
            }
            Kind::Number(number) => number.decode_quickly(bytes, page, slot),
            _ => false,
        }
    }

    /// `None` if the bytes are not valid.
    pub fn decode<'a>(&self, bytes: &[u8], dialect: &Dialect, arena: &'a Arena) -> Option<Value<'a>> {
        let unpadded = |text: &'a str, justified| {
            let text = text.trim_end_matches([' ', '\0']);
            Value::Text(if justified { text.trim_start_matches(' ') } else { text })
        };
        match &self.kind {
            Kind::Text { justified, .. } => Some(unpadded(dialect.page.decode(bytes, arena)?, *justified)),
            Kind::National { justified } => {
                let units = bytes.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair));
                let text: String = char::decode_utf16(units).collect::<Result<_, _>>().ok()?;
                Some(unpadded(arena.alloc_str(&text), *justified))
            }
            Kind::Number(number) => number.decode(bytes, dialect),
            Kind::Edited(edited) => edited.decode(bytes, &dialect.page),
            Kind::Float => Some(Value::Float(float::decode(bytes, dialect))),
            Kind::Bytes => Some(Value::Bytes(arena.alloc_slice_copy(bytes))),
        }
    }

    /// The number in these bytes, if this is a numeric item and they hold one.
    pub fn number(&self, bytes: &[u8], dialect: &Dialect) -> Option<Decimal> {
        let value = match &self.kind {
            Kind::Number(number) => number.decode(bytes, dialect),
            Kind::Edited(edited) => edited.decode(bytes, &dialect.page),
            _ => None,
        };
        match value? {
            Value::Integer(integer) => Some(integer.into()),
            Value::Decimal(decimal) => Some(decimal),
            _ => None,
        }
    }

    /// What valid bytes would be, for a message.
    pub fn expected(&self, dialect: &Dialect) -> String {
        match &self.kind {
            Kind::Number(Number { storage: Storage::Zoned { .. }, .. }) => "a zoned number".into(),
            Kind::Number(Number { storage: Storage::Binary { .. }, .. }) => format!("a binary {}", self.ty()),
            Kind::Number(_) => "a packed number".into(),
            Kind::Edited(_) => "an edited number".into(),
            Kind::National { .. } => "UTF-16 text".into(),
            _ => format!("{} text", dialect.page.name),
        }
    }

    /// The type that [`encode`](Self::encode) takes.
    pub fn written_type(&self) -> Type {
        match self.kind {
            Kind::Number(_) | Kind::Edited(_) => Type::Decimal(None),
            _ => self.ty(),
        }
    }

    /// Fills `out`, or says why the value does not fit. Null is spaces or zero.
    #[inline]
    pub fn encode(&self, value: Value, dialect: &Dialect, out: &mut [u8]) -> Result<(), String> {
        let decimal = if let Value::Decimal(decimal) = value { decimal } else { Decimal::ZERO };
        let text = if let Value::Text(text) = value { text.trim_end_matches(' ') } else { "" };
        let too_long = |room: usize| format!("expected at most {room} characters, found {}", quote(text));
        match &self.kind {
            Kind::Number(number) => number.encode(decimal, dialect, out)?,
            Kind::Edited(edited) => edited.encode(decimal, &dialect.page, out)?,
            Kind::Float => float::encode(if let Value::Float(float) = value { float } else { 0.0 }, dialect, out)?,
            Kind::Text { justified, .. } => {
                let spare = out.len().checked_sub(text.chars().count()).ok_or_else(|| too_long(out.len()))?;
                out.fill(dialect.page.space);
                dialect.page.encode(text, &mut out[if *justified { spare } else { 0 }..])?;
            }
            Kind::National { justified } => {
                let pairs = out.as_chunks_mut().0;
                let spare =
                    pairs.len().checked_sub(text.encode_utf16().count()).ok_or_else(|| too_long(pairs.len()))?;
                pairs.fill([0, b' ']);
                let places = pairs.iter_mut().skip(if *justified { spare } else { 0 });
                places.zip(text.encode_utf16()).for_each(|(pair, unit)| *pair = unit.to_be_bytes());
            }
            Kind::Bytes => match value {
                Value::Bytes(bytes) if bytes.len() == out.len() => out.copy_from_slice(bytes),
                Value::Null => out.fill(0),
                _ => return Err(format!("expected {} bytes, found {value}", out.len())),
            },
        }
        Ok(())
    }
}

/// Bytes for a message: in hex, and as text too where they are that.
pub fn show(bytes: &[u8], page: &CodePage) -> String {
    const MOST_SHOWN: usize = 40;
    let shown = &bytes[..bytes.len().min(MOST_SHOWN)];
    let hex = hex::encode_upper(shown) + if bytes.len() > MOST_SHOWN { "..." } else { "" };
    let printable = |&byte: &u8| page.character(byte).filter(|character| matches!(character, ' '..='~'));
    match shown.iter().map(printable).collect::<Option<String>>() {
        Some(text) => format!("hex {hex} ({text:?})"),
        None => format!("hex {hex}"),
    }
}
