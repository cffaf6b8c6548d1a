//! Reads each message by itself, so that no other can change what it means.

use std::sync::Arc;

use dayend_format::message::{MessageLayout, MessageReader, Tree};
use dayend_port::{Hints, ReadFormat, RecordType};
use dayend_project::{Files, Read};
use dayend_record::{Arena, Batch, Fate, Fault, Field, Origin, Problem, Result, Row, Schema, Type, Value};
use dayend_validate::{JsonSchema, Xsd};

use super::Message;

const MOST_OUTLINES: usize = 1024;
/// The one field of a message that shows none, since a plan takes a record without any for an empty input. No
/// expression can name it.
pub(super) const STAND_IN: &str = "\0";
/// As the readers put it.
pub(super) const NO_FIELDS: &str = "the message has no fields";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Json,
    Xml,
    /// JSON that `split` made.
    Part,
    /// A format of files, in which a message may hold several records.
    Records,
    /// Nothing needs its content.
    Unread,
}

/// What messages must have in common to share a plan.
#[derive(PartialEq)]
pub(super) struct Form {
    pub syntax: Syntax,
    pub schema: Schema,
    /// The name of the root element.
    pub root: String,
}

pub(super) struct Decoder {
    /// `None` leaves it to each message's first character.
    syntax: Option<Syntax>,
    json: MessageReader,
    xml: MessageReader,
    part: MessageReader,
    records: Option<Box<dyn ReadFormat>>,
    json_schema: Option<JsonSchema>,
    xsd: Option<Xsd>,
    /// By their own names, for the parts of a message, which no longer have its spellings.
    declared: Vec<Field>,
    /// The lists that the route walks. In XML one item looks like no list.
    lists: Vec<Field>,
    pub hints: Hints,
    pub forms: Vec<Form>,
    /// Many outlines may have one form, as where they differ only in which typed fields are null.
    by_outline: foldhash::HashMap<Box<[u8]>, (MessageLayout, usize)>,
    outline: Vec<u8>,
}

pub(super) fn problem_of(fault: Fault) -> Problem {
    let message = fault.message.trim_start_matches("line 1: ");
    Problem::in_record(fault.hint.map_or(message.to_owned(), |hint| format!("{message}; {hint}")))
}

fn last_name(dotted: &str) -> &str {
    dotted.rsplit('.').next().unwrap_or(dotted)
}

impl Decoder {
    pub fn new(read: Option<&Read>, lists: &[&str], validates: bool, files: &Files) -> Result<Decoder> {
        let mut read = read.cloned().unwrap_or_default();
        if !read.file.is_empty() || read.db.is_some() || read.query.is_some() || read.table.is_some() {
            return Err(Fault::definition("a route reads its messages").hint("give `read` only a format"));
        }
        let at = |keys: &'static [&str]| move |fault: Fault| fault.under(keys);
        let load = &mut |path: &str| files.text(path);
        let path = read.json.as_mut().and_then(|it| it.schema.take()).filter(|_| validates);
        let json_schema = path.map(|it| JsonSchema::compile(&it, load)).transpose().map_err(at(&["json", "schema"]))?;
        let path = read.xml.as_mut().and_then(|it| it.schema.take()).filter(|_| validates);
        let xsd = path.map(|it| Xsd::compile(&it, load)).transpose().map_err(at(&["xml", "schema"]))?;
        let (json, xml) = (read.json.clone().unwrap_or_default(), read.xml.clone().unwrap_or_default());
        let syntax = match read.formats_given()[..] {
            [] => None,
            ["json"] if json.records.is_none() => Some(Syntax::Json),
            ["xml"] if xml.records.is_none() => Some(Syntax::Xml),
            _ => Some(Syntax::Records),
        };
        let records = (syntax == Some(Syntax::Records)).then(|| read.format("", files)).transpose()?;
        let typed = json.fields.iter().chain(&xml.fields);
        let mut declared: Vec<Field> =
            typed.filter_map(|(name, it)| Some(Field::new(last_name(name), it.ty.clone()?))).collect();
        let of_records = records.iter().filter_map(|it| it.declared_schema()).flat_map(|schema| schema.leaves());
        declared.extend(of_records.map(|leaf| Field::new(leaf.name, leaf.ty)));
        Ok(Decoder {
            syntax,
            json: MessageReader::json(&json).map_err(at(&["json"]))?,
            xml: MessageReader::xml(&xml).map_err(at(&["xml"]))?,
            part: MessageReader::json(&Default::default())?,
            records,
            json_schema,
            xsd,
            declared,
            lists: lists.iter().map(|it| Field::new(last_name(it), Type::List(Box::new(Type::Unknown)))).collect(),
            hints: Hints::default(),
            forms: Vec::new(),
            by_outline: Default::default(),
            outline: Vec::new(),
        })
    }

    pub fn has_format(&self) -> bool {
        self.syntax.is_some()
    }

    pub fn record_types(&self, syntax: Syntax) -> &[RecordType] {
        self.records.as_ref().filter(|_| syntax == Syntax::Records).map_or(&[], |it| it.record_types())
    }

    /// Whether a string may stand for a number, as it does once XML has been split.
    pub fn is_all_text(&self, syntax: Syntax) -> bool {
        syntax == Syntax::Xml || syntax == Syntax::Part && self.syntax != Some(Syntax::Json)
    }

    /// Whether the definition or a table settles the type of the field with this dotted name.
    pub fn is_given(&self, syntax: Syntax, name: &str) -> bool {
        let is_declared = match syntax {
            Syntax::Json => self.json.declares(name),
            Syntax::Xml => self.xml.declares(name),
            _ => self.declared.iter().any(|field| field.name == last_name(name)),
        };
        is_declared || self.hints.type_of(last_name(name)).is_some()
    }

    /// The fields that every message has, where the options give them all a type.
    pub fn declared_form(&self) -> Option<Form> {
        let (syntax, arena) = (self.syntax?, Arena::new());
        let (reader, empty) = if syntax == Syntax::Xml { (&self.xml, "<a/>") } else { (&self.json, "{}") };
        let schema = match &self.records {
            Some(format) => format.declared_schema()?,
            None => reader.settle(reader.parse(empty, &arena).ok()?, &self.hints).ok()?.schema(),
        };
        Some(Form { syntax, schema, root: String::new() })
    }

    pub fn forget_forms(&mut self) {
        self.forms.clear();
        self.by_outline.clear();
    }

    fn index_of(&mut self, form: Form) -> usize {
        self.forms.iter().position(|known| *known == form).unwrap_or_else(|| {
            self.forms.push(form);
            self.forms.len() - 1
        })
    }

    fn settle(&self, syntax: Syntax, tree: Tree) -> Result<MessageLayout> {
        let first = match syntax {
            Syntax::Part => &self.declared[..],
            Syntax::Xml => &self.lists,
            _ => &[],
        };
        let others = self.hints.columns.fields.iter().filter(|it| first.iter().all(|own| own.name != it.name));
        let hints = Hints { columns: first.iter().chain(others).cloned().collect(), ..self.hints.clone() };
        self.reader(syntax).settle(tree, &hints)
    }

    fn reader(&self, syntax: Syntax) -> &MessageReader {
        match syntax {
            Syntax::Xml => &self.xml,
            Syntax::Part => &self.part,
            _ => &self.json,
        }
    }

    /// Adds the message's records to `rows`, and gives their form.
    pub fn decode<'a>(
        &mut self,
        message: &Message<'a>,
        is_read: bool,
        arena: &'a Arena,
        rows: &mut Vec<Row<'a>>,
    ) -> Result<usize, Problem> {
        let is_markup = || message.body.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'<');
        let syntax = match self.syntax {
            _ if !is_read => Syntax::Unread,
            _ if message.is_part => Syntax::Part,
            Some(syntax) => syntax,
            None if is_markup() => Syntax::Xml,
            None => Syntax::Json,
        };
        self.outline.clear();
        self.outline.push(syntax as u8);
        match syntax {
            Syntax::Records => return self.decode_records(message.body, arena, rows),
            Syntax::Unread => {
                rows.push(blank_row(1, arena));
                return Ok(self.index_of(Form::unread()));
            }
            _ => {}
        }
        if message.body.is_empty() {
            return Err(Problem::in_record("the message is empty"));
        }
        let text = self.valid_text(syntax, message.body, arena)?;
        let tree = self.reader(syntax).parse(text, arena).map_err(Problem::in_record)?;
        tree.outline(&mut self.outline);
        if let Some((layout, form)) = self.by_outline.get(&self.outline[..]) {
            layout.read(tree, arena, rows.push_mut(blank_row(self.forms[*form].schema.len(), arena)));
            return Ok(*form);
        }
        let layout = match self.settle(syntax, tree) {
            Err(fault) if fault.message == NO_FIELDS => {
                rows.push(blank_row(1, arena));
                return Ok(self.index_of(Form { syntax, root: tree.root().to_owned(), ..Form::unread() }));
            }
            settled => settled.map_err(problem_of)?,
        };
        let schema = layout.schema();
        layout.read(tree, arena, rows.push_mut(blank_row(schema.len(), arena)));
        let form = self.index_of(Form { syntax, schema, root: tree.root().to_owned() });
        if self.by_outline.len() >= MOST_OUTLINES {
            self.by_outline.clear();
        }
        self.by_outline.insert(self.outline[..].into(), (layout, form));
        Ok(form)
    }

    fn valid_text<'a>(&self, syntax: Syntax, body: &'a [u8], arena: &'a Arena) -> Result<&'a str, Problem> {
        let text = self.reader(syntax).text(body, arena).map_err(Problem::in_record)?;
        match (syntax, &self.json_schema, &self.xsd) {
            (Syntax::Json, Some(schema), _) => schema.validate(text)?,
            (Syntax::Xml, _, Some(schema)) => schema.validate(text)?,
            _ => {}
        }
        Ok(text)
    }

    fn decode_records<'a>(
        &mut self,
        body: &'a [u8],
        arena: &'a Arena,
        rows: &mut Vec<Row<'a>>,
    ) -> Result<usize, Problem> {
        let has_schema = [(Syntax::Json, self.json_schema.is_some()), (Syntax::Xml, self.xsd.is_some())];
        for (syntax, _) in has_schema.into_iter().filter(|(_, has_one)| *has_one) {
            self.valid_text(syntax, body, arena)?;
        }
        let format = self.records.as_ref().expect("the syntax is that of its options");
        let layout = format.survey(Arc::new(body.to_vec()), &self.hints).map_err(problem_of)?;
        let mut source = layout.open(None).map_err(problem_of)?;
        loop {
            let mut batch = Batch::new(arena, layout.schema().len(), 16);
            source.fill(&mut batch).map_err(problem_of)?;
            if batch.rows.is_empty() {
                break;
            }
            rows.append(&mut batch.rows);
        }
        if rows.is_empty() {
            return Err(Problem::in_record("the message holds no record"));
        }
        Ok(self.index_of(Form { syntax: Syntax::Records, schema: layout.schema().clone(), root: String::new() }))
    }
}

impl Form {
    pub fn unread() -> Form {
        let schema = Schema { fields: vec![Field::new(STAND_IN, Type::Unknown)] };
        Form { syntax: Syntax::Unread, schema, root: String::new() }
    }
}

fn blank_row(width: usize, arena: &Arena) -> Row<'_> {
    let values = arena.alloc_slice_fill_copy(width, Value::Null);
    Row { origin: Origin { record: 1, ..Origin::default() }, raw: &[], record_type: 0, fate: Fate::Live, values }
}
