//! Keeps the latest record of each type in view, so that a detail can read its header's fields.

use dayend_port::RecordType;
use dayend_record::{Arena, Batch, Problem, Value, pack};

use super::Plan;

pub(crate) struct Carry<'c> {
    /// Only the types that some rule reads from a record of another type.
    latest: Vec<Latest>,
    /// For corrected rejects that had different headers: what each had in view.
    each_record: &'c [String],
}

struct Latest {
    record_type: usize,
    name: String,
    field: usize,
    /// For each record type, whether its rules read this one.
    read_by: Vec<bool>,
    /// Otherwise the step's rules meet records of this type too, and may read it where there is none.
    is_needed: bool,
    /// The group; or the record's number, if it was rejected; or nothing before the first.
    packed: Vec<u8>,
}

impl Latest {
    fn unpack<'a>(&self, arena: &'a Arena) -> Value<'a> {
        pack::read(&mut &*arena.alloc_slice_copy(&self.packed), arena).unwrap_or(Value::Null)
    }
}

impl<'c> Carry<'c> {
    /// `saved` is what [`save`](Self::save) gave, or empty at the start of an input. `corrected` is what it gave for
    /// each of the rejects that the input corrects.
    pub fn new(plan: &Plan, record_types: &[RecordType], saved: &str, corrected: &'c [String]) -> Carry<'c> {
        let reads = |fields: Vec<Vec<usize>>, group| fields.iter().any(|path| path[0] == group);
        let latest = record_types.iter().enumerate().map(|(record_type, RecordType { name, field })| {
            let is_read_by = |other: usize| {
                let by_output =
                    plan.outputs.iter().any(|output| output.takes(other) && reads(output.fields_read(), *field));
                other != record_type && plan.written_types[other] && (by_output || reads(plan.fields_read(), *field))
            };
            let read_by = (0..record_types.len()).map(is_read_by).collect();
            Latest {
                record_type,
                name: name.clone(),
                field: *field,
                read_by,
                is_needed: !(plan.written_types[record_type] && reads(plan.fields_read(), *field)),
                packed: Vec::new(),
            }
        });
        let differ = corrected.iter().any(|one| *one != corrected[0]);
        let latest = latest.filter(|it| it.read_by.contains(&true)).collect();
        let mut carry = Carry { latest, each_record: if differ { corrected } else { &[] } };
        carry.restore(corrected.first().filter(|_| saved.is_empty()).map_or(saved, String::as_str));
        carry
    }

    pub fn is_idle(&self) -> bool {
        self.latest.is_empty()
    }

    pub fn save(&self) -> String {
        self.latest.iter().map(|it| format!("{}={}", it.name, hex::encode(&it.packed))).collect::<Vec<_>>().join(";")
    }

    fn restore(&mut self, saved: &str) {
        for latest in &mut self.latest {
            let digits = saved.split(';').find_map(|entry| entry.strip_prefix(&latest.name)?.strip_prefix('='));
            latest.packed = digits.and_then(|digits| hex::decode(digits).ok()).unwrap_or_default();
        }
    }

    /// Tells `in_view_from` each row at which the view changes, and what it is from there.
    pub fn apply(&mut self, batch: &mut Batch, in_view_from: &mut dyn FnMut(usize, String)) {
        if self.is_idle() {
            return;
        }
        let mut in_view: Vec<Value> = Vec::new();
        for (index, row) in batch.rows.iter_mut().enumerate() {
            if let Some(saved) = self.each_record.get(row.origin.record as usize - 1) {
                self.restore(saved);
                in_view.clear();
            }
            if in_view.is_empty() {
                in_view.extend(self.latest.iter().map(|latest| latest.unpack(batch.arena)));
                in_view_from(index, self.save());
            }
            let (was_live, own_type) = (row.is_live(), row.record_type);
            for (latest, value) in self.latest.iter().zip(&in_view).filter(|(it, _)| was_live && it.read_by[own_type]) {
                match *value {
                    Value::Integer(record) => {
                        row.reject(Problem::in_record(format!("its {}, record {record}, was rejected", latest.name)))
                    }
                    Value::Null if latest.is_needed => row.reject(Problem::in_record(format!(
                        "its rules read a {}, and none comes before it",
                        latest.name
                    ))),
                    group => row.values[latest.field] = group,
                }
            }
            let is_own =
                |latest: &&mut Latest| latest.record_type == row.record_type && !row.values[latest.field].is_null();
            if let Some(latest) = self.latest.iter_mut().find(is_own) {
                latest.packed.clear();
                pack::write(
                    &if was_live { row.values[latest.field] } else { Value::Integer(row.origin.record as i64) },
                    &mut latest.packed,
                );
                in_view.clear();
            }
        }
    }
}
