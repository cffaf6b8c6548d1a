//! An exploded list may have no items in this input. They are then taken to have whichever fields the entry asks for.

use dayend_project::Write;
use dayend_record::{Fault, Field, Missing, Result, Schema, Type};

use super::output::find_list;
use super::{FileOutput, Output, Shape};

/// Repeats [`Output::bind`], with one more field for the items each time, until none is lacking.
pub(super) fn bind_output(
    write: &Write,
    all: &[Write],
    shape: Shape,
    looked_up: &[usize],
) -> Result<Output, Vec<Fault>> {
    let mut asked = Schema::default();
    loop {
        let bound = Output::bind(write, all, shape, looked_up, &asked);
        let list = write.explode.as_ref().and_then(|list| find_list(list, &shape.scope(looked_up)).ok());
        let faults = match &bound {
            _ if list.is_none_or(|(_, item)| item.ty != Type::Unknown) => return bound,
            Ok(output) if write.file.is_some() => Vec::from_iter(FileOutput::bind(write, output, shape).err()),
            Ok(_) => Vec::new(),
            Err(faults) => faults.clone(),
        };
        match faults.iter().filter_map(lacking_field).find(|name| asked.find(name).is_none()) {
            Some(name) => asked.fields.push(Field::new(name, Type::Unknown)),
            None => return bound,
        }
    }
}

/// The field of an item that would mend this fault, if it is that a name is not found.
fn lacking_field(fault: &Fault) -> Option<&str> {
    let (Missing::Name(name) | Missing::Field(name)) = fault.missing.as_deref()?;
    name.strip_prefix("item.").unwrap_or(name).split('.').next()
}
