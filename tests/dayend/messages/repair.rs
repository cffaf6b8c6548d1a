use serde_json::json;

use super::{TO_PAYMENTS, payment, payments_table};
use crate::support::{Db, Server, Site, wait_until};

#[test]
fn an_operator_groups_mends_discards_pauses_and_replays_through_the_server() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, &payments_table(false));
    site.write("dayend.yaml", site.read("dayend.yaml") + "topics: {brief: {retain: 0s}}");
    site.route("payments", &format!("from: {{topic: pay}}\nbacklog: {{alert: 3}}{TO_PAYMENTS}"));
    let lines = [("a", 1, "-1"), ("b", 1, "-2"), ("a", 2, "2"), ("c", 1, "5000"), ("c", 2, "2"), ("d", 1, "1")];
    site.write("lines", lines.map(|(account, seq, amount)| payment(account, seq, amount)).join("\n"));
    let server = site.node();
    site.set_env("DAYEND_SERVER", &server.url).set_env("DAYEND_TOKEN", &server.token);
    site.dayend("publish pay lines --lines", 0);
    let rows = |count| {
        wait_until("the rows have come", || db.count("payments") >= count);
        db.rows("select account || seq from payments order by n").join(" ")
    };

    let first = site.await_messages("--state suspended", 3).remove(0);
    assert_eq!([&first["id"], &first["route"], &first["key"]], [&json!(1), &json!("payments"), &json!("a")]);
    let causes = site.dayend("messages causes --json", 0).json_lines();
    assert_eq!(causes.iter().map(|it| it["count"].as_i64().unwrap()).collect::<Vec<_>>(), [2, 1]);
    assert_eq!([&site.await_alert("suspended")["job"], &site.await_alert("backlog")["job"]], ["payments"; 2]);
    assert!(
        Server::call(&server, &server.token, "GET /metrics", "")
            .1
            .contains("dayend_messages_suspended{route=\"payments\"} 3")
    );
    site.dayend("messages resume", 2).says(&["--all"]);
    site.dayend("messages resume 6", 12).says(&["6", "delivered"]);
    site.dayend("messages resume 99", 2).says(&["no message 99"]);

    site.dayend("messages edit --cause positive --replace ':-' ':' --resume --note 'sign slip'", 0)
        .says(&["2 messages"]);
    assert_eq!(rows(4), "d1 a1 b1 a2");
    site.dayend("messages show 1", 0).says(&["suspended", "edited", "sign slip", "resumed", "delivered"]);
    assert_eq!(site.dayend("messages show 1 --original", 0).out, payment("a", 1, "-1"));

    site.dayend("routes pause payments", 0);
    site.dayend("messages discard 4", 0);
    assert_eq!((&site.route_state("payments")["state"], rows(4)), (&json!("paused"), "d1 a1 b1 a2".into()));
    site.dayend("messages suspend 5", 0).says(&["suspended"]);
    site.dayend("messages resume 5", 0);
    site.dayend("routes resume payments", 0);
    assert_eq!(rows(5), "d1 a1 b1 a2 c2");
    site.dayend("routes replay payments --since 2020-01-01", 0);
    assert_eq!(rows(10), "d1 a1 b1 a2 c2 a1 b1 a2 c2 d1");
    site.dayend("audit", 0).says(&[
        "edit-message",
        "resume-message",
        "discard-message",
        " pause-route",
        "unpause-route",
        "replay",
    ]);
    site.dayend("audit verify", 0);

    site.dayend("routes remove payments", 12).says(&["still defined"]);
    site.route("payments", "from: {topic: brief}\nto: {file: out/}");
    site.dayend("routes", 0);
    wait_until("the change is in force", || site.route_state("payments")["topic"] == "brief");
    site.dayend("publish brief lines", 0);
    wait_until("it is delivered, and then removed", || {
        site.list("out").len() == 1 && site.messages("--topic brief").is_empty()
    });
    std::fs::remove_file(site.path("routes/payments.yaml")).unwrap();
    wait_until("it is gone", || site.route_state("payments")["state"] == "undefined");
    site.dayend("routes remove payments", 0);
}

#[test]
#[ignore = "needs Spyne"]
fn a_server_fault_is_tried_a_few_times_a_client_fault_once_and_an_outage_suspends_nothing() {
    let (site, cms) = (Site::new(), dayend_testkit::SoapService::start());
    let to = format!(
        "to: {{soap: {{url: '{}'}}, xml: {{record: RegisterEmployer, namespace: 'urn:cms'}}}}",
        cms.url("open/1.1")
    );
    site.route("cms", &format!("from: {{topic: e}}\nkey: employer_id\nretry: {{times: 2, wait: 0.05}}\n{to}"));
    site.route(
        "web",
        &format!(
            "from: {{topic: w}}\nto: {{http: {{url: '{}'}}, path: [status, '${{n}}'], headers: {{x-n: '${{n}}'}}}}",
            cms.url("")
        ),
    );
    let lines = [(1, "Server Fault"), (2, ""), (1, "Behind"), (3, "Fine")];
    site.write("lines", lines.map(|(id, name)| json!({"employer_id": id, "name": name}).to_string()).join("\n"));
    cms.kill();
    let _server = site.node();
    site.dayend("publish e lines --lines", 0);
    wait_until("it is stalled", || site.route_state("cms")["state"] == "stalled");
    assert!(site.messages("--state suspended").is_empty());
    cms.restart();
    let suspended = site.await_messages("--state suspended", 2);
    assert!(suspended[0]["tries"] == 3 && suspended[1]["tries"] == 0, "{suspended:?}");
    assert_eq!(cms.calls().iter().map(|it| it["name"].clone()).collect::<Vec<_>>(), ["Fine"]);

    site.write("lines", "{\"n\": \"..\"}\n{\"n\": 204}").dayend("publish w lines --lines", 0);
    wait_until("the service is called", || cms.calls().len() == 2);
    assert_eq!(cms.calls()[1]["headers"]["x-n"], "204");
    site.await_messages("--state suspended --route web", 1);
}
