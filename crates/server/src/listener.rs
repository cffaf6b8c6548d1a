//! The socket, with or without TLS, on a thread of its own.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use axum_server::Handle;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use dayend_app::Host;
use dayend_record::{Fault, Result};

use crate::gateway::{Gateway, MOST_STREAMS};

/// Calls at once, besides streams. More wait their turn.
const MOST_CALLS: usize = 64;
/// Idle threads get calls in turn, so with a long wait a trickle would keep every thread of the busiest moment.
const IDLE_THREAD_KEPT: Duration = Duration::from_millis(50);
/// A renewed certificate is taken in this soon.
const RELOAD: Duration = Duration::from_secs(600);
const LAST_ANSWERS: Duration = Duration::from_millis(500);

/// PEM files.
#[derive(Clone, Debug)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// Dropping it closes the socket.
pub struct Listening {
    pub url: String,
    handle: Handle<SocketAddr>,
    thread: Option<JoinHandle<()>>,
}

pub fn listen(host: Arc<Host>, address: &str, tls: Option<Tls>) -> Result<Listening> {
    let cannot = |error| {
        Fault::definition(format!("cannot listen on {address}: {error}")).hint("name another with --listen HOST:PORT")
    };
    let socket =
        TcpListener::bind(address).and_then(|socket| socket.set_nonblocking(true).map(|()| socket)).map_err(cannot)?;
    let (address, handle) = (socket.local_addr()?, Handle::new());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MOST_CALLS + MOST_STREAMS)
        .thread_keep_alive(IDLE_THREAD_KEPT)
        .build()?;
    let load = |tls: Tls| match runtime.block_on(RustlsConfig::from_pem_file(&tls.certificate, &tls.key)) {
        Ok(config) => Ok((config, tls)),
        Err(error) => Err(Fault::definition(format!(
            "cannot use {} with {}: {error}",
            tls.certificate.display(),
            tls.key.display()
        ))
        .hint("expected a certificate chain and its private key, both in PEM form")),
    };
    let tls = tls.map(load).transpose()?;
    let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
    let server = runtime.block_on(async { axum_server::from_tcp(socket) })?.handle(handle.clone());
    let service = Gateway::router(host, tls.is_some()).into_make_service_with_connect_info::<SocketAddr>();
    let serve = async move {
        let Some((config, Tls { certificate, key })) = tls else {
            return server.acceptor(NoDelayAcceptor::new()).serve(service).await;
        };
        let acceptor = RustlsAcceptor::new(config.clone()).acceptor(NoDelayAcceptor::new());
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(RELOAD).await;
                if let Err(error) = config.reload_from_pem_file(&certificate, &key).await {
                    tracing::warn!("the certificate could not be read again, so the last one stays: {error}");
                }
            }
        });
        server.acceptor(acceptor).serve(service).await
    };
    let thread = std::thread::Builder::new().spawn(move || {
        runtime.block_on(serve).unwrap_or_else(|error| tracing::error!("the API has stopped: {error}"));
        runtime.shutdown_background();
    })?;
    Ok(Listening { url, handle, thread: Some(thread) })
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.handle.graceful_shutdown(Some(LAST_ANSWERS));
        self.thread.take().map(JoinHandle::join);
    }
}
