//! Alerts, kept until each channel has taken them.

use std::time::Duration;

use dayend_port::{Param, params};
use dayend_record::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Store;
use crate::journal::storable;
use crate::model::{take_date, take_instant, take_time};
use crate::session::Session;

/// After an alert, those of its kind and job are gathered for this long and then sent as one.
const GATHER_MS: i64 = 5 * 60_000;
/// The summaries of the repeats are added to the first one's detail until it is this long.
const MOST_DETAIL: i64 = 4000;

#[derive(Clone, Debug, Default)]
pub struct NewAlert {
    pub kind: &'static str,
    pub job: Option<String>,
    pub run: Option<i64>,
    pub business_date: Option<Date>,
    pub summary: String,
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Alert {
    pub id: i64,
    pub kind: String,
    pub job: Option<String>,
    pub run: Option<i64>,
    #[schemars(with = "Option<String>")]
    pub business_date: Option<Date>,
    pub summary: String,
    pub detail: String,
    /// Further alerts that were folded into this one.
    pub repeats: u64,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub deliveries: Vec<Delivery>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    pub channel: String,
    pub tries: u32,
    pub delivered: bool,
    pub error: Option<String>,
}

impl Store {
    /// Newest first.
    pub fn alerts(&self, before: Option<i64>, most: u64) -> Result<Vec<Alert>> {
        self.read(|session| {
            session.alerts("id < ? order by id desc limit ?", params![before.unwrap_or(i64::MAX), most])
        })
    }

    pub fn alerts_of(&self, job: &str, run: i64) -> Result<Vec<Alert>> {
        self.read(|session| session.alerts("job = ? and run_id = ? order by id", params![job, run]))
    }

    /// When there is next something to address or to send.
    pub fn next_alert_due(&self) -> Result<Option<Timestamp>> {
        let select = "select (select min(due_at) from dayend_alerts where addressed = 0),
                             (select min(due_at) from dayend_deliveries where due_at is not null)";
        let row = &mut self.read(|session| session.query_one(select, &[]))?;
        Ok([take_time(row)?, take_time(row)?].into_iter().flatten().min())
    }

    pub fn undelivered_alerts(&self) -> Result<u64> {
        let select = "select count(*) from dayend_deliveries where due_at is not null";
        self.read(|session| session.query_one(select, &[])?.take())
    }

    /// With an error and a time, they are to be tried again after that long.
    pub fn record_delivery(
        &self,
        channel: &str,
        alerts: &[i64],
        failure: Option<(&str, Option<Duration>)>,
    ) -> Result<()> {
        let update =
            "update dayend_deliveries set tries = tries + 1, error = ?, due_at = ? where alert = ? and channel = ?";
        self.change(|session| {
            let due = failure.and_then(|(_, wait)| wait).map(|wait| session.now_ms() + wait.as_millis() as i64);
            let error = failure.map(|(error, _)| storable(error));
            alerts
                .iter()
                .try_for_each(|&id| session.execute(update, params![error.as_deref(), due, id, channel]).map(drop))
        })
    }
}

impl Session<'_> {
    pub fn raise(&mut self, alert: &NewAlert) -> Result<()> {
        let (job, now) = (alert.job.as_deref().unwrap_or_default(), self.now_ms());
        let (summary, detail) = (storable(&alert.summary), storable(&alert.detail));
        self.make_news();
        let select =
            "select id, addressed, due_at from dayend_alerts where kind = ? and job = ? order by id desc limit 1";
        let last =
            self.query_as(select, params![alert.kind, job], |row| Ok((row.take()?, row.take()?, row.take()?)))?;
        let due = match last.last().copied() {
            Some((id, false, _)) => {
                let fold = "update dayend_alerts set repeats = repeats + 1,
                              detail = case when length(detail) < ? then detail || ? else detail end where id = ?";
                let id: i64 = id;
                return self.execute(fold, params![MOST_DETAIL, &format!("\nalso: {summary}"), id]).map(drop);
            }
            Some((_, true, due)) => now.max(GATHER_MS.saturating_add(due)),
            None => now,
        };
        let insert =
            "insert into dayend_alerts (kind, job, run_id, business_date, summary, detail, at, due_at, repeats,
                        addressed) values (?, ?, ?, ?, ?, ?, ?, ?, 0, 0)";
        let date = alert.business_date.map(|date| date.to_string());
        self.execute(insert, params![alert.kind, job, alert.run, date.as_deref(), &summary, &detail, now, due])
            .map(drop)
    }

    /// Gives each alert that is due to the channels that want it.
    pub fn address_alerts(&mut self, channels_for: &dyn Fn(&Alert) -> Vec<String>) -> Result<()> {
        let now = self.now_ms();
        for alert in self.alerts("addressed = 0 and due_at <= ? limit 1000", params![now])? {
            for channel in channels_for(&alert) {
                self.execute(
                    "insert into dayend_deliveries values (?, ?, 0, ?, null)",
                    params![alert.id, &channel, now],
                )?;
            }
            self.execute("update dayend_alerts set addressed = 1 where id = ?", params![alert.id])?;
        }
        Ok(())
    }

    /// What is due for each channel, oldest first. Nobody else is given it for the length of `lease`.
    pub fn take_deliveries(&mut self, most: u64, lease: Duration) -> Result<Vec<(String, Vec<Alert>)>> {
        let now = self.now_ms();
        let select = "select distinct channel from dayend_deliveries where due_at <= ?";
        let mut taken = Vec::new();
        for channel in self.query_as(select, params![now], |row| row.take::<String>())? {
            let due = "select alert from dayend_deliveries where due_at <= ? and channel = ? order by alert limit ?";
            let alerts = self.alerts(&format!("id in ({due}) order by id"), params![now, &channel, most])?;
            let take = format!("update dayend_deliveries set due_at = ? where channel = ? and alert in ({due})");
            self.execute(&take, params![now + lease.as_millis() as i64, &channel, now, &channel, most])?;
            taken.push((channel, alerts));
        }
        Ok(taken)
    }

    fn alerts(&mut self, condition: &str, values: &[Param]) -> Result<Vec<Alert>> {
        let select = format!(
            "select id, kind, nullif(job, ''), run_id, business_date, summary, detail, repeats, at from dayend_alerts
             where {condition}"
        );
        let mut alerts = self.query_as(&select, values, |row| {
            Ok(Alert {
                id: row.take()?,
                kind: row.take()?,
                job: row.take()?,
                run: row.take()?,
                business_date: take_date(row)?,
                summary: row.take()?,
                detail: row.take()?,
                repeats: row.take()?,
                at: take_instant(row)?,
                deliveries: Vec::new(),
            })
        })?;
        for alert in &mut alerts {
            let select = "select channel, tries, due_at is null and error is null, error
                          from dayend_deliveries where alert = ? order by 1";
            alert.deliveries = self.query_as(select, params![alert.id], |row| {
                let (channel, tries) = (row.take()?, row.take::<u64>()? as u32);
                Ok(Delivery { channel, tries, delivered: row.take()?, error: row.take()? })
            })?;
        }
        Ok(alerts)
    }
}
