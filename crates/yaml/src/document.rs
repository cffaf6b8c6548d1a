use std::cell::RefCell;
use std::ops::Range;

use dayend_record::Fault;
use serde::de::DeserializeOwned;

use crate::Diagnostic;
use crate::node::{Kind, Node};
use crate::parse::{Mistake, parse};
use crate::typed::{Error, Reader};

/// Each value that does not read costs a pass over the tree, and each mistake one over the text.
const MOST_MISTAKES: usize = 200;

/// One YAML file.
#[derive(Clone, Debug)]
pub struct Document {
    /// As messages show it.
    pub name: String,
    pub text: String,
    pub root: Node,
}

impl Document {
    /// The document, unless its syntax is beyond reading, and the mistakes found so far.
    pub fn parse(name: &str, text: &str) -> (Option<Document>, Vec<Diagnostic>) {
        let text = text.trim_start_matches('\u{feff}');
        let (root, mistakes) = parse(text);
        let place = |Mistake { span, message, hint }| Diagnostic::of_file(name, message, hint).at(text, &span);
        let document = root.map(|root| Document { name: name.to_owned(), text: text.to_owned(), root });
        (document, mistakes.into_iter().take(MOST_MISTAKES).map(place).collect())
    }

    /// Reads as much as can be read. What is wrong is reported and left out, and the reading starts again.
    pub fn read<T: DeserializeOwned>(&self) -> (Option<T>, Vec<Diagnostic>) {
        let (mut tree, mut diagnostics) = (self.root.clone(), Vec::<Diagnostic>::new());
        for _ in 0..MOST_MISTAKES {
            let unknown = RefCell::default();
            let read = T::deserialize(Reader { node: &tree, keys: Vec::new(), unknown: &unknown });
            for error in unknown.into_inner() {
                if diagnostics.len() >= MOST_MISTAKES {
                    return (None, diagnostics);
                }
                remove(&mut tree, error.keys.as_deref().unwrap_or_default());
                diagnostics.push(self.report(error));
            }
            let error = match read {
                Ok(value) => return (Some(value), diagnostics),
                Err(error) => error,
            };
            let keys = error.keys.clone().unwrap_or_default();
            // A key that is misspelt, or whose value was left out above, has been reported already.
            let follows = error.missing_key.is_some_and(|key| {
                let beside = diagnostics
                    .iter()
                    .filter(|earlier| earlier.keys.starts_with(&keys) && earlier.keys.len() > keys.len());
                beside
                    .into_iter()
                    .any(|it| it.keys[keys.len()] == key || it.hint == Some(format!("did you mean `{key}`?")))
            });
            if !follows {
                diagnostics.push(self.report(error));
            }
            if !remove(&mut tree, &keys) {
                break;
            }
        }
        (None, diagnostics)
    }

    /// Places a fault by its keys, or at the nearest thing above it that the file has.
    pub fn place(&self, fault: &Fault) -> Diagnostic {
        self.placed(fault.keys.clone(), false, fault.message.clone(), fault.hint.clone())
    }

    fn report(&self, error: Error) -> Diagnostic {
        self.placed(error.keys.unwrap_or_default(), error.at_key, error.message, error.hint)
    }

    fn placed(&self, keys: Vec<String>, at_key: bool, message: String, hint: Option<String>) -> Diagnostic {
        let mut diagnostic =
            Diagnostic::of_file(&self.name, message, hint).at(&self.text, &self.span_of(&keys, at_key));
        diagnostic.keys = keys;
        diagnostic
    }

    fn span_of(&self, keys: &[String], at_key: bool) -> Range<usize> {
        let (mut node, mut heading) = (&self.root, self.root.span.clone());
        for key in keys {
            let Some(child) = step(node, key) else { return heading };
            heading = match &node.kind {
                Kind::Map(entries) => {
                    entries.iter().find(|it| it.key == *key).map_or(heading, |it| it.key_span.clone())
                }
                Kind::List(_) => child.span.clone(),
                Kind::Scalar { .. } => heading,
            };
            node = child;
        }
        if at_key || node.is_null() || !matches!(node.kind, Kind::Scalar { .. }) { heading } else { node.span.clone() }
    }
}

/// One value stands for a list of one, so it is its own item 0.
fn step<'n>(node: &'n Node, key: &str) -> Option<&'n Node> {
    node.child(key).or((key == "0").then_some(node))
}

/// Takes out the innermost mapping entry on the way to these keys, and says whether there was one.
/// A list's item is never taken alone, since the places of those after it would shift.
fn remove(node: &mut Node, keys: &[String]) -> bool {
    let Some((key, rest)) = keys.split_first() else { return false };
    let removed_below = match node.child_mut(key) {
        Some(child) => remove(child, rest),
        None => return key == "0" && remove(node, rest),
    };
    match &mut node.kind {
        Kind::Map(entries) if !removed_below => {
            entries.retain(|entry| entry.key != *key);
            true
        }
        _ => removed_below,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_nothing_but_mistakes_reports_the_first() {
        #[derive(serde::Deserialize)]
        struct NoKeys {}

        let lines = |mistakes: Vec<Diagnostic>| mistakes.iter().map(|it| it.line).collect::<Vec<_>>();
        assert_eq!(lines(Document::parse("job", &"a: 1\n".repeat(50_000)).1), Vec::from_iter(2..=201));
        let text: String = (0..50_000).map(|number| format!("a{number}: 1\n")).collect();
        let (read, mistakes) = Document::parse("job", &text).0.unwrap().read::<NoKeys>();
        assert!(read.is_none());
        assert_eq!(lines(mistakes), Vec::from_iter(1..=200));
    }
}
