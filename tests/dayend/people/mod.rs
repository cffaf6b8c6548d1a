//! Workflows with people in them: tasks, and signing in at a provider.

mod answering;
mod changed_runs;
mod own_runs;
mod provider;
mod supply_chain;

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::{Ran, Server, Site, wait_until};

const PASSWORD: &str = "a long enough password";
/// Each one's name, role and groups.
const STAFF: [(&str, &str, &str); 5] = [
    ("ada", "admin", "''"),
    ("olga", "operator", "buyers"),
    ("bea", "viewer", "buyers"),
    ("carl", "viewer", "buyers"),
    ("mia", "viewer", "managers"),
];
const APPROVAL: &str = "steps:
  prepare: {run: [\"true\"]}
  approve: {task: {title: Pay it, group: buyers}}
  pay: {shell: echo paid >> paid}
";

/// A server, and people who have signed in to it.
struct Office {
    server: Server,
    site: Site,
    tokens: HashMap<String, String>,
}

impl Office {
    fn with_jobs(jobs: &[(&str, &str)]) -> Office {
        Office::in_site(Site::new(), jobs)
    }

    fn in_site(site: Site, jobs: &[(&str, &str)]) -> Office {
        jobs.iter().for_each(|(name, text)| _ = site.job(name, text));
        let server = site.serve("");
        let sign_in = |(name, role, groups): (&str, &str, &str)| {
            site.shell(&format!("echo {PASSWORD} | dayend user create {name} --role {role} --groups {groups}"))
                .exits(0);
            let issued =
                server.json("", "POST /api/v1/sign-in", &json!({"name": name, "password": PASSWORD}).to_string());
            (name.to_owned(), issued["token"].as_str().unwrap().to_owned())
        };
        Office { tokens: STAFF.map(sign_in).into(), server, site }
    }

    #[track_caller]
    fn by(&self, name: &str, arguments: &str, code: i32) -> Ran {
        let (url, token) = (&self.server.url, &self.tokens[name]);
        self.site.shell(&format!("DAYEND_SERVER={url} DAYEND_TOKEN={token} exec dayend {arguments}")).exits(code)
    }

    /// The numbers of the tasks that are theirs to answer.
    fn inbox(&self, name: &str) -> Vec<i64> {
        self.by(name, "tasks list --mine --json", 0).json_lines().iter().map(|it| it["id"].as_i64().unwrap()).collect()
    }
}

impl Site {
    /// Until the task is open, and its run waits for it.
    fn await_task(&self, task: u32) -> Value {
        let show = format!("tasks show {task} --json");
        wait_until(&format!("a run waits for task {task}"), || {
            let found: Value = serde_json::from_str(&self.start(&show).wait().out).unwrap_or_default();
            let step = found["step"].as_str().and_then(|label| label.split('[').next());
            found["run"].as_u64().zip(step).is_some_and(|(run, step)| self.state_of(run as u32, step) == "waiting")
        });
        // The step may have changed it between the two looks above.
        self.dayend(&show, 0).json()
    }

    /// Each as `ACTION by ACTOR`.
    fn history_of_task(&self, task: u32) -> Vec<String> {
        let history = self.dayend(&format!("tasks show {task} --json"), 0).json()["history"].take();
        let line =
            |it: &Value| format!("{} by {}", &it["action"].as_str().unwrap()[5..], it["actor"].as_str().unwrap());
        history.as_array().unwrap().iter().map(line).collect()
    }
}
