use std::fmt;
use std::path::Path;
use std::str::FromStr;

use dayend_record::json_schema::or;
use dayend_record::{Arena, Type, Value, convert};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::units::{deserialize_from_text, word_or_mapping};

/// Written as a type alone, or as a mapping.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, remote = "Self")]
#[schemars(!remote, transform = or::<ParamType>)]
pub struct Param {
    /// `path`, or a field's type. Text by default.
    #[serde(rename = "type")]
    pub ty: ParamType,
    /// The value when none is given.
    #[serde(deserialize_with = "unescaped")]
    pub default: Option<String>,
    /// For people.
    pub description: Option<String>,
}

fn unescaped<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(from)?.map(|text| text.replace("$${", "${")))
}

#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(with = "Type", inline, extend("examples" = ["path", "text", "integer", "decimal", "boolean", "date"]))]
pub enum ParamType {
    /// Text that is made absolute.
    Path,
    Of(Type),
}

impl Default for ParamType {
    fn default() -> ParamType {
        ParamType::Of(Type::Text)
    }
}

impl ParamType {
    pub fn value_type(&self) -> Type {
        match self {
            ParamType::Path => Type::Text,
            ParamType::Of(ty) => ty.clone(),
        }
    }

    pub fn parse<'a>(&self, text: &'a str, arena: &'a Arena) -> Result<Value<'a>, String> {
        convert(Value::Text(text), &Type::Text, &self.value_type(), arena)
    }

    /// The one spelling of a value, so that `07` and `7`, or `a.csv` and `./a.csv`, are the same run.
    pub fn normalize(&self, text: &str, folder: &Path) -> Result<String, String> {
        match (self, self.parse(text, &Arena::new())?) {
            (ParamType::Path, _) if text.is_empty() => Err("expected a path, found nothing".to_owned()),
            (ParamType::Path, _) => {
                Ok(folder.join(text).components().collect::<std::path::PathBuf>().display().to_string())
            }
            (_, Value::Null | Value::List(_)) => Ok(text.to_owned()),
            (_, value) => Ok(value.to_string()),
        }
    }
}

impl FromStr for ParamType {
    type Err = String;

    fn from_str(text: &str) -> Result<ParamType, String> {
        match text {
            "path" => Ok(ParamType::Path),
            "file" | "folder" => Err(format!("unknown type `{text}`: did you mean `path`?")),
            _ => text.parse().map(ParamType::Of),
        }
    }
}

impl fmt::Display for ParamType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ParamType::Path => f.write_str("path"),
            ParamType::Of(ty) => ty.fmt(f),
        }
    }
}

deserialize_from_text!(ParamType);

word_or_mapping!(Param, "a type, or {type: TYPE, default: VALUE}", |ty| Ok(Param {
    ty: ty.parse()?,
    ..Param::default()
}));
