use std::ops::Range;

/// A YAML value. Scalars keep their text, so that `007`, `1.10` and `no` are never turned into something else.
#[derive(Clone, Debug, Default, PartialEq, schemars::JsonSchema)]
#[schemars(with = "serde_json::Value", inline, description = "")]
pub struct Node {
    pub(crate) kind: Kind,
    /// In characters from the start of the document.
    pub(crate) span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Scalar { text: String, quoted: bool },
    List(Vec<Node>),
    Map(Vec<Entry>),
}

impl Default for Kind {
    fn default() -> Kind {
        Kind::Scalar { text: String::new(), quoted: false }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub key: String,
    pub key_span: Range<usize>,
    pub value: Node,
}

impl Node {
    pub fn text(text: impl Into<String>) -> Node {
        Node { kind: Kind::Scalar { text: text.into(), quoted: true }, span: 0..0 }
    }

    /// A number, a boolean or a word, as if written without quotes.
    pub fn plain(text: impl Into<String>) -> Node {
        Node { kind: Kind::Scalar { text: text.into(), quoted: false }, span: 0..0 }
    }

    /// Puts `value` under these keys, and makes the mappings on the way. A mapping is merged into one that is there.
    pub fn set(&mut self, keys: &[&str], value: Node) {
        match (keys, &self.kind, value.kind) {
            ([], Kind::Map(_), Kind::Map(entries)) => entries.into_iter().for_each(|it| self.set(&[&it.key], it.value)),
            ([], _, kind) => self.kind = kind,
            ([key, rest @ ..], _, kind) => self.child_or_new(key).set(rest, Node { kind, span: value.span }),
        }
    }

    fn child_or_new(&mut self, key: &str) -> &mut Node {
        if self.child(key).is_none() {
            let entry = Entry { key: key.to_owned(), key_span: 0..0, value: Node::default() };
            match &mut self.kind {
                Kind::Map(entries) => entries.push(entry),
                other => *other = Kind::Map(vec![entry]),
            }
        }
        self.child_mut(key).expect("it was there, or was added")
    }

    pub fn get(&self, keys: &[&str]) -> Option<&Node> {
        keys.iter().try_fold(self, |node, key| node.child(key))
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Kind::Scalar { text, .. } = &self.kind { Some(text) } else { None }
    }

    /// A mapping's keys and values, in order.
    pub fn members(&self) -> impl Iterator<Item = (&str, &Node)> {
        let entries = if let Kind::Map(entries) = &self.kind { entries.as_slice() } else { &[] };
        entries.iter().map(|entry| (entry.key.as_str(), &entry.value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.members().map(|(key, _)| key)
    }

    /// A list's items have their indexes as keys.
    pub(crate) fn child(&self, key: &str) -> Option<&Node> {
        match &self.kind {
            Kind::Map(entries) => entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value),
            Kind::List(items) => items.get(key.parse::<usize>().ok()?),
            Kind::Scalar { .. } => None,
        }
    }

    pub(crate) fn child_mut(&mut self, key: &str) -> Option<&mut Node> {
        match &mut self.kind {
            Kind::Map(entries) => entries.iter_mut().find(|entry| entry.key == key).map(|entry| &mut entry.value),
            Kind::List(items) => items.get_mut(key.parse::<usize>().ok()?),
            Kind::Scalar { .. } => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.kind, Kind::Scalar { text, quoted: false } if matches!(text.as_str(), "" | "~" | "null"))
    }

    /// For a message: what stands here.
    pub(crate) fn describe(&self) -> String {
        match &self.kind {
            _ if self.is_null() => "nothing".to_owned(),
            Kind::Scalar { text, .. } => format!("`{}`", text.chars().take(60).collect::<String>()),
            Kind::List(_) => "a list".to_owned(),
            Kind::Map(_) => "a mapping".to_owned(),
        }
    }
}
