use dayend_record::{Fault, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::email::Email;
use crate::program;
use crate::webhook::{Format, Webhook, url_or_mapping};

/// One entry of `alerts` in dayend.yaml.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    /// The kinds of alert that it takes. None listed means all.
    #[serde(default)]
    pub on: Vec<String>,
    /// Patterns for the names of the jobs that it hears of. None listed means all.
    #[serde(default)]
    pub jobs: Vec<String>,
    /// Sends mail.
    email: Option<Email>,
    /// Posts JSON to a URL.
    #[serde(default, deserialize_with = "url_or_mapping")]
    webhook: Option<Webhook>,
    /// A Slack app's incoming webhook.
    #[serde(default, deserialize_with = "url_or_mapping")]
    slack: Option<Webhook>,
    /// A Teams workflow's webhook.
    #[serde(default, deserialize_with = "url_or_mapping")]
    teams: Option<Webhook>,
    /// A program and its arguments.
    run: Option<Vec<String>>,
}

pub(crate) enum Way<'c> {
    Email(&'c Email),
    /// With the format that its key implies.
    Webhook(&'c Webhook, Format),
    Run(&'c [String]),
}

impl Channel {
    /// The mistakes that show without sending. A text that still holds `${...}` is checked once it is filled in.
    pub fn check(&self) -> Vec<Fault> {
        let (key, faults) = match self.way() {
            Err(fault) => return vec![fault],
            Ok((key, Way::Email(email))) => (key, email.check()),
            Ok((key, Way::Webhook(webhook, _))) => (key, webhook.check()),
            Ok((key, Way::Run(arguments))) => (key, Vec::from_iter(program::check(arguments).err())),
        };
        faults.into_iter().map(|fault| fault.under(&[key])).collect()
    }

    /// Every text that may hold `${...}`.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        let webhooks = [&mut self.webhook, &mut self.slack, &mut self.teams].into_iter().flatten();
        let email = self.email.iter_mut().flat_map(Email::texts_mut);
        email.chain(webhooks.flat_map(Webhook::texts_mut)).chain(self.run.iter_mut().flatten()).collect()
    }

    /// A webhook's URL and headers, with which anyone could post to it.
    pub fn secrets(&self) -> Vec<&str> {
        [&self.webhook, &self.slack, &self.teams].into_iter().flatten().flat_map(Webhook::secrets).collect()
    }

    /// The one way that it sends, and its key.
    pub(crate) fn way(&self) -> Result<(&'static str, Way<'_>)> {
        let ways = [
            ("email", self.email.as_ref().map(Way::Email)),
            ("webhook", self.webhook.as_ref().map(|webhook| Way::Webhook(webhook, Format::Json))),
            ("slack", self.slack.as_ref().map(|webhook| Way::Webhook(webhook, Format::Slack))),
            ("teams", self.teams.as_ref().map(|webhook| Way::Webhook(webhook, Format::Teams))),
            ("run", self.run.as_deref().map(Way::Run)),
        ];
        let mut given = ways.into_iter().filter_map(|(key, way)| Some((key, way?)));
        match (given.next(), given.next()) {
            (Some(only), None) => Ok(only),
            (Some((first, _)), Some((second, _))) => {
                let fault = Fault::definition(format!("a channel sends in one way, but has `{first}` and `{second}`"));
                Err(fault.hint("give each an entry of its own in `alerts`").under(&[second]))
            }
            _ => Err(Fault::definition("expected one of `email`, `webhook`, `slack`, `teams` and `run`, found none")),
        }
    }
}
