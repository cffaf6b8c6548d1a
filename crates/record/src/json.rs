//! Values as JSON text. Decimals stay exact numbers.

use crate::{Schema, Type, Value};

/// Appends `value`, whose type gives its groups their keys.
pub fn write(value: &Value, ty: &Type, out: &mut Vec<u8>) {
    match (value, ty) {
        (Value::Null, _) => out.extend_from_slice(b"null"),
        (Value::Text(text), _) => write_string(text, out),
        // A line break in valid JSON is only ever white space, and one record must stay on one line.
        (Value::Json(text), _) => out.extend(text.bytes().filter(|byte| !matches!(byte, b'\n' | b'\r'))),
        (Value::Integer(_) | Value::Decimal(_) | Value::Boolean(_), _) => value.write_text(out),
        (Value::Float(float), _) if float.is_finite() => value.write_text(out),
        (Value::Group(values), Type::Group(schema)) => write_object(values, schema, out),
        (Value::Group(items) | Value::List(items), _) => {
            let item_type = if let Type::List(item_type) = ty { item_type } else { &Type::Json };
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write(item, item_type, out);
            }
            out.push(b']');
        }
        (Value::Bytes(_), _) => write_string(&value.to_string(), out),
        _ => {
            out.push(b'"');
            value.write_text(out);
            out.push(b'"');
        }
    }
}

pub fn write_object(values: &[Value], schema: &Schema, out: &mut Vec<u8>) {
    out.push(b'{');
    for (index, (field, value)) in schema.fields.iter().zip(values).enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_string(&field.name, out);
        out.push(b':');
        write(value, &field.ty, out);
    }
    out.push(b'}');
}

#[inline]
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("writing to a Vec cannot fail");
}
