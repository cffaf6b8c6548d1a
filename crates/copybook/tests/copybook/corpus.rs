//! Public files, and the values and lengths that their sources published.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Arc;

use dayend_record::{Decimal, names};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use crate::diagnosis::findings;
use crate::support::*;

/// Where we differ from a source: the case, the field, what we give instead, and why.
const EXCEPTIONS: &[(&str, &str, &str, &str)] = &[
    ("carddemo-account", "ACCT-ADDR-ZIP", "1 x \"ZEROAPR\"", TWINS),
    ("carddemo-disclosure-groups", "DIS-INT-RATE", "1 x 15.00", TWINS),
    (
        "cobrix-display-numbers",
        "WS-AMOUNT-FRACTION",
        "1 x null",
        "spaces are no number by IBM's NUMERIC test, so not 0.00",
    ),
    ("cobrix-display-numbers", "WS-AMOUNT-FRACTION", "1 x a reject", NOT_DIGITS),
    ("cobrix-display-numbers", "WS-AMOUNT-NUMERIC", "1 x a reject", NOT_DIGITS),
    ("cobrix-display-numbers", "WS-DATE-NUM", "1 x a reject", NOT_DIGITS),
    ("cobrix-seven-segments", "FLOOR", "35 x a reject", NOT_DIGITS),
    ("cobrix-seven-segments", "ROOM-NUMBER", "12 x a reject", NOT_DIGITS),
    ("cobrix-ibm-float", "F", "10 x 322.9365234375", "43142EFC is hex 0.142EFC times 16 cubed"),
    ("cobrix-length-field", "TAXPAYER-STR", "13 x null", OTHER_VIEW),
    ("cobrix-rdw-be-exclusive", "TAXPAYER-STR", "13 x null", OTHER_VIEW),
    ("cobrix-rdw-le-inclusive", "TAXPAYER-STR", "13 x null", OTHER_VIEW),
    ("cobrix-odo-padded", "ACCOUNT-TYPE-X", "10 x null", OTHER_VIEW),
    ("cobrix-odo-padded", "COMPANY-ID-STR", "10 x null", OTHER_VIEW),
];
const TWINS: &str = "the published value is from an ASCII copy that differs from the EBCDIC file";
const NOT_DIGITS: &str = "each byte of a zoned number is F0 to F9, but for the sign; these have letters or low-values";
const OTHER_VIEW: &str = "REDEFINES converts nothing, so a text view of packed or binary bytes is not text";

/// Each value's JSON text, by its path.
fn flatten(path: String, raw: &RawValue, out: &mut BTreeMap<String, String>) {
    if let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(raw.get()) {
        members.iter().for_each(|(name, member)| flatten(format!("{path}.{}", names::fold(name)), member, out));
    } else if let Ok(elements) = serde_json::from_str::<Vec<&RawValue>>(raw.get()) {
        out.insert(format!("{path}.length"), elements.len().to_string());
        elements.iter().enumerate().for_each(|(index, element)| flatten(format!("{path}.{index}"), element, out));
    } else {
        out.insert(path, raw.get().into());
    }
}

fn values(line: &str) -> BTreeMap<String, String> {
    let mut out = BTreeMap::new();
    flatten(String::new(), serde_json::from_str(line).unwrap(), &mut out);
    out
}

fn options_for(case: &Json) -> Json {
    let framing = &case["framing"];
    let mut given =
        json!({"encoding": case["code_page"], "framing": framing["kind"].as_str().unwrap().replace("odo", "none")});
    for key in ["rdw", "bdw", "skip_start", "skip_end"].into_iter().filter(|key| !framing[key].is_null()) {
        given[key] = framing[key].clone();
    }
    if framing["kind"] == "length_field" {
        given["length_field"] = json!({"field": framing["field"], "add": framing["add"]});
    }
    if case["float_format"] == "ieee754-be" {
        given["floats"] = "ieee".into();
    }
    if let Some(map) = case["record_types"]["map"].as_object() {
        let values: serde_json::Map<_, _> = map.iter().map(|(hex, name)| (format!("x'{hex}'"), name.clone())).collect();
        given["record_types"] = json!({"field": case["record_types"]["field"], "values": values});
    }
    given
}

fn agree(case: &Json, path: &str, ours: &str, theirs: &str) -> bool {
    if let (Ok(ours), Ok(theirs)) = (serde_json::from_str::<String>(ours), serde_json::from_str::<String>(theirs)) {
        let padding = [' ', '\0'];
        if case["ignore_control_chars"] == true {
            let padded = ours.chars().chain(std::iter::repeat('\0'));
            return ours.chars().count() <= theirs.chars().count()
                && padded.zip(theirs.chars()).all(|(ours, theirs)| ours == theirs || ours.is_control());
        }
        return theirs == if case["trim"] == "both" { ours.trim_matches(padding) } else { &ours };
    }
    if path == ".float01" {
        return ours.parse::<f32>() == theirs.parse::<f32>();
    }
    ours == theirs || ours.parse::<Decimal>().is_ok_and(|ours| Ok(ours) == theirs.parse())
}

#[test]
#[ignore = "needs DAYEND_CORPUS"]
fn every_case_gives_its_published_values() {
    let mut differences = BTreeSet::new();
    for folder in fs::read_dir(dayend_testkit::corpus().join("mainframe")).unwrap() {
        let folder = folder.unwrap().path();
        let text = |name| fs::read_to_string(folder.join(name)).unwrap();
        let (case, data): (Json, _) =
            (serde_json::from_str(&text("case.json")).unwrap(), fs::read(folder.join("data.bin")).unwrap());
        let (name, copybook, given) = (case["name"].as_str().unwrap(), text("layout.cpy"), options_for(&case));
        let rows = read(&copybook, &given, &data).unwrap_or_else(|fault| panic!("{name}: {fault}"));
        assert_eq!(rows.len(), case["records"], "{name}");
        let mut found: BTreeMap<(String, bool), (usize, String)> = BTreeMap::new();
        for (row, published) in rows.iter().zip(text("expected.jsonl").lines()) {
            let (ours, mut differing) = (values(&row.json), BTreeMap::new());
            for (path, theirs) in values(published) {
                let ours = ours.get(&path).map_or("null", String::as_str);
                if !agree(&case, &path, ours, &theirs) {
                    differing.insert(path.rsplit('.').next().unwrap().to_string(), ours);
                }
            }
            differing.extend(
                row.problems.iter().map(|problem| (names::fold(problem.field.as_deref().unwrap_or("")), "a reject")),
            );
            differing
                .into_iter()
                .for_each(|(field, ours)| found.entry((field, ours == "a reject")).or_insert((0, ours.into())).0 += 1);
        }
        differences
            .extend(found.into_iter().map(|((field, _), (count, first))| format!("{name} {field}: {count} x {first}")));
        if rows.iter().all(|row| row.problems.is_empty()) {
            assert_eq!(findings(&copybook, &given, &data), [""; 0], "{name}");
        }
        if let Some(length) =
            case["framing"]["length"].as_u64().filter(|_| rows.len() >= 10 && given["skip_end"].is_null())
        {
            let guessed = dayend_copybook::guess(Arc::new(data.clone())).join("; ");
            assert!(guessed.contains(&format!("fixed at {length} bytes")), "{name}: {guessed}");
        }
        if given["framing"] != "fixed" {
            assert!(survey(&copybook, &json!({"record_types": given["record_types"]}), &data).is_err(), "{name}");
        }
    }
    let listed = EXCEPTIONS.iter().map(|(case, field, ours, _why)| format!("{case} {}: {ours}", names::fold(field)));
    assert_eq!(differences, listed.collect());
}

#[test]
#[ignore = "needs DAYEND_CORPUS"]
fn every_copybook_has_its_published_length() {
    let folder = dayend_testkit::corpus().join("copybooks");
    for line in fs::read_to_string(folder.join("lengths.tsv")).unwrap().lines().skip(1) {
        let columns: Vec<&str> = line.split('\t').collect();
        let lines = table(&fs::read_to_string(folder.join(columns[0])).unwrap())
            .unwrap_or_else(|fault| panic!("{line}: {fault}"));
        assert_eq!(lines[0].length.to_string(), columns[1], "{line}");
    }
}
