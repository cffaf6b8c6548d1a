//! SFTP, with many reads or writes in flight so that distance costs little.

mod session;

use std::collections::{HashMap, VecDeque};
use std::io::{self, Cursor, Read};
use std::sync::Arc;

use dayend_record::{Fault, Result};
use russh_sftp::client::error::Error;
use russh_sftp::client::rawsession::SftpResult;
use russh_sftp::client::{Config, RawSftpSession};
use russh_sftp::extensions::FSYNC;
use russh_sftp::protocol::{File, FileAttributes, OpenFlags, Packet, StatusCode};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use super::net::{Watch, stalled};
use super::{Sighting, Site, Stamp, Surroundings, granted, make_each_folder, pour, rename_over, transient};
use crate::url::Server;

/// The most that every server must take in one request.
const REQUEST_BYTES: usize = 32 << 10;
const MOST_IN_FLIGHT: usize = 32;
const PLAIN_FILE: u32 = 0o100_000;
const POSIX_RENAME: &str = "posix-rename@openssh.com";

pub(super) struct Sftp {
    requests: Arc<RawSftpSession>,
    extensions: HashMap<String, String>,
    _session: (russh::client::Handle<session::HostCheck>, Watch),
    runtime: Runtime,
}

impl Sftp {
    pub fn connect(server: &Server, surroundings: &Surroundings) -> Result<Sftp> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let session = runtime.block_on(session::open(server, surroundings))?;
        let (requests, extensions) = runtime.block_on(session::in_time(surroundings, async {
            let channel = session.0.channel_open_session().await.map_err(session::fault)?;
            channel.request_subsystem(true, "sftp").await.map_err(session::fault)?;
            let config = Config { request_timeout_secs: surroundings.stall.as_secs(), ..Config::default() };
            let requests = RawSftpSession::new_with_config(channel.into_stream(), config);
            let extensions = requests.init().await.map_err(fault)?.extensions;
            Ok((Arc::new(requests), extensions))
        }))?;
        Ok(Sftp { requests, extensions, _session: session, runtime })
    }

    fn ask<T>(&self, request: impl Future<Output = SftpResult<T>>) -> Result<T> {
        self.runtime.block_on(request).map_err(fault)
    }

    /// `None` if the server answers with this code.
    fn ask_unless<T>(&self, code: StatusCode, request: impl Future<Output = SftpResult<T>>) -> Result<Option<T>> {
        match self.runtime.block_on(request) {
            Err(Error::Status(status)) if status.status_code == code => Ok(None),
            result => result.map(Some).map_err(fault),
        }
    }

    fn rename_plainly(&mut self, from: &str, to: &str) -> Result<()> {
        if !self.extensions.contains_key(POSIX_RENAME) {
            return self.ask(self.requests.rename(from, to)).map(drop);
        }
        // OpenSSH's standard rename is a link and an unlink, between which both names exist.
        let strings = [from, to].map(|path| [&(path.len() as u32).to_be_bytes(), path.as_bytes()].concat());
        match self.ask(self.requests.extended(POSIX_RENAME, strings.concat()))? {
            Packet::Status(status) if status.status_code == StatusCode::Ok => Ok(()),
            Packet::Status(status) => Err(fault(status.into())),
            _ => Err(fault(Error::UnexpectedPacket)),
        }
    }

    fn entries(&self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<File>> {
        let mut entries = Vec::new();
        let folder = if folder.is_empty() { "." } else { folder };
        if let Some(opened) = self.ask_unless(StatusCode::NoSuchFile, self.requests.opendir(folder))? {
            while let Some(page) = self.ask_unless(StatusCode::Eof, self.requests.readdir(&opened.handle))? {
                entries.extend(page.files.into_iter().filter(|file| wanted(&file.filename)));
            }
            self.ask(self.requests.close(opened.handle))?;
        }
        Ok(entries)
    }
}

fn file_type(file: &FileAttributes) -> u32 {
    file.permissions.unwrap_or(0) & 0o170_000
}

fn sighting(file: &FileAttributes) -> Option<Sighting> {
    let modified = file.mtime.and_then(|seconds| jiff::Timestamp::from_second(seconds.into()).ok());
    Some(Sighting { size: file.size?, version: file.mtime.unwrap_or(0).to_string(), modified })
}

impl Site for Sftp {
    fn list(&mut self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
        Ok(self.entries(folder, wanted)?.into_iter().map(|file| file.filename).collect())
    }

    fn stat(&mut self, path: &str) -> Result<Option<Stamp>> {
        Ok(self.look(path)?.map(|Sighting { size, version, .. }| Stamp { size, version }))
    }

    fn look(&mut self, path: &str) -> Result<Option<Sighting>> {
        let found = self.ask_unless(StatusCode::NoSuchFile, self.requests.stat(path))?;
        // Some servers give no file type at all.
        let file = found.map(|found| found.attrs).filter(|file| matches!(file_type(file), 0 | PLAIN_FILE));
        file.map(|file| sighting(&file).ok_or_else(|| Fault::failed("the server does not tell its size"))).transpose()
    }

    fn survey(&mut self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<(String, Sighting)>> {
        let mut files = Vec::new();
        for File { filename, attrs, .. } in self.entries(folder, wanted)? {
            // A listing describes a link, not the file that it leads to.
            let file = match sighting(&attrs) {
                Some(file) if file_type(&attrs) == PLAIN_FILE && file.modified.is_some() => Some(file),
                _ => self.look(&format!("{folder}{filename}"))?,
            };
            files.extend(file.map(|file| (filename, file)));
        }
        Ok(files)
    }

    fn open(&mut self, path: &str) -> Result<Box<dyn Read + '_>> {
        let handle = self.ask(self.requests.open(path, OpenFlags::READ, FileAttributes::empty()))?.handle;
        let (in_flight, block) = Default::default();
        Ok(Box::new(Download { sftp: self, handle: Some(handle), in_flight, asked: 0, block }))
    }

    fn make_folder(&mut self, folder: &str) -> Result<()> {
        make_each_folder(folder, |folder| self.ask(self.requests.mkdir(folder, FileAttributes::empty())).map(drop))
    }

    fn fill(&mut self, _path: &str, draft: &str, _size: u64, content: &mut dyn Read) -> Result<()> {
        let flags = OpenFlags::WRITE | OpenFlags::CREATE | OpenFlags::TRUNCATE;
        let handle = self.ask(self.requests.open(draft, flags, FileAttributes::empty()))?.handle;
        let (mut in_flight, mut offset) = (VecDeque::new(), 0);
        pour(content, |block| {
            for bytes in block.chunks(REQUEST_BYTES) {
                if in_flight.len() == MOST_IN_FLIGHT {
                    in_flight.drain(..1).try_for_each(|write| self.ask(joined(write)).map(drop))?;
                }
                let (requests, handle, owned) = (self.requests.clone(), handle.clone(), bytes.to_vec());
                in_flight.push_back(self.runtime.spawn(async move { requests.write(handle, offset, owned).await }));
                offset += bytes.len() as u64;
            }
            Ok(())
        })?;
        in_flight.into_iter().try_for_each(|write| self.ask(joined(write)).map(drop))?;
        if self.extensions.contains_key(FSYNC) {
            self.ask_unless(StatusCode::OpUnsupported, self.requests.fsync(&handle))?;
        }
        self.ask(self.requests.close(handle)).map(drop)
    }

    fn publish(&mut self, path: &str, draft: &str) -> Result<()> {
        rename_over(self, path, draft, Sftp::rename_plainly)
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<bool> {
        granted(self.rename_plainly(from, to))
    }

    fn remove(&mut self, path: &str) -> Result<()> {
        self.ask_unless(StatusCode::NoSuchFile, self.requests.remove(path)).map(drop)
    }
}

struct Download<'a> {
    sftp: &'a Sftp,
    /// `None` after the end.
    handle: Option<String>,
    in_flight: VecDeque<JoinHandle<SftpResult<Vec<u8>>>>,
    /// How many blocks were asked for.
    asked: usize,
    block: Cursor<Vec<u8>>,
}

impl Download<'_> {
    fn next_block(&mut self, handle: String) -> Result<()> {
        // The window opens gradually, so that a small file costs few requests.
        let window = (self.asked - self.in_flight.len() + 1).min(MOST_IN_FLIGHT);
        while self.in_flight.len() < window {
            let offset = self.asked as u64 * REQUEST_BYTES as u64;
            self.in_flight.push_back(self.sftp.runtime.spawn(read_block(
                self.sftp.requests.clone(),
                handle.clone(),
                offset,
            )));
            self.asked += 1;
        }
        let first = self.in_flight.pop_front().expect("the window is never empty");
        self.block = Cursor::new(self.sftp.ask(joined(first))?);
        if self.block.get_ref().len() == REQUEST_BYTES {
            self.handle = Some(handle);
            return Ok(());
        }
        self.in_flight.drain(..).try_for_each(|read| self.sftp.ask(joined(read)).map(drop))?;
        self.sftp.ask(self.sftp.requests.close(handle)).map(drop)
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_spent = self.block.position() == self.block.get_ref().len() as u64;
        if let Some(handle) = self.handle.take_if(|_| is_spent) {
            self.next_block(handle)?;
        }
        self.block.read(buffer)
    }
}

/// A server may answer with less than was asked for. This is short only at the end of the file.
async fn read_block(requests: Arc<RawSftpSession>, handle: String, offset: u64) -> SftpResult<Vec<u8>> {
    let mut block = Vec::new();
    while block.len() < REQUEST_BYTES {
        let wanted = REQUEST_BYTES - block.len();
        match requests.read(&handle, offset + block.len() as u64, wanted as u32).await {
            Ok(reply) if (1..=wanted).contains(&reply.data.len()) => block.extend(reply.data),
            Ok(reply) if reply.data.is_empty() => break,
            Ok(_) => return Err(Error::UnexpectedPacket),
            Err(Error::Status(status)) if status.status_code == StatusCode::Eof => break,
            Err(error) => return Err(error),
        }
    }
    Ok(block)
}

async fn joined<T>(request: JoinHandle<SftpResult<T>>) -> SftpResult<T> {
    request.await.map_err(|error| Error::UnexpectedBehavior(error.to_string()))?
}

fn fault(error: Error) -> Fault {
    match error {
        Error::Status(status)
            if !matches!(status.status_code, StatusCode::NoConnection | StatusCode::ConnectionLost) =>
        {
            // Many servers leave the text empty.
            let text = Some(status.error_message).filter(|text| !text.is_empty());
            Fault::failed(format!("the server answered {:?}", text.unwrap_or_else(|| status.status_code.to_string())))
        }
        Error::Timeout => stalled(),
        Error::UnexpectedPacket => Fault::failed("the server's answer is not SFTP"),
        _ => transient("the connection was lost"),
    }
}
