use dayend_record::{Arena, Decimal, Type, Value, convert, quote};

/// A table's column, in Dayend's terms.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    /// `None` for a column that takes any value as it is.
    pub ty: Option<Type>,
    /// For a list, these hold for its items.
    pub limits: Limits,
    /// The database's own name for the type.
    pub native: String,
    /// The database computes it, and takes no value for it.
    pub generated: bool,
    /// Every row that leaves it out would be refused.
    pub required: bool,
    pub not_null: bool,
}

/// Where a column holds less than its [`Type`] does. Databases round or cut many such values without a word.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    pub integers: Option<(i64, i64)>,
    /// For a decimal whose size is past what its type can say. Negative for one that keeps only tens or hundreds.
    pub decimal_places: Option<i32>,
    pub characters: Option<usize>,
    pub bytes: Option<usize>,
    /// Digits after the point of a time's seconds.
    pub second_digits: Option<u32>,
    /// For text that the database reads as a type of its own: says why it would be rounded or guessed at.
    pub literal: Option<Literal>,
    /// A 32-bit float.
    pub single_precision: bool,
}

impl Limits {
    #[inline]
    fn hold_integer(&self, integer: i64) -> bool {
        self.integers.is_none_or(|(least, most)| (least..=most).contains(&integer))
    }

    #[inline]
    fn hold_decimal(&self, decimal: &Decimal) -> bool {
        self.decimal_places.is_none_or(|most| places_needed(*decimal) <= most)
    }

    #[inline]
    fn hold_text(&self, text: &str) -> bool {
        self.characters.is_none_or(|most| text.len() <= most || text.chars().count() <= most)
            && self.bytes.is_none_or(|most| text.len() <= most)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// It keeps this many digits after a point.
    Fraction(usize),
    /// Its bounds are of this type.
    Range(Type),
    /// It drops parts of a value that only the database can tell apart.
    Lossy,
}

impl Literal {
    fn refusal(&self, text: &str, arena: &Arena) -> Option<String> {
        match self {
            Literal::Fraction(most) => {
                let digits = |after: &str| {
                    after.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default().trim_end_matches('0').len()
                };
                text.split('.')
                    .skip(1)
                    .any(|after| digits(after) > *most)
                    .then(|| format!("found {}, which could be rounded", quote(text)))
            }
            Literal::Range(ty) => {
                let bounds = text
                    .split(['[', ']', '(', ')', '{', '}', ',', '"'])
                    .filter(|bound| bound.contains(|c: char| c.is_ascii_digit()));
                bounds.map(|bound| convert(Value::Text(bound), &Type::Text, ty, arena)).find_map(Result::err)
            }
            Literal::Lossy => {
                Some("the column would drop part of some values unseen: make it a plain interval".to_owned())
            }
        }
    }
}

impl Column {
    /// A column with no limits beyond its type's.
    pub fn plain(name: &str, ty: Option<Type>, native: String) -> Column {
        Column {
            name: name.to_owned(),
            ty,
            limits: Limits::default(),
            native,
            generated: false,
            required: false,
            not_null: false,
        }
    }

    /// The value in this column's type, or why the column would not keep it as it is. `from` is the value's type.
    #[inline]
    pub fn fit<'a>(&self, value: Value<'a>, from: &Type, arena: &'a Arena) -> Result<Value<'a>, String> {
        let Some(ty) = &self.ty else { return Ok(value) };
        let value = convert(value, from, ty, arena)?;
        self.within_limits(&value).map(|()| value)
    }

    /// The everyday case of [`fit`](Self::fit), with no copy of the value. `false` leaves the verdict to that.
    #[inline(always)]
    pub(crate) fn takes_as_it_is(&self, value: &Value) -> bool {
        let limits = &self.limits;
        match (value, &self.ty) {
            (Value::Text(text), Some(Type::Text)) => limits.literal.is_none() && limits.hold_text(text),
            (Value::Integer(integer), Some(Type::Integer)) => limits.hold_integer(*integer),
            (Value::Date(_), Some(Type::Date)) => true,
            (Value::Decimal(decimal), Some(Type::Decimal(Some(size)))) => {
                decimal.scale() == size.scale
                    && decimal.units().abs() < Decimal::power_of_ten(size.precision)
                    && limits.hold_decimal(decimal)
            }
            _ => false,
        }
    }

    #[inline]
    fn within_limits(&self, value: &Value) -> Result<(), String> {
        let limits = &self.limits;
        if let (Some(literal), Value::Text(text)) = (&limits.literal, value) {
            return literal.refusal(text, &Arena::new()).map_or(Ok(()), Err);
        }
        let holds_fraction = |nanoseconds: i32| {
            nanoseconds == 0 || limits.second_digits.is_none_or(|digits| nanoseconds % 10i32.pow(9 - digits) == 0)
        };
        let fits = match *value {
            Value::Integer(integer) => limits.hold_integer(integer),
            Value::Decimal(decimal) => limits.hold_decimal(&decimal),
            Value::Text(text) => limits.hold_text(text),
            Value::Bytes(bytes) => limits.bytes.is_none_or(|most| bytes.len() <= most),
            Value::Time(time) => holds_fraction(time.subsec_nanosecond()),
            Value::Timestamp(at) | Value::Timestamptz(at) => holds_fraction(at.subsec_nanosecond()),
            Value::Float(float) => !limits.single_precision || survives_single_precision(float),
            Value::List(items) => return items.iter().try_for_each(|item| self.within_limits(item)),
            _ => true,
        };
        if fits { Ok(()) } else { Err(self.misfit(value)) }
    }

    #[cold]
    fn misfit(&self, value: &Value) -> String {
        let found = match (*value, self.limits.integers) {
            (Value::Integer(_), Some((least, most))) => format!("{value}, which is outside {least} to {most}"),
            (Value::Text(text), _) => {
                format!("{}, which is too long at {} characters", quote(text), text.chars().count())
            }
            (Value::Bytes(bytes), _) => format!("{} bytes, which is too long", bytes.len()),
            _ => format!("{value}, which would be rounded"),
        };
        format!("expected {}, found {found}", self.native)
    }
}

fn places_needed(decimal: Decimal) -> i32 {
    if decimal.units() == 0 {
        return i32::MIN;
    }
    let zeros = (1..decimal.digits()).take_while(|&zeros| decimal.units() % Decimal::power_of_ten(zeros) == 0).count();
    i32::from(decimal.scale()) - zeros as i32
}

/// Either it is a 32-bit float already, or the nearest one prints as the same digits, as 0.1 does.
fn survives_single_precision(float: f64) -> bool {
    let single = float as f32;
    let printed = || format!("{single:e}").parse::<Decimal>().ok();
    f64::from(single) == float
        || float.is_nan()
        || printed().is_some_and(|digits| Some(digits) == Decimal::from_f64(float))
}
