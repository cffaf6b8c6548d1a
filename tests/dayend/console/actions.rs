use super::{Visitor, text_of};
use crate::support::{CLAIMS_TABLE, Db, Site, claims_with_bad, wait_until};

#[test]
fn each_action_says_what_it_affects_and_then_does_that() {
    let site = Site::new();
    let job = "steps: {a: {shell: echo a >> trace}, b: {shell: exit 1}, c: {shell: echo c >> trace}}";
    let server =
        site.job("j", job).job("next", "after: [j]\nschedule: {at: '23:59:59'}\nsteps: {a: {run: [echo]}}").serve("");
    let ann = Visitor::signed_in(&site, &server, "ann", "--role operator");
    site.dayend("submit j --date 2020-02-02 --wait", 8);
    ann.reads("/", &["Needs attention 1", "j #1 for 2020-02-02 b:"]);

    ann.reads("/runs/1/do/mark-ok?step=b", &["b counts as succeeded", "c no longer waits", "next cannot run"]);
    ann.reads("/runs/1/do/hold?step=c", &["c does not start until it is released"]);
    assert_eq!(ann.send("GET", "/runs/1/do/stop", "", &[]).status(), 409);
    assert_eq!(ann.post("/jobs/j/start", "date=2020-02-02").status(), 409, "it would resume run 1");
    assert_eq!(site.state_of(1, "b"), "failed");
    for (action, form) in
        [("hold", "step=c"), ("adjust", "priority=7"), ("release", ""), ("mark-ok", "step=b"), ("resume", "")]
    {
        ann.does(&format!("/runs/1/do/{action}"), &format!("attempt=1&{form}"));
    }
    site.await_state(1, "succeeded");
    assert_eq!((site.read("trace"), site.show(1)["priority"].as_i64()), ("a\nc\n".to_owned(), Some(7)));

    assert!(!ann.reads("/runs/1/do/rerun?step=b", &["b runs again", "c runs again"]).contains("a runs again"));
    assert_eq!(ann.post("/runs/1/do/rerun", "attempt=1&step=b").status(), 409, "a page from before the resume");
    ann.does("/runs/1/do/rerun", "attempt=2&step=b");
    site.await_state(1, "failed");
    ann.does("/runs/1/do/abandon", "attempt=3");
    ann.reads("/", &["Needs attention 0"]);
    ann.reads("/jobs/j", &["Whole run a b c"]);
}

#[test]
fn a_step_is_rerun_alone() {
    let site = Site::new();
    let server = site.job("j", "steps: {a: {shell: echo a >> trace}, b: {shell: echo b >> trace}}").serve("");
    let ann = Visitor::signed_in(&site, &server, "ann", "--role operator");
    site.dayend("submit j --wait", 0);
    assert!(ann.get("/runs/1/do/rerun?step=a").contains("step=a&amp;only=on"));
    let page = "/runs/1/do/rerun?step=a&only=on";
    assert!(!ann.reads(page, &["Rerun only step a", "a runs again"]).contains("b runs again"));
    assert!(ann.get(page).contains("name=\"only\" value=\"on\""));
    assert_eq!(ann.post("/runs/1/do/rerun", "attempt=1&only=on").status(), 400);
    ann.does("/runs/1/do/rerun", "attempt=1&step=a&only=on");
    site.await_state(1, "succeeded");
    assert_eq!(site.read("trace"), "a\nb\na\n");
}

#[test]
fn a_resume_is_refused_if_the_job_was_edited_after_it_was_shown() {
    let site = Site::new();
    let server = site.job("j", "steps: {a: {run: ['false']}}").serve("");
    let ann = Visitor::signed_in(&site, &server, "ann", "--role operator");
    site.dayend("submit j --wait", 8);
    let form = || format!("attempt=1&{}", ann.digest("/runs/1/do/resume", "definition"));
    let before = form();
    site.job("j", "steps: {a: {shell: touch edited}}");
    for action in ["resume", "rerun"] {
        let answer = ann.post(&format!("/runs/1/do/{action}"), &before);
        assert!(answer.status() == 409 && answer.body().contains("has been changed since you were shown"), "{action}");
    }
    assert_eq!(site.show(1)["attempt"], 1);
    ann.does("/runs/1/do/resume", &form());
    site.await_state(1, "succeeded");
}

#[test]
fn a_backfill_says_what_becomes_of_each_date_and_does_only_that() {
    let site = Site::new();
    let job = "schedule: {at: '02:00', until: 2020-12-31}\nsteps: {a: {shell: test ! -e bad}}";
    let server = site.job("day", job).job("next", "after: [day]\nsteps: {a: {run: [echo]}}").serve("");
    let ann = Visitor::signed_in(&site, &server, "ann", "--role operator");
    site.write("bad", "").dayend("submit day --date 2020-03-03 --wait", 8);
    site.shell("rm bad && dayend submit day --date 2020-03-02 --wait").exits(0);
    let page = "/jobs/day/backfill?from=2020-03-02&to=2020-03-05";
    let effects = ["2020-03-02 #2 stays done", "2020-03-03 #1 is resumed", "2020-03-04 gets a new run"];
    ann.reads(page, &[&effects[..], &["next starts", "Queue 3 runs"]].concat());
    ann.reads(&format!("{page}&again=on"), &["Queue 4 runs"]);
    let before = ann.digest(page, "shown");
    site.dayend("submit day --date 2020-03-05 --wait", 0);
    assert_eq!((ann.post(page, &before).status().as_u16(), site.runs("day").len()), (409, 3));
    ann.does(page, &ann.digest(page, "shown"));
    site.await_runs("day --state succeeded", 4);
    ann.reads(page, &["There is nothing to queue"]);
}

#[test]
fn a_runs_page_shows_its_items_and_the_partitions_that_one_worker_does() {
    let site = Site::new();
    Db::sqlite(&site).serve(&site, CLAIMS_TABLE);
    let load = "read: {file: in.csv}, write: {db: db, table: claims}, partitions: 2";
    let job = format!("steps: {{each: {{for_each: {{values: [north]}}, run: [echo]}}, load: {{{load}}}}}");
    let server = site.job("j", &job).write("in.csv", claims_with_bad(1..=100, &[99])).serve("");
    let ann = Visitor::signed_in(&site, &server, "ann", "--role viewer");
    site.dayend("submit j --wait", 8);
    ann.reads("/runs/1", &["Partitions of load", "Succeeded load[1]", "Failed load[2]"]);
    ann.reads("/runs/1?step=each", &["each[1] north"]);
    site.write("in.csv", claims_with_bad(1..=100, &[])).dayend("resume 1", 0);
    ann.reads("/runs/1?step=load", &["Succeeded load[1]", "Succeeded load[2]"]);
    let partitions = site.show(1)["steps"][1]["partitions"].take();
    assert_eq!(partitions.as_array().unwrap().iter().map(|it| it["written"].as_u64().unwrap()).sum::<u64>(), 100);
}

fn looks_closely(site: &Site) {
    let load = "read: {file: in.csv, csv: {fields: {id: integer, name: text, amount: 'decimal(11,2)'}}}";
    let job = format!(
        "steps:\n  say: {{shell: \"seq 450; echo 'Half is 50%'\"}}\n  load: {{{load}, write: {{file: out.csv}}}}"
    );
    let server = site.job("j", &job).write("in.csv", claims_with_bad(1..=9, &[7])).serve("");
    let [viewer, operator] =
        ["viewer", "operator"].map(|role| Visitor::signed_in(site, &server, role, &format!("--role {role}")));
    site.dayend("submit j --wait", 8);
    viewer.reads("/", &["Needs attention 1"]);
    viewer.reads("/runs/1", &["Read the rejects"]);
    assert!(operator.get("/runs/1/rejects").contains("lines, 7&quot;,<mark>oops</mark>"));
    assert!(!viewer.reads("/runs/1/rejects", &["Record 7", "amount"]).contains("lines, 7"));

    let lines = |query: &str| viewer.get(&format!("/runs/1/log?{query}")).matches("class=\"text\"").count();
    assert_eq!(
        ["", "q=hALF", "q=0%25", "q=4_0", "q=44&step=say", "q=Half&step=load", "trouble=on"].map(lines),
        [200, 1, 1, 0, 14, 0, 1]
    );
    viewer.reads("/runs/1/log?after=0", &["say 1 ", "Later"]);
    assert!(viewer.get("/runs/1/log/whole").contains("output say: 450\n"));
}

#[test]
fn logs_are_searched_and_a_reject_s_bytes_are_for_operators() {
    looks_closely(&Site::new());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_same_holds_with_the_store_on_postgresql() {
    let (site, db) = (Site::new(), Db::postgres());
    looks_closely(site.set_env("DAYEND_STORE", &db.url()));
}

#[test]
fn the_designer_keeps_a_file_s_line_endings_and_stays_in_the_jobs_folder() {
    let site = Site::new();
    let server = site.job("j", "\u{feff}# kept\r\nsteps:\r\n  a: {run: [echo]}\r\n").serve("");
    let (ann, token) = (Visitor::signed_in(&site, &server, "ann", "--role admin"), site.token("t", "--role admin"));
    let base = server.json(&token, "GET /api/v1/jobs/j/file", "")["base"].take();
    let save = |text: &str| {
        format!(
            "do=save&base={}&text=%23 kept%0D%0A{text}steps:%0D%0A  b: {{run: [echo]}}%0D%0A",
            base.as_str().unwrap()
        )
    };
    assert!(text_of(ann.post("/jobs/j/design", &save("after: [j]%0A")).body()).contains("cycle"));
    assert_eq!(ann.post("/jobs/..%2Fdayend/design", &save("")).status(), 400);
    ann.does("/jobs/j/design", &save(""));
    assert_eq!(site.read("jobs/j.yaml"), "\u{feff}# kept\r\nsteps:\r\n  b: {run: [echo]}\r\n");
    assert_eq!(site.list("jobs"), ["j.yaml"]);
    ann.reads("/jobs/j/definition", &["b: {run"]);
    assert!(!ann.reads("/audit?action=job-edit", &["added b; removed a; the file was"]).contains("echo"));
}

#[test]
fn an_admin_looks_after_users_tokens_and_workers() {
    let site = Site::new();
    let server = site.serve("--name solo");
    let ann = Visitor::signed_in(&site, &server, "ann", "--role admin");
    ann.does(
        "/access/users",
        "user_name=bob&user_role=operator&user_jobs=a-*, b&user_groups=buyers&password=twelve letters",
    );
    for (path, form) in [
        ("/access/users", "user_name=bob&user_role=viewer&password=twelve others"),
        ("/access/users", "changing=ann&user_name=ann&user_role=viewer"),
        ("/access/remove", "user=ann"),
    ] {
        assert_eq!(ann.post(path, form).status(), 409, "{form}");
    }
    ann.reads("/access", &["ann admin", "bob operator a-*, b buyers"]);
    ann.does("/access/users", "changing=bob&user_name=bob&user_role=viewer");
    let shown = text_of(ann.post("/access/tokens", "token_name=ci&token_role=viewer").body());
    let token = shown.split(' ').find(|word| word.starts_with("dayend_")).unwrap();
    server.json(token, "GET /api/v1/runs", "");
    ann.does("/access/remove", "token=ci");
    ann.does("/access/remove", "user=bob");
    assert_eq!(server.call(token, "GET /api/v1/runs", "").0, 401);
    ann.does("/workers/solo/drain", "draining=yes");
    ann.reads("/workers", &["Drained solo"]);
    ann.does("/audit/verify", "");
    ann.reads("/audit?actor=ann", &["token-revoke", "user-remove"]);
}

#[test]
fn only_the_messages_and_the_body_that_were_shown_are_mended() {
    let site = Site::example("supply-chain");
    site.dayend("run open-shop", 0);
    let server = site.serve("");
    let ann = Visitor::signed_in(&site, &server, "ann", "--role operator");
    let list = "/messages/list?state=suspended";
    let suspend = |key: &str, count: &str| {
        let request = site.read("messages/misspelt-request.json").replace("Q-1003", key);
        site.write("bad.json", request).dayend(&format!("publish quotes.requested bad.json --key {key}"), 0);
        wait_until("it is suspended", || ann.get(list).contains(&format!("Discard {count}?")));
    };
    let shown = |path: &str| ann.digest(path, "shown");
    suspend("A", "1 message");
    let one = shown(list);
    suspend("B", "2 messages");
    assert_eq!(ann.post(list, &format!("do=discard&{one}")).status(), 409);

    let (page, first) = ("/messages/1?route=quote-requests", shown("/messages/1"));
    ann.does(page, &format!("do=save&body=mine&{first}"));
    let late = ann.post(page, &format!("do=save&body=theirs&{first}"));
    assert_eq!((late.status().as_u16(), late.body().contains("changed the body meanwhile")), (409, true));
    ann.does(list, &format!("do=discard&{}", shown(list)));
    ann.reads(list, &["Nothing is stuck here"]);
}
