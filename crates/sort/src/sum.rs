//! Totals by key. The numbers to add travel in front of a record's bytes.

use std::borrow::Cow;

use dayend_port::Change;
use dayend_record::{Decimal, Fault, MAX_DIGITS, Result, Row, Schema, Type, Value, value_at};

use crate::inputs::Input;
use crate::plan::{Fields, Plan};

/// The input, the record type and the record's number.
const SOURCE_BYTES: usize = 16;
/// The units, and the scale.
const ADDEND_BYTES: usize = 17;
const NULL_SCALE: u8 = u8::MAX;

pub fn write_addends(row: &Row, input: usize, fields: &Fields, out: &mut Vec<u8>) {
    out.extend(((input as u128) << 96 | (row.record_type as u128) << 64 | u128::from(row.origin.record)).to_le_bytes());
    for leaf in &fields.sums {
        let (units, scale) = match value_at(row.values, &leaf.path) {
            Value::Integer(integer) => (integer.into(), 0),
            Value::Decimal(decimal) => (decimal.units(), decimal.scale()),
            _ => (0, NULL_SCALE),
        };
        out.extend(units.to_le_bytes());
        out.push(scale);
    }
}

fn addends(body: &[u8], count: usize) -> impl Iterator<Item = Option<Decimal>> {
    let addends = body[SOURCE_BYTES..].as_chunks::<ADDEND_BYTES>().0.iter().take(count);
    addends.map(|&[units @ .., scale]| Decimal::new(i128::from_le_bytes(units), scale))
}

/// The records of one key, as far as they have come.
pub struct Totals<'r> {
    plan: &'r Plan,
    schema: &'r Schema,
    inputs: &'r [Input<'r>],
    dialect: Vec<(String, String)>,
    /// The body of the first, or nothing.
    first: Vec<u8>,
    /// `None` while a field has been null.
    totals: Vec<Option<Decimal>>,
}

impl<'r> Totals<'r> {
    pub fn new(plan: &'r Plan, schema: &'r Schema, inputs: &'r [Input<'r>], fields: usize) -> Totals<'r> {
        let mut dialect: Vec<_> = inputs.iter().flat_map(|input| input.form.dialect.clone()).collect();
        dialect.sort();
        dialect.dedup();
        Totals { plan, schema, inputs, dialect, first: Vec::new(), totals: vec![None; fields] }
    }

    pub fn start(&mut self, body: &[u8]) {
        body.clone_into(&mut self.first);
        let count = self.totals.len();
        self.totals.iter_mut().zip(addends(body, count)).for_each(|(total, addend)| *total = addend);
    }

    pub fn add(&mut self, body: &[u8]) -> Result<()> {
        for (index, addend) in addends(body, self.totals.len()).enumerate() {
            let Some(addend) = addend else { continue };
            let total = self.totals[index].unwrap_or(Decimal::ZERO).checked_add(addend);
            let too_long = || self.misfit(index, &format!("it has more than {MAX_DIGITS} digits"));
            self.totals[index] = Some(total.ok_or_else(too_long)?);
        }
        Ok(())
    }

    /// The first record, with each total that is not its own value written in.
    pub fn record(&self) -> Result<Cow<'_, [u8]>> {
        let (input, record_type, fields, _) = self.source();
        let mut raw = Cow::Borrowed(&self.first[SOURCE_BYTES + self.totals.len() * ADDEND_BYTES..]);
        for (index, own) in addends(&self.first, self.totals.len()).enumerate() {
            let Some(total) = self.totals[index].filter(|&total| Some(total) != own) else { continue };
            let leaf = &fields.sums[index];
            let number = match leaf.ty {
                Type::Integer => total.to_i64().map(Value::Integer),
                _ => Some(Value::Decimal(total)),
            };
            let number =
                number.ok_or_else(|| self.misfit(index, &format!("expected an integer of 64 bits, found {total}")))?;
            let path = input.own_path(self.schema, &leaf.path);
            let path = path.ok_or_else(|| self.misfit(index, "no record of this input has the field"))?;
            let rewritten =
                input.movable.rewrite(&raw, &Change { record_type, field: &path, number, dialect: &self.dialect });
            raw = rewritten.map_err(|problem| self.misfit(index, &problem.reason))?.into();
        }
        Ok(raw)
    }

    /// The first record's input, type, fields and number.
    fn source(&self) -> (&'r Input<'r>, usize, &'r Fields, u64) {
        let source = u128::from_le_bytes(*self.first.first_chunk().expect("a key has been started"));
        let record_type = (source >> 64) as u32 as usize;
        let fields = self.plan.types[record_type].as_ref().expect("only sorted records are summed");
        (&self.inputs[(source >> 96) as usize], record_type, fields, source as u64)
    }

    #[cold]
    fn misfit(&self, index: usize, reason: &str) -> Fault {
        let (Input { name: input, .. }, _, fields, record) = self.source();
        let name = &fields.sums[index].name;
        Fault::failed(format!(
            "{input}, record {record}: the sum of `{name}` for this record's key does not fit: {reason}"
        ))
        .hint("a sort never cuts a total: copy the records to a layout with a wider field, and sort those")
    }
}
