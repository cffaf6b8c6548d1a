//! A job's one step with no run and no store: printing records, and applying rules to one.

use dayend_pipeline::{Context, Observer, Outcome, Tone};
use dayend_port::{Connect, Stop};
use dayend_project::Definition;
use dayend_record::{Reject, Result};
use dayend_store::Params;

use super::records::level_of;
use crate::Reporter;
use crate::advance::{EXIT_CLEAN, EXIT_WARNING};
use crate::scope::JobScope;

/// What such a step needs of the process.
#[derive(Clone, Copy)]
pub struct Unrecorded<'u> {
    pub connect: &'u Connect,
    pub reporter: &'u dyn Reporter,
    pub stop: &'u Stop,
}

impl Unrecorded<'_> {
    fn context<'c>(&'c self, definition: &'c Definition) -> Result<Context<'c>> {
        let business_date = definition.settings.business_date(jiff::Timestamp::now())?;
        self.context_of(definition, 0, &Params::new(), business_date)
    }

    /// For the step at this index. The surroundings of a route have none.
    pub fn context_of<'c>(
        &'c self,
        definition: &'c Definition,
        step: usize,
        params: &Params,
        business_date: jiff::civil::Date,
    ) -> Result<Context<'c>> {
        let scope = JobScope::new(definition, Some((params, business_date)))?;
        Ok(Context {
            step_name: definition.job.name_of(step),
            variables: if definition.job.steps.is_empty() { scope.base().clone() } else { scope.for_step(step, None) },
            stop: self.stop.clone(),
            ..Context::unrecorded(definition, business_date, self.connect, self)
        })
    }

    /// Gives the exit code.
    pub fn print(&self, definition: &Definition) -> Result<i64> {
        Ok(match dayend_pipeline::run(&definition.job.steps[0], &self.context(definition)?)? {
            Outcome::Done { counts, .. } if counts.rejected > 0 => EXIT_WARNING,
            _ => EXIT_CLEAN,
        })
    }

    pub fn apply_rules(&self, definition: &Definition, record: &[u8]) -> Result<dayend_pipeline::Verdict> {
        let context = self.context(definition)?;
        dayend_pipeline::apply_rules(&definition.job.steps[0], record, &context)
            .map_err(|fault| dayend_record::Fault { message: context.secrets().mask(&fault.message), ..fault })
    }
}

impl Observer for Unrecorded<'_> {
    fn say(&self, tone: Tone, text: &str) {
        self.reporter.line("", level_of(tone), text);
    }

    fn rejected(&self, rejects: &[Reject]) -> Result<()> {
        rejects.iter().for_each(|reject| self.say(Tone::Warning, &format!("rejected {reject}")));
        Ok(())
    }
}
