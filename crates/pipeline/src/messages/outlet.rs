//! One destination, bound to a plan: how a row becomes a parcel.

use std::path::Path;

use dayend_format::{jsonl, xml};
use dayend_port::{Encoder, FileRecords, FileShape, FileWriter, Position, Source, WriteFormat};
use dayend_project::{Files, Outlet, Write, format_of};
use dayend_record::{Arena, Batch, Fault, Origin, Problem, Result, Row, Value};
use dayend_rules::{Expression, Scope, Template};

use super::decode::{Form, NO_FIELDS, Syntax, problem_of};
use super::envelope::key_text;
use super::recipe::{Purpose, Recipe};
use super::tables::{RowEncoder, Tables};
use super::{Message, Parcel};
use crate::plan::{Output, Picks, Shape};

pub(super) struct BoundOutlet {
    to: usize,
    /// First come the `in_scope` fields that `values` and `templates` may read, then the encoder's.
    picks: Picks,
    in_scope: usize,
    values: Vec<Expression>,
    templates: Vec<Template>,
    body: Body,
    /// Of the files, where `file` names a folder and they are named after their messages.
    extension: Option<&'static str>,
}

enum Body {
    None,
    /// The message's own bytes.
    Unchanged,
    Row(RowEncoder),
    Document(Document),
}

struct Document {
    writer: Box<dyn FileWriter>,
    encoder: Box<dyn Encoder>,
    ends: Option<(Vec<u8>, Vec<u8>)>,
    /// The line break that ends a line of JSON is no part of a message.
    is_trimmed: bool,
}

/// The format of a body that is one record. `key` names it, and `root` is the default for XML.
pub(super) fn format_for(write: &Write, key: &str, root: &str, files: &Files) -> Result<Box<dyn WriteFormat>> {
    let format = match key {
        _ if write.formats_given().len() > 1 => return write.format("", files).map(|(format, _)| format),
        "json" if write.json.as_ref().is_none_or(|options| options.records.is_none()) => {
            jsonl::writer(&jsonl::WriteOptions { layout: write.json.clone().and_then(|options| options.layout) })
        }
        "xml" => {
            let mut options = write.xml.clone().unwrap_or_default();
            if options.root.is_none() && options.record.is_none() && !root.is_empty() {
                options.root = Some(root.to_owned());
            }
            xml::message_writer(&options)
        }
        _ => return write.format(write.file.as_deref().unwrap_or_default(), files).map(|(format, _)| format),
    };
    format.map_err(|fault| fault.under(&[key]))
}

impl BoundOutlet {
    pub fn compile_values(outlet: &Outlet, scope: &Scope) -> Result<(Vec<Expression>, Vec<Template>)> {
        let values = outlet.values.iter().map(|text| Expression::compile(text, scope)).collect::<Result<_>>()?;
        let name = outlet.write.file.iter().map(|name| Template::compile_with(name, scope));
        name.collect::<Result<Vec<_>>>().map_err(|fault| fault.under(&["file"]))?;
        Ok((values, outlet.templates.iter().map(|text| Template::compile_with(text, scope)).collect::<Result<_>>()?))
    }

    /// The inner fault is about these fields, and the outer one about the database.
    pub fn bind(
        recipe: &Recipe,
        to: usize,
        output: &Output,
        form: &Form,
        shape: Shape,
        tables: &mut [Tables],
    ) -> Result<Result<BoundOutlet>> {
        let (outlet, scope) = (&recipe.outlets[to], output.scope(shape));
        let write = &outlet.write;
        let own_format = match form.syntax {
            Syntax::Xml => "xml",
            _ => "json",
        };
        let implied = write.file.as_deref().and_then(format_of);
        let key = write.formats_given().first().copied().or(implied).unwrap_or(own_format);
        let is_own_format = implied.is_none() || key == own_format && form.syntax != Syntax::Records;
        let body = match tables.iter_mut().find(|tables| tables.members.contains(&to)) {
            Some(tables) => tables.encoder(to, output, &scope)?.map(|(picks, encoder)| (picks, Body::Row(encoder))),
            None if recipe.purpose == Purpose::Probe => Ok((Picks::default(), Body::None)),
            None if recipe.leaves_unchanged(write) && is_own_format => Ok((Picks::default(), Body::Unchanged)),
            None => document(write, key, output, &form.root, shape.files),
        };
        Ok(body.and_then(|(mut picks, body)| {
            let (values, templates) = BoundOutlet::compile_values(outlet, &scope)?;
            let in_scope = if values.is_empty() && templates.is_empty() { 0 } else { scope.schema.len() };
            picks.paths.splice(..0, (0..in_scope).map(|index| vec![index]));
            picks.is_prefix &= in_scope == 0;
            let name = write.file.as_ref().filter(|_| recipe.purpose == Purpose::Deliver);
            picks.file_name = name.map(|name| Template::compile_with(name, &scope)).transpose()?;
            let extension = match (&body, form.syntax) {
                (Body::Unchanged, Syntax::Unread | Syntax::Records) => "msg",
                _ if ["copybook", "fixed", "report"].contains(&key) => "dat",
                _ => key,
            };
            let extension = write.file.as_ref().filter(|name| name.ends_with('/')).map(|_| extension);
            Ok(BoundOutlet { to, picks, in_scope, values, templates, body, extension })
        }))
    }

    /// Adds the parcels that a row gives to those that its message has so far. `stream` tells this route's files from
    /// those of others.
    pub fn pack<'a>(
        &mut self,
        output: &Output,
        (row, message): (&Row<'a>, &Message),
        (folder, stream): (&Path, &str),
        (arena, picked): (&'a Arena, &mut Vec<Value<'a>>),
        parcels: &mut Vec<Parcel>,
    ) -> Result<(), Problem> {
        let BoundOutlet { to, picks, in_scope, values, templates, body, .. } = self;
        let record = row.origin.record;
        output.rows_of(row, picks, arena, picked, &mut |picked| {
            let earlier = || parcels.iter().filter(|parcel| parcel.to == *to);
            let (scope, mut own) = picked.split_at(*in_scope);
            let mut parcel = Parcel { to: *to, ..Parcel::default() };
            if let (Some(_), [before @ .., Value::Text(name)]) = (&picks.file_name, own) {
                own = before;
                parcel.file = Some(match self.extension {
                    Some(extension) => {
                        let id = message.id.replace(|c: char| c.is_control() || "/\\".contains(c), "_");
                        folder.join(name).join(format!("{stream}-{id}-{to}-{}.{extension}", earlier().count() + 1))
                    }
                    None => folder.join(name),
                });
            }
            match body {
                Body::None => {}
                // A message of several records goes on once.
                Body::Unchanged if earlier().next().is_some() => return Ok(()),
                Body::Unchanged => parcel.body = message.body.to_vec(),
                Body::Row(encoder) => {
                    parcel.body.reserve(message.body.len().min(4096));
                    parcel.row = Some(encoder.encode(own, arena, &mut parcel.body)?);
                }
                Body::Document(document) => document.write(own, arena, &mut parcel.body)?,
            }
            if let Some(file) = &parcel.file
                && parcels.iter().any(|other| other.file == parcel.file)
            {
                return Err(Problem::in_record(format!("two of its records would be the file {}", file.display())));
            }
            for value in &*values {
                parcel.values.push(key_text(value.evaluate(scope, record, arena).map_err(Problem::in_record)?));
            }
            for template in &*templates {
                parcel.texts.push(template.render_row(scope, record, arena).map_err(Problem::in_record)?);
            }
            parcels.push(parcel);
            Ok(())
        })
    }

    pub fn is_row(&self) -> bool {
        matches!(self.body, Body::Row(_))
    }
}

fn document(write: &Write, key: &str, output: &Output, root: &str, files: &Files) -> Result<(Picks, Body)> {
    let offers = output.for_file(write.columns.as_deref())?;
    if offers.is_empty() {
        return Err(Fault::definition(format!("{NO_FIELDS} to write")));
    }
    let shape = FileShape { body: offers.iter().map(|offer| offer.field.clone()).collect(), ..FileShape::default() };
    let writer = format_for(write, key, root, files)?.bind(&shape)?;
    let is_trimmed = key == "json";
    let document = Document { encoder: writer.encoder(), ends: writer.appendable(), writer, is_trimmed };
    Ok((Picks::of(&offers), Body::Document(document)))
}

impl Document {
    fn write<'a>(&mut self, values: &[Value<'a>], arena: &'a Arena, out: &mut Vec<u8>) -> Result<(), Problem> {
        if let Some((head, tail)) = &self.ends {
            out.extend_from_slice(head);
            self.encoder.encode(values, arena, out)?;
            out.extend_from_slice(tail);
        } else {
            self.encoder.encode(values, arena, &mut Vec::new())?;
            let body = &mut OneRow(Some(values));
            let records = FileRecords { header: None, body, trailer: None, width: values.len() };
            self.writer.write_file(records, out).map_err(problem_of)?;
        }
        out.pop_if(|last| self.is_trimmed && *last == b'\n');
        Ok(())
    }
}

struct OneRow<'r>(Option<&'r [Value<'r>]>);

impl Source for OneRow<'_> {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<(), Fault> {
        if let (Some(values), arena) = (self.0.take(), batch.arena) {
            let row = batch.push(Origin { record: 1, ..Origin::default() }, &[]);
            row.values.iter_mut().zip(values).for_each(|(place, value)| *place = value.copy_into(arena));
        }
        Ok(())
    }

    fn position(&self) -> Position {
        Position { records: self.0.is_none().into(), ..Position::default() }
    }
}
