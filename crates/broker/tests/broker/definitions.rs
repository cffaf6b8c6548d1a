use dayend_project::{Project, Route};

#[test]
fn each_mistake_is_found_at_its_line() {
    let topic = "from: {topic: a}\n";
    for (text, line, expected) in [
        ("from: {topic: 'a..b'}\nto: {topic: b}".to_owned(), 1, "legacy.*.updated"),
        ("to: {topic: b}\nfrom: {}".to_owned(), 2, "one source"),
        ("to: {topic: b}\nfrom: {topic: a, when: 'n >'}".to_owned(), 2, "n >"),
        ("from:\n  jms: {url: 'amqp://h', queue: q, user: u, password: pw}".to_owned(), 2, "secret cannot be written"),
        ("from:\n  dayend: {url: 'https://h', topic: a, token: '${env.T'}".to_owned(), 2, "no closing"),
        ("from:\n  capture: {db: nowhere, table: t}".to_owned(), 2, "unknown connection"),
        (format!("{topic}to: {{http: {{url: 'http://h', headers: {{Authorization: Bearer abcdef}}}}}}"), 2, "a secret"),
        (format!("{topic}to: {{http: {{url: 'http://h/?token=abcdefgh'}}}}"), 2, "a secret"),
        (topic.to_owned(), 1, "delivers nowhere"),
        (format!("{topic}to: {{topic: b, job: c}}"), 2, "one place"),
        (format!("{topic}to: {{topic: 'b.*'}}"), 2, "a topic such as"),
        (format!("{topic}to:\n- topic: b\n- reply: true"), 4, "jms or amqp"),
        (format!("{topic}to:\n  topic: b\n  remember: {{map: m, key: k, value: v}}"), 4, "needs a reply"),
        (format!("{topic}to: {{file: out/, mode: append}}"), 2, "only `mode` of a file"),
        (format!("{topic}rules: absent\nto: {{topic: b}}"), 2, "absent.yaml"),
        (format!("{topic}read: {{json: {{fields: {{n: integer}}}}}}\nfilter: n + 1\nto: {{topic: b}}"), 3, "integer"),
        (format!("{topic}to: {{topic: b}}\nbacklog: {{limit: 0}}"), 3, "1 or more"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("r.yaml");
        std::fs::write(&path, &text).unwrap();
        let (route, mut mistakes) = Route::open(&Project { folder: folder.path().into() }.surroundings().0, &path);
        if let Some(route) = route.filter(|_| mistakes.is_empty()) {
            mistakes = dayend_broker::check(&route);
        }
        assert!(
            matches!(&mistakes[..], [it] if it.line == line && it.to_string().contains(expected)),
            "{text}: {mistakes:?}"
        );
    }
}
