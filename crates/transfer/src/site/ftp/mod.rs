//! FTP and FTPS, passive and binary.

mod certificate;

use std::io::{self, ErrorKind, Read, Write};
use std::sync::{Arc, Mutex, PoisonError};

use dayend_record::{Fault, Result};
use suppaftp::types::FileType;
use suppaftp::{FtpError, FtpResult, Mode, RustlsFtpStream, Status, TlsConnector, TransferStream};

use super::net::{Watch, dial, lost};
use super::{Sighting, Site, Stamp, Surroundings, granted, make_each_folder, pour, rename_over, transient};
use crate::url::{Scheme, Server};

type Stream = TransferStream<<suppaftp::RustlsConnector as TlsConnector>::Stream>;

pub(super) struct Ftp {
    client: RustlsFtpStream,
    control: Watch,
    data: DataWatch,
}

/// The watch on the latest data connection, which the client opens by itself.
#[derive(Clone, Default)]
struct DataWatch(Arc<Mutex<Option<Watch>>>);

impl DataWatch {
    fn replace(&self, watch: Option<Watch>) -> Option<Watch> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), watch)
    }
}

impl Ftp {
    pub fn connect(server: &Server, surroundings: &Surroundings) -> Result<Ftp> {
        let implicit = server.settings.get("tls").map_or(server.port == Some(990), |tls| tls == "implicit");
        let tls = (server.scheme == Scheme::Ftps).then(|| certificate::connector(server, surroundings)).transpose()?;
        let (stream, control) =
            dial(&server.host, server.port.unwrap_or(if implicit { 990 } else { 21 }), surroundings)?;
        let peer = stream.peer_addr().map_err(lost)?.ip();
        let protect_data = implicit && tls.is_some();
        let client = match tls {
            Some(tls) if implicit => RustlsFtpStream::connect_secure_implicit_with_stream(stream, tls, &server.host),
            Some(tls) => {
                RustlsFtpStream::connect_with_stream(stream).and_then(|plain| plain.into_secure(tls, &server.host))
            }
            None => RustlsFtpStream::connect_with_stream(stream),
        };
        let data = DataWatch::default();
        let (latest, surroundings) = (data.clone(), surroundings.clone());
        // The address that a server offers is often wrong behind NAT, and could be anyone's. Only its port is used.
        let mut client = client.map_err(fault)?.passive_stream_builder(move |offered| {
            let dialled = dial(&peer.to_string(), offered.port(), &surroundings);
            let (stream, watch) = dialled.map_err(|fault| FtpError::ConnectionError(fault.into()))?;
            latest.replace(Some(watch));
            Ok(stream)
        });
        client.set_mode(if peer.is_ipv6() { Mode::ExtendedPassive } else { Mode::Passive });
        let (user, password) = (server.user.as_deref().unwrap_or("anonymous"), server.password.as_deref());
        client.login(user, password.unwrap_or_default()).map_err(|error| {
            let mut fault = fault(error);
            // Some servers repeat a command that they refuse.
            fault.message = password.map_or(fault.message.clone(), |password| fault.message.replace(password, "..."));
            fault.context(format!("cannot sign in as {user}"))
        })?;
        for command in ["PBSZ 0", "PROT P"].into_iter().filter(|_| protect_data) {
            client.custom_command(command, &[Status::CommandOk]).map_err(fault)?;
        }
        // Windows servers need to be told. Most others use UTF-8 anyway, and some refuse the command.
        granted(client.opts("UTF8", Some("ON")).map_err(fault))?;
        client.transfer_type(FileType::Binary).map_err(fault)?;
        Ok(Ftp { client, control, data })
    }

    fn rename_plainly(&mut self, from: &str, to: &str) -> Result<()> {
        self.client.rename(from, to).map_err(fault)
    }
}

impl Site for Ftp {
    fn list(&mut self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
        let folder = Some(folder.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(folder));
        let command =
            folder.filter(|folder| !folder.is_empty()).map_or("NLST".to_owned(), |folder| format!("NLST {folder}"));
        let stream = match self.client.custom_data_command(command, &[Status::AboutToSend, Status::AlreadyOpen]) {
            // ProFTPD's answer for an empty or missing folder.
            Err(FtpError::UnexpectedResponse(reply)) if reply.status.code() == 450 && says(&reply.body, "no ") => None,
            result => unless_absent(result)?,
        };
        let mut names = Vec::new();
        if let Some((_, stream)) = stream {
            for line in io::BufRead::split(io::BufReader::new(Data { stream: Some(stream), ftp: self }), b'\n') {
                let line = line?;
                let line = String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(&line));
                // Some servers list paths and others names.
                names.extend(line.rsplit('/').next().filter(|name| !name.is_empty() && wanted(name)).map(String::from));
            }
        }
        Ok(names)
    }

    fn stat(&mut self, path: &str) -> Result<Option<Stamp>> {
        let Some(size) = unless_absent(self.client.size(path))? else { return Ok(None) };
        let version = match self.client.custom_command(format!("MDTM {path}"), &[Status::File]) {
            Ok(reply) => String::from_utf8_lossy(&reply.body).trim().to_owned(),
            Err(error) => granted(Err(fault(error))).map(|_| String::new())?,
        };
        Ok(Some(Stamp { size: size as u64, version }))
    }

    fn look(&mut self, path: &str) -> Result<Option<Sighting>> {
        Ok(self.stat(path)?.map(|Stamp { size, version }| {
            let time = version.split_whitespace().nth(1).unwrap_or_default();
            let modified = jiff::Timestamp::strptime("%Y%m%d%H%M%S%.f %z", format!("{time} +0000")).ok();
            Sighting { size, version, modified }
        }))
    }

    fn open(&mut self, path: &str) -> Result<Box<dyn Read + '_>> {
        let stream = self.client.retr_as_stream(path).map_err(fault)?;
        Ok(Box::new(Data { stream: Some(stream), ftp: self }))
    }

    fn make_folder(&mut self, folder: &str) -> Result<()> {
        make_each_folder(folder, |folder| self.client.mkdir(folder).map_err(fault))
    }

    fn fill(&mut self, _path: &str, draft: &str, _size: u64, content: &mut dyn Read) -> Result<()> {
        let stream = self.client.put_with_stream(draft).map_err(fault)?;
        let mut data = Data { stream: Some(stream), ftp: self };
        if let Some(stream) = &mut data.stream {
            // An empty file needs its TLS handshake too.
            stream.write(&[]).map_err(lost)?;
            pour(content, |block| stream.write_all(block).map_err(lost))?;
            stream.flush().map_err(lost)?;
        }
        data.finish()
    }

    fn publish(&mut self, path: &str, draft: &str) -> Result<()> {
        rename_over(self, path, draft, Ftp::rename_plainly)
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<bool> {
        granted(self.rename_plainly(from, to))
    }

    fn remove(&mut self, path: &str) -> Result<()> {
        match self.client.rm(path).map_err(fault) {
            // One code serves for "no such file" and "not allowed".
            Err(fault) if fault.kind == dayend_record::FaultKind::Failed && self.stat(path)?.is_none() => Ok(()),
            result => result,
        }
    }
}

/// An open data connection. Its end counts only once the server has confirmed it.
struct Data<'a> {
    stream: Option<Stream>,
    ftp: &'a mut Ftp,
}

impl Data<'_> {
    fn finish(&mut self) -> Result<()> {
        self.ftp.data.replace(None);
        self.stream.take().map_or(Ok(()), Stream::finish).map_err(fault)
    }
}

impl Read for Data<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(stream) = self.stream.as_mut().filter(|_| !buffer.is_empty()) else { return Ok(0) };
        match stream.read(buffer) {
            Ok(count @ 1..) => Ok(count),
            // Many servers close without ending TLS. The reply and the size show whether all came.
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(lost(error).into()),
            _ => Ok(self.finish().map(|()| 0)?),
        }
    }
}

impl Drop for Data<'_> {
    /// An unfinished stream would wait for a reply that may never come.
    fn drop(&mut self) {
        if self.stream.is_some() {
            self.ftp.data.replace(None).iter().chain([&self.ftp.control]).for_each(Watch::cut);
        }
    }
}

fn says(reply: &[u8], words: &str) -> bool {
    String::from_utf8_lossy(reply).to_lowercase().contains(words)
}

fn unless_absent<T>(result: FtpResult<T>) -> Result<Option<T>> {
    let is_refusal =
        |reply: &[u8]| ["permission denied", "is denied", "enough privileges"].iter().any(|words| says(reply, words));
    match result {
        Err(FtpError::UnexpectedResponse(reply)) if reply.status.code() == 550 && !is_refusal(&reply.body) => Ok(None),
        result => result.map(Some).map_err(fault),
    }
}

fn fault(error: FtpError) -> Fault {
    match error {
        FtpError::ConnectionError(error) => lost(error),
        FtpError::UnexpectedResponse(reply) => refusal(&reply.body),
        FtpError::BadResponse => transient("the server's answer was cut short, or is not FTP"),
        _ => Fault::failed(error.to_string()),
    }
}

fn refusal(reply: &[u8]) -> Fault {
    // Under codes for lasting trouble, IIS tells of a file that is open and ProFTPD of too many sessions.
    const PASSING: [&str; 2] = ["used by another process", "sorry, the maximum number of"];
    let text = String::from_utf8_lossy(reply);
    let mut lines = text.trim().lines();
    // IIS gives its reason first, and closes with a line that says nothing.
    let line = if text.trim().ends_with(" End") { lines.next() } else { lines.next_back() };
    let message = format!("the server answered {:?}", line.unwrap_or_default().trim());
    let may_pass = text.starts_with('4') || PASSING.iter().any(|words| says(reply, words));
    if may_pass { transient(message) } else { Fault::failed(message) }
}

#[cfg(test)]
mod tests {
    use dayend_record::FaultKind::{Failed, Transient};

    #[test]
    fn refusals_are_read_as_servers_write_them() {
        for (reply, kind, words) in [
            (
                "550-The file is being used by another process. \r\n Win32 error: 32\r\n550 End\r\n",
                Transient,
                "process",
            ),
            ("550-Access is denied. \r\n Win32 error: 5\r\n550 End\r\n", Failed, "Access is denied"),
            ("530 Sorry, the maximum number of clients (1) for this user are already connected.\r\n", Transient, "(1)"),
            ("530-Welcome\r\n530 Login incorrect.\r\n", Failed, "Login incorrect"),
            ("421 Too many connections\r\n", Transient, "421"),
        ] {
            let fault = super::refusal(reply.as_bytes());
            assert!(fault.kind == kind && fault.message.contains(words), "{fault}");
        }
    }
}
