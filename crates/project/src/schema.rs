//! A JSON Schema for each kind of file in a project, made from the types that read it.

use dayend_calendar::CalendarOptions;
use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

use crate::job::JobFile;
use crate::route::RouteFile;
use crate::rules::RulesFile;
use crate::{Case, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Project,
    Job,
    Route,
    Rules,
    Calendar,
    Test,
}

impl FileKind {
    pub const ALL: [FileKind; 6] =
        [FileKind::Project, FileKind::Job, FileKind::Route, FileKind::Rules, FileKind::Calendar, FileKind::Test];

    pub fn named(name: &str) -> Option<FileKind> {
        FileKind::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.parts().0
    }

    /// Where a project keeps them. Its settings are one file, in no folder.
    pub fn folder(self) -> Option<&'static str> {
        self.parts().1
    }

    pub fn schema(self) -> Value {
        let mut schema = self.parts().2();
        schema.insert("title".to_owned(), format!("Dayend {}", self.name()).into());
        schema.to_value()
    }

    fn parts(self) -> (&'static str, Option<&'static str>, fn() -> Schema) {
        match self {
            FileKind::Project => ("project", None, generate::<Settings>),
            FileKind::Job => ("job", Some("jobs"), generate::<JobFile>),
            FileKind::Route => ("route", Some("routes"), generate::<RouteFile>),
            FileKind::Rules => ("rules", Some("rules"), generate::<RulesFile>),
            FileKind::Calendar => ("calendar", Some("calendars"), generate::<CalendarOptions>),
            FileKind::Test => ("test", Some("tests"), generate::<Case>),
        }
    }
}

/// In draft 7, which every editor knows.
fn generate<T: JsonSchema>() -> Schema {
    let mut settings = SchemaSettings::draft07();
    settings.transforms.insert(0, Box::new(as_yaml_is_read));
    settings.into_generator().into_root_schema_for::<T>()
}

/// A derived schema describes JSON. This makes it take what our YAML reader takes.
fn as_yaml_is_read(schema: &mut Schema) {
    schema.as_object_mut().into_iter().for_each(without_null);
    transform_subschemas(&mut as_yaml_is_read, schema);
    let Some(schema) = schema.as_object_mut() else { return };
    schema.shift_remove("format");
    if schema.get("default").is_some_and(|it| [json!(null), json!(""), json!([]), json!({})].contains(it)) {
        schema.shift_remove("default");
    }
    let has_any = |keys: &[&str]| keys.iter().any(|key| schema.contains_key(*key));
    let wider = match schema.get("type").and_then(Value::as_str) {
        // Any scalar is text as it is spelt, even `null`.
        Some("string") if !has_any(&["enum", "const", "pattern"]) => {
            json!({"type": ["string", "number", "boolean", "null"]})
        }
        Some("integer") => json!({"type": ["integer", "string"], "pattern": "^[-+]?[0-9_]+$"}),
        Some("number") => json!({"type": ["number", "string"], "pattern": "^[-+]?[0-9_.]+$"}),
        Some("boolean") => {
            let words = "^([Tt]rue|TRUE|[Ff]alse|FALSE|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF|[TtFfYyNn01])$";
            json!({"type": ["boolean", "string"], "pattern": words})
        }
        // A key with nothing after it is an empty mapping.
        Some("object") if !has_any(&["required"]) => json!({"type": ["object", "null"]}),
        // One value stands for a list of one.
        Some("array") => {
            let item = schema.shift_remove("items").unwrap_or(Value::Bool(true));
            schema.shift_remove("type");
            json!({"anyOf": [item, {"type": "array", "items": item}]})
        }
        _ => return,
    };
    merge(wider, schema);
}

/// An optional key may be left out, but one that is there is read as its own type.
fn without_null(schema: &mut Map<String, Value>) {
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|ty| ty != "null");
        if types.len() == 1 {
            schema["type"] = types.remove(0);
        }
    }
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        if choices.len() == 1 {
            let only = choices.remove(0);
            schema.shift_remove("anyOf");
            merge(only, schema);
        }
    }
}

fn merge(keywords: Value, schema: &mut Map<String, Value>) {
    if let Value::Object(keywords) = keywords {
        schema.extend(keywords);
    }
}
