//! A nested record as a flat target sees it: its leaves, and the values at their paths.

use std::collections::HashMap;

use crate::{Arena, Field, Schema, Type, Value, names};

/// A field as a flat target sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    /// The field's own name, with as many of its groups' names in front as make it unique.
    pub name: String,
    /// Field indexes from the top of the record down: see [`value_at`].
    pub path: Vec<usize>,
    pub ty: Type,
}

impl Schema {
    /// Every field that is not a group. A list is one leaf.
    pub fn leaves(&self) -> Vec<Leaf> {
        self.leaves_keeping(&|_| false)
    }

    /// Like [`leaves`](Self::leaves), but a group that `keep_whole` picks is a leaf too.
    pub fn leaves_keeping(&self, keep_whole: &dyn Fn(&Field) -> bool) -> Vec<Leaf> {
        let mut found = Vec::new();
        self.collect_leaves(&[], &[], keep_whole, &mut found);
        loop {
            let mut uses: HashMap<String, usize> = HashMap::new();
            for (leaf, _) in &found {
                *uses.entry(names::fold(&leaf.name)).or_default() += 1;
            }
            let mut qualified_any = false;
            for (leaf, groups) in &mut found {
                if uses[&names::fold(&leaf.name)] > 1
                    && let Some(group) = groups.pop()
                {
                    leaf.name = format!("{group}_{}", leaf.name);
                    qualified_any = true;
                }
            }
            if !qualified_any {
                return found.into_iter().map(|(leaf, _)| leaf).collect();
            }
        }
    }

    fn collect_leaves<'s>(
        &'s self,
        path: &[usize],
        groups: &[&'s str],
        keep_whole: &dyn Fn(&Field) -> bool,
        found: &mut Vec<(Leaf, Vec<&'s str>)>,
    ) {
        for (index, field) in self.fields.iter().enumerate() {
            let path = [path, &[index]].concat();
            match &field.ty {
                Type::Group(inner) if !keep_whole(field) => {
                    inner.collect_leaves(&path, &[groups, &[&field.name]].concat(), keep_whole, found);
                }
                ty => found.push((Leaf { name: field.name.clone(), path, ty: ty.clone() }, groups.to_vec())),
            }
        }
    }
}

/// The value at a path of field indexes. Everything inside a null group is null.
#[inline]
pub fn value_at<'a>(values: &[Value<'a>], path: &[usize]) -> Value<'a> {
    *place_at(values, path)
}

/// Groups on the way are copied, or made if they are null.
pub fn set_at<'a>(values: &mut [Value<'a>], schema: &Schema, path: &[usize], value: Value<'a>, arena: &'a Arena) {
    let index = path[0];
    values[index] = match &schema.fields[index].ty {
        Type::Group(inner) if path.len() > 1 => {
            let members = match values[index] {
                Value::Group(members) => arena.alloc_slice_copy(members),
                _ => arena.alloc_slice_fill_copy(inner.len(), Value::Null),
            };
            set_at(members, inner, &path[1..], value, arena);
            Value::Group(members)
        }
        _ => value,
    };
}

/// [`value_at`] without the copy, which stalls the processor if the value is read straight away.
#[inline]
pub fn place_at<'v, 'a>(values: &'v [Value<'a>], path: &[usize]) -> &'v Value<'a> {
    path[1..].iter().fold(&values[path[0]], |value, &index| match value {
        Value::Group(inner) => &inner[index],
        _ => &Value::Null,
    })
}
