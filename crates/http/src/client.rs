//! Sending one request, and knowing whether any of it can have left.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dayend_net::tls::{Chain, TlsFiles, provider};
use dayend_record::{Fault, Result};
use ureq::config::ConfigBuilder;
use ureq::http::{self, Response, Uri};
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectionDetails, Connector, DefaultConnector, Transport};
use ureq::{Agent, Error, Proxy, Timeout};
use url::Url;

use crate::request::{Body, Request, open_body};

/// Stands between connecting and sending, and is shared with the thread that may stop the call.
#[derive(Clone, Debug, Default)]
pub struct Gate(Arc<Mutex<Passage>>);

#[derive(Debug, Default)]
struct Passage {
    is_closed: bool,
    is_passed: bool,
    target: Option<(Agent, Uri)>,
}

impl Gate {
    fn lock(&self) -> MutexGuard<'_, Passage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Breaks off the request and lets no other through. Says whether it may have arrived.
    pub fn close(&self) -> bool {
        let mut passage = self.lock();
        passage.is_closed = true;
        let (target, is_passed) = (passage.target.take(), passage.is_passed);
        drop(passage);
        target.into_iter().for_each(|(agent, _)| agent.shutdown());
        is_passed
    }

    /// The request was turned away or redirected, so nothing is in doubt until the next one leaves.
    pub fn forget(&self) {
        self.lock().is_passed = false;
    }
}

impl<In: Transport> Connector<In> for Gate {
    type Out = In;

    fn connect(&self, details: &ConnectionDetails, connected: Option<In>) -> Result<Option<In>, Error> {
        let mut passage = self.lock();
        if passage.is_closed {
            return Err(Error::ConnectionFailed);
        }
        // The connection to a proxy comes through here too.
        let is_proxy = passage.target.as_ref().is_some_and(|(agent, uri)| {
            uri != details.uri && agent.config().proxy().is_some_and(|proxy| proxy.uri() == details.uri)
        });
        passage.is_passed |= connected.is_some() && !is_proxy;
        Ok(connected)
    }
}

pub struct Client {
    pub gate: Gate,
    pub ca: Option<PathBuf>,
    pub connect_timeout: Duration,
}

impl Client {
    pub fn send(&self, request: &Request, timeout: Duration) -> Result<Response<ureq::Body>> {
        let agent = self.agent(&request.url, timeout)?;
        let head = http::Request::builder().method(request.method.name()).uri(request.url.as_str()).body(());
        let mut head = head.map_err(|error| describe(error.into()))?;
        head.headers_mut().clone_from(&request.headers);
        match self.gate.lock() {
            passage if passage.is_closed => return Err(Fault::stopped()),
            mut passage => passage.target = Some((agent.clone(), head.uri().clone())),
        }
        match &request.body {
            Body::None => agent.run(head),
            Body::Bytes(bytes) => agent.run(head.map(|()| bytes)),
            Body::File(path) => {
                let file = open_body(path)?;
                agent.run(head.map(|()| file))
            }
        }
        .map_err(describe)
    }

    /// A new one for each request: a connection that was used before may be dead, which would put a request in doubt.
    fn agent(&self, url: &Url, timeout: Duration) -> Result<Agent> {
        let tls = TlsFiles { ca: self.ca.clone(), ..TlsFiles::default() };
        let config = configure(url, &tls, self.connect_timeout, timeout)?.build();
        Ok(Agent::with_parts(config, DefaultConnector::new().chain(self.gate.clone()), DefaultResolver::default()))
    }
}

pub fn configure(
    url: &Url,
    files: &TlsFiles,
    connect_timeout: Duration,
    timeout: Duration,
) -> Result<ConfigBuilder<AgentScope>> {
    let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider());
    if url.scheme() == "https" {
        let convert = |chain: Chain| Vec::from_iter(chain.iter().map(|der| Certificate::from_der(der).to_owned()));
        tls = tls.root_certs(convert(files.roots()?).into());
        if let (Some((chain, _)), Some(key_file)) = (files.identity()?, files.key_file()) {
            let key = PrivateKey::from_pem(&std::fs::read(key_file)?).map_err(describe)?;
            tls = tls.client_cert(Some(ClientCert::new_with_certs(&convert(chain), key)));
        }
    } else {
        tls = tls.root_certs(RootCerts::new_with_certs(&[]));
    }
    Ok(Agent::config_builder()
        .tls_config(tls.build())
        .proxy(Proxy::try_from_env().filter(|_| !is_loopback(url)))
        .http_status_as_error(false)
        .max_redirects(0)
        .user_agent(concat!("dayend/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(Some(connect_timeout))
        .timeout_connect(Some(connect_timeout))
        .timeout_global(Some(timeout)))
}

pub fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(dayend_net::is_loopback)
}

pub fn describe(error: Error) -> Fault {
    let fault = match error {
        Error::Timeout(Timeout::Resolve | Timeout::Connect) => {
            Fault::failed("no connection within the time allowed").hint("check the address, or raise `connect_timeout`")
        }
        Error::Timeout(_) => Fault::failed("the time allowed by `timeout` ran out"),
        Error::BadUri(_) => Fault::failed("the URL is not valid"),
        Error::Io(error) => Fault::failed(error.to_string()),
        other => Fault::failed(other.to_string()),
    };
    match fault.message.contains("UnknownIssuer") {
        true => fault.hint("if a private authority signed the server's certificate, give its PEM file as `ca`"),
        false => fault,
    }
}
