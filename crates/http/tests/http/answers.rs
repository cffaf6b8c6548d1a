use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use crate::server::{SILENCE, STOP, Server, redirect, reply};
use crate::{assert_like, options, send, send_in};

const CUT_SHORT: &str = "HTTP/1.1 200 X\r\ncontent-length: 10\r\n\r\nhalf";

fn busy(status: u16, retry_after: &str) -> String {
    format!("HTTP/1.1 {status} X\r\nretry-after: {retry_after}\r\ncontent-length: 0\r\n\r\n")
}

#[test]
fn a_busy_server_gets_the_same_request_again() {
    let server = Server::start(&[&busy(429, "1"), &busy(503, "Sun, 06 Nov 1994 08:49:37 GMT"), &reply(201, "made")]);
    assert_eq!(send(&options(&server.url, "body: pay")), "ok 201: made");
    assert_eq!(server.requests(), vec![server.requests()[0].clone(); 3]);
    assert_eq!(send(&options(&Server::start(&[&reply(504, "late")]).url, "")), "not ok 504: late");
}

#[test]
fn a_request_that_left_is_answered_or_in_doubt() {
    for (answer, more, start, part) in [
        (&*reply(201, "made"), "", "ok 201: made", ""),
        (&reply(500, "broken"), "", "not ok 500: broken", ""),
        (&reply(502, ""), "", "in doubt", "a gateway answered with status 502"),
        (&reply(504, ""), "", "in doubt", "may have carried out the request"),
        (&reply(504, ""), "ok: [504]", "ok 504", ""),
        (&reply(429, ""), "", "not ok 429", ""),
        (&busy(429, "3600"), "", "not ok 429", ""),
        (&busy(503, "Fri, 31 Dec 2100 23:59:59 GMT"), "", "not ok 503", ""),
        (&busy(500, "0"), "", "not ok 500", ""),
        (&reply(409, ""), "ok: [409]", "ok 409", ""),
        (&reply(200, ""), "ok: [409]", "not ok 200", ""),
        (&reply(200, &format!("{}SESAME{}", "x".repeat(65_533), "y".repeat(99))), "", "ok 200", "x*** [cut]"),
        ("", "", "in doubt: POST http://127.0.0.1:", ""),
        ("nonsense\r\n\r\n", "", "in doubt", ""),
        (CUT_SHORT, "", "in doubt", "the status was 200, but the body is incomplete"),
        (SILENCE, "timeout: 1s", "in doubt", "`timeout` ran out"),
        (STOP, "", "in doubt", "stopped"),
        (&redirect(302, "/done"), "", "in doubt", "list 302 in `ok`"),
        (&redirect(303, "/done"), "ok: [303]", "ok 303", ""),
    ] {
        let server = Server::start(&[answer]);
        let options = options(&format!("{}/hooks/private", server.url), &format!("body: pay\n{more}"));
        let outcome = send_in(tempfile::tempdir().unwrap().path(), &options, &server.stop);
        assert_like(&outcome, start, part);
        assert_eq!((server.requests().len(), outcome.contains("private")), (1, false), "{outcome}");
    }
}

#[test]
fn a_request_that_never_left_plainly_fails() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    // This end of a connection holds a port on which nothing can listen.
    let held = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    assert_like(&send(&options(&format!("http://{}", held.local_addr().unwrap()), "body: a")), "Failed", "refused");
    let no_handshake = format!("https://{}", listener.local_addr().unwrap());
    assert_like(&send(&options(&no_handshake, "body: a\nconnect_timeout: 100ms")), "Failed", "no connection within");
}

#[test]
fn a_redirect_takes_no_header_and_no_body_to_another_server() {
    let other = Server::start(&[&reply(200, "there")]);
    let first = Server::start(&[&redirect(307, "/moved"), &redirect(307, &other.url)]);
    let headers = "headers: {Authorization: Bearer mine, X-Partner: mine}";
    assert_eq!(send(&options(&first.url, headers)), "ok 200: there");
    assert_like(&first.requests()[1], "GET /moved", "authorization: Bearer mine");
    assert!(!other.requests()[0].contains("mine"));

    assert_like(&send(&options(&first.url, "body: pay")), "Failed", "another server");
    assert_like(&first.requests()[3], "POST /moved", "\n\npay");
    assert_eq!(other.requests().len(), 1);
    assert_like(&send(&options(&Server::start(&[&redirect(301, "/")]).url, "")), "Failed", "more than 10 redirects");
}

#[test]
fn a_download_appears_whole_or_not_at_all() {
    let (folder, large) = (tempfile::tempdir().unwrap(), "SESAME".repeat(2_000_000));
    let server = Server::start(&[&reply(200, &large), CUT_SHORT, &reply(404, "gone"), STOP]);
    for expected in ["ok 200: ", "in doubt", "not ok 404: gone", "in doubt"] {
        assert_like(&send_in(folder.path(), &options(&server.url, "save_to: in/rates"), &server.stop), expected, "");
        assert!(fs::read_to_string(folder.path().join("in/rates")).unwrap() == large);
        assert_eq!(fs::read_dir(folder.path().join("in")).unwrap().count(), 1);
    }
}

#[test]
#[ignore = "needs OpenSSL"]
fn tls_sends_nothing_to_a_server_that_it_cannot_verify() {
    let folder = tempfile::tempdir().unwrap();
    let openssl = |more: &str| {
        let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let made = Command::new("openssl").args(common.split(' ').chain(more.split(' '))).current_dir(&folder).output();
        assert!(made.unwrap().status.success());
    };
    let server_named = |name: &str, answer: &str| {
        openssl(&format!(
            "-subj /CN=server -CA ca.pem -CAkey ca.key -keyout server.key -out server.pem \
             -addext basicConstraints=CA:FALSE -addext subjectAltName={name}"
        ));
        Server::start_tls(&[answer], folder.path())
    };
    openssl("-subj /CN=authority -keyout ca.key -out ca.pem");
    let plain = Server::start(&[&reply(200, "")]);
    for (name, answer, more, start, part, arrived) in [
        ("IP:127.0.0.1", reply(200, "safe"), "body: a\nca: ca.pem", "ok 200: safe", "", 1),
        ("IP:127.0.0.1", String::new(), "body: a\nca: ca.pem", "in doubt", "", 1),
        ("IP:127.0.0.1", reply(200, ""), "body: a", "Failed", "as `ca`", 0),
        ("IP:127.0.0.1", reply(200, ""), "body: a\nca: ca.key", "Failed", "found none", 0),
        ("DNS:other.test", reply(200, ""), "body: a\nca: ca.pem", "Failed", "not valid for name", 0),
        ("IP:127.0.0.1", redirect(302, &plain.url), "ca: ca.pem", "Failed", "not protected by TLS", 1),
    ] {
        let server = server_named(name, &answer);
        assert_like(&send_in(folder.path(), &options(&server.url, more), &server.stop), start, part);
        assert_eq!((server.requests().len(), plain.requests().len()), (arrived, 0));
    }
}
