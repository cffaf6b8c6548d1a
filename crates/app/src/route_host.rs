//! What a server does for its routes: it logs for them, starts their jobs and tells how those ended.

use std::sync::Arc;

use dayend_record::{Fault, FaultKind, Result};
use dayend_scheduler::Site;
use dayend_store::Admission;
use dayend_store::messages::Submit;
use dayend_workflow::{Asking, Request};
use serde_json::json;

use crate::Host;
use crate::error::as_fault;
use crate::operations::{ReadLog, ShowRun};

/// A reply holds the end of the log, within what brokers take by default.
const MOST_LOG_BYTES: usize = 512 << 10;

impl Host {
    fn listed_job(&self, name: &str) -> Result<Arc<dayend_workflow::Loaded>> {
        let app = self.own_app();
        let Site { store, library, .. } = app.site()?;
        library.current(store)?.listing(name)?;
        library.current_job(store, name)
    }
}

impl dayend_broker::Host for Host {
    fn log(&self, route: &str, text: &str) {
        tracing::warn!(route = Some(route).filter(|name| !name.is_empty()), "{text}");
    }

    fn params_of(&self, job: &str) -> Result<Vec<String>> {
        Ok(self.listed_job(job)?.definition.job.params.keys().cloned().collect())
    }

    fn plan_run(
        &self,
        job: &str,
        params: &[(String, String)],
        identity: &str,
        key: Option<&str>,
        cause: &str,
    ) -> Result<Submit> {
        let job = self.listed_job(job)?;
        if let Some((name, _)) = params.iter().find(|(_, value)| value.contains('\0')) {
            return Err(Fault::definition(format!("the parameter `{name}` holds a NUL")));
        }
        let params = job.definition.job.bind_params(params, &job.definition.folder, &job.definition.folder)?;
        let (occasion, message_key) = (Some(identity.to_owned()), key.map(str::to_owned));
        let request = Request { params, occasion, message_key, ..Request::default() };
        let asking = Asking::by_scheduler(cause.to_owned());
        asking.vet(&job, &request).map_err(|fault| Fault { kind: FaultKind::Definition, ..fault })?;
        Ok(Box::new(move |store| match asking.submit(store, &job, &request)? {
            Admission::Started(attempt) => Ok(attempt.run),
            other => Err(Fault::failed(format!("no run of {} was made: {other:?}", job.definition.name))),
        }))
    }

    fn run_result(&self, run: i64) -> Result<Option<(i64, Vec<u8>)>> {
        let app = self.own_app();
        if app.store()?.run(run)?.state.is_live() {
            return Ok(None);
        }
        let view = app.ask(ShowRun { run }).map_err(as_fault)?;
        let Some(exit_code) = view.exit_code else { return Ok(None) };
        let (mut log, mut bytes, mut after, mut more) = (std::collections::VecDeque::new(), 0, None, true);
        while more {
            let page = app.ask(ReadLog { run, step: None, after }).map_err(as_fault)?;
            (after, more) = (Some(page.after), page.more);
            for line in page.items.iter().map(|line| json!(line)) {
                let size = line.to_string().len();
                bytes += size;
                log.push_back((size, line));
                while bytes > MOST_LOG_BYTES {
                    bytes -= log.pop_front().map_or(bytes, |(size, _)| size);
                }
            }
        }
        let mut result = json!(view);
        result["log"] = log.into_iter().map(|(_, line)| line).collect();
        Ok(Some((exit_code, result.to_string().into_bytes())))
    }
}
