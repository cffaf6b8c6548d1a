//! What all calls share: the host, the measures, and the limits on callers and on guessing.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};

use axum::http::{HeaderMap, StatusCode, header};
use dayend_app::operations::{Issued, SignIn};
use dayend_app::{Caller, Host};
use dayend_record::Fault;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use crate::metrics::Metrics;
use crate::refusal::{Refusal, too_many};

const CALLS_A_SECOND: NonZeroU32 = NonZeroU32::new(2000).unwrap();
const BAD_TOKENS_A_SECOND: NonZeroU32 = NonZeroU32::new(100).unwrap();
const SIGN_INS_A_MINUTE: NonZeroU32 = NonZeroU32::new(20).unwrap();

pub struct Server {
    pub host: Arc<Host>,
    pub metrics: Metrics,
    pub has_tls: bool,
    calls: DefaultKeyedRateLimiter<String>,
    bad_tokens: DefaultKeyedRateLimiter<IpAddr>,
    /// By address and by name, so that neither many names nor many addresses help a guesser.
    sign_ins: DefaultKeyedRateLimiter<String>,
    /// Checking a password takes 19 MB, so one is checked at a time.
    checking: Mutex<()>,
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn unauthorized(why: Fault) -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, why.message, why.hint.as_deref())
}

impl Server {
    pub fn new(host: Arc<Host>, has_tls: bool) -> Server {
        Server {
            host,
            has_tls,
            metrics: Metrics::default(),
            calls: RateLimiter::keyed(Quota::per_second(CALLS_A_SECOND)),
            bad_tokens: RateLimiter::keyed(Quota::per_second(BAD_TOKENS_A_SECOND)),
            sign_ins: RateLimiter::keyed(Quota::per_minute(SIGN_INS_A_MINUTE)),
            checking: Mutex::default(),
        }
    }

    pub fn count_call(&self, caller: &Caller) -> Result<(), Refusal> {
        self.calls.check_key(&caller.name).map_err(|_| too_many("calls a second"))
    }

    pub fn identify(&self, headers: &HeaderMap, peer: IpAddr) -> Result<Caller, Refusal> {
        let token = bearer(headers);
        if let Some(caller) = token.map(|token| self.host.identify(token)).transpose()?.flatten() {
            return Ok(caller);
        }
        self.bad_tokens.check_key(&peer).map_err(|_| too_many("calls without a good token"))?;
        self.bad_tokens.retain_recent();
        if let Some(expired) = token.map(|token| self.host.explain_expiry(token)).transpose()?.flatten() {
            return Err(unauthorized(expired));
        }
        let message = if token.is_some() {
            "the token is unknown, revoked or expired, or is locked since a restore"
        } else {
            "this takes a token"
        };
        let hint = "send `Authorization: Bearer TOKEN`, or set DAYEND_TOKEN; `dayend token create` makes one";
        Err(Refusal::new(StatusCode::UNAUTHORIZED, message, Some(hint)))
    }

    pub fn count_sign_in(&self, peer: IpAddr) -> Result<(), Refusal> {
        self.sign_ins.retain_recent();
        self.sign_ins.check_key(&format!("from {peer}")).map_err(|_| too_many("tries to sign in"))
    }

    pub fn sign_in(&self, peer: IpAddr, read: impl FnOnce() -> Result<SignIn, Refusal>) -> Result<Issued, Refusal> {
        self.count_sign_in(peer)?;
        let request = read()?;
        let name = format!("as {}", request.name.as_deref().unwrap_or_default());
        self.sign_ins.check_key(&name).map_err(|_| too_many("tries to sign in"))?;
        let _alone = self.checking.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(issued) = self.host.sign_in(&request)? {
            return Ok(issued);
        }
        tracing::warn!(%peer, "a sign-in was refused");
        Err(unauthorized(self.host.explain_refused_sign_in()?))
    }
}
