//! From filled-in options to what goes on the wire.

use std::fs::File;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dayend_command::{Secrets, escape_for_url};
use dayend_record::{Fault, Result};
use percent_encoding::percent_decode_str;
use ureq::http::HeaderMap;
use ureq::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use url::Url;

use crate::parse::{parse_header, parse_url};
use crate::{Method, Options};

const IDEMPOTENCY_KEY: &str = "idempotency-key";

pub struct Request {
    pub method: Method,
    /// Without a user or a password.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Body,
}

pub enum Body {
    None,
    Bytes(Vec<u8>),
    File(PathBuf),
}

impl Request {
    /// Adds the credentials that it finds to `secrets`.
    pub fn new(options: &Options, folder: &Path, idempotency_key: &str, secrets: &mut Secrets) -> Result<Request> {
        secrets.add_url(&options.url);
        let mut url = parse_url(&options.url)?;
        let mut query: Vec<String> =
            url.query().filter(|query| !query.is_empty()).map(String::from).into_iter().collect();
        for (name, value) in &options.query {
            secrets.add_named(name, value);
            query.push(format!("{}={}", escape_for_url(name), escape_for_url(value)));
        }
        url.set_query((!query.is_empty()).then(|| query.join("&")).as_deref());

        let mut headers = HeaderMap::new();
        for (name, text) in &options.headers {
            let (name, value) = parse_header(name, text)?;
            if name != IDEMPOTENCY_KEY {
                secrets.add_named(name.as_str(), text);
            }
            headers.append(name, value);
        }
        let (body, content_type) = body(options, folder, secrets)?;
        let implied = [
            (AUTHORIZATION.as_str(), take_login(&mut url)),
            (CONTENT_TYPE.as_str(), content_type.map(String::from)),
            (IDEMPOTENCY_KEY, Some(idempotency_key.to_owned())),
        ];
        for (name, text) in implied {
            if let Some(text) = text {
                let (name, value) = parse_header(name, &text)?;
                headers.entry(name).or_insert(value);
            }
        }
        for value in headers.get_all(AUTHORIZATION) {
            let text = String::from_utf8_lossy(value.as_bytes());
            secrets.add(text.split_once(' ').map_or(&text, |(_scheme, credential)| credential));
        }
        Ok(Request { method: options.method(), url, headers, body })
    }

    /// Any header may be a credential, so another server gets none but `Accept`.
    pub fn redirect(&mut self, mut to: Url) {
        take_login(&mut to);
        if to.origin() != self.url.origin() {
            self.headers = self.headers.get_all(ACCEPT).iter().map(|value| (ACCEPT, value.clone())).collect();
        }
        self.url = to;
    }
}

fn body(options: &Options, folder: &Path, secrets: &Secrets) -> Result<(Body, Option<&'static str>)> {
    Ok(if let Some(json) = &options.json {
        let mut bytes = Vec::new();
        json.write(&mut bytes, &|text| secrets.mask(text)).map_err(|fault| fault.under(&["json"]))?;
        (Body::Bytes(bytes), Some("application/json"))
    } else if let Some(text) = &options.body {
        (Body::Bytes(text.clone().into_bytes()), Some("text/plain; charset=utf-8"))
    } else if let Some(path) = &options.body_file {
        (Body::File(folder.join(path)), Some("application/octet-stream"))
    } else if matches!(options.method(), Method::Post | Method::Put | Method::Patch) {
        (Body::Bytes(Vec::new()), None)
    } else {
        (Body::None, None)
    })
}

pub fn open_body(path: &Path) -> Result<File> {
    let file = File::open(path).and_then(|file| match file.metadata()?.is_file() {
        true => Ok(file),
        false => Err(std::io::Error::other("it is not a file")),
    });
    file.map_err(|error| Fault::failed(format!("cannot read {}: {error}", path.display())).under(&["body_file"]))
}

/// Takes the user and password out of a URL, as the value of an `Authorization` header.
fn take_login(url: &mut Url) -> Option<String> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_password(None).and(url.set_username("")).ok()?;
    let decoded: Vec<u8> = percent_decode_str(&login).collect();
    (login != ":").then(|| format!("Basic {}", BASE64_STANDARD.encode(decoded)))
}
