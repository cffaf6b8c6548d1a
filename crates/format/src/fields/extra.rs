//! Rows that people add to a table, and that are none of its records: units under the header, and totals at the end.

use schemars::JsonSchema;
use serde::Deserialize;

use super::number::Number;

/// What to make of a row that looks like one of them. Unless this says, it is not loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExtraRows {
    Skip,
    Keep,
}

/// Whether a row has a label such as `Total`, and after it only numbers.
pub fn looks_like_totals<'c>(cells: impl Iterator<Item = &'c str>) -> bool {
    const LABELS: [&str; 6] = ["total", "totals", "grand total", "sum", "summe", "gesamt"];
    let is_label = |cell: &str| LABELS.iter().any(|label| label.eq_ignore_ascii_case(cell.trim_end_matches(':')));
    let mut filled = cells.map(str::trim).filter(|cell| !cell.is_empty()).peekable();
    filled.next().is_some_and(is_label)
        && filled.peek().is_some()
        && filled.all(|cell| Number::scan(cell, None).is_some())
}

/// Why the last row is a reject. `key` is the format's, as in `read.csv`.
pub fn totals_reason(key: &str) -> String {
    format!("expected a record, found a row of totals: {}", advice(key))
}

pub(super) fn advice(key: &str) -> String {
    format!("set `{key}.extra_rows` to `skip` to leave it out, or to `keep` if it is a record")
}
