use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use dayend_command::Secrets;
use dayend_net::unless_stopped;
use dayend_port::Stop;
use dayend_record::{Fault, Result};
use tempfile::NamedTempFile;
use ureq::http::Response;
use ureq::http::header::LOCATION;
use url::Url;

use crate::Options;
use crate::client::{Client, Gate, describe};
use crate::parse::retry_after;
use crate::request::Request;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const TIMEOUT: Duration = Duration::from_secs(300);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const MOST_REDIRECTS: usize = 10;
const BODY_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// `body` is masked, and cut at 64 KiB. It is empty if it was saved to a file.
    /// `is_whole` says that it was neither.
    Answered { status: u16, is_ok: bool, body: String, is_whole: bool },
    /// The request may have been acted on, and there is no whole answer to say so.
    InDoubt(String),
}

/// Sends the request, whose texts are filled in. A fault means that no server can have acted on it.
pub fn call(options: &Options, folder: &Path, idempotency_key: &str, stop: &Stop, secrets: &Secrets) -> Result<Answer> {
    options.check().into_iter().next().map_or(stop.check(), Err)?;
    let mut secrets = secrets.clone();
    let request = Request::new(options, folder, idempotency_key, &mut secrets)?;
    // A webhook's secret is in its path, so messages name only the server.
    let label = format!("{} {}", request.method.name(), server(&request.url));
    let gate = Gate::default();
    let outcome = exchange(options, folder, request, &gate, stop, &secrets);
    let may_have_arrived = gate.close();
    outcome.or_else(|fault| {
        let fault = fault.context(label);
        let fault = Fault { message: secrets.mask(&fault.message), ..fault };
        if may_have_arrived { Ok(Answer::InDoubt(fault.to_string())) } else { Err(fault) }
    })
}

fn exchange(
    options: &Options,
    folder: &Path,
    request: Request,
    gate: &Gate,
    stop: &Stop,
    secrets: &Secrets,
) -> Result<Answer> {
    let download = options.save_to.as_ref().map(|path| Download::begin(folder.join(path))).transpose()?;
    let file = download.as_ref().map(|download| download.aside.as_file().try_clone()).transpose()?;
    let client = Client {
        gate: gate.clone(),
        ca: options.ca.as_ref().map(|path| folder.join(path)),
        connect_timeout: options.connect_timeout.map_or(CONNECT_TIMEOUT, |period| period.0),
    };
    let (options, secrets, own_stop) = (options.clone(), secrets.clone(), stop.clone());
    let answer =
        unless_stopped(stop, move || read(follow(&client, request, &options, &own_stop)?, &options, file, &secrets))??;
    if let (Answer::Answered { is_ok: true, .. }, Some(download)) = (&answer, download) {
        download.finish()?;
    }
    Ok(answer)
}

/// The first response that is not a redirect to follow.
fn follow(client: &Client, mut request: Request, options: &Options, stop: &Stop) -> Result<Response<ureq::Body>> {
    let (start, timeout) = (Instant::now(), options.timeout.map_or(TIMEOUT, |period| period.0));
    for _ in 0..=MOST_REDIRECTS {
        let response = send_patiently(client, &request, options, stop, || timeout.saturating_sub(start.elapsed()))?;
        let status = response.status().as_u16();
        if matches!(status, 502 | 504) && !options.is_ok(status) && !options.is_safe_to_repeat() {
            return Err(Fault::failed(format!(
                "a gateway answered with status {status}, and the server behind it may have carried out the request"
            )));
        }
        let location = response.headers().get(LOCATION).map(|to| String::from_utf8_lossy(to.as_bytes()));
        let is_redirect = matches!(status, 301..=303 | 307 | 308) && !options.is_ok(status);
        let Some(to) = location.filter(|_| is_redirect).and_then(|to| request.url.join(&to).ok()) else {
            return Ok(response);
        };
        let refuse = |why: &str| Fault::failed(format!("the answer is a {status} redirect to {}, {why}", server(&to)));
        if !options.is_safe_to_repeat() && status <= 303 {
            return Err(refuse("which does not say whether the request was carried out").hint(format!(
                "if it means success, list {status} in `ok`; if the address has changed, correct `url`"
            )));
        }
        client.gate.forget();
        if to.scheme() != "https" && to.scheme() != request.url.scheme() {
            return Err(refuse("which is not protected by TLS"));
        }
        if !options.is_safe_to_repeat() && to.origin() != request.url.origin() {
            return Err(refuse("which is another server").hint("if the request is meant for it, correct `url`"));
        }
        request.redirect(to);
    }
    Err(Fault::failed(format!("there were more than {MOST_REDIRECTS} redirects")))
}

/// Waits as a busy server asks, if that leaves time for the request.
fn send_patiently(
    client: &Client,
    request: &Request,
    options: &Options,
    stop: &Stop,
    time_left: impl Fn() -> Duration,
) -> Result<Response<ureq::Body>> {
    loop {
        let began = Instant::now();
        let response = client.send(request, time_left())?;
        let status = response.status().as_u16();
        let pause = retry_after(status, response.headers()).map(|pause| pause.max(SHORTEST_PAUSE));
        // A request that the time limit cuts off would be in doubt, where this one has plainly failed.
        let fits = |pause: &Duration| pause.saturating_add(began.elapsed()) < time_left() / 2;
        let Some(pause) = pause.filter(|pause| !options.is_ok(status) && fits(pause)) else { return Ok(response) };
        drop(response);
        client.gate.forget();
        stop.sleep(pause)?;
    }
}

fn server(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn read(response: Response<ureq::Body>, options: &Options, file: Option<File>, secrets: &Secrets) -> Result<Answer> {
    let status = response.status().as_u16();
    let is_ok = options.is_ok(status);
    let (mut reader, mut start) = (response.into_body().into_reader(), Vec::new());
    let done = match file.filter(|_| is_ok) {
        Some(mut file) => io::copy(&mut reader, &mut file).map(drop),
        None => reader.take((BODY_BYTES + secrets.look_ahead()) as u64).read_to_end(&mut start).map(drop),
    };
    match done {
        Err(error) if is_ok => {
            Err(describe(error.into()).context(format!("the status was {status}, but the body is incomplete")))
        }
        _ => {
            let body = secrets.mask_start(&start, BODY_BYTES);
            Ok(Answer::Answered { status, is_ok, is_whole: body.as_bytes() == start, body })
        }
    }
}

/// A file that appears whole or not at all. It is begun before the request leaves, so that a bad path sends nothing.
struct Download {
    aside: NamedTempFile,
    path: PathBuf,
}

impl Download {
    fn begin(path: PathBuf) -> Result<Download> {
        let begin = || {
            let path = std::path::absolute(&path)?;
            let folder = path.parent().filter(|_| !path.is_dir()).ok_or(io::ErrorKind::IsADirectory)?;
            fs::create_dir_all(folder)?;
            let aside = tempfile::Builder::new().prefix(".dayend-").make_in(folder, |path| File::create_new(path))?;
            Ok(Download { aside, path })
        };
        begin().map_err(|error| cannot_write(&path, &error))
    }

    fn finish(self) -> Result<()> {
        let Download { aside, path } = self;
        let finish = || {
            aside.as_file().sync_all()?;
            aside.persist(&path)?;
            path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
        };
        finish().map_err(|error| cannot_write(&path, &error))
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Fault {
    Fault::failed(format!("cannot write {}: {error}", path.display())).under(&["save_to"])
}
