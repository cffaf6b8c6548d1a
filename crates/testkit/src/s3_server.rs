use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::{NamedTempFile, TempDir};

use crate::server::{Process, free_port, issue_certificate};

const IDENTITIES: &str = r#"{"identities": [{"name": "partner", "actions": ["Admin", "Read", "Write", "List"],
  "credentials": [{"accessKey": "partner", "secretKey": "s3cret/pw"}]}]}"#;

/// An S3 server of one test's own, over TLS, with one bucket. It stops when dropped.
///
/// It is SeaweedFS where that is installed, and otherwise moto.
pub struct S3 {
    process: Option<Process>,
    home: TempDir,
    pub port: u16,
    /// moto takes any secret.
    pub checks_signatures: bool,
}

impl S3 {
    pub fn start() -> S3 {
        let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools");
        let weed = tools.join("seaweedfs/bin/weed");
        let (home, port) = (TempDir::with_prefix("dayend-s3-").expect("a folder"), free_port());
        issue_certificate(home.path());
        let mut server = S3 { process: None, home, port, checks_signatures: weed.exists() };
        let mut command = if weed.exists() { server.seaweed(&weed) } else { server.moto(&tools) };
        // SeaweedFS listens well before it can store anything.
        let is_ready = || {
            server.curl("", &["-X", "PUT"]);
            server.curl("/ready", &["-X", "PUT", "-H", "content-type: text/plain", "-d", "yes"]).is_some()
        };
        server.process = Some(Process::start(&mut command, server.home.path(), is_ready));
        server.delete("ready");
        server
    }

    fn seaweed(&self, weed: &Path) -> Command {
        fs::write(self.home.path().join("identities.json"), IDENTITIES).expect("a file");
        let options = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none \
                       -volume.max=100 -filer.localSocket=filer.sock -s3 -s3.localSocket=s3.sock -s3.port.iceberg=0 \
                       -s3.config=identities.json -s3.cert.file=server.pem -s3.key.file=server.key";
        let mut command = Command::new(weed);
        command.args(options.split(' ')).arg(format!("-s3.port={}", self.port));
        let ports = "master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc";
        command.args(ports.split(' ').map(|name| format!("-{name}={}", free_port())));
        command
    }

    fn moto(&self, tools: &Path) -> Command {
        let mut command = Command::new(tools.join("moto/bin/moto_server"));
        command.args(["-H", "127.0.0.1", "-c", "server.pem", "-k", "server.key", "-p", &self.port.to_string()]);
        command
    }

    /// Names the bucket, with credentials.
    pub fn url(&self) -> String {
        let (port, ca) = (self.port, self.home.path().join("ca.pem"));
        format!(
            "s3://partner:s3cret%2Fpw@dayend/?region=us-east-1&endpoint=https://127.0.0.1:{port}&ca={}",
            ca.display()
        )
    }

    pub fn put(&self, key: &str, content: &[u8]) {
        let file = NamedTempFile::new_in(self.home.path()).expect("a file");
        fs::write(&file, content).expect("a file");
        self.curl(&object(key), &["-T", &file.path().to_string_lossy()]).expect("the object is stored");
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.curl(&object(key), &[])
    }

    /// Stores the empty objects `PREFIX0001`, `PREFIX0002` and so on. The prefix must need no escapes.
    pub fn put_many(&self, prefix: &str, count: u16) {
        self.curl(&format!("/{prefix}[0001-{count:04}]"), &["-X", "PUT", "-d", ""]).expect("the objects are stored");
    }

    pub fn delete(&self, key: &str) {
        self.curl(&object(key), &["-X", "DELETE"]).expect("the object is deleted");
    }

    /// The first thousand keys that start with `prefix`.
    pub fn keys(&self, prefix: &str) -> Vec<String> {
        self.keys_in(&format!("?list-type=2&prefix={}", escape(prefix)))
    }

    /// The keys of the multipart uploads that are neither completed nor aborted.
    pub fn unfinished_uploads(&self) -> Vec<String> {
        self.keys_in("?uploads=")
    }

    fn keys_in(&self, query: &str) -> Vec<String> {
        let listing = String::from_utf8(self.curl(query, &[]).expect("a listing")).expect("UTF-8");
        listing.split("<Key>").skip(1).filter_map(|rest| rest.split('<').next()).map(String::from).collect()
    }

    /// What the server answers to a request under the bucket, if it succeeds.
    fn curl(&self, path: &str, arguments: &[&str]) -> Option<Vec<u8>> {
        let mut command = Command::new("curl");
        command.args(["-qsf", "--noproxy", "*", "--cacert", "ca.pem", "--aws-sigv4", "aws:amz:us-east-1:s3"]);
        command.args(["-u", "partner:s3cret/pw", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]).args(arguments);
        command.arg(format!("https://127.0.0.1:{}/dayend{path}", self.port)).current_dir(self.home.path());
        let output = command.output().expect("curl is installed: scripts/install-file-servers does that");
        output.status.success().then_some(output.stdout)
    }
}

fn object(key: &str) -> String {
    key.split('/').map(|segment| format!("/{}", escape(segment))).collect()
}

fn escape(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    text.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect()
}
