use std::collections::HashSet;
use std::fmt;

use dayend_port::Hints;
use dayend_record::json_schema::or;
use dayend_record::{Fault, Field, Result, Schema, Type, iso, names, quote};
use indexmap::IndexMap;
use jiff::tz::{Offset, TimeZone};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};

use super::{Column, ColumnSurvey, DateFormat, DecimalMark, MAX_FIELDS};

/// The `fields` option.
pub type Fields = IndexMap<String, FieldOptions>;

/// One declared field: a type, or a mapping.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(!remote, transform = or::<Type>)]
pub struct FieldOptions {
    /// The field's type.
    #[serde(rename = "type")]
    pub ty: Option<Type>,
    /// A strftime pattern.
    pub format: Option<String>,
    /// The time zone of instants that have no offset.
    pub zone: Option<String>,
    /// Words that mean null.
    pub null: Option<Words>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// The sign or code that may stand beside a number.
    pub currency: Option<String>,
}

impl<'de> Deserialize<'de> for FieldOptions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<FieldOptions, D::Error> {
        struct TypeOrMapping;

        impl<'de> Visitor<'de> for TypeOrMapping {
            type Value = FieldOptions;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a type, or a mapping such as {type: date, format: \"%d/%m/%Y\"}")
            }

            fn visit_str<E: de::Error>(self, ty: &str) -> Result<FieldOptions, E> {
                Ok(FieldOptions { ty: Some(ty.parse().map_err(E::custom)?), ..FieldOptions::default() })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<FieldOptions, A::Error> {
                FieldOptions::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(TypeOrMapping)
    }
}

/// The `null` option.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Words(pub Vec<String>);

/// The options that hold for every field of a file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spellings<'o> {
    pub decimal: Option<DecimalMark>,
    pub date_format: Option<&'o str>,
    pub zone: Option<&'o str>,
    pub null: Option<&'o Words>,
}

/// The [`Spellings`] of a reader's options, which all give them the same names.
macro_rules! spellings {
    ($options:expr) => {
        $crate::fields::Spellings {
            decimal: $options.decimal,
            date_format: $options.date_format.as_deref(),
            zone: $options.zone.as_deref(),
            null: $options.null.as_ref(),
        }
    };
}
pub(crate) use spellings;

/// A reader's field and spelling options, checked.
#[derive(Clone)]
pub struct Declarations {
    /// What an undeclared field starts from.
    common: Column,
    /// Each with its declared type, if it has one.
    declared: Vec<(Column, Option<Type>)>,
    /// The folded names of the only fields that matter, if that is not all.
    needed: Option<HashSet<String>>,
}

impl Declarations {
    /// Messages name options under `key`, such as `read.csv`, and places by `unit`, such as `line`.
    pub fn new(key: &'static str, unit: &'static str, fields: &Fields, spellings: Spellings) -> Result<Declarations> {
        let mut common = Column::new(key, unit);
        common.mark = spellings.decimal;
        common.format = spellings.date_format.map(DateFormat::for_file).transpose()?;
        common.zone = spellings.zone.map(find_zone).transpose()?;
        common.nulls = spellings.null.cloned().unwrap_or_default().0;
        let mut seen = HashSet::new();
        let declare = |(name, options): (&String, &FieldOptions)| {
            let column = match seen.insert(names::fold(name)) {
                true => declare(&common, name, options),
                false => Err(Fault::definition(format!("the field `{name}` is declared twice"))),
            };
            Ok((column.map_err(|fault| fault.under(&["fields", name]))?, options.ty.clone()))
        };
        let declared = fields.iter().map(declare).collect::<Result<_>>()?;
        Ok(Declarations { common, declared, needed: None })
    }

    pub fn key(&self) -> &'static str {
        self.common.key
    }

    pub(super) fn unit(&self) -> &'static str {
        self.common.unit
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.declared.iter().map(|(column, _)| column.name.as_str())
    }

    /// For the file, or for any of its fields.
    pub(super) fn is_null_word(&self, text: &str) -> bool {
        self.declared.iter().map(|(column, _)| column).chain([&self.common]).any(|column| column.is_null_word(text))
    }

    pub fn is_empty(&self) -> bool {
        self.declared.is_empty()
    }

    /// The declared fields, if there are any and each has a type.
    pub fn schema(&self) -> Option<Schema> {
        let fields = self.declared.iter().map(|(column, ty)| Some(Field::new(&column.name, ty.clone()?)));
        fields.collect::<Option<Schema>>().filter(|schema| !schema.is_empty())
    }

    /// These declarations, with the project's zone wherever they name none, and knowing which fields are needed.
    pub fn with_zone_of(&self, hints: &Hints) -> Result<Declarations> {
        let mut all = self.clone();
        all.needed = hints.needed.as_ref().map(|needed| needed.iter().map(|name| names::fold(name)).collect());
        if let Some(zone) = hints.zone.as_deref().map(find_zone).transpose()? {
            for column in all.declared.iter_mut().map(|(column, _)| column).chain([&mut all.common]) {
                column.zone.get_or_insert_with(|| zone.clone());
            }
        }
        Ok(all)
    }

    /// Starts the survey of a field. `declared` is its place among [`names`](Self::names).
    pub fn survey(&self, name: &str, declared: Option<usize>, hinted: Option<&Type>) -> ColumnSurvey {
        // A target reads its own literals for these, such as PostgreSQL's {1,2}.
        let hinted = hinted.filter(|ty| **ty != Type::Unknown);
        let hinted = hinted.map(|ty| if ty.is_nested() || *ty == Type::Json { Type::Text } else { ty.clone() });
        let mut survey = match declared.map(|index| self.declared[index].clone()) {
            Some((column, ty)) => {
                let implied = column.format.as_ref().and_then(DateFormat::implied_type);
                ColumnSurvey::new(column, ty.or(hinted).or(implied))
            }
            None => ColumnSurvey::new(Column { name: name.to_string(), ..self.common.clone() }, hinted),
        };
        if let Some(needed) = &self.needed {
            survey.is_needed = name.split('.').chain([name]).any(|part| needed.contains(&names::fold(part)));
        }
        survey
    }

    pub(crate) fn type_at(&self, declared: usize) -> Option<&Type> {
        self.declared[declared].1.as_ref()
    }

    /// Starts the survey of each declared field, in order.
    pub fn survey_declared(&self, hints: &Hints) -> Vec<ColumnSurvey> {
        self.names().enumerate().map(|(index, name)| self.survey(name, Some(index), hints.type_of(name))).collect()
    }

    /// Starts the survey of each column under a header, which stands on `line`.
    pub fn survey_named(&self, header: &[String], line: u64, hints: &Hints) -> Result<Vec<ColumnSurvey>> {
        let (key, unit) = (self.key(), self.unit());
        if header.len() > MAX_FIELDS {
            return Err(Fault::failed(format!("{unit} {line}: the header has more than {MAX_FIELDS} names")));
        }
        let mut places = IndexMap::new();
        for (index, name) in header.iter().enumerate() {
            if let Some(first) = places.insert(names::fold(name), index) {
                let (first, second, name) = (first + 1, index + 1, quote(name));
                let message = format!("{unit} {line}: columns {first} and {second} are both named {name}");
                return Err(Fault::failed(message).hint(format!(
                    "rename one, or set `{key}.header: false` and `{key}.skip: {line}` and name every column in \
                     `{key}.fields`"
                )));
            }
        }
        let mut declared = vec![None; header.len()];
        for (index, name) in self.names().enumerate() {
            let Some(&place) = places.get(&names::fold(name)) else {
                return Err(Fault::failed(format!(
                    "{unit} {line}: the header lacks `{name}`, which `{key}.fields` declares"
                ))
                .hint(names::suggest(name, "header's names", header.iter().map(String::as_str))));
            };
            declared[place] = Some(index);
        }
        Ok(header.iter().zip(declared).map(|(name, index)| self.survey(name, index, hints.type_of(name))).collect())
    }

    /// Starts the survey of `width` columns that have no header. The declared fields name them, or else the target's.
    pub fn survey_unnamed(&self, width: usize, hints: &Hints) -> Result<Vec<ColumnSurvey>> {
        let (key, columns) = (self.key(), &hints.columns.fields);
        if !self.is_empty() {
            Ok(self.survey_declared(hints))
        } else if width > MAX_FIELDS {
            Err(Fault::failed(format!("the records have more than {MAX_FIELDS} fields")))
        } else if columns.is_empty() {
            Ok((1..=width).map(|number| self.survey(&format!("column_{number}"), None, None)).collect())
        } else if columns.len() == width {
            Ok(columns.iter().map(|column| self.survey(&column.name, None, Some(&column.ty))).collect())
        } else {
            let message =
                format!("the records have {width} unnamed fields, and the target has {} columns", columns.len());
            Err(Fault::failed(message).hint(format!("name the fields, in the file's order, in `{key}.fields`")))
        }
    }
}

fn declare(common: &Column, name: &str, options: &FieldOptions) -> Result<Column> {
    let mut column = Column { name: name.to_string(), currency: options.currency.clone(), ..common.clone() };
    if let Some(pattern) = &options.format {
        column.format = Some(DateFormat::for_field(pattern, options.ty.as_ref())?);
    }
    if let Some(zone) = &options.zone {
        column.zone = Some(find_zone(zone)?);
    }
    if let Some(Words(nulls)) = &options.null {
        column.nulls.clone_from(nulls);
    }
    column.mark = options.decimal.or(column.mark);
    Ok(column)
}

fn find_zone(name: &str) -> Result<TimeZone> {
    let fixed = iso::parse_offset(name.as_bytes()).and_then(|seconds| Offset::from_seconds(seconds).ok());
    fixed.map(TimeZone::fixed).or_else(|| TimeZone::get(name).ok()).ok_or_else(|| {
        Fault::definition(format!("unknown time zone {}", quote(name)))
            .hint("give a name such as America/Vancouver or UTC, or an offset such as \"+01:00\"")
            .under(&["zone"])
    })
}
