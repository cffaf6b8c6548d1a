//! Text to a tree of nodes.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use crate::node::{Entry, Kind, Node};

const MOST_DEPTH: usize = 64;
/// Counted after aliases are expanded, which is how a small file can ask for a huge tree.
const MOST_NODES: usize = 200_000;
/// Of keys and values, counted in the same way.
const MOST_TEXT_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub(crate) struct Mistake {
    pub span: Range<usize>,
    pub message: String,
    pub hint: Option<String>,
}

impl Mistake {
    pub fn new(span: Range<usize>, message: impl Into<String>, hint: impl Into<String>) -> Mistake {
        Mistake { span, message: message.into(), hint: Some(hint.into()) }
    }
}

/// The tree, unless the syntax is beyond reading, and the mistakes.
pub(crate) fn parse(text: &str) -> (Option<Node>, Vec<Mistake>) {
    let parser = Parser::new_from_str(text);
    let mut builder = Builder { text, parser, anchors: HashMap::new(), nodes: 0, text_bytes: 0, mistakes: Vec::new() };
    let root = builder.document().map_err(|mistake| builder.mistakes.push(mistake)).ok();
    (root, builder.mistakes)
}

/// What an alias repeats, and what that adds to the tree.
struct Anchored {
    node: Node,
    nodes: usize,
    text_bytes: usize,
    levels: usize,
}

struct Builder<'t> {
    text: &'t str,
    parser: Parser<'t, StrInput<'t>>,
    anchors: HashMap<usize, Anchored>,
    nodes: usize,
    text_bytes: usize,
    mistakes: Vec<Mistake>,
}

impl<'t> Builder<'t> {
    fn next(&mut self) -> Result<(Event<'t>, Range<usize>), Mistake> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start.index()..span.end.index())),
            None => Ok((Event::StreamEnd, 0..0)),
            Some(Err(error)) => {
                let (at, line) = (error.marker().index(), error.marker().line());
                let line = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
                let hint = syntax_hint(line, is_in_braces(self.text, at));
                Err(Mistake::new(at..at + 1, format!("this is not valid YAML: {}", error.info()), hint))
            }
        }
    }

    fn document(&mut self) -> Result<Node, Mistake> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(root.unwrap_or_default()),
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (event, span) if root.is_none() => root = Some(self.node(event, span, 0)?),
                (event, span) => {
                    if !self.node(event, span.clone(), 0)?.is_null() {
                        return Err(Mistake::new(
                            span,
                            "expected one YAML document, found a second",
                            "give it a file of its own",
                        ));
                    }
                }
            }
        }
    }

    fn node(&mut self, event: Event<'t>, span: Range<usize>, depth: usize) -> Result<Node, Mistake> {
        let before = (self.nodes, self.text_bytes);
        self.count(&event, &span, depth)?;
        let (kind, anchor) = match event {
            Event::Scalar(.., Some(tag)) | Event::SequenceStart(_, Some(tag)) | Event::MappingStart(_, Some(tag))
                if !tag.is_yaml_core_schema() =>
            {
                return Err(Mistake::new(
                    span,
                    "a value that starts with `!` is a YAML tag",
                    "put the value in quotes",
                ));
            }
            Event::Scalar(text, style, anchor, tag) => {
                let quoted = style != ScalarStyle::Plain || tag.is_some_and(|tag| tag.suffix == "str");
                (Kind::Scalar { text: text.into_owned(), quoted }, anchor)
            }
            Event::SequenceStart(anchor, _) => (self.list(depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(depth)?, anchor),
            Event::Alias(anchor) if self.anchors.contains_key(&anchor) => {
                return Ok(self.anchors[&anchor].node.clone());
            }
            _ => return Err(Mistake::new(span, "expected a value", "an alias cannot stand inside its own anchor")),
        };
        let node = Node { kind, span };
        if anchor != 0 {
            let (nodes, text_bytes) = (self.nodes - before.0, self.text_bytes - before.1);
            self.anchors
                .insert(anchor, Anchored { node: node.clone(), nodes, text_bytes, levels: levels_below(&node) });
        }
        Ok(node)
    }

    /// Adds a value to the tree's size, before it is built.
    fn count(&mut self, event: &Event, span: &Range<usize>, depth: usize) -> Result<(), Mistake> {
        let (nodes, text_bytes, levels) = match event {
            Event::Alias(anchor) if let Some(it) = self.anchors.get(anchor) => (it.nodes, it.text_bytes, it.levels),
            Event::Scalar(text, ..) => (1, text.len(), 0),
            _ => (1, 0, 0),
        };
        self.nodes += nodes;
        self.text_bytes += text_bytes;
        let most = if depth + levels > MOST_DEPTH || self.nodes > MOST_NODES {
            format!("{MOST_NODES} values, nested {MOST_DEPTH} deep")
        } else if self.text_bytes > MOST_TEXT_BYTES {
            format!("{} MiB of text, with each alias written out", MOST_TEXT_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(Mistake::new(span.clone(), format!("a definition holds at most {most}"), "split it into several jobs"))
    }

    fn list(&mut self, depth: usize) -> Result<Kind, Mistake> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Kind::List(items)),
                (event, span) => items.push(self.node(event, span, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Kind, Mistake> {
        let (mut entries, mut merged, mut keys) = (Vec::<Entry>::new(), Vec::new(), HashSet::new());
        loop {
            let (key, key_style, key_span) = match self.next()? {
                (Event::MappingEnd, _) => break,
                (Event::Scalar(key, style, ..), span) => (key.into_owned(), style, span),
                (_, span) => {
                    return Err(Mistake::new(span, "expected a key", "put a value with braces or brackets in quotes"));
                }
            };
            self.text_bytes += key.len();
            let (event, span) = self.next()?;
            let value = self.node(event, span, depth + 1)?;
            if value.is_null() && entries.last_mut().is_some_and(|last| self.rejoin(&mut last.value, &key_span)) {
                continue;
            }
            if key == "<<" && key_style == ScalarStyle::Plain {
                match inherited(value) {
                    Some(inherited) => merged.extend(inherited),
                    None => self.mistakes.push(Mistake::new(
                        key_span,
                        "expected a mapping, or a list of mappings, after `<<`",
                        "name an anchor, as in `<<: *base`, or put the key in quotes",
                    )),
                }
            } else if !keys.insert(key.clone()) {
                self.mistakes.push(Mistake::new(key_span, format!("`{key}` is given twice"), "keep one of the two"));
            } else {
                entries.push(Entry { key, key_span, value });
            }
        }
        entries.extend(merged.into_iter().filter(|entry| keys.insert(entry.key.clone())));
        Ok(Kind::Map(entries))
    }

    /// Inside braces, YAML reads `{amount: decimal(11,2)}` as `amount: decimal(11` and a key `2)`.
    /// This reports that once, and mends the value so that no further mistakes follow from it.
    fn rejoin(&mut self, previous: &mut Node, stray_key: &Range<usize>) -> bool {
        let Kind::Scalar { text, quoted: false } = &mut previous.kind else { return false };
        // No type is this long, and each comma costs a pass over the text.
        if text.len() > 100 || !is_open(text) || stray_key.end < previous.span.start {
            return false;
        }
        previous.span.end = stray_key.end;
        *text = self.text.chars().skip(previous.span.start).take(previous.span.len()).collect();
        if !is_open(text) {
            let message = format!("inside YAML's braces a comma ends a value, so `{text}` is split in two");
            let hint = format!("put it in quotes: \"{text}\", or write it on its own line, without the braces");
            self.mistakes.push(Mistake::new(previous.span.clone(), message, hint));
        }
        true
    }
}

/// The entries that `<<` brings in. Of two with one key, the first counts.
fn inherited(value: Node) -> Option<Vec<Entry>> {
    let entries = |node: Node| if let Kind::Map(entries) = node.kind { Some(entries) } else { None };
    match value.kind {
        Kind::List(items) => {
            Some(items.into_iter().map(entries).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
        }
        _ => entries(value),
    }
}

fn levels_below(node: &Node) -> usize {
    let children = node.items().unwrap_or_default().iter().chain(node.members().map(|(_, value)| value));
    children.map(|child| 1 + levels_below(child)).max().unwrap_or(0)
}

/// Whether a brace or a bracket is open at this character. It only chooses a hint, so a rough count will do.
fn is_in_braces(text: &str, at: usize) -> bool {
    let count = |marks: [char; 2]| text.chars().take(at).filter(|character| marks.contains(character)).count();
    count(['{', '[']) > count(['}', ']'])
}

/// As in `coalesce(a, b)`, outside double quotes.
fn has_comma_in_parentheses(line: &str) -> bool {
    let unquoted: String = line.split('"').step_by(2).collect();
    unquoted.match_indices(',').any(|(at, _)| is_open(&unquoted[..at]))
}

fn is_open(text: &str) -> bool {
    text.matches('(').count() > text.matches(')').count()
}

fn syntax_hint(line: &str, in_braces: bool) -> &'static str {
    let value = line.split_once(": ").map_or("", |(_, value)| value.trim());
    if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if line.contains("${") {
        "inside braces or brackets, put a value that holds ${...} in double quotes"
    } else if in_braces && has_comma_in_parentheses(line) {
        "inside braces or brackets a comma ends a value: put the whole value in double quotes, \
         or write it on its own line, without the braces"
    } else if value.starts_with(['\'', '"', '%', '*', '@', '`']) || value.contains(": ") {
        "put the whole value in double quotes; inside them, a backslash is written twice"
    } else {
        "check the indentation, and that every quote, brace and bracket is closed"
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    fn read(text: &str) -> Result<String, String> {
        match parse(text) {
            (Some(root), mistakes) if mistakes.is_empty() => Ok(root.to_json()),
            (_, mut mistakes) => Err(mistakes.remove(0).message),
        }
    }

    #[test]
    fn a_merge_takes_a_list_in_which_the_first_wins() {
        let merged = read("[&a {x: 1}, &b {x: 2, y: 2, z: 2}, {<<: [*a, *b], z: 3}]").unwrap();
        assert_eq!(merged, r#"[{"x": 1}, {"x": 2, "y": 2, "z": 2}, {"z": 3, "x": 1, "y": 2}]"#);
        for text in ["<<: base", "<<: [{x: 1}, base]"] {
            assert!(read(text).unwrap_err().contains("after `<<`"), "{text}");
        }
        assert_eq!(read("'<<': base").unwrap(), r#"{"<<": "base"}"#);
    }

    #[test]
    fn a_tag_is_heeded_or_refused() {
        assert_eq!(read("[!!str null, !!str 12, !!int 12, !!seq [a]]").unwrap(), r#"["null", "12", 12, ["a"]]"#);
        for text in ["a: !not [1]", "a: !not {b: 1}"] {
            assert!(read(text).unwrap_err().contains("is a YAML tag"), "{text}");
        }
    }

    #[test]
    fn aliases_count_towards_depth_and_text() {
        let nest = |inside: &str, levels| format!("{}{inside}{}", "[".repeat(levels), "]".repeat(levels));
        let deep = |levels| read(&format!("a: &a {}\nb: {}", nest("x", 40), nest("*a", levels)));
        assert!(deep(23).is_ok());
        assert!(deep(24).unwrap_err().contains("nested 64 deep"));
        let long = "x".repeat(1 << 20);
        for anchored in [long.clone(), format!("{{? {long} : 1}}")] {
            let text = format!("a: &a {anchored}\nb: [{}]", ["*a"; 64].join(", "));
            assert!(read(&text).is_err_and(|message| message.contains("64 MiB of text")));
        }
    }
}
