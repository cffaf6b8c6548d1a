//! `dayend.yaml`.

use std::time::Duration;

use dayend_calendar::BusinessDay;
use dayend_port::{Period, url};
use dayend_record::{Fault, Result, names};
use dayend_yaml::{Diagnostic, Document};
use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::exposed::exposed;
use crate::{ClockTime, Limits};

pub const SETTINGS_FILE: &str = "dayend.yaml";
const ALERT_KINDS: &[&str] = &[
    "failure",
    "warning",
    "in_doubt",
    "at_risk",
    "late",
    "missing_file",
    "dropped",
    "definition",
    "calendar",
    "suspended",
    "backlog",
    "stalled",
    "task",
    "task_reminder",
    "task_overdue",
    "token",
    "restored",
];
/// Under `users`, for everyone who is not named.
const ANY_USER: &str = "*";
const ROLES: &[&str] = &["viewer", "operator", "admin"];
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    /// Names for URLs, which may hold `${env.NAME}`.
    pub connections: IndexMap<String, String>,
    /// The time zone of the business date, such as America/Vancouver.
    pub zone: Option<String>,
    /// When the business date turns over. Midnight by default.
    pub day_starts: Option<ClockTime>,
    /// What jobs name under `uses`, with how many there are of each.
    pub resources: IndexMap<String, u64>,
    /// What jobs name as their `queue`, with how many runs of each may go at once.
    pub queues: IndexMap<String, u64>,
    /// Limits by user's name, or `*` for all the others.
    pub users: IndexMap<String, Limits>,
    /// The channels that alerts go out on, by name.
    pub alerts: IndexMap<String, dayend_notify::Channel>,
    /// How long the store keeps things.
    pub retention: Retention,
    /// How long messages are kept, by topic pattern. The first that matches holds.
    pub topics: crate::Topics,
    /// Defaults for steps that run as pods.
    pub kubernetes: dayend_kubernetes::Options,
    /// Sign-in through an OpenID Connect provider.
    pub oidc: Option<dayend_oidc::Options>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Retention {
    /// For finished runs. The default is 400d.
    pub runs: Period,
    /// For the audit trail. The default is seven years.
    pub audit: Period,
    /// For the files that steps' outputs have replaced. The default is 14d, and 0s keeps none.
    pub replaced: Period,
    /// For the copies of local files that have started runs. The default is 14d.
    pub copies: Period,
}

impl Default for Retention {
    fn default() -> Retention {
        // A run of a yearly job is still there when the next comes, and auditors ask for seven years.
        let fortnight = Period(14 * DAY);
        Retention { runs: Period(400 * DAY), audit: Period(2557 * DAY), replaced: fortnight, copies: fortnight }
    }
}

impl Settings {
    /// As much as can be read, and what is wrong with it.
    pub fn read((document, mut diagnostics): (Option<Document>, Vec<Diagnostic>)) -> (Settings, Vec<Diagnostic>) {
        let (settings, more) = document.as_ref().map_or((None, Vec::new()), Document::read::<Settings>);
        let settings = settings.unwrap_or_default();
        diagnostics.extend(more);
        diagnostics
            .extend(document.iter().flat_map(|document| settings.check().into_iter().map(|it| document.place(&it))));
        let diagnostics = diagnostics.into_iter().map(|it| it.concealing(|text| settings.conceal(text))).collect();
        (settings, diagnostics)
    }

    /// The same for a text that is yet to be stored.
    pub fn read_for_storing(opened: (Option<Document>, Vec<Diagnostic>)) -> (Settings, Vec<Diagnostic>) {
        let document = opened.0.clone();
        let (settings, mut mistakes) = Settings::read(opened);
        mistakes.extend(document.iter().flat_map(|document| exposed(document, &|text| settings.conceal(text))));
        (settings, mistakes)
    }

    fn check(&self) -> Vec<Fault> {
        let mut faults: Vec<Fault> = self.time_zone().err().into_iter().map(|it| it.under(&["zone"])).collect();
        faults.extend(self.users.iter().filter_map(|(name, limits)| Some(limits.check()?.under(&["users", name]))));
        faults.extend(self.oidc.iter().flat_map(|oidc| oidc.check(ROLES)).map(|fault| fault.under(&["oidc"])));
        for (name, channel) in &self.alerts {
            let unknown = channel.on.iter().filter(|kind| !ALERT_KINDS.contains(&kind.as_str())).map(|kind| {
                Fault::definition(format!("unknown kind of alert `{kind}`"))
                    .hint(names::suggest(kind, "kinds", ALERT_KINDS.iter().copied()))
                    .under(&["on"])
            });
            faults.extend(unknown.chain(channel.check()).map(|fault| fault.under(&["alerts", name])));
        }
        for (key, period) in [("runs", self.retention.runs), ("audit", self.retention.audit)] {
            if period.0 < DAY {
                let fault = Fault::definition(format!("expected a day or more, found {period}"));
                faults.push(fault.hint("write days as 90d").under(&["retention", key]));
            }
        }
        faults
    }

    /// The text without the secrets that are written out in these settings.
    pub fn conceal(&self, text: &str) -> String {
        let of_provider = self.oidc.iter().filter_map(|oidc| oidc.client_secret.as_deref());
        let of_alerts = self.alerts.values().flat_map(dayend_notify::Channel::secrets);
        crate::secrets::conceal(text, of_alerts.chain(of_provider).collect())
    }

    /// The machine's own, unless the project names one.
    pub fn time_zone(&self) -> Result<TimeZone> {
        self.zone.as_deref().map_or(Ok(TimeZone::system()), |name| {
            let unknown = |_| {
                Fault::definition(format!("unknown time zone `{name}`")).hint("write one such as America/Vancouver")
            };
            TimeZone::get(name).map_err(unknown)
        })
    }

    pub fn business_day(&self) -> Result<BusinessDay> {
        Ok(BusinessDay { zone: self.time_zone()?, starts: self.day_starts.map_or(Time::midnight(), |start| start.0) })
    }

    pub fn business_date(&self, now: Timestamp) -> Result<Date> {
        Ok(self.business_day()?.date_at(now))
    }

    pub fn limits_of(&self, user: &str) -> Limits {
        self.users.get(user).or(self.users.get(ANY_USER)).copied().unwrap_or_default()
    }

    /// The URL that `db:` means, with any `${...}` in it still to be filled.
    pub fn connection<'s>(&'s self, db: &'s str) -> Result<&'s str> {
        match self.connections.get(db) {
            Some(url) => Ok(url),
            None if url::dialect_of(db).is_some() => Ok(db),
            None => {
                let known = names::suggest(db, "connections", self.connections.keys().map(String::as_str));
                Err(Fault::definition(format!("unknown connection `{}`", url::without_passwords(db))).hint(format!(
                    "name it under `connections` in {SETTINGS_FILE}, or write a URL such as sqlite:PATH; {known}"
                )))
            }
        }
    }
}
