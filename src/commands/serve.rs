//! `serve` and `worker`.

use std::io::{IsTerminal, Write};
use std::net::ToSocketAddrs;
use std::sync::Arc;

use dayend_app::{App, Error, Host, Membership, Publisher};
use dayend_port::Owner;
use dayend_record::Fault;
use dayend_server::{Listening, Tls};
use serde_json::json;

use crate::arguments::server::{Node, Serve};
use crate::out::Out;

pub fn serve(app: &App, options: Serve, out: &mut Out) -> Result<i64, Error> {
    let Serve { listen, tls_cert, tls_key, plain_http, print_code, node } = options;
    let tls = tls_cert.zip(tls_key).map(|(certificate, key)| Tls { certificate, key });
    if tls.is_none() && !plain_http {
        let hint = "give --tls-cert and --tls-key, or --plain-http if a proxy in front ends TLS";
        require_loopback(&listen).map_err(|fault| fault.hint(hint))?;
    }
    let membership = membership(node, true);
    let name = membership.name.clone();
    let started = start(app, membership, Some(listen), tls, out.json)?;
    // Anything but a terminal may be a log, which more people read than may be admins.
    greet(&started, print_code || std::io::stdout().is_terminal(), out)?;
    work(&name, started)
}

/// It answers only /healthz, which takes no token, so plain HTTP will do anywhere.
pub fn worker(app: &App, listen: Option<String>, node: Node, out: &mut Out) -> Result<i64, Error> {
    let membership = membership(node, false);
    let name = membership.name.clone();
    work(&name, start(app, membership, listen, None, out.json)?)
}

/// An address that cannot be resolved is left for the listener to refuse.
pub fn require_loopback(address: &str) -> Result<(), Fault> {
    if address.to_socket_addrs().into_iter().flatten().all(|it| it.ip().is_loopback()) {
        return Ok(());
    }
    Err(Fault::definition(format!("on {address}, tokens and passwords would cross the network in the clear")))
}

fn membership(Node { name, mut labels, capacity, grace }: Node, serves: bool) -> Membership {
    labels.retain(|label| !label.is_empty());
    let name = name.unwrap_or_else(|| Owner::this_process().host.clone());
    Membership { name, serves, labels, capacity: capacity.into(), grace: grace.0 }
}

/// It listens, and has yet to work.
pub struct Started {
    pub host: Arc<Host>,
    pub publisher: Option<Publisher>,
    pub listening: Option<Listening>,
}

pub fn start(
    app: &App,
    membership: Membership,
    listen: Option<String>,
    tls: Option<Tls>,
    json: bool,
) -> Result<Started, Error> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    keep_heaps_small();
    let logs = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    if json {
        logs.json().flatten_event(true).init()
    } else {
        logs.init()
    }
    let (host, publisher) = app.host(membership)?;
    let host = Arc::new(host);
    let listening = listen.map(|address| dayend_server::listen(host.clone(), &address, tls)).transpose()?;
    Ok(Started { host, publisher, listening })
}

/// Left alone, glibc keeps eight heaps a core, each as large as it has ever been, and puts ever larger buffers in them,
/// where small blocks that stay behind hold on to the pages. So a server's memory would creep up.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "std has no wrappers for mallopt and malloc_trim")]
fn keep_heaps_small() {
    const LEAST_BYTES_MAPPED_APART: libc::c_int = 128 << 10;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    for (setting, value) in
        [(libc::M_ARENA_MAX, cores as libc::c_int), (libc::M_MMAP_THRESHOLD, LEAST_BYTES_MAPPED_APART)]
    {
        // SAFETY: it takes two integers, and sets a limit under the allocator's own lock.
        unsafe { libc::mallopt(setting, value) };
    }
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(std::time::Duration::from_secs(30));
            // SAFETY: it gives back only pages that are free, under the same locks.
            unsafe { libc::malloc_trim(0) };
        }
    });
}

fn greet(Started { host, listening, .. }: &Started, shows_code: bool, out: &mut Out) -> Result<(), Error> {
    let url = listening.as_ref().map(|listening| listening.url.as_str()).unwrap_or_default();
    let code = if shows_code { host.first_code()? } else { None };
    let by_token = "`dayend token create NAME --role admin`";
    let way_in = match &code {
        Some(code) => format!(
            "\nNobody can sign in yet. This code gives one admin's token, once:\n  {code}\n\
             Use it with `dayend sign-in --server {url}`, or run {by_token} here."
        ),
        None if host.has_accounts()? => String::new(),
        None => format!("\nNobody can sign in yet. Run {by_token} here, or `dayend user create` for the console."),
    };
    out.either(&json!({"url": url, "code": code}), |_| format!("Dayend is listening on {url}{way_in}"))?;
    Ok(out.flush()?)
}

fn work(name: &str, Started { host, publisher, listening }: Started) -> Result<i64, Error> {
    tracing::info!(name, url = listening.as_ref().map(|it| it.url.as_str()), "started");
    host.work(publisher)?;
    tracing::info!("drained and stopped");
    Ok(0)
}
