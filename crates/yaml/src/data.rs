//! Nodes as data, such as a sample record. Numbers keep their digits, and quotes still tell text from the rest.

use std::fmt;

use indexmap::IndexMap;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::node::{Entry, Kind, Node};

impl Node {
    pub fn mapping(entries: impl IntoIterator<Item = (String, Node)>) -> Node {
        let entries = entries.into_iter().map(|(key, value)| Entry { key, key_span: 0..0, value });
        Node { kind: Kind::Map(entries.collect()), span: 0..0 }
    }

    fn list(items: Vec<Node>) -> Node {
        Node { kind: Kind::List(items), span: 0..0 }
    }

    pub fn is_mapping(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    pub fn items(&self) -> Option<&[Node]> {
        if let Kind::List(items) = &self.kind { Some(items) } else { None }
    }

    /// The text of a scalar that has no quotes.
    pub fn as_plain(&self) -> Option<&str> {
        if let Kind::Scalar { text, quoted: false } = &self.kind { Some(text) } else { None }
    }

    /// The digits of a number as JSON spells one, which `007` is not.
    pub fn as_number(&self) -> Option<&str> {
        self.as_plain().filter(|text| text.parse::<serde_json::Number>().is_ok())
    }

    pub fn from_json(text: &str) -> Option<Node> {
        // This refuses a document that is nested too deeply to walk.
        serde_json::from_str::<serde_json::Value>(text).ok()?;
        Node::of_valid_json(text.trim())
    }

    fn of_valid_json(text: &str) -> Option<Node> {
        let read = |raw: &RawValue| Node::of_valid_json(raw.get());
        Some(match text.as_bytes().first()? {
            b'{' => {
                let members = serde_json::from_str::<IndexMap<String, &RawValue>>(text).ok()?.into_iter();
                Node::mapping(members.map(|(key, raw)| Some((key, read(raw)?))).collect::<Option<Vec<_>>>()?)
            }
            b'[' => {
                let items = serde_json::from_str::<Vec<&RawValue>>(text).ok()?;
                Node::list(items.into_iter().map(read).collect::<Option<_>>()?)
            }
            b'"' => Node::text(serde_json::from_str::<String>(text).ok()?),
            _ => Node::plain(text),
        })
    }

    /// On one line.
    pub fn to_json(&self) -> String {
        let string = |text: &str| serde_json::Value::from(text).to_string();
        match &self.kind {
            _ if self.is_null() => "null".to_owned(),
            Kind::Scalar { text, quoted: false } if text == "true" || text == "false" => text.clone(),
            Kind::Scalar { text, .. } => self.as_number().map_or_else(|| string(text), str::to_owned),
            Kind::List(items) => format!("[{}]", items.iter().map(Node::to_json).collect::<Vec<_>>().join(", ")),
            Kind::Map(entries) => {
                let members = entries.iter().map(|entry| format!("{}: {}", string(&entry.key), entry.value.to_json()));
                format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// Asked for bytes, our reader gives a scalar without quotes as bytes, and one with them as a string.
impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_bytes(AnyNode)
    }
}

struct AnyNode;

impl<'de> Visitor<'de> for AnyNode {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_bytes<E: de::Error>(self, text: &[u8]) -> Result<Node, E> {
        Ok(Node::plain(String::from_utf8_lossy(text)))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        Ok(Node::text(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Node, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Node::list)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Node, A::Error> {
        IndexMap::<String, Node>::deserialize(de::value::MapAccessDeserializer::new(entries)).map(Node::mapping)
    }
}
