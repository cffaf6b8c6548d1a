//! The options, bound to a schema.

use dayend_port::RecordType;
use dayend_record::{Fault, Leaf, Result, Schema, Type, names};

use crate::Options;

pub struct Plan {
    /// For each record type, or for the only one. `None` for a type that is not sorted.
    pub types: Vec<Option<Fields>>,
    /// Whether there is such a type.
    pub has_others: bool,
}

/// Where one type of record has the fields that the options name.
pub struct Fields {
    pub keys: Vec<Leaf>,
    pub sums: Vec<Leaf>,
}

impl Options {
    /// Every mistake that shows without an input.
    pub fn check(&self, schema: &Schema, record_types: &[RecordType]) -> Vec<Fault> {
        Plan::new(self, schema, record_types).err().unwrap_or_default()
    }
}

impl Plan {
    pub fn new(options: &Options, schema: &Schema, record_types: &[RecordType]) -> Result<Plan, Vec<Fault>> {
        let mut faults = Vec::new();
        if options.by.is_empty() {
            let fault = Fault::definition("a sort needs at least one key");
            faults.push(fault.hint("add `by`, as in `by: [provider_id, amount desc]`").under(&["by"]));
        }
        let sorted = sorted_types(options, record_types, &mut faults);
        let bind = |(index, is_sorted): (usize, bool)| {
            is_sorted.then(|| {
                let scope = Scope::new(schema, record_types, index);
                Fields::new(options, &scope, &mut faults)
            })
        };
        let plan =
            Plan { has_others: sorted.contains(&false), types: sorted.into_iter().enumerate().map(bind).collect() };
        if faults.is_empty() {
            faults.extend(plan.mismatches());
        }
        let mut distinct = Vec::new();
        for fault in faults {
            if !distinct.contains(&fault) {
                distinct.push(fault);
            }
        }
        if distinct.is_empty() { Ok(plan) } else { Err(distinct) }
    }

    pub fn sorted(&self) -> impl Iterator<Item = &Fields> + Clone {
        self.types.iter().flatten()
    }

    /// Keys that cannot be compared from one record type to another.
    fn mismatches(&self) -> impl Iterator<Item = Fault> {
        let pairs = self.sorted().zip(self.sorted().skip(1)).flat_map(|(one, next)| one.keys.iter().zip(&next.keys));
        pairs.filter(|(one, other)| one.ty != other.ty && !(is_exact(&one.ty) && is_exact(&other.ty))).map(
            |(one, other)| {
                let (name, one, other) = (&one.name, &one.ty, &other.ty);
                Fault::definition(format!("`{name}` is {one} in one record type and {other} in another")).under(&["by"])
            },
        )
    }
}

pub fn is_exact(ty: &Type) -> bool {
    matches!(ty, Type::Integer | Type::Decimal(_))
}

fn sorted_types(options: &Options, record_types: &[RecordType], faults: &mut Vec<Fault>) -> Vec<bool> {
    let known = || record_types.iter().map(|record_type| record_type.name.as_str());
    let mut sorted = vec![options.records.is_empty() && record_types.len() < 2; record_types.len().max(1)];
    if options.records.is_empty() && record_types.len() > 1 {
        let choices = known().collect::<Vec<_>>().join(", ");
        let fault = Fault::definition("the input has several record types, and the sort does not say which to sort");
        faults
            .push(fault.hint(format!("add `records: [...]` with those of {choices} that are not headers or trailers")));
    }
    if options.others.is_some() && record_types.is_empty() {
        faults.push(Fault::definition("`others` means nothing, as the input has no record types").under(&["others"]));
    }
    for name in &options.records {
        match names::find(name, known()) {
            Some(index) => sorted[index] = true,
            None => faults.push(
                Fault::definition(format!("the input has no record type `{name}`"))
                    .hint(names::suggest(name, "record types", known()))
                    .under(&["records"]),
            ),
        }
    }
    sorted
}

impl Fields {
    fn new(options: &Options, scope: &Scope, faults: &mut Vec<Fault>) -> Fields {
        let mut fields = Fields { keys: Vec::new(), sums: Vec::new() };
        for key in &options.by {
            match scope.find(&key.field).and_then(orderable) {
                Ok(leaf) => fields.keys.push(leaf),
                Err(fault) => faults.push(fault.under(&["by"])),
            }
        }
        for name in &options.sum {
            match scope.find(name).and_then(|leaf| fields.summable(leaf)) {
                Ok(leaf) => fields.sums.push(leaf),
                Err(fault) => faults.push(fault.under(&["sum"])),
            }
        }
        fields
    }

    fn summable(&self, leaf: Leaf) -> Result<Leaf> {
        let Leaf { name, ty, path } = &leaf;
        if self.keys.iter().any(|key| key.path == *path) {
            Err(Fault::definition(format!("`{name}` is a key, so it cannot be summed")))
        } else if self.sums.iter().any(|sum| sum.path == *path) {
            Err(Fault::definition(format!("`{name}` is summed twice")))
        } else if !is_exact(ty) && *ty != Type::Unknown {
            let fault = Fault::definition(format!("`{name}` is {ty}, and only integers and decimals have exact sums"));
            Err(fault.hint("if it holds such numbers, declare it as integer or decimal"))
        } else {
            Ok(leaf)
        }
    }
}

fn orderable(leaf: Leaf) -> Result<Leaf> {
    let fault = || Fault::definition(format!("`{}` is {}, which has no order", leaf.name, leaf.ty));
    match &leaf.ty {
        Type::Group(inner) => {
            Err(fault().hint(format!("sort by its fields: {}", inner.names().collect::<Vec<_>>().join(", "))))
        }
        Type::List(_) | Type::Json => Err(fault()),
        _ => Ok(leaf),
    }
}

/// The fields that one type of record has, each with the names that lead to it.
struct Scope<'s> {
    schema: &'s Schema,
    record_type: Option<&'s str>,
    fields: Vec<(Vec<&'s str>, Vec<usize>)>,
}

impl<'s> Scope<'s> {
    fn new(schema: &'s Schema, record_types: &'s [RecordType], own: usize) -> Scope<'s> {
        let mut scope = Scope { schema, record_type: record_types.get(own).map(|own| &*own.name), fields: Vec::new() };
        scope.add(schema, &[], &[]);
        let is_foreign = |top| record_types.iter().enumerate().any(|(index, other)| index != own && other.field == top);
        scope.fields.retain(|(_, path)| !is_foreign(path[0]));
        scope
    }

    fn add(&mut self, group: &'s Schema, names: &[&'s str], path: &[usize]) {
        for (index, field) in group.fields.iter().enumerate() {
            let (names, path) = ([names, &[&field.name]].concat(), [path, &[index]].concat());
            if let Type::Group(inner) = &field.ty {
                self.add(inner, &names, &path);
            }
            self.fields.push((names, path));
        }
    }

    /// A name may have any of its groups' names in front, with dots between them.
    fn find(&self, name: &str) -> Result<Leaf> {
        let folded = names::fold(name);
        let parts: Vec<&str> = folded.split('.').collect();
        let is_whole = |names: &[&str]| names::fold(&names.join(".")) == folded;
        let is_qualified = |names: &[&str]| {
            let mut outward = names.iter().rev().map(|name| names::fold(name));
            outward.next().as_deref() == parts.last().copied()
                && parts.iter().rev().skip(1).all(|part| outward.any(|group| group == *part))
        };
        let matching = |test: &dyn Fn(&[&str]) -> bool| self.fields.iter().filter(|(names, _)| test(names)).collect();
        let whole: Vec<_> = matching(&is_whole);
        match &(if whole.is_empty() { matching(&is_qualified) } else { whole })[..] {
            [(_, path)] => {
                Ok(Leaf { name: name.into(), path: path.clone(), ty: self.schema.field_at(path).ty.clone() })
            }
            [] => {
                let records = self.record_type.map_or("the records".into(), |name| format!("`{name}` records"));
                let known = self.fields.iter().filter_map(|(names, _)| names.last().copied());
                Err(Fault::definition(format!("{records} have no field `{name}`"))
                    .hint(names::suggest(name, "fields", known)))
            }
            several => {
                let choices: Vec<String> = several.iter().map(|(names, _)| names.join(".")).collect();
                Err(Fault::definition(format!("several fields are named `{name}`"))
                    .hint(format!("write one of {}", choices.join(", "))))
            }
        }
    }
}
