//! A server or a worker in a site, and calls of its API.

use std::time::Duration;

use serde_json::Value;

use super::site::Ran;
use super::{Running, Site, wait_until};

pub struct Server {
    pub process: Running,
    pub url: String,
    /// The one-time way in, if it printed one.
    pub code: Option<String>,
}

impl Site {
    /// On a free port, unless the options say `--listen`.
    pub fn serve(&self, options: &str) -> Server {
        let process =
            self.start_shell(&format!("DAYEND_LISTEN=127.0.0.1:0 exec dayend serve --json --print-code {options}"));
        wait_until("the server listens", || {
            process.printed().0.ends_with('\n') || process.printed().1.lines().any(|line| line.starts_with("error"))
        });
        let said: Value =
            serde_json::from_str(&process.printed().0).unwrap_or_else(|_| panic!("{}", process.printed().1));
        Server {
            url: said["url"].as_str().unwrap().to_owned(),
            code: said["code"].as_str().map(str::to_owned),
            process,
        }
    }

    /// Outside the project, so that it does not follow its files.
    pub fn worker(&self, name: &str, options: &str) -> Running {
        let worker = self.start_shell(&format!("cd /; exec dayend worker --name {name} {options}"));
        let is_it = |it: &Value| it["pid"] == worker.pid();
        wait_until("the worker has joined", || self.dayend("workers --json", 0).json_lines().iter().any(is_it));
        worker
    }

    /// `options` are those of `token create`, after the name.
    pub fn token(&self, name: &str, options: &str) -> String {
        self.dayend(&format!("token create {name} {options}"), 0).out.trim().to_owned()
    }

    /// Oldest first. `filter` is what `runs` takes.
    pub fn runs(&self, filter: &str) -> Vec<Value> {
        self.dayend(&format!("runs {filter} --json"), 0).json_lines().into_iter().rev().collect()
    }

    pub fn await_runs(&self, filter: &str, count: usize) -> Vec<Value> {
        wait_until(&format!("`runs {filter}` lists {count}"), || self.runs(filter).len() >= count);
        self.runs(filter)
    }

    pub fn await_state(&self, run: u32, state: &str) {
        wait_until(&format!("run {run} is {state}"), || self.show(run)["state"] == state);
    }

    /// Until it waits for this kind of thing. Gives the message.
    pub fn await_wait(&self, run: u32, kind: &str, on: &str) -> String {
        let mut waiting = Value::Null;
        wait_until(&format!("run {run} waits for the {kind} {on}"), || {
            waiting = self.show(run)["waiting"].take();
            waiting["kind"] == kind && waiting["on"].as_str().is_some_and(|it| it.ends_with(on))
        });
        waiting["message"].as_str().unwrap().to_owned()
    }

    /// The first of this kind.
    pub fn await_alert(&self, kind: &str) -> Value {
        let find = || self.dayend("alerts --json", 0).json_lines().into_iter().rfind(|alert| alert["kind"] == kind);
        wait_until(&format!("there is a `{kind}` alert"), || find().is_some());
        find().unwrap()
    }
}

impl Server {
    /// Gives the status and the body. `request` is as `GET /healthz`.
    pub fn call(&self, token: &str, request: &str, body: &str) -> (u16, String) {
        self.send(token, request, &[], body.as_bytes())
    }

    pub fn send(&self, token: &str, request: &str, headers: &[(&str, &str)], body: &[u8]) -> (u16, String) {
        let (method, path) = request.split_once(' ').unwrap();
        let mut head = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        head = headers.iter().fold(head, |head, (name, value)| head.header(*name, *value));
        if !token.is_empty() {
            head = head.header("authorization", format!("Bearer {token}"));
        }
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent: ureq::Agent = config.timeout_global(Some(Duration::from_secs(100))).build().into();
        let answer =
            if body.is_empty() { agent.run(head.body(()).unwrap()) } else { agent.run(head.body(body).unwrap()) };
        let mut answer = answer.unwrap();
        (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
    }

    #[track_caller]
    pub fn json(&self, token: &str, request: &str, body: &str) -> Value {
        let (status, answer) = self.call(token, request, body);
        assert_eq!(status, 200, "{request}: {answer}");
        serde_json::from_str(&answer).unwrap()
    }

    /// The options with which another takes its place.
    pub fn same_port(&self) -> String {
        format!("--listen {}", self.url.rsplit('/').next().unwrap())
    }

    pub fn drain(self) -> Ran {
        self.process.signal("TERM");
        self.process.wait().exits(0)
    }
}
