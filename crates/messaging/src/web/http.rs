//! One request for each message, and what its answer means.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dayend_http::{Method, Reply, Session};
use dayend_port::Stop;
use dayend_port::messaging::{Envelope, Outcome, Outlet};
use indexmap::IndexMap;
use url::Url;

use super::HttpDestination;
use crate::order::in_waves;
use crate::peer::Peer;

pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
const SHOWN_BYTES: usize = 500;
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

pub type Headers = Vec<(String, String)>;

/// What sets plain HTTP and SOAP apart.
pub trait Protocol: Send + Sync + 'static {
    /// The headers and body for a message, or why it cannot be sent.
    fn request(&self, message: &Envelope) -> Result<(Headers, Vec<u8>), String>;

    fn judge(&self, reply: Reply, peer: &Peer) -> Outcome;
}

pub struct Service<P> {
    protocol: P,
    peer: Peer,
    method: Method,
    /// They outrank a message's own.
    headers: Headers,
    connections: usize,
    session: Option<Session>,
    /// Until when the service has asked to be left alone.
    busy_until: Mutex<Instant>,
}

impl<P: Protocol> Service<P> {
    /// A login that `peer` still has goes by basic authentication.
    pub fn new(
        protocol: P,
        mut peer: Peer,
        method: Method,
        headers: &IndexMap<String, String>,
        connections: Option<u8>,
    ) -> Service<P> {
        let login = peer.login.as_ref().map(|(user, password)| BASE64_STANDARD.encode(format!("{user}:{password}")));
        let login = login.map(|login| ("authorization".to_owned(), format!("Basic {login}")));
        let headers: Headers = login.into_iter().chain(headers.clone()).collect();
        for (name, value) in &headers {
            peer.secrets.add_named(name, value);
            if name.eq_ignore_ascii_case("authorization") {
                peer.secrets.add(value.rsplit(' ').next().unwrap_or(value));
            }
        }
        let (connections, busy_until) = (connections.map_or(1, usize::from), Mutex::new(Instant::now()));
        Service { protocol, peer, method, headers, connections, session: None, busy_until }
    }

    fn busy_until(&self) -> MutexGuard<'_, Instant> {
        self.busy_until.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn address(&self, message: &Envelope) -> Result<Url, String> {
        let Some(to) = &message.to else { return Ok(self.peer.url.clone()) };
        let mut url = dayend_http::parse_url(to).map_err(|fault| fault.message)?;
        let _ = url.set_password(None).and(url.set_username(""));
        match url.origin() == self.peer.url.origin() {
            true => Ok(url),
            false => Err(self.peer.tell("the message's URL names another server, which must not get our credentials")),
        }
    }

    fn send_one(&self, session: &Session, message: &Envelope) -> Outcome {
        let request = self.protocol.request(message).and_then(|(mut headers, body)| {
            headers.extend(message.id.clone().map(|id| (IDEMPOTENCY_KEY.to_owned(), id)));
            let all = headers.iter().chain(&self.headers).map(|(name, value)| dayend_http::parse_header(name, value));
            Ok((self.address(message)?, all.collect::<Result<Vec<_>, _>>().map_err(|fault| fault.message)?, body))
        });
        match request.map(|(url, headers, body)| session.send(self.method, &url, headers, &body)) {
            Ok(Ok(reply)) => {
                let busy_until = reply.retry_after.map(|pause| Instant::now() + pause.min(LONGEST_PAUSE));
                // At a URL of the message's own, these speak of what it names, and not of the service.
                let is_own = message.to.is_some() && matches!(reply.status, 403 | 404 | 410);
                match self.protocol.judge(reply, &self.peer) {
                    Outcome::Down(why) if is_own => Outcome::Bad(why),
                    Outcome::Down(why) if let Some(until) = busy_until => {
                        *self.busy_until() = until;
                        Outcome::Down(why)
                    }
                    outcome => outcome,
                }
            }
            Ok(Err(fault)) => Outcome::Down(self.peer.tell(fault)),
            Err(why) => Outcome::Bad(why),
        }
    }

    fn send_wave(&self, session: &Session, wave: &[&Envelope], stop: &Stop) -> Vec<Outcome> {
        let (outcomes, next) = (vec![OnceLock::new(); wave.len()], AtomicUsize::new(0));
        let work = || {
            while !stop.is_requested() {
                let place = next.fetch_add(1, Ordering::Relaxed);
                let Some(message) = wave.get(place) else { break };
                if let Outcome::Down(_) = outcomes[place].get_or_init(|| self.send_one(session, message)) {
                    next.store(wave.len(), Ordering::Relaxed);
                }
            }
        };
        thread::scope(|scope| {
            for _ in 1..self.connections.min(wave.len()) {
                scope.spawn(work);
            }
            work();
        });
        outcomes.into_iter().map(|outcome| outcome.into_inner().unwrap_or(Outcome::NotSent)).collect()
    }
}

impl<P: Protocol> Outlet for Service<P> {
    fn send(&mut self, batch: &[Envelope], stop: &Stop) -> Vec<Outcome> {
        let Peer { url, tls, timeout, .. } = &self.peer;
        // The end of the pause is spent here, so that the message which was turned away is the first to be tried.
        let pause = self.busy_until().saturating_duration_since(Instant::now());
        if pause > *timeout {
            return vec![
                Outcome::Down(self.peer.tell("the service has asked for a pause, by Retry-After"));
                batch.len()
            ];
        }
        if stop.sleep(pause).is_err() {
            return vec![Outcome::NotSent; batch.len()];
        }
        let session = match self.session.take().map_or_else(|| Session::new(url, tls, *timeout, self.connections), Ok) {
            Ok(session) => session,
            Err(fault) => return vec![Outcome::Down(self.peer.tell(fault)); batch.len()],
        };
        let watchdog = session.watch(stop);
        let outcomes = in_waves(batch, stop, |wave| self.send_wave(&session, wave, stop));
        drop(watchdog);
        // A new session reads the certificates again, which may be what the operator has mended.
        if !stop.is_requested() && !outcomes.iter().any(|outcome| matches!(outcome, Outcome::Down(_))) {
            self.session = Some(session);
        }
        outcomes
    }
}

/// What a status other than success means. Those that any message would get pause the destination.
pub fn refusal(reply: &Reply, peer: &Peer) -> Outcome {
    let body = peer.secrets.mask_start(&reply.body, SHOWN_BYTES);
    let words = body.split_whitespace().collect::<Vec<_>>().join(" ");
    let why = peer.tell(format!("the status was {}{}{words}", reply.status, if words.is_empty() { "" } else { ": " }));
    match reply.status {
        _ if is_outage(reply.status) => Outcome::Down(why),
        // 409 is how a service says that a request with this Idempotency-Key is still at work.
        409 | 423 | 425 | 500.. => Outcome::Retry(why),
        _ => Outcome::Bad(why),
    }
}

pub fn is_outage(status: u16) -> bool {
    matches!(status, 0..=399 | 401 | 403..=405 | 407 | 408 | 410 | 421 | 429 | 501..=505 | 511)
}

struct Plain {
    forward: Vec<String>,
    ok: Vec<u16>,
}

pub fn open(options: &HttpDestination, peer: Peer) -> Box<dyn Outlet> {
    let plain = Plain { forward: options.forward.clone(), ok: options.ok.clone() };
    let method = options.method.unwrap_or(Method::Post);
    Box::new(Service::new(plain, peer, method, &options.headers, options.connections))
}

impl Protocol for Plain {
    fn request(&self, message: &Envelope) -> Result<(Headers, Vec<u8>), String> {
        let mut headers = Vec::from_iter(message.headers.clone());
        headers.retain(|(name, _)| self.forward.iter().any(|wanted| wanted.eq_ignore_ascii_case(name)));
        let content_type = message.content_type.as_deref().unwrap_or("application/octet-stream");
        headers.push(("content-type".to_owned(), content_type.to_owned()));
        Ok((headers, message.body.clone()))
    }

    fn judge(&self, reply: Reply, peer: &Peer) -> Outcome {
        match reply.status {
            200..300 if self.ok.is_empty() => {}
            status if self.ok.contains(&status) => {}
            _ => return refusal(&reply, peer),
        }
        Outcome::Delivered(Some(reply.body).filter(|body| reply.is_whole && !body.is_empty()))
    }
}
