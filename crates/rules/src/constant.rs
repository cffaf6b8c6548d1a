use dayend_record::{Arena, Value, pack};

/// A value that owns its data, and so outlives every batch.
#[derive(Clone, Debug)]
pub enum Constant {
    Plain(Value<'static>),
    Text(Box<str>),
    Packed(Box<[u8]>),
}

impl Constant {
    pub const NULL: Constant = Constant::Plain(Value::Null);

    pub fn new(value: Value) -> Constant {
        Constant::Plain(match value {
            Value::Null => Value::Null,
            Value::Integer(integer) => Value::Integer(integer),
            Value::Decimal(decimal) => Value::Decimal(decimal),
            Value::Float(float) => Value::Float(float),
            Value::Boolean(boolean) => Value::Boolean(boolean),
            Value::Date(date) => Value::Date(date),
            Value::Time(time) => Value::Time(time),
            Value::Timestamp(at) => Value::Timestamp(at),
            Value::Timestamptz(at) => Value::Timestamptz(at),
            Value::Text(text) => return Constant::Text(text.into()),
            Value::Bytes(_) | Value::Json(_) | Value::Group(_) | Value::List(_) => {
                let mut packed = Vec::new();
                pack::write(&value, &mut packed);
                return Constant::Packed(packed.into());
            }
        })
    }

    #[inline]
    pub fn get<'a>(&'a self, arena: &'a Arena) -> Value<'a> {
        match self {
            Constant::Plain(value) => *value,
            Constant::Text(text) => Value::Text(text),
            Constant::Packed(packed) => unpack(packed, arena),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Constant::Plain(Value::Null))
    }
}

#[inline(never)]
fn unpack<'a>(mut packed: &'a [u8], arena: &'a Arena) -> Value<'a> {
    pack::read(&mut packed, arena).expect("these bytes came from pack::write")
}
