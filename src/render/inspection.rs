use dayend_app::Inspection;
use dayend_record::{Value, thousands};
use serde_json::value::RawValue;
use serde_json::{Map, json};

use super::{printable, table, words};

/// Of a bad record's bytes.
const BYTES_SHOWN: usize = 64;

pub fn inspection(file: &str, found: &Inspection) -> String {
    let bad = if found.bad_records > 0 { format!(", {} bad", thousands(found.bad_records)) } else { String::new() };
    let mut facts = vec![
        ("size".to_owned(), format!("{} bytes", thousands(found.size))),
        ("format".to_owned(), found.format.unwrap_or("unknown").to_owned()),
    ];
    facts.extend(found.settled.iter().cloned());
    facts.extend(
        (found.records > 0 || found.format.is_some() && found.fault.is_none())
            .then(|| ("records".to_owned(), format!("{}{bad}", thousands(found.records)))),
    );
    facts.extend(
        found
            .record_types
            .iter()
            .filter(|_| found.records > 0)
            .map(|(name, count)| (format!("  {name}"), thousands(*count))),
    );
    let mut parts = vec![format!(
        "{file}\n{}",
        table(&facts.into_iter().map(|(label, value)| vec![format!("  {label}"), value]).collect::<Vec<_>>(), 0..0)
    )];

    if !found.copybook.is_empty() {
        let mut rows = vec![words(&["item", "offset", "length", "picture", "type", ""])];
        rows.extend(found.copybook.iter().map(|line| {
            let (item, ty) = (
                format!("{}{:02} {}", "  ".repeat(line.depth), line.level, line.name),
                line.ty.as_ref().map(ToString::to_string),
            );
            vec![
                item,
                line.offset.to_string(),
                line.length.to_string(),
                line.picture.clone(),
                ty.unwrap_or_default(),
                line.note.clone(),
            ]
        }));
        parts.push(table(&rows, 1..3));
    } else if !found.schema.is_empty() {
        let fields = found.schema.leaves().into_iter().map(|leaf| vec![leaf.name, leaf.ty.to_string()]);
        parts.push(table(&std::iter::once(words(&["field", "type"])).chain(fields).collect::<Vec<_>>(), 0..0));
    }
    parts.extend(
        (!found.first_records.is_empty()).then(|| format!("First records:\n{}", found.first_records.join("\n"))),
    );
    parts.extend(found.first_reject.as_ref().map(|reject| {
        let shown = &reject.raw[..reject.raw.len().min(BYTES_SHOWN)];
        let text = str::from_utf8(shown).ok().filter(|_| found.copybook.is_empty());
        let bytes = text
            .map_or_else(|| Value::Bytes(shown).to_string().replace("\\x", "hex "), |text| text.trim_end().to_owned());
        format!("First bad record: {reject}\n  it begins: {bytes}")
    }));
    parts.extend(found.fault.as_ref().map(|fault| format!("Fault: {fault}")));
    let told = parts.join("\n");
    let findings: Vec<&str> =
        found.findings.iter().map(String::as_str).filter(|finding| !told.contains(finding)).collect();
    parts.extend((!findings.is_empty()).then(|| format!("Findings:\n  {}", findings.join("\n  "))));
    parts.extend(
        found
            .format
            .is_none()
            .then(|| "Give its layout with --copybook FILE, or name its format, as with --set read.csv={}".to_owned()),
    );
    printable(&parts.join("\n\n"))
}

#[derive(serde::Serialize)]
pub struct InspectionData {
    #[serde(flatten)]
    facts: serde_json::Value,
    /// As their text, so that no decimal passes through a float.
    first_records: Vec<Box<RawValue>>,
}

pub fn inspection_data(file: &str, found: &Inspection) -> InspectionData {
    let layout = found.copybook.iter().map(|line| {
        let ty = line.ty.as_ref().map(ToString::to_string);
        json!({
            "level": line.level, "name": line.name, "offset": line.offset, "length": line.length,
            "picture": line.picture, "type": ty, "note": line.note,
        })
    });
    let settled: Map<_, _> = found.settled.iter().map(|(label, value)| (label.clone(), json!(value))).collect();
    let types: Map<_, _> = found.record_types.iter().map(|(name, count)| (name.clone(), json!(count))).collect();
    let fields: Vec<_> =
        found.schema.leaves().iter().map(|leaf| json!({"name": leaf.name, "type": leaf.ty.to_string()})).collect();
    let first_reject = found.first_reject.as_ref().map(|reject| {
        let (origin, problem) = (&reject.origin, &reject.problem);
        json!({"record": origin.record, "offset": origin.offset, "field": problem.field, "reason": problem.reason})
    });
    let facts = json!({
        "file": file,
        "size": found.size,
        "format": found.format,
        "settled": settled,
        "layout": layout.collect::<Vec<_>>(),
        "fields": fields,
        "records": found.records,
        "bad_records": found.bad_records,
        "record_types": types,
        "first_reject": first_reject,
        "fault": found.fault.as_ref().map(|fault| json!({"message": fault.message, "hint": fault.hint})),
        "findings": found.findings,
    });
    InspectionData {
        facts,
        first_records: found
            .first_records
            .iter()
            .filter_map(|record| RawValue::from_string(record.clone()).ok())
            .collect(),
    }
}
