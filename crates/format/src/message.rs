//! A JSON or XML document that is one record, and stands alone.
//!
//! Its fields depend on its outline only, never on its values or on other documents: a JSON number is a decimal, and
//! any other undeclared value is text or a boolean. So documents with equal outlines can share a [`MessageLayout`].

use dayend_port::{Hints, MAX_RECORD_BYTES};
use dayend_record::{Arena, Fault, Result, Row, Schema, Type, names};

use crate::fields::{Declarations, spellings};
use crate::node::{Kind, Node};
use crate::text::Charset;
use crate::tree::{GroupPlan, Syntax, TreeSurvey};
use crate::{json, xml};

pub struct MessageReader {
    syntax: Syntax,
    fields: Declarations,
    encoding: Option<String>,
    charset: Charset,
}

/// A parsed document.
#[derive(Clone, Copy)]
pub struct Tree<'a>(Node<'a>);

pub struct MessageLayout(GroupPlan);

impl MessageReader {
    pub fn json(options: &json::ReadOptions) -> Result<MessageReader> {
        let fields = Declarations::new("read.json", "line", &options.fields, spellings!(options))?;
        MessageReader::new(Syntax::Json, fields, &options.encoding)
    }

    pub fn xml(options: &xml::ReadOptions) -> Result<MessageReader> {
        let fields = Declarations::new("read.xml", "line", &options.fields, spellings!(options))?;
        MessageReader::new(Syntax::Xml, fields, &options.encoding)
    }

    fn new(syntax: Syntax, fields: Declarations, encoding: &Option<String>) -> Result<MessageReader> {
        let charset = Charset::from_option(encoding.as_deref())?.unwrap_or(Charset::utf8());
        Ok(MessageReader { syntax, fields, encoding: encoding.clone(), charset })
    }

    pub fn declares(&self, dotted_name: &str) -> bool {
        names::find(dotted_name, self.fields.names()).is_some()
    }

    /// The document as UTF-8. XML has then passed [`xml::root_text`].
    pub fn text<'a>(&self, body: &'a [u8], arena: &'a Arena) -> Result<&'a str, String> {
        if body.len() > MAX_RECORD_BYTES {
            return Err(format!("the message is over the limit of {} MiB", MAX_RECORD_BYTES >> 20));
        }
        if self.syntax == Syntax::Xml {
            let root = xml::root_text(body, self.encoding.as_deref()).map_err(|fault| fault.message)?;
            return Ok(arena.alloc_str(&root));
        }
        let (charset, mark) = Charset::from_mark(body).unwrap_or((self.charset, 0));
        match charset.decode_whole(&body[mark..]) {
            Some(std::borrow::Cow::Borrowed(text)) => Ok(text),
            Some(text) => Ok(arena.alloc_str(&text)),
            None => Err(format!("expected {} text, found other bytes: set `read.json.encoding`", charset.name())),
        }
    }

    /// `text` is what [`text`](Self::text) gave. A JSON array is the field `items`, and a lone value is `value`.
    pub fn parse<'a>(&self, text: &'a str, arena: &'a Arena) -> Result<Tree<'a>, String> {
        if self.syntax == Syntax::Xml {
            return xml::parse_element(text, arena).map(Tree);
        }
        let node = Node::parse_json(text, arena)?;
        let inside = |name| Node { kind: Kind::Object(arena.alloc_slice_copy(&[Node { name, ..node }])), ..node };
        Ok(Tree(match node.kind {
            Kind::Object(_) => node,
            Kind::Array(_) => inside("items"),
            _ => inside("value"),
        }))
    }

    /// The layout of every document that has this one's outline.
    pub fn settle(&self, tree: Tree, hints: &Hints) -> Result<MessageLayout> {
        let arena = &Arena::new();
        let mut skeleton = skeleton(tree.0, arena);
        for name in self.fields.names().filter(|name| name.contains('.')) {
            skeleton = with_path(skeleton, &name.split('.').collect::<Vec<_>>(), arena);
        }
        if matches!(skeleton.kind, Kind::Object([])) && self.fields.is_empty() {
            return Err(Fault::failed("the message has no fields"));
        }
        let mut survey = TreeSurvey::new(&self.fields, hints, self.syntax)?;
        survey.see(&Ok(skeleton), 1)?;
        survey.settle().map(MessageLayout)
    }
}

impl<'a> Tree<'a> {
    /// The root element's local name. JSON has none.
    pub fn root(&self) -> &'a str {
        self.0.name
    }

    /// Appends its names and the kinds of its values. A list's length does not count.
    pub fn outline(&self, out: &mut Vec<u8>) {
        outline(&self.0, out);
    }
}

fn outline(node: &Node, out: &mut Vec<u8>) {
    out.extend_from_slice(node.name.as_bytes());
    // No UTF-8 has these bytes, so no name can pass for them.
    match node.kind {
        Kind::Null => out.push(0xF8),
        Kind::Boolean(_) => out.push(0xF9),
        Kind::Number => out.push(0xFA),
        Kind::Text(text) if text.trim().is_empty() => out.push(0xFB),
        Kind::String(_) | Kind::Text(_) => out.push(0xFC),
        Kind::Object(members) => {
            out.push(0xFD);
            members.iter().for_each(|member| outline(member, out));
            out.push(0xFF);
        }
        Kind::Array(items) => {
            out.push(0xFE);
            let mut last = out.len();
            for item in items {
                let start = out.len();
                outline(item, out);
                if out[last..start] == out[start..] { out.truncate(start) } else { last = start }
            }
            out.push(0xFF);
        }
    }
}

/// The same outline, with values that show nothing of a type or a spelling.
fn skeleton<'a>(node: Node<'a>, arena: &'a Arena) -> Node<'a> {
    const OPAQUE: &str = "\u{1}";
    let all = |nodes: &[Node<'a>]| &*arena.alloc_slice_fill_iter(nodes.iter().map(|node| skeleton(*node, arena)));
    let kind = match node.kind {
        Kind::Number => return Node { raw: "0.5", ..node },
        Kind::Text(text) if text.trim().is_empty() => Kind::Text(""),
        Kind::Text(_) => Kind::Text(OPAQUE),
        Kind::String(_) => Kind::String(OPAQUE),
        Kind::Object(members) => Kind::Object(all(members)),
        Kind::Array(items) => Kind::Array(all(items)),
        other => other,
    };
    Node { kind, ..node }
}

/// Makes a place for a declared field that the document leaves out, so that it is null there.
fn with_path<'a>(node: Node<'a>, path: &[&'a str], arena: &'a Arena) -> Node<'a> {
    let [name, further @ ..] = path else { return node };
    let null = |name| Node { name, raw: "", kind: Kind::Null };
    let mut members = match node.kind {
        Kind::Array(items) => {
            let items = if items.is_empty() { &[null("")] } else { items };
            let items = arena.alloc_slice_fill_iter(items.iter().map(|item| with_path(*item, path, arena)));
            return Node { kind: Kind::Array(items), ..node };
        }
        Kind::Object(members) => members.to_vec(),
        Kind::Null | Kind::Text("") => Vec::new(),
        Kind::Text(_) => vec![node],
        _ => return node,
    };
    match members.iter_mut().find(|member| names::fold(member.name) == names::fold(name)) {
        Some(member) => *member = with_path(*member, further, arena),
        None => members.push(with_path(null(name), further, arena)),
    }
    Node { kind: Kind::Object(arena.alloc_slice_copy(&members)), ..node }
}

impl MessageLayout {
    pub fn schema(&self) -> Schema {
        let mut schema = self.0.schema();
        // Inside a group or a list, a route settles a null's type as it does that of a text.
        for field in schema.fields.iter_mut().filter(|field| field.ty.is_nested()) {
            field.ty = field.ty.replacing(&Type::Unknown, &Type::Text);
        }
        schema
    }

    /// Sets the row's values, or rejects it.
    pub fn read<'a>(&self, tree: Tree<'a>, arena: &'a Arena, row: &mut Row<'a>) {
        self.0.read_row(Ok(tree.0), arena, row);
    }
}
