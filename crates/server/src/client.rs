//! The other end of the routes, for commands that are given with `--server`.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use dayend_app::Error;
use dayend_app::operations::{Issued, RawRejects, SignIn};
use dayend_command::escape_for_url;
use dayend_net::is_loopback;
use dayend_net::tls::{provider, trusted};
use dayend_record::{Fault, FaultKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Method, Request, StatusCode, Uri, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};

use crate::call::takes_body;
use crate::refusal::Problem;
use crate::route::{Endpoint, JSON};
use crate::routes::{RAW_REJECTS, SIGN_IN};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A stop waits half of this, and a store that is restarting most of it.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Client {
    agent: Agent,
    url: String,
    token: Option<String>,
    /// The server is on this machine, so it sees the caller's files.
    pub is_local: bool,
}

impl Client {
    /// `ca` is a PEM file of certificate authorities, trusted instead of the system's. `plain_http` allows `http://` off
    /// loopback.
    pub fn new(url: &str, token: Option<String>, ca: Option<&Path>, plain_http: bool) -> Result<Client> {
        let uri = url
            .parse::<Uri>()
            .ok()
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")) && !url.contains('@'));
        let uri = uri.ok_or_else(|| {
            Fault::definition("the server's URL cannot be used").hint("write http://HOST:PORT or https://HOST:PORT")
        })?;
        let (is_local, is_plain) = (uri.host().is_some_and(is_loopback), uri.scheme_str() == Some("http"));
        // A server that has TLS would refuse the request, but only once its token had crossed the network.
        if is_plain && !is_local && !plain_http {
            return Err(Fault::definition(format!(
                "to {url}, tokens and passwords would cross the network in the clear"
            ))
            .hint("write https://, or set DAYEND_PLAIN_HTTP=true if that network is safe"));
        }
        let roots =
            if is_plain { Vec::new() } else { trusted(ca).map_err(|fault| Fault::definition(fault.message))? };
        let roots: Vec<Certificate> = roots.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider())
            .root_certs(RootCerts::new_with_certs(&roots));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(Proxy::try_from_env().filter(|_| !is_local))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_recv_response(Some(ANSWER_TIMEOUT));
        Ok(Client { agent: config.build().into(), url: url.trim_end_matches('/').to_owned(), token, is_local })
    }

    /// A fault is transient if the server was not reached, or its answer did not come.
    pub fn ask<O: Endpoint>(&self, operation: &O) -> Result<O::Reply, Error> {
        Ok(self.json(self.send(O::METHOD, O::PATH, operation, Some(ANSWER_TIMEOUT))?)?)
    }

    pub fn sign_in(&self, request: &SignIn) -> Result<Issued> {
        self.json(self.send(Method::POST, SIGN_IN, request, Some(ANSWER_TIMEOUT))?)
    }

    pub fn raw_rejects(&self, request: &RawRejects, out: &mut dyn Write) -> Result<()> {
        let mut body = self.send(Method::GET, RAW_REJECTS, request, None)?;
        std::io::copy(&mut body.as_reader(), out).map(drop).map_err(|error| self.unreached(error))
    }

    fn unreached(&self, why: impl std::fmt::Display) -> Fault {
        let message = format!("no answer from {}: {why}", self.url);
        match message.contains("certificate") {
            true => Fault::definition(message).hint("name the authority that signed it in DAYEND_CA, as a PEM file"),
            false => Fault::new(FaultKind::Transient, message),
        }
    }

    fn json<T: DeserializeOwned>(&self, body: Body) -> Result<T> {
        let bytes = body.into_with_config().read_to_vec().map_err(|error| self.unreached(error))?;
        serde_json::from_slice(&bytes).map_err(|error| {
            Fault::failed(format!("the answer from {} is not as expected: {error}", self.url))
                .hint("check that it is a Dayend server, and no older than this command")
        })
    }

    fn send(&self, method: Method, path: &str, request: &impl Serialize, patience: Option<Duration>) -> Result<Body> {
        let Ok(Value::Object(mut fields)) = serde_json::to_value(request) else {
            return Err(Fault::definition("the request holds a path that is not UTF-8"));
        };
        let spell = |value: &Value| escape_for_url(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let mut url = format!("{}{path}", self.url);
        fields.retain(|name, value| {
            let is_in_path = path.contains(&format!("{{{name}}}"));
            url = url.replace(&format!("{{{name}}}"), &spell(value));
            !is_in_path && !value.is_null()
        });
        let body = takes_body(&method).then(|| Value::Object(std::mem::take(&mut fields)).to_string());
        for (index, (name, value)) in fields.iter().enumerate() {
            url += &format!("{}{name}={}", if index == 0 { '?' } else { '&' }, spell(value));
        }
        let mut head = Request::builder().method(method).uri(url).header(header::CONTENT_TYPE, JSON);
        if let Some(token) = &self.token {
            head = head.header(header::AUTHORIZATION, format!("Bearer {}", token.trim()));
        }
        let head = head
            .body(())
            .map_err(|_| Fault::definition("the server's URL or the token has a character that cannot be sent"))?;
        let head = self.agent.configure_request(head).timeout_recv_body(patience).build();
        let answer = match body {
            Some(body) => self.agent.run(head.map(|()| body)),
            None => self.agent.run(head),
        };
        let (head, body) = answer.map_err(|error| self.unreached(error))?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let may_pass = matches!(head.status.as_u16(), 502..=504) || head.status == StatusCode::TOO_MANY_REQUESTS;
        let unexplained =
            Problem { message: format!("{} answered with status {}", self.url, head.status), hint: None, exit_code: 8 };
        let Problem { message, hint, exit_code } = self.json(body).unwrap_or(unexplained);
        let kind = match exit_code {
            _ if may_pass => FaultKind::Transient,
            2 => FaultKind::Definition,
            12 => FaultKind::Blocked,
            _ => FaultKind::Failed,
        };
        Err(Fault { hint, ..Fault::new(kind, message) })
    }
}

#[cfg(test)]
mod tests {
    use super::Client;

    #[test]
    fn plain_http_stays_on_loopback_unless_it_is_asked_for() {
        for (url, plain_http, is_allowed) in [
            ("http://localhost:7070", false, true),
            ("http://[::1]:7070", false, true),
            ("https://dayend.invalid", false, true),
            ("http://dayend.invalid", false, false),
            ("http://dayend.invalid", true, true),
        ] {
            assert_eq!(Client::new(url, None, None, plain_http).is_ok(), is_allowed, "{url}");
        }
    }
}
