//! Another Dayend as a source. We are one of its consumers, so it keeps our messages while we are away.

use std::time::Duration;

use dayend_http::{Method, Session, TlsFiles, parse_header, parse_url};
use dayend_pipeline::Context;
use dayend_port::{Stop, Watchdog};
use dayend_project::Federation;
use dayend_record::{Fault, Result, quote};
use dayend_store::messages::{Content, Details, Posting};
use serde::Serialize;

use crate::bind::fill;
use crate::feed::{Feed, MOST_AT_ONCE};
use crate::wire::{Asking, Handout, Handouts, Ids, Wanted};

const WAIT_SECONDS: f64 = 10.0;
/// How long the other waits for us after we were cut off with messages in hand.
const LEASE_SECONDS: f64 = 15.0;
/// Two pages that each end in the largest message, with every byte escaped.
const MOST_REPLY_BYTES: usize = 256 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Upstream {
    options: Federation,
    /// The subscription's.
    url: String,
    session: Session,
    _watchdog: Watchdog,
    is_subscribed: bool,
    in_hand: Vec<i64>,
}

impl Upstream {
    pub fn new(options: &Federation, route: &str, own_id: &str, context: &Context) -> Result<Upstream> {
        let mut options = options.clone();
        fill(options.texts_mut(), context)?;
        options.check_url()?;
        let name = options.subscription.clone().unwrap_or_else(|| format!("{route}-{}", &own_id[..8]));
        let url = format!(
            "{}/api/v1/subscriptions/{}",
            options.url.trim_end_matches('/'),
            dayend_http::escape_for_url(&name)
        );
        let tls = options.tls.clone().unwrap_or_default();
        let [ca, certificate, key] =
            [tls.ca, tls.certificate, tls.key].map(|path| path.map(|path| context.path(&path)).transpose());
        let mut session =
            Session::new(&parse_url(&url)?, &TlsFiles { ca: ca?, certificate: certificate?, key: key? }, TIMEOUT, 1)?;
        session.most_bytes = MOST_REPLY_BYTES;
        Ok(Upstream {
            options,
            url,
            _watchdog: session.watch(&context.stop),
            session,
            is_subscribed: false,
            in_hand: Vec::new(),
        })
    }

    fn call(&mut self, method: Method, path: &str, request: &impl Serialize) -> Result<Vec<u8>> {
        let authorization = format!("Bearer {}", self.options.token.trim());
        let headers =
            vec![parse_header("authorization", &authorization)?, parse_header("content-type", "application/json")?];
        let body = serde_json::to_vec(request).expect("our own types serialise");
        // The other may have lost its store meanwhile.
        let was_subscribed = std::mem::take(&mut self.is_subscribed);
        let reply = self.session.send(method, &parse_url(&format!("{}{path}", self.url))?, headers, &body)?;
        if !(200..300).contains(&reply.status) {
            let said = quote(&String::from_utf8_lossy(&reply.body));
            return Err(Fault::failed(format!("the other Dayend answered with status {}: {said}", reply.status)));
        }
        self.is_subscribed = was_subscribed || path.is_empty();
        Ok(reply.body)
    }
}

impl Feed for Upstream {
    fn fetch(&mut self, _: &Stop) -> Result<Vec<Posting>> {
        if !self.is_subscribed {
            self.call(Method::Put, "", &Wanted { topic: self.options.topic.to_string(), ..Wanted::default() })?;
        }
        let (wait_seconds, lease_seconds) = (Some(WAIT_SECONDS), Some(LEASE_SECONDS));
        let reply = self.call(
            Method::Post,
            "/receive",
            &Asking { max: Some(MOST_AT_ONCE as u32), wait_seconds, lease_seconds },
        )?;
        let Handouts { messages } = serde_json::from_slice(&reply)
            .map_err(|error| Fault::failed(format!("the other Dayend's answer cannot be read: {error}")))?;
        self.in_hand = messages.iter().map(|message| message.id).collect();
        let posting = |Handout {
                           id,
                           topic,
                           key,
                           sender,
                           headers,
                           content_type,
                           body,
                           replay,
                           origin,
                           path,
                           published_at,
                           ..
                       }| {
            dayend_port::check_topic(&topic).map_err(Fault::failed)?;
            let name = Some(format!("{}/{id}.{replay} {published_at}", path.last().map_or("", String::as_str)));
            let details = Details { content_type, origin: Some(origin), path, ..Details::default() };
            let content = Content { topic, key, sender, headers, details, body: body.into_bytes()? };
            Ok(Posting { content, name, ..Posting::default() })
        };
        messages.into_iter().map(posting).collect()
    }

    fn confirm(&mut self) -> Result<()> {
        let ids = std::mem::take(&mut self.in_hand);
        self.call(Method::Post, "/ack", &Ids { ids }).map(drop)
    }
}
