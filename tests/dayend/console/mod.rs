//! The console: who may reach it, over plain HTTP, and what people do in it, in Chromium.

mod actions;
mod deadlines;
mod guards;
mod messages;
mod tasks;

use std::process::Command;

use dayend_testkit::Oidc;
use ureq::http::{Request, Response};

use crate::support::{Server, Site, wait_until};

const PASSWORD: &str = "correct horse battery";

/// As much of a browser as keeps a cookie and sends a form.
#[derive(Clone)]
struct Visitor {
    url: String,
    cookie: String,
    form_token: String,
}

impl Visitor {
    fn stranger(server: &Server) -> Visitor {
        Visitor { url: server.url.clone(), cookie: String::new(), form_token: String::new() }
    }

    /// `options` are those of `user create`.
    fn signed_in(site: &Site, server: &Server, name: &str, options: &str) -> Visitor {
        site.shell(&format!("echo {PASSWORD} | dayend user create {name} {options}")).exits(0);
        let mut visitor = Visitor::stranger(server);
        let answer = visitor.post("/sign-in", &format!("name={name}&password={PASSWORD}"));
        visitor.cookie = header(&answer, "set-cookie").split(';').next().unwrap().to_owned();
        visitor.form_token = visitor.get("/").split("name=\"csrf\" value=\"").nth(1).unwrap()[..64].to_owned();
        visitor
    }

    fn send(&self, method: &str, path: &str, form: &str, headers: &[(&str, &str)]) -> Response<String> {
        let request =
            Request::builder().method(method).uri(format!("{}{path}", self.url)).header("cookie", &self.cookie);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
        let (agent, form): (ureq::Agent, _) = (config.build().into(), format!("csrf={}&{form}", self.form_token));
        let answer =
            if method == "GET" { agent.run(request.body(()).unwrap()) } else { agent.run(request.body(form).unwrap()) };
        answer.unwrap().map(|mut body| body.read_to_string().unwrap_or_default())
    }

    #[track_caller]
    fn get(&self, path: &str) -> String {
        let answer = self.send("GET", path, "", &[]);
        assert_eq!(answer.status(), 200, "{path}: {}", text_of(answer.body()));
        answer.into_body()
    }

    /// A hidden field of the page's form, as it would be sent.
    fn digest(&self, path: &str, field: &str) -> String {
        format!("{field}={}", &self.get(path).split(&format!("name=\"{field}\" value=\"")).nth(1).unwrap()[..64])
    }

    fn post(&self, path: &str, form: &str) -> Response<String> {
        self.send("POST", path, form, &[])
    }

    /// Asserts that each of these stands in the page's text.
    #[track_caller]
    fn reads(&self, path: &str, words: &[&str]) -> String {
        let text = text_of(&self.get(path));
        words.iter().for_each(|word| assert!(text.contains(word), "no `{word}` in {path}: {text}"));
        text
    }

    #[track_caller]
    fn does(&self, path: &str, form: &str) {
        let answer = self.post(path, form);
        assert_eq!(answer.status(), 303, "{path}: {}", text_of(answer.body()));
    }
}

fn header<'a>(answer: &'a Response<String>, name: &str) -> &'a str {
    answer.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

/// Of a page's `main`, with one space wherever there were tags.
fn text_of(page: &str) -> String {
    let pieces = page.rsplit("<main").next().unwrap().split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
    pieces.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "needs Chromium"]
fn people_walk_through_it_in_chromium() {
    let (site, oidc, folder) =
        (Site::example("insurer"), Oidc::start(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser"));
    site.shell(&format!("cp -r '{folder}/scene/.' . && sh stage.sh before")).exits(0);
    let server = site.set_env(Oidc::SECRET.0, Oidc::SECRET.1).serve("");
    site.write("dayend.yaml", site.read("dayend.yaml") + &oidc.settings(&server.url));
    site.shell("sh stage.sh after").exits(0);
    site.await_wait(5, "person", "approve");
    wait_until("two messages are suspended", || {
        site.dayend("messages list --state suspended --json", 0).json_lines().len() == 2
    });
    wait_until("the provider is offered", || Visitor::stranger(&server).get("/sign-in").contains("Test provider"));

    let mut node = Command::new("node");
    node.args(["--test-reporter=spec", "walks.js"]).current_dir(folder);
    let ran = node.env("CONSOLE_URL", &server.url).env("CONSOLE_PROJECT", site.path("")).output().unwrap();
    println!("{}{}", String::from_utf8_lossy(&ran.stdout), String::from_utf8_lossy(&ran.stderr));
    assert!(ran.status.success());
}
