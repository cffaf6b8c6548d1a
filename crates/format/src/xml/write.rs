use std::collections::HashMap;

use dayend_port::{Encoder, FileShape, FileWriter, WriteFormat};
use dayend_record::{Arena, Fault, Problem, Result, Schema, Type, Value, quote};

use super::WriteOptions;
use crate::text::{Charset, TextEncoder, TextWriter, refuse_header_and_trailer};

pub(super) struct XmlWriter {
    root: String,
    record: String,
    charset: Charset,
}

impl XmlWriter {
    pub fn new(options: &WriteOptions) -> Result<XmlWriter> {
        let name = |option: &str, given: &Option<String>, default: &str| match given {
            Some(name) if valid_name(name) != *name => {
                let fault = Fault::definition(format!("{} is not a name that XML allows", quote(name)));
                Err(fault.hint(format!("try {}", valid_name(name))).under(&[option]))
            }
            _ => Ok(given.clone().unwrap_or(default.to_string())),
        };
        Ok(XmlWriter {
            root: name("root", &options.root, "records")?,
            record: name("record", &options.record, "record")?,
            charset: Charset::from_option(options.encoding.as_deref())?.unwrap_or(Charset::utf8()),
        })
    }
}

/// `name` with an underscore for each character that XML does not allow in one, and before a start that it does not.
fn valid_name(name: &str) -> String {
    let may_start = |c: char| {
        c == '_'
            || c.is_alphabetic()
                && (c.is_ascii() || c >= 'À' && !matches!(c, '\u{300}'..='\u{36F}' | '\u{2190}'..='\u{2BFF}'))
    };
    let valid = name.chars().map(|c| if may_start(c) || matches!(c, '0'..='9' | '-' | '.') { c } else { '_' });
    let valid: String = valid.collect();
    if valid.starts_with(may_start) { valid } else { format!("_{valid}") }
}

impl WriteFormat for XmlWriter {
    fn bind(&self, shape: &FileShape) -> Result<Box<dyn FileWriter>> {
        refuse_header_and_trailer(shape, "XML")?;
        let record = Element { field: String::new(), name: self.record.clone(), children: elements(&shape.body)? };
        let encode = |text: String, mut bytes: Vec<u8>| match self.charset.encode(&text, &mut bytes) {
            Ok(()) => Ok(bytes),
            Err(lacking) => Err(Fault::definition(format!("{} has no {lacking:?} for a name", self.charset.name()))
                .under(&["encoding"])),
        };
        encode(record.names(), Vec::new())?;
        let (root, encoding) = (&self.root, if self.charset.is_utf16() { "UTF-16" } else { self.charset.name() });
        Ok(Box::new(TextWriter {
            before: encode(
                format!("<?xml version=\"1.0\" encoding=\"{encoding}\"?>\n<{root}>\n"),
                self.charset.mark(None)?,
            )?,
            after: encode(format!("</{root}>\n"), Vec::new())?,
            ..TextWriter::of(TextEncoder::new(record, self.charset, &shape.body))
        }))
    }
}

#[derive(Clone)]
struct Element {
    field: String,
    name: String,
    children: Vec<Element>,
}

fn elements(schema: &Schema) -> Result<Vec<Element>> {
    let mut taken = HashMap::new();
    let mut elements = Vec::new();
    for field in &schema.fields {
        let name = valid_name(&field.name);
        if let Some(other) = taken.insert(name.clone(), &field.name) {
            let message = format!("the fields `{other}` and `{}` would both be written as <{name}>", field.name);
            return Err(Fault::definition(message).hint("rename one with `map`"));
        }
        let children = match if let Type::List(item) = &field.ty { item } else { &field.ty } {
            Type::Group(inner) => self::elements(inner)?,
            Type::List(_) => {
                let message = format!("the field `{}` is a list of lists, which XML has no place for", field.name);
                return Err(Fault::definition(message).hint("cast it to text with `map`"));
            }
            _ => Vec::new(),
        };
        elements.push(Element { field: field.name.clone(), name, children });
    }
    Ok(elements)
}

impl Element {
    fn names(&self) -> String {
        self.children.iter().map(Element::names).chain([self.name.clone()]).collect()
    }

    fn write_tag(&self, start: &str, end: &str, out: &mut Vec<u8>) {
        [start, &self.name, end].iter().for_each(|piece| out.extend_from_slice(piece.as_bytes()));
    }

    /// A null field is left out. A null item is marked, to keep its place in the list.
    fn write(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), Problem> {
        match *value {
            Value::List(items) => return items.iter().try_for_each(|item| self.write(item, out)),
            Value::Null => {
                self.write_tag("<", r#" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:nil="true"/>"#, out);
                return Ok(());
            }
            _ => self.write_tag("<", ">", out),
        }
        match *value {
            Value::Group(values) => {
                let mut present = self.children.iter().zip(values).filter(|(_, value)| !value.is_null());
                present.try_for_each(|(child, value)| child.write(value, out))?;
            }
            Value::Text(text) | Value::Json(text) => escape(text, out).map_err(|character| {
                Problem::in_field(
                    &self.field,
                    format!("XML cannot hold the character U+{:04X} in {}", u32::from(character), quote(text)),
                )
            })?,
            _ => value.write_text(out),
        }
        self.write_tag("</", ">", out);
        Ok(())
    }
}

fn escape(text: &str, out: &mut Vec<u8>) -> Result<(), char> {
    for character in text.chars() {
        match character {
            '&' => out.extend_from_slice(b"&amp;"),
            '<' => out.extend_from_slice(b"&lt;"),
            '>' => out.extend_from_slice(b"&gt;"),
            // A parser turns a bare CR into LF.
            '\r' => out.extend_from_slice(b"&#13;"),
            '\t' | '\n' | ' '..='\x7f' => out.push(character as u8),
            '\0'..' ' | '\u{FFFE}' | '\u{FFFF}' => return Err(character),
            _ => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    Ok(())
}

impl Encoder for Element {
    fn encode<'a>(&mut self, values: &[Value<'a>], _: &'a Arena, out: &mut Vec<u8>) -> Result<(), Problem> {
        out.extend_from_slice(b"  ");
        self.write(&Value::Group(values), out)?;
        out.push(b'\n');
        Ok(())
    }
}
