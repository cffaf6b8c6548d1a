//! Which field a name means.

use dayend_record::{Fault, Field, Result, Schema, Type, names};

use crate::Scope;

#[derive(Clone, Debug)]
pub struct Found<'s> {
    pub path: Vec<usize>,
    pub field: &'s Field,
    /// With all its groups' names in front.
    pub full_name: String,
}

impl<'s> Found<'s> {
    fn inside(mut self, outer: &Found) -> Found<'s> {
        self.path.splice(..0, outer.path.iter().copied());
        self.full_name = format!("{}.{}", outer.full_name, self.full_name);
        self
    }
}

pub fn children(schema: &Schema) -> impl Iterator<Item = Found<'_>> {
    let fields = schema.fields.iter().enumerate();
    fields.map(|(index, field)| Found { path: vec![index], field, full_name: field.name.clone() })
}

/// Every field inside the schema's groups, at any depth.
pub fn nested<'s>(schema: &'s Schema, skipped: &[usize]) -> Vec<Found<'s>> {
    let mut found = Vec::new();
    for (index, field) in schema.fields.iter().enumerate() {
        if let Type::Group(inner) = &field.ty
            && !skipped.contains(&index)
        {
            let group = Found { path: vec![index], field, full_name: field.name.clone() };
            found.extend(children(inner).chain(nested(inner, &[])).map(|inner| inner.inside(&group)));
        }
    }
    found
}

/// The field that starts at the top of the record. It wins over a variable of the same name.
pub fn from_top<'s>(scope: &Scope<'s>, words: &[String]) -> Result<Option<Found<'s>>> {
    match child(scope.schema, &words[0])? {
        Some(top) => descend(top, &words[1..]),
        None => Ok(None),
    }
}

/// The field whose first word is somewhere inside a group.
pub fn from_inside<'s>(scope: &Scope<'s>, words: &[String]) -> Result<Option<Found<'s>>> {
    let all = nested(scope.schema, scope.qualified_only);
    let mut found = Vec::new();
    for start in called(&words[0], &all) {
        found.extend(descend(start, &words[1..])?);
    }
    if let ([], [name]) = (&found[..], words) {
        // The name that a flat target knows it by, with the skipped groups beside it or without them.
        let is_skipped =
            |field: &Field| scope.qualified_only.iter().any(|&i| std::ptr::eq(field, &scope.schema.fields[i]));
        return Ok([scope.schema.leaves_keeping(&is_skipped), scope.schema.leaves()].iter().find_map(|leaves| {
            let leaf = &leaves[names::find(name, leaves.iter().map(|leaf| leaf.name.as_str()))?];
            all.iter().find(|found| found.path == leaf.path).cloned()
        }));
    }
    only(&words.join("."), prefer_leaves(found))
}

pub fn field<'s>(scope: &Scope<'s>, words: &[String]) -> Result<Option<Found<'s>>> {
    from_top(scope, words)?.map_or_else(|| from_inside(scope, words), |found| Ok(Some(found)))
}

/// A group's own field, or else the only one of that name further down.
pub fn member<'s>(group: &'s Schema, name: &str) -> Result<Option<Found<'s>>> {
    match child(group, name)? {
        Some(found) => Ok(Some(found)),
        None => only(name, prefer_leaves(called(name, &nested(group, &[])))),
    }
}

fn child<'s>(schema: &'s Schema, name: &str) -> Result<Option<Found<'s>>> {
    match schema.find(name) {
        Some(index) => {
            let field = &schema.fields[index];
            Ok(Some(Found { path: vec![index], field, full_name: field.name.clone() }))
        }
        None => only(name, called(name, &children(schema).collect::<Vec<_>>())),
    }
}

fn descend<'s>(mut found: Found<'s>, words: &[String]) -> Result<Option<Found<'s>>> {
    for word in words {
        // It may be a group in another input. At the top of a record, a variable of its name comes first.
        if found.field.ty == Type::Unknown && found.path.len() > 1 {
            break;
        }
        let Type::Group(group) = &found.field.ty else { return Ok(None) };
        let inner = member(group, word).map_err(|fault| fault.context(format_args!("in `{}`", found.full_name)))?;
        let Some(inner) = inner else { return Ok(None) };
        found = inner.inside(&found);
    }
    Ok(Some(found))
}

pub fn called<'s>(name: &str, candidates: &[Found<'s>]) -> Vec<Found<'s>> {
    let folded = names::fold(name);
    candidates.iter().filter(|found| names::fold(&found.field.name) == folded).cloned().collect()
}

fn prefer_leaves(mut found: Vec<Found>) -> Vec<Found> {
    let is_leaf = |found: &Found| !matches!(found.field.ty, Type::Group(_));
    if found.iter().any(is_leaf) {
        found.retain(is_leaf);
    }
    found
}

fn only<'s>(name: &str, mut found: Vec<Found<'s>>) -> Result<Option<Found<'s>>> {
    if found.len() < 2 {
        return Ok(found.pop());
    }
    let choices: Vec<&str> = found.iter().map(|found| found.full_name.as_str()).collect();
    Err(Fault::definition(format!("`{name}` is ambiguous: it could be {}", choices.join(" or ")))
        .hint("write the one that you mean in full, in double quotes if it has spaces or hyphens"))
}
