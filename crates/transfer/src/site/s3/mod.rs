//! S3. It has no rename, so a draft is a multipart upload: unseen until it is completed, and gone from then on.

mod agent;

use std::io::{self, Read};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dayend_port::Stop;
use dayend_record::{Fault, Result, quote};
use md5::{Digest, Md5};
use rusty_s3::actions::{
    CompleteMultipartUploadResponse, CreateMultipartUpload, ListObjectsV2, ListParts, PartsContent,
};
use rusty_s3::{Bucket, Credentials, Method, S3Action, UrlStyle};
use ureq::http::request::Builder;
use ureq::http::{Request, Response, StatusCode};
use ureq::{Agent, Body};

use super::net::lost;
use super::{Sighting, Site, Stamp, Surroundings, pour, transient};
use crate::url::Server;

const SMALLEST_PART_BYTES: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;
const SIGNATURE_LIFE: Duration = Duration::from_secs(3600);
const PART_PAUSES: [Duration; 4] =
    [Duration::from_millis(100), Duration::from_secs(1), Duration::from_secs(4), Duration::from_secs(15)];
/// Worth another try, although they come under 400 or 409.
const PASSING_CODES: [&str; 4] = ["RequestTimeout", "IncompleteBody", "BadDigest", "OperationAborted"];

pub(super) struct S3 {
    agent: Agent,
    bucket: Bucket,
    credentials: Credentials,
    stop: Stop,
    has_bucket: bool,
}

impl S3 {
    pub fn connect(server: &Server, surroundings: &Surroundings) -> Result<S3> {
        let setting = |key: &str, variables: [&str; 2]| {
            let set = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
            server.settings.get(key).cloned().or_else(|| variables.into_iter().find_map(set))
        };
        let credentials = match (&server.user, &server.password) {
            (Some(key), Some(secret)) => Some(Credentials::new(key, secret)),
            (None, None) => Credentials::from_env(),
            _ => None,
        };
        let credentials = credentials.ok_or_else(|| {
            Fault::failed("there is no access key with its secret")
                .hint("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or write s3://KEY:SECRET@BUCKET")
        })?;
        if server.port.is_some() {
            return Err(Fault::failed("an s3:// URL names a bucket, not a host").hint("add endpoint=https://HOST:PORT"));
        }
        let region = setting("region", ["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or_else(|| "us-east-1".to_owned());
        let endpoint = setting("endpoint", ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
        // Amazon's certificate does not cover a bucket with a dot in its name.
        let style =
            if endpoint.is_some() || server.host.contains('.') { UrlStyle::Path } else { UrlStyle::VirtualHost };
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let endpoint = endpoint.unwrap_or_else(|| format!("https://s3.{region}.{domain}")).parse().ok();
        let bucket = endpoint.and_then(|endpoint| Bucket::new(endpoint, style, server.host.clone(), region).ok());
        let bucket = bucket.ok_or_else(|| {
            Fault::failed("the endpoint, region and bucket do not make a URL").hint("an endpoint starts with https://")
        })?;
        Ok(S3 {
            agent: agent::agent(server, surroundings)?,
            bucket,
            credentials,
            stop: surroundings.stop.clone(),
            has_bucket: false,
        })
    }

    fn key(&self) -> Option<&Credentials> {
        Some(&self.credentials)
    }

    fn exchange(&self, request: Builder, body: Option<&[u8]>) -> Result<Response<Body>> {
        let answer = match body {
            Some(body) => {
                request.header("content-type", "application/octet-stream").body(body).map(|it| self.agent.run(it))
            }
            None => request.body(()).map(|it| self.agent.run(it)),
        };
        answer.map_err(|error| agent::fault(error.into()))?.map_err(agent::fault)
    }

    /// `None` if the object or the upload does not exist.
    fn accept(&self, response: Response<Body>) -> Result<Option<Response<Body>>> {
        if response.status().is_success() {
            return Ok(Some(response));
        }
        let (status, region) = (response.status(), header(&response, "x-amz-bucket-region"));
        let text = text(response)?;
        let code = element(&text, "Code");
        if status == 404 && code != "NoSuchBucket" {
            return Ok(None);
        }
        let message = format!("the server answered {status} {}", refusal(&text)).trim_end().to_owned();
        Err(match region.filter(|region| region != self.bucket.region()) {
            _ if is_passing(status) || PASSING_CODES.contains(&code) => transient(message),
            Some(region) if status != 403 => Fault::failed(message).hint(format!("add region={region} to the URL")),
            _ => Fault::failed(message).hint("check the bucket, the region, the access key and what it is allowed"),
        })
    }

    fn ask<'a, A: S3Action<'a>>(&self, action: &A) -> Result<Option<Response<Body>>> {
        self.accept(self.exchange(signed(action), None)?)
    }

    /// Sends a body, and gives the text of the answer.
    fn tell(&self, request: Builder, body: &[u8]) -> Result<String> {
        text(found(self.accept(self.exchange(request, Some(body))?)?)?)
    }

    /// S3 turns away a share of all requests, and a file of many parts must not start again for each of those.
    fn send_part(&self, path: &str, upload: &str, number: u16, part: &[u8]) -> Result<()> {
        // The server checks the part by this, and a bucket with Object Lock takes none without it.
        let digest = BASE64_STANDARD.encode(Md5::digest(part));
        let mut action = self.bucket.upload_part(self.key(), path, number, upload);
        action.headers_mut().insert("content-md5", digest.as_str());
        let mut pauses = PART_PAUSES.into_iter();
        loop {
            let response = self.exchange(signed(&action).header("content-md5", &digest), Some(part))?;
            match pauses.next().filter(|_| is_passing(response.status())) {
                Some(pause) => self.stop.sleep(pause)?,
                None => return text(found(self.accept(response)?)?).map(drop),
            }
        }
    }

    /// The answer to a HEAD has no body, so it does not say whether the object is missing or the whole bucket.
    fn require_bucket(&mut self, path: &str) -> Result<()> {
        if !self.has_bucket {
            let mut action = self.bucket.list_objects_v2(self.key());
            action.with_prefix(path);
            action.with_max_keys(1);
            match self.exchange(signed(&action), None)? {
                response if response.status() == 404 => self.accept(response).map(drop)?,
                response => text(response).map(drop)?,
            }
            self.has_bucket = true;
        }
        Ok(())
    }

    fn parts(&self, path: &str, upload: &str) -> Result<Vec<PartsContent>> {
        let mut parts = Vec::new();
        let mut action = self.bucket.list_parts(self.key(), path, upload);
        while let Some(response) = self.ask(&action)? {
            let page = ListParts::parse_response(&text(response)?).map_err(garbled)?;
            parts.extend(page.parts);
            let Some(marker) = page.next_part_number_marker else { break };
            action = self.bucket.list_parts(self.key(), path, upload);
            action.set_part_number_marker(marker);
        }
        Ok(parts)
    }
}

impl Site for S3 {
    fn list(&mut self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
        Ok(self.survey(folder, wanted)?.into_iter().map(|(name, _)| name).collect())
    }

    fn survey(&mut self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<(String, Sighting)>> {
        let (mut files, mut token) = (Vec::new(), None);
        loop {
            let mut action = self.bucket.list_objects_v2(self.key());
            action.with_prefix(folder);
            action.with_delimiter("/");
            if let Some(token) = token {
                action.with_continuation_token(token);
            }
            let page = ListObjectsV2::parse_response(&text(found(self.ask(&action)?)?)?).map_err(garbled)?;
            for object in &page.contents {
                let name = object.key.strip_prefix(folder).filter(|name| !name.is_empty() && wanted(name));
                let Some(name) = name else { continue };
                let file = match (object.size, &object.etag, &object.last_modified) {
                    (Some(size), Some(etag), Some(time)) => Some(sighting(size, etag, time.parse().ok())),
                    _ => self.look(&object.key)?,
                };
                files.extend(file.map(|file| (name.to_owned(), file)));
            }
            token = page.next_continuation_token;
            if token.is_none() {
                return Ok(files);
            }
        }
    }

    fn stat(&mut self, path: &str) -> Result<Option<Stamp>> {
        let Some(response) = self.ask(&self.bucket.head_object(self.key(), plain(path)?))? else {
            return self.require_bucket(path).map(|()| None);
        };
        let size = header(&response, "content-length").and_then(|size| size.parse().ok());
        let version = ["etag", "last-modified"].map(|name| header(&response, name).unwrap_or_default()).join(" ");
        Ok(Some(Stamp { size: size.ok_or_else(|| garbled("it gives no size"))?, version }))
    }

    fn look(&mut self, path: &str) -> Result<Option<Sighting>> {
        Ok(self.stat(path)?.map(|stamp| {
            let (etag, time) = stamp.version.split_once(' ').unwrap_or_default();
            sighting(stamp.size, etag, jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(time).ok())
        }))
    }

    fn open(&mut self, path: &str) -> Result<Box<dyn Read + '_>> {
        let response = found(self.ask(&self.bucket.get_object(self.key(), path))?)?;
        Ok(Box::new(Download(response.into_body().into_reader())))
    }

    fn make_folder(&mut self, _folder: &str) -> Result<()> {
        Ok(())
    }

    fn reserve(&mut self, path: &str, _tag: &str) -> Result<String> {
        // The library's own request says `uploads=1`, which not every server takes for `uploads`.
        let url = rusty_s3::signing::sign(
            &jiff::Timestamp::now(),
            Method::Post,
            self.bucket.object_url(plain(path)?),
            self.credentials.key(),
            self.credentials.secret(),
            self.credentials.token(),
            self.bucket.region(),
            SIGNATURE_LIFE.as_secs(),
            [("uploads", "")].into_iter(),
            std::iter::empty(),
        );
        let answer = self.tell(Request::post(url.as_str()), &[])?;
        Ok(CreateMultipartUpload::parse_response(&answer).map_err(garbled)?.upload_id().to_owned())
    }

    fn fill(&mut self, path: &str, draft: &str, size: u64, content: &mut dyn Read) -> Result<()> {
        let part_size = size.div_ceil(MOST_PARTS).max(SMALLEST_PART_BYTES);
        let mut part = Vec::with_capacity(part_size.min(size) as usize);
        for index in 0..size.div_ceil(part_size).max(1) {
            let length = part_size.min(size - index * part_size);
            part.clear();
            if content.take(length).read_to_end(&mut part)? as u64 != length {
                return Err(transient("the source ended early"));
            }
            self.send_part(path, draft, index as u16 + 1, &part)?;
        }
        // A source confirms its end only when it is read there.
        pour(content, |_| Ok(()))
    }

    fn draft_size(&mut self, path: &str, draft: &str) -> Result<Option<u64>> {
        Ok(self.parts(path, draft)?.iter().map(|part| part.size).reduce(u64::saturating_add))
    }

    fn publish(&mut self, path: &str, draft: &str) -> Result<()> {
        let parts = self.parts(path, draft)?;
        let action =
            self.bucket.complete_multipart_upload(self.key(), path, draft, parts.iter().map(|part| part.etag.as_str()));
        let answer = self.tell(signed(&action), action.clone().body().as_bytes())?;
        // The status is sent before the work is done, so a failure can come under 200.
        CompleteMultipartUploadResponse::parse(&answer)
            .map(drop)
            .map_err(|_| transient(format!("the server did not complete the upload {}", refusal(&answer))))
    }

    fn discard(&mut self, path: &str, draft: &str) -> Result<()> {
        self.ask(&self.bucket.abort_multipart_upload(self.key(), path, draft)).map(drop)
    }

    fn rename(&mut self, _from: &str, _to: &str) -> Result<bool> {
        Ok(false)
    }

    fn remove(&mut self, path: &str) -> Result<()> {
        self.ask(&self.bucket.delete_object(self.key(), path)).map(drop)
    }

    /// It leaves out the endpoint, which can have many names.
    fn identity(&mut self, path: &str) -> Option<String> {
        Some(format!("s3://{}/{path}", self.bucket.name()))
    }
}

/// The time is no part of the version, since a listing and a header give it to different precision.
fn sighting(size: u64, etag: &str, modified: Option<jiff::Timestamp>) -> Sighting {
    Sighting { size, version: etag.trim_matches('"').to_owned(), modified }
}

struct Download<R>(R);

impl<R: Read> Read for Download<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| lost(error).into())
    }
}

fn signed<'a, A: S3Action<'a>>(action: &A) -> Builder {
    Request::builder().method(A::METHOD.to_str()).uri(action.sign(SIGNATURE_LIFE).as_str())
}

fn is_passing(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..)
}

/// A URL would resolve these segments, and so name another key or bucket.
fn plain(key: &str) -> Result<&str> {
    if key.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err(Fault::failed("a key in S3 cannot have . or .. as a folder"));
    }
    Ok(key)
}

fn found(response: Option<Response<Body>>) -> Result<Response<Body>> {
    response.ok_or_else(|| Fault::failed("the server answered 404 Not Found"))
}

fn header(response: &Response<Body>, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

fn text(response: Response<Body>) -> Result<String> {
    response.into_body().read_to_string().map_err(agent::fault)
}

/// Only these two parts of an error are shown: the rest can repeat the signed request.
fn refusal(text: &str) -> String {
    match element(text, "Code") {
        "" => String::new(),
        code => format!("({code}: {})", quote(element(text, "Message"))),
    }
}

fn element<'a>(text: &'a str, name: &str) -> &'a str {
    text.split_once(&format!("<{name}>")).and_then(|(_, rest)| rest.split('<').next()).unwrap_or_default()
}

fn garbled(error: impl std::fmt::Display) -> Fault {
    Fault::failed(format!("the server's answer is not S3: {error}"))
}
