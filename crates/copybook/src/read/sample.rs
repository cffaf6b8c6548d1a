//! Trying a way of reading on the start of a file.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use dayend_port::{Content, MAX_RECORD_BYTES};
use dayend_record::{Arena, Batch, Fate, Fault, Result};

use super::decode::Cursor;
use super::frame::{CTRL_Z, Framer, Window};
use super::{Format, read_span};
use crate::Framing;
use crate::codec::{CodePage, Kind};
use crate::options::READ;

pub const SAMPLE_BYTES: usize = 128 << 10;
const MOST_TRIED: usize = 200;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub struct Sample {
    /// Where the records are.
    pub span: Range<u64>,
    /// The first bytes of that.
    pub head: Arc<[u8]>,
    /// Fixed records leave one byte over, and it is Ctrl-Z.
    pub ends_in_ctrl_z: bool,
}

impl Sample {
    pub fn for_format(content: &dyn Content, format: &Format) -> Result<Sample> {
        let (start, skip_end, size) = (format.options.skip_start, format.options.skip_end, content.size());
        if start.saturating_add(skip_end) > size.min(MAX_RECORD_BYTES as u64) {
            let message = format!("cannot skip {start} bytes at the start and {skip_end} at the end of {size}");
            return Err(Fault::failed(message).hint(format!(
                "check {READ}.skip_start and {READ}.skip_end, which may come to {} MiB at most",
                MAX_RECORD_BYTES >> 20
            )));
        }
        let mut span = start..size - skip_end;
        let mut head =
            read_span(content, start..span.end.min(start + (SAMPLE_BYTES + 2 * format.record_length) as u64))?;
        if start == 0 && !format.dialect.page.is_ebcdic() && head.starts_with(BYTE_ORDER_MARK) {
            head.drain(..BYTE_ORDER_MARK.len());
            span.start += BYTE_ORDER_MARK.len() as u64;
        }
        let one_over =
            format.options.framing == Framing::Fixed && (span.end - span.start) % format.record_length as u64 == 1;
        let ends_in_ctrl_z = one_over && read_span(content, span.end - 1..span.end)? == [CTRL_Z];
        Ok(Sample { span, head: head.into(), ends_in_ctrl_z })
    }

    pub fn size(&self) -> u64 {
        self.span.end - self.span.start - u64::from(self.ends_in_ctrl_z)
    }

    pub fn try_reading(&self, format: &Format) -> Trial {
        let mut framer =
            Framer::new(Window::new(Box::new(io::Cursor::new(self.head.clone())), self.span.clone()), None);
        let mut trial = Trial::default();
        let (mut arena, mut listed) = (Arena::new(), 0);
        let mut read = || -> Result<()> {
            while trial.records < MOST_TRIED && listed < SAMPLE_BYTES && !framer.is_done(format)? {
                arena.reset();
                let frame = framer.next(format, &arena)?;
                let is_last = format.plan.last.is_some() && framer.is_done(format)?;
                let record_type = format.record_type(frame.data, trial.records == 0, is_last);
                let mut batch = Batch::new(&arena, format.plan.schema.len(), 1);
                let row = batch.push(frame.origin, frame.raw);
                listed += format.decode(frame.data, record_type, row, &arena);
                let garbled = trial.look_at_text(format, row.record_type, frame.data);
                trial.records += 1;
                trial.doubtful += usize::from(garbled || !row.is_live());
                if let Fate::Rejected(problems) = &row.fate {
                    let (record, offset) = (frame.origin.record, frame.origin.offset);
                    trial.rejected += 1;
                    trial
                        .first_reject
                        .get_or_insert_with(|| format!("record {record} (offset {offset}): {}", problems[0]));
                }
            }
            Ok(())
        };
        trial.fault = read().err().filter(|_| !framer.window.starved).map(|fault| fault.message);
        trial
    }
}

#[derive(Default)]
pub struct Trial {
    pub records: usize,
    pub rejected: usize,
    /// Rejected, or with control characters in their text.
    pub doubtful: usize,
    pub first_reject: Option<String>,
    /// Why the next record could not be found.
    pub fault: Option<String>,
    /// The bytes of the items that are characters.
    pub text: Vec<u8>,
}

impl Trial {
    /// Keeps a record's characters, and says whether they are garbled.
    fn look_at_text(&mut self, format: &Format, record_type: usize, record: &[u8]) -> bool {
        let (shape, page) = (&format.plan.shapes[record_type], &format.dialect.page);
        let mut garbled = false;
        let walked = Cursor::new(shape, record, &format.dialect).walk(&shape.steps, &mut |leaf, bytes| {
            if leaf.scalar.is_characters() {
                self.text.extend_from_slice(bytes);
            }
            if matches!(leaf.scalar.kind, Kind::Text { .. }) {
                garbled |= page.trim(bytes).iter().any(|&byte| page.character(byte).is_none_or(char::is_control));
            }
        });
        garbled || walked.is_err()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Ascii,
    Ebcdic,
}

impl Family {
    pub fn of_page(page: &CodePage) -> Family {
        if page.is_ebcdic() { Family::Ebcdic } else { Family::Ascii }
    }

    /// The family in which these bytes are plainly text, if they plainly are not in the other.
    pub fn of_text(bytes: &[u8]) -> Option<Family> {
        let [ascii, ebcdic] = shares_of_text(bytes);
        // EBCDIC's space is ASCII's @, so blank EBCDIC fields are printable either way.
        let is_ebcdic =
            ebcdic >= 0.85 && (ascii < 0.75 || bytes.iter().filter(|&&byte| byte == 0x40).count() * 2 > bytes.len());
        (ascii >= 0.85 && ebcdic < 0.75).then_some(Family::Ascii).or(is_ebcdic.then_some(Family::Ebcdic))
    }
}

/// How many of the bytes, low-values and high-values aside, are everyday characters in ASCII and in EBCDIC.
pub fn shares_of_text(bytes: &[u8]) -> [f64; 2] {
    let counted = bytes.iter().filter(|&&byte| byte != 0 && byte != 0xFF);
    [CodePage::ascii(), CodePage::cp037()].map(|page| {
        let plain = counted.clone().filter(|&&byte| matches!(page.character(byte), Some(' '..='~' | '\r' | '\n')));
        plain.count() as f64 / counted.clone().count().max(1) as f64
    })
}
