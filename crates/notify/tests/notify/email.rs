use std::net::TcpListener;
use std::path::Path;
use std::thread;

use dayend_notify::Notice;
use dayend_port::Stop;
use dayend_record::FaultKind::{Failed, Stopped, Transient};
use dayend_testkit::Smtp;

use crate::{AWKWARD, BODY, assert_fault, notice, saying, send_in, send_to};

fn channel(to: &str, url: &str) -> String {
    format!("email: {{to: {to}, from: Dayend <dayend@example.com>, smtp: '{url}'}}")
}

#[test]
#[ignore = "needs an SMTP server"]
fn a_message_arrives_as_written() {
    let server = Smtp::start();
    let channel = channel("['a@example.com, Zoë <b@example.com>', c@example.com]", &server.url());
    let long = "word ".repeat(100_000);
    for notices in [vec![notice()], vec![notice()], vec![saying(AWKWARD)], vec![saying(&long); 2]] {
        send_to(&channel, &notices).unwrap();
    }
    let [plain, again, awkward, long] = &server.mails()[..] else { panic!("{:?}", server.mails()) };
    assert_eq!(plain.recipients, ["a@example.com", "b@example.com", "c@example.com"]);
    assert_eq!(plain.header("subject"), Some("[Dayend] claims: step load failed"));
    assert_eq!(plain.body.trim_end(), format!("claims: step load failed\n{BODY}"));
    assert_eq!(plain.header("message-id"), again.header("message-id"));
    assert_ne!(plain.header("message-id"), awkward.header("message-id"));

    assert_eq!((&awkward.recipients, awkward.header("bcc")), (&plain.recipients, None));
    assert!(awkward.header("subject").unwrap().ends_with("größe Bcc: other@example.com . QUIT end"));
    assert!(awkward.body.contains("größe\nBcc: other@example.com\n.\nQUIT  end"), "{awkward:?}");
    assert!(long.header("subject").unwrap().starts_with("[Dayend] 2 alerts: ") && long.body.len() < 40_000);
}

#[test]
#[ignore = "needs an SMTP server"]
fn a_closed_mailbox_holds_up_nobody_else() {
    let server = Smtp::start();
    assert_fault(send_to(&channel("gone@example.com", &server.url()), &[notice()]), Failed, "no such user");
    let all_gone = channel("[gone@example.com, gone2@example.com]", &server.url());
    assert_fault(send_to(&all_gone, &[notice()]), Failed, "no such user");
    send_to(&channel("[a@example.com, gone@example.com]", &server.url()), &[notice()]).unwrap();
    let [mail] = &server.mails()[..] else { panic!("{:?}", server.mails()) };
    assert_eq!(mail.recipients, ["a@example.com"]);
    assert!(mail.body.starts_with("Not everyone got this") && mail.body.contains("<gone@example.com>"), "{mail:?}");
}

#[test]
#[ignore = "needs an SMTP server"]
fn an_address_that_is_put_off_is_tried_again_while_the_alert_is_fresh() {
    let to = |server: &Smtp| channel("[a@example.com, grey@example.com]", &server.url());
    let (server, fresh) = (Smtp::start(), [Notice { at: jiff::Timestamp::now(), ..notice() }]);
    assert_fault(send_to(&to(&server), &fresh), Transient, "greylisted");
    send_to(&to(&server), &fresh).unwrap();
    let [first, second] = &server.mails()[..] else { panic!("{:?}", server.mails()) };
    assert_eq!((first.recipients.len(), second.recipients.len()), (1, 2));
    assert_eq!(first.header("message-id"), second.header("message-id"));
    send_to(&to(&Smtp::start()), &[Notice { at: jiff::Timestamp::UNIX_EPOCH, ..notice() }]).unwrap();
}

#[test]
#[ignore = "needs an SMTP server"]
fn tls_and_the_password_are_checked() {
    let send = |url: &str| send_to(&channel("a@example.com", url), &[notice()]);
    for implicit in [false, true] {
        let server = Smtp::start_tls(implicit);
        let url = server.url();
        assert_fault(send(&url.replace("%2Fpw", "")), Failed, "535");
        assert_fault(send(&format!("{}?tls=required", url.split_once('?').unwrap().0)), Failed, "?ca=FILE");
        send(&url).unwrap();
        assert_eq!(server.mails().len(), 1);
    }
    let plain = Smtp::start();
    assert_fault(send(&format!("{}?tls=required", plain.url())), Failed, "?tls=none");
    assert!(plain.mails().is_empty());
}

#[test]
fn a_stop_ends_the_wait_for_a_silent_server() {
    let (listener, stop) = (TcpListener::bind("127.0.0.1:0").unwrap(), Stop::default());
    let channel = channel("a@example.com", &format!("smtp://{}", listener.local_addr().unwrap()));
    thread::scope(|scope| {
        let _held = scope.spawn(|| (listener.accept(), stop.request()));
        assert_fault(send_in(Path::new("."), &channel, &[notice()], &stop), Stopped, "stopped");
    });
}
