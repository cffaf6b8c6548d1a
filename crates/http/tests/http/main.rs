mod answers;
mod requests;
mod server;

use std::path::Path;

use dayend_command::Secrets;
use dayend_http::{Answer, Options, call};
use dayend_port::Stop;
use dayend_record::Result;
use dayend_yaml::Document;

fn read(yaml: &str) -> Result<Options, String> {
    let (options, mistakes) = Document::parse("job.yaml", yaml).0.unwrap().read();
    options.filter(|_| mistakes.is_empty()).ok_or_else(|| format!("{mistakes:?}"))
}

fn options(url: &str, more: &str) -> Options {
    read(&format!("url: '{url}'\n{more}")).unwrap()
}

/// The outcome in words. The secret is `SESAME`.
fn send_in(folder: &Path, options: &Options, stop: &Stop) -> String {
    let mut secrets = Secrets::default();
    secrets.add("SESAME");
    match call(options, folder, "key-1", stop, &secrets) {
        Ok(Answer::Answered { status, is_ok, body, .. }) => {
            format!("{} {status}: {body}", if is_ok { "ok" } else { "not ok" })
        }
        Ok(Answer::InDoubt(why)) => format!("in doubt: {why}"),
        Err(fault) => format!("{:?}: {fault}", fault.kind),
    }
}

fn send(options: &Options) -> String {
    send_in(tempfile::tempdir().unwrap().path(), options, &Stop::default())
}

#[track_caller]
fn assert_like(found: &str, start: &str, part: &str) {
    assert!(found.starts_with(start) && found.contains(part), "expected {start} ... {part}, found {found}");
}
