//! Connection URLs, as far as the engine must know them.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::Dialect;

/// Which database a URL names, or `None` if it is not a database URL.
pub fn dialect_of(url: &str) -> Option<Dialect> {
    Dialect::ALL.into_iter().find(|dialect| dialect.facts().url_starts.iter().any(|start| url.starts_with(start)))
}

/// The path in `sqlite:PATH` or `sqlite://PATH`.
pub fn sqlite_path(url: &str) -> Option<&Path> {
    url.strip_prefix("sqlite:").map(|path| Path::new(path.strip_prefix("//").unwrap_or(path)))
}

/// The URL with a relative SQLite path placed under `folder`.
pub fn anchored(url: &str, folder: &Path) -> String {
    match sqlite_path(url) {
        Some(path) if !path.as_os_str().is_empty() => format!("sqlite:{}", folder.join(path).display()),
        _ => url.to_owned(),
    }
}

/// The text without the password of any URL in it. All that is stored or shown goes through here.
/// What is left still works as a URL, with the password from the environment or a password file.
pub fn without_passwords(text: &str) -> String {
    // A database's password may hold anything. Other URLs have paths, where an `@` is ordinary.
    static IN_DATABASE: LazyLock<Regex> = LazyLock::new(|| {
        let starts = Dialect::ALL.into_iter().flat_map(|dialect| dialect.facts().url_starts.iter().copied());
        let servers = Vec::from_iter(starts.filter(|start| start.ends_with("://"))).join("|");
        pattern(&format!(r#"((?:{servers})[^\s:/"]*):(?:[^\s"]|\\")*@"#))
    });
    // A port; or a password that ends before the path; or one with a `/` that should have been escaped.
    static IN_AUTHORITY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(://[^\s:/"\[]*):(?:[0-9]+[/?#]|(?:[^\s"/?#]|\\")*@|(?:[^\s"]|\\")*@)"#));
    static IN_QUERY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([?&](?:ssl)?password=)[^\s&"']*"#));
    // A password that comes from `${env.NAME}` is no secret until it is resolved.
    let cut = |found: &regex::Captures, end: &str| match found[0][found[1].len()..].trim_start_matches(':') {
        secret if secret.starts_with("${") => found[0].to_owned(),
        _ => format!("{}{end}", &found[1]),
    };
    let text = IN_QUERY.replace_all(text, |found: &regex::Captures| cut(found, ""));
    let text = IN_DATABASE.replace_all(&text, |found: &regex::Captures| cut(found, "@"));
    let unless_port = |found: &regex::Captures| if found[0].ends_with('@') { cut(found, "@") } else { found[0].into() };
    IN_AUTHORITY.replace_all(&text, unless_port).into_owned()
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::without_passwords;

    #[test]
    fn passwords_are_cut_and_nothing_else_is() {
        for (text, expected) in [
            ("postgres://ann:s3cret@db:5432/cms", "postgres://ann@db:5432/cms"),
            ("postgres://ann:p@ss/w:rd@db/cms", "postgres://ann@db/cms"),
            ("postgres://ann@corp:s3cret@db/cms", "postgres://ann@corp@db/cms"),
            ("postgres://:s3cret@db/cms", "postgres://@db/cms"),
            ("postgres://db/cms?password=s3@cret&sslmode=require", "postgres://db/cms?password=&sslmode=require"),
            ("db: \"mysql://ann:it's@db/cms\" # mail ops@corp", "db: \"mysql://ann@db/cms\" # mail ops@corp"),
            ("postgres://ann:${env.PW}@db/cms", "postgres://ann:${env.PW}@db/cms"),
            ("postgres://ann@db:5432/cms", "postgres://ann@db:5432/cms"),
            ("sqlite:a:b@c.db", "sqlite:a:b@c.db"),
            ("postgres://ann:1234/5@db/cms", "postgres://ann@db/cms"),
            ("https://api:8443/users/ann@corp", "https://api:8443/users/ann@corp"),
            ("https://api:8443?user=ann@corp", "https://api:8443?user=ann@corp"),
            ("https://[::1]:8443/users/ann@corp", "https://[::1]:8443/users/ann@corp"),
            ("https://bob:s3cret@api:8443/users/ann@corp", "https://bob@api:8443/users/ann@corp"),
            ("https://api:8443/?next=sftp://bob:s3cret@files", "https://api:8443/?next=sftp://bob@files"),
            ("sftp://bob:s3/cret@files/in", "sftp://bob@files/in"),
        ] {
            assert_eq!(without_passwords(text), expected);
        }
    }
}
