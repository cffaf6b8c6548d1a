//! Steps as Jobs on the cluster of KUBECONFIG. docs/kubernetes.md says what these tests need.

mod on_kubernetes {
    use std::env;
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    use tempfile::TempDir;

    use crate::support::{CLAIMS_TABLE, Db, Running, Site, claims, wait_until};

    /// A published project whose pods see `shared` where the test does, and a PostgreSQL that is store and target.
    struct Cluster {
        site: Site,
        db: Db,
        shared: TempDir,
        /// Of the job and of the Secret, so that tests can share a namespace.
        name: String,
        password: String,
    }

    fn variable(name: &str) -> String {
        env::var(name).unwrap_or_else(|_| panic!("{name} is not set: see docs/kubernetes.md"))
    }

    impl Cluster {
        /// In `steps`, SHARED stands for the shared folder.
        fn new(steps: &str) -> Cluster {
            let (site, db, host) = (Site::new(), Db::postgres(), variable("DAYEND_TEST_HOST"));
            let [name, password] = ["test", "hush"].map(|word| format!("{word}-{:016x}", fastrand::u64(..)));
            let server = db.server();
            db.run(&format!(
                "create role pods login password '{password}'; alter database postgres owner to pods;
                 set role pods; {CLAIMS_TABLE}"
            ));
            server.configure(&format!("listen_addresses = '127.0.0.1, {host}'"));
            let rules = "host all postgres 127.0.0.1/32 trust\nhost all pods all scram-sha-256\n";
            fs::write(server.folder().join("data/pg_hba.conf"), rules).unwrap();
            server.crash_and_restart();
            let url = format!("postgres://pods:{password}@{host}:{}/postgres?sslmode=disable", server.port);

            let shared = TempDir::new_in(variable("DAYEND_TEST_FOLDER")).unwrap();
            fs::set_permissions(&shared, Permissions::from_mode(0o777)).unwrap();
            let (image, folder) = (variable("DAYEND_TEST_IMAGE"), shared.path().to_str().unwrap());
            let settings = format!(
                "connections: {{db: \"${{env.DB_URL}}\"}}
kubernetes:
  image: {image}
  pull_policy: if_not_present
  secrets: [{name}]
  volumes: [{{host_path: {folder}, mount: {folder}}}]
  folder: {folder}
"
            );
            site.write("dayend.yaml", settings).job(&name, &format!("steps:\n{}", steps.replace("SHARED", folder)));
            site.set_env("DB_URL", &url).set_env("DAYEND_STORE", &url).set_env("KUBECONFIG", &variable("KUBECONFIG"));
            site.dayend("project publish", 0);
            let cluster = Cluster { site, db, shared, name, password };
            let values = format!("--from-literal='DB_URL={url}' --from-literal=SEAL=known-to-the-cluster-alone");
            cluster.kubectl(&format!("create secret generic {} {values}", cluster.name));
            cluster
        }

        fn kubectl(&self, arguments: &str) -> String {
            let config = env::var("DAYEND_TEST_OPERATOR_KUBECONFIG").unwrap_or_else(|_| variable("KUBECONFIG"));
            self.site.shell(&format!("KUBECONFIG='{config}' kubectl {arguments}")).exits(0).out
        }

        /// The `jobs` or `pods` of the steps whose labels end so, as `kubectl` names them.
        fn objects(&self, kind: &str, ending: &str) -> Vec<String> {
            let format = r#"{range .items[*]}{.metadata.name} {.metadata.annotations.dayend/step}{"\n"}{end}"#;
            let listed = self.kubectl(&format!("get {kind} --output=jsonpath='{format}'"));
            let own = listed.lines().filter(|line| line.contains(&self.name) && line.ends_with(ending));
            own.map(|line| format!("{kind}/{}", line.split(' ').next().unwrap())).collect()
        }

        fn serve(&self) -> Running {
            let server = self.site.start("serve --listen 127.0.0.1:0");
            wait_until("the server is there", || {
                !self.site.dayend("workers --json", 0).out.trim_matches(['[', ']', '\n']).is_empty()
            });
            server
        }

        fn submit(&self) -> Running {
            self.site.start(&format!("submit {} --wait --json", self.name))
        }

        fn log(&self) -> String {
            self.site.start("log 1").wait().out
        }

        fn wait_for_log(&self, words: &str) {
            wait_until(words, || self.log().contains(words));
        }

        fn read(&self, name: &str) -> String {
            fs::read_to_string(self.shared.path().join(name)).unwrap_or_default()
        }

        fn write(&self, name: &str, text: &str) {
            fs::write(self.shared.path().join(name), text).unwrap();
        }
    }

    impl Drop for Cluster {
        fn drop(&mut self) {
            let left = self.objects("jobs", "");
            self.kubectl(&format!("delete --ignore-not-found --wait=false secrets/{} {}", self.name, left.join(" ")));
            assert!(left.is_empty() || std::thread::panicking(), "{left:?} outlived the run");
        }
    }

    /// Notes each of its starts, and ends when the test says so.
    const GATED: &str = "  work:
    kubernetes: {}
    shell: echo start >>starts; echo before-gate; until [ -e gate ]; do sleep 0.1; done; echo after-gate
";

    #[test]
    #[ignore = "needs Kubernetes"]
    fn a_load_in_four_partitions_is_exact_although_a_pod_is_deleted() {
        const RECORDS: u32 = 40_000;
        let cluster = Cluster::new(
            "  load:
    kubernetes: {}
    read: {file: SHARED/claims.csv}
    write: {db: db, table: claims}
    partitions: 4
    rate: 2000
",
        );
        cluster.write("claims.csv", &claims(1..=RECORDS));
        let (_server, run) = (cluster.serve(), cluster.submit());
        let first_quarter = format!("claims where id <= {}", RECORDS / 5);
        wait_until("the first partition has rows", || cluster.db.count(&first_quarter) > 0);
        let pod = cluster.objects("pods", "load[1]").join(" ");
        cluster.kubectl(&format!("delete {pod} --grace-period=1"));
        assert!(cluster.db.count(&first_quarter) < RECORDS / 5, "the pod went too late");

        assert_eq!(run.wait().exits(0).counts(), [RECORDS.into(), RECORDS.into(), 0, 0]);
        cluster.db.has_claims(1..=RECORDS);
        let log = cluster.log();
        assert_eq!(log.matches("so another pod takes its place").count(), 1, "{log}");
    }

    #[test]
    #[ignore = "needs Kubernetes"]
    fn a_file_is_whole_although_its_pod_is_deleted() {
        // The second is spooled first, and the pod takes its own disk with it.
        for (file, print) in [("out.csv", "cat"), ("out.csv.gz", "gzip -dc")] {
            let cluster = Cluster::new(&format!(
                "  copy:
    kubernetes: {{}}
    read: {{file: SHARED/claims.csv}}
    write: {{file: SHARED/{file}}}
    rate: 1000
    checkpoint: {{records: 500}}
"
            ));
            cluster.write("claims.csv", &claims(1..=10_000));
            let (_server, run) = (cluster.serve(), cluster.submit());
            wait_until("the step runs", || cluster.site.state_of(1, "copy") == "running");
            wait_until("records are written", || cluster.site.show(1)["steps"][0]["written"].as_u64() > Some(0));
            cluster.kubectl(&format!("delete {} --grace-period=1", cluster.objects("pods", "copy").join(" ")));
            run.wait().exits(0).says(&["so another pod takes its place"]);
            let written = cluster.site.shell(&format!("{print} '{}'", cluster.shared.path().join(file).display()));
            assert!(written.out == cluster.read("claims.csv"), "{file} has {} lines", written.out.lines().count());
        }
    }

    #[test]
    #[ignore = "needs Kubernetes"]
    fn logs_outputs_and_exit_codes_come_back() {
        // The pause is for containerd, which on a busy node drops what it has not yet copied when a process ends.
        let cluster = Cluster::new(
            r#"  count:
    kubernetes: {}
    shell: echo 42 >/dev/termination-log; echo "seal=$SEAL, store=$DAYEND_STORE, db=$DB_URL"; yes $(seq 200) | head -2000; echo last-line; sleep 2
  fail:
    kubernetes: {}
    run: [sh, -c, 'echo try >>tries; echo "no more than $0" >&2; exit 3', "${steps.count.output}"]
    retry: {times: 1, wait: 0s}
"#,
        );
        let _server = cluster.serve();
        let run = cluster.submit().wait().exits(8);
        assert_eq!(run.states(), ["count succeeded", "fail failed"]);
        assert_eq!((run.json()["steps"][1]["rc"].as_i64(), &*cluster.read("tries")), (Some(3), "try\ntry\n"));
        let words = [
            "seal=***, store=, db=postgres://pods:***@",
            "lines left out]",
            "last-line",
            "exited with code 3: no more than 42",
        ];
        assert!(!cluster.site.dayend("log 1", 0).says(&words).out.contains(&cluster.password));
    }

    #[test]
    #[ignore = "needs Kubernetes"]
    fn a_stop_or_a_deleted_pod_leaves_a_command_in_doubt_and_no_job() {
        for is_stop in [true, false] {
            let cluster = Cluster::new(GATED);
            let (_server, run) = (cluster.serve(), cluster.submit());
            cluster.wait_for_log("before-gate");
            match is_stop {
                true => drop(cluster.site.dayend("stop 1", 0)),
                false => drop(cluster.kubectl(&format!("delete {}", cluster.objects("pods", "work").join(" ")))),
            }
            assert_eq!(run.wait().states(), ["work in_doubt"]);
            assert_eq!([cluster.objects("jobs", ""), cluster.objects("pods", "")].concat(), [""; 0]);
            assert_eq!(cluster.read("starts"), "start\n");
        }
    }

    #[test]
    #[ignore = "needs Kubernetes"]
    fn a_restarted_server_adopts_its_job() {
        for (signal, ends_meanwhile) in [("KILL", false), ("KILL", true), ("TERM", false)] {
            let cluster = Cluster::new(GATED);
            let server = cluster.serve();
            cluster.site.dayend(&format!("submit {}", cluster.name), 0);
            cluster.wait_for_log("before-gate");
            server.signal(signal);
            server.wait();
            if ends_meanwhile {
                cluster.write("gate", "");
                cluster.kubectl(&format!("wait --for=condition=Complete {}", cluster.objects("jobs", "").join(" ")));
            }
            let _server = cluster.serve();
            cluster.wait_for_log(if signal == "KILL" { "was lost" } else { "handed on" });
            cluster.write("gate", "");
            wait_until("the run ends", || cluster.site.show(1)["state"] != "running");
            assert_eq!(cluster.site.dayend("show 1 --json", 0).states(), ["work succeeded"]);
            let log = cluster.log();
            assert_eq!(["before-gate", "after-gate"].map(|line| log.matches(line).count()), [1, 1], "{log}");
            assert_eq!(cluster.read("starts"), "start\n");
        }
    }

    #[test]
    #[ignore = "needs Kubernetes"]
    fn a_resume_ends_the_pod_of_a_killed_run_before_it_starts_another() {
        let cluster = Cluster::new(
            "  work:
    kubernetes: {}
    repeatable: true
    shell: trap 'sleep 3; echo end >>story; exit 1' TERM; echo start >>story; until [ -e gate ]; do sleep 0.1; done
",
        );
        let start = || cluster.site.start(&format!("run {}", cluster.name));
        let first = start();
        wait_until("it runs", || !cluster.read("story").is_empty());
        first.kill();
        let second = start();
        wait_until("it runs again", || cluster.read("story").matches("start").count() == 2);
        cluster.write("gate", "");
        second.wait().exits(0);
        assert_eq!(cluster.read("story"), "start\nend\nstart\n");
    }

    #[test]
    #[ignore = "needs Kubernetes"]
    fn show_says_why_a_pod_does_not_start() {
        let cluster = Cluster::new(
            "  missing:
    kubernetes: {image: localhost/absent:1, pull_policy: never}
    run: [date]
  huge:
    after: []
    kubernetes: {resources: {requests: {cpu: 9000}}, start_timeout: 10s}
    run: [date]
",
        );
        let (_server, run) = (cluster.serve(), cluster.submit());
        wait_until("show has the reason", || cluster.site.start("show 1").wait().out.contains("Insufficient cpu"));
        assert_eq!(cluster.site.state_of(1, "huge"), "running");
        assert_eq!(run.wait().exits(8).states(), ["missing failed", "huge failed"]);
        let words = ["the image is missing", "localhost/absent:1", "no pod started within 10s", "Insufficient cpu"];
        cluster.site.dayend("show 1", 0).says(&words);
    }
}
