//! The server's lists, a row for each thing.

use std::time::Duration;

use dayend_app::operations::{Backfilled, JobView, WorkerView};
use dayend_app::{Access, Alert, AuditEntry, Leg, Outlook, Planned, Token, User, Version};
use jiff::Timestamp;

use super::{duration, local, table, words};

/// `what` is a plural, for when there are none.
pub(super) fn listed<T, const N: usize>(
    items: &[T],
    what: &str,
    heads: [&str; N],
    row: impl Fn(&T) -> [String; N],
) -> String {
    if items.is_empty() {
        return format!("no {what}");
    }
    table(&std::iter::once(words(&heads)).chain(items.iter().map(|item| row(item).into())).collect::<Vec<_>>(), 0..0)
}

pub(super) fn time(at: Timestamp) -> String {
    local(at, "%F %T")
}

pub(super) fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn seconds(seconds: f64) -> String {
    duration(Duration::from_secs(seconds.abs().ceil() as u64))
}

/// `at` is in RFC 3339.
pub(super) fn slot_time(at: &str) -> String {
    let weekday = at[..10].parse::<jiff::civil::Date>().map(|date| date.strftime("%a").to_string());
    format!("{} {}", weekday.unwrap_or_default(), at.replacen('T', " ", 1))
}

pub fn plan(slots: &[Planned], [from, to]: [jiff::civil::Date; 2]) -> String {
    listed(slots, &format!("slots are planned from {from} to {to}"), ["at", "job", "business date", ""], |slot| {
        let shifted = slot.shifted_from.iter().map(|from| format!("shifted from {}", &from[..10]));
        let after = (!slot.after.is_empty()).then(|| format!("after {}", slot.after.join(", ")));
        [
            slot_time(&slot.at),
            slot.job.clone(),
            slot.business_date.to_string(),
            shifted.chain(after).collect::<Vec<_>>().join("; "),
        ]
    })
}

pub fn critical_paths(outlooks: &[Outlook]) -> String {
    let leg = |leg: &Leg| {
        let state =
            leg.run.zip(leg.state).map_or("planned".to_owned(), |(run, state)| format!("run {run} {}", state.word()));
        let usual = leg.usual_seconds.map_or("no history".to_owned(), seconds);
        [format!("  {}", leg.job), state, time(leg.starts_at), time(leg.ends_at), usual]
    };
    let outlook = |Outlook { job, business_date, deadline, slack_seconds, path, obstacle, .. }: &Outlook| {
        let slack = format!("{} {}", seconds(*slack_seconds), if *slack_seconds < 0.0 { "LATE" } else { "to spare" });
        let path = listed(path, "path", ["  job", "state", "starts", "ends", "usually"], leg);
        let obstacle = obstacle.as_ref().map(|it| format!("; AT RISK, since {}", super::printable(&it.message)));
        let slack = slack + &obstacle.unwrap_or_default();
        format!("{} for {business_date}: due {}, {slack}\n{path}", super::printable(job), local(*deadline, "%F %T %Z"))
    };
    match outlooks {
        [] => "no job has a deadline then".to_owned(),
        _ => outlooks.iter().map(outlook).collect::<Vec<_>>().join("\n\n"),
    }
}

pub fn backfilled(slots: &[Backfilled]) -> String {
    listed(slots, "runs", ["business date", "run", ""], |slot| {
        [slot.business_date.to_string(), or_blank(slot.run), slot.message.clone().unwrap_or("queued".to_owned())]
    })
}

pub fn jobs(jobs: &[JobView]) -> String {
    listed(jobs, "jobs", ["job", "starts", "next", ""], |job| {
        let remark = job.paused_by.as_ref().map(|actor| format!("PAUSED by {actor}")).or(job.description.clone());
        [
            job.job.clone(),
            job.started_by(),
            or_blank(job.next_at.map(time)),
            or_blank(remark.as_ref().and_then(|it| it.lines().next())),
        ]
    })
}

pub fn workers(workers: &[WorkerView]) -> String {
    listed(
        workers,
        "server or worker is running",
        ["name", "kind", "state", "steps", "labels", "process", "since", "id"],
        |it| {
            [
                it.name.clone(),
                if it.serves { "server" } else { "worker" }.to_owned(),
                it.state.clone(),
                format!("{}/{}", it.running, it.capacity),
                it.labels.join(","),
                format!("{} on {}", it.pid, it.host),
                time(it.started_at),
                it.id.clone(),
            ]
        },
    )
}

pub fn alerts(alerts: &[Alert]) -> String {
    listed(alerts, "alerts", ["at", "kind", "summary", "channels", "detail"], |alert| {
        let deliveries = alert.deliveries.iter().map(|it| match (&it.error, it.delivered) {
            (_, true) => it.channel.clone(),
            (Some(error), _) => format!("{} NOT YET ({})", it.channel, error.lines().next().unwrap_or_default()),
            (None, _) => format!("{} (sending)", it.channel),
        });
        let more = if alert.repeats > 0 { format!(" (and {} more)", alert.repeats) } else { String::new() };
        [
            time(alert.at),
            alert.kind.clone(),
            format!("{}{more}", alert.summary),
            deliveries.collect::<Vec<_>>().join(", "),
            alert.detail.lines().next().unwrap_or_default().to_owned(),
        ]
    })
}

pub fn audit(entries: &[AuditEntry]) -> String {
    listed(entries, "entries", ["at", "actor", "action", "job", "run", "detail"], |it| {
        [
            time(it.at),
            it.actor.clone(),
            it.action.clone(),
            or_blank(it.job.as_ref()),
            or_blank(it.run),
            it.detail.replace('\n', " "),
        ]
    })
}

pub fn versions(versions: &[Version]) -> String {
    listed(versions, "version is published", ["version", "at", "by", "changes"], |it| {
        let mark = if it.version == versions[0].version { " (current)" } else { "" };
        [format!("{}{mark}", it.version), time(it.at), it.actor.clone(), it.note.clone()]
    })
}

fn jobs_of(access: &Access) -> String {
    let topics = access.topics.iter().map(|topic| format!("topic {topic}"));
    if access.is_unlimited() {
        "all".to_owned()
    } else {
        access.jobs.iter().cloned().chain(topics).collect::<Vec<_>>().join(",")
    }
}

pub fn users(users: &[User]) -> String {
    listed(users, "users", ["name", "role", "groups", "jobs", "signs in by", "created"], |it| {
        let (role, way) = (it.access.role.word().to_owned(), if it.provider { "provider" } else { "password" });
        [it.name.clone(), role, it.access.groups.join(","), jobs_of(&it.access), way.to_owned(), time(it.created_at)]
    })
}

pub fn tokens(tokens: &[Token]) -> String {
    listed(tokens, "tokens", ["name", "role", "jobs", "created", "by", "used", "expires"], |it| {
        let (role, expires) = (it.access.role.word().to_owned(), it.expires_at.map_or("never".to_owned(), time));
        let used = it.used_at.map(|at| local(at, "%F")).unwrap_or_default();
        [it.name.clone(), role, jobs_of(&it.access), time(it.created_at), it.created_by.clone(), used, expires]
    })
}
