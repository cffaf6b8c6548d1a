//! One record's text as nodes. [`Document`](super::document::Document) has already checked its tags and its depth.

use bumpalo::collections::{String as ArenaString, Vec as ArenaVec};
use dayend_record::{Arena, quote};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::document::local;
use crate::node::{Kind, Node};

/// The record is always an object. If it has text of its own, that is a field with its name.
pub(crate) fn parse<'a>(record: &'a str, arena: &'a Arena) -> Result<Node<'a>, String> {
    let mut parser = Reader::from_str(record);
    parser.config_mut().expand_empty_elements = true;
    let Ok(Event::Start(tag)) = parser.read_event() else { return Err("expected an element".into()) };
    let node = element(&tag, &mut parser, arena)?;
    let members: &[Node] = match node.kind {
        Kind::Object(members) => members,
        Kind::Text(text) if !text.trim().is_empty() => arena.alloc_slice_copy(&[node]),
        _ => &[],
    };
    Ok(Node { kind: Kind::Object(members), ..node })
}

fn malformed(error: impl std::fmt::Display) -> String {
    format!("not well-formed XML: {error}")
}

fn element<'a>(tag: &BytesStart, parser: &mut Reader<&[u8]>, arena: &'a Arena) -> Result<Node<'a>, String> {
    let name = &*arena.alloc_str(local(tag.name().into_inner()));
    let (mut members, mut is_nil) = (ArenaVec::new_in(arena), false);
    for attribute in tag.attributes() {
        let attribute = attribute.map_err(malformed)?;
        let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?;
        let key = attribute.key.into_inner();
        match key.split_once(':') {
            None if key == "xmlns" => {}
            Some(("xmlns", _) | (_, "schemaLocation" | "noNamespaceSchemaLocation")) => {}
            Some((_, "nil")) => is_nil = matches!(value.trim(), "true" | "1"),
            _ => members.push(Node {
                name: arena.alloc_str(local(key)),
                raw: "",
                kind: Kind::Text(arena.alloc_str(&value)),
            }),
        }
    }

    let (mut text, mut kept, mut has_children) = (ArenaString::new_in(arena), None, false);
    loop {
        let event = parser.read_event().map_err(malformed)?;
        match &event {
            Event::Text(piece) => text.push_str(&piece.xml10_content()),
            Event::CData(piece) => text.push_str(&piece.xml10_content()),
            Event::GeneralRef(reference) => match reference.resolve_char_ref().map_err(malformed)? {
                Some(character) => text.push(character),
                None => text.push_str(resolve_xml_entity(reference).ok_or_else(|| {
                    format!("XML has no entity {}: write the character itself", quote(&format!("&{};", &**reference)))
                })?),
            },
            Event::Start(_) | Event::End(_) | Event::Eof => {
                has_children |= matches!(event, Event::Start(_));
                let is_layout = (has_children || is_nil) && text.trim_ascii().is_empty();
                if !is_layout && !text.is_empty() && kept.replace(&*arena.alloc_str(&text)).is_some() {
                    return Err(format!("<{name}> has text on both sides of a child element, which no field can hold"));
                }
                text.clear();
                let Event::Start(child) = &event else { break };
                members.push(element(child, parser, arena)?);
            }
            _ => {}
        }
    }

    let kind = match kept {
        None if members.is_empty() && is_nil => Kind::Null,
        _ if members.is_empty() => Kind::Text(kept.unwrap_or("")),
        _ => {
            members.extend(kept.map(|text| Node { name, raw: "", kind: Kind::Text(text) }));
            Kind::Object(gather_repeats(members.into_bump_slice(), arena))
        }
    };
    Ok(Node { name, raw: "", kind })
}

/// Makes one array of the members that share a name, where the first of them stands.
fn gather_repeats<'a>(members: &'a [Node<'a>], arena: &'a Arena) -> &'a [Node<'a>] {
    let order = arena.alloc_slice_fill_with(members.len(), |index| (members[index].name, index));
    order.sort_unstable();
    if order.array_windows().all(|[one, next]| one.0 != next.0) {
        return members;
    }
    let gather = |same: &[(&'a str, usize)]| {
        let first = members[same[0].1];
        let items = || Kind::Array(arena.alloc_slice_fill_iter(same.iter().map(|&(_, index)| members[index])));
        (same[0].1, if same.len() == 1 { first } else { Node { kind: items(), ..first } })
    };
    let mut gathered = ArenaVec::from_iter_in(order.chunk_by(|one, next| one.0 == next.0).map(gather), arena);
    gathered.sort_unstable_by_key(|(first, _)| *first);
    arena.alloc_slice_fill_iter(gathered.iter().map(|(_, node)| *node))
}
