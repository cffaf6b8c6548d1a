use std::path::PathBuf;

use dayend_pipeline::Strictness;
use dayend_project::{Calendars, Definition, Diagnostic, Project};
use dayend_record::{Fault, Result};
use dayend_scheduler::{Folder, calendar_warnings};
use dayend_store::LogLevel;
use dayend_workflow::Findings;

use crate::App;
use crate::cases::mistakes_in_case;

impl App<'_> {
    /// Checks a job, a file of a project, or a whole project. Also says how many jobs and routes that was.
    pub fn check(&self, what: Option<&str>) -> Result<(Findings, [usize; 2])> {
        let path: PathBuf = self.folder.join(what.unwrap_or(".")).components().collect();
        let project = Project::find(&path);
        let is_shared = |project: &Project| {
            path == project.settings_path()
                || ["rules", "calendars", "routes", "tests"].iter().any(|it| path.starts_with(project.folder.join(it)))
        };
        let whole = project.filter(|project| path.is_dir() || path.exists() && is_shared(project));
        let jobs = match &whole {
            Some(project) => project.job_paths(),
            None if path.is_dir() => {
                let message = format!("there is no dayend.yaml in {} or above it", path.display());
                return Err(Fault::definition(message).hint("name a job's file, or start a project with `dayend init`"));
            }
            None => vec![self.job_path(what.unwrap_or_default())?],
        };
        let mut all =
            Findings { mistakes: whole.iter().flat_map(Project::shared_mistakes).collect(), unverified: Vec::new() };
        for job in &jobs {
            let found = match Definition::open(job) {
                (Some(definition), known) => {
                    let mut found = dayend_workflow::check(&definition, known, Strictness::DeclaredOnly);
                    found.unverified.iter_mut().for_each(|what| *what = format!("{}, step {what}", definition.name));
                    found
                }
                (None, mistakes) => Findings { mistakes, unverified: Vec::new() },
            };
            let news: Vec<_> = found.mistakes.into_iter().filter(|mistake| !all.mistakes.contains(mistake)).collect();
            all.mistakes.extend(news);
            all.unverified.extend(found.unverified);
        }
        if let Some(project) = &whole {
            all.mistakes.extend(project.case_paths().iter().flat_map(|case| mistakes_in_case(project, case)));
            for path in ["jobs", "routes", "calendars"].iter().flat_map(|folder| project.deeper_yaml_files(folder)) {
                let path = path.strip_prefix(&project.folder).unwrap_or(&path).display();
                self.reporter.line("", LogLevel::Warning, &format!("{path} is not read, since it is in a subfolder"));
            }
        }
        let Some(project) = Project::find(jobs.first().unwrap_or(&path)) else { return Ok((all, [jobs.len(), 0])) };
        // What shows only when jobs and calendars are seen together.
        let (folder, survey) = (project.folder.clone(), Folder::new(project).survey(&Calendars::new()));
        let is_asked = |name: &String| whole.is_some() || jobs.contains(&folder.join(name));
        for mistake in survey.broken.iter().filter(|(name, _)| is_asked(name)).flat_map(|(_, mistakes)| mistakes) {
            let is_known =
                |it: &Diagnostic| (&it.file, it.line, &it.message) == (&mistake.file, mistake.line, &mistake.message);
            if !all.mistakes.iter().any(is_known) && (mistake.keys.first().is_none_or(|key| key != "steps")) {
                all.mistakes.push(mistake.clone());
            }
        }
        let today = survey.project.settings.business_date(jiff::Timestamp::now()).unwrap_or_default();
        calendar_warnings(&survey.timetable, today).iter().for_each(|it| self.reporter.line("", LogLevel::Warning, it));
        Ok((all, [jobs.len(), whole.map_or(0, |project| project.route_paths().len())]))
    }
}
