use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

use dayend_port::Stop;
use dayend_record::{Fault, FaultKind};
use dayend_sort::{Memory, Options};
use serde_json::json;

use crate::support::{World, format, parse, run_in};

#[test]
fn check_finds_every_mistake() {
    let copybook =
        "01 HEAD. 05 DAY-NO PIC 99. 01 ITEM. 05 A. 10 K PIC X. 05 B. 10 K PIC X. 05 T PIC X OCCURS 2. 05 V PIC 9.";
    let format = format(&json!({"copybook": {"path": copybook, "record_types": {"first": "head", "other": "item"}}}));
    let cases = [
        (json!({"by": ["a.k", "item.b.k desc"], "sum": ["V"], "records": ["item"]}), vec![]),
        (json!({}), vec!["by: a sort needs at least one key", ": the input has several record types"]),
        (json!({"by": ["v"], "records": ["itme"]}), vec!["records: the input has no record type `itme`"]),
        (
            json!({"by": ["k", "t", "a", "day_no", "v"], "sum": ["v", "a.k"], "records": ["item"]}),
            vec![
                "by: several fields are named `k`",
                "by: `t` is list(text), which has no order",
                "by: `a` is group",
                "by: `item` records have no field `day_no`",
                "sum: `v` is a key",
                "sum: `a.k` is text",
            ],
        ),
    ];
    for (options, expected) in cases {
        let faults = parse::<Options>(&options).check(&format.declared_schema().unwrap(), format.record_types());
        let found: Vec<String> = faults.iter().map(|fault| format!("{}: {fault}", fault.keys.join("."))).collect();
        let is_alike =
            found.len() == expected.len() && found.iter().zip(expected).all(|(all, start)| all.starts_with(start));
        assert!(is_alike, "{options}: {found:#?}");
    }
}

#[test]
fn a_budget_needs_its_unit() {
    let read = |text: &str| Memory::try_from(text.to_string()).ok().map(|memory| memory.0);
    assert_eq!(
        ["256MB", "1.5 GiB", "2048k", "256", "1KB", "MB"].map(read),
        [Some(256 << 20), Some(3 << 29), Some(2 << 20), None, None, None]
    );
}

/// A sort that spills, and takes more than one pass.
fn spill(
    work_folder: &Path,
    stop: &Stop,
    progress: &(dyn Fn(u64, f64) + Sync),
    out: &mut (dyn Write + Send),
) -> Option<Fault> {
    let file = (0..40_000).fold("k,v\n".to_string(), |file, line| file + &format!("{},x\n", line * 7919 % 40_000));
    let step = json!({"csv": {}, "sort": {"by": ["k"]}, "budget": 100_000});
    run_in(World { work_folder, stop, progress, out }, &step, &[file]).err()
}

#[test]
fn progress_rises_to_one_and_no_work_file_has_a_name() {
    let (folder, seen) = (tempfile::tempdir().unwrap(), Mutex::new(Vec::new()));
    // Where a file cannot be made without a name, it has one for an instant, so this looks once they all exist.
    let progress = |read, done| seen.lock().unwrap().push((read, done, folder.path().read_dir().unwrap().count()));
    assert_eq!(spill(folder.path(), &Stop::default(), &progress, &mut Vec::new()), None);
    let seen = seen.into_inner().unwrap();
    assert!(seen.is_sorted_by_key(|&(read, done, _)| (done, read)) && seen.last() == Some(&(40_000, 1.0, 0)));
    assert!(matches!(seen[seen.len() - 2], (_, 0.7..1.0, 0)));
}

#[test]
fn a_stop_ends_reading_and_merging() {
    for when in [0.1, 0.7] {
        let (folder, stop) = (tempfile::tempdir().unwrap(), Stop::default());
        let progress = |_, done: f64| {
            if done > when {
                stop.request();
            }
        };
        assert_eq!(spill(folder.path(), &stop, &progress, &mut Vec::new()).unwrap().kind, FaultKind::Stopped);
    }
}

#[test]
fn having_no_room_is_a_fault() {
    let folder = tempfile::tempdir().unwrap();
    let fault = spill(&folder.path().join("gone"), &Stop::default(), &|_, _| {}, &mut Vec::new()).unwrap();
    assert!(fault.message.starts_with("cannot write the sort's work file in"), "{fault}");
    let fault = spill(folder.path(), &Stop::default(), &|_, _| {}, &mut &mut [0; 50_000][..]).unwrap();
    assert_eq!(fault.kind, FaultKind::Failed);
}
