//! What the text formats share in moving their records as bytes.

use std::ops::Range;
use std::sync::Arc;

use dayend_port::{Position, RecordForm, TextBytes};
use dayend_record::Result;

use super::Input;
use super::charset::decode;

impl Input {
    /// The form of records that are not lines.
    pub fn form(&self, format: &str) -> RecordForm {
        let charset = self.charset;
        // The bytes of UTF-16 are in no useful order.
        let is_unicode = charset.decoder().is_none() || charset.is_utf16();
        let text_bytes = (!is_unicode).then(|| -> TextBytes { Arc::new(move |text, out| charset.append(text, out)) });
        RecordForm { bytes: self.content.size(), dialect: self.describe(format), text_bytes, ..RecordForm::default() }
    }

    /// The form of records that are lines. `length` gives that of the first one with its ending.
    pub fn form_of_lines(
        &self,
        format: &str,
        start: &Position,
        length: impl FnOnce(&mut super::Window) -> Result<Option<usize>>,
    ) -> Result<RecordForm> {
        let mut form = self.form(format);
        let mut window = self.open(start)?;
        let first = length(&mut window)?.map_or(Vec::new(), |length| self.decoded(window.advance(length, 0)));
        let above = self.decoded(&self.bytes_before(start.offset)?);
        let endings = [("\r\n", "CRLF"), ("\n", "LF"), ("\r", "CR")];
        let ending_of = |line: &Vec<u8>| endings.into_iter().find(|(ending, _)| line.ends_with(ending.as_bytes()));
        if let Some((ending, name)) = [first, above].iter().find_map(ending_of) {
            form.dialect.push(("line ending".into(), name.into()));
            form.line_ending = Some(self.encoded(ending));
        }
        form.line_breaks = Some([self.encoded("\n"), self.encoded("\r")]);
        Ok(form)
    }

    fn decoded(&self, raw: &[u8]) -> Vec<u8> {
        let Some(mut decoder) = self.charset.decoder() else { return raw.to_vec() };
        let mut text = Vec::new();
        decode(&mut decoder, raw, true, &mut text);
        text
    }

    /// A record's raw bytes, in which `edit` has picked a part of the text and given what stands there instead.
    pub fn splice(
        &self,
        raw: &[u8],
        edit: impl FnOnce(&str) -> Result<(Range<usize>, String), String>,
    ) -> Result<Vec<u8>, String> {
        let bytes = self.decoded(raw);
        let (old, new) = edit(str::from_utf8(&bytes).map_err(|_| self.undecodable(&bytes))?)?;
        let is_decoded = self.charset.decoder().is_some();
        let [start, end] =
            [old.start, old.end].map(|at| if is_decoded { self.charset.raw_length(&bytes[..at], raw) } else { at });
        Ok([&raw[..start], &self.encoded(&new), &raw[end..]].concat())
    }
}
