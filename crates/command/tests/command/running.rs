use std::fs;
use std::os::unix::fs::PermissionsExt;

use dayend_command::{Exit, Launch, Secrets, run};
use dayend_port::Stop;
use dayend_record::FaultKind;

use crate::{run_in, run_script, shell};

#[test]
fn a_command_gives_its_exit_and_its_output() {
    for (script, exit, output) in [
        ("printf 'a\\n b \\n\\n'; echo noise >&2", Exit::Code(0), "a\n b "),
        ("printf 'no line break'; exit 3", Exit::Code(3), "no line break"),
        ("printf 'crlf\\r\\n'", Exit::Code(0), "crlf"),
        ("printf 'a\\377b'", Exit::Code(0), "a\u{fffd}b"),
        ("kill -9 $$", Exit::Signal(9), ""),
        ("cat; echo nothing to read", Exit::Code(0), "nothing to read"),
        ("seq 15000; echo", Exit::Code(0), "15000"),
        ("seq 100000", Exit::Code(0), "100000"),
        ("exec >&- 2>&-; sleep 0.05; exit 4", Exit::Code(4), ""),
    ] {
        let (finished, _) = run_script(script);
        assert_eq!((finished.exit, &*finished.output), (exit, output), "{script}");
    }
}

#[test]
fn arguments_and_variables_arrive_whole() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("show");
    // Written by another process: a file that this one holds open while a test forks cannot be run.
    let text = r#"printf '#!/bin/sh\nprintf "%%s|" "$@" "$V" "$DAYEND_STEP_TOKEN"' > show"#;
    run_in(folder.path(), text, &Secrets::default());
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let launch = Launch {
        arguments: ["./show", "a b", "$HOME; *", ""].map(String::from).into(),
        env: vec![("V".into(), "x\ny".into())],
        ..shell("", folder.path())
    };
    let finished = run(&launch, &Stop::default(), &Secrets::default(), &|_| {}).unwrap();
    assert_eq!(finished.output, format!("a b|$HOME; *||x\ny|{}|", launch.token));
}

#[test]
fn a_program_that_cannot_start_says_why() {
    let folder = tempfile::tempdir().unwrap();
    run_in(folder.path(), r"echo > plain; printf '#!/bin/sh\r\n' > dos; chmod +x dos", &Secrets::default());
    for (program, inside, expected) in [
        ("no-such-program", "", "not on the PATH"),
        ("./missing", "", "no such file"),
        ("./plain", "", "chmod +x"),
        ("dos", "", "write ./dos"),
        ("./dos", "", "Windows line break"),
        ("echo hello", "", "items of a list"),
        ("true", "gone", "there is no folder"),
    ] {
        let launch = Launch { arguments: vec![program.into()], ..shell("", &folder.path().join(inside)) };
        let fault = run(&launch, &Stop::default(), &Secrets::default(), &|_| {}).unwrap_err().to_string();
        assert!(fault.contains(expected), "{program}: {fault}");
    }
}

#[test]
fn nothing_starts_after_a_stop() {
    let (folder, stop) = (tempfile::tempdir().unwrap(), Stop::default());
    stop.request();
    let fault = run(&shell("touch ran", folder.path()), &stop, &Secrets::default(), &|_| {}).unwrap_err();
    assert_eq!((fault.kind, folder.path().join("ran").exists()), (FaultKind::Stopped, false));
}

#[test]
fn a_long_log_keeps_its_start_and_its_end() {
    let (finished, log) = run_script("seq -f '%099g' 50000 >&2");
    let bytes: usize = log.iter().map(|line| line.len() + 1).sum();
    assert!((1_250_000..1_400_000).contains(&bytes), "{bytes}");
    let numbers: Vec<usize> = log.iter().filter_map(|line| line.parse().ok()).collect();
    assert_eq!((numbers[0], numbers[numbers.len() - 1]), (1, 50_000));
    assert!(log.contains(&format!("[{} lines left out]", 50_000 - numbers.len())));
    assert_eq!(finished.tail, log[log.len() - 10..]);
}

#[test]
fn a_long_line_is_cut_and_marked() {
    let (finished, log) = run_script("head -c 3000000 /dev/zero | tr '\\0' x");
    assert_eq!(log, [format!("{} [cut]", "x".repeat(8 << 10))]);
    assert_eq!(finished.output, format!("{} [cut]", "x".repeat(64 << 10)));
}
