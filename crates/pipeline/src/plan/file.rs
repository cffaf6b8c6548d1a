//! One entry of `write` that names a file, bound to its name and its format.

use dayend_port::{FileShape, FileWriter, WriteFormat};
use dayend_project::Write;
use dayend_record::{Field, Result, Schema};
use dayend_rules::{Aggregate, Scope, Template};
use indexmap::IndexMap;

use super::{Output, Picks, Shape};

pub(crate) struct FileOutput {
    /// With `${...}` still in it, if it names a file for each key.
    pub name: String,
    pub picks: Picks,
    pub writer: Box<dyn FileWriter>,
    pub format: Box<dyn WriteFormat>,
    pub shape: FileShape,
    pub width: usize,
    pub header: Option<Vec<Aggregate>>,
    pub trailer: Option<Vec<Aggregate>>,
}

impl FileOutput {
    pub fn bind(write: &Write, output: &Output, shape: Shape) -> Result<FileOutput> {
        let text = write.file.as_deref().unwrap_or_default();
        // A parameter wins over a field of its name, or a job that maps one to the other would write no file when
        // empty.
        let template =
            Template::compile(text, shape.variables).or_else(|_| Template::compile_with(text, &output.scope(shape)));
        let template = template.map_err(|fault| fault.under(&["file"]))?;
        let file_name = Some(template.clone()).filter(|template| !template.is_constant());
        let name = template.render().ok().filter(|_| file_name.is_none()).unwrap_or_else(|| text.to_owned());

        let offers = output.for_file(write.columns.as_deref())?;
        let body: Schema = offers.iter().map(|offer| offer.field.clone()).collect();
        let scope = Scope { schema: &body, ..shape.scope(&[]) };
        let (header, header_schema) = computed_record(write.header.as_ref(), "header", &scope)?.unzip();
        let (trailer, trailer_schema) = computed_record(write.trailer.as_ref(), "trailer", &scope)?.unzip();
        let (format, key) = write.format(&name, shape.files)?;
        let width = body.len();
        let shape = FileShape { body, header: header_schema, trailer: trailer_schema };
        let writer = format.bind(&shape).map_err(|fault| fault.under(&[key]))?;
        let picks = Picks { file_name, ..Picks::of(&offers) };
        Ok(FileOutput { name, picks, writer, format, shape, width, header, trailer })
    }
}

fn computed_record(
    fields: Option<&IndexMap<String, String>>,
    key: &str,
    scope: &Scope,
) -> Result<Option<(Vec<Aggregate>, Schema)>> {
    let compile = |(name, text): (&String, &String)| {
        let aggregate = Aggregate::compile(text, scope).map_err(|fault| fault.under(&[key, name]))?;
        Ok((aggregate.clone(), Field::new(name, aggregate.ty().clone())))
    };
    let compiled = fields.map(|fields| fields.iter().map(compile).collect::<Result<(Vec<_>, Vec<_>)>>()).transpose()?;
    Ok(compiled.map(|(aggregates, fields)| (aggregates, Schema { fields })))
}
