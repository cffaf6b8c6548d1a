//! Files that arrive, and steps that submit jobs.

use crate::support::{CLAIMS_TABLE, Db, Site, claims, wait_until};

fn loading(trigger: &str) -> (Site, Db) {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    let steps = "steps: {load: {read: {file: '${file}'}, write: {db: db, table: claims}}}";
    site.job("load", &format!("params: {{file: path}}\ntrigger: {{every: 50ms, {trigger}}}\n{steps}"));
    (site, db)
}

#[test]
fn a_file_starts_one_run_for_each_content_across_restarts() {
    let (site, db) = loading("file: in/*.csv, marker: .ok");
    let server = site.serve("");
    site.write("in/half.csv", claims(21..=25)).write("in/a.csv", claims(1..=10)).write("in/a.ok", "");
    site.await_runs("--state succeeded", 1);
    server.process.kill();

    site.write("in/copy.csv", claims(1..=10))
        .write("in/copy.ok", "")
        .write("in/a.csv", claims(11..=20))
        .write("in/a.ok", "");
    let _server = site.serve("");
    site.await_runs("--state succeeded", 2);
    assert!(site.await_alert("warning")["summary"].as_str().unwrap().contains("same content as the file of run 1"));
    site.write("in/half.csv", claims(21..=30)).write("in/half.ok", "");
    site.await_runs("--state succeeded", 3);
    db.has_claims(1..=30);
    assert_eq!(site.runs("").len(), 3);
}

#[test]
fn a_file_that_is_overwritten_before_its_run_is_read_from_a_copy() {
    let (site, db) = loading("file: in/a.csv, quiet: 100ms");
    site.dayend("pause load", 0);
    let (_server, store) = (site.serve(""), Db::Sqlite(site.path(".dayend/store.db")));
    let arrive = |ids, run: u32| {
        site.write("in/a.csv", claims(ids));
        let copied = format!("dayend_arrivals where run_id = {run} and spare is not null");
        wait_until("it has a copy", || store.count(&copied) == 1);
    };
    arrive(1..=5, 1);
    arrive(6..=10, 2);
    site.dayend("unpause load", 0);
    site.await_runs("--state succeeded", 2);
    db.has_claims(1..=10);
    assert_eq!(site.list(".dayend/arrivals").len(), 1, "the second run needed no copy");

    site.dayend("pause load", 0);
    arrive(11..=15, 3);
    site.shell("rm -r .dayend/arrivals").exits(0);
    site.write("in/a.csv", claims(16..=20)).dayend("unpause load", 0);
    wait_until("the loss is alerted", || site.dayend("alerts", 0).out.contains("replaced before run 3"));
    site.await_state(4, "succeeded");
    site.write("in/a.csv", claims(11..=15)).await_runs("--state succeeded", 4);
    db.has_claims(1..=20);
}

#[test]
fn a_run_that_was_stopped_in_the_queue_still_reads_its_own_content() {
    let (site, db) = loading("file: in/a.csv, quiet: 100ms");
    site.dayend("pause load", 0);
    let (_server, store) = (site.serve(""), Db::Sqlite(site.path(".dayend/store.db")));
    site.write("in/a.csv", claims(1..=5));
    wait_until("it has a copy", || store.count("dayend_arrivals where spare is not null") == 1);
    site.write("in/a.csv", claims(6..=10)).await_runs("", 2);
    site.shell("dayend stop 1 && dayend unpause load && dayend resume 1").exits(0);
    site.await_runs("--state succeeded", 2);
    db.has_claims(1..=10);
}

#[test]
fn a_file_that_is_overwritten_while_its_run_does_earlier_steps_is_alerted() {
    let (site, db) = loading("file: in/a.csv, quiet: 100ms");
    let first = "steps: {first: {shell: 'until test -e go; do sleep 0.01; done'}, ";
    site.job("load", &site.read("jobs/load.yaml").replace("steps: {", first));
    let _server = site.write("in/a.csv", claims(1..=5)).serve("");
    wait_until("the run has begun", || site.state_of(1, "first") == "running");
    site.write("in/a.csv", claims(6..=10));
    assert!(site.await_alert("missing_file")["summary"].as_str().unwrap().contains("replaced before run 1"));
    site.write("go", "").await_state(2, "duplicate");
    site.write("old.csv", claims(1..=5)).dayend("submit load file=old.csv --wait", 0);
    db.has_claims(1..=10);
}

#[test]
fn a_file_that_is_overwritten_while_its_run_waits_is_left_to_the_next_run() {
    let (site, db) = loading("file: in/a.csv, quiet: 100ms");
    site.job("load", &site.read("jobs/load.yaml").replace("steps: {", "steps: {first: {wait: {file: go}}, "));
    let _server = site.write("in/a.csv", claims(1..=5)).serve("");
    wait_until("the run has begun", || site.state_of(1, "first") == "waiting");
    site.write("in/a.csv", claims(6..=10)).write("go", "").await_runs("--state succeeded", 1);
    site.dayend("show 1", 0).says(&["blocked", "no longer the file of run 1"]);
    db.has_claims(6..=10);
}

#[test]
fn a_job_may_edit_its_own_file() {
    let (site, db) = loading("file: in/*.csv, marker: .ok");
    let job = site.read("jobs/load.yaml").replace("}}}", "}}, done: {run: [rm, '${file}']}}");
    site.job("load", &job.replace("steps: {", "steps: {trim: {run: [sh, trim.sh]}, "));
    site.write("trim.sh", "rm in/a.ok && sed -i '$d' \"$DAYEND_PARAM_FILE\"");
    let _server = site.write("in/a.csv", claims(1..=6)).write("in/a.ok", "").serve("");
    site.await_runs("--state succeeded", 1);
    db.has_claims(1..=5);
}

#[test]
fn a_job_that_has_packed_its_file_goes_on_after_the_next_has_come() {
    let (site, db) = loading("file: in/a.csv, quiet: 100ms");
    let before = "steps: {pack: {run: [gzip, -f, '${file}']}, pause: {wait: {file: go}}, ";
    site.job("load", &site.read("jobs/load.yaml").replace("${file}", "${file}.gz").replace("steps: {", before));
    let _server = site.write("in/a.csv", claims(1..=5)).serve("");
    wait_until("it has packed it", || site.state_of(1, "pause") == "waiting");
    site.write("in/a.csv", claims(6..=10)).write("go", "").await_runs("--state succeeded", 2);
    site.dayend("pause load", 0);
    site.write("in/a.csv", claims(11..=12)).dayend("rerun 1", 12);
    site.dayend("unpause load", 0);
    site.await_runs("--state succeeded", 3);
    db.has_claims(1..=12);
}

#[test]
fn a_step_that_spells_the_path_is_blocked_where_its_run_has_a_copy() {
    let (site, db) = loading("file: in/a.csv, quiet: 100ms");
    let job = site.read("jobs/load.yaml");
    site.job("load", &job.replace("${file}", "in/a.csv")).dayend("pause load", 0);
    let (_server, store) = (site.serve(""), Db::Sqlite(site.path(".dayend/store.db")));
    site.write("in/a.csv", claims(1..=5));
    wait_until("it has a copy", || store.count("dayend_arrivals where spare is not null") == 1);
    site.write("in/a.csv", claims(6..=10)).await_runs("", 2);
    site.dayend("unpause load", 0);
    site.await_runs("--state succeeded", 1);
    site.dayend("show 1", 0).says(&["blocked", "its own content is in"]);
    site.job("load", &job).dayend("resume 1", 0);
    db.has_claims(1..=10);
}

#[test]
fn a_script_that_removes_the_next_file_is_alerted() {
    let (site, _db) = loading("file: in/a.csv, quiet: 100ms");
    let more = "}}, pause: {wait: {file: go}}, tidy: {run: [sh, tidy.sh]}}";
    site.job("load", &site.read("jobs/load.yaml").replace("}}}", more));
    let _server = site.write("tidy.sh", "rm -f \"$DAYEND_PARAM_FILE\"").write("in/a.csv", claims(1..=5)).serve("");
    wait_until("it has loaded", || site.state_of(1, "pause") == "waiting");
    site.write("in/a.csv", claims(6..=10)).write("go", "");
    assert!(site.await_alert("missing_file")["summary"].as_str().unwrap().contains("removed during `tidy`"));
}

#[test]
fn a_failed_run_is_neither_doubled_by_hand_nor_given_the_next_file() {
    let site = Site::new();
    let steps = "steps: {a: {shell: 'test -e go && cat in/a.txt >> seen'}}";
    site.job(
        "take",
        &format!("params: {{file: path}}\ntrigger: {{every: 50ms, file: in/a.txt, quiet: 100ms}}\n{steps}"),
    );
    let _server = site.write("in/a.txt", "one\n").serve("");
    site.await_runs("--state failed", 1);
    site.dayend("submit take file=in/a.txt", 12).says(&["dayend resume 1"]);
    site.write("go", "").write("in/a.txt", "second\n").await_runs("--state succeeded", 1);
    site.dayend("resume 1", 12).says(&["no longer the file of run 1"]);
    assert_eq!((site.read("seen"), site.runs("").len()), ("second\n".to_owned(), 2));
    site.write("in/a.txt", "the third\n").await_runs("--state succeeded", 2);
    site.dayend("rerun 2", 12);
    assert_eq!(site.show(2)["state"], "succeeded");
}

#[test]
fn a_resume_does_not_read_new_content_that_no_server_has_seen_yet() {
    let site = Site::new();
    let steps = "steps: {a: {run: [sh, take.sh]}}";
    site.write("take.sh", "test -e go && cat \"$DAYEND_PARAM_FILE\" >> seen");
    site.job(
        "take",
        &format!("params: {{file: path}}\ntrigger: {{every: 50ms, file: in/a.txt, renamed: true}}\n{steps}"),
    );
    let server = site.write("in/a.txt", "one\n").serve("");
    site.await_runs("--state failed", 1);
    server.process.kill();
    site.write("go", "").write("in/a.txt", "two\n").dayend("resume 1", 12).says(&["no longer the file of run 1"]);
    site.write("in/a.txt", "one\n").dayend("resume 1", 0);
    assert_eq!(site.read("seen"), "one\n");
}

#[test]
fn steps_that_do_not_read_the_file_go_on_after_it_is_replaced() {
    let (site, db) = loading("file: in/a.csv, quiet: 100ms");
    site.job("load", &site.read("jobs/load.yaml").replace("}}}", "}}, tell: {shell: test -e go}}"));
    let _server = site.write("in/a.csv", claims(1..=5)).serve("");
    site.await_runs("--state failed", 1);
    site.write("go", "").write("in/a.csv", claims(6..=10)).await_runs("--state succeeded", 1);
    site.dayend("resume 1", 0);
    site.dayend("rerun 1 tell", 0);
    site.dayend("rerun 1 load --allow-duplicate", 12).says(&["no longer the file of run 1"]);
    db.has_claims(1..=10);
}

#[test]
fn a_triggered_run_that_is_queued_is_not_doubled_by_hand() {
    let site = Site::new();
    let steps = "steps: {a: {shell: cat in/a.txt >> seen}}";
    site.job(
        "take",
        &format!("params: {{file: path}}\ntrigger: {{every: 50ms, file: in/a.txt, quiet: 100ms}}\n{steps}"),
    );
    site.dayend("pause take", 0);
    let _server = site.write("in/a.txt", "one\n").serve("");
    site.await_runs("", 1);
    site.dayend("submit take file=in/a.txt", 12).says(&["run 1 has these parameters, and is queued"]);
    assert_eq!(site.runs("").len(), 1);
}

#[test]
fn a_local_folder_that_is_missing_is_alerted() {
    let site = Site::new();
    let base = site.write("there/.keep", "").path("");
    site.write("dayend.yaml", format!("connections: {{share: 'file://{}'}}", base.display()));
    for folder in ["there", "gone"] {
        let ways = [
            format!("{folder}/*.csv"),
            format!("share:{folder}/a.csv"),
            format!("file://{}{folder}/*", base.display()),
        ];
        for (index, file) in ways.iter().enumerate() {
            let job = format!(
                "params: {{file: path}}\ntrigger: {{file: '{file}', every: 50ms}}\nsteps: {{a: {{run: [echo]}}}}"
            );
            site.job(&format!("{folder}{index}"), &job);
        }
    }
    let _server = site.serve("");
    let alerts = || site.dayend("alerts --json", 0).json_lines();
    wait_until("they are alerted", || alerts().len() >= 3);
    for alert in alerts() {
        assert!(alert["job"].as_str().unwrap().starts_with("gone") && alert["kind"] == "missing_file", "{alert}");
        assert!(alert["detail"].as_str().unwrap().contains("there is no folder"), "{alert}");
    }
}

#[test]
#[cfg(feature = "transfer")]
#[ignore = "needs FTP, SFTP and S3 servers"]
fn files_arrive_on_ftp_sftp_and_s3() {
    let (ftp, sftp, s3) = (dayend_testkit::Ftp::start(), dayend_testkit::Sftp::start(), dayend_testkit::S3::start());
    let (site, db) = loading("file: 'ftp:*.csv', quiet: 200ms");
    for name in ["sftp", "s3"] {
        site.job(name, &site.read("jobs/load.yaml").replace("'ftp:", &format!("'{name}-site:")));
    }
    site.job("load", &site.read("jobs/load.yaml").replace("'ftp:", "'ftp-site:"));
    let (ftp_url, sftp_url, s3_url) = (ftp.url(), sftp.url(), s3.url());
    site.write(
        "dayend.yaml",
        format!(
            "connections: {{db: '${{env.DB_URL}}', ftp-site: '{ftp_url}', sftp-site: '{sftp_url}', s3-site: \
            '{s3_url}'}}"
        ),
    );
    let server = site.serve("");
    std::fs::write(ftp.folder().join("a.csv"), claims(1..=10)).unwrap();
    std::fs::write(sftp.folder().join("a.csv"), claims(11..=20)).unwrap();
    s3.put("a.csv", claims(21..=30).as_bytes());
    site.await_runs("--state succeeded", 3);
    db.has_claims(1..=30);
    assert!(!server.drain().err.contains("s3cret"));
    site.shell("grep -r s3cret .dayend").exits(1);
}

#[test]
fn a_step_submits_a_job_once_however_often_it_is_tried() {
    let site = Site::new();
    site.job("more", "params: {n: integer}\nsteps: {a: {shell: echo $DAYEND_PARAM_N $DAYEND_BUSINESS_DATE >> seen}}");
    site.job(
        "first",
        "steps: {a: {shell: 'dayend submit more n=7 --wait; echo $? >> codes; test $(wc -l < codes) = 2', retry: \
         {wait: 0}}}",
    );
    let _server = site.serve("--store sqlite:elsewhere.db");
    site.set_env("DAYEND_STORE", "sqlite:elsewhere.db").dayend("submit first --date 2020-03-02 --wait", 0);
    wait_until("both tries are over", || site.read("codes") == "0\n10\n");
    assert_eq!((site.read("seen"), site.show(2)["submitted_by"].clone()), ("7 2020-03-02\n".to_owned(), 1.into()));
}

#[test]
fn a_file_that_can_have_no_run_holds_up_no_other() {
    let site = Site::new();
    let job = "params: {file: path}\nkey: ${right(file, 2)::integer}\ntrigger: {file: in/*, renamed: true}\nsteps: \
        {a: {run: [echo]}}";
    let _server = site.job("load", job).write("in/0x", "first").write("in/11", "second").serve("");
    assert_eq!(site.await_runs("--state succeeded", 1)[0]["key"], "11");
    assert!(site.await_alert("failure")["summary"].as_str().unwrap().contains("in/0x has come"));
}
