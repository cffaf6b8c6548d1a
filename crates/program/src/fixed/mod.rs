//! The copybook protocol: the layout's record and then a control block, the same length each way.

mod codec;
mod link;

use dayend_command::Secrets;
use dayend_copybook::{Load, WriteOptions};
use dayend_port::FileWriter;
use dayend_record::{Arena, Fate, Fault, Field, Problem, Result, Row, Value, quote, value_at};

use crate::CopybookOptions;
use crate::conversation::{Conversation, Framing, Questions, show};
use crate::protocol::{Protocol, Shape, check_sequence, rejected};
use codec::Decoder;
use link::{Change, Link};

/// The sequence number comes last, so that an answer of the wrong length cannot have the right one.
const CONTROL_LAYOUT: &str = "       01 CONTROL-BLOCK.
           05 VERDICT PIC X VALUE 'K'.
           05 REASON PIC X(70).
           05 SEQ PIC 9(9).
";
const CONTROL_BYTES: usize = 80;
const SEQUENCE_BYTES: usize = 9;
const SEQUENCE_WRAP: u64 = 1_000_000_000;

pub struct Fixed {
    links: Vec<Link>,
    /// Fields that change their type without passing through the program.
    retyped_aside: Vec<usize>,
    writer: Box<dyn FileWriter>,
    decoder: Decoder,
    control: Decoder,
    /// A control block that says keep, with the sequence number 0.
    blank_control: Vec<u8>,
    /// Without the control block.
    length: usize,
}

impl Fixed {
    pub fn bind(options: &CopybookOptions, shape: &mut Shape, load: Load) -> Result<Fixed> {
        let in_copybook = |fault: Fault| {
            let rekey = |text: String| {
                text.replace("read.copybook", "program.copybook").replace("write.copybook", "program.copybook")
            };
            Fault { message: rekey(fault.message), hint: fault.hint.map(rekey), ..fault }.under(&["copybook"])
        };
        let control = WriteOptions { source_format: None, record: None, ..codec::settle(options, false) };
        let load_control: Load = &mut |_| Ok(CONTROL_LAYOUT.to_owned());
        let blank_control = blank(&control, load_control).map_err(in_copybook)?;
        let options = codec::settle(options, blank_control[0] != b'K');
        let decoder = Decoder::new(&options, load).map_err(in_copybook)?;
        let links = link::link(&decoder.schema, shape)?;
        let sent = links.iter().filter_map(|link| Some(Field::new(&link.item.name, link.sent_as.clone()?)));
        Ok(Fixed {
            writer: codec::writer(&options, sent.collect(), load).map_err(in_copybook)?,
            retyped_aside: shape
                .retyped()
                .filter(|&index| links.iter().all(|link| link.field.path != [index]))
                .collect(),
            links,
            decoder,
            control: Decoder::new(&control, load_control)?,
            blank_control,
            length: blank(&options, load).map_err(in_copybook)?.len(),
        })
    }

    /// The sequence number in a whole record. In every code page, the digits follow one another.
    fn sequence_of(&self, record: &[u8]) -> Option<u64> {
        let zero = self.blank_control[CONTROL_BYTES - 1];
        record[record.len() - SEQUENCE_BYTES..].iter().try_fold(0, |number, byte| {
            byte.checked_sub(zero).filter(|digit| *digit < 10).map(|digit| number * 10 + u64::from(digit))
        })
    }

    fn append_control(&self, mut sequence: u64, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.blank_control);
        for digit in out.iter_mut().rev().take(SEQUENCE_BYTES) {
            *digit += (sequence % 10) as u8;
            sequence /= 10;
        }
    }

    fn check_step(&self, answer: &[u8], sequence: u64, secrets: &Secrets) -> Result<()> {
        let found = self.sequence_of(answer).ok_or_else(|| {
            let (length, found) = (answer.len(), show(answer, secrets));
            Fault::failed(format!("expected {length} bytes that end in the sequence number {sequence}, found {found}"))
                .hint(self.advice())
        })?;
        check_sequence(sequence % SEQUENCE_WRAP, found)
    }

    fn advice(&self) -> String {
        format!(
            "write back the copybook's {} bytes and the {CONTROL_BYTES} of the control block, with no line break, \
             and write messages to standard error",
            self.length
        )
    }

    fn store<'a>(&self, shape: &Shape, sent: &Row<'a>, answer: &Row<'a>, row: &mut Row<'a>, arena: &'a Arena) {
        if !answer.is_live() {
            row.fate = answer.fate.clone();
            return;
        }
        self.retyped_aside.iter().for_each(|&index| shape.carry_over(row, index, arena));
        for Link { item, field, sent_as } in &self.links {
            let (answered, asked) = (value_at(answer.values, &item.path), value_at(sent.values, &item.path));
            let keeps_type = sent_as.as_ref() == Some(&field.ty);
            if sent_as.is_some() && answered == asked {
                if !keeps_type {
                    shape.carry_over(row, field.path[0], arena);
                }
                continue;
            }
            let before = keeps_type.then(|| (asked, value_at(row.values, &field.path)));
            match (Change { answered, before }).restore(&item.ty, &field.ty, arena) {
                Ok(value) => dayend_record::set_at(row.values, &shape.output, &field.path, value, arena),
                Err(reason) => row.reject(Problem::in_field(&field.name, reason)),
            }
        }
    }
}

impl Protocol for Fixed {
    fn apply<'a>(
        &self,
        shape: &Shape,
        rows: &mut [&mut Row<'a>],
        arena: &'a Arena,
        conversation: &mut Conversation,
    ) -> Result<()> {
        let first = conversation.next_sequence();
        let (mut encoder, mut values) = (self.writer.encoder(), Vec::new());
        let (mut sent, mut bytes, mut records) = (Vec::new(), Vec::new(), Vec::new());
        for row in rows.iter_mut() {
            let fields = self.links.iter().filter(|link| link.sent_as.is_some());
            values.clear();
            values.extend(fields.map(|link| value_at(row.values, &link.field.path)));
            let start = sent.len();
            if let Err(problem) = encoder.encode(&values, arena, &mut sent) {
                sent.truncate(start);
                row.reject(problem);
                continue;
            }
            bytes.extend_from_slice(&sent[start..]);
            self.append_control(first + records.len() as u64, &mut bytes);
            records.push(row.origin.record);
        }
        let (mut answers, mut controls) = (Vec::with_capacity(sent.len()), Vec::new());
        let framing = Framing::Fixed(self.length + CONTROL_BYTES);
        conversation.exchange(&Questions { framing, bytes: &bytes, records: &records }, |index, answer, secrets| {
            answers.extend_from_slice(&answer[..self.length]);
            controls.extend_from_slice(&answer[self.length..]);
            self.check_step(answer, first + index as u64, secrets)
        })?;
        let sent = self.decoder.decode(sent, self.length, arena)?;
        let answers = self.decoder.decode(answers, self.length, arena)?;
        let controls = self.control.decode(controls, CONTROL_BYTES, arena)?;
        for (index, row) in rows.iter_mut().filter(|row| row.is_live()).enumerate() {
            match &*controls[index].values {
                [Value::Text("K"), ..] => self.store(shape, &sent[index], &answers[index], row, arena),
                [Value::Text("D"), ..] => row.fate = Fate::Filtered,
                [Value::Text("R"), Value::Text(reason), ..] => row.fate = rejected(reason, conversation.secrets()),
                [Value::Text("R"), ..] => row.fate = rejected("", conversation.secrets()),
                other => {
                    let (record, found) = (row.origin.record, quote(&other[0].to_string()));
                    let message = format!("record {record}: expected the verdict K, D or R, found {found}");
                    return Err(Fault::failed(message).hint(self.advice()));
                }
            }
        }
        Ok(())
    }
}

/// The layout's record when no field fills it.
fn blank(options: &WriteOptions, load: Load) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let encoded = codec::writer(options, Default::default(), load)?.encoder().encode(&[], &Arena::new(), &mut bytes);
    encoded.map(|()| bytes).map_err(|problem| Fault::definition(problem.to_string()))
}
