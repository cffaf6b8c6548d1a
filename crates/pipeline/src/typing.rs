//! The types of a record that stands alone, with no file of others to infer them from.
//!
//! A number is a decimal, so that 5 and 5.0 mean the same. A field that the rules name is read as what its text spells,
//! such as a date, unless the rules can only be bound with it as text.

use std::collections::HashSet;

use dayend_project::Step;
use dayend_record::{Arena, Decimal, Fault, Schema, Type, Value, convert, iso, names, value_at};

use crate::plan::rule_set;

/// How many ways of reading a record's doubtful fields are tried.
const MOST_TRIES: usize = 128;

/// What a step's expressions say of the fields that they need.
#[derive(Clone, Default)]
pub(crate) struct Mentions {
    /// Folded.
    pub words: HashSet<String>,
    /// They hold a text such as '007', which a number would wrongly equal.
    have_codes: bool,
}

/// The step's own expressions.
pub(crate) fn expressions(step: &Step) -> Vec<&str> {
    let set = rule_set(step);
    let keys = step.lookup.values().flat_map(|lookup| lookup.key.values()).map(String::as_str);
    keys.chain(set.map.iter().chain(&set.check).map(|(_, text)| *text)).chain(set.filter).collect()
}

impl Mentions {
    pub fn of(expressions: &[&str]) -> Mentions {
        let mut mentions = Mentions::default();
        for text in expressions {
            let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').chain(text.split('"'));
            mentions.words.extend(words.map(names::fold));
            mentions.have_codes |= text.as_bytes().array_windows().any(|it| matches!(it, [b'\'', b'0', b'0'..=b'9']));
        }
        mentions
    }

    fn names(&self, field: &str) -> bool {
        self.words.contains(&names::fold(field))
    }

    /// The fields whose type is open. `is_given` says which have one from the definition, by their dotted names.
    pub fn open_fields(&self, schema: &Schema, is_given: &dyn Fn(&str) -> bool) -> Vec<OpenField> {
        let mut open = Vec::new();
        for leaf in schema.leaves() {
            let steps: Vec<&str> = (1..=leaf.path.len()).map(|end| &*schema.field_at(&leaf.path[..end]).name).collect();
            let is_named = [&leaf.name, steps[steps.len() - 1]].iter().any(|it| self.names(it));
            if is_named && matches!(leaf.ty, Type::Text | Type::Integer) && !is_given(&steps.join(".")) {
                open.push(OpenField { path: leaf.path, have_codes: self.have_codes });
            }
        }
        open
    }
}

pub(crate) struct OpenField {
    pub path: Vec<usize>,
    have_codes: bool,
}

/// What one value looks like.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Look {
    Text,
    Null,
    Number,
    SpelledNumber,
    SpelledBoolean,
    Date,
    Timestamp,
    Instant,
}

impl OpenField {
    /// `is_all_text` is for a format such as XML, which has no numbers or booleans of its own.
    pub fn look(&self, values: &[Value], is_all_text: bool) -> Look {
        let text = match value_at(values, &self.path) {
            Value::Null => return Look::Null,
            Value::Text(text) => text,
            _ => return Look::Number,
        };
        let bytes = text.as_bytes();
        match text {
            "true" | "false" if is_all_text => Look::SpelledBoolean,
            _ if !bytes.last().is_some_and(|last| last.is_ascii_digit() || *last == b'Z') => Look::Text,
            _ if is_all_text && Decimal::parse(bytes).is_ok_and(|it| it.to_string() == text) => Look::SpelledNumber,
            _ if iso::parse_date(bytes).is_some() => Look::Date,
            _ if iso::parse_timestamp(bytes).is_some() => Look::Timestamp,
            _ if iso::parse_instant(bytes).is_some() => Look::Instant,
            _ => Look::Text,
        }
    }

    /// The likelier type, and the other if there is one.
    fn choices(&self, look: Look) -> (Type, Option<Type>) {
        let or_text = |ty| (ty, Some(Type::Text));
        match look {
            Look::Text => (Type::Text, None),
            Look::Null => (Type::Unknown, None),
            Look::Number => (Type::Decimal(None), Some(Type::Integer)),
            Look::SpelledNumber if self.have_codes => (Type::Text, Some(Type::Decimal(None))),
            Look::SpelledNumber => or_text(Type::Decimal(None)),
            Look::SpelledBoolean => or_text(Type::Boolean),
            Look::Date => or_text(Type::Date),
            Look::Timestamp => or_text(Type::Timestamp),
            Look::Instant => or_text(Type::Timestamptz),
        }
    }
}

/// The fields that are given another type than they were read in.
#[derive(Default)]
pub(crate) struct Retyping(Vec<(Vec<usize>, Type)>);

impl Retyping {
    /// Gives what `bind` made of the likeliest types that it accepts, or else its faults with the likeliest of all.
    pub fn search<T>(
        schema: &Schema,
        open: &[OpenField],
        looks: &[Look],
        mut bind: impl FnMut(&Schema) -> Result<T, Vec<Fault>>,
    ) -> Result<(Retyping, T), Vec<Fault>> {
        let choices: Vec<_> = open.iter().zip(looks).map(|(field, look)| field.choices(*look)).collect();
        let doubtful: Vec<usize> = (0..open.len()).filter(|&index| choices[index].1.is_some()).collect();
        let mut attempt = |others: &[usize]| {
            let (mut schema, mut retyping) = (schema.clone(), Retyping::default());
            for (index, (field, (likely, other))) in open.iter().zip(&choices).enumerate() {
                let ty = other.as_ref().filter(|_| others.contains(&index)).unwrap_or(likely);
                if std::mem::replace(type_at(&mut schema, &field.path), ty.clone()) != *ty {
                    retyping.0.push((field.path.clone(), ty.clone()));
                }
            }
            bind(&schema).map(|bound| (retyping, bound))
        };
        let faults = match attempt(&[]) {
            Err(faults) if !doubtful.is_empty() && !faults.iter().any(|fault| fault.unknown_name().is_some()) => faults,
            settled => return settled,
        };
        // Fewest departures first.
        let (mut queue, mut next) = (vec![Vec::new()], 0);
        while let Some(others) = queue.get(next).cloned().filter(|_| queue.len() < MOST_TRIES) {
            for &index in doubtful.iter().filter(|&index| others.last().is_none_or(|last| index > last)) {
                let more = [&others[..], &[index]].concat();
                if let Ok(bound) = attempt(&more) {
                    return Ok(bound);
                }
                queue.push(more);
            }
            next += 1;
        }
        attempt(&doubtful).map_err(|_| faults)
    }

    /// For a record whose fields have the looks that this was found for.
    pub fn apply<'a>(&self, values: &mut [Value<'a>], arena: &'a Arena) {
        for (path, ty) in &self.0 {
            change(values, path, ty, arena);
        }
    }
}

fn change<'a>(values: &mut [Value<'a>], path: &[usize], ty: &Type, arena: &'a Arena) {
    values[path[0]] = match values[path[0]] {
        Value::Group(inner) => {
            let inner = arena.alloc_slice_copy(inner);
            change(inner, &path[1..], ty, arena);
            Value::Group(inner)
        }
        value => convert(value, &Type::Text, ty, arena).expect("the value's look chose the type"),
    };
}

pub(crate) fn type_at<'s>(schema: &'s mut Schema, path: &[usize]) -> &'s mut Type {
    match (&mut schema.fields[path[0]].ty, &path[1..]) {
        (ty, []) => ty,
        (Type::Group(inner), further) => type_at(inner, further),
        _ => unreachable!("a path leads through groups"),
    }
}
