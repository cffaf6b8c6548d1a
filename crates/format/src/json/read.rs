use std::sync::Arc;

use dayend_port::{Change, Content, Hints, Layout, Leeway, Movable, Position, ReadFormat, RecordForm, Source, Wanted};
use dayend_record::{Arena, Batch, Fault, Problem, Result, Schema};
use serde::de::IgnoredAny;

use super::frame::{Framing, enter_array, find_content, skip_space};
use super::{ReadOptions, Style, around_array, parse_path};
use crate::fields::{Declarations, spellings};
use crate::node::{Kind, Node};
use crate::text::{self, Charset, Input, Window};
use crate::tree::{GroupPlan, Syntax, TreeSurvey, refuse_schema};

pub(crate) struct JsonReader {
    style: Style,
    path: Vec<String>,
    charset: Option<Charset>,
    fields: Declarations,
}

impl JsonReader {
    pub fn new(options: &ReadOptions, style: Style) -> Result<JsonReader> {
        let key = if style == Style::Lines { "read.jsonl" } else { "read.json" };
        refuse_schema(&options.schema)?;
        Ok(JsonReader {
            style,
            path: parse_path(options.records.as_deref())?,
            charset: Charset::from_option(options.encoding.as_deref())?,
            fields: Declarations::new(key, "line", &options.fields, spellings!(options))?,
        })
    }

    /// Goes by what the file holds, since either kind is often saved under the other's extension.
    fn choose_framing(&self, window: &mut Window) -> Result<Framing> {
        const PEEKED: usize = 1 << 20;
        let Some(first) = skip_space(window)? else { return Ok(Framing::Lines) };
        if !self.path.is_empty() {
            return Ok(Framing::Array(self.path.clone()));
        }
        let (line, key) = (window.line(), self.fields.key());
        let text = window.peek(PEEKED)?;
        if text.iter().take(2).any(|&byte| byte == 0) {
            return Err(Fault::failed(format!("line {line}: expected JSON, found a NUL byte"))
                .hint(format!("if the file is UTF-16, set `{key}.encoding` to utf-16le or utf-16be")));
        }
        let text = &text[..text.len().min(PEEKED)];
        let mut lines = text.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.trim_ascii().is_empty());
        let first_line = lines.next().unwrap_or_default();
        let is_one_of_many = serde_json::from_slice::<IgnoredAny>(first_line).is_ok() && lines.next().is_some();
        let goes_on = || {
            let first_value = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>().next();
            first_line.trim_ascii() == b"{"
                || first_value.is_some_and(|value| value.is_ok())
                    && serde_json::from_slice::<IgnoredAny>(first_line).is_err()
        };
        Ok(match first {
            _ if is_one_of_many => Framing::Lines,
            b'[' => Framing::Array(Vec::new()),
            b'{' if self.style == Style::Array || goes_on() => Framing::Sequence,
            _ if self.style == Style::Lines => Framing::Lines,
            _ => {
                let found = dayend_record::quote(&String::from_utf8_lossy(first_line));
                return Err(Fault::failed(format!("line {line}: expected a JSON array or object, found {found}")));
            }
        })
    }
}

/// The keys that lead to an array of objects inside an object.
fn find_array(node: &Node) -> Option<String> {
    let Kind::Object(members) = node.kind else { return None };
    members.iter().find_map(|member| match member.kind {
        Kind::Array([] | [Node { kind: Kind::Object(_), .. }, ..]) => Some(member.name.to_string()),
        _ => find_array(member).map(|inner| format!("{}.{inner}", member.name)),
    })
}

impl ReadFormat for JsonReader {
    fn declared_schema(&self) -> Option<Schema> {
        self.fields.schema().filter(|schema| !schema.names().any(|name| name.contains('.')))
    }

    fn survey(&self, content: Arc<dyn Content>, hints: &Hints) -> Result<Box<dyn Layout>> {
        let key = self.fields.key();
        let input = Input::new(content, self.charset, key)?;
        let mut window = input.open(&input.start())?;
        let framing = self.choose_framing(&mut window)?;
        if let Framing::Array(path) = &framing {
            enter_array(&mut window, path)?;
        }
        let start = window.here();
        let (mut survey, mut arena) = (TreeSurvey::new(&self.fields, hints, Syntax::Json)?, Arena::new());
        let mut could_be_wrapper = framing == Framing::Sequence && self.style == Style::Array;
        while let Some(frame) = framing.next(&mut window)? {
            arena.reset();
            let line = window.line();
            let is_alone = std::mem::take(&mut could_be_wrapper) && find_content(&mut window, frame.length)?.is_none();
            let record = Node::parse_json(input.check(&window.text()[..frame.value], line)?, &arena);
            if is_alone && let Some(path) = record.as_ref().ok().and_then(find_array) {
                return Err(Fault::failed(format!(
                    "line {line}: expected an array of records, \
                    found one object"
                ))
                .hint(format!(
                    "set `{key}.records: {path}` to read the array inside it, or read it as `jsonl` if it is one record"
                )));
            }
            if !survey.see(&record, line)? {
                break;
            }
            window.advance(frame.length, frame.breaks);
        }
        let plan = survey.settle()?;
        Ok(Box::new(JsonLayout { schema: plan.schema(), input, start, framing, plan }))
    }
}

struct JsonLayout {
    input: Input,
    start: Position,
    framing: Framing,
    plan: GroupPlan,
    schema: Schema,
}

impl Layout for JsonLayout {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn leeway(&self) -> Leeway {
        Leeway { omits_nulls: true, repeats: false }
    }

    fn surround(&self) -> (Vec<u8>, Vec<u8>) {
        let (before, after) =
            if let Framing::Array(path) = &self.framing { around_array(path) } else { Default::default() };
        ([self.input.mark.clone(), self.input.encoded(&before)].concat(), self.input.encoded(&after))
    }

    fn describe(&self) -> Vec<(String, String)> {
        let format = match &self.framing {
            Framing::Lines => "JSON Lines".to_string(),
            Framing::Sequence => "JSON objects, one after another".to_string(),
            Framing::Array(path) if path.is_empty() => "JSON array".to_string(),
            Framing::Array(path) => format!("JSON array at {}", path.join(".")),
        };
        self.input.describe(format)
    }

    fn readings(&self) -> Vec<(String, String)> {
        self.plan.readings()
    }

    fn open(&self, at: Option<&Position>) -> Result<Box<dyn Source>> {
        let window = self.input.open(at.unwrap_or(&self.start))?;
        Ok(text::source(JsonRows { window, framing: self.framing.clone(), plan: self.plan.clone() }))
    }

    fn movable(&self) -> Option<Box<dyn Movable + '_>> {
        (self.framing == Framing::Lines).then(|| Box::new(self) as _)
    }
}

impl Movable for &JsonLayout {
    fn form(&self) -> Result<RecordForm> {
        let first_length = |window: &mut Window| Ok(self.framing.next(window)?.map(|frame| frame.length));
        let mut form = self.input.form_of_lines("JSON Lines", &self.start, first_length)?;
        form.dialect.extend(self.plan.habits());
        Ok(RecordForm { names_fields: true, ..form })
    }

    fn open(&self, wanted: &Wanted) -> Result<Box<dyn Source>> {
        let plan = self.plan.narrowed(&wanted.fields.iter().map(Vec::as_slice).collect::<Vec<_>>());
        Ok(text::source(JsonRows { window: self.input.open(&self.start)?, framing: Framing::Lines, plan }))
    }

    fn rewrite(&self, raw: &[u8], change: &Change) -> Result<Vec<u8>, Problem> {
        let field = change.field;
        let rewritten = self.input.splice(raw, |record| {
            let arena = Arena::new();
            let (old, new) = self.plan.replacement(&Node::parse_json(record, &arena)?, field, change)?;
            let start = old.as_ptr().addr() - record.as_ptr().addr();
            Ok((start..start + old.len(), new))
        });
        rewritten.map_err(|reason| Problem::in_field(&self.schema.field_at(field).name, reason))
    }
}

struct JsonRows {
    window: Window,
    framing: Framing,
    plan: GroupPlan,
}

impl text::Rows for JsonRows {
    fn add_row(&mut self, batch: &mut Batch<'_>) -> Result<bool> {
        let Some(frame) = self.framing.next(&mut self.window)? else { return Ok(false) };
        let arena = batch.arena;
        if let (row, Some(text)) = self.window.take_row(frame.length, frame.breaks, batch) {
            self.plan.read_row(Node::parse_json(&text[..frame.value], arena), arena, row);
        }
        Ok(true)
    }

    fn pass_row(&mut self) -> Result<bool> {
        let next = self.framing.next(&mut self.window)?;
        Ok(next.map(|frame| self.window.pass_record(frame.length, frame.breaks)).is_some())
    }

    fn position(&self) -> Position {
        self.window.after_record()
    }
}
