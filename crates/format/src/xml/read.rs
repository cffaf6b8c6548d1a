use std::sync::Arc;

use dayend_port::{Content, Hints, Layout, Leeway, Position, ReadFormat, Source};
use dayend_record::{Arena, Batch, Fault, Result, Schema, names, quote};
use quick_xml::Reader;
use quick_xml::events::Event;

use super::document::{Document, local};
use super::{ReadOptions, element};
use crate::fields::{Declarations, spellings};
use crate::node::{Kind, Node};
use crate::text::{self, Charset, Input, Window, count_breaks};
use crate::tree::{GroupPlan, Syntax, TreeSurvey, refuse_schema};

const KEY: &str = "read.xml";

pub(super) struct XmlReader {
    path: Vec<String>,
    /// Whether `records` was left out, so that the root's children must all be records of one name.
    is_default: bool,
    charset: Option<Charset>,
    fields: Declarations,
}

impl XmlReader {
    pub fn new(options: &ReadOptions) -> Result<XmlReader> {
        refuse_schema(&options.schema)?;
        let records = options.records.as_deref().unwrap_or("*/*");
        let path: Vec<String> =
            records.strip_prefix('/').unwrap_or(records).split('/').map(|step| local(step).into()).collect();
        if path.iter().any(|step| step.is_empty() || step.contains(['[', '@', ' '])) {
            let message = format!("expected names from the root down, such as claims/claim, found {}", quote(records));
            return Err(Fault::definition(message).under(&["records"]));
        }
        Ok(XmlReader {
            path,
            is_default: options.records.is_none(),
            charset: Charset::from_option(options.encoding.as_deref())?,
            fields: Declarations::new(KEY, "line", &options.fields, spellings!(options))?,
        })
    }

    /// The input in its declared encoding, and the place after the declaration.
    fn read_declaration(&self, content: Arc<dyn Content>) -> Result<(Input, Position)> {
        let mut input = Input::new(content, self.charset, KEY)?;
        let mut window = input.open(&input.start())?;
        let start = window.peek(1024)?;
        if start.iter().take(2).any(|&byte| byte == 0) {
            return Err(Fault::failed("line 1: expected XML, found a NUL byte")
                .hint("if the file is UTF-16, set `read.xml.encoding` to utf-16le or utf-16be"));
        }
        let start = start.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let trimmed = start.trim_ascii_start();
        let mut parser = Reader::from_str(trimmed);
        if let Ok(Event::Decl(declaration)) = parser.read_event() {
            if let Some(Ok(label)) = declaration.encoding().filter(|_| self.charset.is_none() && input.mark.is_empty())
            {
                let declared = Charset::named(&label).ok_or_else(|| {
                    Fault::failed(format!("line 1: the declared encoding {} is unknown", quote(&label)))
                        .hint("set `read.xml.encoding` to the file's encoding, such as windows-1252")
                })?;
                // The declaration has just been read a byte to a character, so it is not UTF-16 whatever it says.
                input.charset = if declared.is_utf16() { Charset::utf8() } else { declared };
            }
            let length = start.len() - trimmed.len() + parser.buffer_position() as usize;
            window.skip(length);
        }
        Ok((input, window.here()))
    }

    /// Tells a document that has no records today from a path that is wrong.
    fn check_path(&self, document: &Document) -> Result<()> {
        let wanted = self.path.last().map_or("", String::as_str);
        let looks_like_records = |(path, count): &(&String, &usize)| {
            **count > 1 || names::nearest(wanted, path.rsplit('/').next()).is_some()
        };
        let likely = document.strays.iter().find(looks_like_records);
        if document.strays.is_empty() || document.reached_parent && likely.is_none() {
            return Ok(());
        }
        let path = self.path.join("/");
        let hint = match likely {
            Some((likely, _)) => format!("did you mean `{likely}`?"),
            None => names::suggest(&path, "paths", document.strays.keys().map(String::as_str)),
        };
        Err(Fault::failed(format!("no element is at `{path}`, which `read.xml.records` names")).hint(hint))
    }
}

/// A whole document's root element, as UTF-8. It has no DOCTYPE, its tags match, and it is within the limits of size
/// and depth. `encoding` outranks the document's declaration.
pub fn root_text(bytes: &[u8], encoding: Option<&str>) -> Result<String> {
    let options = ReadOptions { records: Some("*".into()), encoding: encoding.map(Into::into), ..Default::default() };
    let reader = XmlReader::new(&options)?;
    let (input, start) = reader.read_declaration(Arc::new(bytes.to_vec()))?;
    let mut document = Document::new(input.open(&start)?, &reader.path, "");
    let length = document.next_record()?.ok_or_else(|| Fault::failed("expected an XML element, found none"))?;
    let window = document.window();
    let root = input.check(&window.text()[..length], window.line())?.to_owned();
    window.skip(length);
    document.next_record().map(|_| root)
}

/// The local name of the element that `record` starts with.
fn name_of(record: &[u8]) -> &str {
    let name = record[1..].split(|byte| byte.is_ascii_whitespace() || matches!(byte, b'/' | b'>')).next();
    local(str::from_utf8(name.unwrap_or_default()).unwrap_or_default())
}

fn path_to(open: &str, name: &str) -> String {
    open.split_whitespace().map(local).chain([name]).collect::<Vec<_>>().join("/")
}

/// Refuses a child of the root that is not named like the first, since it is some other kind of thing.
fn check_name(document: &mut Document, first: &str) -> Result<()> {
    let window = document.window();
    let (line, name) = (window.line(), name_of(window.text()));
    if name == first {
        return Ok(());
    }
    let name = name.to_string();
    let (one, other) = (path_to(document.open(), first), path_to(document.open(), &name));
    Err(Fault::failed(format!("line {line}: the root holds both <{first}> and <{name}>"))
        .hint(format!("set `read.xml.records` to the path of the records, such as {one} or {other}")))
}

impl ReadFormat for XmlReader {
    fn declared_schema(&self) -> Option<Schema> {
        self.fields.schema().filter(|schema| !schema.names().any(|name| name.contains('.')))
    }

    fn survey(&self, content: Arc<dyn Content>, hints: &Hints) -> Result<Box<dyn Layout>> {
        let (input, start) = self.read_declaration(content)?;
        let mut document = Document::new(input.open(&start)?, &self.path, "");
        let (mut survey, mut arena) = (TreeSurvey::new(&self.fields, hints, Syntax::Xml)?, Arena::new());
        let (mut first_name, mut around, mut wrapped) = (None::<String>, <(String, String)>::default(), None);
        while let Some(length) = document.next_record()? {
            let is_first = first_name.is_none();
            let name = first_name.get_or_insert_with(|| name_of(document.window().text()).to_string());
            if self.is_default {
                check_name(&mut document, name)?;
            }
            if is_first {
                around = (
                    document.tags.concat(),
                    document.open().split_whitespace().rev().map(|name| format!("</{name}>")).collect(),
                );
            }
            arena.reset();
            let outer = is_first.then(|| path_to(document.open(), name));
            let window = document.window();
            let record = element::parse(input.check(&window.text()[..length], window.line())?, &arena);
            wrapped = match (outer, &record) {
                (Some(outer), Ok(Node { kind: Kind::Object([Node { name, kind: Kind::Array(_), .. }]), .. })) => {
                    Some((outer, name.to_string()))
                }
                _ => None,
            };
            if !survey.see(&record, window.line())? {
                break;
            }
            window.skip(length);
        }
        if first_name.is_none() {
            self.check_path(&document)?;
        }
        if let Some((outer, inner)) = wrapped.filter(|_| self.is_default) {
            return Err(Fault::failed(format!("the root has one child, which holds only <{inner}> elements"))
                .hint(format!("set `read.xml.records` to {outer}/{inner}, or to {outer} if it is one record")));
        }
        let plan = survey.settle()?;
        let around = ([input.bytes_before(start.offset)?, input.encoded(&around.0)].concat(), input.encoded(&around.1));
        let sole_name = first_name.filter(|_| self.is_default);
        Ok(Box::new(XmlLayout {
            schema: plan.schema(),
            input,
            start,
            path: self.path.clone(),
            sole_name,
            around,
            plan,
        }))
    }
}

struct XmlLayout {
    input: Input,
    start: Position,
    path: Vec<String>,
    sole_name: Option<String>,
    around: (Vec<u8>, Vec<u8>),
    plan: GroupPlan,
    schema: Schema,
}

impl Layout for XmlLayout {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn leeway(&self) -> Leeway {
        Leeway { omits_nulls: true, repeats: true }
    }

    fn surround(&self) -> (Vec<u8>, Vec<u8>) {
        self.around.clone()
    }

    fn describe(&self) -> Vec<(String, String)> {
        let mut facts = self.input.describe("XML");
        facts.push(("records".into(), self.sole_name.as_ref().map_or(self.path.join("/"), |name| format!("*/{name}"))));
        facts
    }

    fn readings(&self) -> Vec<(String, String)> {
        self.plan.readings()
    }

    fn open(&self, at: Option<&Position>) -> Result<Box<dyn Source>> {
        let position = at.unwrap_or(&self.start).clone();
        let document = Document::new(self.input.open(&position)?, &self.path, &position.state);
        Ok(text::source(XmlRows { document, position, sole_name: self.sole_name.clone(), plan: self.plan.clone() }))
    }
}

struct XmlRows {
    document: Document,
    position: Position,
    sole_name: Option<String>,
    plan: GroupPlan,
}

impl XmlRows {
    /// Has `take` pass the next record, given its length and its line breaks.
    fn next(&mut self, take: impl FnOnce(&GroupPlan, &mut Window, usize, u64)) -> Result<bool> {
        let Some(length) = self.document.next_record()? else { return Ok(false) };
        if let Some(name) = &self.sole_name {
            check_name(&mut self.document, name)?;
        }
        let window = self.document.window();
        let breaks = count_breaks(&window.text()[..length]);
        take(&self.plan, window, length, breaks);
        self.position = Position { state: std::mem::take(&mut self.position.state), ..window.after_record() };
        self.document.open().clone_into(&mut self.position.state);
        Ok(true)
    }
}

impl text::Rows for XmlRows {
    fn add_row(&mut self, batch: &mut Batch<'_>) -> Result<bool> {
        let arena = batch.arena;
        self.next(|plan, window, length, breaks| {
            if let (row, Some(text)) = window.take_row(length, breaks, batch) {
                plan.read_row(element::parse(text, arena), arena, row);
            }
        })
    }

    fn pass_row(&mut self) -> Result<bool> {
        self.next(|_, window, length, breaks| window.pass_record(length, breaks))
    }

    fn position(&self) -> Position {
        self.position.clone()
    }
}
