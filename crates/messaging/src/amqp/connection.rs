use std::time::Duration;

use async_rs::Runtime;
use lapin::options::QueueDeclareOptions;
use lapin::tcp::AsyncTcpStream;
use lapin::types::FieldTable;
use lapin::uri::{AMQPUri, AMQPUserInfo};
use lapin::{Channel, Connection, ConnectionProperties};
use percent_encoding::percent_decode_str;
use tokio::runtime::Handle;
use tokio::time::Instant;

use crate::line::Broken;
use crate::peer::Peer;

/// RabbitMQ takes up to two seconds to write a new queue to disk. A crash before that loses the queue, with the
/// messages that it has confirmed.
const QUEUE_SAVED: Duration = Duration::from_millis(2500);

pub struct Broker {
    connection: Connection,
    pub channel: Channel,
    /// Nothing may be published before this.
    pub safe_from: Option<Instant>,
}

impl Broker {
    pub async fn open(peer: &Peer, queue_to_declare: Option<&str>) -> Result<Broker, Broken> {
        let (host, port) = peer.host_and_port();
        let mut uri = AMQPUri::default();
        (uri.authority.host, uri.authority.port) = (host.to_owned(), port);
        if let Some((username, password)) = peer.login.clone() {
            uri.authority.userinfo = AMQPUserInfo { username, password };
        }
        if let Some(vhost) = peer.url.path().strip_prefix('/').filter(|vhost| !vhost.is_empty()) {
            uri.vhost = percent_decode_str(vhost).decode_utf8_lossy().into_owned();
        }
        // A connection is given up after two missed beats.
        uri.query.heartbeat = Some((peer.timeout.as_secs() / 2).clamp(1, 60) as u16);

        let tls = peer.is_secure().then(|| peer.tls.client_config()).transpose()?;
        let runtime = Runtime::tokio_with_handle(Handle::current());
        let properties = ConnectionProperties::default().with_connection_name("dayend".into());
        let connection = Connection::connector(
            uri,
            runtime,
            async move |uri, runtime| {
                let address = runtime.to_socket_addrs((uri.authority.host.clone(), uri.authority.port));
                let stream = AsyncTcpStream::connect(&runtime, address).await?;
                Ok(match tls.clone() {
                    Some(tls) => stream.into_rustls(&tls.into(), &uri.authority.host).await?,
                    None => stream,
                })
            },
            properties,
        )
        .await?;

        let (mut channel, mut safe_from) = (connection.create_channel().await?, None);
        if let Some(queue) = queue_to_declare {
            // Declaring a queue that is there would fail if it has arguments, as a quorum queue does.
            let look = QueueDeclareOptions { passive: true, ..Default::default() };
            if channel.queue_declare(queue.into(), look, FieldTable::default()).await.is_err() {
                channel = connection.create_channel().await?;
                let make = QueueDeclareOptions { durable: true, ..Default::default() };
                channel.queue_declare(queue.into(), make, FieldTable::default()).await?;
                safe_from = Some(Instant::now() + QUEUE_SAVED);
            }
        }
        Ok(Broker { connection, channel, safe_from })
    }

    /// A broker that is short of memory or disk space stops reading from publishers, and keeps their connections.
    pub fn is_blocked(&self) -> bool {
        self.connection.status().connected() && self.connection.status().blocked()
    }

    pub async fn close(&self) {
        // Closing the channel waits for the broker to work through its acknowledgements.
        let _ = self.channel.close(200, "done".into()).await;
        let _ = self.connection.close(200, "done".into()).await;
    }
}
