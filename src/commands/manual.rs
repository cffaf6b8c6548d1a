//! Shell completions and man pages, both made from the arguments' own descriptions.

use std::io::Write;
use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;
use dayend_record::Fault;
use serde_json::json;

use crate::arguments::Arguments;
use crate::out::Out;

pub fn completions(shell: Shell, out: &mut Out) -> Result<i64, Fault> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "dayend", &mut script);
    match out.json {
        true => out.either(&json!({"script": String::from_utf8_lossy(&script)}), |_| String::new())?,
        false => out.write_all(&script)?,
    }
    Ok(0)
}

pub fn man_pages(folder: &Path, out: &mut Out) -> Result<i64, Fault> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Arguments::command(), folder));
    written.map_err(|error| Fault::from(error).context(format!("cannot write to {}", folder.display())))?;
    out.either(&json!({"folder": folder}), |_| format!("the man pages are in {}", folder.display())).map(|()| 0)
}
