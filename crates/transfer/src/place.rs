//! What `from`, `to` and `archive` name.

use std::path::Path;

use dayend_record::{Fault, Result, quote};

use crate::url::{Scheme, Server, Url};

/// The three ways to write a place.
pub(crate) enum Written<'a> {
    Path,
    Url,
    Named { connection: &'a str, path: &'a str },
}

impl Written<'_> {
    pub fn of(text: &str) -> Written<'_> {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        match text.split_once(':') {
            Some((name, _)) if cfg!(windows) && name.len() == 1 => Written::Path,
            Some((name, rest)) if is_name(name) && rest.starts_with("//") => Written::Url,
            Some((connection, path)) if is_name(connection) => Written::Named { connection, path },
            _ => Written::Path,
        }
    }
}

/// A file, a pattern or a folder.
pub(crate) struct Place {
    pub server: Server,
    /// As the server knows it. Empty, or with a slash at the end.
    pub folder: String,
    /// Empty if the place is a folder.
    pub name: String,
    /// The folder as the job wrote it, without secrets.
    shown_folder: String,
}

impl Place {
    /// The path that the text gives, without any base folder of a connection.
    pub fn path_in(text: &str) -> Result<String> {
        let path = match Written::of(text) {
            _ if text.is_empty() => return Err(Fault::definition("expected a place, found nothing")),
            Written::Path => text.to_owned(),
            Written::Url => Url::parse(text)?.path,
            Written::Named { path, .. } => path.to_owned(),
        };
        if path.contains(char::is_control) {
            return Err(Fault::definition(format!("the path {} holds a control character", quote(&path))));
        }
        Ok(if matches!(split(&path).1, "." | "..") { path + "/" } else { path })
    }

    pub fn resolve(text: &str, url_of: &dyn Fn(&str) -> Result<Option<String>>) -> Result<Place> {
        let path = Place::path_in(text)?;
        let (folder, name) = split(&path);
        let (server, base, shown_folder) = match Written::of(text) {
            Written::Path => (Server::local(), String::new(), folder.to_owned()),
            Written::Url => {
                let url = Url::parse(text)?;
                let shown = url.server.show(folder);
                (url.server, String::new(), shown)
            }
            Written::Named { connection, .. } => {
                let url = url_of(connection)?.ok_or_else(|| no_connection(connection))?;
                let url = Url::parse(&url).map_err(|fault| fault.context(format!("connection {connection}")))?;
                (url.server, url.path, format!("{connection}:{folder}"))
            }
        };
        let folder = match base.as_str() {
            "" if server.scheme != Scheme::S3 => folder.to_owned(),
            "" => folder.trim_start_matches('/').to_owned(),
            base => format!("{}/{}", base.trim_end_matches('/'), folder.trim_start_matches('/')),
        };
        Ok(Place { server, folder, name: name.to_owned(), shown_folder })
    }

    /// The folder in which relative paths start, which messages call `shown`.
    pub fn local_folder(shown: &Path) -> Place {
        let shown_folder = format!("{}/", shown.display());
        Place { server: Server::local(), folder: String::new(), name: String::new(), shown_folder }
    }

    /// The name that a source of this name takes here.
    pub fn name_for<'a>(&'a self, source: &'a str) -> &'a str {
        if self.name.is_empty() { source } else { &self.name }
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}{name}", self.folder)
    }

    pub fn show(&self, name: &str) -> String {
        format!("{}{name}", self.shown_folder)
    }

    pub fn show_whole(&self) -> String {
        self.show(&self.name)
    }
}

pub(crate) fn no_connection(name: &str) -> Fault {
    Fault::definition(format!("there is no connection named {}", quote(name)))
        .hint("add it to `connections` in dayend.yaml, or start a local path with ./")
}

/// The folder with its last slash, and the name.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind(std::path::is_separator).map_or(0, |slash| slash + 1))
}

pub(crate) fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?'])
}

/// Tests names against a pattern in which only `*` and `?` are special. They match no leading dot.
pub(crate) fn matcher(pattern: &str) -> impl Fn(&str) -> bool {
    let mut escaped = String::new();
    for character in pattern.chars() {
        match character {
            '*' if escaped.ends_with('*') => {}
            '[' | ']' => escaped.extend(['[', character, ']']),
            _ => escaped.push(character),
        }
    }
    let pattern = glob::Pattern::new(&escaped).expect("without brackets and ** every pattern is valid");
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    move |name| pattern.matches_with(name, options) && !is_draft(name)
}

/// It holds nothing of the file's own name, so that no pattern which waits for the file matches it.
pub(crate) fn draft_name(tag: &str) -> String {
    format!(".dayend-{tag}.part")
}

pub(crate) fn is_draft(name: &str) -> bool {
    name.starts_with(".dayend-") && name.ends_with(".part")
}

/// Refuses a listed name that could lead out of a folder or into a command, or that was not UTF-8.
pub(crate) fn check_listed(name: &str) -> Result<()> {
    let is_unsafe = |c: char| c.is_control() || "/\\\u{fffd}".contains(c) || (cfg!(windows) && c == ':');
    if matches!(name, "" | "." | "..") || name.contains(is_unsafe) {
        let message =
            format!("the name {} holds a slash, a control character or bytes that are not UTF-8", quote(name));
        return Err(Fault::failed(message).hint("rename the file, or narrow the pattern"));
    }
    Ok(())
}
