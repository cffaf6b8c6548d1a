//! `dayend demo`: writes the insurer example, and runs the commands that a person would.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use dayend_record::{Fault, Result};

macro_rules! example_files {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../examples/insurer/", $path)))),*] };
}

const FILES: [(&str, &str); 7] = example_files![
    "dayend.yaml",
    "jobs/night.yaml",
    "jobs/make-sample.yaml",
    "layouts/invoices.cpy",
    "layouts/providers.cpy",
    "layouts/decisions.cpy",
    "rules/adjudicate.yaml"
];

/// Gives the project's folder. With `quiet`, standard output is left to the caller.
pub fn run(folder: Option<PathBuf>, quiet: bool) -> Result<PathBuf> {
    let is_free = |folder: &Path| fs::read_dir(folder).map_or(!folder.exists(), |mut entries| entries.next().is_none());
    let numbered = (1..).map(|number| {
        PathBuf::from(if number == 1 { "dayend-demo".to_owned() } else { format!("dayend-demo-{number}") })
    });
    let folder = folder.or_else(|| numbered.into_iter().find(|folder| is_free(folder))).unwrap_or_default();
    if !is_free(&folder) {
        return Err(Fault::definition(format!("{} is not empty", folder.display())).hint("name a new folder"));
    }
    for (path, text) in FILES {
        let path = folder.join(path);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, text))
            .map_err(|error| Fault::from(error).context(path.display()))?;
    }
    let tour = Tour { folder: &folder, quiet };
    tour.say(&format!(
        "The project in {} is an insurer's night. First, the partner's mainframe sends its files.",
        folder.display()
    ));
    tour.dayend("run make-sample", 0)?;
    tour.say("The night's job fetches, verifies, sorts and loads them. It may set one invoice aside, and two are bad.");
    tour.dayend("run night", 8)?;
    tour.dayend("rejects 2", 0)?;
    tour.say(
        "We raise `rejects.limit` in jobs/night.yaml. The run goes on from its checkpoint: no row is lost or doubled.",
    );
    let job = folder.join("jobs/night.yaml");
    fs::write(&job, fs::read_to_string(&job)?.replace("limit: 1\n", "limit: 10\n"))?;
    tour.dayend("resume 2", 4)?;
    let program = env::current_exe()?;
    let is_on_path =
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| Some(&*folder) == program.parent());
    let alias = if is_on_path { String::new() } else { format!("\n  alias dayend='{}'", program.display()) };
    tour.say(&format!("Try next:{alias}\n  cd {}\n{NEXT}", folder.display()));
    Ok(folder)
}

const NEXT: &str = "  dayend show 2                              # the steps, and who did what
  dayend run night --date today              # done already: exit code 10
  dayend copy sqlite:claims.db claims.csv --table claims
  dayend copy claims.csv sqlite:other.db     # and once more, to see it refused
  dayend inspect partner/in/*.dat --copybook layouts/decisions.cpy \\
    --set 'read.copybook.record_types={field: rec_type, values: {D: detail, T: trailer}}'";

struct Tour<'t> {
    folder: &'t Path,
    quiet: bool,
}

impl Tour<'_> {
    fn say(&self, text: &str) {
        let _ = if self.quiet { writeln!(io::stderr(), "\n{text}") } else { writeln!(io::stdout(), "\n{text}") };
    }

    fn dayend(&self, arguments: &str, expected: i32) -> Result<()> {
        self.say(&format!("$ dayend {arguments}"));
        let mut command = Command::new(env::current_exe()?);
        // The demo must never reach a real store, database or partner.
        command.env_remove("DAYEND_STORE").env_remove("CLAIMS_URL").env_remove("PARTNER_URL");
        let stdout = if self.quiet { Stdio::from(io::stderr()) } else { Stdio::inherit() };
        match command.args(arguments.split(' ')).current_dir(self.folder).stdout(stdout).status()? {
            status if status.code() == Some(expected) => Ok(()),
            status => Err(Fault::failed(format!(
                "the demo expected exit code {expected} from `dayend {arguments}`, and got {status}"
            ))),
        }
    }
}
