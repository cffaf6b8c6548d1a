use std::fs;
use std::net::TcpListener;

use dayend_record::{FaultKind, Result};
use dayend_testkit::Mariadb;

use crate::{assert_says, shown, start};

fn is_encrypted(url: &str) -> Result<bool> {
    let mut row = dayend_mysql::connect(url)?.query_one("show session status like 'Ssl_cipher'", &[])?;
    row.take::<String>()?;
    Ok(!row.take::<String>()?.is_empty())
}

#[test]
fn a_bad_url_is_explained_without_its_password() {
    // It accepts a connection and never speaks.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for (url, kind, said) in [
        ("mysql://ann:s3cret@HOST?sslmod=required", FaultKind::Definition, "one of user, password"),
        ("mysql://ann:s3cret@HOST?ssl-mode=on", FaultKind::Definition, "verify_identity"),
        ("mysql://ann:s3cret@HOST?ssl-mode=VERIFY_CA", FaultKind::Definition, "needs ssl-ca"),
        ("mysql://ann:s3cret?user=x@HOST", FaultKind::Definition, "port"),
        ("mysql://ann:a?s3cret@HOST", FaultKind::Definition, "%XX"),
        ("postgres://ann:s3cret@HOST", FaultKind::Definition, "mariadb://"),
        ("mysql://ann:a s3cret@HOST/cms?password=s3cret&connect-timeout=1", FaultKind::Transient, "within 1 s"),
    ] {
        let fault = is_encrypted(&url.replace("HOST", &silent.local_addr().unwrap().to_string())).unwrap_err();
        assert!(fault.kind == kind && !fault.to_string().contains("s3cret"), "{url}: {fault}");
        assert_says(fault, said);
    }
}

#[test]
#[ignore = "needs MariaDB"]
fn passwords_sockets_and_local_files() {
    let (server, mut db) = start(
        "create user ann@'%' identified by 'p@ss/w?rd'; grant select on dayend.* to ann@'%';
         create table t (line text); set global local_infile = 1",
    );
    let place = format!("127.0.0.1:{}/dayend", server.port);
    let ann = dayend_mysql::connect(&format!("mariadb://ann:p@ss/w%3Frd@{place}")).unwrap();
    assert_eq!(ann.label(), format!("mariadb://ann@{place}"));
    let denied = is_encrypted(&format!("mysql://ann:s3cret@{place}")).unwrap_err();
    assert!(denied.kind == FaultKind::Failed && !denied.to_string().contains("s3cret"), "{denied}");
    assert_eq!(is_encrypted(&format!("mysql://root@/dayend?socket={}", server.socket().display())), Ok(false));

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "a line\n").unwrap();
    let statement = format!("load data local infile '{}' into table t", file.path().display());
    assert_says(db.execute(&statement, &[]).unwrap_err(), "never sends a file");
    assert_eq!(shown(&server, "select count(*) from t"), ["0"]);
}

#[test]
#[ignore = "needs MariaDB and OpenSSL"]
fn tls_follows_ssl_mode() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let secure = Mariadb::start_with_tls(folder.path());
    let plain = Mariadb::start_with(&["--skip-ssl"]);
    let (ca, other) = (path("ca.pem"), path("other.pem"));
    for (url, options, expected) in [
        (secure.url(), String::new(), Ok(true)),
        (secure.url(), "ssl-mode=DISABLED".to_owned(), Ok(false)),
        (secure.url(), "ssl-mode=required".to_owned(), Ok(true)),
        (secure.url(), format!("ssl-ca={ca}"), Ok(true)),
        (secure.url(), format!("ssl-mode=verify_identity&ssl-ca={ca}"), Ok(true)),
        (secure.url(), format!("ssl-ca={other}"), Err(FaultKind::Failed)),
        (secure.url(), "ssl-mode=verify_identity".to_owned(), Err(FaultKind::Failed)),
        (
            secure.url().replace("127.0.0.1", "localhost"),
            format!("ssl-mode=verify_identity&ssl-ca={ca}"),
            Err(FaultKind::Failed),
        ),
        (plain.url(), String::new(), Ok(false)),
        (plain.url(), "ssl-mode=required".to_owned(), Err(FaultKind::Failed)),
    ] {
        let outcome = is_encrypted(&format!("{url}?{options}"));
        assert_eq!(outcome.clone().map_err(|fault| fault.kind), expected, "{url}?{options}: {outcome:?}");
    }
}

#[test]
#[ignore = "needs MariaDB"]
fn a_server_that_has_turned_read_only_is_worth_another_try() {
    let (server, _) = start(
        "create user ann@'%'; grant insert on dayend.* to ann@'%'; create table t (id int); set global read_only = 1",
    );
    let mut ann = dayend_mysql::connect(&format!("mysql://ann@127.0.0.1:{}/dayend", server.port)).unwrap();
    let fault = ann.execute("insert into t values (1)", &[]).unwrap_err();
    assert_eq!(fault.kind, FaultKind::Transient, "{fault}");
}

#[test]
#[ignore = "needs MariaDB"]
fn an_account_with_no_connection_to_spare_is_worth_another_try() {
    let (server, _) = start("create user ann@'%' with max_user_connections 1; grant insert on dayend.* to ann@'%'");
    let url = format!("mysql://ann@127.0.0.1:{}/dayend", server.port);
    let _first = dayend_mysql::connect(&url).unwrap();
    let fault = dayend_mysql::connect(&url).err().unwrap();
    assert!(fault.kind == FaultKind::Transient && fault.message.contains("1226"), "{fault}");
}
