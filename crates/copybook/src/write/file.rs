//! Framing filled records into a file.

use std::io::Write;
use std::sync::Arc;

use dayend_port::{Encoder, FileRecords, FileWriter};
use dayend_record::{Arena, Fault, Problem, Result, Value};

use super::encode::{Filler, Step};
use crate::choose::{Key, Tag};
use crate::codec::{Dialect, show};
use crate::descriptor::{Blocker, MOST_DESCRIBED, WORD_BYTES};
use crate::options::WRITE;
use crate::{Framing, Odo, WriteOptions};

/// How to write one kind of record.
pub struct Form {
    pub steps: Vec<Step>,
    /// The record when no field fills it.
    pub blank: Vec<u8>,
    pub stamp: Option<Stamp>,
    pub length_field: Option<(Key, i64)>,
}

/// The field that shows a record's type, with the values that mean this one.
pub struct Stamp {
    pub key: Key,
    pub tags: Vec<Tag>,
    /// What the field holds when nothing fills it.
    pub unset: Vec<u8>,
}

pub struct Bound {
    pub options: WriteOptions,
    pub dialect: Dialect,
    pub record_length: usize,
    pub block_size: usize,
    /// Whether every record is made `record_length` long.
    pub pads: bool,
    pub header: Option<Form>,
    pub body: Form,
    pub trailer: Option<Form>,
}

impl Bound {
    /// Appends a record with its framing, unless that is blocks.
    fn encode<'a>(
        &self,
        form: &Form,
        values: &[Value<'a>],
        arena: &'a Arena,
        out: &mut Vec<u8>,
    ) -> Result<(), Problem> {
        let dialect = &self.dialect;
        if self.options.framing == Framing::Rdw {
            out.extend([0; WORD_BYTES]);
        }
        let start = out.len();
        out.extend_from_slice(&form.blank);
        let mut filler =
            Filler { dialect, record: &mut out[start..], gaps: Vec::new(), counters: Vec::new(), is_unused: false };
        filler.run(&form.steps, values, 0, arena)?;
        let gaps = filler.gaps;
        if self.options.odo == Odo::Shift && !gaps.is_empty() {
            let mut end = start + gaps[0].start;
            for (index, gap) in gaps.iter().enumerate() {
                let kept = start + gap.end..gaps.get(index + 1).map_or(out.len(), |next| start + next.start);
                out.copy_within(kept.clone(), end);
                end += kept.len();
            }
            out.truncate(end);
        }
        if self.pads {
            out.resize(start + self.record_length, dialect.page.space);
        }
        if let Some(stamp) = &form.stamp {
            stamp.apply(&mut out[start..], dialect)?;
        }
        self.frame(form, start, out)
    }

    fn frame(&self, form: &Form, start: usize, out: &mut Vec<u8>) -> Result<(), Problem> {
        let Bound { options, dialect, .. } = self;
        let length = out.len() - start;
        let too_long = |most: usize, advice: String| match length > most {
            true => {
                Err(Problem::in_record(format!("expected a record of at most {most} bytes, found {length}: {advice}")))
            }
            false => Ok(()),
        };
        match options.framing {
            Framing::Rdw => {
                too_long(
                    MOST_DESCRIBED - WORD_BYTES,
                    format!("set {WRITE}.framing to bdw and {WRITE}.spanned to true"),
                )?;
                out[start - WORD_BYTES..start].copy_from_slice(&options.rdw.word(length, 0));
            }
            Framing::Bdw if !options.spanned => {
                let most = (self.block_size - WORD_BYTES).min(MOST_DESCRIBED) - WORD_BYTES;
                too_long(most, format!("raise {WRITE}.block_size, or set {WRITE}.spanned to true"))?;
            }
            Framing::Lines => {
                let [newline, other] = dialect.page.line_ends();
                if let Some(at) = memchr::memchr3(newline, other, b'\r', &out[start..]) {
                    let found = show(&out[start + at..][..1], &dialect.page);
                    return Err(Problem::in_record(format!(
                        "byte {at} of the record is {found}, which would end its line"
                    )));
                }
                out.push(newline);
            }
            _ => {}
        }
        if let Some((key, add)) = &form.length_field {
            let value = Value::Decimal((length as i64 - add).into());
            let field = out[start..].get_mut(key.offset..key.end()).ok_or("the record ends before it".to_string());
            field
                .and_then(|field| key.scalar.encode(value, dialect, field))
                .map_err(|why| Problem::in_field(&key.name, why))?;
        }
        Ok(())
    }
}

impl Stamp {
    /// Fills the field in, unless the row has. A value of another type would make the record be misread.
    fn apply(&self, record: &mut [u8], dialect: &Dialect) -> Result<(), Problem> {
        let Some(field) = record.get_mut(self.key.offset..self.key.end()) else {
            return Err(Problem::in_field(&self.key.name, "the record ends before it"));
        };
        if self.tags.iter().any(|tag| tag.matches(field, &self.key, dialect)) {
            return Ok(());
        }
        if *field != *self.unset && !dialect.page.is_blank(field) {
            let expected = self.tags.iter().map(|tag| &*tag.spelling).collect::<Vec<_>>().join(" or ");
            let reason =
                format!("expected {expected}, which marks this type of record, found {}", show(field, &dialect.page));
            return Err(Problem::in_field(&self.key.name, reason));
        }
        field.copy_from_slice(&self.tags[0].bytes);
        Ok(())
    }
}

pub struct Output(pub Arc<Bound>);

impl Encoder for Output {
    fn encode<'a>(&mut self, values: &[Value<'a>], arena: &'a Arena, out: &mut Vec<u8>) -> Result<(), Problem> {
        self.0.encode(&self.0.body, values, arena, out)
    }
}

impl FileWriter for Output {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(Output(self.0.clone()))
    }

    fn appendable(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        let Bound { options, header, trailer, .. } = &*self.0;
        (options.framing != Framing::Bdw && header.is_none() && trailer.is_none()).then(Default::default)
    }

    fn write_file(&self, mut records: FileRecords<'_>, out: &mut (dyn Write + Send)) -> Result<()> {
        let Bound { options, block_size, header, body, trailer, .. } = &*self.0;
        let mut blocker = Blocker::new(options.rdw, options.bdw, *block_size, options.spanned);
        let (mut record, mut blocks) = (Vec::new(), Vec::new());
        let mut write = |form: &Form, what: &str, values: &[Value<'_>], arena: &Arena| -> Result<()> {
            record.clear();
            self.0
                .encode(form, values, arena, &mut record)
                .map_err(|problem| Fault::failed(format!("the {what}: {problem}")))?;
            if options.framing != Framing::Bdw {
                return Ok(out.write_all(&record)?);
            }
            blocks.clear();
            blocker.push(&record, &mut blocks);
            Ok(out.write_all(&blocks)?)
        };
        if let Some((form, values)) = header.as_ref().zip(records.header) {
            write(form, "header", values, &Arena::new())?;
        }
        records.each_row(|values, arena| write(body, "record", values, arena))?;
        if let Some((form, values)) = trailer.as_ref().zip(records.trailer) {
            write(form, "trailer", values, &Arena::new())?;
        }
        blocks.clear();
        blocker.flush(&mut blocks);
        Ok(out.write_all(&blocks)?)
    }
}
