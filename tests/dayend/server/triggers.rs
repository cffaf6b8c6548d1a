//! Files that arrive, and steps that submit jobs.

use crate::support::{CLAIMS_TABLE, Db, Site, claims, wait_until};

pub(super) fn loading(trigger: &str) -> (Site, Db) {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    let steps = "steps: {load: {read: {file: '${file}'}, write: {db: db, table: claims}}}";
    site.job("load", &format!("params: {{file: path}}\ntrigger: {{every: 50ms, {trigger}}}\n{steps}"));
    (site, db)
}

pub(super) fn taking(trigger: &str, steps: &str) -> Site {
    let site = Site::new();
    site.job("take", &format!("params: {{file: path}}\ntrigger: {{every: 50ms, {trigger}}}\nsteps: {{{steps}}}"));
    site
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
fn unchanged_balances_start_a_run_on_each_date() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, "create table balances (id integer, day text)");
    let load = "read: {file: '${file}'}, map: {day: business_date}, write: {db: db, table: balances}, snapshot: true";
    let trigger = "params: {file: path}\ntrigger: {every: 50ms, file: in/a.csv, quiet: 100ms}";
    let settings = site.job("load", &format!("{trigger}\nsteps: {{load: {{{load}}}}}")).read("dayend.yaml");
    for (zone, runs) in [("Etc/GMT+12", 1), ("Etc/GMT-12", 2)] {
        site.write("dayend.yaml", format!("{settings}\nzone: {zone}")).dayend("project publish", 0);
        site.write("next", "id\n1\n2\n").shell("mkdir -p in; touch -d @1 next; mv next in/a.csv").exits(0);
        let server = site.serve("");
        site.await_runs("--state succeeded", runs);
        server.drain();
    }
    assert_eq!(db.count("balances"), 4);
    assert_eq!(Db::Sqlite(site.path(".dayend/store.db")).count("dayend_arrivals"), 2);
}

#[test]
fn a_file_that_is_put_back_is_alerted_and_one_that_only_changes_its_mode_is_not() {
    let site = taking("file: in/*, renamed: true", "a: {run: [echo]}");
    site.write("one", "one").write("two", "two").write("in/.keep", "");
    let deliver = |name: &str, to: &str| site.shell(&format!("cp -p {name} next; mv next in/{to}")).exits(0);
    let _server = site.serve("");
    for (name, runs) in [("one", 1), ("two", 2)] {
        deliver(name, "a");
        site.await_runs("", runs);
    }
    site.shell("chmod g+w in/a").exits(0);
    deliver("jobs/take.yaml", "b");
    site.await_runs("", 3);
    assert!(site.dayend("alerts --json", 0).json_lines().is_empty());
    deliver("one", "a");
    assert!(site.await_alert("warning")["summary"].as_str().unwrap().contains("same content as the file of run 1"));
}

#[test]
fn a_triggered_run_that_is_queued_is_not_doubled_by_hand() {
    let site = taking("file: in/a.txt, quiet: 100ms", "a: {run: [cat, '${file}']}");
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
    // Two loads of one name into one table at once would be taken for the same.
    std::fs::write(ftp.folder().join("a.csv"), claims(1..=10)).unwrap();
    std::fs::write(sftp.folder().join("b.csv"), claims(11..=20)).unwrap();
    s3.put("c.csv", claims(21..=30).as_bytes());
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
