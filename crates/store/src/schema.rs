//! The store's tables, and their versions.

use dayend_record::Result;

use crate::Store;
use crate::session::{Session, refuse_newer};

/// Entry N takes the tables from version N to N + 1. A released entry never changes: add another.
const MIGRATIONS: [&[&str]; 9] = [
    RUNS,
    SERVER,
    crate::messages::TABLES,
    crate::tasks::TABLES,
    &["alter table dayend_steps add pace {text}"],
    &[
        "alter table dayend_steps add partitions {text}",
        "alter table dayend_runs add busy_since bigint",
        "alter table dayend_arrivals add spare {text}",
    ],
    &["alter table dayend_tokens add used_at bigint", "alter table dayend_tokens add warned bigint not null default 0"],
    &[
        "alter table dayend_runs add line {key}",
        "create index dayend_runs_by_line on dayend_runs (line, state) where line is not null",
        "alter table dayend_steps add rerun_from {key}",
    ],
    &[
        // A run that has yet to start takes its spare for its own copy.
        "update dayend_runs set params = replace(params,
           (select place from dayend_arrivals where run_id = dayend_runs.id),
           (select spare from dayend_arrivals where run_id = dayend_runs.id))
         where id in (select run_id from dayend_arrivals where spare is not null)
           and not exists (select 1 from dayend_steps where run_id = dayend_runs.id and started_at is not null)",
        "alter table dayend_arrivals drop column spare",
    ],
];

/// The tables that hold rows of a run, each in a column `run_id`.
pub(crate) const RUN_TABLES: [&str; 6] =
    ["dayend_attempts", "dayend_steps", "dayend_run_rejects", "dayend_log", "dayend_tasks", "dayend_starters"];

const SERVER: &[&str] = &[
    "alter table dayend_store add revision bigint not null default 0",
    "alter table dayend_store add audit_hash {key} not null default ''",
    "alter table dayend_store add project bigint not null default 0",
    "alter table dayend_store add moved_to {text}",
    "create table dayend_cursors (name {key} primary key, value {text} not null)",
    "alter table dayend_audit add job {text}",
    "alter table dayend_audit add hash {key} not null default ''",
    "create index dayend_audit_by_time on dayend_audit (at)",
    "create index dayend_audit_by_job on dayend_audit (job, id)",
    "create index dayend_audit_by_actor on dayend_audit (actor, id)",
    "create index dayend_audit_by_action on dayend_audit (action, id)",
    "alter table dayend_runs add served bigint not null default 0",
    "alter table dayend_runs add dated bigint not null default 0",
    "update dayend_runs set dated = once",
    "alter table dayend_runs add choices bigint not null default 0",
    "alter table dayend_runs add actor {text} not null default ''",
    "alter table dayend_runs add request {key} not null default ''",
    "alter table dayend_runs add submitted_by bigint",
    "alter table dayend_runs add slot_at bigint",
    "alter table dayend_runs add priority bigint not null default 0",
    "alter table dayend_runs add urgency bigint not null default 0",
    "alter table dayend_runs add rate bigint",
    "alter table dayend_runs add waived bigint not null default 0",
    "alter table dayend_runs add holds {text}",
    "alter table dayend_runs add waiting {text}",
    "alter table dayend_runs add queued_at bigint not null default 0",
    "alter table dayend_runs add begun_at bigint",
    "alter table dayend_runs add look_at bigint",
    "alter table dayend_runs add revision bigint not null default 0",
    "drop index dayend_runs_by_state",
    "create index dayend_runs_by_state on dayend_runs (state, id)",
    "create index dayend_runs_by_identity on dayend_runs (identity, state)",
    "create index dayend_runs_by_job_state on dayend_runs (job, state, id)",
    "create index dayend_runs_by_job_date on dayend_runs (job, business_date, id)",
    "create index dayend_runs_by_day on dayend_runs (business_date, id)",
    "create index dayend_runs_by_revision on dayend_runs (revision)",
    "create index dayend_runs_by_look on dayend_runs (look_at) where look_at is not null",
    "alter table dayend_attempts add request {key}",
    "create unique index dayend_attempts_by_request on dayend_attempts (request)",
    "alter table dayend_steps add fence bigint not null default 0",
    "alter table dayend_steps add node {key}",
    "alter table dayend_steps add labels {text}",
    "alter table dayend_steps add losses bigint not null default 0",
    "alter table dayend_steps add awaits bigint",
    "alter table dayend_steps add remote {text}",
    "create index dayend_steps_in_work on dayend_steps (run_id) where state in ('ready', 'running')",
    "create index dayend_steps_by_awaited on dayend_steps (awaits) where awaits is not null",
    "create table dayend_nodes (
       id {key} primary key, name {text} not null, owner {text} not null, serves bigint not null,
       labels {text} not null, capacity bigint not null, draining bigint not null, started_at bigint not null,
       seen_at bigint not null, steady_since bigint not null)",
    "create table dayend_versions (
       id bigint primary key, at bigint not null, actor {text} not null, content {key} not null, note {text} not null)",
    "create table dayend_entries (
       name {key} not null, since bigint not null, until bigint, snapshot {key} not null, primary key (name, since))",
    "create table dayend_jobs (job {key} primary key, paused_by {text}, purged_through {key})",
    "create table dayend_usage (name {key} not null, day {key} not null, ms bigint not null, primary key (name, day))",
    "create table dayend_slots (
       job {key} not null, unshifted bigint not null, business_date {key} not null, run_id bigint,
       dropped bigint not null, through bigint not null, primary key (job, unshifted))",
    "create index dayend_slots_by_time on dayend_slots (through)",
    "create table dayend_deadlines (
       job {key} not null, business_date {key} not null, kind {key} not null, due_at bigint not null,
       state {key} not null, primary key (job, business_date, kind))",
    "create index dayend_deadlines_by_state on dayend_deadlines (state, due_at)",
    "create table dayend_arrivals (
       job {key} not null, content {key} not null, place {text} not null, run_id bigint not null,
       stamp {text}, primary key (job, content))",
    "create index dayend_arrivals_by_run on dayend_arrivals (run_id)",
    "create table dayend_sightings (job {key} not null, place {key} not null, stamp {text} not null,
       primary key (job, place))",
    "create table dayend_alerts (
       id {id}, kind {key} not null, job {text} not null, run_id bigint, business_date {key}, summary {text} not null,
       detail {text} not null, repeats bigint not null, at bigint not null, due_at bigint not null,
       addressed bigint not null)",
    "create index dayend_alerts_by_group on dayend_alerts (job, kind, id)",
    "create index dayend_alerts_due on dayend_alerts (due_at) where addressed = 0",
    "create table dayend_deliveries (
       alert bigint not null, channel {key} not null, tries bigint not null, due_at bigint, error {text},
       primary key (alert, channel))",
    "create index dayend_deliveries_due on dayend_deliveries (due_at) where due_at is not null",
    "create table dayend_users (
       name {key} primary key, password_hash {text} not null, access {text} not null, created_at bigint not null)",
    "create table dayend_tokens (
       digest {key} primary key, kind {key} not null, name {key} not null, access {text} not null,
       created_by {text} not null, created_at bigint not null, expires_at bigint)",
];

const RUNS: &[&str] = &[
    "create table dayend_store (version bigint not null)",
    "insert into dayend_store values (0)",
    "create table dayend_snapshots (digest {key} primary key, body {text} not null)",
    "create table dayend_runs (
       id {id}, uuid {key} not null, job {text} not null, identity {key} not null, params {text} not null,
       business_date {key} not null, state {key} not null, exit_code bigint, attempt bigint not null,
       snapshot {key} not null, allow_duplicate bigint not null default 0, once bigint not null, corrects bigint, \
       parent bigint,
       business_key {text}, held bigint not null default 0, stop_requested bigint not null default 0, owner {text},
       seen_at bigint not null, started_at bigint not null, ended_at bigint)",
    "create index dayend_runs_by_date on dayend_runs (identity, business_date)",
    "create index dayend_runs_by_state on dayend_runs (state, identity)",
    "create index dayend_runs_by_job on dayend_runs (job, id)",
    "create index dayend_runs_by_key on dayend_runs (business_key) where business_key is not null",
    "create index dayend_runs_by_parent on dayend_runs (parent) where parent is not null",
    "create index dayend_runs_by_corrected on dayend_runs (corrects) where corrects is not null",
    "create table dayend_attempts (
       run_id bigint not null, attempt bigint not null, actor {text} not null, snapshot {key} not null, state {key},
       started_at bigint not null, ended_at bigint, primary key (run_id, attempt))",
    "create table dayend_steps (
       run_id bigint not null, part bigint not null, name {key} not null, ordinal bigint not null, state {key} not null,
       rc bigint, has_counts bigint not null, records_read bigint not null default 0, written bigint not null default 0,
       filtered bigint not null default 0, rejected bigint not null default 0, tries bigint not null default 0,
       round bigint not null default 0, repeatable bigint not null, held bigint not null default 0, attempt bigint,
       owner {text}, load_id {key}, prior_load {key}, fingerprint {key}, item {text}, memo {text}, output {text}, \
       message {text}, hint {text},
       raw_head {bytes}, raw_tail {bytes}, wake_at bigint, started_at bigint, ended_at bigint,
       primary key (run_id, part, name))",
    "create index dayend_steps_by_state on dayend_steps (run_id, name, state, part)",
    "create index dayend_steps_by_load on dayend_steps (load_id) where load_id is not null",
    "create table dayend_run_rejects (
       id {id}, run_id bigint not null, step {key} not null, part bigint not null, file {text} not null,
       record bigint not null, byte_offset bigint not null, line bigint not null, field {text}, reason {text} not null,
       raw {bytes} not null, carried {text} not null)",
    "create index dayend_run_rejects_by_step on dayend_run_rejects (run_id, step, part, file, record, id)",
    "create table dayend_log (
       id {id}, run_id bigint not null, step {key}, at bigint not null, level {key} not null, message {text} not null)",
    "create index dayend_log_by_run on dayend_log (run_id, id)",
    "create table dayend_audit (
       id {id}, at bigint not null, actor {text} not null, action {key} not null, run_id bigint, detail \
       {text} not null)",
    "create index dayend_audit_by_run on dayend_audit (run_id, id)",
];

impl Store {
    /// Opens a `sqlite:` or `postgres://` store, and makes or upgrades its tables.
    pub fn open(url: &str) -> Result<Store> {
        let store = Store::connect(url, MIGRATIONS.len())?;
        store.migrate().map(|()| store)
    }

    fn migrate(&self) -> Result<()> {
        if self.read(|session| session.version())? == MIGRATIONS.len() {
            return Ok(());
        }
        self.change_unlocked(|session| {
            session.database.lock_definitions()?;
            let version = session.version()?;
            for sql in MIGRATIONS.iter().skip(version).flat_map(|statements| statements.iter()) {
                session.execute(&session.database.dialect().table_definition(sql), &[])?;
            }
            if version == 1 {
                session.chain_unchained_audit()?;
            }
            session.execute(&format!("update dayend_store set version = {}", MIGRATIONS.len()), &[]).map(drop)
        })
    }
}

impl Session<'_> {
    fn version(&mut self) -> Result<usize> {
        let version = match self.database.describe("dayend_store", false)?.exists {
            true => self.query_one("select version from dayend_store", &[])?.take()?,
            false => 0,
        };
        refuse_newer(version, MIGRATIONS.len()).map(|()| version)
    }
}
