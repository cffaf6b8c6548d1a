//! `check`, and what a person is told about a wrong definition.

use crate::support::Site;

/// The job, and for each mistake its line and words from its message or hint.
#[track_caller]
fn assert_mistakes(job: &str, expected: &[(u64, &str)]) {
    let site = Site::new();
    let found = site.job("a", job).dayend("check --json", 2).json_lines();
    let told: Vec<(u64, String)> =
        found.iter().map(|it| (it["line"].as_u64().unwrap(), format!("{} {}", it["message"], it["hint"]))).collect();
    assert_eq!(told.len(), expected.len(), "{told:#?}");
    for ((line, text), (expected_line, words)) in told.iter().zip(expected) {
        assert!(line == expected_line && text.contains(words), "expected `{words}` at line {expected_line}: {told:#?}");
    }
    assert!(found.iter().all(|it| it["file"] == "jobs/a.yaml"));
}

#[test]
fn every_mistake_is_reported_at_once_with_its_line() {
    assert_mistakes(
        "params: {day: dat}
steps:
  load:
    read:
      file: a.csv
      csv: {fields: {amount: decimal(11,2), status: text}}
    write: {db: db, tabel: t}
    rejects: {limit: many}
  other:
    read: {file: a.csv, csv: {fields: {amount: integer, status: text}}}
    map:
      total: amout * 2
      late: status + 1
    filter: status <> VOID
    write: {db: nowhere, table: t, mode: upsert}
    chekpoint_: none",
        &[
            (1, "did you mean `date`"),
            (6, "put it in quotes"),
            (7, "did you mean `table`"),
            (8, "a share"),
            (12, "did you mean `amount`"),
            (13, "status::integer"),
            (14, "write 'VOID' in single quotes"),
            (15, "unknown connection `nowhere`"),
            (15, "an upsert needs a key"),
            (16, "did you mean `checkpoint`"),
        ],
    );
    assert_mistakes(
        "steps:
  load:
    read: {file: a.csv, csv: {fields: {amount: integer, status: text}}}
    map:
      total: amout * 2
      late: status + 1
    filter: status <> VOID
    write: {db: nowhere, table: t, mode: upsert}",
        &[(5, "did you mean `amount`"), (6, "text"), (7, "'VOID'"), (8, "unknown connection"), (8, "needs a key")],
    );
}

#[test]
fn the_graph_is_checked() {
    assert_mistakes(
        "steps:
  a: {after: [b], run: [x]}
  b: {run: [x]}
  c: {run: [x]}
  d: {after: [e2], run: [x]}
  e1: {after: [], when: 1 > 2, run: [x]}
  f: {after: [], when: steps.e1.rc = 0, run: [x]}
  g: {description: nothing}
  h: {run: [x], shell: y}
  i: {job: a}",
        &[
            (2, "cycle: a, b"),
            (4, "unreachable"),
            (5, "did you mean `e1`"),
            (6, "unreachable"),
            (7, "steps"),
            (8, "does nothing"),
            (9, "no meaning"),
            (10, "cycle of jobs"),
        ],
    );
}

#[test]
fn what_cannot_be_made_safe_is_refused() {
    assert_mistakes(
        "steps:
  a: {sql: {db: db, statements: ['delete from t where id = ${id}', commit, 'select :nobody']}}
  b: {read: {file: a.csv}, write: {db: db, table: t, mode: upsert, key: id}, partitions: 2}
  c: {read: {file: a.csv}, write: {db: db, table: t, mode: replace}, partitions: 2}
  d: {read: {file: a.csv}, write: [{db: db, table: t}, {file: b.csv}]}
  e: {read: {file: a.csv}, lookup: {l: {db: db, table: t, key: {id: id}}}, write: {db: db, table: t}, partitions: 2}
  f: {run: echo hello}",
        &[
            (2, ":name"),
            (2, "commits the transaction"),
            (2, "nobody"),
            (3, "order"),
            (4, "one transaction"),
            (5, "commit together"),
            (6, "order"),
            (7, "list of arguments"),
        ],
    );
}

#[test]
fn broken_yaml_gets_a_hint() {
    assert_mistakes("steps:\n  a:\n    read: {file: ${file}}\n", &[(3, "quotes")]);
    assert_mistakes("steps:\n  a: {run: [x]}\n  a: {run: [y]}\n", &[(3, "twice")]);
    assert_mistakes("", &[(1, "`steps` is missing")]);
    let laughs: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    Site::new().job("a", &format!("a0: &a0 x\n{laughs}")).dayend("check", 2).says(&["at most"]);
    Site::new().job("a", &"[".repeat(100_000)).dayend("check", 2);
}

#[test]
fn a_wrong_job_starts_nothing_and_shows_no_password() {
    let site = Site::new();
    site.job(
        "a",
        "steps:\n  first: {shell: touch started}\n  load: {read: {file: a.csv}, write: {db: \
        'postgres://u:hunter2@h/d', tabel: t}}",
    );
    let ran = site.dayend("run a", 2).says(&["jobs/a.yaml:3", "tabel: t", "did you mean `table`"]);
    assert!(!ran.err.contains("hunter2") && !site.path("started").exists(), "{ran:?}");
    site.job("b", "params: {n: integer}\nsteps: {first: {shell: touch started}}");
    site.dayend("run b", 2).says(&["n=INTEGER"]);
    site.dayend("run b n=x", 2).says(&["expected an integer"]);
    site.dayend("run b m=1", 2).says(&["did you mean `n`"]);
    site.dayend("run c", 2).says(&["no job `c`"]);
    assert_eq!(site.dayend("runs --json", 0).out, "");
}

#[test]
fn a_written_secret_is_kept_out_of_the_store_or_refused() {
    let step = |keys: &str| format!("steps: {{a: {{{keys}}}}}");
    let env = |values: &str| step(&format!("run: [echo], env: {{{values}}}"));
    let http = |keys: &str| step(&format!("http: {{url: 'http://127.0.0.1:1/{keys}}}"));
    let (job, settings) = ("jobs/a.yaml", "dayend.yaml");
    for (file, text, is_refused) in [
        (job, env("DB_PASSWORD: hush"), true),
        (job, env("API_TOKEN: 'hush''s long enough'"), true),
        (job, env("API_TOKEN: hush-and-long-enough"), false),
        (job, env("API_TOKEN: '${env.HOME}', MAX_TOKENS: 100, ASK_PASSWORD: no"), false),
        (job, http("?token=hush'"), true),
        (job, step("http: {url: 'http://localhost/users:find/ann@corp'}"), false),
        (job, step("read: {file: a.csv}, map: {url: \"'https://h/?token=' || id\"}, write: {file: b.csv}"), false),
        (job, step("transfer: {from: a.csv, to: 'sftp://u:a hush@127.0.0.1:1/in/'}"), true),
        (job, http("', headers: {Authorization: hush}"), true),
        (job, http("', query: {api_key: hush-and-long-enough}"), false),
        (job, format!("params: {{password: {{type: text, default: hush}}}}\n{}", step("run: [echo]")), true),
        (settings, "connections: {a: 'postgres://u:hush@127.0.0.1:1/d'}".to_owned(), false),
        (settings, "connections: {a: 'postgres://u:a hush@127.0.0.1:1/d'}".to_owned(), true),
        (settings, "alerts: {a: {webhook: {url: 'http://127.0.0.1:1/', headers: {X-Token: hush}}}}".to_owned(), true),
    ] {
        let site = Site::new();
        let ran = site.write(file, &text).dayend("project publish", if is_refused { 2 } else { 0 });
        assert!(ran.err.contains("write ${env.NAME}") == is_refused && !ran.err.contains("hush"), "{text}: {ran:?}");
        assert_ne!(site.shell("grep -rqs hush .dayend").code, Some(0), "{text}");
    }
}

#[test]
fn a_default_that_would_not_be_filled_in_is_refused() {
    let site = Site::new();
    site.job("a", "params: {api_token: {default: '${env.HOME}'}}\nsteps: {s: {run: [echo, '${api_token}']}}");
    site.dayend("run a", 2).says(&["would not be filled in", "in the step that needs it"]);
}

#[test]
fn a_written_secret_in_shared_rules_is_refused() {
    let site = Site::new();
    site.write("rules/tidy.yaml", "lookup: {k: {db: 'postgres://u:a hush@127.0.0.1:1/d', table: t, key: {n: n}}}");
    site.job("a", "steps: {s: {read: {file: a.csv}, rules: tidy, write: {file: b.csv}}}");
    site.dayend("project publish", 2).says(&["rules/tidy.yaml:1", "write ${env.NAME}"]);
    assert_ne!(site.shell("grep -rqs hush .dayend").code, Some(0));
}

#[test]
fn a_mistake_in_shared_rules_is_placed_in_their_file() {
    let site = Site::new();
    site.write("rules/tidy.yaml", "map:\n  a: n + 1\n  b: nn + 1\n");
    site.job("a", "steps: {s: {read: {file: a.csv, csv: {fields: {n: integer}}}, rules: tidy, write: {file: b.csv}}}");
    site.dayend("check", 2).says(&["rules/tidy.yaml:3"]);
}

#[test]
fn the_examples_and_the_manuals_first_job_have_no_mistakes() {
    for example in ["insurer", "cards"] {
        Site::example(example).dayend("check", 0).says(&["no mistakes in 2 jobs"]);
    }
    let (site, manual) = (Site::new(), include_str!("../../docs/jobs.md"));
    site.write("dayend.yaml", "connections: {cms: 'sqlite:cms.db'}")
        .job("a", manual.split("```").nth(1).unwrap().trim_start_matches("yaml"));
    site.dayend("check", 0);
}

#[test]
fn a_printed_job_does_what_the_command_would() {
    let site = Site::new();
    site.write("odd ${name}.csv", "a|b\n1|x: y\n2|z\n");
    let printed = site.dayend(
        "copy 'odd ${name}.csv' out.jsonl --set 'read.csv.separator=|' --set \"filter=b <> \
        'z'\" --set \"map.c='#'\" --print-job",
        0,
    );
    assert!(!site.path("out.jsonl").exists());
    site.write("elsewhere/job.yaml", printed.out).dayend("run elsewhere/job.yaml", 0);
    assert_eq!(site.read("out.jsonl"), "{\"a\":1,\"b\":\"x: y\",\"c\":\"#\"}\n");
}

#[test]
fn a_lone_job_needs_no_project_and_printing_records_nothing() {
    let site = Site::new();
    std::fs::remove_file(site.path("dayend.yaml")).unwrap();
    assert_eq!(site.write("sub/a.csv", "n\n1.50\n").dayend("copy sub/a.csv -", 0).out, "{\"n\":1.50}\n");
    assert_eq!(site.list(""), ["sub"]);
    site.write("sub/job.yaml", "steps: {s: {read: {file: a.csv}, write: {file: b.json}}}")
        .dayend("run sub/job.yaml", 0);
    assert!(site.path("sub/b.json").exists() && site.path("home/.local/state/dayend/store.db").exists());
}

#[test]
fn a_pod_may_write_only_on_a_volume() {
    const VOLUME: &str = "volumes: [{claim: files, mount: /files}]";
    let site = Site::new();
    for (pod, writes, is_lost) in [
        (VOLUME, "write: {file: /files/a.csv}", false),
        (VOLUME, "write: {file: '/files/${business_date}.csv'}", false),
        (VOLUME, "write: {file: '/${business_date}/a.csv'}", false),
        (VOLUME, "write: {file: '${business_date}.csv'}", false),
        (VOLUME, "write: {file: '/out/${business_date}.csv'}", true),
        (VOLUME, "write: {file: /files2/a.csv}", true),
        (VOLUME, "write: {file: /files/../a.csv}", true),
        (VOLUME, "write: {file: out/a.csv}", true),
        (VOLUME, "write: {db: 'sqlite:/a.db', table: t}", true),
        (VOLUME, "write: {file: /files/a.csv}, rejects: {write: {file: /bad.csv}}", true),
        ("folder: /files/day, volumes: [{claim: files, mount: /files}]", "write: {file: out/a.csv}", false),
        ("volumes: [{claim: files, mount: /files, read_only: true}]", "write: {file: /files/a.csv}", true),
        ("volumes: []", "write: {file: '${business_date}.csv'}", true),
    ] {
        let job =
            format!("steps:\n  a: {{kubernetes: {{image: dayend, {pod}}}, read: {{file: /files/in.csv}}, {writes}}}");
        let checked = site.job("a", &job).dayend("check", if is_lost { 2 } else { 0 });
        assert_eq!(checked.err.contains("would go with the pod"), is_lost, "{job}");
    }
}
