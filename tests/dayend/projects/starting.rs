//! `init`, `completions` and `man`.

use crate::support::Site;

#[test]
fn a_new_project_checks_tests_and_runs() {
    let site = Site::new();
    site.dayend("init shop", 0).says(&["wrote dayend.yaml", "cd 'shop'"]);
    site.shell("cd shop && dayend check && dayend test").exits(0).says(&["no mistakes in 1 job", "1 passed, 0 failed"]);
    assert_eq!(site.shell("cd shop && dayend run load-orders --json").exits(0).counts(), [3, 2, 1, 0]);

    let settings: serde_json::Value = serde_json::from_str(&site.read("shop/.vscode/settings.json")).unwrap();
    assert_eq!(settings["yaml.schemas"]["./.dayend-schemas/job.json"][0], "/jobs/*.yaml");
    for (folder, file) in [("", "dayend.yaml"), ("jobs", "load-orders.yaml"), ("tests", "load-orders.yaml")] {
        let text = site.read(&format!("shop/{folder}/{file}"));
        let schema = text.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
        assert!(site.path(&format!("shop/{folder}/{schema}")).is_file(), "{schema}");
    }
}

#[test]
fn init_keeps_a_users_files_and_renews_the_schemas() {
    let site = Site::new();
    let own = ["shop/.gitignore", "shop/.vscode/settings.json", "shop/in/orders.csv"];
    own.iter().for_each(|name| _ = site.write(name, "mine"));
    site.dayend("init shop", 0).says(&["kept your in/orders.csv", "yaml.schemas"]);
    site.write("shop/dayend.yaml", "zone: UTC").write("shop/.dayend-schemas/job.json", "{}");
    let again = site.shell("cd shop/jobs && rm load-orders.yaml && dayend init --json").exits(0).json();
    assert_eq!(again["is_new"], false);
    assert_eq!(own.map(|name| site.read(name)), ["mine"; 3]);
    assert_eq!((site.read("shop/dayend.yaml"), site.list("shop/jobs")), ("zone: UTC".to_owned(), vec![]));
    assert_eq!(site.read("shop/.dayend-schemas/job.json"), site.dayend("schema job", 0).out);
    site.dayend("init dayend.yaml", 8).says(&["cannot write"]);
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let site = Site::new();
    for shell in ["bash", "zsh", "fish"] {
        site.dayend(&format!("completions {shell}"), 0).says(&["mark-ok", "allow-duplicate"]);
    }
    site.dayend("completions cmd", 2);
    site.dayend("man share/man1", 0);
    assert!(site.read("share/man1/dayend.1").contains("Exit codes"));
    assert!(site.read("share/man1/dayend-copy.1").contains(r"\-\-copybook"));
    assert!(site.read("share/man1/dayend-messages-resume.1").contains(r"\-\-all"));
    assert!(!site.path("share/man1/dayend-execute.1").exists());
}
