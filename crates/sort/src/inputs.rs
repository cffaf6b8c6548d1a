//! Makes sure that several inputs can share a file, and gives their fields one schema.

use dayend_port::{Layout, Movable, RecordForm, Wanted};
use dayend_record::{Arena, Batch, Fault, Result, Schema, Type, Value, convert, names, value_at};

use crate::plan::is_exact;

pub struct Input<'j> {
    pub name: &'j str,
    pub layout: &'j dyn Layout,
    pub movable: Box<dyn Movable + 'j>,
    pub form: RecordForm,
}

/// The inputs that have records. The others have no say in the output's form.
pub fn open<'j>(given: &[(&'j str, &'j dyn Layout)]) -> Result<Vec<Input<'j>>> {
    let mut inputs: Vec<Input> = Vec::new();
    for &(name, layout) in given {
        let Some(movable) = layout.movable() else {
            let format = layout.describe().into_iter().find(|(label, _)| label == "format");
            let format = format.map_or(String::new(), |(_, format)| format!(" ({format})"));
            let fault = Fault::definition(format!("{name}: records in this format{format} cannot be moved as bytes"));
            return Err(fault.hint(
                "convert it to CSV, JSON Lines, fixed-width text or a copybook's layout in a step before the sort",
            ));
        };
        let form = movable.form().map_err(|fault| fault.context(name))?;
        let input = Input { name, layout, movable, form };
        if !layout.schema().is_empty() && input.has(None)? {
            inputs.push(input);
        }
    }
    refuse_differences(&inputs)?;
    Ok(inputs)
}

fn refuse_differences(inputs: &[Input]) -> Result<()> {
    let mut settled = std::collections::HashMap::new();
    for input in inputs {
        let fields = input.layout.schema().names().map(names::fold).collect::<Vec<_>>().join(", ");
        let order = (!input.form.names_fields).then(|| ("order of fields".to_string(), fields));
        for (label, value) in input.form.dialect.iter().cloned().chain(order) {
            let (first, expected) = settled.entry(label.clone()).or_insert((input.name, value.clone()));
            if *expected != value {
                let name = input.name;
                return Err(Fault::failed(format!("the {label} is {expected} in {first}, and {value} in {name}"))
                    .hint("a sort leaves records as they are, so convert the inputs to one form in a step before it"));
            }
        }
    }
    Ok(())
}

impl Input<'_> {
    /// Whether it has a record with a value in this field, or any record.
    fn has(&self, field: Option<&[usize]>) -> Result<bool> {
        let look = || -> Result<bool> {
            let fields = field.iter().map(|path| path.to_vec()).collect();
            let mut source = self.movable.open(&Wanted { fields, ..Wanted::default() })?;
            let mut arena = Arena::new();
            loop {
                arena.reset();
                let mut batch = Batch::new(&arena, self.layout.schema().len(), Batch::ROWS);
                source.fill(&mut batch)?;
                let found = batch.rows.iter().any(|row| field.is_none_or(|path| !value_at(row.values, path).is_null()));
                if found || batch.rows.is_empty() {
                    return Ok(found);
                }
            }
        };
        look().map_err(|fault| fault.context(self.name))
    }

    /// Inside a group, a field with no values at all is inferred as text, which says nothing of its type.
    fn is_untyped(&self, path: &[usize]) -> Result<bool> {
        let ty = &self.layout.schema().field_at(path).ty;
        Ok(*ty == Type::Unknown || *ty == Type::Text && !self.has(Some(path))?)
    }

    /// Where this input has the field that stands at `path` in `schema`.
    pub fn own_path(&self, schema: &Schema, path: &[usize]) -> Option<Vec<usize>> {
        if !self.form.names_fields {
            return Some(path.to_vec());
        }
        let (mut own, mut group) = (Vec::new(), Some(self.layout.schema()));
        for depth in 1..=path.len() {
            own.push(group?.find(&schema.field_at(&path[..depth]).name)?);
            group = if let Type::Group(inner) = &group?.fields[own[depth - 1]].ty { Some(inner) } else { None };
        }
        Some(own)
    }

    /// How to give this input's `wanted` fields the places and types of `schema`. `None` if they have them.
    pub fn translation(&self, schema: &Schema, wanted: &[Vec<usize>]) -> Result<Option<Translation>> {
        if self.layout.schema() == schema {
            return Ok(None);
        }
        let mut moves = Vec::new();
        for path in wanted {
            let Some(from) = self.own_path(schema, path) else { continue };
            let (field, ty) = (self.layout.schema().field_at(&from), &schema.field_at(path).ty);
            if field.ty == *ty || widens(&field.ty, ty) {
                moves.push(Move { types: (field.ty.clone(), ty.clone()), from, to: path.clone() });
            } else if !self.is_untyped(&from)? {
                let (name, own, input) = (&field.name, &field.ty, self.name);
                return Err(Fault::failed(format!("`{name}` is {own} in {input}, and {ty} in another input"))
                    .hint("declare its type under the format's `fields`"));
            }
        }
        Ok(Some(Translation { schema: schema.clone(), moves }))
    }
}

fn widens(one: &Type, other: &Type) -> bool {
    is_exact(one) && is_exact(other) || one.widen(other) == Type::Timestamp
}

/// The fields of all the inputs, each with a type that holds its values in all of them if there is one.
pub fn common_schema(inputs: &[Input]) -> Result<Schema> {
    let mut schema = inputs.first().map(|first| first.layout.schema().clone()).unwrap_or_default();
    if inputs.iter().all(|input| *input.layout.schema() == schema) {
        return Ok(schema);
    }
    inputs.iter().for_each(|input| add_fields(&mut schema, input.layout.schema()));
    for leaf in schema.leaves() {
        let owners = inputs.iter().filter_map(|input| Some((input, input.own_path(&schema, &leaf.path)?)));
        let owners: Vec<_> =
            owners.map(|(input, path)| (&input.layout.schema().field_at(&path).ty, input, path)).collect();
        if owners.iter().all(|(ty, ..)| **ty == leaf.ty) {
            continue;
        }
        let mut common: Option<Type> = None;
        for (ty, input, path) in owners {
            match &common {
                Some(known) if widens(known, ty) => common = Some(known.widen(ty)),
                None if !input.is_untyped(&path)? => common = Some(ty.clone()),
                _ => {}
            }
        }
        set_type(&mut schema, &leaf.path, common.unwrap_or(leaf.ty));
    }
    Ok(schema)
}

fn add_fields(schema: &mut Schema, more: &Schema) {
    for field in &more.fields {
        match (schema.find(&field.name).map(|index| &mut schema.fields[index].ty), &field.ty) {
            (None, _) => schema.fields.push(field.clone()),
            (Some(Type::Group(known)), Type::Group(inner)) => add_fields(known, inner),
            (Some(known), Type::Group(_)) => *known = field.ty.clone(),
            _ => {}
        }
    }
}

fn set_type(schema: &mut Schema, path: &[usize], ty: Type) {
    match &mut schema.fields[path[0]].ty {
        Type::Group(inner) if path.len() > 1 => set_type(inner, &path[1..], ty),
        known => *known = ty,
    }
}

pub struct Translation {
    schema: Schema,
    moves: Vec<Move>,
}

struct Move {
    from: Vec<usize>,
    to: Vec<usize>,
    types: (Type, Type),
}

impl Translation {
    /// `extra` values at the end of the row stay there.
    pub fn apply<'a>(&self, own: &[Value<'a>], extra: usize, arena: &'a Arena) -> Result<&'a mut [Value<'a>], String> {
        let values = arena.alloc_slice_fill_copy(self.schema.len() + extra, Value::Null);
        values[self.schema.len()..].copy_from_slice(&own[own.len() - extra..]);
        for Move { from, to, types } in &self.moves {
            let value = value_at(own, from);
            let value = if types.0 == types.1 { value } else { convert(value, &types.0, &types.1, arena)? };
            dayend_record::set_at(values, &self.schema, to, value, arena);
        }
        Ok(values)
    }
}
