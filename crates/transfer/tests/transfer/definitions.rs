use dayend_transfer::Options;
use serde_json::{Value, json};

fn options(value: Value) -> Options {
    serde_json::from_value(value).unwrap()
}

fn faults(value: Value) -> String {
    let faults = options(value).check(&|name| name == "partner");
    faults.iter().map(|fault| format!("{}: {fault}\n", fault.keys.join("."))).collect()
}

#[test]
fn mistakes_are_named_with_their_key() {
    for (value, expected) in [
        (json!({"from": "", "to": "in/"}), "from: expected a place"),
        (json!({"from": "out/", "to": "in/"}), "from: expected a file or a pattern"),
        (json!({"from": "*/a", "to": "in/"}), "from: only a file's name"),
        (json!({"from": "partnr:${file}", "to": "in/"}), "from: there is no connection named \"partnr\""),
        (json!({"from": "out/*", "to": "partner:in"}), "to: `from` is a pattern"),
        (json!({"from": "a", "to": "in/*"}), "to: a destination cannot be a pattern"),
        (json!({"from": "a", "to": "partner:a\r\nDELE b"}), "to: the path \"a\\r\\nDELE b\" holds a control"),
        (json!({"from": "a", "to": "https://host/"}), "to: expected a URL that starts with ftp://"),
        (json!({"from": "*", "to": "in/", "archive": "done"}), "archive: `from` is a pattern"),
        (json!({"from": "a", "to": "in/", "archive": "done/", "move": true}), "move: `move` deletes"),
        (json!({"from": "a", "to": "in/", "stall_seconds": 0}), "stall_seconds: expected at least 1"),
    ] {
        let found = faults(value);
        assert!(found.starts_with(expected), "{found}");
    }
    for (from, to) in [("partner:out/*.dat", "."), ("./a:b", "partner:"), ("${env.URL}", "${folder}"), ("a", "b")] {
        assert_eq!(faults(json!({"from": from, "to": to})), "");
    }
}

#[test]
fn a_bad_url_is_explained_without_its_password() {
    for (url, expected) in [
        ("ftp://ann:s3cret/x@host/", "has an @ after"),
        ("ftp://ann:a@s3cret/x@host/", "has an @ after"),
        ("ftp://ann:s3cret/", "port that is not a number"),
        ("ftp://ann:s3cret@/", "names no server"),
        ("ftp://ann:s3cret%0D%0A@host/", "control character"),
        ("ftp://host/a%0ADELE%20b", "control character"),
        ("ftp://host/?password=s3cret", "takes none"),
        ("ftps://host/?tls=off", "explicit or implicit"),
    ] {
        let found = faults(json!({"from": "a", "to": url}));
        let expected = if cfg!(feature = "ftp") { expected } else { "build it with the `ftp` feature" };
        assert!(found.contains(expected) && !found.contains("s3cret"), "{found}");
    }
}

#[test]
fn only_writing_to_a_server_is_an_upload() {
    for (to, expected) in [("partner:in/", true), ("sftp://host/", true), ("in/", false), ("file:///in/", false)] {
        let options = options(json!({"from": "partner:a", "to": to, "archive": "partner:done/"}));
        assert_eq!(options.is_upload(&|name| name == "partner"), expected, "{to}");
    }
}
