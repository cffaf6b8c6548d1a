//! Meeting a layout's items with the fields that fill them.

use std::collections::HashMap;

use dayend_record::{Fault, Leaf, Result, Schema, Type, Value, names};

use super::encode::{Counter, DateForm, Put, Step, Table, View};
use super::listed;
use crate::NullNumbers;
use crate::cobol::{Item, Literal};
use crate::codec::{Dialect, Kind, Number, Scalar, Storage};

pub struct Binder<'b> {
    pub dialect: &'b Dialect,
    pub null_numbers: Option<NullNumbers>,
    /// The offsets of the items that get the record's type or length.
    pub computed: Vec<usize>,
    /// By the id of the table that each counts.
    pub counters: HashMap<usize, &'b Item>,
}

/// From an item's id to its field.
type Sources = HashMap<usize, Leaf>;

impl Binder<'_> {
    pub fn record(&self, record: &Item, schema: &Schema) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        self.item(record, &meet(record, false, schema)?, &mut steps)?;
        Ok(steps)
    }

    fn item(&self, item: &Item, sources: &Sources, steps: &mut Vec<Step>) -> Result<()> {
        let Some(occurs) = &item.occurs else { return self.occurrence(item, sources, steps) };
        let source = sources.get(&item.id);
        let is_text = source.is_some_and(|source| matches!(source.ty, Type::Text | Type::Json));
        let json_element = is_text.then(|| listed::element_type(item));
        let within = source.map(|source| element_sources(item, source, json_element.as_ref())).transpose()?;
        let mut inner = Vec::new();
        self.occurrence(item, &within.unwrap_or_default(), &mut inner)?;
        if source.is_some() || item.any(&Item::has_counter) {
            let counter = self.counters.get(&item.id).and_then(|counter| {
                Some(Counter { id: counter.id, name: counter.label().into(), scalar: counter.scalar.clone()? })
            });
            steps.push(Step::Table(Table {
                path: source.map(|source| source.path.clone()),
                json_element,
                name: item.label().into(),
                offset: item.offset,
                stride: item.size,
                least: occurs.least,
                most: occurs.most,
                counter,
                steps: inner,
            }));
        }
        Ok(())
    }

    fn occurrence(&self, item: &Item, sources: &Sources, steps: &mut Vec<Step>) -> Result<()> {
        if self.counters.values().any(|counter| counter.id == item.id) {
            steps.push(Step::Mark { id: item.id, offset: item.offset });
        } else if let Some((scalar, source)) = item.scalar.as_ref().zip(sources.get(&item.id)) {
            steps.push(Step::Put(self.put(item, scalar, source)?));
        }
        for area in item.areas() {
            if let [only] = area {
                self.item(only, sources, steps)?;
                continue;
            }
            let size = area.iter().map(Item::end).max().unwrap_or_default() - area[0].offset;
            let mut views = Vec::new();
            for view in area {
                let mut inner = Vec::new();
                self.item(view, sources, &mut inner)?;
                if !inner.is_empty() {
                    views.push(View { offset: view.offset, blank: self.blank(view, size)?, steps: inner });
                }
            }
            steps.push(Step::Views(views));
        }
        Ok(())
    }

    fn put(&self, item: &Item, scalar: &Scalar, source: &Leaf) -> Result<Put> {
        let to = scalar.written_type();
        let date = match (&source.ty, &scalar.kind) {
            (Type::Date, Kind::Number(Number { digits: 7, scale: 0, .. })) => Some(DateForm::Julian),
            (Type::Date, Kind::Number(Number { digits: 8.., scale: 0, .. })) => Some(DateForm::Digits),
            (Type::Date, Kind::Text { edited: false, .. }) if scalar.size == 7 => Some(DateForm::Julian),
            (Type::Date, Kind::Text { edited: false, .. }) if matches!(scalar.size, 8 | 9) => Some(DateForm::Digits),
            _ => None,
        };
        let is_unfit_date =
            source.ty == Type::Date && (scalar.size < 10 || matches!(scalar.kind, Kind::Text { edited: true, .. }));
        if date.is_none() && (is_unfit_date || source.ty.is_nested() || !source.ty.converts_to(&to)) {
            return Err(misfit(source, item, &format!("PIC {}", item.declared)));
        }
        let can_be_blank = matches!(
            scalar.kind,
            Kind::Edited(_) | Kind::Number(Number { storage: Storage::Zoned { .. } | Storage::Packed, .. })
        );
        Ok(Put {
            path: source.path.clone(),
            name: item.label().into(),
            offset: item.offset,
            scalar: scalar.clone(),
            from: source.ty.clone(),
            to,
            date,
            null_is_spaces: can_be_blank && self.null_numbers == Some(NullNumbers::Spaces),
            refuses_null: self.null_numbers.is_none()
                && scalar.ty().is_number()
                && !self.computed.contains(&item.offset),
        })
    }

    /// `size` bytes that begin with the item as it is when no field fills it.
    pub fn blank(&self, item: &Item, size: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![self.dialect.page.space; size];
        self.initialize(item, &mut bytes)?;
        Ok(bytes)
    }

    /// `out` begins where the item does.
    fn initialize(&self, item: &Item, out: &mut [u8]) -> Result<()> {
        let first = &mut out[..item.size];
        let done = match (&item.value, &item.scalar) {
            (Some(value), scalar) => self.literal(value, scalar.as_ref().unwrap_or(&Scalar::text(item.size)), first),
            (None, Some(scalar)) => scalar.encode(Value::Null, self.dialect, first),
            (None, None) => {
                let mut firsts = item.areas().map(|area| &area[0]);
                firsts.try_for_each(|child| self.initialize(child, &mut first[child.offset - item.offset..]))?;
                Ok(())
            }
        };
        done.map_err(|why| item.fault(format!("its VALUE does not fit: {why}"), "correct the VALUE or the picture"))?;
        (1..item.times()).for_each(|index| out.copy_within(..item.size, index * item.size));
        Ok(())
    }

    fn literal(&self, literal: &Literal, scalar: &Scalar, out: &mut [u8]) -> Result<(), String> {
        let is_number = scalar.ty().is_number();
        let as_text = if is_number { &Scalar::text(scalar.size) } else { scalar };
        match literal {
            Literal::All(text) if text == "0" && is_number => scalar.encode(Value::Null, self.dialect, out),
            Literal::Number(number) if scalar.ty() == Type::Float => {
                scalar.encode(Value::Float(number.to_f64()), self.dialect, out)
            }
            Literal::Number(number) if is_number => scalar.encode(Value::Decimal(*number), self.dialect, out),
            Literal::Number(number) => scalar.encode(Value::Text(&number.to_string()), self.dialect, out),
            Literal::Text(text) => as_text.encode(Value::Text(text), self.dialect, out),
            Literal::All(text) => {
                let characters = if matches!(scalar.kind, Kind::National { .. }) { out.len() / 2 } else { out.len() };
                as_text.encode(
                    Value::Text(&text.chars().cycle().take(characters).collect::<String>()),
                    self.dialect,
                    out,
                )
            }
            Literal::Bytes(bytes) => {
                out.get_mut(..bytes.len()).ok_or("it is longer than the item")?.copy_from_slice(bytes);
                Ok(())
            }
            Literal::AllBytes(bytes) => {
                out.iter_mut().zip(bytes.iter().cycle()).for_each(|(place, byte)| *place = *byte);
                Ok(())
            }
        }
    }
}

fn misfit(source: &Leaf, item: &Item, what: &str) -> Fault {
    Fault::definition(format!(
        "the field `{}` is {}, which cannot go into {} ({what})",
        source.name,
        source.ty,
        item.label()
    ))
    .hint("use `map` to give it the form that the item needs")
}

/// The sources within one occurrence of a table. Their paths start at a slice of just that element.
fn element_sources(table: &Item, source: &Leaf, json_element: Option<&Type>) -> Result<Sources> {
    let element = match &source.ty {
        Type::Unknown => return Ok(Sources::new()),
        Type::List(element) => element,
        _ => json_element.ok_or_else(|| misfit(source, table, "a table, which takes a list"))?,
    };
    let mut sources = match (element, &targets(table, true)[..]) {
        (Type::Group(schema), _) => meet(table, true, schema)?,
        (ty, [(item, _)]) => [(item.id, Leaf { name: source.name.clone(), path: Vec::new(), ty: ty.clone() })].into(),
        (Type::Unknown, _) => Sources::new(),
        _ => return Err(misfit(source, table, "a table of groups")),
    };
    sources.values_mut().for_each(|leaf| leaf.path.insert(0, 0));
    Ok(sources)
}

/// The items that take a field, each with the names that lead to it. A table takes one field: a list.
fn targets(scope: &Item, is_element: bool) -> Vec<(&Item, Vec<&str>)> {
    let mut found = Vec::new();
    scope.walk(&mut |path| {
        let Some((item, above)) = path.split_last() else { return };
        let is_table = item.occurs.is_some() && !(is_element && above.is_empty());
        let in_table = above.iter().skip(usize::from(is_element)).any(|group| group.occurs.is_some());
        if item.name.is_some() && !in_table && (is_table || item.scalar.is_some()) {
            found.push((*item, path.iter().filter_map(|item| item.name.as_deref()).collect()));
        }
    });
    found
}

/// A field meets the item with which it shares the longest ending of names: `address`, `person.address` and
/// `person_address` all find ADDRESS OF PERSON.
fn meet(scope: &Item, is_element: bool, schema: &Schema) -> Result<Sources> {
    let endings = |path: &[&str]| (0..path.len()).map(|start| names::fold(&path[start..].concat())).collect::<Vec<_>>();
    let targets = targets(scope, is_element);
    let mut by_ending: HashMap<String, Vec<&(&Item, Vec<&str>)>> = HashMap::new();
    for target in &targets {
        endings(&target.1).into_iter().for_each(|ending| by_ending.entry(ending).or_default().push(target));
    }
    let mut sources = Sources::new();
    for leaf in schema.leaves() {
        let (mut path, mut group) = (Vec::new(), schema);
        for &index in &leaf.path {
            path.push(&*group.fields[index].name);
            if let Type::Group(inner) = &group.fields[index].ty {
                group = inner;
            }
        }
        let Some(found) = endings(&path).iter().find_map(|ending| by_ending.get(ending)) else {
            let hint = names::suggest(&leaf.name, "items", targets.iter().map(|(item, _)| item.label()));
            return Err(
                Fault::definition(format!("the field `{}` has no item in {}", leaf.name, scope.label())).hint(hint)
            );
        };
        let same_depth: Vec<_> = found.iter().copied().filter(|(_, names)| names.len() == path.len() + 1).collect();
        let (([(item, _)], _) | (_, [(item, _)])) = (&found[..], &same_depth[..]) else {
            let meant =
                found.iter().map(|(_, names)| names[names.len().saturating_sub(2)..].join("_")).collect::<Vec<_>>();
            return Err(Fault::definition(format!("the field `{}` could be any of several items", leaf.name))
                .hint(format!("call it one of {}", meant.join(", "))));
        };
        let name = leaf.name.clone();
        if let Some(other) = sources.insert(item.id, leaf) {
            let message = format!("the fields `{}` and `{name}` both go into {}", other.name, item.label());
            return Err(Fault::definition(message).hint("write only one of them"));
        }
    }
    Ok(sources)
}
