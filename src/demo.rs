//! `dayend demo`: writes the insurer example, and runs the commands that a person would.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use dayend_record::{Fault, Result};

macro_rules! example_files {
    ($example:literal: $($path:literal),*) => {
        [$(($path, include_str!(concat!("../examples/", $example, "/", $path)))),*]
    };
}

const FILES: [(&str, &str); 8] = example_files![
    "insurer": "dayend.yaml",
    "jobs/night.yaml",
    "jobs/make-sample.yaml",
    "layouts/invoices.cpy",
    "layouts/providers.cpy",
    "layouts/decisions.cpy",
    "rules/adjudicate.yaml",
    "tests/adjudicate.yaml"
];

const SUPPLY_CHAIN: [(&str, &str); 7] = example_files![
    "supply-chain": "jobs/open-shop.yaml",
    "jobs/quote.yaml",
    "routes/quote-requests.yaml",
    "messages/small-request.json",
    "messages/small-order.json",
    "messages/large-request.json",
    "messages/misspelt-request.json"
];

/// For both examples. It reads no variable, so that a server on it cannot reach a real database or partner.
const SERVED_SETTINGS: &str = "connections:
  claims: sqlite:claims.db
  partner: file://./partner
  shop: sqlite:shop.db
";

/// Gives the project's folder. With `quiet`, standard output is left to the caller.
pub fn run(folder: Option<PathBuf>, quiet: bool) -> Result<PathBuf> {
    let folder = write_project(folder, &FILES)?;
    let tour = Tour { folder: &folder, quiet };
    tour.fail_the_night()?;
    tour.mend_the_night().map(|()| folder.clone())
}

/// The same, but it leaves the night's run failed, and messages for a server to find.
pub fn prepare_to_serve(folder: Option<PathBuf>, quiet: bool) -> Result<PathBuf> {
    let folder = write_project(folder, &[&FILES[..], &SUPPLY_CHAIN, &[("dayend.yaml", SERVED_SETTINGS)]].concat())?;
    let tour = Tour { folder: &folder, quiet };
    tour.fail_the_night()?;
    tour.say("The same project has a shop. Three customers ask for quotes, and one of them orders.");
    tour.dayend("run open-shop", 0)?;
    for (topic, message, key) in [
        ("quotes.requested", "small-request", "Q-1001"),
        ("quotes.requested", "large-request", "Q-1002"),
        ("quotes.requested", "misspelt-request", "Q-1003"),
        ("orders.placed", "small-order", "Q-1001"),
    ] {
        tour.dayend(&format!("publish {topic} messages/{message}.json --key {key}"), 0)?;
    }
    Ok(folder)
}

fn write_project(folder: Option<PathBuf>, files: &[(&str, &str)]) -> Result<PathBuf> {
    let is_free = |folder: &Path| fs::read_dir(folder).map_or(!folder.exists(), |mut entries| entries.next().is_none());
    let numbered = (1..).map(|number| {
        PathBuf::from(if number == 1 { "dayend-demo".to_owned() } else { format!("dayend-demo-{number}") })
    });
    let folder = folder.or_else(|| numbered.into_iter().find(|folder| is_free(folder))).unwrap_or_default();
    if !is_free(&folder) {
        return Err(Fault::definition(format!("{} is not empty", folder.display())).hint("name a new folder"));
    }
    for (path, text) in files {
        let path = folder.join(path);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, text))
            .map_err(|error| Fault::from(error).context(path.display()))?;
    }
    Ok(folder)
}

const NEXT: &str = "  dayend show 2                              # the steps, and who did what
  dayend run night --date today              # done already: exit code 10
  dayend copy sqlite:claims.db claims.csv --table claims
  dayend copy claims.csv sqlite:other.db     # and once more, to see it refused
  dayend inspect partner/in/*.dat --copybook layouts/decisions.cpy \\
    --set 'read.copybook.record_types={field: rec_type, values: {D: detail, T: trailer}}'
For the console, with a workflow and its messages too: `dayend demo --serve`";

struct Tour<'t> {
    folder: &'t Path,
    quiet: bool,
}

impl Tour<'_> {
    fn fail_the_night(&self) -> Result<()> {
        self.say(&format!(
            "The project in {} is an insurer's night. First, the partner's mainframe sends its files.",
            self.folder.display()
        ));
        self.dayend("run make-sample", 0)?;
        self.say(
            "The night's job fetches, verifies, sorts and loads them. It may set one invoice aside, and two are bad.",
        );
        self.dayend("run night", 8)?;
        self.dayend("rejects 2", 0)
    }

    fn mend_the_night(&self) -> Result<()> {
        self.say(
        "We raise `rejects.limit` in jobs/night.yaml. The run goes on from its checkpoint: no row is lost or doubled.",
    );
        let job = self.folder.join("jobs/night.yaml");
        fs::write(&job, fs::read_to_string(&job)?.replace("limit: 1\n", "limit: 10\n"))?;
        self.dayend("resume 2", 4)?;
        let program = env::current_exe()?;
        let is_on_path =
            env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| Some(&*folder) == program.parent());
        let alias = if is_on_path { String::new() } else { format!("\n  alias dayend='{}'", program.display()) };
        self.say(&format!("Try next:{alias}\n  cd {}\n{NEXT}", self.folder.display()));
        Ok(())
    }

    fn say(&self, text: &str) {
        let _ = if self.quiet { writeln!(io::stderr(), "\n{text}") } else { writeln!(io::stdout(), "\n{text}") };
    }

    fn dayend(&self, arguments: &str, expected: i32) -> Result<()> {
        self.say(&format!("$ dayend {arguments}"));
        let mut command = Command::new(env::current_exe()?);
        // The demo must never reach a real store, database or partner.
        command
            .env_remove("DAYEND_SERVER")
            .env_remove("DAYEND_STORE")
            .env_remove("CLAIMS_URL")
            .env_remove("PARTNER_URL");
        let stdout = if self.quiet { Stdio::from(io::stderr()) } else { Stdio::inherit() };
        match command.args(arguments.split(' ')).current_dir(self.folder).stdout(stdout).status()? {
            status if status.code() == Some(expected) => Ok(()),
            status => Err(Fault::failed(format!(
                "the demo expected exit code {expected} from `dayend {arguments}`, and got {status}"
            ))),
        }
    }
}
