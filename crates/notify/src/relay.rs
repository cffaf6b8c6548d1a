//! The mail server that an `smtp` URL names.

use std::fs;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dayend_command::Secrets;
use dayend_net::is_loopback;
use dayend_record::{Fault, FaultKind, Result};
use lettre::SmtpTransport;
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, CertificateStore, Tls, TlsParameters};
use lettre::transport::smtp::{self, SmtpTransportBuilder};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::{TIME_ALLOWED, notice};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Protection {
    None,
    StartTls,
    Implicit,
}

/// A mail server and how to sign in to it. It has no `Debug`, so that it cannot be printed.
pub(crate) struct Relay {
    host: String,
    port: u16,
    protection: Protection,
    ca: Option<String>,
    login: Option<(String, String)>,
}

impl Relay {
    /// Its faults repeat nothing of the URL, since a misplaced password could be anywhere in it.
    pub fn parse(text: &str) -> Result<Relay> {
        let refuse = |why: &str| Fault::definition(format!("the URL {why}")).under(&["smtp"]);
        let malformed = |why: &str| refuse(why).hint("in a password, write / as %2F, ? as %3F, # as %23 and % as %25");
        if !["smtp://", "smtps://"].iter().any(|scheme| text.trim().to_lowercase().starts_with(scheme)) {
            return Err(refuse("must begin with smtp:// or smtps://"));
        }
        let url = Url::parse(text).map_err(|error| malformed(&format!("is not valid: {error}")))?;
        if !matches!(url.path(), "" | "/") || url.fragment().is_some() {
            return Err(malformed("has a path or a # after its server"));
        }
        let host = url.host_str().ok_or_else(|| refuse("names no server"))?.trim_matches(['[', ']']).to_lowercase();
        let is_implicit = url.scheme() == "smtps";
        let (mut wants_tls, mut ca) = (None, None);
        for (key, value) in url.query_pairs() {
            match (&*key, &*value) {
                ("tls", "required") => wants_tls = Some(true),
                ("tls", "none") if !is_implicit => wants_tls = Some(false),
                ("ca", file) => ca = Some(file.to_owned()),
                _ => return Err(malformed("takes only ca=FILE, tls=required and, with smtp://, tls=none after its ?")),
            }
        }
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = Some(url.username()).filter(|user| !user.is_empty());
        let login = login.map(|user| (decode(user), decode(url.password().unwrap_or_default())));
        let (protection, usual_port) = match (wants_tls.unwrap_or(!is_loopback(&host) || ca.is_some()), &login) {
            _ if is_implicit => (Protection::Implicit, 465),
            (true, Some(_)) => (Protection::StartTls, 587),
            (true, None) => (Protection::StartTls, 25),
            (false, _) => (Protection::None, 25),
        };
        Ok(Relay { host, port: url.port().unwrap_or(usual_port), protection, ca, login })
    }

    pub fn transport(&self, folder: &Path) -> Result<SmtpTransportBuilder> {
        let tls = match self.protection {
            Protection::None => Tls::None,
            Protection::StartTls => Tls::Required(self.trust(folder)?),
            Protection::Implicit => Tls::Wrapper(self.trust(folder)?),
        };
        let builder = SmtpTransport::builder_dangerous(&self.host).port(self.port).tls(tls).timeout(Some(TIME_ALLOWED));
        Ok(match self.login.clone() {
            Some((user, password)) => builder.credentials(Credentials::new(user, password)),
            None => builder,
        })
    }

    fn trust(&self, folder: &Path) -> Result<TlsParameters> {
        let mut builder = TlsParameters::builder(self.host.clone());
        if let Some(file) = &self.ca {
            let refuse = |why: String| Fault::failed(format!("cannot read {file}: {why}"));
            let pem = fs::read(folder.join(file)).map_err(|error| refuse(error.to_string()))?;
            let roots = Certificate::from_pem(&pem).map_err(|error| refuse(error.to_string()))?;
            builder = builder.certificate_store(CertificateStore::None).add_root_certificate(roots);
        }
        builder.build().map_err(|error| self.fault(&error))
    }

    pub fn fault(&self, error: &smtp::Error) -> Fault {
        // Some servers repeat a command that they refuse.
        let mut secrets = Secrets::default();
        if let Some((user, password)) = &self.login {
            secrets.add(password);
            secrets.add(&BASE64_STANDARD.encode(password));
            secrets.add(&BASE64_STANDARD.encode(format!("\0{user}\0{password}")));
        }
        let why =
            secrets.mask(&error.to_string()).replace("internal client error: ", "").replace(char::is_control, " ");
        let hint = if why.contains("STARTTLS is not supported") {
            Some("to send in the clear, add ?tls=none to the URL")
        } else if why.contains("UnknownIssuer") {
            Some("if a private authority signed the server's certificate, add ?ca=FILE to the URL")
        } else {
            None
        };
        let is_lasting = error.is_permanent() || error.is_client() || hint.is_some();
        let kind = if is_lasting { FaultKind::Failed } else { FaultKind::Transient };
        let message = format!("mail server {} on port {}: {}", self.host, self.port, notice::cut(&why, 500));
        Fault { hint: hint.map(String::from), ..Fault::new(kind, message) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_or_a_choice_sends_in_the_clear() {
        for (url, protection, port) in [
            ("smtp://mail.example.com", Protection::StartTls, 25),
            ("smtp://user:pw@mail.example.com", Protection::StartTls, 587),
            ("smtp://localhost.example.com", Protection::StartTls, 25),
            ("smtp://mail.example.com?tls=none", Protection::None, 25),
            ("smtps://mail.example.com", Protection::Implicit, 465),
            ("smtp://LocalHost:2525", Protection::None, 2525),
            ("smtp://[::1]", Protection::None, 25),
            ("smtp://127.0.0.1?tls=required", Protection::StartTls, 25),
        ] {
            let relay = Relay::parse(url).unwrap();
            assert_eq!((relay.protection, relay.port), (protection, port), "{url}");
        }
    }
}
