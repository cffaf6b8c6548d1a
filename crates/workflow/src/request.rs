//! Asking for an attempt: of a new run, or of an unfinished one.

use std::collections::BTreeMap;

use dayend_command::Secrets;
use dayend_pipeline::Choices;
use dayend_port::url::without_passwords;
use dayend_project::{FILE_PARAM, ParamType};
use dayend_record::{Fault, Result};
use dayend_store::{Admission, Driver, Params, Resumption, Run, Submission, Transaction};
use jiff::Timestamp;
use jiff::civil::Date;

use crate::Loaded;
use crate::scope::JobScope;

/// Stored in place of a parameter that is a secret.
pub(crate) const CONCEALED: &str = "(a secret)";
/// It stands in an index.
const MOST_KEY_BYTES: usize = 1000;
/// The actor when a schedule, a file or another job starts a run.
pub const SCHEDULER: &str = "(scheduler)";

/// Who asks for an attempt, and how.
#[derive(Clone, Debug)]
pub struct Asking {
    pub actor: String,
    /// Others who are behind the request, and so may not answer the run's tasks.
    pub on_behalf_of: Vec<String>,
    /// A request that comes twice under one name begins one attempt.
    pub name: String,
    /// For the audit trail, where no person asks.
    pub cause: String,
    /// The servers are to do it, not this process.
    pub served: bool,
    pub choices: Choices,
}

/// A request to run a job.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Checked, and with their defaults.
    pub params: Params,
    /// Today's business date if none is named.
    pub date: Option<Date>,
    /// The caller named the date, so a finished run for it means that there is nothing to do.
    pub is_dated: bool,
    pub again: bool,
    /// It is refused if it would resume an unfinished run.
    pub only_new: bool,
    /// It is part of a run that has no named date.
    pub is_extra: bool,
    pub corrects: Option<i64>,
    /// For a job that is another's step.
    pub parent: Option<i64>,
    pub submitted_by: Option<i64>,
    /// Against whose limits it counts, if not the actor's.
    pub charged_to: Option<String>,
    pub priority: Option<i64>,
    /// Puts it in line with the job's other slots.
    pub slot: Option<Timestamp>,
    /// Tells it from other runs of its date and parameters: an instant, or a file's content.
    pub occasion: Option<String>,
    /// Puts it in line with the job's other runs for this key.
    pub message_key: Option<String>,
}

/// And those of the environment.
pub(crate) fn secrets_among(params: &Params) -> Secrets {
    let mut secrets = Secrets::from_environment();
    params.iter().for_each(|(name, value)| secrets.add_named(name, &without_passwords(value)));
    secrets
}

impl Asking {
    pub fn new(actor: &str, served: bool, choices: Choices) -> Asking {
        Asking {
            actor: actor.to_owned(),
            on_behalf_of: Vec::new(),
            name: uuid::Uuid::new_v4().to_string(),
            cause: String::new(),
            served,
            choices,
        }
    }

    pub fn by_scheduler(cause: String) -> Asking {
        Asking { cause, ..Asking::new(SCHEDULER, true, Choices::default()) }
    }

    fn resumption<'r>(&'r self, job: &'r Loaded) -> Resumption<'r> {
        let driver = match (self.served, job.definition.job.policy.is_limited()) {
            (true, _) => Driver::Servers,
            (false, true) => Driver::ThisProcessInTurn,
            (false, false) => Driver::ThisProcess,
        };
        let Choices { allow_duplicate, from_start } = self.choices;
        let (actor, request, cause) = (&*self.actor, &*self.name, &*self.cause);
        Resumption {
            actor,
            request,
            cause,
            driver,
            snapshot: &job.snapshot,
            steps: &job.seeds,
            allow_duplicate,
            from_start,
        }
    }

    pub fn resume(&self, store: &mut Transaction, job: &Loaded, run: i64) -> Result<Admission> {
        store.resume(run, &self.resumption(job))
    }

    pub fn submit(&self, store: &mut Transaction, loaded: &Loaded, request: &Request) -> Result<Admission> {
        let admission = self.with_submission(store.now(), loaded, request, |submission| store.submit(submission))?;
        if let Admission::Started(attempt) = &admission {
            if request.only_new && attempt.number > 1 {
                let message = format!("run {} has this date and these parameters, and is unfinished", attempt.run);
                return Err(Fault::blocked(message).hint("nothing was started; resume that run, or abandon it first"));
            }
            if attempt.number == 1 {
                self.refuse_beside_triggered(store, loaded, request, attempt.run)?;
            }
            self.on_behalf_of.iter().try_for_each(|name| store.note_starter(attempt.run, name))?;
        }
        Ok(admission)
    }

    /// A run that a file or a message began has an identity of its own, so a person's request does not resume it.
    fn refuse_beside_triggered(
        &self,
        store: &mut Transaction,
        loaded: &Loaded,
        request: &Request,
        new: i64,
    ) -> Result<()> {
        let job = &loaded.definition.job;
        let is_plain = self.cause.is_empty() && request.occasion.is_none() && request.parent.is_none();
        if !is_plain || request.again || request.corrects.is_some() || job.policy.trigger.is_none() || job.is_one_load()
        {
            return Ok(());
        }
        let mut unfinished = store.unfinished_runs(&loaded.definition.name)?;
        unfinished.retain(|run| run.id != new && request.date.is_none_or(|date| date == run.business_date));
        // A person may name the file where it came, and not the run's copy.
        let named = request.params.get(FILE_PARAM);
        for run in unfinished.iter_mut().filter(|_| named.is_some()) {
            if let Some(came) = store.arrival_of(run.id)?.filter(|came| Some(&came.place) == named) {
                run.params.insert(FILE_PARAM.to_owned(), came.place);
            }
        }
        let Some(Run { id, state, .. }) = unfinished.into_iter().find(|run| run.params == request.params) else {
            return Ok(());
        };
        let advice = match state.is_live() {
            true => "wait for it".to_owned(),
            false => format!("`dayend resume {id}` goes on with it, and `dayend abandon {id}` gives it up"),
        };
        let fault = Fault::blocked(format!("run {id} has these parameters, and is {}", state.word()));
        Err(fault.hint(format!("{advice}; --again starts another all the same")))
    }

    /// What [`submit`](Self::submit) would meet in place of making a new run.
    pub fn precedent(&self, store: &mut Transaction, loaded: &Loaded, request: &Request) -> Result<Option<Admission>> {
        self.with_submission(store.now(), loaded, request, |submission| store.precedent(submission))
    }

    /// The faults that [`submit`](Self::submit) would find in the request itself.
    pub fn vet(&self, loaded: &Loaded, request: &Request) -> Result<()> {
        self.with_submission(Timestamp::now(), loaded, request, |_| Ok(()))
    }

    fn with_submission<T>(
        &self,
        now: Timestamp,
        loaded: &Loaded,
        request: &Request,
        take: impl FnOnce(&Submission) -> Result<T>,
    ) -> Result<T> {
        let (definition, job) = (&loaded.definition, &loaded.definition.job);
        let business_date = request.date.map_or_else(|| definition.business_day().map(|it| it.date_at(now)), Ok)?;
        let scope = JobScope::new(definition, Some((&request.params, business_date)))?;
        let secrets = (job.key.is_some() || !request.params.is_empty()).then(|| secrets_among(&request.params));
        let mask = |text: &str| secrets.as_ref().map_or(text.to_owned(), |secrets| secrets.mask(text));
        let key = job.key.as_ref().map(|key| dayend_rules::Template::compile(key, scope.base())?.render());
        let business_key = key.transpose().map_err(|fault| fault.under(&["key"]))?.map(|key| mask(&key));
        if business_key.as_ref().is_some_and(|key| key.len() > MOST_KEY_BYTES || key.contains('\0')) {
            return Err(Fault::definition(format!("a run's key has at most {MOST_KEY_BYTES} bytes, and no NUL"))
                .under(&["key"]));
        }
        let shown = |(name, value): (&String, &String)| match without_passwords(value) {
            // A path is no secret, though a folder's name may happen to be someone's password.
            value if job.params.get(name).is_some_and(|it| it.ty != ParamType::Path) && mask(&value) != value => {
                (name.clone(), CONCEALED.to_owned())
            }
            value => (name.clone(), value),
        };
        let shown: Params = request.params.iter().map(shown).collect();
        if let Some((name, _)) = shown.iter().find(|(name, value)| self.served && request.params[*name] != **value) {
            let fault =
                Fault::definition(format!("the parameter `{name}` is a secret, and a server would have to store it"));
            return Err(fault.hint("put it in the server's environment, and write ${env.NAME} in the job"));
        }
        let given: BTreeMap<&String, String> =
            request.params.iter().map(|(name, value)| (name, without_passwords(value))).collect();
        let identity = serde_json::json!([definition.name, definition.origin(), given, request.corrects]).to_string()
            + request.occasion.as_deref().unwrap_or_default();
        let line_of = |key| blake3::hash(serde_json::json!([definition.name, key]).to_string().as_bytes()).to_string();
        let line = request.message_key.as_ref().map(line_of);
        take(&Submission {
            job: &definition.name,
            identity: &blake3::hash(identity.as_bytes()).to_string(),
            line: line.as_deref(),
            params: &shown,
            business_date,
            is_dated: request.is_dated,
            again: request.again,
            is_extra: request.is_extra,
            settles_itself: job.is_one_load(),
            resumes: self.cause.is_empty(),
            priority: request.priority.unwrap_or(job.policy.priority),
            slot: request.slot,
            submitted_by: request.submitted_by,
            charged_to: request.charged_to.as_deref(),
            corrects: request.corrects,
            parent: request.parent,
            business_key: business_key.as_deref(),
            with: self.resumption(loaded),
        })
    }
}
