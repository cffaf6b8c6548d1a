//! A list written in one cell: as JSON, or as PostgreSQL writes an array.

use serde_json::value::RawValue;

use crate::{Arena, Value};

/// PostgreSQL's own limit on dimensions.
const MOST_DEPTH: usize = 6;

/// A list of text, nulls and lists; or, with `json_items`, a JSON array's items as they are.
pub(crate) fn parse<'a>(mut text: &'a str, json_items: bool, arena: &'a Arena) -> Option<Value<'a>> {
    if text.starts_with('[') {
        return json_list(text, json_items, arena, 1);
    }
    braced_list(&mut text, arena, 1).filter(|_| text.is_empty())
}

fn json_list<'a>(text: &'a str, json_items: bool, arena: &'a Arena, depth: usize) -> Option<Value<'a>> {
    let items: Vec<&RawValue> = serde_json::from_str(text).ok().filter(|_| depth <= MOST_DEPTH)?;
    let items = items.into_iter().map(|item| match item.get() {
        "null" => Some(Value::Null),
        json if json_items => Some(Value::Json(json)),
        list if list.starts_with('[') => json_list(list, json_items, arena, depth + 1),
        string if string.starts_with('"') => {
            Some(Value::Text(arena.alloc_str(&serde_json::from_str::<String>(string).ok()?)))
        }
        other => Some(Value::Text(other)),
    });
    Some(Value::List(arena.alloc_slice_copy(&items.collect::<Option<Vec<_>>>()?)))
}

fn braced_list<'a>(text: &mut &'a str, arena: &'a Arena, depth: usize) -> Option<Value<'a>> {
    *text = text.strip_prefix('{').filter(|_| depth <= MOST_DEPTH)?.trim_ascii_start();
    let mut items = Vec::new();
    while !text.starts_with('}') {
        if !items.is_empty() {
            *text = text.strip_prefix(',')?.trim_ascii_start();
        }
        items.push(match text.chars().next()? {
            '{' => braced_list(text, arena, depth + 1)?,
            '"' => quoted_item(text, arena)?,
            _ => bare_item(text)?,
        });
        *text = text.trim_ascii_start();
    }
    *text = &text[1..];
    Some(Value::List(arena.alloc_slice_copy(&items)))
}

fn quoted_item<'a>(text: &mut &'a str, arena: &'a Arena) -> Option<Value<'a>> {
    let (mut item, mut characters) = (String::new(), text[1..].chars());
    loop {
        match characters.next()? {
            '"' => break,
            '\\' => item.push(characters.next()?),
            character => item.push(character),
        }
    }
    *text = characters.as_str();
    Some(Value::Text(arena.alloc_str(&item)))
}

fn bare_item<'a>(text: &mut &'a str) -> Option<Value<'a>> {
    let (item, rest) = text.split_at(text.find([',', '{', '}', '"', '\\'])?);
    *text = rest;
    match item.trim_ascii_end() {
        "" => None,
        null if null.eq_ignore_ascii_case("null") => Some(Value::Null),
        item => Some(Value::Text(item)),
    }
}
