//! What a column's cells show of its type, and how each becomes a value of that type.

use dayend_format::fields::{Column, ColumnSurvey, Declarations, Fields, Spellings};
use dayend_port::Hints;
use dayend_record::{Arena, Result, Type, Value, convert, names, quote};

use super::sheet::Kind;
use super::{KEY, UNIT};
use crate::{NUMBER_DIGITS, ReadOptions, serial};

/// What a sheet's column needs beyond a text file's.
pub struct CellSurvey {
    nulls: Vec<String>,
    zone: Option<String>,
    first_date: Option<(u64, String)>,
}

impl CellSurvey {
    pub fn new(name: &str, options: &ReadOptions) -> CellSurvey {
        let field = names::find(name, options.fields.keys().map(String::as_str)).map(|index| &options.fields[index]);
        CellSurvey {
            nulls: field.and_then(|field| field.null.clone()).or(options.null.clone()).unwrap_or_default().0,
            zone: field.and_then(|field| field.zone.clone()).or(options.zone.clone()),
            first_date: None,
        }
    }

    pub fn see(&mut self, survey: &mut ColumnSurvey, kind: Kind, text: &str, row: u64) {
        let ty = match kind {
            Kind::Text if text.is_empty() => return survey.see_blank(text),
            Kind::Text => return survey.see(text, row),
            Kind::Bad(_) => return,
            _ if self.nulls.iter().any(|word| word == text) => return,
            Kind::Typed(value) => type_of(value),
            Kind::OnlyFloat(_) => Type::Float,
        };
        if self.first_date.is_none() && matches!(ty, Type::Date | Type::Timestamp) {
            self.first_date = Some((row, text.to_string()));
        }
        survey.see_typed(&ty);
    }

    pub fn settle(self, spelled: Column, is_1904: bool, hints: &Hints) -> Result<SheetColumn> {
        let mut zoned = None;
        if spelled.ty == Type::Timestamptz {
            let spellings = Spellings { zone: self.zone.as_deref(), ..Spellings::default() };
            let plain = Declarations::new(KEY, UNIT, &Fields::new(), spellings)?.with_zone_of(hints)?;
            let mut survey = plain.survey(&spelled.name, None, Some(&spelled.ty));
            self.first_date.iter().for_each(|(row, text)| survey.see(text, *row));
            zoned = Some(survey.settle(true, false)?);
        }
        Ok(SheetColumn { spelled, zoned, nulls: self.nulls, is_1904 })
    }
}

#[derive(Clone)]
pub struct SheetColumn {
    /// Reads text cells.
    pub spelled: Column,
    /// Puts date cells in the column's time zone, whatever its format for text.
    zoned: Option<Column>,
    nulls: Vec<String>,
    is_1904: bool,
}

impl SheetColumn {
    pub fn read<'a>(&self, kind: Kind, text: &'a str, arena: &'a Arena) -> Result<Value<'a>, String> {
        let ty = &self.spelled.ty;
        match (kind, ty) {
            (Kind::Text, _) => self.spelled.read(text, arena),
            _ if self.nulls.iter().any(|word| word == text) => Ok(Value::Null),
            (Kind::Bad(what), _) => Err(format!("expected {ty}, found {}, which {what}", quote(text))),
            (Kind::OnlyFloat(float), Type::Float) => Ok(Value::Float(float)),
            (Kind::OnlyFloat(_), _) => Err(format!(
                "expected {ty}, found {text}, which a spreadsheet does not keep exactly in its {NUMBER_DIGITS} digits: \
                 have the cell stored as text, or set `{KEY}.fields.{}: float`",
                self.spelled.name
            )),
            (Kind::Typed(_), Type::Text) => Ok(Value::Text(text)),
            // A number is a date only by its digits, as 20270131 is.
            (Kind::Typed(Value::Integer(_)), Type::Date | Type::Time | Type::Timestamp | Type::Timestamptz) => {
                let advice = |reason| format!("{reason}: the cell is a number, and is not formatted as a date");
                self.spelled.read(text, arena).map_err(advice)
            }
            (Kind::Typed(Value::Time(time)), Type::Date | Type::Timestamp) if self.is_1904 => {
                convert(Value::Timestamp(serial::ORIGIN_1904.date().to_datetime(time)), &Type::Timestamp, ty, arena)
            }
            (Kind::Typed(value), _) => match (value, &self.zoned) {
                (Value::Date(_) | Value::Timestamp(_), Some(zoned)) => zoned.read(text, arena),
                _ => convert(value, &type_of(value), ty, arena),
            },
        }
    }
}

fn type_of(value: Value) -> Type {
    match value {
        Value::Integer(_) => Type::Integer,
        Value::Decimal(_) => Type::Decimal(None),
        Value::Boolean(_) => Type::Boolean,
        Value::Date(_) => Type::Date,
        Value::Time(_) => Type::Time,
        Value::Timestamp(_) => Type::Timestamp,
        Value::Timestamptz(_) => Type::Timestamptz,
        _ => Type::Text,
    }
}
