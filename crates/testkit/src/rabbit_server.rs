use std::fs::{self, File};
use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::peer::{Peer, python};
use crate::server::{Process, free_port, listens, run};

/// RabbitMQ, with a client on pika. It stops when dropped. It takes messages of up to 1 MiB.
///
/// A message is an object with `text`, and any of pika's properties, such as `message_id` and `headers`.
pub struct Rabbit {
    peer: Peer,
    /// Erlang's name server. Left to itself, Erlang would start one that outlives the test.
    _names: Process,
    names_port: u16,
}

impl Rabbit {
    pub fn start() -> Rabbit {
        let (names_port, node_port) = (free_port(), free_port());
        let peer = Peer::new("Server startup complete", move |peer| {
            let mut command = program("rabbitmq-server");
            let home = peer.folder();
            command.env("HOME", home).env("ERL_EPMD_PORT", names_port.to_string());
            for (name, file) in [
                ("MNESIA_BASE", "data"),
                ("LOG_BASE", "logs"),
                ("CONFIG_FILE", "rabbitmq.conf"),
                ("CONF_ENV_FILE", "none"),
                ("ENABLED_PLUGINS_FILE", "plugins"),
            ] {
                command.env(format!("RABBITMQ_{name}"), home.join(file));
            }
            let erlang = "-noinput -start_epmd false +stbt u +sbwt none +sbwtdcpu none +sbwtdio none \
                          -kernel inet_dist_use_interface {127,0,0,1}";
            command.envs([
                ("RABBITMQ_NODENAME", "rabbit@localhost"),
                ("RABBITMQ_DIST_PORT", &node_port.to_string()),
                ("RABBITMQ_LOGS", "-"),
                ("RABBITMQ_SERVER_ERL_ARGS", erlang),
                // The script then becomes the server, instead of waiting for it.
                ("RABBITMQ_ALLOW_INPUT", "1"),
            ]);
            command
        });
        let (home, port, tls_port) = (peer.folder().display(), peer.port, peer.tls_port);
        let settings = format!(
            "listeners.tcp.1 = 127.0.0.1:{port}\nlisteners.ssl.1 = 127.0.0.1:{tls_port}\n\
             ssl_options.cacertfile = {home}/ca.pem\nssl_options.certfile = {home}/server.pem\n\
             ssl_options.keyfile = {home}/server.key\nssl_options.verify = verify_peer\n\
             ssl_options.fail_if_no_peer_cert = true\n\
             default_user = partner\ndefault_pass = s3cret/pw\nmax_message_size = 1048576\n"
        );
        fs::write(peer.folder().join("rabbitmq.conf"), settings).expect("a file");
        let (mut epmd, folder) = (Command::new("epmd"), peer.folder().join("epmd"));
        fs::create_dir(&folder).expect("a folder");
        epmd.args(["-address", "127.0.0.1", "-port", &names_port.to_string()]);
        let names = Process::start(&mut epmd, &folder, || listens(names_port));
        peer.restart();
        Rabbit { peer, _names: names, names_port }
    }

    /// With credentials.
    pub fn url(&self) -> String {
        format!("amqp://partner:s3cret%2Fpw@127.0.0.1:{}", self.port)
    }

    /// Makes a durable queue, and binds it to `amq.direct` under its name. A kill in the next two seconds may lose it.
    pub fn declare(&self, queue: &str, arguments: Value) {
        self.order(json!({"act": "declare", "queue": queue, "arguments": arguments}));
    }

    /// They are on disk when it returns. The queue must be there.
    pub fn publish(&self, queue: &str, messages: &[Value]) {
        self.order(json!({"act": "publish", "queue": queue, "messages": messages}));
    }

    /// Gives up when none has come for `wait`.
    pub fn take(&self, queue: &str, count: usize, wait: Duration) -> Vec<Value> {
        let taken = self.order(json!({"act": "take", "queue": queue, "count": count, "seconds": wait.as_secs_f64()}));
        serde_json::from_str(&taken).expect("a list of messages")
    }

    /// The broker takes itself to be out of memory, and blocks publishers, for as long as `work` takes.
    pub fn short_of_memory(&self, work: impl FnOnce()) {
        let allow = |share| {
            let mut command = program("rabbitmqctl");
            command.env("HOME", self.folder()).env("ERL_EPMD_PORT", self.names_port.to_string());
            run(command.args(["-n", "rabbit@localhost", "set_vm_memory_high_watermark", share]));
        };
        allow("0");
        work();
        allow("0.6");
    }

    fn order(&self, order: Value) -> String {
        let file = NamedTempFile::new_in(self.folder()).expect("a file");
        fs::write(&file, order.to_string()).expect("a file");
        run(python("rabbit_client.py").arg(self.url()).stdin(File::open(&file).expect("a file")))
    }
}

/// Debian's, unless `DAYEND_TEST_RABBITMQ` names the folder of another version's programs.
fn program(name: &str) -> Command {
    let folder = std::env::var_os("DAYEND_TEST_RABBITMQ").unwrap_or("/usr/lib/rabbitmq/bin".into());
    Command::new(Path::new(&folder).join(name))
}

impl Deref for Rabbit {
    type Target = Peer;

    fn deref(&self) -> &Peer {
        &self.peer
    }
}
