use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread;

use dayend_notify::Notice;
use dayend_record::FaultKind::{Failed, Transient};
use dayend_record::Result;
use serde_json::{Value, json};

use crate::{AWKWARD, BODY, assert_fault, notice, saying, send_to};

const OK: &str = "202 Accepted\r\n\r\n";

/// Sends to a listener, whose address takes the place of `URL`. Gives the request's head, in lower case, and its body.
fn exchange(yaml: &str, notices: &[Notice], answer: &'static str) -> (Result<()>, String, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let yaml = yaml.replace("URL", &format!("'http://{}/hook/s3cret?sig=s3cret'", listener.local_addr().unwrap()));
    let server = thread::spawn(move || {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let lines: Vec<_> = (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let (head, mut body) = (lines.join("\n").to_lowercase(), String::new());
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        (&mut stream).take(length.parse().unwrap()).read_to_string(&mut body).unwrap();
        write!(stream.get_mut(), "HTTP/1.0 {answer}").unwrap();
        (head, body)
    });
    let result = send_to(&yaml, notices);
    let (head, body) = server.join().unwrap();
    (result, head, body)
}

fn posted(yaml: &str, notices: &[Notice]) -> Value {
    let (result, _, body) = exchange(yaml, notices, OK);
    result.unwrap();
    serde_json::from_str(&body).unwrap()
}

#[test]
fn json_holds_every_field() {
    let (result, head, body) = exchange("webhook: {url: URL, headers: {X-Key: s3cret}}", &[notice()], OK);
    result.unwrap();
    for line in
        ["post /hook/s3cret?sig=s3cret ", "x-key: s3cret", "content-type: application/json", "idempotency-key: "]
    {
        assert!(head.contains(line), "{head}");
    }
    let alert = json!({
        "id": 7, "kind": "failed", "job": "claims", "run": 42, "business_date": "2026-03-31",
        "at": "2026-04-01T03:04:05Z", "summary": "step load failed", "detail": notice().detail, "repeats": 2,
    });
    assert_eq!(body, json!({"alerts": [alert]}).to_string());
}

#[test]
fn slack_gets_text_that_is_not_markup() {
    let message = posted("slack: URL", &[saying(AWKWARD), notice()]);
    assert_eq!(message, posted("webhook: {url: URL, format: slack}", &[saying(AWKWARD), notice()]));
    assert!(message["text"].as_str().unwrap().starts_with("[Dayend] 2 alerts: claims: &lt;!channel&gt; "));
    assert_eq!(message["blocks"][0]["type"], "rich_text");
    let elements = message["blocks"][0]["elements"].as_array().unwrap();
    assert!(elements.iter().all(|element| element["elements"][0]["type"] == "text"));
    assert_eq!(elements[3], json!({"type": "rich_text_preformatted", "elements": [{"type": "text", "text": BODY}]}));
}

#[test]
fn teams_gets_a_card_without_markdown() {
    let message = posted("teams: URL", &[saying(AWKWARD), notice()]);
    let attachment = &message["attachments"][0];
    assert_eq!(message["type"], "message");
    assert_eq!(attachment["contentType"], "application/vnd.microsoft.card.adaptive");
    let blocks = attachment["content"]["body"].as_array().unwrap();
    assert!(blocks.iter().all(|block| block["type"] == "RichTextBlock" && block["inlines"][0]["type"] == "TextRun"));
    assert_eq!(blocks[3]["inlines"][0]["text"], BODY);
}

#[test]
fn a_chat_message_fits_and_names_every_job() {
    for (yaml, most) in [("slack: URL", 12_000), ("teams: URL", 20_000)] {
        for (count, filler) in [(1, "語"), (8, "x"), (50, "語"), (50, "\""), (50, "&"), (50, "\u{1}")] {
            let one = |number| Notice { job: Some(format!("job-{number}-")), ..saying(&filler.repeat(3000)) };
            let message = posted(yaml, &(0..count).map(one).collect::<Vec<_>>()).to_string();
            assert!(message.len() <= most, "{yaml}, {count} of {filler}: {}", message.len());
            assert!((0..count).all(|number| message.contains(&format!("job-{number}-"))));
        }
    }
}

#[test]
fn a_refusal_shows_nothing_of_the_request() {
    for (answer, kind, words) in [
        ("404 Not Found\r\n\r\nno_service", Failed, "status 404 (no_service)"),
        ("404 Not Found\r\n\r\nCannot POST /hook/s3cret", Failed, "status 404"),
        ("429 Too Many Requests\r\n\r\n", Transient, "status 429"),
        ("429 Too Many Requests\r\nRetry-After: 30\r\n\r\n", Transient, "status 429"),
        ("200 OK\r\n\r\nFailed: Microsoft Teams endpoint returned HTTP error 429 with s3cret", Transient, "status 429"),
        ("200 OK\r\n\r\nFailed: Microsoft Teams endpoint returned HTTP error 413 with s3cret", Failed, "status 413"),
        ("302 Found\r\nLocation: /hook/s3cret/\r\n\r\n", Transient, "302 redirect"),
        ("", Transient, "POST http://127.0.0.1"),
    ] {
        assert_fault(exchange("webhook: URL", &[notice()], answer).0, kind, words);
    }
}
