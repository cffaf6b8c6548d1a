//! Takes stored alerts to their channels, until each channel has taken them.

use std::time::Duration;

use dayend_notify::{Channel, MOST_NOTICES, Notice};
use dayend_port::Stop;
use dayend_project::NOT_STORED;
use dayend_record::{Fault, Result, names};
use dayend_store::Alert;
use dayend_workflow::Catalog;
use wildmatch::WildMatch;

use crate::{Service, Site, time_until, with_environment};

/// Longer than any sending takes. If its server dies meanwhile, another sends it after this.
const LEASE: Duration = Duration::from_secs(45);
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(600);

pub struct Courier;

fn wants(channel: &Channel, alert: &Alert) -> bool {
    let is_its_job = |pattern: &String| alert.job.as_ref().is_some_and(|job| WildMatch::new(pattern).matches(job));
    (channel.on.is_empty() || channel.on.contains(&alert.kind))
        && (channel.jobs.is_empty() || channel.jobs.iter().any(is_its_job))
}

fn send(catalog: &Catalog, name: &str, notices: &[Notice], stop: &Stop) -> Result<()> {
    let channels = &catalog.project.settings.alerts;
    let mut channel = channels.get(name).cloned().ok_or_else(|| {
        Fault::definition(format!("there is no channel `{name}` under `alerts`")).hint(names::suggest(
            name,
            "channels",
            channels.keys().map(String::as_str),
        ))
    })?;
    if channel.secrets().contains(&NOT_STORED) {
        return Err(Fault::definition("its URL is a secret, which is in the project's folder and not in the store")
            .hint("write it as ${env.NAME}, for servers that have no copy of the folder"));
    }
    channel.texts_mut().into_iter().try_for_each(|text| with_environment(text).map(|filled| *text = filled))?;
    channel.check().into_iter().next().map_or(Ok(()), Err)?;
    dayend_notify::send(&channel, notices, &catalog.project.folder, stop)
}

/// So that a channel is known to work before the night on which it must.
pub fn send_test(catalog: &Catalog, channel: &str, actor: &str, stop: &Stop) -> Result<()> {
    let (kind, summary, at) = ("test".to_owned(), format!("a test that {actor} asked for"), jiff::Timestamp::now());
    let detail = format!("the channel {channel} works");
    let notice = Notice {
        id: at.as_millisecond(),
        kind,
        job: None,
        run: None,
        business_date: None,
        at,
        summary,
        detail,
        repeats: 0,
    };
    send(catalog, channel, &[notice], stop)
}

fn deliver(site: Site, catalog: &Catalog, channel: &str, alerts: Vec<Alert>) -> Result<()> {
    let own = alerts.iter().flat_map(|alert| &alert.deliveries).filter(|it| it.channel == channel);
    let tries = own.map(|delivery| delivery.tries).min().unwrap_or(0);
    let ids: Vec<i64> = alerts.iter().map(|alert| alert.id).collect();
    let notice = |Alert { id, kind, job, run, business_date, summary, detail, repeats, at, .. }| Notice {
        id,
        kind,
        job,
        run,
        business_date,
        at,
        summary,
        detail,
        repeats,
    };
    let error = send(catalog, channel, &alerts.into_iter().map(notice).collect::<Vec<_>>(), site.stop)
        .err()
        .map(|it| it.to_string());
    error.iter().for_each(|error| tracing::warn!(channel, "an alert could not be sent: {error}"));
    let is_wanted = catalog.project.settings.alerts.contains_key(channel);
    let wait = is_wanted.then(|| FIRST_RETRY.saturating_mul(1 << tries.min(16)).min(LONGEST_RETRY));
    site.store.record_delivery(channel, &ids, error.as_deref().map(|error| (error, wait)))
}

impl Service for Courier {
    fn pass(&mut self, site: Site) -> Result<Duration> {
        let (due, tide) = (site.store.next_alert_due()?, site.store.tide()?);
        if due.is_none_or(|due| due > tide.now) {
            return Ok(time_until(due, tide.now, Duration::from_secs(1)));
        }
        let catalog = &*site.library.catalog_at(site.store, tide.project)?;
        let channels_for = |alert: &Alert| {
            tracing::warn!(kind = alert.kind, job = alert.job, run = alert.run, "alert: {}", alert.summary);
            let channels = catalog.project.settings.alerts.iter();
            channels.filter(|(_, channel)| wants(channel, alert)).map(|(name, _)| name.clone()).collect()
        };
        let taken = site.store.transact(|store| {
            store.address_alerts(&channels_for)?;
            store.take_deliveries(MOST_NOTICES as u64, LEASE)
        })?;
        std::thread::scope(|threads| {
            let senders = taken
                .into_iter()
                .map(|(channel, alerts)| threads.spawn(move || deliver(site, catalog, &channel, alerts)));
            senders.collect::<Vec<_>>().into_iter().try_for_each(|sender| sender.join().unwrap_or(Ok(())))
        })?;
        Ok(Duration::ZERO)
    }
}
