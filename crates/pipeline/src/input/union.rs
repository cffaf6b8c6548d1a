//! The fields that several files share, and how each file's values become theirs.

use dayend_port::{Layout, Leeway};
use dayend_record::{Arena, Batch, Fault, Field, Problem, Result, Schema, Type, Value, convert};

pub(super) struct Union {
    /// The first file's fields and then any others, in types that hold those of every file.
    pub schema: Schema,
    /// The same without text, which is also what a writer makes of a field that has no values.
    typed: Type,
}

impl Union {
    /// Also gives each file's own fields, as [`shown_by`](Self::shown_by) does.
    pub fn of(layouts: &[&dyn Layout]) -> (Union, Vec<Type>) {
        let repeats = layouts.iter().all(|layout| layout.leeway().repeats);
        let merged = |all: &mut dyn Iterator<Item = Type>| all.fold(Type::Unknown, |sum, ty| merge(&sum, &ty, repeats));
        let typed = merged(&mut layouts.iter().map(|layout| record_of(*layout).replacing(&Type::Text, &Type::Unknown)));
        let mut union = Union { schema: Schema::default(), typed };
        let own: Vec<Type> = layouts.iter().map(|layout| union.shown_by(*layout)).collect();
        if let Type::Group(schema) = merged(&mut own.iter().cloned()) {
            union.schema = schema;
        }
        (union, own)
    }

    /// A file's fields as a group. Text is unknown where it is always blank, and other files show another type.
    pub fn shown_by(&self, layout: &dyn Layout) -> Type {
        let stated = record_of(layout);
        let mut shown = doubting(&stated, &self.typed);
        // A fault is the load's to meet, after the records before it.
        confirm_from(layout, &stated, &mut shown).map_or(stated, |()| shown)
    }

    /// `None` where the file's fields are the union's already.
    pub fn fit(&self, own: &Type, layout: &dyn Layout) -> Result<Option<Fit>, Misfit> {
        Ok(match change(own, &Type::Group(self.schema.clone()), "", layout.leeway())? {
            Change::Fields(fields) => Some(Fit(fields)),
            _ => None,
        })
    }
}

fn record_of(layout: &dyn Layout) -> Type {
    Type::Group(layout.schema().clone())
}

fn merge(one: &Type, other: &Type, repeats: bool) -> Type {
    let list = |one, other| Type::List(Box::new(merge(one, other, repeats)));
    match (one, other) {
        _ if one == other => one.clone(),
        (Type::Unknown, known) | (known, Type::Unknown) => known.clone(),
        (Type::Group(first), Type::Group(second)) => {
            let mut all = first.clone();
            for field in &second.fields {
                match first.find(&field.name) {
                    Some(at) => all.fields[at].ty = merge(&first.fields[at].ty, &field.ty, repeats),
                    None => all.fields.push(field.clone()),
                }
            }
            Type::Group(all)
        }
        (Type::List(one), Type::List(other)) => list(one, other),
        (Type::List(item), _) if repeats => list(item, other),
        (_, Type::List(item)) if repeats => list(one, item),
        // pandas makes floats of integers on a day when one is null.
        (Type::Integer, Type::Float) | (Type::Float, Type::Integer) => Type::Float,
        _ => one.widen(other),
    }
}

/// `own`, with unknown for text wherever `typed` knows better.
fn doubting(own: &Type, typed: &Type) -> Type {
    match (own, typed) {
        (_, Type::Unknown) => own.clone(),
        (Type::Text, _) => Type::Unknown,
        (Type::Group(fields), Type::Group(others)) => {
            let typed = |name: &str| others.find(name).map_or(&Type::Unknown, |at| &others.fields[at].ty);
            Type::Group(
                fields.fields.iter().map(|it| Field::new(&it.name, doubting(&it.ty, typed(&it.name)))).collect(),
            )
        }
        (Type::List(item), Type::List(other)) => Type::List(Box::new(doubting(item, other))),
        (_, Type::List(item)) => doubting(own, item),
        _ => own.clone(),
    }
}

/// Reads until every doubted field has shown some text, or to the end.
fn confirm_from(layout: &dyn Layout, stated: &Type, shown: &mut Type) -> Result<()> {
    if shown == stated {
        return Ok(());
    }
    let (mut source, mut arena) = (layout.open(None)?, Arena::new());
    while shown != stated {
        arena.reset();
        let mut batch = Batch::new(&arena, layout.schema().len(), Batch::ROWS);
        source.fill(&mut batch)?;
        if batch.rows.is_empty() {
            break;
        }
        batch.rows.iter().for_each(|row| confirm(shown, &Value::Group(row.values)));
    }
    Ok(())
}

fn confirm(ty: &mut Type, value: &Value) {
    match (ty, value) {
        (ty @ Type::Unknown, Value::Text(text)) if !text.trim().is_empty() => *ty = Type::Text,
        (Type::Group(schema), Value::Group(values)) => {
            schema.fields.iter_mut().zip(*values).for_each(|(field, value)| confirm(&mut field.ty, value));
        }
        (Type::List(item), Value::List(values)) => values.iter().for_each(|value| confirm(item, value)),
        _ => {}
    }
}

/// What becomes of one value.
enum Change {
    None,
    /// It is null or blank text, and blank is null in every other type.
    ToNull,
    Convert {
        name: String,
        from: Type,
        to: Type,
    },
    /// For each of the union's fields, its place in this file's group.
    Fields(Vec<Option<(usize, Change)>>),
    Items(Box<Change>),
    IntoList(Box<Change>),
}

/// A field that a file lacks, or has in a type of its own.
pub(super) struct Misfit {
    path: Vec<String>,
    pub is_lacking: bool,
}

fn change(from: &Type, to: &Type, name: &str, leeway: Leeway) -> Result<Change, Misfit> {
    let misfit = |is_lacking| Misfit { path: Vec::new(), is_lacking };
    Ok(match (from, to) {
        _ if from == to => Change::None,
        (Type::Unknown, Type::Text) => Change::None,
        (Type::Unknown, _) => Change::ToNull,
        (Type::Group(own), Type::Group(all)) => {
            let place = |field: &Field| match own.find(&field.name) {
                Some(at) => Ok(Some((at, change(&own.fields[at].ty, &field.ty, &field.name, leeway)?))),
                None if leeway.omits_nulls => Ok(None),
                None => Err(misfit(true)),
            };
            let named = |field: &Field| {
                place(field).map_err(|it| Misfit { path: [vec![field.name.clone()], it.path].concat(), ..it })
            };
            let places = all.fields.iter().map(named).collect::<Result<Vec<_>, _>>()?;
            // Two names that differ only in their spelling must not become one field.
            let mut is_placed = vec![false; own.len()];
            places.iter().flatten().for_each(|(at, _)| is_placed[*at] = true);
            if let Some(at) = is_placed.iter().position(|is_placed| !is_placed) {
                return Err(Misfit { path: vec![own.fields[at].name.clone()], is_lacking: false });
            }
            Change::Fields(places)
        }
        (Type::List(from), Type::List(to)) => Change::Items(Box::new(change(from, to, name, leeway)?)),
        (_, Type::List(to)) if leeway.repeats => Change::IntoList(Box::new(change(from, to, name, leeway)?)),
        (Type::Integer | Type::Decimal(_), Type::Decimal(None))
        | (Type::Integer, Type::Float)
        | (Type::Date, Type::Timestamp) => {
            Change::Convert { name: name.to_owned(), from: from.clone(), to: to.clone() }
        }
        _ => return Err(misfit(false)),
    })
}

impl Misfit {
    /// `files` has each one's name and fields, and `index` says which is at fault.
    pub fn fault(&self, index: usize, files: &[(&str, &Type)]) -> Fault {
        let ((name, own), field) = (files[index], self.path.join("."));
        let own = type_at(own, &self.path);
        let mut others = files.iter().filter_map(|(name, ty)| Some((name, type_at(ty, &self.path)?)));
        let other = others.find(|(_, ty)| Some(*ty) != own && (self.is_lacking || **ty != Type::Unknown));
        match (own, other) {
            (None, Some((other, _))) => Fault::failed(format!("{name} lacks the field `{field}`, which {other} has"))
                .hint("the files of one step have the same fields: load these one at a time"),
            (Some(own), Some((other, ty))) => {
                Fault::failed(format!("the field `{field}` is {own} in {name}, and {ty} in {other}"))
                    .hint("declare its type, or load the files one at a time")
            }
            _ => Fault::failed(format!("the field `{field}` of {name} is unlike that of the files beside it"))
                .hint("declare its type, or load the files one at a time"),
        }
    }
}

fn type_at<'t>(ty: &'t Type, path: &[String]) -> Option<&'t Type> {
    match (ty, path) {
        (_, []) => Some(ty),
        (Type::List(item), _) => type_at(item, path),
        (Type::Group(schema), [name, rest @ ..]) => type_at(&schema.fields[schema.find(name)?].ty, rest),
        _ => None,
    }
}

/// Makes one file's rows into rows of the union.
pub(super) struct Fit(Vec<Option<(usize, Change)>>);

impl Fit {
    pub fn width(&self) -> usize {
        self.0.len()
    }

    pub fn apply(&self, batch: &mut Batch) {
        let mut problems = Vec::new();
        for row in &mut batch.rows {
            let own = batch.arena.alloc_slice_copy(row.values);
            fill(&self.0, own, row.values, batch.arena, &mut problems);
            problems.drain(..).for_each(|problem| row.reject(problem));
        }
    }
}

fn fill<'a>(
    places: &[Option<(usize, Change)>],
    own: &[Value<'a>],
    values: &mut [Value<'a>],
    arena: &'a Arena,
    problems: &mut Vec<Problem>,
) {
    for (value, place) in values.iter_mut().zip(places) {
        *value = match place {
            Some((at, Change::None)) => own[*at],
            Some((at, change)) => change.apply(own[*at], arena, problems),
            None => Value::Null,
        };
    }
}

impl Change {
    fn apply<'a>(&self, value: Value<'a>, arena: &'a Arena, problems: &mut Vec<Problem>) -> Value<'a> {
        match (self, value) {
            (Change::ToNull, _) | (_, Value::Null) => Value::Null,
            (Change::Convert { name, from, to }, _) => convert(value, from, to, arena).unwrap_or_else(|reason| {
                problems.push(Problem::in_field(name, reason));
                Value::Null
            }),
            (Change::Fields(places), Value::Group(own)) => {
                let values = arena.alloc_slice_fill_copy(places.len(), Value::Null);
                fill(places, own, values, arena, problems);
                Value::Group(values)
            }
            (Change::Items(change), Value::List(items)) => {
                Value::List(arena.alloc_slice_fill_iter(items.iter().map(|item| change.apply(*item, arena, problems))))
            }
            (Change::IntoList(change), _) => {
                Value::List(arena.alloc_slice_copy(&[change.apply(value, arena, problems)]))
            }
            _ => value,
        }
    }
}
