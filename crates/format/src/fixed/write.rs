use dayend_port::{Encoder, FileShape, FileWriter, WriteFormat};
use dayend_record::{Arena, Fault, Leaf, Problem, Result, Schema, Type, Value, convert, json, names, quote, value_at};

use super::{Align, Fields, Slot, WriteOptions, lay_out};
use crate::fields::{DateFormat, DecimalMark, Speller};
use crate::text::{Charset, TextEncoder, TextWriter};

pub(super) struct FixedWriter {
    options: WriteOptions,
    charset: Charset,
    date_format: Option<DateFormat>,
}

impl FixedWriter {
    pub fn new(options: &WriteOptions) -> Result<FixedWriter> {
        let writer = FixedWriter {
            options: options.clone(),
            charset: Charset::from_option(options.encoding.as_deref())?.unwrap_or(Charset::utf8()),
            date_format: options.date_format.as_deref().map(DateFormat::for_file).transpose()?,
        };
        writer.slots(&options.fields, "fields")?;
        Ok(writer)
    }

    /// In the order in which they are written.
    fn slots(&self, fields: &Fields, option: &str) -> Result<Vec<Slot>> {
        let mut slots = lay_out(fields, option, self.options.length)?;
        slots.sort_by_key(|slot| slot.span.start);
        if let Some([first, second]) = slots.array_windows().find(|[first, second]| first.span.end > second.span.start)
        {
            let message = format!("`{}` overlaps `{}`", second.name, first.name);
            return Err(Fault::definition(message).under(&[option, &second.name]));
        }
        Ok(slots)
    }

    fn bind_slot(&self, slot: Slot, leaf: Option<Leaf>) -> Result<Column> {
        let options = &slot.options;
        let from = leaf.as_ref().map_or(Type::Text, |leaf| leaf.ty.clone());
        let ty = options.ty.clone().or(options.scale.map(|_| Type::Decimal(None))).unwrap_or(from.clone());
        if !from.converts_to(&ty) {
            return Err(
                Fault::definition(format!("the field is {from}, which cannot be written as {ty}")).under(&["type"])
            );
        }
        if slot.pad() == '0' && slot.align(&ty) == Align::Left && !options.filler && ty != Type::Unknown {
            let fault = Fault::definition("zeros after a value would change it").hint("set `align: right`");
            return Err(fault.under(&["pad"]));
        }
        for (option, is_set) in [("zone", options.zone.is_some()), ("currency", options.currency.is_some())] {
            if is_set {
                return Err(Fault::definition(format!("`{option}` is only for reading")).under(&[option]));
            }
        }
        let own_format =
            options.format.as_deref().map(|pattern| DateFormat::for_field(pattern, Some(&ty))).transpose()?;
        let comma = options.decimal.or(self.options.decimal) == Some(DecimalMark::Comma);
        Ok(Column { speller: Speller { comma, format: own_format.or(self.date_format.clone()) }, slot, leaf, ty })
    }

    fn encoder(&self, schema: &Schema, fields: &Fields, option: &str) -> Result<TextEncoder<FixedEncoder>> {
        let leaves = schema.leaves();
        let names = || leaves.iter().map(|leaf| leaf.name.as_str());
        let mut columns = Vec::new();
        for slot in self.slots(fields, option)? {
            let name = slot.name.clone();
            let column = match names::find(&name, names()) {
                _ if slot.options.filler => self.bind_slot(slot, None),
                Some(index) => self.bind_slot(slot, Some(leaves[index].clone())),
                None => Err(Fault::of_unknown_field(&name).hint(names::suggest(&name, "fields", names()))),
            };
            columns.push(column.map_err(|fault| fault.under(&[option, &name]))?);
        }
        if let Some(leaf) = leaves.iter().find(|&leaf| !columns.iter().any(|column| column.leaf.as_ref() == Some(leaf)))
        {
            return Err(Fault::definition(format!("the field `{}` has no place in the record", leaf.name))
                .hint(format!("give it a width in `write.fixed.{option}`, or list what to write in `write.columns`"))
                .under(&[option]));
        }
        let width = columns.last().map_or(0, |column| column.slot.span.end);
        let ending =
            self.options.length.map_or(self.options.line_ending.as_str().into(), |length| " ".repeat(length - width));
        Ok(TextEncoder::new(FixedEncoder { columns, ending, cell: Vec::new() }, self.charset, schema))
    }
}

impl WriteFormat for FixedWriter {
    fn bind(&self, shape: &FileShape) -> Result<Box<dyn FileWriter>> {
        let WriteOptions { fields, header_fields, trailer_fields, .. } = &self.options;
        Ok(Box::new(TextWriter {
            before: self.charset.mark(None)?,
            header: shape
                .header
                .as_ref()
                .map(|schema| self.encoder(schema, header_fields, "header_fields"))
                .transpose()?,
            trailer: shape
                .trailer
                .as_ref()
                .map(|schema| self.encoder(schema, trailer_fields, "trailer_fields"))
                .transpose()?,
            ..TextWriter::of(self.encoder(&shape.body, fields, "fields")?)
        }))
    }
}

#[derive(Clone)]
struct Column {
    slot: Slot,
    /// `None` for a filler.
    leaf: Option<Leaf>,
    ty: Type,
    speller: Speller,
}

impl Column {
    /// Appends the value's text without padding, and gives the character to pad it with.
    fn spell<'a>(&self, values: &[Value<'a>], arena: &'a Arena, out: &mut Vec<u8>) -> Result<char, String> {
        let Some(leaf) = &self.leaf else { return Ok(self.slot.pad()) };
        let value = convert(value_at(values, &leaf.path), &leaf.ty, &self.ty, arena)?;
        match (value, self.slot.options.scale) {
            (Value::Null, _) => {
                out.extend(
                    self.slot.options.null.iter().filter_map(|words| words.0.first()).flat_map(|word| word.bytes()),
                );
                // Zeros would make it a value.
                return Ok(' ');
            }
            (_, Some(scale)) => {
                let scaled = match convert(value, &self.ty, &Type::Decimal(None), arena)? {
                    Value::Decimal(decimal) => decimal.rescale(scale),
                    _ => None,
                };
                let units =
                    scaled.ok_or_else(|| format!("{value} would be rounded to {scale} decimal places"))?.units();
                out.extend_from_slice(itoa::Buffer::new().format(units).as_bytes());
            }
            (Value::Boolean(boolean), _) if self.slot.span.len() < "false".len() => {
                out.push(if boolean { b'Y' } else { b'N' })
            }
            (Value::Group(_) | Value::List(_) | Value::Json(_), _) => json::write(&value, &self.ty, out),
            _ => self.speller.write(&value, out)?,
        }
        Ok(self.slot.pad())
    }

    fn write(&self, text: &[u8], pad: char, out: &mut Vec<u8>) -> Result<(), String> {
        let (width, characters) = (self.slot.span.len(), text.iter().filter(|&&byte| byte & 0xC0 != 0x80).count());
        let found = || quote(&String::from_utf8_lossy(text));
        if characters > width {
            return Err(format!("{} has {characters} characters, and the field is {width} wide", found()));
        }
        if memchr::memchr3(b'\n', b'\r', 0x1A, text).is_some() {
            return Err(format!("{} holds a line break or a Ctrl-Z, which would end the record", found()));
        }
        let before_padding = match self.slot.align(&self.ty) {
            Align::Left => text.len(),
            Align::Right => usize::from(pad == '0' && self.ty.is_number() && text.starts_with(b"-")),
        };
        out.extend_from_slice(&text[..before_padding]);
        let mut buffer = [0; 4];
        let pad = pad.encode_utf8(&mut buffer).as_bytes();
        (characters..width).for_each(|_| out.extend_from_slice(pad));
        out.extend_from_slice(&text[before_padding..]);
        Ok(())
    }
}

#[derive(Clone)]
struct FixedEncoder {
    columns: Vec<Column>,
    /// A line ending, or the blanks that fill the record up to its length.
    ending: String,
    cell: Vec<u8>,
}

impl Encoder for FixedEncoder {
    fn encode<'a>(&mut self, values: &[Value<'a>], arena: &'a Arena, out: &mut Vec<u8>) -> Result<(), Problem> {
        let mut end = 0;
        for column in &self.columns {
            out.resize(out.len() + column.slot.span.start - end, b' ');
            end = column.slot.span.end;
            self.cell.clear();
            let written =
                column.spell(values, arena, &mut self.cell).and_then(|pad| column.write(&self.cell, pad, out));
            written.map_err(|reason| Problem::in_field(&column.slot.name, reason))?;
        }
        out.extend_from_slice(self.ending.as_bytes());
        Ok(())
    }
}
