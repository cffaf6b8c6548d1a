use std::collections::HashMap;
use std::path::Path;

use dayend_validate::JsonSchema;
use dayend_yaml::Document;

use crate::support::Site;

struct Schemas(HashMap<&'static str, JsonSchema>);

impl Schemas {
    fn printed() -> Schemas {
        let site = Site::new();
        let compile = |kind| {
            let text = site.dayend(&format!("schema {kind}"), 0).out;
            (kind, JsonSchema::compile("schema.json", &mut |_| Ok(text.clone())).unwrap())
        };
        Schemas(["project", "job", "route", "rules", "calendar", "test"].map(compile).into())
    }

    fn complaint(&self, kind: &str, yaml: &str) -> Option<String> {
        let json = Document::parse(kind, yaml).0.unwrap().root.to_json();
        self.0[kind].validate(&json).err().map(|problem| problem.reason)
    }
}

fn place_of(kind: &str) -> String {
    match kind {
        "project" => "dayend.yaml".to_owned(),
        "rules" => "rules/it.yaml".to_owned(),
        _ => format!("{kind}s/it.yaml"),
    }
}

#[test]
fn every_file_of_the_examples_the_demo_and_the_starter_is_valid() {
    let (site, schemas) = (Site::new(), Schemas::printed());
    site.dayend("demo", 0);
    site.dayend("init new", 0);
    let root = env!("CARGO_MANIFEST_DIR");
    let found = site.shell(&format!("find \"$PWD\" '{root}/examples' '{root}/tests/browser/scene'/*/ -name '*.yaml'"));
    let paths: Vec<&Path> = found.out.lines().map(Path::new).collect();
    assert!(paths.len() > 30, "{found:?}");
    for path in paths {
        let kind = match path.parent().unwrap().file_name().unwrap().to_str().unwrap() {
            _ if path.ends_with("dayend.yaml") => "project",
            "rules" => "rules",
            folder => folder.trim_end_matches('s'),
        };
        assert_eq!(schemas.complaint(kind, &std::fs::read_to_string(path).unwrap()), None, "{}", path.display());
    }
}

#[test]
fn a_schema_agrees_with_check() {
    let copy = |more: &str| format!("steps: {{a: {{read: {{file: a.csv}}, write: {{file: b.csv}}, {more}}}}}");
    let sound = [
        ("project", String::new()),
        ("project", "alerts: {ops: {on: failure, slack: 'https://localhost/x'}}\nresources: {db: 1_000}".into()),
        ("project", "topics: {'a.#': {retain: 90}}\nkubernetes: {pull_policy: IfNotPresent}".into()),
        ("job", copy("map: {a: 1, b: true, c: null, d: 1.5}, retry: 3, checkpoint: none, rejects: {limit: 2%}")),
        ("job", copy("retry: {times: 2, backoff: 1.5}, checkpoint: {seconds: 0.5}, repeatable: yes")),
        (
            "job",
            "steps: {a: {read: {file: [a, b], csv: }, write: [{file: b.json, json: {layout: {a: {b: c}}}}]}}".into(),
        ),
        ("job", "params: {n: integer, f: {type: path, default: 7}}\nsteps: {a: {run: [echo, '${n}', 1]}}".into()),
        ("job", "steps: {a: {wait: 5m}, b: {http: {url: '${env.URL}', method: post, json: {a: [1, null]}}}}".into()),
        ("job", "schedule: {at: '02:30', business_day: -1}\nsteps: {a: {run: true}}".into()),
        ("calendar", "holidays: [2027-01-01, {date: 2027-07-01, name: Canada Day}]\nrules: {month: 7, day: 1}".into()),
        ("route", "from: {topic: a}\nto: {soap: {url: 'http://localhost/x', version: 1.2}}".into()),
        ("rules", "lookup: {a: {file: a.csv, csv: {decimal: ',', fields: {id: integer}}, key: {id: id}}}".into()),
    ];
    let mistaken = [
        ("project", "connection: {}".to_owned()),
        ("project", "resources: {db: many}".into()),
        ("project", "alerts: {ops: {slack: {uri: x}}}".into()),
        ("job", "description: no steps".into()),
        ("job", "steps: [a]".into()),
        ("job", copy("fliter: a")),
        ("job", copy("filter: [a]")),
        ("job", copy("retry: {time: 3}")),
        ("job", copy("retry: often")),
        ("job", copy("rate: '${n}'")),
        ("job", copy("checkpoint: {records: 1, seconds: 1}")),
        ("job", copy("duplicates: allow")),
        ("job", copy("pace: maybe")),
        ("job", "steps: {a: {read: {file: a.csv, csv: {fields: {a: {typ: date}}}}, write: {file: b.csv}}}".into()),
        ("job", "steps: {a: {read: {file: a.csv}, write: [{file: b.csv, colums: a}]}}".into()),
        ("calendar", "holidays: [{day: 2027-01-01}]".into()),
        ("route", "to: {topic: a}".into()),
        ("route", "from: {topic: a}\nto: {soap: {url: 'http://localhost/x', version: 2}}".into()),
        ("rules", "map: [a]".into()),
    ];
    let schemas = Schemas::printed();
    for (cases, exit_code) in [(&sound[..], 0), (&mistaken[..], 2)] {
        for (kind, yaml) in cases {
            let complaint = schemas.complaint(kind, yaml);
            assert_eq!(complaint.is_some(), exit_code == 2, "{yaml}\n{complaint:?}");
            Site::new().write(&place_of(kind), yaml).dayend("check", exit_code);
        }
    }
    assert!(schemas.complaint("test", "job: a\ninput: a.csv\nexpect: {filtered: 1}").is_none());
    assert!(schemas.complaint("test", "job: a\ninput: a.csv\nexpect: {filterd: 1}").is_some());
}
