//! One claim, with something of every shape in it.

use dayend_record::{Arena, Field, Schema, Type, Value, convert};
use dayend_rules::{Scope, Variables};

pub struct Fixture {
    pub schema: Schema,
    pub variables: Variables,
    pub row: Vec<Value<'static>>,
}

type Filled = (Field, Value<'static>);

pub fn arena() -> &'static Arena {
    Box::leak(Box::default())
}

pub fn value(ty: &str, text: &'static str) -> Value<'static> {
    convert(Value::Text(text), &Type::Text, &ty.parse().unwrap(), arena()).unwrap()
}

fn field(name: &str, ty: &str, text: &'static str) -> Filled {
    (Field::new(name, ty.parse().unwrap()), value(ty, text))
}

fn group(name: &str, fields: Vec<Filled>) -> Filled {
    let (schema, values): (Vec<Field>, Vec<Value>) = fields.into_iter().unzip();
    (Field::new(name, Type::Group(Schema { fields: schema })), Value::Group(values.leak()))
}

impl Fixture {
    pub fn new() -> Fixture {
        let item = |amount| group("item", vec![field("amount", "decimal(5,2)", amount)]);
        let items = Value::List(vec![item("1.25").1, item("2.50").1].leak());
        let mut fields = vec![
            group("header", vec![group("dates", vec![field("file_date", "date", "2027-02-01")])]),
            group("provider", vec![field("id", "text", "P1"), field("rate", "decimal(4,3)", "1.125")]),
            field("Claim ID", "integer", "42"),
            field("amount", "decimal(11,2)", "100.10"),
            field("status", "text", "PAID"),
            field("served_on", "date", "2027-01-31"),
            field("packed", "decimal(8,0)", "20270131"),
            field("missing", "integer", ""),
            field("document", "json", r#"{"a": [1.10, "x"]}"#),
            group("home", vec![field("city", "text", "Victoria"), field("postcode", "text", "V8V")]),
            group("work", vec![field("city", "text", "Burnaby")]),
            (Field::new("items", Type::List(Box::new(item("0").0.ty))), items),
        ];
        let keywords =
            "date time value key order end user position year interval trim cast select all in when filter case from";
        fields.extend(keywords.split(' ').map(|name| field(name, "integer", "1")));
        let (fields, row) = fields.into_iter().unzip();

        let mut variables = Variables::default();
        variables.set("params.region", Type::Text, Value::Text("BC"));
        variables.set("params.zero", Type::Integer, Value::Integer(0));
        variables.set("params.unknown", Type::Text, Value::Null);
        variables.set("steps.load-claims.rejected", Type::Integer, Value::Integer(2));
        variables.set("business_date", Type::Date, value("date", "2027-02-02"));
        Fixture { schema: Schema { fields }, variables, row }
    }

    pub fn scope(&self) -> Scope<'_> {
        Scope { schema: &self.schema, variables: &self.variables, qualified_only: &[0, 1], zone: Some("UTC") }
    }
}

/// `expected` is pieces with ` ... ` between them.
pub fn has_pieces(found: &str, expected: &str) -> bool {
    expected.split(" ... ").all(|piece| found.contains(piece))
}
