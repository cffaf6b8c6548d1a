//! `plan --changes` and `plan --against`.

use crate::support::Site;

const PERIOD: &str = "--from 2027-06-28 --to 2027-07-02";

fn project(holidays: &str, report_at: &str, extra_job: &str) -> Site {
    let (site, job) =
        (Site::new(), |schedule: &str| format!("schedule: {{{schedule}}}\nsteps: {{a: {{run: 'true'}}}}"));
    site.write("dayend.yaml", "zone: America/Vancouver")
        .write("calendars/bank.yaml", format!("holidays: [{holidays}]\nthrough: 2040-01-01"))
        .job("pay", &job("cron: '0 6 * * MON-FRI', calendar: bank, on_holiday: next"))
        .job("report", &job(&format!("cron: '0 {report_at} * * MON'")))
        .job("same", &job("cron: '0 * * * *'"))
        .job(extra_job, &job("cron: '0 1 * * TUE'"));
    site
}

fn changes(site: &Site, options: &str) -> Vec<String> {
    let lines = site.dayend(&format!("plan {options} {PERIOD} --json"), 0).json_lines();
    let words = |it: &serde_json::Value| {
        ["business_date", "job", "change", "was", "at"].map(|key| it[key].as_str().unwrap_or("-")).join(" ")
    };
    lines.iter().map(words).collect()
}

#[test]
fn a_changed_folder_is_compared_with_a_folder_a_store_or_a_server() {
    let (before, after) = (project("", "7", "old"), project("2027-07-01", "7,9", "new"));
    let expected = [
        "2027-06-28 report added - 2027-06-28T09:00:00-07:00",
        "2027-06-29 new added - 2027-06-29T01:00:00-07:00",
        "2027-06-29 old removed 2027-06-29T01:00:00-07:00 -",
        "2027-07-01 pay moved 2027-07-01T06:00:00-07:00 2027-07-02T06:00:00-07:00",
    ];
    before.dayend("project publish", 0);
    before.dayend("plan --changes", 0).says(&["no slots change from"]);
    let (server, folder) = (before.serve(""), before.path("").display().to_string());
    after.set_env("DAYEND_TOKEN", &before.token("reader", ""));
    for baseline in [
        format!("--against {folder}"),
        format!("--changes --store sqlite:{folder}/.dayend/store.db"),
        format!("--changes --server {}", server.url),
    ] {
        assert_eq!(changes(&after, &baseline), expected, "{baseline}");
        assert_eq!(changes(&after, &format!("new {baseline}")), [expected[1]], "{baseline}");
        assert_eq!(changes(&after, &format!("old {baseline}")), [expected[2]], "{baseline}");
        after.dayend(&format!("plan pya {baseline} {PERIOD}"), 2).says(&["did you mean `pay`?"]);
    }
    after.set_env("DAYEND_TOKEN", &before.token("limited", "--jobs pay"));
    assert_eq!(changes(&after, &format!("--changes --server {}", server.url)), [expected[3]]);
}

#[test]
fn there_must_be_something_to_compare_with() {
    let site = project("", "7", "old");
    site.dayend("plan --changes", 2).says(&["no version of the project is in force"]);
    site.dayend("plan --against jobs", 2).says(&["there is no dayend.yaml in jobs"]);
}
