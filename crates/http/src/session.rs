//! Many requests to one server, over connections that stay open. Each must be safe to send again.

use std::io::Read;
use std::time::Duration;

use dayend_net::tls::TlsFiles;
use dayend_port::{MAX_RECORD_BYTES, Stop, Watchdog};
use dayend_record::Result;
use ureq::Agent;
use ureq::http::header::CONTENT_TYPE;
use ureq::http::{HeaderName, HeaderValue, Request};
use url::Url;

use crate::Method;
use crate::client::{configure, describe};
use crate::parse::retry_after;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Below the five seconds after which Apache and Node.js close an idle connection, perhaps just as we use it.
const IDLE: Duration = Duration::from_secs(4);

pub struct Session {
    agent: Agent,
    /// Of a reply. At first, those of a record.
    pub most_bytes: usize,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub content_type: String,
    pub body: Vec<u8>,
    /// The body was not cut.
    pub is_whole: bool,
    /// What a 429 or a 503 asks for.
    pub retry_after: Option<Duration>,
}

impl Session {
    pub fn new(url: &Url, tls: &TlsFiles, timeout: Duration, connections: usize) -> Result<Session> {
        let config = configure(url, tls, timeout.min(CONNECT_TIMEOUT), timeout)?
            .max_idle_age(IDLE)
            .max_idle_connections(connections)
            .max_idle_connections_per_host(connections);
        Ok(Session { agent: config.build().into(), most_bytes: MAX_RECORD_BYTES })
    }

    /// While the watchdog lives, a stop breaks off the requests. The session is of no use after that.
    pub fn watch(&self, stop: &Stop) -> Watchdog {
        let agent = self.agent.clone();
        Watchdog::start(stop, move || agent.clone().shutdown())
    }

    /// Follows no redirect. Of two headers with one name, the later is sent.
    pub fn send(
        &self,
        method: Method,
        url: &Url,
        headers: Vec<(HeaderName, HeaderValue)>,
        body: &[u8],
    ) -> Result<Reply> {
        let request = Request::builder().method(method.name()).uri(url.as_str()).body(body);
        let mut request = request.map_err(|error| describe(error.into()))?;
        for (name, value) in headers {
            request.headers_mut().insert(name, value);
        }
        let (head, body) = self.agent.run(request).map_err(describe)?.into_parts();
        let (mut reader, mut body) = (body.into_reader().take(self.most_bytes as u64 + 1), Vec::new());
        reader.read_to_end(&mut body).map_err(|error| describe(error.into()))?;
        let content_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let is_whole = body.len() <= self.most_bytes;
        let status = head.status.as_u16();
        let retry_after = retry_after(status, &head.headers);
        Ok(Reply { status, content_type: content_type.to_owned(), body, is_whole, retry_after })
    }
}
