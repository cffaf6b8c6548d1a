use dayend_port::{Encoder, FileShape, FileWriter, WriteFormat};
use dayend_record::{Arena, Fault, Field, Leaf, Problem, Result, Schema, Type, Value, json, place_at, quote};

use super::dialect::Dialect;
use super::formula::needs_guard;
use super::{WriteFormulas, WriteOptions};
use crate::fields::{DateFormat, DecimalMark, Speller};
use crate::text::{Charset, TextEncoder, TextWriter};

pub(super) struct CsvWriter {
    /// An encoder that has no fields yet.
    blank: CsvEncoder,
    charset: Charset,
    mark: Vec<u8>,
    has_names: bool,
}

impl CsvWriter {
    pub fn new(options: &WriteOptions) -> Result<CsvWriter> {
        let dialect = Dialect::new(options.separator.as_deref(), options.quote.as_deref(), None)?;
        let charset = Charset::from_option(options.encoding.as_deref())?.unwrap_or(Charset::utf8());
        if charset.encode(&dialect.separator, &mut Vec::new()).is_err() {
            return Err(Fault::definition(format!("{} lacks this separator", charset.name())).under(&["separator"]));
        }
        let mut special = [false; 256];
        for byte in [b'\n', b'\r'].into_iter().chain(dialect.separator.bytes()).chain(dialect.quote) {
            special[usize::from(byte)] = true;
        }
        let speller = Speller {
            comma: options.decimal == Some(DecimalMark::Comma),
            format: options.date_format.as_deref().map(DateFormat::for_file).transpose()?,
        };
        let blank = CsvEncoder {
            leaves: Vec::new(),
            plain_needs_no_quotes: speller.is_plain() && !b"+-.:".iter().any(|&byte| special[usize::from(byte)]),
            speller,
            dialect,
            special,
            line_ending: options.line_ending.as_str(),
            guards: options.formulas == WriteFormulas::Guard,
            cell: Vec::new(),
        };
        Ok(CsvWriter { blank, charset, mark: charset.mark(options.bom)?, has_names: options.header != Some(false) })
    }

    fn encoder(&self, schema: &Schema) -> TextEncoder<CsvEncoder> {
        TextEncoder::new(CsvEncoder { leaves: schema.leaves(), ..self.blank.clone() }, self.charset, schema)
    }
}

impl WriteFormat for CsvWriter {
    fn bind(&self, shape: &FileShape) -> Result<Box<dyn FileWriter>> {
        let mut names = Vec::new();
        let leaves = shape.body.leaves();
        if self.has_names && !leaves.is_empty() {
            let schema = leaves.iter().map(|leaf| Field::new(&leaf.name, Type::Text)).collect();
            let values: Vec<Value> = leaves.iter().map(|leaf| Value::Text(&leaf.name)).collect();
            let written = self.encoder(&schema).write_one("header row", &values, &mut names);
            written.map_err(|fault| Fault::definition(fault.message))?;
        }
        Ok(Box::new(TextWriter {
            before: self.mark.clone(),
            header: shape.header.as_ref().map(|schema| self.encoder(schema)),
            names,
            trailer: shape.trailer.as_ref().map(|schema| self.encoder(schema)),
            ..TextWriter::of(self.encoder(&shape.body))
        }))
    }
}

#[derive(Clone)]
struct CsvEncoder {
    leaves: Vec<Leaf>,
    dialect: Dialect,
    speller: Speller,
    /// The bytes that call for quotes.
    special: [bool; 256],
    plain_needs_no_quotes: bool,
    line_ending: &'static str,
    guards: bool,
    cell: Vec<u8>,
}

impl CsvEncoder {
    #[inline(always)]
    fn write_cell(&self, text: &[u8], is_guarded: bool, out: &mut Vec<u8>) -> Result<(), String> {
        let has_special = text.iter().fold(false, |found, &byte| found | self.special[usize::from(byte)]);
        if !has_special && !is_guarded && matches!(text, [b'0'..=b'[' | b'a'..=b'z', ..]) {
            out.extend_from_slice(text);
            return Ok(());
        }
        self.write_unusual_cell(text, has_special, is_guarded, out)
    }

    fn write_unusual_cell(
        &self,
        text: &[u8],
        has_special: bool,
        is_guarded: bool,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        // Bare, these would be taken for a null, a blank row, a byte order mark or the end of PostgreSQL's COPY.
        let is_mistakable = matches!(text, [] | [b' ' | b'\t' | 0x0C | 0xEF, ..] | b"\\.")
            || is_guarded && self.special[usize::from(b'\'')];
        let quote_byte = self.dialect.quote.filter(|_| has_special || is_mistakable);
        if has_special && quote_byte.is_none() {
            let text = quote(&String::from_utf8_lossy(text));
            return Err(format!("{text} holds the separator or a line break, and `write.csv.quote` is none"));
        }
        out.extend(quote_byte);
        if is_guarded {
            out.extend_from_slice(if quote_byte == Some(b'\'') { b"''" } else { b"'" });
        }
        match quote_byte {
            None => out.extend_from_slice(text),
            Some(quote) => {
                for piece in text.split_inclusive(|&byte| byte == quote) {
                    out.extend_from_slice(piece);
                    out.extend(piece.last().filter(|&&last| last == quote));
                }
                out.push(quote);
            }
        }
        Ok(())
    }

    /// A row of bare separators is skipped by readers, so one null that can be is written as `""`.
    #[cold]
    fn write_nulls(&self, out: &mut Vec<u8>) {
        let quoted = self.leaves.iter().position(|leaf| !matches!(leaf.ty, Type::Text | Type::Unknown));
        for index in 0..self.leaves.len() {
            if index > 0 {
                out.extend_from_slice(self.dialect.separator.as_bytes());
            }
            out.extend(self.dialect.quote.filter(|_| Some(index) == quoted).into_iter().flat_map(|quote| [quote; 2]));
        }
    }
}

impl Encoder for CsvEncoder {
    fn encode<'a>(&mut self, values: &[Value<'a>], _: &'a Arena, out: &mut Vec<u8>) -> Result<(), Problem> {
        let (start, mut is_empty) = (out.len(), true);
        for (index, leaf) in self.leaves.iter().enumerate() {
            match self.dialect.separator.as_bytes() {
                _ if index == 0 => {}
                &[separator] => out.push(separator),
                separator => out.extend_from_slice(separator),
            }
            let value = place_at(values, &leaf.path);
            is_empty &= value.is_null();
            let written = match value {
                Value::Null => Ok(()),
                Value::Text(text) | Value::Json(text) => {
                    self.write_cell(text.as_bytes(), self.guards && needs_guard(text.as_bytes()), out)
                }
                Value::Group(_) | Value::List(_) => {
                    self.cell.clear();
                    json::write(value, &leaf.ty, &mut self.cell);
                    self.write_cell(&self.cell, false, out)
                }
                _ if self.plain_needs_no_quotes && !matches!(value, Value::Bytes(_)) => {
                    value.write_text(out);
                    Ok(())
                }
                _ => {
                    self.cell.clear();
                    self.speller.write(value, &mut self.cell).and_then(|()| self.write_cell(&self.cell, false, out))
                }
            };
            written.map_err(|reason| Problem::in_field(&leaf.name, reason))?;
        }
        if is_empty {
            out.truncate(start);
            self.write_nulls(out);
        }
        out.extend_from_slice(self.line_ending.as_bytes());
        Ok(())
    }
}
