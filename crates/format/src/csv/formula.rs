//! Keeping a spreadsheet from running text as a formula.

use dayend_record::quote;

/// Whether `text` gets an apostrophe in front. Text that already looks guarded gets one more, so that the guard can
/// be undone exactly.
#[inline]
pub(super) fn needs_guard(text: &[u8]) -> bool {
    let apostrophes = text.iter().take_while(|&&byte| byte == b'\'').count();
    match &text[apostrophes..] {
        [b'=' | b'@' | b'\t' | b'\r', ..] => true,
        [b'+' | b'-', rest @ ..] => !is_inert(rest),
        _ => false,
    }
}

/// What follows the sign of a number, a telephone number or a lone dash. It can call nothing and work nothing out.
fn is_inert(text: &[u8]) -> bool {
    text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',' | b' '))
}

#[inline]
pub(super) fn is_guarded(text: &str) -> bool {
    text.strip_prefix('\'').is_some_and(|rest| needs_guard(rest.as_bytes()))
}

pub(super) fn unguard(text: &str) -> &str {
    if is_guarded(text) { &text[1..] } else { text }
}

/// Nothing in a file tells a guard from an apostrophe that is data.
#[cold]
pub(super) fn doubt_about(text: &str) -> String {
    format!(
        "the apostrophe in {} could be data, or a guard that keeps a spreadsheet from running the rest: set \
         `read.csv.formulas` to `keep`, or to `unguard` if Dayend or another program put it there",
        quote(text)
    )
}
