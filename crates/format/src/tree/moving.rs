//! Reading a few fields of a JSON record, and replacing one.

use dayend_port::Change;
use dayend_record::json;

use super::GroupPlan;
use super::plan::Plan;
use crate::node::{Kind, Node};

impl GroupPlan {
    /// A plan that reads only the fields at these paths.
    pub fn narrowed(&self, paths: &[&[usize]]) -> GroupPlan {
        let mut plan = self.clone();
        if paths.iter().any(|path| path.is_empty()) {
            return plan;
        }
        let mut wanted = Vec::new();
        for (index, (_, field)) in plan.fields.iter_mut().enumerate() {
            let inner: Vec<&[usize]> = paths.iter().filter_map(|path| path.strip_prefix(&[index])).collect();
            wanted.push(!inner.is_empty());
            if let Plan::Group(group) = field {
                *group = group.narrowed(&inner);
            }
        }
        GroupPlan { wanted: Some(wanted), ..plan }
    }

    /// The spellings of strings that were settled. Numbers are left out, since JSON's own have one spelling.
    pub fn habits(&self) -> Vec<(String, String)> {
        let of_field = |(_, plan): &(String, Plan)| match plan {
            Plan::Leaf(column) if !column.ty.is_number() => column.habits().collect(),
            Plan::Group(group) => group.habits(),
            _ => Vec::new(),
        };
        self.fields.iter().flat_map(of_field).collect()
    }

    /// The part of `node`'s text to replace so that the field at `path` holds the new number, and what replaces it.
    pub fn replacement<'a>(
        &self,
        node: &Node<'a>,
        path: &[usize],
        change: &Change,
    ) -> Result<(&'a str, String), String> {
        let members = if let Kind::Object(members) = node.kind { members } else { &[] };
        let (name, plan) = &self.fields[path[0]];
        let found = members.iter().find(|member| self.keys.find(member.name, path[0]) == Some(path[0]));
        let member = found.unwrap_or(&Node { name: "", raw: "", kind: Kind::Null });
        let (old, new) = match (plan, member.kind) {
            (Plan::Group(group), _) => group.replacement(member, &path[1..], change)?,
            (Plan::Leaf(column), Kind::String(old)) => (member.raw, format!("\"{}\"", column.respell(change, old)?)),
            (Plan::Leaf(column), _) => (member.raw, column.respell(change, "")?.replace(',', ".")),
            (Plan::List(_), _) => return Err("a list cannot hold one number".into()),
        };
        if found.is_some() {
            return Ok((old, new));
        }
        let mut key = Vec::new();
        json::write_string(name, &mut key);
        let member = format!("{}:{new}", String::from_utf8_lossy(&key));
        Ok(match members.last() {
            Some(last) => (&last.raw[last.raw.len()..], format!(",{member}")),
            None => (node.raw, format!("{{{member}}}")),
        })
    }
}
