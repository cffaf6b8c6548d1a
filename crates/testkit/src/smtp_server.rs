use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::server::{Process, free_port, issue_certificate};

const SERVER: &str = r#"
import email, email.policy, itertools, pathlib, ssl, sys, threading
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

port, tls = int(sys.argv[1]), sys.argv[2]
numbers, greetings = itertools.count(), itertools.count()

class Handler:
    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone"):
            return "550 5.1.1 <%s>: no such user" % address
        if address.startswith("grey") and next(greetings) < 2:
            return "450 4.2.0 <%s>: greylisted" % address
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        headers = "".join("%s: %s\n" % header for header in message.items())
        text = "%s\n%s\n%s" % (" ".join(envelope.rcpt_tos), headers, message.get_content().replace("\r\n", "\n"))
        pathlib.Path("draft").write_text(text, encoding="utf-8")
        pathlib.Path("draft").rename("mail-%d" % next(numbers))
        return "250 OK"

def check(server, session, envelope, mechanism, given):
    return AuthResult(success=(given.login, given.password) == (b"dayend", b"s3cret/pw"), handled=False)

settings = {}
if tls != "none":
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain("server.pem", "server.key")
    settings = dict(authenticator=check, auth_required=True)
    settings |= dict(ssl_context=context, auth_require_tls=False) if tls == "implicit" else dict(tls_context=context, require_starttls=True)
Controller(Handler(), hostname="127.0.0.1", port=port, server_hostname="localhost", ready_timeout=60, **settings).start()
pathlib.Path("ready").touch()
threading.Event().wait()
"#;

/// A mail server of one test's own. It stops when dropped.
///
/// It refuses addresses that start with `gone`, and twice puts off those that start with `grey`.
pub struct Smtp {
    _process: Process,
    home: TempDir,
    pub port: u16,
    tls: &'static str,
}

/// A message as Python's mail library decoded it.
#[derive(Debug)]
pub struct Mail {
    /// Those of the envelope.
    pub recipients: Vec<String>,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Mail {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    fn parse(text: &str) -> Mail {
        let (head, body) = text.split_once("\n\n").expect("headers and a body");
        let mut lines = head.lines();
        let recipients = lines.next().expect("recipients").split(' ').map(String::from).collect();
        let headers = lines.map(|line| line.split_once(": ").expect("a header"));
        Mail {
            recipients,
            headers: headers.map(|(name, value)| (name.into(), value.into())).collect(),
            body: body.into(),
        }
    }
}

impl Smtp {
    /// It has no TLS, and asks for no password.
    pub fn start() -> Smtp {
        Smtp::start_with("none")
    }

    /// It insists on TLS, from the start or by STARTTLS, and on a password.
    pub fn start_tls(implicit: bool) -> Smtp {
        Smtp::start_with(if implicit { "implicit" } else { "explicit" })
    }

    fn start_with(tls: &'static str) -> Smtp {
        let (home, port) = (TempDir::with_prefix("dayend-smtp-").expect("a folder"), free_port());
        if tls != "none" {
            issue_certificate(home.path());
        }
        // Debian's own Python, since another on the path would not see its packages.
        let mut command = Command::new("/usr/bin/python3");
        command.args(["-c", SERVER, &port.to_string(), tls]);
        let process = Process::start(&mut command, home.path(), || home.path().join("ready").exists());
        Smtp { _process: process, home, port, tls }
    }

    /// With credentials and the certificate's authority, where it needs them.
    pub fn url(&self) -> String {
        let (port, ca) = (self.port, self.home.path().join("ca.pem"));
        let scheme = if self.tls == "implicit" { "smtps" } else { "smtp" };
        match self.tls {
            "none" => format!("smtp://127.0.0.1:{port}"),
            _ => format!("{scheme}://dayend:s3cret%2Fpw@127.0.0.1:{port}?ca={}", ca.display()),
        }
    }

    /// All that it has accepted, oldest first.
    pub fn mails(&self) -> Vec<Mail> {
        let texts = (0..).map_while(|number| fs::read_to_string(self.home.path().join(format!("mail-{number}"))).ok());
        texts.map(|text| Mail::parse(&text)).collect()
    }
}
