//! One entry of `write`: which records it takes, what it adds to them, and which fields it has to offer.

use dayend_port::RecordType;
use dayend_project::Write;
use dayend_record::{Arena, Fate, Fault, Field, Problem, Result, Row, Schema, Type, Value, names, place_at};
use dayend_rules::{Expression, RuleSet, Rules, Scope, Template};

use super::{Offer, Picks, Shape, pairs};
use crate::bindings::Bindings;

pub(crate) struct Output {
    /// For each record type, whether this output takes it.
    takes: Vec<bool>,
    /// For each record type, the groups of the others. They are in view for the rules, and are not written.
    foreign_groups: Vec<Vec<usize>>,
    /// The path of the list that gives a row for each item.
    explode: Option<Vec<usize>>,
    when: Option<Expression>,
    map: Rules,
    /// The width of a row before `explode` and `map` add to it.
    step_width: usize,
    /// Groups whose fields are not in scope by their bare names.
    qualified_only: Vec<usize>,
    /// By its statements, or its file's name.
    read_later: Vec<Vec<usize>>,
    pub offers: Vec<Offer>,
    /// Where no record has an item to show the fields of the exploded list, the place of a value that is always null.
    pub unseen_item: Option<usize>,
}

/// The record types that an entry takes, by index.
pub(super) fn types_of(write: &Write, record_types: &[RecordType]) -> Result<Vec<usize>> {
    if write.records.is_empty() {
        return Ok((0..record_types.len().max(1)).collect());
    }
    let known = || record_types.iter().map(|ty| ty.name.as_str());
    let find = |name: &String| {
        let unknown = || {
            Fault::definition(format!("unknown record type `{name}`")).hint(names::suggest(
                name,
                "record types",
                known(),
            ))
        };
        names::find(name, known()).ok_or_else(|| unknown().under(&["records"]))
    };
    write.records.iter().map(find).collect()
}

impl Output {
    /// `shape` has the fields after the step's own rules. `all` is every entry of `write`.
    /// `looked_up` are the groups that lookups fill, which are there to be read and are not written.
    /// `asked` are the fields of items that this input does not show.
    pub(super) fn bind(
        write: &Write,
        all: &[Write],
        shape: Shape,
        looked_up: &[usize],
        asked: &Schema,
    ) -> Result<Output, Vec<Fault>> {
        let types = types_of(write, shape.record_types).map_err(|fault| vec![fault])?;
        let qualified_only = [&shape.groups_of(|ty| !types.contains(&ty)), looked_up].concat();
        let step_width = shape.schema.len();
        let mut schema = shape.schema.clone();
        let list = write.explode.as_ref().map(|list| find_list(list, &shape.scope(&qualified_only)));
        let list = list.transpose().map_err(|fault| vec![fault.under(&["explode"])])?;
        if let Some((_, item)) = &list {
            let ty = if asked.is_empty() { item.ty.clone() } else { Type::Group(asked.clone()) };
            schema.fields.extend([Field::new("item", ty), Field::new("item_number", Type::Integer)]);
        }
        // A bare name means the item's field, also where a group stands for a list of one.
        let own_list = list.iter().filter(|(path, _)| path.len() == 1).map(|(path, _)| path[0]);
        let hidden: Vec<usize> = qualified_only.iter().copied().chain(own_list).collect();
        let scope = Scope { schema: &schema, ..shape.scope(&hidden) };
        let when =
            write.when.as_ref().map(|text| Expression::condition(text, &scope).map_err(|fault| fault.under(&["when"])));
        let map = Rules::compile(&RuleSet { map: pairs(&write.map), ..RuleSet::default() }, &scope);
        let (when, map) = match (when.transpose(), map) {
            (Ok(when), Ok(map)) => (when, map),
            (when, map) => return Err(when.err().into_iter().chain(map.err().into_iter().flatten()).collect()),
        };

        let own_group = if let [only] = types[..] { shape.record_types.get(only).map(|ty| ty.field) } else { None };
        let mut offers = Vec::new();
        for (index, field) in
            map.schema().fields.iter().enumerate().filter(|(index, _)| !qualified_only.contains(index))
        {
            let is_item = list.is_some() && index == step_width;
            // A child table takes what it has columns for from its parent, such as the key.
            let is_optional = |field: &Field| {
                let is_extra = index < step_width && write.file.is_none() || index == step_width + 1;
                list.is_some() && is_extra && names::find(&field.name, write.map.keys().map(String::as_str)).is_none()
            };
            let optional = is_optional(field);
            match (&field.ty, &list) {
                (Type::Group(inner), _) if is_item || own_group == Some(index) => {
                    let hoist = |(at, field): (usize, &Field)| Offer {
                        field: field.clone(),
                        path: vec![index, at],
                        optional: is_optional(field),
                    };
                    offers.extend(inner.fields.iter().enumerate().map(hoist));
                }
                (_, Some((_, item))) if is_item => {
                    let optional = item.ty == Type::Unknown;
                    offers.push(Offer { field: Field::new(&item.name, field.ty.clone()), path: vec![index], optional })
                }
                _ => offers.push(Offer { field: field.clone(), path: vec![index], optional }),
            }
        }
        let exploded =
            all.iter().filter_map(|other| find_list(other.explode.as_ref()?, &shape.scope(&qualified_only)).ok());
        for (path, _) in exploded {
            offers = offers.into_iter().flat_map(|offer| offer.without(&path)).collect();
        }

        let of_item: Vec<String> = offers
            .iter()
            .filter(|offer| list.is_some() && offer.path[0] == step_width)
            .map(|it| it.field.name.clone())
            .collect();
        for Offer { field, path, .. } in &mut offers {
            if path[0] < step_width && names::find(&field.name, of_item.iter().map(String::as_str)).is_some() {
                field.name = format!("parent_{}", field.name);
            }
        }

        let scope = Scope { schema: map.schema(), ..scope };
        let bindings = Bindings::in_any_database(&write.sql, &scope).map_err(|fault| vec![fault.under(&["sql"])])?;
        let file_name = write.file.as_ref().and_then(|name| Template::compile_with(name, &scope).ok());
        let read_later = Picks { bindings, file_name, ..Picks::default() }.fields_read();

        let type_count = shape.record_types.len().max(1);
        Ok(Output {
            takes: (0..type_count).map(|ty| types.contains(&ty)).collect(),
            foreign_groups: (0..type_count).map(|own| shape.groups_of(|ty| ty != own && types.contains(&ty))).collect(),
            unseen_item: list.as_ref().filter(|(_, item)| item.ty == Type::Unknown).map(|_| step_width),
            explode: list.map(|(path, _)| path),
            when,
            map,
            step_width,
            qualified_only: hidden,
            read_later,
            offers,
        })
    }

    pub fn takes(&self, record_type: usize) -> bool {
        self.takes[record_type]
    }

    pub fn fields_read(&self) -> Vec<Vec<usize>> {
        [self.map.fields(), self.when.as_ref().map(Expression::fields).unwrap_or_default(), self.read_later.clone()]
            .concat()
    }

    /// In which a file's name and a statement's bindings are written.
    pub fn scope<'s>(&'s self, shape: Shape<'s>) -> Scope<'s> {
        Scope { schema: self.map.schema(), ..shape.scope(&self.qualified_only) }
    }

    /// Calls `write` with each row that this record gives. `picked` is only a buffer.
    #[inline]
    pub fn rows_of<'a>(
        &self,
        row: &Row<'a>,
        picks: &Picks,
        arena: &'a Arena,
        picked: &mut Vec<Value<'a>>,
        write: &mut impl FnMut(&[Value<'a>]) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        if !self.takes[row.record_type] {
            return Ok(());
        }
        let record = row.origin.record;
        let mut emit = |values: &[Value<'a>]| picks.pick(values, record, arena, picked).and_then(&mut *write);
        let holds = |values: &[Value<'a>]| {
            self.when.as_ref().map_or(Ok(true), |when| {
                when.holds(values, record, arena)
                    .map_err(|reason| Problem::in_record(format!("{reason}, in `when: {}`", when.text())))
            })
        };
        let foreign_groups = &self.foreign_groups[row.record_type];
        if self.explode.is_none() && self.map.is_empty() && foreign_groups.is_empty() {
            return if self.when.is_none() || holds(row.values)? { emit(row.values) } else { Ok(()) };
        }
        let items = match self.explode.as_ref().map(|path| place_at(row.values, path)) {
            None => &[Value::Null],
            Some(Value::List(items)) => *items,
            Some(group @ Value::Group(_)) => std::slice::from_ref(group),
            Some(_) => &[][..],
        };
        let values = arena.alloc_slice_fill_copy(self.map.schema().len(), Value::Null);
        for (item, number) in items.iter().zip(1..) {
            values[..self.step_width].copy_from_slice(row.values);
            if self.explode.is_some() {
                values[self.step_width..][..2].copy_from_slice(&[*item, Value::Integer(number)]);
            }
            if !holds(values)? {
                continue;
            }
            if let Fate::Rejected(mut problems) = self.map.judge(values, record, arena) {
                return Err(problems.swap_remove(0));
            }
            foreign_groups.iter().for_each(|&group| values[group] = Value::Null);
            emit(values)?;
        }
        Ok(())
    }

    /// The offers that a file takes: those that `columns` names, or else all that are not optional.
    pub fn for_file(&self, columns: Option<&[String]>) -> Result<Vec<Offer>> {
        let Some(columns) = columns else { return Ok(self.offers.iter().filter(|it| !it.optional).cloned().collect()) };
        let leaves = Offer::leaves(&self.offers, &|_| false);
        let named = |name: &String| Offer::named(&self.offers, name).or_else(|_| Offer::named(&leaves, name));
        columns.iter().map(|name| named(name).cloned().map_err(|fault| fault.under(&["columns"]))).collect()
    }
}

/// The list's path, and its name with the type of its items. A group is a list of one: so XML has it, until a record
/// repeats the element.
pub(super) fn find_list(name: &str, scope: &Scope) -> Result<(Vec<usize>, Field)> {
    let expression = Expression::compile(name, scope)?;
    let item = match expression.ty() {
        Type::List(item) => Some(&**item),
        ty => Some(ty).filter(|ty| matches!(ty, Type::Group(_) | Type::Unknown)),
    };
    match (item, &expression.fields()[..]) {
        (Some(item), [path]) if !name.contains(['[', '(']) => {
            Ok((path.clone(), Field::new(name.rsplit('.').next().unwrap_or(name), item.clone())))
        }
        _ => {
            Err(Fault::definition(format!("expected the name of a list, found `{name}`, which is {}", expression.ty())))
        }
    }
}
