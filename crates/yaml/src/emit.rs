//! A tree of nodes as YAML text.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use crate::node::{Kind, Node};

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Map(entries) if !entries.is_empty() => write_block(self, 0, f),
            _ => write_inline(self, f),
        }
    }
}

impl Node {
    /// The same whatever the layout, the quotes and the order of keys. A list of one counts as its item.
    pub fn gist(&self) -> String {
        match &self.kind {
            _ if self.is_null() => "null".to_owned(),
            Kind::Scalar { text, .. } => serde_json::json!(text).to_string(),
            Kind::List(items) if items.len() == 1 => items[0].gist(),
            Kind::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(Node::gist)).join(",")),
            Kind::Map(entries) => {
                let spelled = entries.iter().map(|it| format!("{}:{}", serde_json::json!(it.key), it.value.gist()));
                format!("{{{}}}", Vec::from_iter(BTreeSet::from_iter(spelled)).join(","))
            }
        }
    }
}

fn write_block(node: &Node, indent: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let Kind::Map(entries) = &node.kind else { return Ok(()) };
    for entry in entries {
        write!(f, "{:indent$}", "")?;
        write_scalar(&entry.key, false, f)?;
        if matches!(&entry.value.kind, Kind::Map(inner) if !inner.is_empty()) {
            f.write_str(":\n")?;
            write_block(&entry.value, indent + 2, f)?;
        } else {
            f.write_str(": ")?;
            write_inline(&entry.value, f)?;
            f.write_char('\n')?;
        }
    }
    Ok(())
}

fn write_inline(node: &Node, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let separator = |index| if index == 0 { "" } else { ", " };
    match &node.kind {
        _ if node.is_null() => f.write_str("null"),
        Kind::Scalar { text, quoted } => write_scalar(text, *quoted, f),
        Kind::List(items) => {
            f.write_char('[')?;
            items
                .iter()
                .enumerate()
                .try_for_each(|(index, item)| f.write_str(separator(index)).and(write_inline(item, f)))?;
            f.write_char(']')
        }
        Kind::Map(entries) => {
            f.write_char('{')?;
            for (index, entry) in entries.iter().enumerate() {
                f.write_str(separator(index))?;
                write_scalar(&entry.key, false, f)?;
                f.write_str(": ")?;
                write_inline(&entry.value, f)?;
            }
            f.write_char('}')
        }
    }
}

fn write_scalar(text: &str, must_stay_text: bool, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let is_word = !matches!(text, "" | "-") && text.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c));
    let reads_as_other =
        text.parse::<f64>().is_ok() || ["true", "false", "null"].contains(&text.to_lowercase().as_str());
    if is_word && !(must_stay_text && reads_as_other) {
        return f.write_str(text);
    }
    f.write_char('"')?;
    for character in text.chars() {
        match character {
            '"' | '\\' => write!(f, "\\{character}")?,
            '\t' => f.write_str("\\t")?,
            control if control.is_control() => write!(f, "\\x{:02x}", u32::from(control))?,
            other => f.write_char(other)?,
        }
    }
    f.write_char('"')
}
