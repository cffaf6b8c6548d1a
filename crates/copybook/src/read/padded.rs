//! Text items with their padding, as a sort compares them.

use dayend_record::{Arena, Row, Value};

use super::Format;
use super::decode::Cursor;
use super::plan::{Leaf, Shape};
use crate::codec::Kind;

/// A text item that is also given with its padding.
pub struct Padded {
    pub slot: usize,
    pub record_type: usize,
    pub leaf: Leaf,
}

impl Padded {
    #[inline]
    pub(super) fn read<'a>(&self, format: &Format, record: &[u8], row: &mut Row<'a>, arena: &'a Arena) {
        if row.record_type != self.record_type {
            return;
        }
        let Some(place) = format.place(&format.plan.shapes[self.record_type], &self.leaf, record) else { return };
        // A line may have lost the spaces at its end.
        let bytes = &record[place.min(record.len())..(place + self.leaf.scalar.size).min(record.len())];
        row.values[self.slot] = match self.leaf.scalar.kind {
            Kind::National { .. } => {
                let units = bytes.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair));
                let text = char::decode_utf16(units).map_while(Result::ok);
                Value::Bytes(bumpalo::collections::String::from_iter_in(text, arena).into_bump_str().as_bytes())
            }
            _ => format.dialect.page.decode(bytes, arena).map_or(Value::Null, Value::Text),
        };
    }
}

impl Format {
    /// Where an item begins in this record.
    #[inline]
    pub(super) fn place(&self, shape: &Shape, leaf: &Leaf, record: &[u8]) -> Option<usize> {
        match shape.counters {
            0 => Some(leaf.offset),
            _ => Cursor::new(shape, record, &self.dialect).seek(&shape.steps, leaf),
        }
    }
}
