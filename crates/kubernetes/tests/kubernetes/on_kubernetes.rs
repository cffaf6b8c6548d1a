//! Against the cluster of KUBECONFIG, with `kubectl` as the operator. docs/kubernetes.md lists the variables.

use std::env;
use std::process::Command;
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use dayend_kubernetes::{Event, Exit, Options, Task, remove, run};
use dayend_port::Stop;
use serde_json::{Value, from_value, json};

struct Case {
    options: Options,
    task: Task,
    stop: Stop,
    leave: Stop,
}

/// What one call of `run` gave.
#[derive(Debug, Default)]
struct Heard {
    created: u32,
    lines: Vec<String>,
    reasons: Vec<String>,
}

fn kubectl(arguments: &[&str]) -> String {
    let mut command = Command::new("kubectl");
    command.envs(env::var_os("DAYEND_TEST_OPERATOR_KUBECONFIG").map(|path| ("KUBECONFIG", path)));
    let output = command.args(arguments).output().expect("kubectl is installed");
    assert!(output.status.success(), "kubectl {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn exited(code: i32, message: &str) -> Exit {
    Exit::Code { code, message: message.into() }
}

impl Case {
    fn new(script: &str, mut options: Value) -> Case {
        let image = env::var("DAYEND_TEST_IMAGE").expect("DAYEND_TEST_IMAGE names an image with a shell");
        let keys = options.as_object_mut().unwrap();
        keys.entry("image").or_insert(json!(image));
        keys.entry("pull_policy").or_insert(json!("if_not_present"));
        keys.entry("user").or_insert(json!(65532));
        let seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        let task = Task {
            key: format!("{seconds:x}{:08x}", fastrand::u32(..)),
            label: "run 7 of load, step a[2]".into(),
            arguments: ["sh", "-c", script].map(String::from).into(),
            ..Task::default()
        };
        Case { options: from_value(options).unwrap(), task, stop: Stop::default(), leave: Stop::default() }
    }

    fn run(&self, react: impl Fn(Event) + Sync) -> (Exit, Heard) {
        let heard = Mutex::new(Heard::default());
        let exit = run(&self.options, &self.task, &self.stop, &self.leave, &|event| {
            let mut heard = heard.lock().unwrap();
            match event {
                Event::Created => heard.created += 1,
                Event::Line(line) => heard.lines.push(line.into()),
                Event::Waiting(reason) => heard.reasons.push(reason.into()),
                Event::Running | Event::Secret(_) => {}
            }
            react(event);
        });
        (exit.unwrap(), heard.into_inner().unwrap())
    }

    /// `kubectl` with these words, on what belongs to the task.
    fn kubectl(&self, words: &str) -> String {
        let selector = format!("--selector=dayend/job=dayend-{}", self.task.key);
        kubectl(&words.split(' ').chain([&*selector]).collect::<Vec<_>>())
    }

    fn leave_at(&mut self, when: Event) -> Heard {
        let (exit, heard) = self.run(|event| {
            if event == when {
                self.leave.request();
            }
        });
        assert_eq!((exit, heard.created), (Exit::Left, 1));
        (self.leave, self.task.was_started, self.task.lines_seen) = (Stop::default(), true, heard.lines.len() as u64);
        heard
    }
}

impl Drop for Case {
    fn drop(&mut self) {
        let _ = remove(&self.options, &self.task.key);
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn words_reach_the_process_untouched_and_its_own_come_back() {
    let script = r#"printf '<%s>\n' "$@" "$WORD" "$PWD"; printf 'no end'; printf why >/dev/termination-log; exit 3"#;
    let mut case = Case::new(script, json!({"folder": "/etc"}));
    case.task.arguments.extend(["sh", "$(WORD)", "$$ $", "", "é 'hush-argument'"].map(String::from));
    case.task.env.push(("WORD".into(), "hush-variable $(HOME)".into()));
    case.task.repeatable = true;
    let (exit, heard) = case.run(|_| {});
    assert_eq!((exit, heard.created), (exited(3, "why"), 1));
    let lines = ["<$(WORD)>", "<$$ $>", "<>", "<é 'hush-argument'>", "<hush-variable $(HOME)>", "</etc>", "no end"];
    assert_eq!(heard.lines, lines);
    let kept = case.kubectl("get jobs,pods --output=yaml");
    assert!(kept.contains("step a[2]") && !kept.contains("hush"), "{kept}");

    // A server that was killed before it recorded this finds the same.
    (case.task.was_started, case.task.lines_seen) = (true, 6);
    let (exit, heard) = case.run(|_| {});
    assert_eq!((exit, heard.created, heard.lines), (exited(3, "why"), 0, vec!["no end".into()]));

    remove(&case.options, &case.task.key).unwrap();
    remove(&case.options, &case.task.key).unwrap();
    case.kubectl("wait --for=delete secrets,pods --timeout=60s");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_job_that_was_left_is_adopted_with_each_line_once() {
    for when in [Event::Created, Event::Line("2")] {
        let mut case = Case::new("seq 2; sleep 2; seq 3 5000; sleep 1", json!({}));
        let first = case.leave_at(when);
        if when == Event::Created {
            assert_eq!(case.kubectl("get pods --output=name"), "");
        }
        let (exit, second) = case.run(|_| {});
        assert_eq!((exit, second.created), (exited(0, ""), 0));
        assert_eq!([first.lines, second.lines].concat(), (1..=5000).map(|n| n.to_string()).collect::<Vec<_>>());
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_stop_leaves_no_job_and_no_pod() {
    let blocked = json!({"node_selector": {"dayend-test": "nowhere"}});
    for (options, had_started) in [(json!({}), true), (blocked, false)] {
        let case = Case::new("echo up; sleep 600", options);
        let (exit, _) = case.run(|event| {
            if matches!(event, Event::Line(_) | Event::Waiting(_)) {
                case.stop.request();
            }
        });
        assert_eq!(exit, Exit::Stopped { had_started });
        assert_eq!(case.kubectl("get jobs,pods --output=name"), "");
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_lost_pod_is_replaced_only_if_the_task_is_repeatable() {
    for (what, repeatable) in [("pods", false), ("pods", true), ("jobs", false), ("jobs", true)] {
        let mut case = Case::new("hostname; sleep 600", json!({}));
        case.task.repeatable = repeatable;
        let is_first = Mutex::new(true);
        let (exit, heard) = case.run(|event| match event {
            Event::Line(_) if std::mem::take(&mut *is_first.lock().unwrap()) => {
                case.kubectl(&format!("delete {what} --wait=false"));
            }
            Event::Line(pod) => {
                let running = case.kubectl("get pods --field-selector=status.phase=Running --output=name");
                assert_eq!(running.trim(), format!("pod/{pod}"));
                case.stop.request();
            }
            _ => {}
        });
        match exit {
            Exit::Lost(why) if !repeatable => assert!(why.contains("was deleted"), "{why}"),
            exit => assert_eq!(exit, Exit::Stopped { had_started: true }, "{heard:?}"),
        }
        assert_eq!((heard.created, heard.lines.len()), (1, 1 + usize::from(repeatable)), "{heard:?}");
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_job_that_went_while_nobody_looked_runs_again_only_if_repeatable() {
    let mut case = Case::new("echo ran", json!({}));
    (case.task.was_started, case.task.lines_seen) = (true, 9);
    let (exit, heard) = case.run(|_| {});
    assert!(matches!(exit, Exit::Lost(_)) && heard.lines.is_empty(), "{exit:?}");
    case.task.repeatable = true;
    let (exit, heard) = case.run(|_| {});
    assert_eq!((exit, heard.lines), (exited(0, ""), vec!["ran".into()]));
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_pod_that_cannot_start_says_why() {
    let cases = [
        (json!({"image": "localhost/absent:1", "pull_policy": "never"}), "sh", "the image is missing"),
        (json!({"resources": {"requests": {"cpu": "9000"}}, "start_timeout": "3s"}), "sh", "Insufficient cpu"),
        (
            json!({"volumes": [{"claim": "absent", "mount": "/in"}], "start_timeout": "3s"}),
            "sh",
            "\"absent\" not found",
        ),
        (json!({"service_account": "absent", "start_timeout": "12s"}), "sh", "\"absent\" not found"),
        (json!({"secrets": ["absent"], "start_timeout": "20s"}), "sh", "secret \"absent\" not found"),
        (json!({}), "absent", "executable file not found"),
    ];
    std::thread::scope(|scope| {
        for (options, program, expected) in cases {
            scope.spawn(move || {
                let mut case = Case::new("echo ran", options);
                case.task.arguments[0] = program.into();
                let (exit, heard) = case.run(|_| {});
                assert!(matches!(&exit, Exit::NeverStarted(why) if why.contains(expected)), "{exit:?} {heard:?}");
                assert_eq!(case.kubectl("get jobs,pods --output=name"), "");
            });
        }
    });
}

#[test]
#[ignore = "needs Kubernetes"]
fn what_the_cluster_refuses_is_a_fault() {
    let too_much = json!({"resources": {"requests": {"cpu": "2"}, "limits": {"cpu": "1"}}});
    for (options, variable, expected) in [(too_much, "A", "less than or equal to cpu limit"), (json!({}), "A B", "A B")]
    {
        let mut case = Case::new("true", options);
        case.task.env.push((variable.into(), "hush".into()));
        let fault = run(&case.options, &case.task, &case.stop, &case.leave, &|_| {}).unwrap_err();
        assert!(fault.message.contains(expected) && !fault.message.contains("hush"), "{fault}");
        assert_eq!(case.kubectl("get jobs,pods --output=name"), "");
    }
}
