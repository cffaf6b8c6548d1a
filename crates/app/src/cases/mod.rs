//! `test`: a project's own cases. `rehearse` puts one through the real pipeline, and `compare` judges what comes out.

mod compare;
mod rehearse;

use std::path::{Path, PathBuf};

use dayend_project::{Case, Definition, Diagnostic, Project};
use dayend_record::{Fault, FaultKind, names};
use serde::Serialize;

pub use self::compare::Difference;
use self::rehearse::{Stage, step_of};
use crate::{App, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CaseState {
    Passed,
    Failed,
    /// The case, or what it tests, has a mistake.
    Broken,
}

#[derive(Debug, Serialize)]
pub struct CaseResult {
    pub test: String,
    pub state: CaseState,
    pub differences: Vec<Difference>,
    pub mistakes: Vec<Diagnostic>,
}

/// Those that show without running it. The mistakes of what it tests are not its own.
pub(crate) fn mistakes_in_case(project: &Project, path: &Path) -> Vec<Diagnostic> {
    let (case, document) = match Case::open(path) {
        Ok(opened) => opened,
        Err(mistakes) => return mistakes,
    };
    let fault = match (&case.job, &case.rules, &case.route) {
        (Some(job), ..) => match project.job_path(job).map(|path| Definition::open(&path)) {
            Ok((Some(job), mistakes)) if mistakes.is_empty() => {
                step_of(&case, &job).err().map(|it| it.under(&["step"]))
            }
            opened => opened.err().map(|it| it.under(&["job"])),
        },
        (_, Some(rules), _) => project.file_in("rules", "rules file", rules).err().map(|it| it.under(&["rules"])),
        (.., Some(route)) => project.file_in("routes", "route", route).err().map(|it| it.under(&["route"])),
        _ => None,
    };
    fault.iter().map(|fault| document.place(fault)).collect()
}

/// Its path under `tests/`, without the extension.
fn case_name(project: &Project, path: &Path) -> String {
    path.strip_prefix(project.folder.join("tests")).unwrap_or(path).with_extension("").display().to_string()
}

impl App<'_> {
    /// The files of all cases, or of those with these names.
    pub fn cases(&self, wanted: &[String]) -> Result<Vec<PathBuf>, Error> {
        let project = self.project()?;
        let (all, folder) = (project.case_paths(), project.folder.join("tests"));
        if all.is_empty() {
            let fault = Fault::definition(format!("there are no cases in {}", folder.display()));
            return Err(fault.hint("a case is a .yaml file; a new project from `dayend init` has one to copy").into());
        }
        let find = |name: &String| {
            let typed = self.folder.join(name).canonicalize().ok();
            let is_meant = |path: &&PathBuf| {
                case_name(&project, path) == *name || typed.is_some() && path.canonicalize().ok() == typed
            };
            all.iter().find(is_meant).cloned().ok_or_else(|| {
                let fault = Fault::definition(format!("there is no case `{name}` in {}", folder.display()));
                let known = Vec::from_iter(all.iter().map(|path| case_name(&project, path)));
                Error::Unknown(fault.hint(names::suggest(name, "cases", known.iter().map(String::as_str))))
            })
        };
        if wanted.is_empty() { Ok(all.clone()) } else { wanted.iter().map(find).collect() }
    }

    pub fn run_case(&self, path: &Path) -> Result<CaseResult, Error> {
        self.stop.check()?;
        let project = self.project()?;
        let (state, differences, mistakes) = match self.differences(&project, path) {
            Ok(none) if none.is_empty() => (CaseState::Passed, none, Vec::new()),
            Ok(differences) => (CaseState::Failed, differences, Vec::new()),
            Err(Error::Mistakes(mistakes)) => (CaseState::Broken, Vec::new(), mistakes),
            Err(error) => return Err(error),
        };
        Ok(CaseResult { test: case_name(&project, path), state, differences, mistakes })
    }

    fn differences(&self, project: &Project, path: &Path) -> Result<Vec<Difference>, Error> {
        let (case, document) = Case::open(path).map_err(Error::Mistakes)?;
        let scratch = tempfile::tempdir()?;
        let found = Stage { app: self, project, case: &case, scratch: scratch.path() }.rehearse();
        match found.and_then(|found| Ok(compare::differences(&case.expect, &found, &document)?)) {
            Err(Error::Fault(fault)) if fault.kind == FaultKind::Definition => {
                Err(Error::Mistakes(vec![document.place(&fault)]))
            }
            judged => judged,
        }
    }
}
