use crate::support::{Db, Site, wait_until};

#[test]
fn a_publish_step_triggers_a_job_once_for_each_message_and_a_bad_one_is_suspended() {
    let site = Site::new();
    site.write("orders.jsonl", "{\"order\": 7}\r\n\n{\"order\": 8}\n{\"order\": \"x\"}\n{\"order\": 0}\n");
    site.job("send", "steps:\n  out: {publish: {topic: orders.placed, lines: orders.jsonl, key_field: order}, on_resume: rerun}\n  end: {shell: test -e go}");
    let ship = "trigger: {topic: 'orders.*', when: message.key <> '0'}\nlimits: {runs: 1}\nparams: {order: integer, topic: text}\n";
    site.job(
        "ship",
        &format!("{ship}steps: {{note: {{shell: 'echo $DAYEND_PARAM_TOPIC $DAYEND_PARAM_ORDER >> shipped'}}}}"),
    );
    site.dayend("check", 0);
    // Before any server has run, so that they wait as unrouted.
    site.dayend("run send", 8);
    let _server = site.node();
    let suspended = site.await_messages("--state suspended", 1).remove(0);
    assert!(suspended["route"] == "trigger:ship" && suspended["key"] == "x", "{suspended}");
    wait_until("both are shipped", || site.read("shipped").lines().count() >= 2);
    assert_eq!(site.read("shipped"), "orders.placed 7\norders.placed 8\n");
    site.dayend("messages show 1", 0).says(&["run 2 of ship", "send"]);
    assert_eq!(site.await_messages("--state unrouted", 1)[0]["key"], "0");
}

#[test]
fn a_trigger_with_no_condition_takes_every_message() {
    let site = Site::new();
    site.job("ship", "trigger: {topic: orders}\nsteps: {note: {shell: echo x >> shipped}}").write("order.json", "{}");
    let _server = site.node();
    site.dayend("publish orders order.json", 0);
    wait_until("it is shipped", || site.read("shipped") == "x\n");
}

#[test]
fn the_runs_of_one_key_keep_their_order_even_past_a_failure() {
    let steps = "params: {body: text}\nsteps:
  gate: {wait: {file: '${body}.go', quiet: 0}}
  note: {shell: 'test ! -e $DAYEND_PARAM_BODY.bad && echo $DAYEND_PARAM_BODY >> seen'}";
    for is_routed in [false, true] {
        let site = Site::new();
        match is_routed {
            true => site.job("ship", steps).route("r", "from: {topic: orders}\nto: {job: ship}"),
            false => site.job("ship", &format!("trigger: {{topic: orders}}\n{steps}")),
        };
        let server = site.node();
        for (run, key) in (1..).zip(["a", "a", "a", "a", "a", "b"]) {
            site.write("m", run.to_string()).dayend(&format!("publish orders m --key {key}"), 0);
            site.write(&if run == 1 { "1.bad".to_owned() } else { format!("{run}.go") }, "");
        }
        site.await_runs("", 6);
        site.await_state(6, "succeeded");
        assert_eq!(site.await_wait(2, "job", "ship"), "run 1, whose message has the same key, goes first");

        site.write("1.go", "").write("2.bad", "").await_state(1, "failed");
        drop(server);
        let _server = site.node();
        let why = site.await_wait(4, "job", "ship");
        assert!(why.starts_with("run 1,") && why.contains("is failed") && why.contains("release 4 --now"), "{why}");
        site.dayend("release 4 --now", 0);
        site.await_state(4, "succeeded");
        site.shell("rm 1.bad && dayend resume 1").exits(0);
        site.await_state(2, "failed");
        assert_eq!(site.read("seen"), "6\n4\n1\n");
        site.dayend("abandon 2", 0);
        site.await_state(5, "succeeded");
        assert_eq!(site.read("seen"), "6\n4\n1\n3\n5\n");
    }
}

#[test]
fn a_deadline_that_could_never_fall_due_is_refused() {
    for start in ["", "trigger: {topic: orders}", "after: [asked]"] {
        let site = Site::new();
        site.job("asked", "steps: {a: {run: [echo]}}");
        site.job("due", &format!("{start}\ndeadline: '06:00'\nsteps: {{a: {{run: [echo]}}}}"));
        site.dayend("check", 2).says(&["nothing says on which days this deadline holds"]);
    }
}

#[test]
fn an_edit_that_is_killed_at_any_sync_is_resumed_too_or_not_made() {
    for sync in 1.. {
        let site = Site::new();
        site.write("routes/r.yaml", "from: {topic: a}\ncheck: {sound: n > 0}\nto: {topic: b}")
            .write("m.json", "{\"n\": 0}");
        let server = site.node();
        site.dayend("publish a m.json", 0);
        site.await_messages("--state suspended", 1);
        drop(server);
        let edit = "messages edit 1 --replace 0 1 --resume";
        let was_killed = site.kill_at_sync(sync, Some(".dayend/store.db-wal"), edit).code != Some(0);
        let shown = site.dayend("messages show 1", 0).out;
        assert_eq!(shown.contains("edited"), shown.contains("resumed"), "{shown}");
        if !was_killed {
            assert!(sync > 1 && shown.contains("resumed"), "{shown}");
            break;
        }
    }
}

#[test]
fn a_publish_step_that_is_killed_at_any_sync_publishes_once() {
    let site = Site::new();
    site.job("send", "steps: {out: {publish: {topic: a, body: '${business_date}', headers: {h: x}}}}");
    site.dayend("runs", 0);
    for day in 1.. {
        let run = format!("run send --date 2027-01-{day:02}");
        let was_killed = site.kill_at_sync(day, Some(".dayend/store.db-wal"), &run).code != Some(0);
        assert!(matches!(site.start(&run).wait().code, Some(0 | 10)));
        assert_eq!(site.messages("").len(), day);
        if !was_killed {
            return assert!(day > 2);
        }
    }
}

#[test]
fn a_rerun_publishes_all_of_a_file_that_has_changed_since_a_kill() {
    let site = Site::new();
    site.job("send", "steps: {out: {publish: {topic: a, lines: m.txt}}}").write("m.txt", "old\n".repeat(9000));
    site.dayend("runs", 0);
    site.kill_at_sync(7, Some(".dayend/store.db-wal"), "run send");
    let published = || Db::Sqlite(site.path(".dayend/store.db")).count("dayend_messages");
    let before = published();
    assert!((1..9000).contains(&before), "{before}");
    site.write("m.txt", "1\n2\n3\n").dayend("resume 1", 12).says(&["the file has changed"]);
    site.dayend("rerun 1 out", 0);
    assert_eq!(published(), before + 3);
}

#[test]
fn a_wait_ends_at_the_message_with_its_key_whether_that_came_before_or_after() {
    let site = Site::new();
    let steps = "paid: {wait: {topic: 'pay.*', key: '${order}'}}, note: {run: [echo, 'got ${steps.paid.output}']}";
    site.job("order", &format!("params: {{order: text}}\nsteps: {{{steps}}}"));
    site.write("early", "early").dayend("publish pay.card early --key 1", 0);
    let waiting = site.start("run order order=2");
    wait_until("it waits", || site.state_of(1, "paid") == "waiting");
    site.write("late", "late").dayend("publish pay.card late --key 2", 0);
    waiting.wait().exits(0);
    site.dayend("log 1", 0).says(&["got late"]);
    site.dayend("run order order=1", 0);
    site.dayend("log 2", 0).says(&["got early"]);
    assert!(site.messages("--state unrouted").is_empty());
}

#[test]
fn check_finds_the_mistakes_in_routes_and_in_steps_that_meet_them() {
    let site = Site::new();
    site.route("r", "from: {topic: a}\nto: {job: absent}\n")
        .route("s", "from: {topic: a}\nfilter: 1 +\nto: {topic: b}");
    site.job("j", "trigger: {topic: a, when: '1 +'}\nsteps:\n  a: {publish: {topic: 'a b', body: x}}\n  b: {publish: {topic: a}}\n  c: {wait: {key: k}}");
    let lines =
        ["routes/r.yaml:2", "routes/s.yaml:2", "jobs/j.yaml:1", "jobs/j.yaml:3", "jobs/j.yaml:4", "jobs/j.yaml:5"];
    site.dayend("check", 2).says(&lines);
    site.dayend("check routes/s.yaml", 2).says(&["routes/s.yaml:2"]);
}

#[test]
fn a_value_stays_a_value_in_a_published_message() {
    let site = Site::new();
    let job = |message: &str| {
        format!("params: {{name: text}}\nsteps:\n  out:\n    publish:\n      topic: a\n      {message}")
    };
    site.job("send", &job("json: {name: '${name}', size: {$number: '${length(name)}'}}"));
    site.dayend(r#"run send 'name=a","b":"c'"#, 0);
    site.dayend("messages show 1 --body", 0).says(&[r#"{"name":"a\",\"b\":\"c","size":9}"#]);
    for (body, code) in [
        (r#"{"name": "${name}"}"#, 2),
        (r#"["${name}"]"#, 2),
        ("<name>${name}</name>", 2),
        (r#"{"name": "$${name}"}"#, 0),
        ("[late] ${name}", 0),
        ("${name}", 0),
    ] {
        let checked = site.job("send", &job(&format!("body: '{body}'"))).dayend("check", code);
        assert_eq!(checked.err.contains("would not be escaped"), code == 2, "{body}");
    }
}
