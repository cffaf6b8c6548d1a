mod expressions;
mod layout;

use dayend_port::{FileRecords, FileShape, Position, Source};
use dayend_record::{Arena, Batch, Field, Origin, Result, Schema, Type, Value, convert};
use dayend_report::{WriteOptions, writer};

const FIELDS: [(&str, &str); 6] = [
    ("region", "text"),
    ("Branch No", "integer"),
    ("amount", "decimal(38,2)"),
    ("filed", "date"),
    ("codes", "list(decimal)"),
    ("seen", "timestamptz"),
];

struct Rows<'r>(&'r [Vec<Value<'r>>]);

impl Source for Rows<'_> {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        if let Some(values) = self.0.split_off_first() {
            let copied = batch.arena.alloc_slice_fill_iter(values.iter().map(|value| value.copy_into(batch.arena)));
            batch.push(Origin::default(), &[]).values = copied;
        }
        Ok(())
    }

    fn position(&self) -> Position {
        Position::default()
    }
}

fn options(group_by: &[&str], page_lines: Option<usize>) -> WriteOptions {
    let group_by = group_by.iter().map(ToString::to_string).collect();
    WriteOptions { template: "r.txt".into(), group_by, page_lines, ..WriteOptions::default() }
}

/// The rejects and then the report, or else the fault. A record has its first fields, with `|` between them.
fn report(options: &WriteOptions, template: &str, records: &[impl AsRef<str>]) -> String {
    let run = || -> Result<String> {
        let typed = FIELDS.iter().map(|(name, ty)| Field::new(*name, ty.parse().unwrap()));
        let body: Schema = typed.chain([Field::new("void", Type::Unknown)]).collect();
        let header = Some(Schema::from_iter([Field::new("title", Type::Text)]));
        let shape = FileShape { body, header, trailer: None };
        let writer = writer(options, &mut |_| Ok(template.to_string()))?.bind(&shape)?;
        let (arena, mut rows, mut out) = (Arena::new(), Vec::new(), Vec::new());
        for record in records {
            let texts = record.as_ref().split('|').chain(std::iter::repeat(""));
            let value =
                |(text, field): (_, &Field)| convert(Value::Text(text), &Type::Text, &field.ty, &arena).unwrap();
            let row: Vec<_> = texts.zip(&shape.body.fields[..FIELDS.len()]).map(value).chain([Value::Null]).collect();
            match writer.encoder().encode(&row, &arena, &mut Vec::new()) {
                Ok(()) => rows.push(row),
                Err(problem) => out.extend(format!("reject: {problem}\n").bytes()),
            }
        }
        let header = Some(&[Value::Text("Claims")][..]);
        writer.write_file(
            FileRecords { header, body: &mut Rows(&rows), trailer: None, width: shape.body.len() },
            &mut out,
        )?;
        Ok(String::from_utf8(out).unwrap())
    };
    run().unwrap_or_else(|fault| format!("{:?} {:?}: {fault}", fault.kind, fault.keys))
}

#[test]
fn a_field_with_no_values_fits_anywhere() {
    let template = "{% block detail %}[{{ void + 1 }}{{ void|date('%Y') }}{{ void|round(2) }}{{ void.part }}\
        {% if void > 0 %}x{% endif %}{% for item in void %}x{% endfor %}]\n{% endblock %}\
        {% block report_footer %}{{ report.sum.void }}{{ report.max.void }}\n{% endblock %}";
    assert_eq!(report(&options(&[], None), template, &["BC"]), "[]\n0\n");
}
