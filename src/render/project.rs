//! A new project, a test case's result, and what a change moves.

use std::path::Path;

use dayend_app::{CaseResult, CaseState, Difference, Initialized, PlanChanges, SCHEMA_FOLDER};

use super::lists::{listed, slot_time};
use super::printable;

/// For one case. `--json` has them all.
const MOST_DIFFERENCES: usize = 20;

/// `here` is the caller's folder.
pub fn initialized(
    Initialized { folder, is_new, written, kept, editor_settings }: &Initialized,
    here: &Path,
) -> String {
    let mut lines = vec![format!("wrote {SCHEMA_FOLDER}/, by which editors complete and check the files")];
    lines.extend(written.iter().filter(|name| !name.starts_with(SCHEMA_FOLDER)).map(|name| format!("wrote {name}")));
    lines.extend(kept.iter().filter(|_| *is_new).map(|name| format!("kept your {name}")));
    lines.extend(editor_settings.iter().map(|it| format!("\nFor VS Code, add this to .vscode/settings.json:\n{it:#}")));
    if *is_new {
        let path = folder.strip_prefix(here).unwrap_or(folder).display().to_string();
        let go_there = if path.is_empty() { path } else { format!("\n  cd '{}'", path.replace('\'', r"'\''")) };
        lines.push(format!("\nTry next:{go_there}\n  dayend check\n  dayend test\n  dayend run load-orders"));
    }
    lines.join("\n")
}

pub fn case_result(CaseResult { test, state, differences, mistakes }: &CaseResult) -> String {
    let word = match state {
        CaseState::Passed => "passed",
        CaseState::Failed => "FAILED",
        CaseState::Broken => "BROKEN",
    };
    let mut lines = vec![format!("{word}  {test}")];
    lines.extend(differences.iter().take(MOST_DIFFERENCES).map(difference));
    if differences.len() > MOST_DIFFERENCES {
        lines.push(format!("  and {} more, which --json lists", differences.len() - MOST_DIFFERENCES));
    }
    lines.extend(mistakes.iter().map(|mistake| format!("{mistake}\n")));
    printable(&lines.join("\n"))
}

fn difference(Difference { file, line, about, output, record, field, expected, found }: &Difference) -> String {
    let noun = if *about == "rejects" { "input record" } else { "record" };
    let parts =
        [output.as_ref().map(|it| format!("output {it}")), record.map(|it| format!("{noun} {it}")), field.clone()];
    let place = parts.into_iter().flatten().reduce(|all, part| format!("{all}, {part}")).unwrap_or(about.to_string());
    format!(
        "  {file}:{line}: {place}\n    expected  {expected}\n    found     {}",
        found.replace('\n', "\n              ")
    )
}

pub fn plan_changes(PlanChanges { period: [from, to], items, .. }: &PlanChanges) -> String {
    let time = |at: &Option<String>| at.as_deref().map(slot_time).unwrap_or_default();
    listed(items, &format!("slots change from {from} to {to}"), ["business date", "job", "change", "was", "at"], |it| {
        [it.business_date.to_string(), it.job.clone(), it.change.to_owned(), time(&it.was), time(&it.at)]
    })
}
