//! A connection's settings, gathered as libpq gathers them: the URL, then `PG*` variables, then the password file.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use dayend_net::is_loopback;
use dayend_record::{Fault, Result};
use percent_encoding::percent_decode_str;

const VARIABLES: [(&str, &str); 17] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

/// The keepalives notice a dead network within about a minute, so that an unattended load retries and does not hang.
const DEFAULTS: [(&str, &str); 6] = [
    ("port", "5432"),
    ("application_name", "dayend"),
    ("connect_timeout", "10"),
    ("keepalives_idle", "30"),
    ("keepalives_interval", "10"),
    ("keepalives_retries", "3"),
];

/// Settings that we act on ourselves, and the driver does not know.
const OURS: [&str; 5] = ["sslmode", "sslrootcert", "sslcert", "sslkey", "passfile"];

pub(super) struct Settings(BTreeMap<String, String>);

impl Settings {
    pub fn gather(url: &str) -> Result<Settings> {
        let mut settings = Settings(BTreeMap::new());
        settings.read_url(url)?;
        for (key, variable) in VARIABLES {
            settings.fill(key, &env::var(variable).unwrap_or_default());
        }
        DEFAULTS.into_iter().for_each(|(key, value)| settings.fill(key, value));
        // TLS needs a name to look for in the certificate.
        let here = if cfg!(unix) { "/var/run/postgresql,/tmp" } else { "localhost" };
        let host = settings.get("hostaddr").unwrap_or(here).to_owned();
        settings.fill("host", &host);
        settings.fill("user", &env::var("USER").or_else(|_| env::var("LOGNAME")).unwrap_or_default());
        if let Some(password) = settings.password_from_file() {
            settings.fill("password", &password);
        }
        Ok(settings)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// The file that `key` names, or else the one under the home folder if it is there.
    pub fn file(&self, key: &str, in_home: &str) -> Option<PathBuf> {
        self.get(key).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(in_home)).filter(|path| path.exists()))
    }

    pub fn is_local_socket(&self) -> bool {
        self.hosts().all(|host| host.starts_with('/'))
    }

    /// The one that was asked for. Otherwise libpq's default holds only where no network is crossed.
    pub fn ssl_mode(&self) -> &str {
        let is_local = self.hosts().all(|host| host.starts_with('/') || is_loopback(host));
        self.get("sslmode").unwrap_or(if is_local { "prefer" } else { "verify-full" })
    }

    fn hosts(&self) -> impl Iterator<Item = &str> {
        [self.get("host"), self.get("hostaddr")].into_iter().flatten().flat_map(|hosts| hosts.split(','))
    }

    pub fn driver_config(&self) -> Result<postgres::Config> {
        let mut words = String::new();
        for (key, value) in self.0.iter().filter(|(key, _)| !OURS.contains(&key.as_str())) {
            // The driver takes one host and one port a word.
            let values = if matches!(key.as_str(), "host" | "hostaddr" | "port") {
                value.split(',').collect()
            } else {
                vec![value.as_str()]
            };
            for value in values {
                words.push_str(&format!("{key}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'")));
            }
        }
        words.parse().map_err(|error| bad_url(&super::errors::describe(&error)))
    }

    fn fill(&mut self, key: &str, value: &str) {
        if !value.is_empty() {
            self.0.entry(key.to_owned()).or_insert_with(|| value.to_owned());
        }
    }

    fn fill_encoded(&mut self, key: &str, value: &str) -> Result<()> {
        let decoded =
            percent_decode_str(value).decode_utf8().map_err(|_| bad_url(&format!("its {key} is not UTF-8")))?;
        self.fill(key, &decoded);
        Ok(())
    }

    fn read_url(&mut self, url: &str) -> Result<()> {
        let rest = url.split_once("://").map_or("", |(_, rest)| rest);
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let named =
                pair.split_once('=').filter(|(key, _)| key.bytes().all(|b| b.is_ascii_lowercase() || b == b'_'));
            let (key, value) = named.ok_or_else(|| bad_url("expected NAME=VALUE after the `?`"))?;
            // The driver has a name of its own for this one of libpq's.
            self.fill_encoded(if key == "keepalives_count" { "keepalives_retries" } else { key }, value)?;
        }
        let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (hosts, mut ports): (Vec<&str>, Vec<&str>) = servers
            .split(',')
            .map(|server| server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, "")))
            .map(|(host, port)| (host.trim_matches(['[', ']']), port))
            .unzip();
        if ports.iter().all(|port| port.is_empty()) {
            ports.clear();
        }
        let parts = [("user", user), ("password", password), ("dbname", database)];
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        parts
            .into_iter()
            .chain([("host", &*hosts), ("port", &*ports)])
            .try_for_each(|(key, value)| self.fill_encoded(key, value))
    }

    fn password_from_file(&self) -> Option<String> {
        let path = self.file("passfile", ".pgpass")?;
        // libpq ignores a password file that others can read.
        #[cfg(unix)]
        if std::os::unix::fs::PermissionsExt::mode(&fs::metadata(&path).ok()?.permissions()) & 0o077 != 0 {
            return None;
        }
        let first = |key| self.get(key).and_then(|values| values.split(',').next());
        let host = if self.is_local_socket() { Some("localhost") } else { first("host") };
        let wanted = [host, first("port"), self.get("dbname").or(self.get("user")), self.get("user")];
        fs::read_to_string(path).ok()?.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
            let fields = split_password_line(line);
            let applies =
                fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || Some(field.as_str()) == wanted);
            fields.into_iter().nth(4).filter(|_| applies)
        })
    }
}

fn split_password_line(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.extend(characters.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            character => field.push(character),
        }
    }
    fields.push(field);
    fields
}

pub(super) fn bad_url(why: &str) -> Fault {
    Fault::definition(format!("the PostgreSQL URL cannot be used: {why}"))
        .hint("write postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE, with %XX for any of ? & % in a value")
}

#[cfg(test)]
mod tests {
    use super::Settings;

    #[test]
    fn the_default_mode_verifies_any_server_that_is_not_on_this_machine() {
        for (place, mode) in [
            ("localhost/cms", "prefer"),
            ("127.8.0.1:5433,[::1]:5433/cms", "prefer"),
            ("/cms?host=/run/postgresql", "prefer"),
            ("db/cms", "verify-full"),
            ("localhost.example.com/cms", "verify-full"),
            ("192.0.2.1/cms?sslrootcert=ca.pem", "verify-full"),
            ("[2001:db8::1]/cms", "verify-full"),
            ("localhost,db/cms", "verify-full"),
            ("localhost/cms?hostaddr=192.0.2.1", "verify-full"),
            ("localhost/cms?host=db", "verify-full"),
            ("db/cms?sslmode=prefer", "prefer"),
            ("localhost/cms?sslmode=require", "require"),
        ] {
            let mut settings = Settings(Default::default());
            settings.read_url(&format!("postgres://ann@{place}")).unwrap();
            assert_eq!(settings.ssl_mode(), mode, "{place}");
        }
    }
}
