mod examples;
mod faults;
mod fixed;
mod lines;

use std::path::Path;
use std::sync::Arc;

use dayend_command::{Launch, Secrets};
use dayend_port::Stop;
use dayend_program::{Options, Program, Running};
use dayend_record::{Arena, Batch, Fate, Fault, Field, Origin, Result, Schema, Type, Value, convert, json};
use dayend_yaml::Document;

fn options(yaml: &str) -> Options {
    let (options, mistakes) = Document::parse("job.yaml", yaml).0.unwrap().read();
    options.unwrap_or_else(|| panic!("{mistakes:?}"))
}

/// A shell script, with more options in YAML.
fn script(text: &str, more: &str) -> Options {
    Options { run: ["sh", "-c", text].map(String::from).into(), ..options(&format!("run: []\n{more}")) }
}

/// From `name type; name type`.
fn schema(text: &str) -> Schema {
    let field = |text: &str| text.split_once(' ').map(|(name, ty)| Field::new(name, ty.parse().unwrap())).unwrap();
    text.split("; ").map(field).collect()
}

struct Trial {
    input: Schema,
    program: Program,
    running: Running,
    stop: Stop,
}

impl Trial {
    /// The secret is `SESAME`.
    fn start(options: &Options, input: Schema, folder: &Path) -> Result<Trial> {
        let mut load = |path: &str| std::fs::read_to_string(folder.join(path)).map_err(Fault::from);
        let program = Program::bind(options, &input, &mut load)?;
        let token = folder.display().to_string();
        let launch = Launch { arguments: options.run.clone(), folder: folder.into(), env: Vec::new(), token };
        let (stop, mut secrets) = (Stop::default(), Secrets::default());
        secrets.add("SESAME");
        let stopper = stop.clone();
        let log = move |line: &str| {
            if line == "stop me" {
                stopper.request();
            }
        };
        let running = program.start(launch, &stop, &secrets, Arc::new(log))?;
        Ok(Trial { input, program, running, stop })
    }

    /// A row is its leaves' values with `|` between them, and `~` for null. Gives each row as JSON, or its fate.
    fn apply(&mut self, rows: &[impl AsRef<str>]) -> Result<Vec<String>> {
        let (arena, output) = (Arena::new(), self.program.schema());
        let mut batch = Batch::new(&arena, output.len(), rows.len());
        for (text, record) in rows.iter().zip(1..) {
            let row = batch.push(Origin { record, ..Origin::default() }, b"");
            match text.as_ref() {
                "filtered" => row.fate = Fate::Filtered,
                text => fill(row.values, &self.input, &mut text.split('|'), &arena),
            }
        }
        self.running.apply(&mut batch)?;
        let shown = batch.rows.iter().map(|row| match &row.fate {
            Fate::Filtered => "filtered".to_owned(),
            Fate::Rejected(problems) => format!("rejected: {}", problems[0]),
            Fate::Live => {
                let mut out = Vec::new();
                json::write_object(row.values, output, &mut out);
                String::from_utf8(out).unwrap()
            }
        });
        Ok(shown.collect())
    }
}

fn fill<'a>(values: &mut [Value<'a>], schema: &Schema, texts: &mut dyn Iterator<Item = &str>, arena: &'a Arena) {
    for (value, field) in values.iter_mut().zip(&schema.fields) {
        if let Type::Group(inner) = &field.ty {
            let members = arena.alloc_slice_fill_copy(inner.len(), Value::Null);
            fill(members, inner, texts, arena);
            *value = Value::Group(members);
        } else if let Some(text) = texts.next().filter(|text| *text != "~") {
            *value = convert(Value::Text(arena.alloc_str(text)), &Type::Text, &field.ty, arena).unwrap();
        }
    }
}

/// One batch through a program, from its start to its finish. A copybook is `link.cpy`.
fn pass(options: &Options, copybook: &str, input: Schema, rows: &[impl AsRef<str>]) -> Result<Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("link.cpy"), copybook).unwrap();
    let mut trial = Trial::start(options, input, folder.path())?;
    let results = trial.apply(rows)?;
    trial.running.finish().map(|()| results)
}

/// A script that passes each line through `sed`, and needs no option to make that flush.
fn editing(edit: &str) -> String {
    format!("while IFS= read -r line; do printf '%s\\n' \"$line\" | sed -e '{edit}'; done")
}
