//! The conformance suite on each server, and what is particular to each protocol.
#![cfg(all(feature = "ftp", feature = "sftp", feature = "s3"))]

use std::fs;
use std::process::Command;

use dayend_record::FaultKind::{Failed, Transient};
use dayend_record::Result;
use dayend_testkit::{Ftp, S3, Sftp};
use serde_json::json;

use crate::conformance::conform;
use crate::partner::{Partner, Server, files};
use crate::step::{Step, assert_fault};

/// Sends a file with the connection's URL changed.
fn send_with(partner: &Partner, change: impl FnOnce(&str) -> String) -> Result<Vec<String>> {
    let mut step = Step::new(partner);
    step.url = change(&step.url);
    step.here.put("a", "content");
    let result = step.run(&json!({"from": "a", "to": "partner:in/", "reconnects": 0}));
    assert_eq!(step.there.files("in").len(), usize::from(result.is_ok()));
    result
}

/// The URL with its last setting, which is `key`, replaced.
fn with_last(url: &str, key: &str, new: &str) -> String {
    format!("{}{new}", url.split_once(&format!("&{key}=")).unwrap().0)
}

fn refuses_untrusted_certificates(partner: &Partner) {
    let stranger = Ftp::start_tls(false);
    let other_authority = format!("&ca={}", stranger.url().split_once("ca=").unwrap().1);
    for ca in ["", &other_authority] {
        assert_fault(send_with(partner, |url| with_last(url, "ca", ca)), Failed, "certificate is not trusted");
    }
    assert_fault(send_with(partner, |url| url.replace("127.0.0.1", "localhost")), Failed, "not valid for name");
    assert_fault(
        send_with(partner, |url| with_last(url, "ca", "&ca=a")),
        Failed,
        "a: expected certificates in PEM form",
    );
}

#[test]
#[ignore = "needs an FTP server"]
fn ftp() {
    let partner = Partner::new(Server::Ftp(Ftp::start()));
    conform(&partner);
    assert_fault(send_with(&partner, |url| url.replace("%2Fpw", "")), Failed, "cannot sign in as partner");
    // It never falls back to the clear.
    assert_fault(send_with(&partner, |url| url.replace("ftp:", "ftps:")), Failed, "AUTH");

    let step = Step::new(&partner);
    step.here.put("out/a\r\nDELE b", "content");
    assert_fault(step.run(&json!({"from": "out/*", "to": "partner:in/"})), Failed, "control character");
    step.there.put("out/..\\up", "content");
    assert_fault(step.run(&json!({"from": "partner:out/.*", "to": "in/"})), Failed, "holds a slash");

    step.here.put("b", "content");
    let sent = step.run(&json!({"from": "b", "to": format!("{}/in/", step.url)})).unwrap();
    assert_eq!(sent, [format!("ftp://{}/in/b", step.url.split_once('@').unwrap().1)]);
    assert_eq!(step.there.files("in"), files(&[("b", "content")]));
}

#[test]
#[ignore = "needs an FTP server"]
fn a_file_that_the_server_gives_out_once_is_kept() {
    let partner = Partner::new(Server::Ftp(Ftp::start()));
    let step = Step::new(&partner);
    step.there.put("out/a.once", "only copy");
    step.run(&json!({"from": "partner:out/*", "to": "in/", "move": true})).unwrap();
    assert_eq!((step.here.files("in"), step.there.files("out")), (files(&[("a.once", "only copy")]), files(&[])));
    crate::watching::takes_what_is_given_out_once(&partner);
}

#[test]
#[ignore = "needs an FTP server"]
fn a_file_that_is_given_out_once_outlives_a_comparison_and_a_later_failure() {
    let partner = Partner::new(Server::Ftp(Ftp::start()));
    let step = Step::new(&partner);
    step.here.put("in/a.once", "monday");
    step.there.put("out/a.once", "friday");
    step.run(&json!({"from": "partner:out/*", "to": "in/", "if_exists": "replace"})).unwrap();
    assert_eq!(step.here.files("in"), files(&[("a.once", "friday")]));

    let step = Step::new(&partner);
    step.here.put("in/b", "old");
    step.there.put("out/a.once", "only copy");
    step.there.put("out/b", "newer");
    assert_fault(step.run(&json!({"from": "partner:out/*", "to": "in/"})), Failed, "exists with other content");
    assert_eq!(step.here.files("in"), files(&[("a.once", "only copy"), ("b", "old")]));
}

#[test]
#[ignore = "needs an FTP server"]
fn a_server_that_is_gone_is_tried_a_bounded_number_of_times() {
    let partner = Partner::new(Server::Ftp(Ftp::start()));
    let (url, local) = (partner.new_base().1, Partner::local());
    drop(partner);
    let step = Step { url, ..Step::new(&local) };
    assert_fault(step.run(&json!({"from": "partner:a", "to": "in/", "reconnects": 2})), Transient, "(try 3 of 3)");
}

#[test]
#[ignore = "needs an FTP server"]
fn explicit_ftps() {
    let partner = Partner::new(Server::Ftp(Ftp::start_tls(false)));
    conform(&partner);
    refuses_untrusted_certificates(&partner);
    // The server's own certificate is trusted as it is, whatever name it holds.
    send_with(&partner, |url| url.replace("ca.pem", "server.pem").replace("127.0.0.1", "localhost")).unwrap();
}

#[test]
#[ignore = "needs an FTP server"]
fn implicit_ftps() {
    let partner = Partner::new(Server::Ftp(Ftp::start_tls(true)));
    conform(&partner);
    refuses_untrusted_certificates(&partner);
}

#[test]
#[ignore = "needs OpenSSH"]
fn sftp() {
    conform(&Partner::new(Server::Sftp(Sftp::start())));
}

#[test]
#[ignore = "needs OpenSSH"]
fn sftp_replaces_without_the_extensions_of_openssh() {
    let partner = Partner::new(Server::Sftp(Sftp::start_with("-P posix-rename,fsync")));
    let step = Step::new(&partner);
    step.here.put("a", "new");
    step.there.put("in/a", "old");
    step.run(&json!({"from": "a", "to": "partner:in/", "if_exists": "replace"})).unwrap();
    assert_eq!(step.there.files("in"), files(&[("a", "new")]));
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_refused_rename_keeps_both_files() {
    let partner = Partner::new(Server::Sftp(Sftp::start_with("-P posix-rename,rename")));
    let step = Step::new(&partner);
    step.here.put("out/a", "new");
    step.there.put("in/a", "old");
    let options = json!({"from": "out/a", "to": "partner:in/", "if_exists": "replace", "move": true});
    for _attempt in 0..2 {
        assert_fault(step.resume(&options), Failed, "Permission denied");
        assert_eq!((step.here.files("out"), step.there.files("in")), (files(&[("a", "new")]), files(&[("a", "old")])));
    }
}

#[test]
#[ignore = "needs OpenSSH"]
fn sftp_keys() {
    let partner = Partner::new(Server::Sftp(Sftp::start()));
    let Server::Sftp(server) = &partner.server else { unreachable!() };
    let trusting = |setting: &str| send_with(&partner, |url| with_last(url, "host_key", setting));
    trusting(&format!("&host_key=SHA256:other,{}", server.fingerprint("ecdsa"))).unwrap();
    let fault = assert_fault(trusting("&host_key=SHA256:other"), Failed, "is not the expected one");
    assert!(fault.hint.unwrap().contains(&format!("host_key={}", server.fingerprint("ed25519"))));

    let address = partner.new_base().1.split(['@', '/']).nth(3).unwrap().replace("127.0.0.1", "[127.0.0.1]");
    let line = |key: &str| format!("{address} {}", fs::read_to_string(server.file(key)).unwrap());
    let known = |text: String| {
        fs::write(server.file("known_hosts"), text).unwrap();
        trusting(&format!("&known_hosts={}", server.file("known_hosts").display()))
    };
    known(line("host_ecdsa.pub")).unwrap();
    assert_fault(known(String::new()), Failed, &format!("{}, is not known", server.fingerprint("ed25519")));
    assert_fault(known(line("user.pub")), Failed, "is not the expected one");
    assert_fault(known(format!("{0}@revoked {0}", line("host_ecdsa.pub"))), Failed, "is not known");

    assert_fault(send_with(&partner, |url| url.replace("/user&", "/host_ecdsa&")), Failed, "cannot sign in");
    let locking = ["-q", "-t", "rsa", "-b", "2048", "-a", "1", "-N", "s3cret", "-f"];
    assert!(Command::new("ssh-keygen").args(locking).arg(server.file("locked")).status().unwrap().success());
    fs::copy(server.file("locked.pub"), server.file("user.pub")).unwrap();
    let locked = |password: &str| send_with(&partner, |url| url.replace("/user&", "/locked&").replace('@', password));
    locked(":s3cret@").unwrap();
    assert_fault(locked("@"), Failed, "passphrase");
}

#[test]
#[ignore = "needs an S3 server"]
fn s3() {
    let partner = Partner::new(Server::S3(S3::start()));
    let Server::S3(server) = &partner.server else { unreachable!() };
    conform(&partner);
    refuses_untrusted_certificates(&partner);
    if server.checks_signatures {
        assert_fault(send_with(&partner, |url| url.replace("%2Fpw", "")), Failed, "403");
    }

    let step = Step::new(&partner);
    let url = step.url.replace("/base", "/%2E%2E/base");
    step.here.put("a", "content");
    assert_fault(step.run(&json!({"from": "a", "to": url})), Failed, "cannot have . or ..");

    let astray = Step { url: server.url().replace("@dayend/", "@mistyped/"), ..Step::new(&partner) };
    assert_fault(astray.run(&json!({"from": "partner:a", "to": "in/", "if_missing": "skip"})), Failed, "NoSuchBucket");

    let step = Step { url: server.url(), ..step };
    server.put_many("many/", 1003);
    assert_eq!(step.run(&json!({"from": "partner:many/?003", "to": "in/"})).unwrap(), ["in/0003", "in/1003"]);

    let before = server.unfinished_uploads().len();
    assert_fault(step.run(&json!({"from": "a", "to": "partner:many/0001"})), Failed, "exists with other content");
    assert_eq!(server.unfinished_uploads().len(), before);
}
