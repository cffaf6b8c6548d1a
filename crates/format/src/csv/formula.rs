//! Keeping a spreadsheet from running text as a formula.

/// Whether `text` gets an apostrophe in front. Text that already looks guarded gets one more, so that the guard can
/// be undone exactly.
#[inline]
pub(super) fn needs_guard(text: &[u8]) -> bool {
    let apostrophes = text.iter().take_while(|&&byte| byte == b'\'').count();
    match &text[apostrophes..] {
        [b'=' | b'@' | b'\t' | b'\r', ..] => true,
        [b'+' | b'-', rest @ ..] => !is_number(rest),
        _ => false,
    }
}

fn is_number(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit) && text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b','))
}

pub(super) fn unguard(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| needs_guard(rest.as_bytes())).unwrap_or(text)
}
