//! Where a field lies in a record's raw bytes, so that a reject can be shown with its fault marked.
//! A mark in the wrong place misleads, so whatever is in doubt gets none.

use std::collections::BTreeSet;
use std::ops::Range;

use dayend_copybook::Framing;
use dayend_format::{csv, fixed};
use dayend_record::names;

use crate::formats::Format;
use crate::{Files, Read, Step};

const SEPARATORS: [u8; 4] = *b",;\t|";
const DESCRIPTOR_BYTES: usize = 4;

impl Step {
    /// The field at fault and its bytes. For a check or a computed field, those of the one field that it reads.
    /// `head` is what goes before the records of the file called `name`.
    pub fn locate(
        &self,
        files: &Files,
        name: &str,
        head: &[u8],
        raw: &[u8],
        at_fault: &str,
    ) -> Option<(String, Range<usize>)> {
        let (read, mut pending, mut found) = (self.read.as_ref()?, vec![at_fault], Vec::new());
        let mut seen = BTreeSet::new();
        while let Some(word) = pending.pop() {
            let first = word.split('.').next()?;
            if !seen.insert(first) {
                continue;
            }
            let rule = self.check.get(word).filter(|_| word == at_fault).or(self.map.get(word));
            match (read.locate(files, name, head, raw, word), self.lookup.get(first)) {
                (Some(bytes), _) => found.push((word.to_owned(), bytes)),
                (None, Some(lookup)) => pending.extend(lookup.key.values().flat_map(|key| words_in(key))),
                (None, None) => pending.extend(rule.into_iter().flat_map(|rule| words_in(rule))),
            }
        }
        found.pop().filter(|_| found.is_empty())
    }
}

/// Those outside an expression's texts, which include all the names that it reads.
fn words_in(expression: &str) -> impl Iterator<Item = &str> {
    let parts = expression.split('\'').step_by(2);
    parts
        .flat_map(|part| part.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)))
        .filter(|word| !word.is_empty())
}

impl Read {
    fn locate(&self, files: &Files, name: &str, head: &[u8], raw: &[u8], field: &str) -> Option<Range<usize>> {
        let found = match self.chosen(name).ok()? {
            Format::Copybook => in_copybook(self.copybook.as_ref()?, files, raw, field),
            Format::Fixed => in_fixed(self.fixed.as_ref()?, raw, field),
            Format::Csv | Format::Xlsx => in_csv(&self.csv.clone().unwrap_or_default(), head, raw, field),
            Format::Xml => in_xml(raw, field),
            Format::Jsonl | Format::Json | Format::Parquet => in_json(raw, field),
            Format::Report => None,
        };
        found.filter(|bytes| bytes.start <= raw.len()).map(|bytes| bytes.start..bytes.end.min(raw.len()))
    }

    /// One character for each byte, in the code page of a copybook's file. `None` for formats of ordinary text.
    pub fn characters_of(&self, raw: &[u8]) -> Option<String> {
        dayend_copybook::characters(self.copybook.as_ref()?, raw)
    }
}

fn in_copybook(options: &dayend_copybook::ReadOptions, files: &Files, raw: &[u8], field: &str) -> Option<Range<usize>> {
    let lines = dayend_copybook::layout_table(options, &mut |path| files.text(path)).ok()?;
    let named = lines.iter().enumerate().filter(|(_, line)| names::fold(&line.name) == names::fold(field));
    let mut places = named.map(|(index, line)| {
        let record = lines[..index].iter().rev().take_while(|above| above.depth > 0);
        let moves = record.chain([line]).any(|table| {
            table.note.contains("depending")
                || table.note.contains("occurs") && (table.offset..table.offset + table.length).contains(&line.offset)
        });
        (!moves).then_some(line.offset..line.offset + line.length)
    });
    let place = places.next()??;
    let start = match options.framing {
        Framing::Rdw | Framing::Bdw => {
            let stated = usize::from(u16::from_be_bytes(*raw.first_chunk()?));
            (options.framing == Framing::Rdw && stated == raw.len()).then_some(DESCRIPTOR_BYTES)?
        }
        _ => 0,
    };
    places.all(|other| other.as_ref() == Some(&place)).then_some(start + place.start..start + place.end)
}

fn in_fixed(options: &fixed::ReadOptions, raw: &[u8], field: &str) -> Option<Range<usize>> {
    let index = names::find(field, options.fields.keys().map(String::as_str))?;
    let place = options.fields.values().take(index + 1).fold(0..0, |before, field| {
        let start = field.start.map_or(before.end, |start| start.saturating_sub(1));
        start..start + field.width
    });
    match std::str::from_utf8(raw) {
        Ok(text) => {
            let byte = |character| text.char_indices().nth(character).map_or(text.len(), |(at, _)| at);
            Some(byte(place.start)..byte(place.end)).filter(|_| !text.contains('\0'))
        }
        Err(_) => Some(place).filter(|_| !raw.contains(&0)),
    }
}

fn cells(line: &[u8], separator: u8) -> Vec<Range<usize>> {
    let end = line.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1);
    let (mut cells, mut start, mut is_quoted) = (Vec::new(), 0, false);
    for (at, byte) in line[..end].iter().enumerate() {
        is_quoted ^= *byte == b'"' && line[start..].trim_ascii_start().starts_with(b"\"");
        if *byte == separator && !is_quoted {
            cells.push(std::mem::replace(&mut start, at + 1)..at);
        }
    }
    cells.push(start..end);
    cells
}

fn in_csv(options: &csv::ReadOptions, head: &[u8], raw: &[u8], field: &str) -> Option<Range<usize>> {
    let header = head.trim_ascii_end().rsplit(|byte| *byte == b'\n').next()?;
    let given = options.separator.as_ref().and_then(|separator| <[u8; 1]>::try_from(separator.as_bytes()).ok());
    given.iter().flatten().chain(&SEPARATORS).find_map(|&separator| {
        let title = |cell: Range<usize>| String::from_utf8_lossy(&header[cell]).replace(['"', '\u{feff}'], "");
        let titles: Vec<String> = match header.is_empty() || options.header == Some(false) {
            true => options.fields.keys().cloned().collect(),
            false => cells(header, separator).into_iter().map(title).collect(),
        };
        let (index, values) = (names::find(field, titles.iter().map(String::as_str))?, cells(raw, separator));
        (values.len() == titles.len()).then(|| values[index].clone())
    })
}

/// The first group of the pattern, if it matches just once.
fn only_match(pattern: &str, raw: &[u8]) -> Option<Range<usize>> {
    let pattern = regex::bytes::Regex::new(pattern).ok()?;
    let mut all = pattern.captures_iter(raw);
    Some(all.next().filter(|_| all.next().is_none())?.iter().skip(1).flatten().next()?.range())
}

fn in_json(raw: &[u8], field: &str) -> Option<Range<usize>> {
    only_match(&format!(r#""{}"\s*:\s*("(?:[^"\\]|\\.)*"|[^\s,\[\]{{}}]+)"#, regex::escape(field)), raw)
}

fn in_xml(raw: &[u8], field: &str) -> Option<Range<usize>> {
    let name = regex::escape(field);
    only_match(&format!(r#"<(?:\w+:)?{name}(?:\s[^>]*)?>([^<]*)|\s{name}\s*=\s*("[^"]*"|'[^']*')"#), raw)
}

#[cfg(test)]
mod tests {
    use dayend_yaml::Document;

    use super::*;

    #[test]
    fn a_rule_leads_to_the_one_field_that_it_reads() {
        let text = "read: {csv: {}}\nlookup: {l: {db: d, table: t, key: {k: b}}}\nmap: {m: a + 1}\n\
                    check: {known: l.a is not null, small: m < 5 or 'b' = '', both: a < b}";
        let step: Step = Document::parse("step", text).0.unwrap().read().0.unwrap();
        let found = ["known", "small", "both"].map(|rule| step.locate(&Files::default(), "f", b"a,b\n", b"1,2", rule));
        assert_eq!(found, [Some(("b".to_owned(), 2..3)), Some(("a".to_owned(), 0..1)), None]);
    }

    #[test]
    fn a_field_is_found_or_left_unmarked() {
        let layout =
            "       01 R.\n         05 A PIC X(2).\n         05 THE-B PIC X(3).\n         05 C PIC X OCCURS 2.\n";
        let files = Files::new(".".as_ref(), [("r.cpy".to_owned(), layout.to_owned())].into());
        for (options, head, raw, field, expected) in [
            ("csv: {}", "a;The B\r\n", "\"x;y\";bad\r\n", "the_b", Some("bad")),
            ("csv: {}", "a,b\n", "1,2,3\n", "b", None),
            ("csv: {fields: {a: text, b: text}}", "", "5\" nail|bad\n", "b", Some("bad")),
            ("fixed: {fields: {a: {width: 2}, b: {width: 3}}}", "", "éébadz\n", "b", Some("bad")),
            ("jsonl: {}", "", r#"{"a": 1, "b": "x\"y"}"#, "b", Some(r#""x\"y""#)),
            ("jsonl: {}", "", r#"{"b": 1, "c": {"b": 2}}"#, "b", None),
            ("xml: {}", "", "<r a='1'><b>bad</b></r>", "b", Some("bad")),
            ("copybook: {path: r.cpy}", "", "xxbadzz", "the_b", Some("bad")),
            ("copybook: {path: r.cpy, framing: rdw}", "", "\0\x0b\0\0xxbadzz", "the_b", Some("bad")),
            ("copybook: {path: r.cpy}", "", "xxbadzz", "c", None),
        ] {
            let read: Read = Document::parse("read", options).0.unwrap().read().0.unwrap();
            let found = read.locate(&files, "file", head.as_bytes(), raw.as_bytes(), field);
            assert_eq!(found.map(|bytes| &raw[bytes]), expected, "{options} {raw}");
        }
    }
}
