//! A server on a loopback port of its own, which gives set replies and remembers what it was asked.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;

use dayend_port::Stop;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// Replies that are none: the server waits for the client to leave, after requesting its stop if so told.
pub const SILENCE: &str = "silence";
pub const STOP: &str = "stop";

pub struct Server {
    pub url: String,
    pub stop: Stop,
    requests: Arc<Mutex<Vec<String>>>,
}

pub fn reply(status: u16, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

pub fn redirect(status: u16, to: &str) -> String {
    format!("HTTP/1.1 {status} X\r\nlocation: {to}\r\ncontent-length: 0\r\n\r\n")
}

impl Server {
    /// The replies are given in turn, over and over.
    pub fn start(replies: &[&str]) -> Server {
        Server::serve(replies, None)
    }

    /// With the folder's `server.pem` and `server.key`.
    pub fn start_tls(replies: &[&str], folder: &Path) -> Server {
        let provider = dayend_net::tls::provider();
        let chain = vec![CertificateDer::from_pem_file(folder.join("server.pem")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        Server::serve(replies, Some(Arc::new(config.with_no_client_auth().with_single_cert(chain, key).unwrap())))
    }

    fn serve(replies: &[&str], tls: Option<Arc<ServerConfig>>) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http{}://{}", if tls.is_some() { "s" } else { "" }, listener.local_addr().unwrap());
        let server = Server { url, stop: Stop::default(), requests: Arc::default() };
        let (stop, requests) = (server.stop.clone(), server.requests.clone());
        let replies: Vec<String> = replies.iter().map(|reply| reply.to_string()).collect();
        thread::spawn(move || {
            for (socket, reply) in listener.incoming().flatten().zip(replies.iter().cycle()) {
                let secure = tls.clone().map(|config| ServerConnection::new(config).unwrap());
                let _ = match secure {
                    Some(secure) => answer(StreamOwned::new(secure, socket), reply, &requests, &stop),
                    None => answer(socket, reply, &requests, &stop),
                };
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn answer(stream: impl Read + Write, reply: &str, requests: &Mutex<Vec<String>>, stop: &Stop) -> io::Result<()> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut request)? > 2 {}
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request)?;
    requests.lock().unwrap().push(request.replace("\r\n", "\n"));
    if reply == STOP {
        stop.request();
    }
    match reply {
        SILENCE | STOP => stream.read_to_end(&mut Vec::new()).map(drop),
        _ => stream.get_mut().write_all(reply.as_bytes()).and_then(|()| stream.get_mut().flush()),
    }
}
