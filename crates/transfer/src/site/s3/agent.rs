//! An HTTP client over watched connections. The client's own time limits bound a whole body, not a silence in it.

use std::io::{Read, Write};
use std::net::TcpStream;

use dayend_record::{Fault, Result};
use ureq::config::Config;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, RustlsConnector, Transport,
};
use ureq::{Agent, Error};

use crate::site::net::{Watch, dial, lost};
use crate::site::{Surroundings, tls, transient};
use crate::url::Server;

pub(super) fn agent(server: &Server, surroundings: &Surroundings) -> Result<Agent> {
    let trusted: Vec<_> =
        tls::trusted(server, surroundings)?.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&trusted))
        .unversioned_rustls_crypto_provider(dayend_net::tls::provider());
    let config =
        Agent::config_builder().tls_config(tls.build()).http_status_as_error(false).max_redirects(0).proxy(None);
    Ok(Agent::with_parts(
        config.build(),
        Dialler(surroundings.clone()).chain(RustlsConnector::default()),
        LeftToDialler,
    ))
}

/// A request's URL carries its signature, so no fault may repeat it.
pub(super) fn fault(error: Error) -> Fault {
    match error {
        Error::Io(error) => lost(error),
        Error::Rustls(error) => tls::fault(&error),
        Error::BadUri(_) | Error::Http(_) => Fault::failed("the endpoint and the key do not make a valid URL"),
        _ => transient(format!("the request failed: {error}")),
    }
}

#[derive(Debug)]
struct LeftToDialler;

impl Resolver for LeftToDialler {
    fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, Error> {
        Ok(self.empty())
    }
}

#[derive(Debug)]
struct Dialler(Surroundings);

impl Connector for Dialler {
    type Out = Line;

    fn connect(&self, details: &ConnectionDetails, _: Option<()>) -> Result<Option<Line>, Error> {
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = details.uri.port_u16().unwrap_or(if details.needs_tls() { 443 } else { 80 });
        let (stream, watch) = dial(host, port, &self.0).map_err(|fault| Error::Io(fault.into()))?;
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Line { stream, buffers, _watch: watch }))
    }
}

#[derive(Debug)]
struct Line {
    stream: TcpStream,
    buffers: LazyBuffers,
    _watch: Watch,
}

impl Transport for Line {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), Error> {
        Ok(self.stream.write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, Error> {
        let count = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(count);
        Ok(count > 0)
    }

    fn is_open(&mut self) -> bool {
        let peeked = self.stream.set_nonblocking(true).and_then(|()| self.stream.peek(&mut [0]));
        peeked.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
            && self.stream.set_nonblocking(false).is_ok()
    }
}
