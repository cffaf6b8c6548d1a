//! Reads nodes as the values of a settled schema.

use std::collections::HashMap;
use std::slice;

use dayend_record::{Arena, Field, Problem, Row, Schema, Type, Value, names, quote};

use crate::fields::Column;
use crate::node::{Kind, Node};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    Json,
    Xml,
}

/// An object's keys, which meet by their folded form.
#[derive(Clone, Default)]
pub(super) struct Keys {
    /// As the input first spelled them.
    spellings: Vec<String>,
    folded: HashMap<String, usize>,
}

impl Keys {
    /// Records mostly repeat the order of their keys, so `likely` is tried first.
    #[inline]
    pub fn find(&self, key: &str, likely: usize) -> Option<usize> {
        if self.spellings.get(likely).is_some_and(|spelling| spelling == key) {
            return Some(likely);
        }
        let exact = self.spellings.iter().take(32).position(|spelling| spelling == key);
        exact.or_else(|| self.folded.get(&names::fold(key)).copied())
    }

    pub fn add(&mut self, key: &str) -> usize {
        self.folded.insert(names::fold(key), self.spellings.len());
        self.spellings.push(key.to_string());
        self.spellings.len() - 1
    }
}

#[derive(Clone)]
pub(super) enum Plan {
    Leaf(Column),
    Group(GroupPlan),
    List(Box<Plan>),
}

#[derive(Clone)]
pub(crate) struct GroupPlan {
    pub(super) keys: Keys,
    pub(super) fields: Vec<(String, Plan)>,
    pub(super) syntax: Syntax,
    pub(super) key: &'static str,
    /// Which fields are read, where that is not all.
    pub(super) wanted: Option<Vec<bool>>,
}

impl Plan {
    fn ty(&self) -> Type {
        match self {
            Plan::Leaf(column) => column.field_type(),
            Plan::Group(group) => Type::Group(group.schema()),
            Plan::List(item) => Type::List(Box::new(item.ty())),
        }
    }

    fn readings(&self) -> Vec<(String, String)> {
        match self {
            Plan::Leaf(column) => Vec::from_iter(column.reading()),
            Plan::Group(group) => group.readings(),
            Plan::List(item) => item.readings(),
        }
    }

    /// A value that does not fit is null, and adds to `problems`.
    #[inline]
    fn read<'a>(&self, name: &str, node: &Node<'a>, arena: &'a Arena, problems: &mut Vec<Problem>) -> Value<'a> {
        let read = match (self, node.kind) {
            (Plan::Leaf(column), Kind::String(text) | Kind::Text(text))
                if !matches!(column.ty, Type::Json | Type::List(_)) =>
            {
                column.read(text, arena)
            }
            (Plan::Leaf(column), _) => column.read_leaf(&column.ty, node, arena),
            (Plan::Group(_), Kind::Text(text)) if text.trim().is_empty() => Ok(Value::Null),
            (Plan::Group(group), Kind::Object(_) | Kind::Text(_)) => {
                let values = arena.alloc_slice_fill_copy(group.fields.len(), Value::Null);
                // An XML element with only text is the member of its group that has its name.
                let members = if let Kind::Object(members) = node.kind { members } else { slice::from_ref(node) };
                group.read(members, arena, values, problems);
                Ok(Value::Group(values))
            }
            (Plan::List(item), _) if let Some(items) = node.as_items() => Ok(Value::List(
                arena.alloc_slice_fill_iter(items.iter().map(|node| item.read(name, node, arena, problems))),
            )),
            (_, Kind::Null) => Ok(Value::Null),
            _ => Err(node.misfit(&self.ty())),
        };
        read.unwrap_or_else(|reason| {
            problems.push(Problem::in_field(name, reason));
            Value::Null
        })
    }
}

pub(super) fn members_of<'a>(record: &Result<Node<'a>, String>) -> Result<&'a [Node<'a>], String> {
    match record {
        Ok(Node { kind: Kind::Object(members), .. }) => Ok(members),
        Ok(node) => Err(format!("expected an object, found {}", quote(node.raw))),
        Err(reason) => Err(reason.clone()),
    }
}

impl GroupPlan {
    pub fn schema(&self) -> Schema {
        self.fields.iter().map(|(name, plan)| Field::new(name, plan.ty())).collect()
    }

    pub fn readings(&self) -> Vec<(String, String)> {
        self.fields.iter().flat_map(|(_, plan)| plan.readings()).collect()
    }

    /// Sets a row's values from a record, or rejects it.
    pub fn read_row<'a>(&self, record: Result<Node<'a>, String>, arena: &'a Arena, row: &mut Row<'a>) {
        let mut problems = Vec::new();
        match members_of(&record) {
            Ok(members) => self.read(members, arena, row.values, &mut problems),
            Err(reason) => problems.push(Problem::in_record(reason)),
        }
        problems.into_iter().for_each(|problem| row.reject(problem));
    }

    fn read<'a>(&self, members: &[Node<'a>], arena: &'a Arena, values: &mut [Value<'a>], problems: &mut Vec<Problem>) {
        let is_set = arena.alloc_slice_fill_copy(self.fields.len(), false);
        let mut likely = 0;
        for member in members {
            let found = self.keys.find(member.name, likely);
            if self.wanted.as_ref().is_some_and(|wanted| found.is_none_or(|index| !wanted[index])) {
                likely = found.map_or(likely, |index| index + 1);
                continue;
            }
            let Some(index) = found else {
                let reason = format!("the first records do not have this field: declare it in `{}.fields`", self.key);
                problems.push(Problem::in_field(member.name, reason));
                continue;
            };
            let (name, plan) = &self.fields[index];
            if std::mem::replace(&mut is_set[index], true) {
                let what = if self.syntax == Syntax::Json { "key" } else { "name" };
                problems.push(Problem::in_field(name, format!("the {what} {} occurs twice", quote(member.name))));
            }
            values[index] = plan.read(name, member, arena, problems);
            likely = index + 1;
        }
    }
}
