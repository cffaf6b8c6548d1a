//! What stands before every handler: who is calling, whether they may, how often, and with how much.

use std::io::{self, BufWriter, Write};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, FromRequestParts, RawPathParams, Request};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use dayend_app::operations::Concern;
use dayend_app::{Caller, Host};
use tokio::sync::{Semaphore, mpsc};

use crate::call::{Call, Head};
use crate::console::{self, session};
use crate::refusal::{Refusal, bad_request, too_many};
use crate::route::Route;
use crate::routes::routes;
use crate::server::{Server, bearer};

/// Each holds a thread.
pub const MOST_STREAMS: usize = 100;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Gateway {
    server: Server,
    streams: Arc<Semaphore>,
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Refusal> + Send + 'static) -> Result<T, Refusal> {
    let bug = |_| Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "Dayend has a bug: see the server's log", None));
    tokio::task::spawn_blocking(work).await.unwrap_or_else(bug)
}

impl Gateway {
    pub fn router(host: Arc<Host>, has_tls: bool) -> Router {
        let routes = routes(host.serves());
        let gateway =
            Arc::new(Gateway { server: Server::new(host, has_tls), streams: Arc::new(Semaphore::new(MOST_STREAMS)) });
        let add = |router: Router, route: &Route| {
            let filter = MethodFilter::try_from(route.method.clone()).expect("the routes have ordinary methods");
            let (gateway, own) = (gateway.clone(), route.clone());
            router.route(route.path, on(filter, move |request| gateway.answer(own, request)))
        };
        let refuse = |status, why, request: Request| {
            let accepted = request.headers().get(header::ACCEPT);
            std::future::ready(match accepted.is_some_and(|it| it.as_bytes().starts_with(b"text/html")) {
                true => console::refusal_page(Refusal::new(status, why, None), request.method(), request.uri()),
                false => Refusal::new(status, why, Some("/openapi.json lists the routes")).into_response(),
            })
        };
        routes
            .iter()
            .fold(Router::new(), add)
            .fallback(move |request| refuse(StatusCode::NOT_FOUND, "there is no such route", request))
            .method_not_allowed_fallback(move |request| {
                refuse(StatusCode::METHOD_NOT_ALLOWED, "the route takes another method", request)
            })
    }

    async fn answer(self: Arc<Self>, route: Route, request: Request) -> Response {
        let (began, name, is_page) = (Instant::now(), route.name, route.is_page);
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let mut response = self.clone().admit(route, request).await.unwrap_or_else(|refusal| {
            if refusal.0.is_server_error() && name != "CheckHealth" {
                tracing::error!(route = name, "{}", refusal.1.message);
            }
            if is_page { console::refusal_page(refusal, &method, &uri) } else { refusal.into_response() }
        });
        let headers = [(header::CACHE_CONTROL, "no-store"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
        for (name, value) in headers.into_iter().chain(console::HEADERS.into_iter().filter(|_| is_page)) {
            response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
        }
        self.server.metrics.record(name, response.status(), began.elapsed());
        response
    }

    async fn admit(self: Arc<Self>, route: Route, request: Request) -> Result<Response, Refusal> {
        let (mut parts, body) = request.into_parts();
        let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>().map_or([0; 4].into(), |peer| peer.ip());
        let mut caller = None;
        if let Some(role) = route.role {
            let known = self.caller_of(&parts.headers, peer, route.is_page).await?;
            self.server.count_call(&known)?;
            self.server.host.app_for(known.clone()).allow(role, Concern::Filtered)?;
            caller = Some(known);
        }
        let path = RawPathParams::from_request_parts(&mut parts, &()).await.map_err(bad_request)?;
        let path = path.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let body = match tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, route.most_body_bytes)).await {
            Ok(Ok(body)) => body,
            Ok(Err(_)) => {
                let message = format!("the body is cut short, or over {} KiB", route.most_body_bytes >> 10);
                return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message, None));
            }
            Err(_) => return Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to come", None)),
        };
        let (streams, query) = (self.streams.clone(), parts.uri.query().unwrap_or_default().to_owned());
        let handle = move |out: &mut dyn Write| {
            let (method, headers) = (parts.method, parts.headers);
            let call =
                Call { server: &self.server, caller, peer, method, headers, path, query, body, head: <_>::default() };
            if route.is_page {
                session::refuse_forgery(&call)?;
            }
            (route.handler)(&call, out).map(|()| call.head.take())
        };
        let ((status, headers), body) = if route.streams {
            let permit = streams.try_acquire_owned().map_err(|_| too_many("streams at once"))?;
            (Head::default(), stream(move |out| (permit, handle(out)).1.map(drop)).await?)
        } else {
            let mut bytes = Vec::new();
            blocking(move || handle(&mut bytes).map(|head| (head, Body::from(bytes)))).await?
        };
        Ok((status, [(header::CONTENT_TYPE, route.content_type)], headers, body).into_response())
    }

    async fn caller_of(self: &Arc<Self>, headers: &HeaderMap, peer: IpAddr, is_page: bool) -> Result<Caller, Refusal> {
        if let Some(caller) = bearer(headers).filter(|_| !is_page).and_then(|token| self.server.host.recall(token)) {
            return Ok(caller);
        }
        let (gateway, headers) = (self.clone(), headers.clone());
        blocking(move || match is_page {
            true => session::identify(&gateway.server.host, &headers),
            false => gateway.server.identify(&headers, peer),
        })
        .await
    }
}

struct Chunks(mpsc::Sender<Result<Bytes, Refusal>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes)));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A refusal before the first byte is the answer. After it, the connection is broken, so that no part passes for the
/// whole.
async fn stream(write: impl FnOnce(&mut dyn Write) -> Result<(), Refusal> + Send + 'static) -> Result<Body, Refusal> {
    let (sender, mut chunks) = mpsc::channel(4);
    tokio::task::spawn_blocking(move || {
        let mut out = BufWriter::with_capacity(64 << 10, Chunks(sender.clone()));
        if let Err(refusal) = write(&mut out).and_then(|()| Ok(out.flush()?)) {
            drop(sender.blocking_send(Err(refusal)));
        }
    });
    let mut first = chunks.recv().await.transpose()?;
    Ok(Body::from_stream(futures_util::stream::poll_fn(move |context| match first.take() {
        Some(chunk) => Some(Ok(chunk)).into(),
        None => {
            chunks.poll_recv(context).map(|next| Some(next?.map_err(|refusal| io::Error::other(refusal.1.message))))
        }
    })))
}
