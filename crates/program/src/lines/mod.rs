//! The JSON Lines protocol: an object a line each way, which the program hands back with its changes.

mod value;

use std::collections::HashMap;

use dayend_command::Secrets;
use dayend_record::{Arena, Fate, Fault, Problem, Result, Row, Value, json, names};
use serde_json::value::RawValue;

use crate::conversation::{Conversation, Framing, Questions, show};
use crate::protocol::{Protocol, Shape, check_sequence, rejected};
use value::{Entry, Misfit};

const SEQUENCE: &str = "_seq";
const DROP: &str = "_drop";
const REJECT: &str = "_reject";

pub struct Lines {
    /// For each input field, what goes before its value.
    labels: Vec<Vec<u8>>,
    indexes: HashMap<String, usize>,
    retyped: Vec<usize>,
}

/// An answer, taken apart. It is reused from one to the next.
#[derive(Default)]
struct Answer<'a> {
    entries: Vec<Entry<'a>>,
    /// By the output's fields.
    values: Vec<Option<&'a RawValue>>,
}

impl Lines {
    pub fn bind(shape: &Shape) -> Result<Lines> {
        let indexes: HashMap<_, _> = shape.output.names().map(String::from).zip(0..).collect();
        if let Some(name) = [SEQUENCE, DROP, REJECT].into_iter().find(|name| indexes.contains_key(*name)) {
            let fault =
                Fault::definition(format!("a field is called `{name}`, which has its own meaning to a program"));
            return Err(fault.hint("give the field another name"));
        }
        let label = |name| {
            let mut label = vec![b','];
            json::write_string(name, &mut label);
            label.push(b':');
            label
        };
        Ok(Lines { labels: shape.input.names().map(label).collect(), indexes, retyped: shape.retyped().collect() })
    }

    /// Fills `answer`, and says what becomes of its record.
    fn parse<'a>(
        &self,
        shape: &Shape,
        line: &'a [u8],
        sequence: u64,
        answer: &mut Answer<'a>,
        secrets: &Secrets,
    ) -> Result<Fate> {
        let unexpected = |what: &str| Fault::failed(format!("expected {what}, found {}", show(line, secrets)));
        value::read_entries(line, &mut answer.entries).map_err(|error| match line.trim_ascii_start().first() {
            Some(b'{') => unexpected("valid JSON").hint(secrets.mask(&error.to_string())),
            _ => unexpected("a JSON object on one line").hint("write messages to standard error"),
        })?;
        let control = |name: &str| answer.entries.iter().rfind(|(key, _)| key.0 == name).map(|(_, raw)| raw.get());
        let found = control(SEQUENCE).and_then(|digits| digits.parse().ok()).ok_or_else(|| {
            unexpected(&format!("an answer with its record's `{SEQUENCE}`"))
                .hint("change the object that was read and write it back, and write messages to standard error")
        })?;
        check_sequence(sequence, found)?;
        answer.values.clear();
        answer.values.resize(shape.output.len(), None);
        let mut fate = Fate::Live;
        for (key, raw) in &answer.entries {
            match (&*key.0, raw.get()) {
                (SEQUENCE, _) | (DROP | REJECT, "null" | "false") => {}
                (DROP, "true") if fate == Fate::Live => fate = Fate::Filtered,
                (DROP, "true") => {}
                (DROP, _) => return Err(unexpected(&format!("`{DROP}` to be true or false"))),
                (REJECT, "true") => fate = rejected("", secrets),
                (REJECT, other) => {
                    fate = rejected(&serde_json::from_str(other).unwrap_or_else(|_| other.to_owned()), secrets);
                }
                (name, _) => {
                    let index = self.indexes.get(name).ok_or_else(|| unknown_key(name, shape))?;
                    answer.values[*index] = Some(raw);
                }
            }
        }
        Ok(fate)
    }

    fn store<'a>(
        &self,
        shape: &Shape,
        answer: &Answer<'a>,
        row: &mut Row<'a>,
        arena: &'a Arena,
        secrets: &Secrets,
    ) -> Result<()> {
        for (index, (raw, field)) in answer.values.iter().zip(&shape.output.fields).enumerate() {
            let is_retyped = self.retyped.contains(&index);
            let before = if index < shape.input.len() && !is_retyped { row.values[index] } else { Value::Null };
            match raw.map(|raw| value::read(raw, &field.ty, before, arena)) {
                None if is_retyped => shape.carry_over(row, index, arena),
                None => row.values[index] = before,
                Some(Ok(value)) => row.values[index] = value,
                Some(Err(Misfit::Value(reason))) => row.reject(Problem::in_field(&field.name, secrets.mask(&reason))),
                Some(Err(Misfit::Key(key))) => {
                    return Err(Fault::failed(format!("the answer has the unknown key `{key}` in `{}`", field.name))
                        .hint("a group keeps its fields: declare a new one under `fields`, and set it outside"));
                }
            }
        }
        Ok(())
    }
}

impl Protocol for Lines {
    fn apply<'a>(
        &self,
        shape: &Shape,
        rows: &mut [&mut Row<'a>],
        arena: &'a Arena,
        conversation: &mut Conversation,
    ) -> Result<()> {
        let first = conversation.next_sequence();
        let (mut bytes, opening) = (Vec::new(), format!("{{\"{SEQUENCE}\":"));
        for (row, sequence) in rows.iter().zip(first..) {
            bytes.extend_from_slice(opening.as_bytes());
            bytes.extend_from_slice(itoa::Buffer::new().format(sequence).as_bytes());
            for ((label, field), value) in self.labels.iter().zip(&shape.input.fields).zip(&*row.values) {
                bytes.extend_from_slice(label);
                json::write(&value::made_exact(*value, arena), &field.ty, &mut bytes);
            }
            bytes.extend_from_slice(b"}\n");
        }
        let records: Vec<u64> = rows.iter().map(|row| row.origin.record).collect();
        let mut answer = Answer::default();
        let questions = Questions { framing: Framing::Lines, bytes: &bytes, records: &records };
        conversation.exchange(&questions, |index, line, secrets| {
            let row = &mut *rows[index];
            row.fate = self.parse(shape, arena.alloc_slice_copy(line), first + index as u64, &mut answer, secrets)?;
            if row.is_live() { self.store(shape, &answer, row, arena, secrets) } else { Ok(()) }
        })
    }
}

fn unknown_key(key: &str, shape: &Shape) -> Fault {
    let meant = names::nearest(key, shape.output.names().chain([DROP, REJECT]));
    let or_else = meant.map_or(String::new(), |meant| format!(", or did you mean `{meant}`?"));
    Fault::failed(format!("the answer has the unknown key `{key}`"))
        .hint(format!("declare it with its type under the program's `fields`{or_else}"))
}
