use std::path::Path;

use dayend_net::unless_stopped;
use dayend_port::Stop;
use dayend_record::{Fault, Result, quote};
use jiff::{SignedDuration, Timestamp};
use lettre::message::header::{HeaderName, HeaderValue, To};
use lettre::message::{Mailbox, Mailboxes, SinglePart};
use lettre::transport::smtp::{self, SmtpTransportBuilder};
use lettre::{Message, Transport};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::notice::{self, Notice};
use crate::relay::Relay;

const DETAIL_BYTES: usize = 16 << 10;
/// How long an address may be put off. Greylisting ends within this, whereas Postfix answers 450 for an unknown domain
/// for ever.
const PUT_OFF_FOR: SignedDuration = SignedDuration::from_mins(20);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Email {
    /// One address, or a list.
    to: Vec<String>,
    /// The sender's address.
    from: String,
    /// The server, as smtp://HOST or smtps://USER:PASSWORD@HOST.
    smtp: String,
}

impl Email {
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.to.iter_mut().chain([&mut self.from, &mut self.smtp])
    }

    pub fn check(&self) -> Vec<Fault> {
        let is_known = |text: &String| !text.contains("${");
        let faults = [
            self.recipients(is_known).err(),
            self.sender().err().filter(|_| is_known(&self.from)),
            Relay::parse(&self.smtp).err().filter(|_| is_known(&self.smtp)),
        ];
        faults.into_iter().flatten().collect()
    }

    pub fn send(&self, notices: &[Notice], folder: &Path, stop: &Stop) -> Result<()> {
        let relay = Relay::parse(&self.smtp)?;
        let message = self.message(notices, "")?;
        let refusal = match deliver(relay.transport(folder)?, message.clone(), stop)? {
            Err(error) if is_about_an_address(&error) && message.envelope().to().len() > 1 => error,
            outcome => return outcome.map_err(|error| relay.fault(&error)),
        };
        // One closed mailbox must not keep the alert from everyone else, nor go unnoticed.
        let fault = relay.fault(&refusal);
        let message = self.message(notices, &format!("Not everyone got this message: {}\n\n", fault.message))?;
        let transport = relay.transport(folder)?.allow_partial_recipients(true);
        deliver(transport, message, stop)?.map_err(|error| relay.fault(&error))?;
        let is_fresh = notices.iter().all(|notice| Timestamp::now().duration_since(notice.at) < PUT_OFF_FOR);
        if refusal.is_transient() && is_fresh { Err(fault) } else { Ok(()) }
    }

    fn sender(&self) -> Result<Mailbox> {
        parse_address(&self.from, "from")
    }

    fn recipients(&self, is_known: impl Fn(&String) -> bool) -> Result<Mailboxes> {
        if self.to.is_empty() {
            return Err(Fault::definition("expected at least one address, found none").under(&["to"]));
        }
        let lists = self.to.iter().filter(|text| is_known(text)).map(|text| parse_address::<Mailboxes>(text, "to"));
        Ok(lists.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn message(&self, notices: &[Notice], preface: &str) -> Result<Message> {
        let from = self.sender()?;
        let parts: Vec<_> =
            notices.iter().map(|one| format!("{}\n{}\n", one.headline(), one.body(DETAIL_BYTES))).collect();
        // It keeps out-of-office replies away.
        let automatic = HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into());
        Message::builder()
            .message_id(Some(format!("<{}@{}>", notice::key(notices), from.email.domain())))
            .from(from)
            .mailbox(To::from(self.recipients(|_| true)?))
            .subject(notice::subject(notices))
            .raw_header(automatic)
            .singlepart(SinglePart::plain(format!("{preface}{}", parts.join("\n"))))
            .map_err(|error| Fault::failed(format!("cannot write the message: {error}")))
    }
}

fn deliver(transport: SmtpTransportBuilder, message: Message, stop: &Stop) -> Result<Result<(), smtp::Error>> {
    unless_stopped(stop, move || transport.build().send(&message).map(drop))
}

fn parse_address<T: std::str::FromStr>(text: &str, key: &str) -> Result<T> {
    let parsed = Some(text.trim()).filter(|text| text.contains('@') && !text.contains(char::is_control));
    parsed.and_then(|text| text.parse().ok()).ok_or_else(|| {
        Fault::definition(format!("expected an address such as ops@example.com, found {}", quote(text))).under(&[key])
    })
}

fn is_about_an_address(error: &smtp::Error) -> bool {
    error.status().is_some_and(|code| matches!(u16::from(code), 450..=452 | 501 | 550..=556))
}
