//! Messages for Slack and Teams. Both use only elements that are not read as markup.

use serde_json::{Value, json};

use crate::notice::{Notice, cut, subject};

/// Slack refuses blocks from about 13,000 characters in all.
const SLACK_BYTES: usize = 12_000;
/// Teams takes 28 KB, which includes what it wraps around the card.
const TEAMS_BYTES: usize = 20_000;

/// A heading and the text under it.
type Part = (String, String);

pub(crate) fn slack(notices: &[Notice]) -> String {
    // Notifications show this text. It is the one place where <!channel> would mean something.
    let preview = subject(notices).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    fit(notices, SLACK_BYTES, |parts| {
        let elements = parts.iter().flat_map(|(heading, text)| {
            let heading = json!({"type": "text", "text": heading, "style": {"bold": true}});
            [
                json!({"type": "rich_text_section", "elements": [heading]}),
                json!({"type": "rich_text_preformatted", "elements": [{"type": "text", "text": text}]}),
            ]
        });
        let blocks = json!([{"type": "rich_text", "elements": Value::from_iter(elements)}]);
        json!({"text": preview, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "blocks": blocks})
    })
}

pub(crate) fn teams(notices: &[Notice]) -> String {
    fit(notices, TEAMS_BYTES, |parts| {
        let runs = parts.iter().flat_map(|(heading, text)| {
            [
                json!({"type": "TextRun", "text": heading, "weight": "Bolder"}),
                json!({"type": "TextRun", "text": text, "fontType": "Monospace"}),
            ]
        });
        let card = json!({
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.2",
            "msteams": {"width": "Full"},
            "body": Value::from_iter(runs.map(|run| json!({"type": "RichTextBlock", "inlines": [run]}))),
        });
        let kind = "application/vnd.microsoft.card.adaptive";
        json!({"type": "message", "attachments": [{"contentType": kind, "contentUrl": null, "content": card}]})
    })
}

/// A connector, which is the older kind of Teams webhook, answers 200 and tells the real status in words.
pub(crate) fn refusal_by_teams(answer: &str) -> Option<u16> {
    answer.split_once("Microsoft Teams endpoint returned HTTP error ")?.1.get(..3)?.parse().ok()
}

/// The fullest message that fits: with ever less of each detail, and at last with only a line for each alert.
fn fit(notices: &[Notice], most_bytes: usize, shape: impl Fn(&[Part]) -> Value) -> String {
    let in_full = |most| notices.iter().map(|notice| (notice.headline(), notice.body(most))).collect::<Vec<_>>();
    let as_list = |most| {
        let lines: Vec<_> = notices.iter().map(|notice| cut(&notice.headline(), most)).collect();
        vec![(format!("{} alerts", notices.len()), lines.join("\n"))]
    };
    let forms = [2500, 1000, 400, 150].into_iter().map(in_full).chain([300, 180].into_iter().map(as_list));
    let fitting = forms.map(|parts| shape(&parts).to_string()).find(|message| message.len() <= most_bytes);
    // Fifty of these fit even if JSON doubles every byte.
    fitting.unwrap_or_else(|| shape(&as_list(90)).to_string())
}
