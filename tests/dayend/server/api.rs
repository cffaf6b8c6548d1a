//! Who may call what, and the routes that no command uses.

use serde_json::{Value, json};

use super::GATED;
use crate::support::{Db, Server, Site};

/// Each route of the router's own list as `GET /path`, with its role.
fn routes(server: &Server) -> Vec<(String, Value)> {
    let described = server.json("", "GET /openapi.json", "");
    let paths = described["paths"].as_object().unwrap().iter();
    let operations = paths.flat_map(|(path, methods)| methods.as_object().unwrap().iter().map(move |it| (path, it)));
    operations.map(|(path, (method, it))| (format!("{} {path}", method.to_uppercase()), it["x-role"].clone())).collect()
}

/// With 1 for each name in its path, which is a run, and for `job` the job `theirs`.
fn filled(route: &str) -> String {
    let fill = |part: &str| {
        if part == "{job}" {
            "theirs"
        } else if part.starts_with('{') {
            "1"
        } else {
            part
        }
        .to_owned()
    };
    route.split('/').map(fill).collect::<Vec<_>>().join("/")
}

#[test]
fn every_route_but_three_refuses_a_caller_without_its_role() {
    let site = Site::new();
    let server = site.job("theirs", "steps: {a: {run: [echo]}}").serve("");
    site.dayend("submit theirs --wait", 0);
    let roles = ["viewer", "operator", "admin"];
    let tokens = roles.map(|role| site.token(role, &format!("--role {role}")));
    let (revoked, expired) = (site.token("old", "--role admin"), site.token("brief", "--role admin --expires 1ms"));
    site.dayend("token revoke old", 0);
    let (open, closed): (Vec<_>, Vec<_>) = routes(&server).into_iter().partition(|(_, role)| role.is_null());
    assert_eq!(
        open.iter().map(|(route, _)| route).collect::<Vec<_>>(),
        ["GET /healthz", "GET /openapi.json", "POST /api/v1/sign-in"]
    );
    assert!(closed.len() >= 38);
    for (route, role) in closed {
        let request = filled(&route);
        for token in ["", "wrong", &revoked, &expired, server.code.as_deref().unwrap()] {
            // A run of bad tokens is throttled, which is a refusal too.
            assert!(matches!(server.call(token, &request, "").0, 401 | 429), "{route} with `{token}`");
        }
        let needed = roles.iter().position(|it| role == *it).unwrap();
        // Who may answer a task is the task's to say, whatever their role.
        let is_harmless = route.starts_with("GET") || route.contains("/tasks/{task}/");
        assert!(needed > 0 || is_harmless, "a viewer can change something through {route}");
        for (rank, token) in tokens.iter().enumerate().take(needed + 1) {
            let (status, body) = server.call(token, &request, "");
            assert!(
                (status == 403) == (rank < needed) && status != 401 && status < 500,
                "{route} as {}: {status} {body}",
                roles[rank]
            );
        }
    }
}

#[test]
fn a_token_lasts_a_year_unless_told_and_says_when_it_has_expired() {
    let site = Site::new();
    let usual = site.dayend("token create usual --json", 0).says(&["expires on 20"]).json();
    let time = |key: &str| usual[key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert_eq!(time("expires_at").duration_since(time("created_at")).as_hours(), 365 * 24);
    assert!(site.dayend("token create lasting --expires never --json", 0).json()["expires_at"].is_null());
    site.dayend("token create odd --expires soon", 2).says(&["or never"]);
    site.dayend("token create odd --expires 90", 2).says(&["such as 12h or 730d"]);

    let (brief, server) = (site.token("brief", "--role operator --expires 1ms"), site.serve(""));
    let (status, body) = server.call(&brief, "GET /api/v1/jobs", "");
    assert!(status == 401 && body.contains("expired on 20") && body.contains("create brief --role operator"), "{body}");
    assert_eq!(server.call(usual["token"].as_str().unwrap(), "GET /api/v1/jobs", "").0, 200);
    let listed = site.dayend("token list --json", 0).json_lines();
    assert_eq!(Vec::from_iter(listed.iter().filter(|it| !it["used_at"].is_null()).map(|it| &it["name"])), ["usual"]);
}

#[test]
fn a_caller_who_is_limited_to_some_jobs_learns_nothing_of_others() {
    let site = Site::new();
    let job = "schedule: {at: '02:00'}\ndeadline: '06:00'\nsteps: {a: {run: ['false']}}";
    let server = site.job("theirs", job).job("ours-1", job).write("rules/1.yaml", "map: {a: 1}").serve("");
    site.dayend("submit theirs --wait", 8);
    site.job("theirs-too", "steps: {ask: {task: {title: Look, role: viewer}}}").dayend("submit theirs-too", 0);
    site.await_wait(2, "person", "ask");
    let token = site.token("team", "--role admin --jobs 'ours-*'");
    for (route, _) in routes(&server).into_iter().filter(|(_, role)| !role.is_null()) {
        let (status, body) = server.call(&token, &filled(&route), "");
        let is_a_list = route.starts_with("GET") && !route.contains('{');
        // A 400 is for a request that lacks its body, and has not been acted on.
        assert!(
            matches!(status, 400 | 403) || status == 200 && is_a_list && !body.contains("theirs"),
            "{route}: {status} {body}"
        );
    }
    assert_eq!(server.call(&token, "POST /api/v1/tokens", r#"{"name": "wider", "role": "admin"}"#).0, 403);
    assert_eq!(
        server.call(&token, "POST /api/v1/jobs/theirs/backfill", r#"{"from": "2020-01-01", "to": "2020-01-01"}"#).0,
        403
    );
    assert!(!server.call(&token, "POST /api/v1/jobs/ours-unknown-job/runs", "").1.contains("theirs"));
    assert_eq!(server.call(&token, "POST /api/v1/jobs/ours-1/runs", r#"{"corrects": 1}"#).0, 403);
    assert_eq!(server.json(&token, "POST /api/v1/jobs/ours-1/runs", "")["run"], 3);
}

#[test]
fn the_first_code_works_once_and_passwords_are_hashed_and_throttled() {
    let site = Site::new();
    let server = site.serve("");
    let code = server.code.clone().unwrap();
    site.set_env("DAYEND_SERVER", &server.url);
    let admin = site.shell(&format!("echo {code} | dayend sign-in")).exits(0).out;
    site.shell(&format!("echo {code} | dayend sign-in")).exits(2);
    site.set_env("DAYEND_TOKEN", admin.trim());
    site.shell("echo short | dayend user create ann --role operator").exits(2).says(&["12"]);
    site.shell("echo correct horse battery | dayend user create ann --role operator").exits(0);
    let session = site.shell("echo correct horse battery | dayend sign-in ann").exits(0).out;
    assert_eq!(
        ["/api/v1/runs", "/api/v1/users"].map(|path| server.call(session.trim(), &format!("GET {path}"), "").0),
        [200, 403]
    );
    site.dayend("user set ann --role viewer", 0);
    assert_eq!(server.call(session.trim(), "GET /api/v1/runs", "").0, 401);
    let guess = |_| server.call("", "POST /api/v1/sign-in", r#"{"name": "ann", "password": "a wrong guess"}"#).0;
    let answers: Vec<u16> = (0..40).map(guess).collect();
    assert!(answers[0] == 401 && answers.contains(&429) && !answers.contains(&200), "{answers:?}");

    let log = server.drain().err;
    assert!(
        Db::Sqlite(site.path(".dayend/store.db")).rows("select password_hash from dayend_users")[0]
            .starts_with("$argon2id$")
    );
    for secret in [code.as_str(), admin.trim(), session.trim(), "correct horse", "wrong guess"] {
        assert!(!log.contains(secret));
        site.shell(&format!("grep -r '{secret}' .dayend")).exits(1);
    }
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).unwrap()["level"].is_string()));
    assert_eq!(site.serve("").code, None);
}

#[test]
fn lists_page_requests_act_once_and_a_log_can_be_followed() {
    let site = Site::new();
    let (server, token) = (site.job("gated", GATED).serve(""), site.token("app", "--role operator"));
    let submit = |name: &str| {
        let body = json!({"params": {"name": name}, "request": name}).to_string();
        server.json(&token, "POST /api/v1/jobs/gated/runs", &body)["run"].clone()
    };
    site.shell("touch go-a go-b").exits(0);
    assert_eq!(["a", "b", "c"].map(submit), [1, 2, 3]);
    site.await_runs("--state succeeded", 2);
    assert_eq!(submit("a"), 1);
    let first = server.json(&token, "GET /api/v1/runs?limit=2", "");
    assert_eq!(
        server.json(&token, "POST /api/v1/jobs/gated/runs", r#"{"params": {"name": "b"}, "request": "a"}"#)["run"],
        4
    );
    let second =
        server.json(&token, &format!("GET /api/v1/runs?limit=2&cursor={}", first["next"].as_str().unwrap()), "");
    assert_eq!(
        [&first["items"][1]["run"], &second["items"][0]["run"], &second["next"]],
        [&json!(2), &json!(1), &Value::Null]
    );

    let events = std::thread::scope(|threads| {
        let following = threads.spawn(|| server.call(&token, "GET /api/v1/runs/3/log/live", "").1);
        crate::support::wait_until("it is followed", || {
            server.call(&token, "GET /metrics", "").1.contains("FollowLog")
        });
        site.write("go-c", "");
        following.join().unwrap()
    });
    assert!(
        events.contains(r#""message":"at work""#)
            && events.ends_with("event: end\ndata: {\"state\":\"succeeded\",\"exit_code\":0}\n\n")
    );
    assert!(server.call(&token, "GET /metrics", "").1.contains("dayend_runs{state=\"running\"} 0"));

    for (request, body, status, words) in [
        ("GET /api/v1/runs?stat=failed", "", 400, "unknown field `stat`"),
        ("GET /api/v1/runs?job=%00", "", 400, "NUL"),
        ("GET /api/v1/runs/99", "", 404, "no run 99"),
        ("POST /api/v1/jobs/gatd/runs", "", 404, "did you mean `gated`"),
        ("POST /api/v1/jobs/gated/runs", "{", 400, "not as expected"),
        ("POST /api/v1/jobs/gated/runs", r#"{"params": {"name": "postgres://u:pass-word@h/d"}}"#, 400, "is a secret"),
        ("POST /api/v1/sign-in", &" ".repeat(17 << 10), 413, "16 KiB"),
        ("GET /nothing", "", 404, "no such route"),
    ] {
        let answer = server.call(&token, request, body);
        assert!(answer.0 == status && answer.1.contains(words), "{request}: {answer:?}");
    }
}

#[test]
fn rules_judge_one_record_as_a_batch_does() {
    let site = Site::new();
    Db::sqlite(&site).serve(
        &site,
        "create table providers (id text, rate numeric(5,3)); insert into providers values ('007', 0.125)",
    );
    site.write(
        "rules/price.yaml",
        "lookup: {provider: {db: db, table: providers, key: {id: provider_id}}}
map: {total: 'round(amount * provider.rate, 2)'}\ncheck: {known: provider.id is not null}\nfilter: amount > 0",
    );
    let (server, token) = (site.serve(""), site.token("web", "--role operator --jobs rules/price"));
    let ask = |record: &str| server.call(&token, "POST /api/v1/rules/price", record);
    let record = r#"{"provider_id":"007","amount":12345678901234567.89}"#;
    let batch = site.write("a.jsonl", record).dayend("copy a.jsonl - --set rules=price", 0).out;
    assert!(batch.contains("1543209862654320.99") && ask(record).1.contains(batch.trim()), "{batch} {:?}", ask(record));
    assert!(ask(r#"{"provider_id": "007", "amount": 0}"#).1.contains(r#""outcome":"filtered""#));
    assert!(ask(r#"{"provider_id": "7", "amount": 1}"#).1.contains("known"));
    assert_eq!(["[1]", r#"{"amount": 1}"#].map(|record| ask(record).0), [400; 2]);
}

#[test]
#[ignore = "needs openssl"]
fn with_a_certificate_it_speaks_only_tls() {
    let site = Site::new();
    site.shell(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj \
         /CN=dayend \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE",
    )
    .exits(0);
    site.dayend("serve --listen 127.0.0.1:0 --tls-cert key.pem --tls-key key.pem", 2).says(&["PEM"]);
    let server = site.serve("--tls-cert cert.pem --tls-key key.pem");
    site.set_env("DAYEND_TOKEN", &site.token("a", "")).set_env("DAYEND_SERVER", &server.url);
    site.dayend("runs", 2).says(&["DAYEND_CA"]);
    site.dayend(&format!("runs --server {}", server.url.replace("https", "http")), 8);
    site.set_env("DAYEND_CA", "cert.pem").dayend("runs", 0).says(&["no runs"]);
}

#[test]
fn plain_http_off_loopback_must_be_asked_for() {
    let site = Site::new();
    for command in ["serve", "demo --serve"] {
        site.dayend(&format!("{command} --listen 0.0.0.0:0"), 2).says(&["in the clear", "--plain-http"]);
    }
    assert!(site.serve("--listen 0.0.0.0:0 --plain-http").url.starts_with("http://0.0.0.0:"));
}

#[test]
fn a_server_that_is_refused_does_not_stop_the_commands_that_need_none() {
    let site = Site::new();
    let server = site.serve("");
    site.write("a.csv", "id\n1\n").write("a.yaml", "steps: {a: {run: [echo]}}");
    site.set_env("DAYEND_SERVER", &server.url.replace("127.0.0.1", "0.0.0.0"));
    site.dayend("runs", 2).says(&["in the clear", "DAYEND_PLAIN_HTTP"]);
    for command in ["check a.yaml", "inspect a.csv", "schema job", "completions bash", "man pages"] {
        site.dayend(command, 0);
    }
}

#[test]
fn the_first_code_stays_out_of_a_log() {
    let site = Site::new();
    let server = site.start("serve --listen 127.0.0.1:0");
    crate::support::wait_until("the server greets", || server.printed().0.contains("Nobody can sign in yet"));
    assert!(!server.printed().0.contains("This code"), "{:?}", server.printed());
    assert!(!site.dayend("audit", 0).out.contains("first-code"));
}

#[test]
fn the_foresight_of_a_backfill_is_described_with_the_backfills_fields() {
    let site = Site::new();
    let described = site.serve("").json("", "GET /openapi.json", "");
    let operation = &described["paths"]["/api/v1/jobs/{job}/backfill/foresight"]["get"];
    let mut names = Vec::from_iter(operation["parameters"].as_array().unwrap().iter().map(|it| it["name"].as_str()));
    names.sort();
    assert_eq!(names, ["again", "from", "job", "to"].map(Some));
    assert!(operation.to_string().contains("Nothing is queued"), "{operation}");
}
