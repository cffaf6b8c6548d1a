//! Real servers for tests and benchmarks. Each is a throwaway on 127.0.0.1, with its data in a temporary folder.

mod artemis_server;
mod freeze;
mod ftp_server;
mod mariadb_server;
mod oidc_provider;
mod peer;
mod postgres_server;
mod rabbit_server;
mod s3_server;
mod server;
mod sftp_server;
mod smtp_server;
mod soap_server;

pub use artemis_server::{Artemis, JmsClient};
pub use freeze::{freeze, signal, thaw};
pub use ftp_server::Ftp;
pub use mariadb_server::Mariadb;
pub use oidc_provider::Oidc;
pub use peer::Peer;
pub use postgres_server::Postgres;
pub use rabbit_server::Rabbit;
pub use s3_server::S3;
pub use sftp_server::Sftp;
pub use smtp_server::{Mail, Smtp};
pub use soap_server::SoapService;

/// The folder of public test files. Tests that need it are `#[ignore]`d, and the test command runs them.
pub fn corpus() -> std::path::PathBuf {
    std::env::var_os("DAYEND_CORPUS").expect("DAYEND_CORPUS names the folder of public test files").into()
}
