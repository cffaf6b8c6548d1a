//! Notices where a group ends, and a group that comes back after it has ended.

use std::collections::HashSet;

use dayend_record::{Fault, Leaf, Result, Value, json, value_at};

/// For each level, the keys of ended groups are kept up to this much memory: some 200,000 short ones.
const REMEMBERED_BYTES: usize = 16 << 20;
const KEY_OVERHEAD: usize = 64;

#[derive(Default)]
struct Level {
    /// As JSON, which tells null from empty text. Empty before the first record.
    key: Vec<u8>,
    /// Within the open group of the level above.
    ended: HashSet<Vec<u8>>,
    bytes: usize,
}

/// Any order will do, in either direction and any collation, as long as each group's records are together.
pub struct Breaks<'f> {
    fields: &'f [Leaf],
    levels: Vec<Level>,
    key: Vec<u8>,
}

impl<'f> Breaks<'f> {
    pub fn new(fields: &'f [Leaf]) -> Breaks<'f> {
        Breaks { fields, levels: fields.iter().map(|_| Level::default()).collect(), key: Vec::new() }
    }

    /// How many levels, from the outermost, go on with this record.
    pub fn advance(&mut self, values: &[Value], record: i64) -> Result<usize> {
        let mut kept = self.fields.len();
        for (depth, (field, level)) in self.fields.iter().zip(&mut self.levels).enumerate() {
            let value = match value_at(values, &field.path) {
                Value::Decimal(decimal) => Value::Decimal(decimal.normalize()),
                value => value,
            };
            self.key.clear();
            json::write(&value, &field.ty, &mut self.key);
            if depth > kept {
                *level = Level { key: self.key.clone(), ..Level::default() };
            } else if self.key != level.key {
                if level.ended.contains(&self.key) {
                    return Err(self.out_of_order(field, record));
                }
                let ended = std::mem::replace(&mut level.key, self.key.clone());
                if level.bytes < REMEMBERED_BYTES {
                    level.bytes += ended.len() + KEY_OVERHEAD;
                    level.ended.insert(ended);
                }
                kept = depth;
            }
        }
        Ok(kept)
    }

    fn out_of_order(&self, field: &Leaf, record: i64) -> Fault {
        let (name, key) = (&field.name, String::from_utf8_lossy(&self.key));
        let all = self.fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(", ");
        Fault::failed(format!("record {record} of the report has {name} {key:.80}, and that group has already ended"))
            .hint(format!("sort the records by {all}, as `write.report.group_by` lists them"))
    }
}
