//! Splits a load into shares that each have a checkpoint of their own. The split is planned once, and stored.

use dayend_port::{Position, Source};
use dayend_project::Step;
use dayend_record::{Arena, Batch, Result, Row, Value};
use dayend_rules::Expression;
use serde::{Deserialize, Serialize};

use crate::hash::chain;
use crate::input::Input;
use crate::plan::{Carry, Plan, Shape};

/// A place in a load's inputs, with all that reading on from it takes. Part of the ledger's format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// The number of inputs that are done.
    pub input: usize,
    pub position: Position,
    /// Of the current input's bytes before the position.
    pub prefix_digest: String,
    /// The latest record of each type that later records refer to, packed and in hex.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub carried: String,
    /// In a split load, a digest of the records that this partition has read.
    #[serde(default)]
    pub own_digest: u64,
}

impl Mark {
    /// For comparing.
    pub fn place(&self) -> (usize, u64) {
        (self.input, self.position.records)
    }
}

/// How a load is split. Part of the ledger's format, as the hashes in this file are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Split {
    /// Where each partition starts. Without a key, it ends where the next one starts.
    pub starts: Vec<Mark>,
    /// With one, every partition reads all the records and keeps those that hash to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<SplitKey>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SplitKey {
    pub fields: Vec<String>,
    /// The hash depends on them.
    pub types: Vec<String>,
    pub count: usize,
}

/// One partition's records.
#[derive(Clone, Debug)]
pub(crate) struct Portion {
    pub start: Mark,
    pub end: Mark,
    pub key: Option<SplitKey>,
    pub is_one_of_several: bool,
}

impl Portion {
    pub fn whole(inputs: usize) -> Portion {
        Split::none().share(0, inputs)
    }

    pub fn is_done(&self, mark: &Mark) -> bool {
        mark.place() >= self.end.place()
    }

    pub fn covers(&self, input: usize) -> bool {
        self.start.input <= input && (input, 0) < self.end.place()
    }
}

impl Split {
    pub fn none() -> Split {
        Split { starts: vec![Mark::default()], key: None }
    }

    pub fn share(&self, part: usize, inputs: usize) -> Portion {
        let end = self
            .starts
            .get(part + 1)
            .filter(|_| self.key.is_none())
            .cloned()
            .unwrap_or(Mark { input: inputs, ..Mark::default() });
        Portion {
            start: self.starts[part].clone(),
            end,
            key: self.key.clone(),
            is_one_of_several: self.starts.len() > 1,
        }
    }

    pub fn plan(step: &Step, plan: &Plan, shape: Shape, inputs: &[&Input]) -> Result<Split> {
        let Some(partitions) = step.partitions.as_ref().filter(|it| it.count > 1 && !shape.schema.is_empty()) else {
            return Ok(Split::none());
        };
        let count = partitions.count;
        if !partitions.key.is_empty() {
            let key = SplitKey {
                fields: partitions.key.clone(),
                types: KeyHash::new(&partitions.key, shape)?.types(),
                count,
            };
            return Ok(Split { starts: vec![Mark::default(); count], key: Some(key) });
        }
        let mut starts = match inputs {
            [input] => {
                let range = partitions
                    .range
                    .as_ref()
                    .map(|field| KeyHash::new(std::slice::from_ref(field), shape))
                    .transpose()?;
                cuts_in(input, count, &mut Carry::new(plan, shape.record_types, "", &[]), range.as_ref(), plan.width())?
            }
            several => cuts_between(several, count),
        };
        starts.insert(0, Mark::default());
        starts.dedup_by_key(|start| start.place());
        Ok(Split { starts, key: None })
    }
}

/// Whole files, in runs of about the same size.
fn cuts_between(inputs: &[&Input], count: usize) -> Vec<Mark> {
    let total = inputs.iter().map(|input| input.note.size).sum::<u64>().max(1);
    let (mut before, mut last_part) = (0, 0);
    let starts_a_part = |(_, input): &(usize, &&Input)| {
        let part = u128::from(before + input.note.size / 2) * count as u128 / u128::from(total + 1);
        before += input.note.size;
        std::mem::replace(&mut last_part, part) != part
    };
    inputs.iter().enumerate().filter(starts_a_part).map(|(input, _)| Mark { input, ..Mark::default() }).collect()
}

/// Record boundaries that the reader itself has found, so that a quoted line break is never taken for one.
fn cuts_in(input: &Input, count: usize, carry: &mut Carry, range: Option<&KeyHash>, width: usize) -> Result<Vec<Mark>> {
    let (mut source, mut cuts) = (input.open(&Position::default())?, Vec::new());
    if carry.is_idle() && range.is_none() && input.layout.stated_records().is_none() && input.has_offsets()? {
        for part in 1..count as u64 {
            source.skip(input.note.size / count as u64 * part)?;
            cuts.push(Mark { position: source.position(), ..Mark::default() });
        }
    } else {
        let (mut arena, mut last_key) = (Arena::new(), None);
        while cuts.len() + 1 < count {
            arena.reset();
            let (position, mut batch) = (source.position(), Batch::new(&arena, width, 1));
            source.fill(&mut batch)?;
            let Some(row) = batch.rows.first() else { break };
            let key = range.map(|range| range.hash(row, &arena));
            let is_new_key = key.is_none() || std::mem::replace(&mut last_key, key) != key;
            if is_new_key && input.fraction_at(&position) >= (cuts.len() + 1) as f64 / count as f64 {
                cuts.push(Mark { position, carried: carry.save(), ..Mark::default() });
            }
            carry.apply(&mut batch, &mut |_, _| {});
        }
    }
    cuts.retain(|cut| cut.position.records > 0);
    Ok(cuts)
}

pub(crate) struct KeyHash(Vec<Expression>);

impl KeyHash {
    pub fn new(fields: &[String], shape: Shape) -> Result<KeyHash> {
        let field =
            |name: &String| Expression::compile(&format!("\"{}\"", name.replace('.', "\".\"")), &shape.scope(&[]));
        fields.iter().map(field).collect::<Result<_>>().map(KeyHash).map_err(|fault| fault.under(&["partitions"]))
    }

    /// Numbers hash alike whatever their size, as they may be inferred once and take a column's type later.
    pub fn types(&self) -> Vec<String> {
        self.0
            .iter()
            .map(|field| if field.ty().is_number() { "number".to_owned() } else { field.ty().to_string() })
            .collect()
    }

    fn hash<'a>(&self, row: &Row<'a>, arena: &'a Arena) -> u64 {
        self.0.iter().fold(0, |hash, field| {
            match field.evaluate(row.values, row.origin.record, arena).unwrap_or(Value::Null) {
                Value::Integer(integer) => chain(hash, itoa::Buffer::new().format(integer).as_bytes()),
                // Keys that a database may take for the same must meet in one partition.
                Value::Text(text) => chain(hash, text.trim_end().to_lowercase().as_bytes()),
                Value::Decimal(decimal) => chain(hash, decimal.normalize().to_string().as_bytes()),
                other => chain(hash, other.to_string().as_bytes()),
            }
        })
    }

    pub fn owner<'a>(&self, row: &Row<'a>, count: usize, arena: &'a Arena) -> usize {
        (self.hash(row, arena) % count as u64) as usize
    }
}
