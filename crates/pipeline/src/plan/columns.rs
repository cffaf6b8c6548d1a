//! Meets an output's fields with a table's columns.

use dayend_port::{Destination, Mode, Table};
use dayend_project::{Step, Write};
use dayend_record::{Fault, Field, Result, Schema, Type, names};

use super::{Offer, Output, Picks, Plan};

/// The columns of a table that is to be created, each with the path of its field.
pub(crate) fn new_columns(write: &Write, output: &Output) -> Result<Vec<Offer>> {
    if let Some(list) = write.explode.as_ref().filter(|_| output.unseen_item.is_some()) {
        return Err(Fault::failed(format!(
            "the table cannot be created, since `{list}` has no item to show its fields"
        ))
        .hint("create it, load a file that has items first, or declare a list of single values, as with list(text)"));
    }
    let leaves = Offer::leaves(&output.offers, &|_| false);
    let mut chosen: Vec<Offer> = match &write.columns {
        None => leaves.into_iter().filter(|leaf| !leaf.optional).collect(),
        Some(names) => names
            .iter()
            .map(|name| Offer::named(&leaves, name).cloned())
            .collect::<Result<_>>()
            .map_err(|fault| fault.under(&["columns"]))?,
    };
    for Offer { field, .. } in &mut chosen {
        field.name = names::snake_case(&field.name);
    }
    require_key(write, &chosen).map(|()| chosen)
}

pub(crate) fn require_key(write: &Write, columns: &[Offer]) -> Result<()> {
    write.key.iter().try_for_each(|name| Offer::named(columns, name).map(drop)).map_err(|fault| fault.under(&["key"]))
}

/// Everything that can be known to go wrong is refused here, before the first row.
pub(crate) fn to_table(write: &Write, output: &Output, table: &Table) -> Result<(Destination, Picks)> {
    let column_names = || table.columns.iter().map(|column| column.name.as_str());
    let column_of = |name: &str| names::find(name, column_names()).map(|index| &table.columns[index]);
    let takes_json = |field: &Field| {
        column_of(&field.name).is_some_and(|column| matches!(column.ty, Some(Type::Json | Type::Text) | None))
    };
    let mut leaves = Offer::leaves(&output.offers, &takes_json);
    if let Some(item) = output.unseen_item {
        stand_in_for_item(&mut leaves, item, write, table);
    }
    let chosen: Vec<&Offer> = match &write.columns {
        None => leaves.iter().filter(|leaf| !leaf.optional || column_of(&leaf.field.name).is_some()).collect(),
        Some(names) => names
            .iter()
            .map(|name| Offer::named(&leaves, name))
            .collect::<Result<_>>()
            .map_err(|fault| fault.under(&["columns"]))?,
    };
    let mode = write.mode.unwrap_or_default();
    let mut destination =
        Destination { table: table.clone(), mode, columns: Vec::new(), field_types: Vec::new(), key: Vec::new() };
    let at_table = |message: String, hint: String| Fault::definition(message).hint(hint).under(&["table"]);

    let homeless: Vec<&str> =
        chosen.iter().map(|offer| offer.field.name.as_str()).filter(|name| column_of(name).is_none()).collect();
    if let [first, ..] = homeless[..] {
        let hint = format!(
            "{}; list what to write in `write.columns`, or add the column",
            names::suggest(first, "columns", column_names())
        );
        return Err(at_table(format!("{} has no column for the field `{}`", table.name, homeless.join("`, `")), hint));
    }
    for (field, column) in chosen.iter().filter_map(|offer| Some((&offer.field, column_of(&offer.field.name)?))) {
        let trouble = match &column.ty {
            _ if column.generated => {
                Some(("is computed by the database".to_owned(), "leave it out with `write.columns`"))
            }
            _ if destination.columns.contains(column) => {
                Some(("meets two fields".to_owned(), "choose one with `write.columns`"))
            }
            Some(ty) if !field.ty.converts_to(ty) => Some((
                format!("is {}, and its field is {}", column.native, field.ty),
                "convert the field in `map`, as with a cast or to_date",
            )),
            _ => None,
        };
        if let Some((trouble, hint)) = trouble {
            return Err(at_table(format!("the column `{}` of {} {trouble}", column.name, table.name), hint.to_owned()));
        }
        destination.columns.push(column.clone());
        destination.field_types.push(field.ty.clone());
    }
    if let Some(unfed) = table.columns.iter().find(|column| column.required && !destination.columns.contains(column)) {
        let hint = format!(
            "give it one in `map`; {}",
            names::suggest(&unfed.name, "fields", leaves.iter().map(|it| it.field.name.as_str()))
        );
        return Err(at_table(
            format!("the column `{}` of {} needs a value, and no field has its name", unfed.name, table.name),
            hint,
        ));
    }
    if destination.columns.is_empty() {
        return Err(at_table(format!("no field is written to {}", table.name), "check `write.columns`".to_owned()));
    }
    if mode == Mode::Upsert {
        destination.key = upsert_key(&write.key, &destination).map_err(|fault| fault.under(&["key"]))?;
    }
    Ok((destination, Picks::of(chosen)))
}

/// For each output, whether its table refuses a record that it has already. It does if one of its unique keys takes no
/// null, and is made of fields just as they were `read`: a key with the business date in it is new every day.
pub(crate) fn keyed_outputs(step: &Step, plan: &Plan, tables: &[Option<Table>], read: &Schema) -> Vec<bool> {
    let is_keyed = |write: &Write, output: &Output, table: &Table| {
        let Ok((destination, picks)) = to_table(write, output, table) else { return false };
        let mapped: Vec<String> =
            step.map.keys().chain(write.map.keys()).flat_map(|name| name.split('.')).map(names::fold).collect();
        let is_as_read = |path: &[usize]| {
            let mut names_on_path = (1..=path.len()).map(|end| names::fold(&read.field_at(&path[..end]).name));
            path[0] < read.len() && !names_on_path.any(|name| mapped.contains(&name))
        };
        let identifies = |name: &String| {
            let mut written = destination.columns.iter().zip(&picks.paths);
            written.any(|(column, path)| column.name == *name && column.not_null && is_as_read(path))
        };
        step.program.is_none() && !table.has_triggers && table.unique_keys.iter().any(|key| key.iter().all(identifies))
    };
    let outputs = step.write.iter().zip(&plan.outputs).zip(tables);
    outputs.map(|((write, output), table)| table.as_ref().is_some_and(|it| is_keyed(write, output, it))).collect()
}

/// Offers a null for each column that an item must feed on a day that has some.
fn stand_in_for_item(leaves: &mut Vec<Offer>, item: usize, write: &Write, table: &Table) {
    let is_column = |name: &str| names::find(name, table.columns.iter().map(|column| column.name.as_str())).is_some();
    let is_asked = |name: &str| {
        names::find(name, write.key.iter().chain(write.columns.iter().flatten()).map(String::as_str)).is_some()
    };
    // What only an expression asked of the item need not be one of its fields that has a column.
    leaves.retain(|leaf| leaf.path[0] != item || is_column(&leaf.field.name));
    let feeds_none = !leaves.iter().any(|leaf| is_column(&leaf.field.name));
    for column in table.columns.iter().filter(|column| !column.generated) {
        if (feeds_none || column.required || is_asked(&column.name)) && Offer::named(leaves, &column.name).is_err() {
            leaves.push(Offer { field: Field::new(&column.name, Type::Unknown), path: vec![item], optional: false });
        }
    }
}

fn upsert_key(key: &[String], destination: &Destination) -> Result<Vec<usize>> {
    let written: Vec<&str> = destination.column_names().collect();
    let place = |name: &String| {
        let unknown = || Fault::definition(format!("the key `{name}` is not among the columns that are written"));
        names::find(name, written.iter().copied())
            .ok_or_else(|| unknown().hint(names::suggest(name, "columns", written.iter().copied())))
    };
    let places = key.iter().map(place).collect::<Result<Vec<_>>>()?;
    let columns: Vec<&str> = places.iter().map(|&place| written[place]).collect();
    let table = &destination.table;
    if !table
        .unique_keys
        .iter()
        .any(|index| index.len() == columns.len() && index.iter().all(|name| columns.contains(&name.as_str())))
    {
        let message = format!("{} has no primary key or unique index on exactly ({})", table.name, columns.join(", "));
        return Err(
            Fault::definition(message).hint("an upsert needs one to find each row: create it, or name another key")
        );
    }
    Ok(places)
}
