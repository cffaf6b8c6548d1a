//! A URL as the driver's options. No message here repeats a part of the URL, which could be a piece of its password.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, io};

use dayend_net::{TlsWords, is_loopback};
use dayend_record::{Fault, Result, names};
use mysql::consts::CapabilityFlags;
use mysql::{ClientIdentity, LocalInfileHandler, OptsBuilder, SslOpts};
use percent_encoding::percent_decode_str;

const OPTIONS: [&str; 8] =
    ["user", "password", "socket", "connect-timeout", "ssl-mode", "ssl-ca", "ssl-cert", "ssl-key"];

pub(crate) const TLS_WORDS: TlsWords =
    TlsWords { authority: "ssl-ca=FILE", unchecked: "ssl-mode=required", plain: "ssl-mode=disabled" };

#[derive(Clone)]
pub(crate) struct Settings {
    /// The URL without its password.
    pub label: String,
    pub connect_timeout: Duration,
    pub driver: OptsBuilder,
    /// A server that offers no TLS will do.
    pub tls_is_optional: bool,
    /// The server must prove itself because of where it is, and not because the URL says so.
    pub is_strict_by_default: bool,
}

/// The parts of a URL, decoded. Empty ones are left out.
#[derive(Default)]
struct Parts(HashMap<&'static str, String>);

impl Parts {
    fn add(&mut self, name: &'static str, encoded: &str) -> Result<()> {
        let value = percent_decode_str(encoded).decode_utf8();
        let value = value.map_err(|_| bad_url(&format!("its {name} is not UTF-8")))?;
        if !value.is_empty() {
            self.0.entry(name).or_insert(value.into_owned());
        }
        Ok(())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn is_local(&self) -> bool {
        self.get("socket").is_some() || self.get("host").is_none_or(is_loopback)
    }

    /// The one that was asked for. Otherwise the usual client's default holds only where no network is crossed.
    fn ssl_mode(&self) -> &str {
        self.get("ssl-mode").unwrap_or(match self.get("ssl-ca") {
            _ if !self.is_local() => "verify_identity",
            Some(_) => "verify_ca",
            None => "preferred",
        })
    }

    fn number(&self, name: &str, default: u16) -> Result<u16> {
        let number = self.get(name).map_or(Some(default), |text| text.parse().ok()).filter(|&number| number > 0);
        number.ok_or_else(|| bad_url(&format!("its {name} is not a number from 1 to 65535")))
    }

    fn file(&self, name: &str) -> Result<Option<PathBuf>> {
        let readable = |path| match fs::read(path) {
            Ok(_) => Ok(PathBuf::from(path)),
            Err(error) => Err(Fault::failed(format!("cannot read the file that the URL's {name} names: {error}"))),
        };
        self.get(name).map(readable).transpose()
    }
}

impl Settings {
    pub fn parse(url: &str) -> Result<Settings> {
        let (parts, label) = split(url)?;
        let or_variable = |name, variable| parts.get(name).map(str::to_owned).or_else(|| env::var(variable).ok());
        let connect_timeout = Duration::from_secs(parts.number("connect-timeout", 10)?.into());
        let (tls, tls_is_optional) = tls(&parts)?;
        let driver = OptsBuilder::new()
            .ip_or_hostname(parts.get("host").or(Some("localhost")))
            .tcp_port(parts.number("port", 3306)?)
            .socket(parts.get("socket"))
            // Otherwise a port that is forwarded to another machine could end at this machine's own server.
            .prefer_socket(false)
            .user(or_variable("user", "USER"))
            .pass(or_variable("password", "MYSQL_PWD"))
            .db_name(parts.get("database"))
            .ssl_opts(tls)
            .additional_capabilities(CapabilityFlags::CLIENT_FOUND_ROWS)
            .connect_attrs(Some(HashMap::from([("program_name", "dayend")])))
            .local_infile_handler(Some(refuse_local_files()))
            .tcp_connect_timeout(Some(connect_timeout))
            .tcp_keepalive_time_ms(Some(30_000));
        // A dead network is noticed within about a minute, so that an unattended load retries and does not hang.
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        let driver = driver.tcp_keepalive_probe_interval_secs(Some(10)).tcp_keepalive_probe_count(Some(3));
        let is_strict_by_default = parts.get("ssl-mode").is_none() && !parts.is_local();
        Ok(Settings { label, connect_timeout, driver, tls_is_optional, is_strict_by_default })
    }
}

/// Left to itself, the driver would answer with an empty file, and the statement would seem to have worked.
fn refuse_local_files() -> LocalInfileHandler {
    LocalInfileHandler::new(|_, _| {
        let fault = Fault::definition("Dayend never sends a file for LOAD DATA LOCAL");
        Err(io::Error::from(fault.hint("load the file with a step that has `read` and `write`")))
    })
}

fn split(url: &str) -> Result<(Parts, String)> {
    let known = url.split_once("://").filter(|(scheme, _)| matches!(*scheme, "mysql" | "mariadb"));
    let (scheme, rest) = known.ok_or_else(|| bad_url("it does not start with mysql:// or mariadb://"))?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (mut parts, mut shown) = (Parts::default(), Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let named = pair.split_once('=').and_then(|(name, value)| {
            let name = OPTIONS.into_iter().find(|known| names::fold(known) == names::fold(name))?;
            Some((name, value))
        });
        let expected = || bad_url(&format!("expected NAME=VALUE after the `?`, with one of {}", OPTIONS.join(", ")));
        let (name, value) = named.ok_or_else(expected)?;
        parts.add(name, value)?;
        shown.extend((name != "password").then_some(pair));
    }
    let (credentials, place) = rest.rsplit_once('@').unwrap_or(("", rest));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (server, database) = place.split_once('/').unwrap_or((place, ""));
    let (host, port) = server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, ""));
    for (name, value) in
        [("user", user), ("password", password), ("host", host), ("port", port), ("database", database)]
    {
        parts.add(name, value)?;
    }
    let (at, mark) = (if user.is_empty() { "" } else { "@" }, if shown.is_empty() { "" } else { "?" });
    Ok((parts, format!("{scheme}://{user}{at}{place}{mark}{}", shown.join("&"))))
}

fn tls(parts: &Parts) -> Result<(Option<SslOpts>, bool)> {
    let authority = parts.file("ssl-ca")?;
    let identity = match (parts.file("ssl-cert")?, parts.file("ssl-key")?) {
        (Some(certificate), Some(key)) => Some(ClientIdentity::new(certificate, key)),
        (None, None) => None,
        _ => return Err(bad_url("ssl-cert and ssl-key go together")),
    };
    let mode = parts.ssl_mode().to_ascii_lowercase().replace('-', "_");
    let options = SslOpts::default().with_client_identity(identity);
    match (mode.as_str(), parts.get("socket")) {
        ("disabled", _) | ("preferred", Some(_)) => Ok((None, true)),
        ("required" | "verify_ca" | "verify_identity", Some(_)) => {
            Err(bad_url("there is no TLS on a socket, so leave out ssl-mode and ssl-ca"))
        }
        ("preferred" | "required", _) => {
            Ok((Some(options.with_danger_accept_invalid_certs(true)), mode == "preferred"))
        }
        ("verify_ca", _) if authority.is_none() => Err(bad_url("ssl-mode=verify_ca needs ssl-ca=FILE")),
        // The driver always trusts the public authorities too. Without a check of the name, anyone's certificate would
        // do.
        ("verify_ca" | "verify_identity", _) => {
            let authority = authority.or_else(|| openssl_probe::probe().cert_file);
            Ok((Some(options.with_root_cert_path(authority)), false))
        }
        _ => Err(bad_url("ssl-mode is one of disabled, preferred, required, verify_ca and verify_identity")),
    }
}

fn bad_url(why: &str) -> Fault {
    Fault::definition(format!("the MySQL URL cannot be used: {why}"))
        .hint("write mysql://USER:PASSWORD@HOST:PORT/DATABASE?ssl-mode=MODE, with %XX for any of ? & % in a value")
}

#[cfg(test)]
mod tests {
    use dayend_record::FaultKind;
    use dayend_testkit::Mariadb;

    use super::{Settings, split};
    use crate::session::Session;

    #[test]
    fn the_default_mode_verifies_any_server_that_is_not_on_this_machine() {
        for (place, mode) in [
            ("/cms", "preferred"),
            ("LOCALHOST/cms", "preferred"),
            ("[::1]:3307/cms", "preferred"),
            ("db/cms?socket=/run/mysqld.sock", "preferred"),
            ("127.0.0.1/cms?ssl-ca=ca.pem", "verify_ca"),
            ("db/cms", "verify_identity"),
            ("192.0.2.1/cms?ssl-ca=ca.pem", "verify_identity"),
            ("db/cms?ssl-mode=preferred", "preferred"),
        ] {
            assert_eq!(split(&format!("mysql://ann@{place}")).unwrap().0.ssl_mode(), mode, "{place}");
        }
    }

    #[test]
    #[ignore = "needs MariaDB and OpenSSL"]
    fn a_failure_that_the_default_causes_says_what_to_add() {
        let folder = tempfile::tempdir().unwrap();
        let (secure, plain) = (Mariadb::start_with_tls(folder.path()), Mariadb::start_with(&["--skip-ssl"]));
        let authority = format!("ssl-ca={}", folder.path().join("ca.pem").display());
        for (server, dialled, options, advice) in [
            (&plain, "127.0.0.1", "", Some("`ssl-mode=disabled`")),
            (&plain, "127.0.0.1", "ssl-mode=disabled", None),
            (&secure, "127.0.0.1", "", Some("`ssl-ca=FILE`")),
            (&secure, "127.0.0.1", &*authority, None),
            (&secure, "localhost", &*authority, Some("as the server's certificate names it")),
            (&secure, "localhost", "ssl-mode=required", None),
        ] {
            // The settings for another machine, with only the address changed.
            let url = format!("mysql://root@db.invalid:{}?{options}", server.port);
            let mut settings = Settings::parse(&url).unwrap();
            settings.driver = settings.driver.ip_or_hostname(Some(dialled));
            match (Session::open(settings).err(), advice) {
                (Some(fault), Some(advice)) => {
                    let said = fault.to_string();
                    assert!(fault.kind == FaultKind::Failed && said.contains("by default"), "{url}: {said}");
                    assert!(said.contains(advice), "{url}: {said}");
                }
                (fault, _) => assert!(fault.is_none() && advice.is_none(), "{url}: {fault:?}"),
            }
        }
    }
}
