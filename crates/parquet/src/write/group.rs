//! A row group's records, taken apart into columns.

use dayend_record::{Decimal, Value};
use jiff::SignedDuration;
use jiff::civil::Time;
use parquet::basic::{LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};

use super::plan::{Node, Shape};
use crate::{DAY_SECONDS, EPOCH};

/// Two row groups are in memory at once.
const GROUP_RECORDS: usize = 128 << 10;
const GROUP_BYTES: usize = 20 << 20;
/// A value's number or its end, and its definition level.
const ENTRY_BYTES: usize = 10;

pub struct Column {
    pub described: ColumnDescPtr,
    pub definitions: Vec<i16>,
    /// Empty in a column that is in no list.
    pub repetitions: Vec<i16>,
    /// For each value that is not null: itself, a float's bits, or where it ends in `bytes`.
    pub numbers: Vec<i64>,
    pub bytes: Vec<u8>,
    scale: u8,
    precision: u8,
    is_wide: bool,
    is_in_list: bool,
    in_nanoseconds: bool,
}

impl Column {
    fn new(described: &ColumnDescPtr) -> Column {
        let unit = match described.logical_type_ref() {
            Some(LogicalType::Time(time) | LogicalType::Timestamp(time)) => Some(time.unit),
            _ => None,
        };
        Column {
            described: described.clone(),
            definitions: Vec::new(),
            repetitions: Vec::new(),
            numbers: Vec::new(),
            bytes: Vec::new(),
            scale: described.type_scale().max(0) as u8,
            precision: described.type_precision().max(0) as u8,
            is_wide: described.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY,
            is_in_list: described.max_rep_level() > 0,
            in_nanoseconds: unit == Some(TimeUnit::NANOS),
        }
    }

    #[inline(always)]
    fn push_levels(&mut self, at: Levels) {
        self.definitions.push(at.definition);
        if self.is_in_list {
            self.repetitions.push(at.repetition);
        }
    }

    /// Gives the bytes that it took beyond its entry. `None` for a value that the column's type would bend.
    #[inline(always)]
    fn push(&mut self, value: &Value) -> Option<usize> {
        let number = match *value {
            Value::Text(text) | Value::Json(text) => return Some(self.push_bytes(text.as_bytes())),
            Value::Bytes(bytes) => return Some(self.push_bytes(bytes)),
            Value::Integer(integer) if self.precision == 0 => integer,
            Value::Integer(integer) => return self.push_decimal(integer.into()),
            Value::Decimal(decimal) => return self.push_decimal(decimal),
            Value::Float(float) => float.to_bits() as i64,
            Value::Boolean(boolean) => boolean.into(),
            Value::Date(date) => date.duration_since(EPOCH.date()).as_secs() / DAY_SECONDS,
            Value::Time(time) => self.count(time.duration_since(Time::midnight()))?,
            Value::Timestamp(at) | Value::Timestamptz(at) => self.count(at.duration_since(EPOCH))?,
            Value::Null | Value::Group(_) | Value::List(_) => return None,
        };
        self.numbers.push(number);
        Some(0)
    }

    #[inline]
    fn push_bytes(&mut self, bytes: &[u8]) -> usize {
        self.bytes.extend_from_slice(bytes);
        self.numbers.push(self.bytes.len() as i64);
        bytes.len()
    }

    #[inline]
    fn push_decimal(&mut self, decimal: Decimal) -> Option<usize> {
        let units = decimal.rescale(self.scale)?.units();
        if units.abs() >= Decimal::power_of_ten(self.precision) {
            return None;
        } else if self.is_wide {
            return Some(self.push_bytes(&units.to_be_bytes()));
        }
        self.numbers.push(units as i64);
        Some(0)
    }

    #[inline]
    fn count(&self, duration: SignedDuration) -> Option<i64> {
        if self.in_nanoseconds {
            return duration.as_nanos().try_into().ok();
        }
        let nanos = i64::from(duration.subsec_nanos());
        (nanos % 1000 == 0).then(|| duration.as_secs() * 1_000_000 + nanos / 1000)
    }
}

#[derive(Clone, Copy, Default)]
struct Levels {
    definition: i16,
    repetition: i16,
    /// How many lists it is in.
    lists: i16,
}

pub struct Group {
    pub columns: Vec<Column>,
    pub records: usize,
    bytes: usize,
}

impl Group {
    pub fn new(schema: &SchemaDescriptor) -> Group {
        Group { columns: schema.columns().iter().map(Column::new).collect(), records: 0, bytes: 0 }
    }

    pub fn is_full(&self) -> bool {
        self.records >= GROUP_RECORDS || self.bytes >= GROUP_BYTES
    }

    /// Keeps the memory for the next records, but for what an unusual stretch of them took.
    pub fn clear(&mut self) {
        fn empty<T>(items: &mut Vec<T>) {
            items.shrink_to(items.len() * 2);
            items.clear();
        }
        (self.records, self.bytes) = (0, 0);
        for column in &mut self.columns {
            empty(&mut column.definitions);
            empty(&mut column.repetitions);
            empty(&mut column.numbers);
            empty(&mut column.bytes);
        }
    }

    /// The error is the field that does not fit.
    #[inline]
    pub fn add<'n>(&mut self, nodes: &'n [Node], values: &[Value]) -> Result<(), &'n Node> {
        self.records += 1;
        for (node, value) in nodes.iter().zip(values) {
            self.add_value(node, value, Levels::default()).ok_or(node)?;
        }
        Ok(())
    }

    /// `at` has the levels of what holds it.
    #[inline(always)]
    fn add_value(&mut self, node: &Node, value: &Value, at: Levels) -> Option<()> {
        let present = Levels { definition: at.definition + 1, ..at };
        if value.is_null() {
            self.add_absence(node, at);
        } else if let Shape::Leaf(_) = node.shape {
            let column = &mut self.columns[node.columns.start];
            column.push_levels(present);
            self.bytes += ENTRY_BYTES + column.push(value)?;
        } else {
            self.add_nested(node, value, present)?;
        }
        Some(())
    }

    fn add_nested(&mut self, node: &Node, value: &Value, at: Levels) -> Option<()> {
        match (&node.shape, value) {
            (Shape::Group(fields), Value::Group(values)) => {
                fields.iter().zip(*values).try_for_each(|(field, value)| self.add_value(field, value, at))?;
            }
            (Shape::List(_), Value::List([])) => self.add_absence(node, at),
            (Shape::List(item), Value::List(items)) => {
                let mut at = Levels { definition: at.definition + 1, lists: at.lists + 1, ..at };
                for value in *items {
                    self.add_value(item, value, at)?;
                    at.repetition = at.lists;
                }
            }
            _ => return None,
        }
        Some(())
    }

    #[inline]
    fn add_absence(&mut self, node: &Node, at: Levels) {
        self.columns[node.columns.clone()].iter_mut().for_each(|column| column.push_levels(at));
        self.bytes += node.columns.len() * size_of::<i16>();
    }
}
