//! URLs of file servers. No message here repeats any part of one, since a misplaced password could be anywhere in it.

use std::collections::BTreeMap;

use dayend_record::{Fault, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scheme {
    File,
    Ftp,
    Ftps,
    Sftp,
    S3,
}

struct Protocol {
    scheme: Scheme,
    name: &'static str,
    /// The cargo feature, if this build lacks it.
    lacks: Option<&'static str>,
    settings: &'static [&'static str],
}

const fn unless(built: bool, feature: &'static str) -> Option<&'static str> {
    if built { None } else { Some(feature) }
}

const PROTOCOLS: [Protocol; 5] = [
    Protocol { scheme: Scheme::File, name: "file", lacks: None, settings: &[] },
    Protocol { scheme: Scheme::Ftp, name: "ftp", lacks: unless(cfg!(feature = "ftp"), "ftp"), settings: &[] },
    Protocol {
        scheme: Scheme::Ftps,
        name: "ftps",
        lacks: unless(cfg!(feature = "ftp"), "ftp"),
        settings: &["ca", "tls"],
    },
    Protocol {
        scheme: Scheme::Sftp,
        name: "sftp",
        lacks: unless(cfg!(feature = "sftp"), "sftp"),
        settings: &["key", "host_key", "known_hosts"],
    },
    Protocol {
        scheme: Scheme::S3,
        name: "s3",
        lacks: unless(cfg!(feature = "s3"), "s3"),
        settings: &["region", "endpoint", "ca"],
    },
];

/// A server and how to sign in to it. It has no `Debug`, so that it cannot be printed.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Server {
    pub scheme: Scheme,
    pub user: Option<String>,
    pub password: Option<String>,
    /// For S3, the bucket.
    pub host: String,
    pub port: Option<u16>,
    pub settings: BTreeMap<String, String>,
}

impl Server {
    pub fn local() -> Server {
        let settings = BTreeMap::new();
        Server { scheme: Scheme::File, user: None, password: None, host: String::new(), port: None, settings }
    }

    /// The URL of a path on this server, without credentials or settings.
    pub fn show(&self, path: &str) -> String {
        let name = PROTOCOLS.iter().find(|protocol| protocol.scheme == self.scheme).map_or("", |found| found.name);
        let host = if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() };
        let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
        match self.scheme {
            Scheme::File => path.to_owned(),
            Scheme::Sftp if path.starts_with('/') => format!("{name}://{host}{port}{path}"),
            Scheme::Sftp => format!("{name}://{host}{port}/~/{path}"),
            _ => format!("{name}://{host}{port}/{path}"),
        }
    }
}

pub(crate) struct Url {
    pub server: Server,
    /// As the server knows it.
    pub path: String,
}

impl Url {
    pub fn parse(text: &str) -> Result<Url> {
        let (name, rest) = text.split_once("://").unwrap_or_default();
        let protocol = PROTOCOLS.iter().find(|protocol| protocol.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            Fault::definition("expected a URL that starts with ftp://, ftps://, sftp://, s3:// or file://")
        })?;
        if let Some(feature) = protocol.lacks {
            let fault = Fault::definition(format!("this build of Dayend cannot use {}:// URLs", protocol.name));
            return Err(fault.hint(format!("build it with the `{feature}` feature")));
        }
        if protocol.scheme == Scheme::File {
            return Ok(Url { server: Server::local(), path: decode(rest)? });
        }
        let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        if rest.contains('@') {
            return Err(malformed("has an @ after a / or a ?"));
        }
        let (credentials, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let given = |text: &str| (!text.is_empty()).then(|| decode(text)).transpose();
        let (host, port) = host_and_port(address)?;
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let settings = settings(protocol, query)?;
        let path = decode(path)?;
        let path = match protocol.scheme {
            Scheme::Sftp if path == "/~" => "",
            Scheme::Sftp => path.strip_prefix("/~/").unwrap_or(&path),
            _ => path.strip_prefix('/').unwrap_or(&path),
        };
        let server =
            Server { scheme: protocol.scheme, user: given(user)?, password: given(password)?, host, port, settings };
        Ok(Url { server, path: path.to_owned() })
    }
}

fn host_and_port(address: &str) -> Result<(String, Option<u16>)> {
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => {
            (host, Some(port.parse().map_err(|_| malformed("has a port that is not a number up to 65535"))?))
        }
        _ => (address, None),
    };
    match host.trim_matches(['[', ']']) {
        "" => Err(malformed("names no server")),
        host => Ok((host.to_owned(), port)),
    }
}

fn settings(protocol: &Protocol, query: &str) -> Result<BTreeMap<String, String>> {
    let setting = |pair: &str| match pair.split_once('=') {
        Some(("tls", value)) if !matches!(value, "explicit" | "implicit") => {
            Err(Fault::definition("the URL's `tls` must be explicit or implicit"))
        }
        Some((key, value)) if protocol.settings.contains(&key) => Ok((key.to_owned(), decode(value)?)),
        _ => {
            let known = if protocol.settings.is_empty() { "none".to_owned() } else { protocol.settings.join(", ") };
            let message = format!("the URL has an unknown setting after its ?: {}:// takes {known}", protocol.name);
            Err(Fault::definition(message).hint("in a pattern or a password, write ? as %3F"))
        }
    };
    query.split('&').filter(|pair| !pair.is_empty()).map(setting).collect()
}

fn decode(text: &str) -> Result<String> {
    match percent_encoding::percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains(char::is_control) => Ok(text.into_owned()),
        _ => Err(Fault::definition("the URL holds a control character, such as a line break, or is not UTF-8")),
    }
}

fn malformed(what: &str) -> Fault {
    Fault::definition(format!("the URL {what}"))
        .hint("in a user name or a password, write / as %2F, ? as %3F and % as %25; in a path, write @ as %40")
}
