//! Why a file does not decode.

use std::sync::Arc;

use dayend_port::Content;
use dayend_record::{Fault, Result};

use super::Format;
use super::guess::{Described, likely_length, line_length, unlikeness};
use super::sample::{Family, Sample, Trial};
use crate::codec::show;
use crate::options::READ;
use crate::{Framing, Load, ReadOptions};

const TEXT_MODE: &str = "the text is ASCII but packed or binary fields do not decode, as after a transfer in text \
    mode, which no option can undo: transfer the file again in binary mode";

const IF_CONVERTED: &str = ", but only if the file was written that way: if it was converted from EBCDIC, as by a \
    transfer in text mode, its binary and packed fields are damaged and would give wrong numbers, so transfer it \
    again in binary mode";

/// What is wrong with the start of a file, and then the likely causes. Nothing, for a good file.
pub fn diagnose(options: &ReadOptions, load: Load, content: Arc<dyn Content>) -> Result<Vec<String>> {
    let format = Format::load(options, load)?;
    let sample = Sample::for_format(&*content, &format)?;
    let Diagnosis { symptom, causes, .. } = examine(&format, &sample);
    Ok(symptom.into_iter().chain(causes).collect())
}

/// Fails if the file plainly is not what the options say. Bad records alone are left to be rejects.
pub(super) fn refuse_misreading(format: &Format, sample: &Sample) -> Result<()> {
    match examine(format, sample) {
        Diagnosis { symptom: Some(symptom), causes, is_fatal: true } => {
            Err(Fault::failed(symptom).hint(causes.join("; ")))
        }
        _ => Ok(()),
    }
}

struct Diagnosis {
    symptom: Option<String>,
    causes: Vec<String>,
    is_fatal: bool,
}

fn examine(format: &Format, sample: &Sample) -> Diagnosis {
    let trial = sample.try_reading(format);
    let (size, length) = (sample.size(), format.record_length as u64);
    let uneven = (format.options.framing == Framing::Fixed && !size.is_multiple_of(length)).then(|| {
        let (records, over) = (size / length, size % length);
        format!("expected whole records of {length} bytes, found {size} bytes: {records} records and {over} bytes over")
    });
    let broken = uneven.or(trial.fault.clone());
    let mut causes = Examiner { format, sample, trial: &trial, is_broken: broken.is_some() }.causes();
    let is_fatal = broken.is_some() || !causes.is_empty();
    let start =
        || format!("the file begins with {}", show(&sample.head[..sample.head.len().min(16)], &format.dialect.page));
    let symptom = match (broken, &trial.first_reject) {
        (Some(broken), _) => Some(broken),
        (None, Some(reject)) => {
            Some(format!("{} of the first {} records do not decode; {reject}", trial.rejected, trial.records))
        }
        (None, None) => is_fatal.then(|| format!("the records would be misread: {}", start())),
    };
    if causes.is_empty() && is_fatal {
        causes.push(match trial.records > 0 && trial.rejected * 2 < trial.records {
            true => format!(
                "the first records decode, so the file may have been cut short or damaged in transfer; \
                 if it ends in bytes that are no record, set {READ}.skip_end"
            ),
            false => format!("{}: check {READ}.framing, and that the copybook is this file's", start()),
        });
    }
    Diagnosis { symptom, causes, is_fatal }
}

struct Examiner<'e> {
    format: &'e Format,
    sample: &'e Sample,
    trial: &'e Trial,
    /// The records cannot all be found.
    is_broken: bool,
}

impl Examiner<'_> {
    /// Only causes for which the file itself gives plain evidence.
    fn causes(&self) -> Vec<String> {
        let Examiner { format, sample, trial, .. } = *self;
        let is_failing = self.is_broken || trial.doubtful > 0 && trial.doubtful * 2 >= trial.records;
        // Text that lies in overlapping views fails nothing, but its padding still shows.
        let has_ascii_padding = memchr::memmem::find(&sample.head, b"     ").is_some();
        let of_head = || {
            Family::of_text(&sample.head).filter(|&family| is_failing || family == Family::Ascii && has_ascii_padding)
        };
        let family = Family::of_text(&trial.text).or_else(of_head);
        // Odd but valid text is taken as it is once someone has chosen the encoding.
        let is_in_doubt =
            is_failing || format.options.encoding.is_none() && (trial.text.len() > 2 || has_ascii_padding);
        let other_family = family.filter(|family| is_in_doubt && *family != Family::of_page(&format.dialect.page));
        let may_be_translated = family == Some(Family::Ascii) && format.plan.has_binary;
        if may_be_translated && self.was_translated() {
            return vec![TEXT_MODE.into()];
        }
        let mut causes = Vec::new();
        let mut base = format.clone();
        if let Some(family) = other_family {
            let (name, encoding) = if family == Family::Ascii { ("ASCII", "ascii") } else { ("EBCDIC", "cp037") };
            let was = &format.dialect.page.name;
            let warning = if may_be_translated { IF_CONVERTED } else { "" };
            causes.push(format!("the text is {name}, not {was}: set {READ}.encoding to {encoding}{warning}"));
            base = self.encoded_as(encoding).unwrap_or(base);
            if self.reads_well(&base) {
                return causes;
            }
        }
        if !is_failing && causes.is_empty() {
            let framing = (trial.doubtful > 0).then(|| self.framing(format)).flatten();
            return framing.or_else(|| self.hidden_length()).into_iter().collect();
        }
        match self.framing(&base) {
            Some(framing) => causes.push(framing),
            None if may_be_translated && other_family.is_some() && sample.try_reading(&base).rejected > 0 => {
                causes.extend(self.other_length(&base).or(Some(TEXT_MODE.into())));
            }
            None => causes.extend(self.lost_words().or_else(|| self.other_length(&base))),
        }
        causes
    }

    /// Whether records that fail as ASCII decode once their bytes are turned back into EBCDIC.
    fn was_translated(&self) -> bool {
        let (Some(ascii), Some(ebcdic)) = (self.encoded_as("latin1"), self.encoded_as("cp037")) else { return false };
        let as_it_is = self.sample.try_reading(&ascii);
        let head = self.sample.head.iter().map(|&byte| ebcdic.dialect.page.byte(byte.into()).unwrap_or(byte)).collect();
        let turned_back = || Sample { head, span: self.sample.span.clone(), ..*self.sample }.try_reading(&ebcdic);
        as_it_is.rejected > (as_it_is.records / 10).max(2)
            && matches!(turned_back(), Trial { rejected: 0, fault: None, records: 1.., .. })
    }

    fn encoded_as(&self, encoding: &str) -> Option<Format> {
        let options = ReadOptions { encoding: Some(encoding.into()), ..self.format.options.clone() };
        Format::new(options, self.format.records.clone()).ok()
    }

    fn reads_well(&self, format: &Format) -> bool {
        let is_even =
            format.options.framing != Framing::Fixed || self.sample.size().is_multiple_of(format.record_length as u64);
        let trial = self.sample.try_reading(format);
        is_even && trial.fault.is_none() && trial.records > 0 && trial.doubtful * 4 <= trial.records
    }

    fn framing(&self, base: &Format) -> Option<String> {
        let (head, size, now) = (&self.sample.head, self.sample.size(), &base.options);
        let framed = |framing| Format { options: ReadOptions { framing, ..now.clone() }, ..base.clone() };
        let has_words = matches!(now.framing, Framing::Rdw | Framing::Bdw);
        if let Some(described) = Described::all().find(|described| described.fits(head, size)) {
            let mut format = framed(described.framing());
            (format.options.rdw, format.options.bdw) = (described.rdw, described.bdw.unwrap_or(now.bdw));
            if (format.options.framing, format.options.rdw, format.options.bdw) == (now.framing, now.rdw, now.bdw) {
                return None;
            }
            if self.is_broken || self.reads_well(&format) {
                return Some(described.finding());
            }
        }
        if now.framing != Framing::Lines
            && line_length(head).is_some()
            && (self.is_broken && !base.plan.has_binary || self.reads_well(&framed(Framing::Lines)))
        {
            return Some(format!(
                "the records are lines, as a transfer in text mode leaves them: set {READ}.framing to lines"
            ));
        }
        let is_failing = self.is_broken || self.trial.doubtful * 2 >= self.trial.records;
        let unframed = [Framing::Fixed, Framing::None]
            .into_iter()
            .filter(|_| self.is_broken || is_failing && now.framing != Framing::Fixed);
        let mut unframed = unframed
            .filter(|&framing| framing == Framing::Fixed || base.plan.has_counters || base.plan.shapes.len() > 1);
        let framing = unframed.find(|&framing| framing != now.framing && self.reads_well(&framed(framing)))?;
        Some(match (has_words, framing) {
            (true, _) => {
                format!("the records have no RDW, which a transfer may have dropped: set {READ}.framing to {framing}")
            }
            (_, Framing::Fixed) => {
                format!("the records are all {} bytes long: set {READ}.framing to fixed", base.record_length)
            }
            _ => format!(
                "the records vary in length and have no RDW, which a transfer may have dropped: set \
                 {READ}.framing to none"
            ),
        })
    }

    fn lost_words(&self) -> Option<String> {
        let expects_words = matches!(self.format.options.framing, Framing::Rdw | Framing::Bdw);
        (expects_words && self.trial.records == 0 && Family::of_text(&self.sample.head).is_some()).then(|| {
            format!(
                "the file has no descriptor words, which a transfer may have dropped: fetch it again in binary mode \
                 with them (`quote site rdw` in FTP), or check {READ}.framing"
            )
        })
    }

    /// The length at which the file's bytes repeat, if fixed records of the layout's length are not those.
    fn repeating_length(&self) -> Option<usize> {
        let (head, ours) = (&self.sample.head, self.format.record_length);
        let length =
            likely_length(head, self.sample.size()).filter(|_| self.format.options.framing == Framing::Fixed)?;
        (length != ours && unlikeness(head, length) * 2.0 < unlikeness(head, ours)).then_some(length)
    }

    fn other_length(&self, base: &Format) -> Option<String> {
        let layout = base.plan.longest();
        let padded = |record_length| Format { record_length, ..base.clone() };
        let length = self.repeating_length().or_else(|| {
            // One record, or a few, show no pattern; but a number that decodes does.
            let mut lengths =
                (layout..=2 * layout + 80).filter(|&length| self.sample.size().is_multiple_of(length as u64));
            let is_worth_trying =
                base.options.framing == Framing::Fixed && self.trial.rejected * 2 >= self.trial.records.max(1);
            is_worth_trying.then(|| {
                lengths.find(|&length| self.sample.size() > length as u64 && self.reads_well(&padded(length)))
            })?
        })?;
        (self.is_broken || length < layout || self.reads_well(&padded(length))).then(|| self.length_finding(length))
    }

    /// Text decodes at any length, so only its pattern can show that the length is wrong.
    fn hidden_length(&self) -> Option<String> {
        let Format { options, plan, record_length, .. } = self.format;
        let is_in_doubt = options.record_length.is_none() && plan.shapes.len() == 1 && self.trial.records >= 8;
        let length =
            (is_in_doubt && unlikeness(&self.sample.head, *record_length) > 0.2).then(|| self.repeating_length())??;
        let is_plain = length * 8 <= self.sample.head.len() && !length.is_multiple_of(*record_length);
        is_plain.then(|| self.length_finding(length))
    }

    fn length_finding(&self, length: usize) -> String {
        let layout = self.format.plan.longest();
        let advice = match length < layout {
            true => "check that the copybook is this file's, and of the same version".into(),
            false => format!("if the rest is padding, set {READ}.record_length to {length}"),
        };
        format!("the records look {length} bytes long, and the copybook describes {layout}: {advice}")
    }
}
