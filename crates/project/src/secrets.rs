//! Secrets that people write out in their files. The store gets a text without them, and the file gives them back.

use std::collections::HashMap;
use std::path::Path;

use dayend_command::names_a_secret;
use dayend_port::url::without_passwords;
use dayend_yaml::{Document, Node};

use crate::Phase;

/// Stands for a secret in a text as the store has it. It reads as a URL, and as a plain word anywhere in YAML.
pub const NOT_STORED: &str = "https://not-stored.invalid/";

const SHORTEST: usize = 8;

/// `secrets` may also be expressions and short words, which stay.
pub(crate) fn conceal(text: &str, mut secrets: Vec<&str>) -> String {
    secrets.retain(|secret| secret.len() >= SHORTEST && !secret.contains("${"));
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    without_passwords(&secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, NOT_STORED)))
}

pub(crate) fn in_query(url: &str) -> impl Iterator<Item = (&str, &str)> {
    url.split_once('?').into_iter().flat_map(|(_, query)| query.split('&')).filter_map(|pair| pair.split_once('='))
}

pub(crate) fn is_written_secret((name, value): &(&str, &str)) -> bool {
    (names_a_secret(name) || name.eq_ignore_ascii_case("authorization"))
        && value.len() >= SHORTEST
        && !value.contains("${")
}

fn entries(node: Option<&Node>) -> impl Iterator<Item = (&str, &Node)> {
    node.into_iter().flat_map(Node::members)
}

/// Without what its steps' variables, headers and queries hold under the name of a secret.
pub(crate) fn conceal_job(text: &str) -> String {
    let document = ["env", "http"].iter().any(|key| text.contains(key)).then(|| Document::parse("", text).0).flatten();
    let phases =
        [Phase::Main, Phase::OnFailure, Phase::Finally].map(|phase| document.as_ref()?.root.get(&[phase.key()]));
    let mut named: Vec<(&str, &str)> = Vec::new();
    for (_, step) in phases.into_iter().flat_map(entries) {
        let values = [&["env"][..], &["http", "headers"], &["http", "query"]].map(|keys| step.get(keys));
        let values = values.into_iter().flat_map(entries);
        named.extend(values.filter_map(|(name, value)| Some((name, value.as_text()?))));
        let url = step.get(&["http", "url"]).and_then(Node::as_text);
        named.extend(url.into_iter().flat_map(in_query));
    }
    named.retain(is_written_secret);
    conceal(text, named.into_iter().map(|(_, value)| value).collect())
}

/// A stored text, with each line that had a secret taken out as it stands in `file` now.
pub fn restore_secrets(stored: &str, file: &Path, conceal: &dyn Fn(&str) -> String) -> String {
    let written = std::fs::read_to_string(file).unwrap_or_default();
    let concealed = conceal(&written);
    if concealed == stored {
        return written;
    }
    // Lines that differ in their secrets alone cannot be told apart, so neither is restored.
    let mut lines: HashMap<&str, &str> = HashMap::new();
    for (shown, whole) in concealed.split_inclusive('\n').zip(written.split_inclusive('\n')) {
        lines.entry(shown).and_modify(|known| *known = if *known == whole { whole } else { shown }).or_insert(whole);
    }
    stored.split_inclusive('\n').map(|line| lines.get(line).copied().unwrap_or(line)).collect()
}
