//! Changes to a document's text that leave all else in it as it was written: comments, order and layout.

use std::ops::Range;

use crate::Document;
use crate::node::{Entry, Kind};

/// An entry that starts its line, with the lines below it that are indented more.
struct Block {
    bytes: Range<usize>,
    indent: usize,
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn indented(text: &str, indent: usize) -> String {
    let pad = |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("{:indent$}{line}\n", "") };
    text.trim_end().lines().map(pad).collect()
}

/// Each gives the whole new text, or `None` if the place is written in a way that cannot be edited by its lines.
impl Document {
    /// An entry as it is written, with its key and without its indentation.
    pub fn entry_text(&self, keys: &[&str]) -> Option<String> {
        let Block { bytes, indent } = self.block(keys)?;
        Some(self.text[bytes].split_inclusive('\n').map(|line| &line[indent_of(line).min(indent)..]).collect())
    }

    /// With nothing, the entry is removed.
    pub fn with_entry_replaced(&self, keys: &[&str], entry: &str) -> Option<String> {
        let Block { bytes, indent } = self.block(keys)?;
        Some(self.spliced(bytes, &indented(entry, indent)))
    }

    /// At the end of the mapping under `keys`.
    pub fn with_entry_added(&self, keys: &[&str], entry: &str) -> Option<String> {
        let Block { bytes, indent } = self.block(keys)?;
        let (indent, gap) = match self.entries(keys).first() {
            Some(first) => {
                (self.block_of(first)?.indent, if self.text[bytes.clone()].contains("\n\n") { "\n" } else { "" })
            }
            None if self.root.get(keys)?.is_null() => (indent + 2, ""),
            None => return None,
        };
        let ending = if self.text[..bytes.end].ends_with('\n') { "" } else { "\n" };
        Some(self.spliced(bytes.end..bytes.end, &format!("{ending}{gap}{}", indented(entry, indent))))
    }

    /// Sets `key`, in the mapping under `keys`, to a list of plain words.
    pub fn with_list(&self, keys: &[&str], key: &str, words: &[&str]) -> Option<String> {
        let list = format!("[{}]", words.join(", "));
        let Some(entry) = self.entry(keys, key) else {
            let (first, opening) = (*self.entries(keys).first()?, self.byte_at(self.root.get(keys)?.span.start));
            let at = self.byte_at(first.key_span.start);
            return Some(match self.block_of(first).filter(|_| !self.text[opening..].starts_with('{')) {
                Some(Block { indent, .. }) => self.spliced(at..at, &format!("{key}: {list}\n{:indent$}", "")),
                None => self.spliced(at..at, &format!("{key}: {list}, ")),
            });
        };
        let start = self.byte_at(entry.value.span.start);
        let has_comment = self.text[start..].split(']').next()?.contains('#');
        let is_alias = entry.value.span.start < entry.key_span.start;
        match &entry.value.kind {
            Kind::List(_) if !is_alias && self.text[start..].starts_with('[') && !has_comment => {
                Some(self.spliced(start..start + self.text[start..].find(']')? + 1, &list))
            }
            Kind::Scalar { .. } if !is_alias && !entry.value.is_null() => {
                Some(self.spliced(start..self.byte_at(entry.value.span.end), &list))
            }
            // Its lines may hold other entries too.
            _ if self.text[self.byte_at(self.root.get(keys)?.span.start)..].starts_with('{') => None,
            _ => {
                let Block { bytes, indent } = self.block_of(entry)?;
                let comments = self.text[bytes.clone()].lines().filter_map(|line| Some(&line[line.find('#')?..]));
                let comments: String = comments.map(|comment| format!("{comment}\n")).collect();
                Some(self.spliced(bytes, &indented(&format!("{comments}{key}: {list}"), indent)))
            }
        }
    }

    /// Those that are written under `keys`. What an alias or a merge brings in stands further up, at its anchor, where
    /// an edit would change something else.
    fn entries(&self, keys: &[&str]) -> Vec<&Entry> {
        let (node, start) = match keys.split_last() {
            None => (&self.root, 0),
            Some((key, above)) => match self.entry(above, key) {
                Some(entry) => (&entry.value, entry.key_span.start),
                None => return Vec::new(),
            },
        };
        let entries = if let Kind::Map(entries) = &node.kind { entries.as_slice() } else { &[] };
        entries.iter().filter(|entry| entry.key_span.start >= start).collect()
    }

    fn entry(&self, above: &[&str], key: &str) -> Option<&Entry> {
        self.entries(above).into_iter().find(|entry| entry.key == key)
    }

    fn block(&self, keys: &[&str]) -> Option<Block> {
        let (key, above) = keys.split_last()?;
        self.block_of(self.entry(above, key)?)
    }

    fn block_of(&self, entry: &Entry) -> Option<Block> {
        let key = self.byte_at(entry.key_span.start);
        let start = self.text[..key].rfind('\n').map_or(0, |at| at + 1);
        let indent = Some(indent_of(&self.text[start..])).filter(|indent| start + indent == key)?;
        let mut lines = self.text[start..].split_inclusive('\n');
        let mut end = start + lines.next()?.len();
        let mut at = end;
        for line in lines {
            at += line.len();
            let (depth, words) = (indent_of(line), line.trim());
            if words.is_empty() || words.starts_with('#') && depth <= indent {
                continue;
            }
            // A list's dashes, and a closing bracket, may stand as far left as the key.
            if depth < indent || depth == indent && !words.starts_with("- ") && !words.starts_with([']', '}']) {
                break;
            }
            end = at;
        }
        Some(Block { bytes: start..end, indent })
    }

    fn byte_at(&self, character: usize) -> usize {
        self.text.char_indices().nth(character).map_or(self.text.len(), |(at, _)| at)
    }

    fn spliced(&self, bytes: Range<usize>, text: &str) -> String {
        format!("{}{text}{}", &self.text[..bytes.start], &self.text[bytes.end..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn document(text: &str) -> Document {
        Document::parse("job", text).0.unwrap()
    }

    #[test]
    fn a_list_is_set_however_it_was_written() {
        for (before, after) in [
            ("b:  # é\n  # why\n  run: x\n", "b:  # é\n  # why\n  after: [y, z]\n  run: x\n"),
            ("b: {run: x} # c\n", "b: {after: [y, z], run: x} # c\n"),
            ("b: {\n  run: x\n }\n", "b: {\n  after: [y, z], run: x\n }\n"),
            ("b: {after: [a], run: x}\n", "b: {after: [y, z], run: x}\n"),
            ("b:\n  after: a # c\n  run: x\n", "b:\n  after: [y, z] # c\n  run: x\n"),
            ("b:\n  after:\n  - a # c\n  - d\n  run: x\n", "b:\n  # c\n  after: [y, z]\n  run: x\n"),
            (
                "b:\n  after: [\n    a, # c [1]\n    d # e\n  ]\n  run: x\n",
                "b:\n  # c [1]\n  # e\n  after: [y, z]\n  run: x\n",
            ),
        ] {
            assert_eq!(document(before).with_list(&["b"], "after", &["y", "z"]).as_deref(), Some(after));
        }
        assert_eq!(document("b: {\n  after: [a, # c\n   d], run: x\n }\n").with_list(&["b"], "after", &["y"]), None);
    }

    #[test]
    fn an_edit_never_lands_on_the_anchor_of_an_alias() {
        for (anchor, before, after) in [
            ("a: {after: &x [p]}\n", "b:\n  after: *x\n", Some("b:\n  after: [y]\n")),
            ("a: {after: &x p}\n", "b:\n  after: *x\n", Some("b:\n  after: [y]\n")),
            ("a: &x {after: [p]}\n", "b:\n  <<: *x\n  run: r\n", Some("b:\n  <<: *x\n  after: [y]\n  run: r\n")),
            ("a: {after: &x [p]}\n", "b: {after: *x}\n", None),
            ("a: &x {after: [p]}\n", "b: *x\n", None),
            ("a: &x {run: r}\n", "b: *x\n", None),
        ] {
            let edited = document(&format!("{anchor}{before}")).with_list(&["b"], "after", &["y"]);
            assert_eq!(edited, after.map(|after| format!("{anchor}{after}")), "{anchor}{before}");
        }
        let job = document("steps: &x\n  a: 1\nfinally: *x\n");
        assert_eq!(job.with_entry_replaced(&["finally", "a"], ""), None);
        assert_eq!(job.with_entry_added(&["finally"], "b: 1"), None);
    }

    #[test]
    fn entries_come_and_go_and_their_neighbours_keep_their_comments() {
        let job = document("steps:\n    a:\n      run: x # c\n\n    # of b\n    b: {run: y}\n# of next\nnext: 1");
        assert_eq!(job.entry_text(&["steps", "a"]).unwrap(), "a:\n  run: x # c\n");
        assert_eq!(
            job.with_entry_replaced(&["steps", "a"], "").unwrap(),
            "steps:\n\n    # of b\n    b: {run: y}\n# of next\nnext: 1"
        );
        let added = job.with_entry_added(&["steps"], "c:\n  run: z").unwrap();
        assert!(added.ends_with("b: {run: y}\n\n    c:\n      run: z\n# of next\nnext: 1"), "{added}");
        assert_eq!(document("steps:").with_entry_added(&["steps"], "c: 1").unwrap(), "steps:\n  c: 1\n");
        assert_eq!(document("steps: {a: 1}").with_entry_added(&["steps"], "c: 1"), None);
    }
}
