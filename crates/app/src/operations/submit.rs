//! Asking the server for a run.

use std::path::PathBuf;

use dayend_store::Params;
use dayend_workflow::{Request, SCHEDULER};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::control::check_priority;
use super::{Concern, Leave, Operation, operation};
use crate::runs::{corrected_day, parse_date};
use crate::{App, Error, RunView};

/// Ask the server to run a job, or to go on with its unfinished run. The reply does not wait for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Submit {
    pub job: String,
    #[serde(default)]
    pub params: Params,
    /// The business date, or `today`. A date that is done already is not run again.
    pub date: Option<String>,
    /// Run a date that is done already.
    #[serde(default)]
    pub again: bool,
    /// Refuse, where an unfinished run of this date and these parameters would be resumed.
    #[serde(default)]
    pub only_new: bool,
    pub priority: Option<i64>,
    /// The run whose corrected rejects the input holds.
    pub corrects: Option<i64>,
    #[serde(default)]
    pub leave: Leave,
    /// Where relative paths among the parameters start. The default is the project's folder.
    pub folder: Option<PathBuf>,
    /// Any name. A request that comes twice under one name acts once.
    pub request: Option<String>,
    /// For a step that submits a job: its DAYEND_RUN and its DAYEND_STEP_TOKEN.
    pub from_step: Option<(i64, String)>,
}
operation!(Submit, Operator, RunView, |it| Job(it.job.clone()));

impl Submit {
    fn carry_out(self, app: &App) -> Result<RunView, Error> {
        check_priority(self.priority)?;
        let (home, catalog) = (app.home(None)?, app.catalog_with(&self.job)?);
        let job = app.site()?.job(&catalog, &self.job)?;
        let (definition, given): (_, Vec<_>) = (&job.definition, self.params.clone().into_iter().collect());
        let params = definition.job.bind_params(
            &given,
            self.folder.as_ref().unwrap_or(&definition.folder),
            &definition.folder,
        )?;
        let named = self.date.as_deref().map(|date| parse_date(date, definition)).transpose()?;
        let (step, token) = self.from_step.clone().unzip();
        let by = step
            .and_then(|run| home.store.run(run).ok())
            .filter(|run| token.as_ref().is_some_and(|it| it.starts_with(&run.uuid)));
        self.corrects.map_or(Ok(()), |run| app.allow(Submit::ROLE, Concern::Run(run)))?;
        let date =
            named.or(corrected_day(home, definition, self.corrects)?).or(by.as_ref().map(|run| run.business_date));
        let request = Request {
            params,
            date,
            // A step that is tried again must not start the job a second time.
            is_dated: named.is_some() || by.is_some(),
            occasion: token.filter(|_| by.as_ref().is_some_and(|run| !run.once) && named.is_none()),
            is_extra: named.is_none() && by.as_ref().is_some_and(|run| !run.dated),
            again: self.again,
            only_new: self.only_new,
            corrects: self.corrects,
            submitted_by: by.as_ref().map(|run| run.id),
            // Where nobody is behind the step, a token that it has used is.
            charged_to: by
                .as_ref()
                .map(|run| if run.actor == SCHEDULER && app.is_remote { &app.actor } else { &run.actor })
                .cloned(),
            priority: self.priority,
            ..Request::default()
        };
        let mut asking = app.asking(true, &self.leave, &self.request, &self);
        asking.on_behalf_of.extend((by.is_some() && app.is_remote).then(|| app.actor.clone()));
        asking.actor = by.map_or(asking.actor, |run| format!("run {}", run.id));
        let view = app.answer(home, app.engine(home).run(&job, &request, &asking, &app.stop)?)?;
        let wanted = date.map_or_else(|| definition.business_day().map(|day| day.date_at(Timestamp::now())), Ok)?;
        let attached = view.message.is_some() && view.state.is_live() && view.business_date == wanted;
        if !app.is_remote && view.state.is_live() && !app.has_server()? {
            let warning = "no server is running, so the run waits for one: `dayend serve`";
            app.reporter.line("", dayend_store::LogLevel::Warning, warning);
        }
        Ok(RunView { attached, ..view })
    }
}
