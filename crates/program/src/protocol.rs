//! What the two protocols share.

use std::cmp::Ordering;

use dayend_command::Secrets;
use dayend_record::{Arena, Fate, Fault, Problem, Result, Row, Schema, convert, quote};

use crate::conversation::Conversation;

pub trait Protocol: Send + Sync {
    fn apply<'a>(
        &self,
        shape: &Shape,
        rows: &mut [&mut Row<'a>],
        arena: &'a Arena,
        conversation: &mut Conversation,
    ) -> Result<()>;
}

/// The fields before the program and after it.
pub struct Shape {
    pub input: Schema,
    pub output: Schema,
}

impl Shape {
    pub fn retyped(&self) -> impl Iterator<Item = usize> {
        (0..self.input.len()).filter(|&index| self.input.fields[index].ty != self.output.fields[index].ty)
    }

    /// Gives a field that the program left alone its declared type.
    pub fn carry_over<'a>(&self, row: &mut Row<'a>, index: usize, arena: &'a Arena) {
        let (from, to) = (&self.input.fields[index], &self.output.fields[index]);
        match convert(row.values[index], &from.ty, &to.ty, arena) {
            Ok(value) => row.values[index] = value,
            Err(reason) => row.reject(Problem::in_field(&to.name, reason)),
        }
    }
}

/// Why a field that came with no values, and that is read as something other than text, cannot be given this one.
pub fn untyped(found: &str) -> String {
    format!("found {} where the input has no values to show a type: declare it in `program.fields`", quote(found))
}

/// The fate of a record that the program rejects.
pub fn rejected(reason: &str, secrets: &Secrets) -> Fate {
    const REASON_BYTES: usize = 1000;
    let reason = if reason.trim().is_empty() { "rejected by the program" } else { reason.trim() };
    Fate::Rejected(vec![Problem::in_record(secrets.mask_start(reason.as_bytes(), REASON_BYTES))])
}

pub fn check_sequence(expected: u64, found: u64) -> Result<()> {
    let slip = match found.cmp(&expected) {
        Ordering::Equal => return Ok(()),
        Ordering::Less => "repeated or added an answer",
        Ordering::Greater => "skipped a record, or changed their order",
    };
    Err(Fault::failed(format!("expected the answer with sequence number {expected}, found {found}: it {slip}"))
        .hint("write exactly one answer for each record, in order, also for one that is dropped or rejected"))
}
