use dayend_http::{Options, escape_for_url};

use crate::server::{Server, reply};
use crate::{assert_like, options, read, send, send_in};

fn filled(mut options: Options, value: &str) -> Options {
    for (keys, text) in options.texts_mut() {
        *text = text.replace("${v}", &if keys == ["url"] { escape_for_url(value) } else { value.to_owned() });
    }
    options
}

#[test]
fn a_request_says_what_its_options_do() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("claims.csv"), "a,b\n").unwrap();
    for (path, more, start, part) in [
        ("", "", "GET / HTTP", "idempotency-key: key-1\n"),
        ("/${v}?a=1", "query: {b: '${v}'}", "GET /%22%2F%26%20%C3%A9?a=1&b=%22%2F%26%20%C3%A9 HTTP", ""),
        ("", "method: post", "POST /", "content-length: 0\n"),
        ("", "method: DELETE\nheaders: {Idempotency-Key: mine}", "DELETE /", "idempotency-key: mine\n"),
        ("", "method: PUT\nbody_file: claims.csv", "PUT /", "\n\na,b\n"),
        ("", "body: <a/>\nheaders: {Content-Type: text/xml}", "POST /", "content-type: text/xml\n"),
        ("", "json: {}", "POST /", "content-type: application/json\n"),
        (
            "",
            "json: {a: '${v}', b: [1, '2', 007, true, null], c: {$number: 1.10}, d: {$text: 1.10}}",
            "POST /",
            r#"{"a":"\"/& é","b":[1,"2","007",true,null],"c":1.10,"d":"1.10"}"#,
        ),
    ] {
        let server = Server::start(&[&reply(200, "")]);
        let options = filled(options(&format!("{}{path}", server.url), more), "\"/& é");
        assert_eq!(options.is_safe_to_repeat(), start.starts_with("GET"));
        assert_eq!(send_in(folder.path(), &options, &server.stop), "ok 200: ");
        assert_like(&server.requests()[0], start, part);
        assert_eq!(server.requests()[0].matches("idempotency-key").count(), 1);
    }
}

#[test]
fn a_value_that_would_not_stay_a_value_sends_nothing() {
    let server = Server::start(&[&reply(200, "")]);
    for (path, more, value, expected) in [
        ("", "headers: {X-Note: '${v}'}", "SESAME\r\nX-Other: 1", "line break"),
        ("/orders/${v}/lines", "", "..", "as a part of its path"),
        ("", "json: {n: {$number: '${v}'}}", "1, \"SESAME\": 2", "expected a number"),
        ("", "body_file: '${v}'", "missing", "cannot read"),
        ("", "method: POST\nsave_to: '${v}'", ".", "cannot write"),
    ] {
        let outcome = send(&filled(options(&format!("{}{path}", server.url), more), value));
        assert!(outcome.contains(expected) && !outcome.contains("SESAME") && !outcome.contains("doubt"), "{outcome}");
    }
    assert_eq!(server.requests(), [""; 0]);
}

#[test]
fn credentials_are_sent_and_never_shown() {
    let server = Server::start(&[&reply(401, "p@ss1 YW5uOnBAc3Mx key-of-mine SESAME key-1")]);
    let url = server.url.replace("//", "//ann:p%40ss1@");
    assert_eq!(send(&options(&url, "headers: {X-Api-Key: key-of-mine}")), "not ok 401: *** *** *** *** key-1");
    assert_like(&server.requests()[0], "GET / ", "authorization: Basic YW5uOnBAc3Mx\n");
}

#[test]
fn check_reports_every_mistake_with_its_key() {
    for (url, more, keys) in [
        ("${base}/a", "json: {a: 1}", &[][..]),
        ("host/a", "ok: [20]\ntimeout: 0", &["url", "ok", "timeout"]),
        ("http://", "body: a\njson: {}", &["url", "json"]),
        ("${base}", "method: GET\nbody: a", &["body"]),
        ("${base}", "body: '<a>${v}</a>'", &["body"]),
        ("${base}", "headers: {'a b': c, Content-Length: 1}", &["headers.a b", "headers.Content-Length"]),
    ] {
        assert_eq!(options(url, more).check().iter().map(|fault| fault.keys.join(".")).collect::<Vec<_>>(), keys);
    }
    assert!(read("url: a\njson: {amount: 12.50}").unwrap_err().contains("{$number: 12.50}"));
    assert!(read("url: a\njson: {$number: 1, b: 2}").unwrap_err().contains("only key"));
}
