//! The far end of a transfer, seen from behind its server.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use dayend_testkit::{Ftp, S3, Sftp};
use tempfile::TempDir;

use crate::proxy::Proxy;

pub type Files = BTreeMap<String, Vec<u8>>;

pub enum Server {
    Local(TempDir),
    Ftp(Ftp),
    Sftp(Sftp),
    S3(S3),
}

pub struct Partner {
    pub server: Server,
    pub proxy: Proxy,
    /// It leads through the proxy.
    url: String,
    bases: Cell<usize>,
}

impl Partner {
    pub fn new(server: Server) -> Partner {
        let proxy = Proxy::default();
        let through_proxy = |url: String, port: u16| {
            let (own, listener) = listen();
            proxy.serve(listener, move || Some(port));
            url.replace(&format!("127.0.0.1:{port}"), &format!("127.0.0.1:{own}"))
        };
        let url = match &server {
            Server::Local(folder) => format!("file://{}/", folder.path().display()),
            Server::Ftp(ftp) => through_proxy(ftp.url(), ftp.port),
            Server::Sftp(sftp) => through_proxy(sftp.url(), sftp.port),
            Server::S3(s3) => through_proxy(s3.url(), s3.port),
        };
        Partner { server, proxy, url, bases: Cell::new(0) }
    }

    /// Leads FTP's data connections through the proxy too. From then on only one may be open at a time.
    pub fn proxy_data(&self) {
        if let Server::Ftp(ftp) = &self.server {
            let (port, listener) = listen();
            self.proxy.serve(listener, ftp.announce_data_port(port));
        }
    }

    pub fn local() -> Partner {
        Partner::new(Server::Local(TempDir::new().unwrap()))
    }

    /// An unused base folder, and its URL.
    pub fn new_base(&self) -> (Shelf<'_>, String) {
        let base = format!("base{}", self.bases.replace(self.bases.get() + 1));
        let (path, settings) = self.url.split_at(self.url.find('?').unwrap_or(self.url.len()));
        let url = format!("{path}{base}{settings}");
        let shelf = match &self.server {
            Server::Local(folder) => Shelf::Folder(folder.path().join(base)),
            Server::Ftp(ftp) => Shelf::Folder(ftp.folder().join(base)),
            Server::Sftp(sftp) => Shelf::Folder(sftp.folder().join(base)),
            Server::S3(s3) => Shelf::Bucket(s3, base + "/"),
        };
        (shelf, url)
    }
}

fn listen() -> (u16, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    (listener.local_addr().unwrap().port(), listener)
}

/// Reaches files without the code under test.
pub enum Shelf<'a> {
    Folder(PathBuf),
    Bucket(&'a S3, String),
}

impl Shelf<'_> {
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        match self {
            Shelf::Folder(base) => {
                fs::create_dir_all(base.join(path).parent().unwrap()).unwrap();
                fs::write(base.join(path), content).unwrap();
            }
            Shelf::Bucket(s3, base) => s3.put(&format!("{base}{path}"), content.as_ref()),
        }
    }

    pub fn remove(&self, path: &str) {
        match self {
            Shelf::Folder(base) => fs::remove_file(base.join(path)).unwrap(),
            Shelf::Bucket(s3, base) => s3.delete(&format!("{base}{path}")),
        }
    }

    /// All that is directly in a folder, temporary files included.
    pub fn files(&self, folder: &str) -> Files {
        match self {
            Shelf::Folder(base) => files_in(&base.join(folder)),
            Shelf::Bucket(s3, base) => {
                let prefix = format!("{base}{folder}/");
                let keys = s3.keys(&prefix).into_iter().filter(|key| !key[prefix.len()..].contains('/'));
                keys.map(|key| (key[prefix.len()..].to_owned(), s3.get(&key).unwrap())).collect()
            }
        }
    }

    /// Takes the finished files out of a folder, as a partner's job does.
    pub fn collect(&self, folder: &str) -> Files {
        let mut files = self.files(folder);
        files.retain(|name, _| !name.starts_with('.'));
        files.keys().for_each(|name| self.remove(&format!("{folder}/{name}")));
        files
    }
}

fn files_in(folder: &Path) -> Files {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| entry.path().is_file());
    entries
        .filter_map(|entry| Some((entry.file_name().to_string_lossy().into(), fs::read(entry.path()).ok()?)))
        .collect()
}

pub fn files(texts: &[(&str, &str)]) -> Files {
    texts.iter().map(|(name, text)| (name.to_string(), text.as_bytes().to_vec())).collect()
}
