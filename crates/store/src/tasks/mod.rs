//! Tasks: the questions that steps put to people. An answer ends its step in the same transaction.

mod acts;
mod form;
mod people;
mod steps;

use std::fmt;

use dayend_port::{Param, params};
use dayend_record::{Fault, Result};
use indexmap::IndexMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::acts::{Act, Rights};
pub use self::form::FormField;
pub use self::people::{Person, RUN_HEADER};
pub use self::steps::Timing;
use crate::journal::storable;
use crate::model::{take_instant, take_time, words};
use crate::session::{Session, given};
use crate::{Access, Role, RunState, Store};

/// One entry of the store's migrations.
pub(crate) const TABLES: &[&str] = &[
    "create table dayend_tasks (
       id {id}, run_id bigint not null, step {key} not null, part bigint not null, attempt bigint not null,
       state {key} not null, question {text} not null, assignee {key}, opened_at bigint not null, due_at bigint,
       reminded_at bigint not null, is_overdue bigint not null default 0, answers {text}, remark {text},
       closed_by {text}, closed_at bigint)",
    "create index dayend_tasks_by_run on dayend_tasks (run_id, step, part)",
    "create index dayend_tasks_by_state on dayend_tasks (state, id)",
    // Those behind a run who are not the actor of one of its attempts.
    "create table dayend_starters (run_id bigint not null, name {key} not null, primary key (run_id, name))",
    // It outlives the token, so that revoking one does not hide whose it was.
    "create table dayend_token_makers (token {key} not null, maker {key} not null, primary key (token, maker))",
    "insert into dayend_token_makers select name, created_by from dayend_tokens where kind = 'named'",
    "alter table dayend_steps add task_terms {key}",
    "alter table dayend_users add subject {text}",
];

words! {
    TaskState {
        Open = "open",
        Completed = "completed",
        Rejected = "rejected",
        /// Its step timed out.
        Expired = "expired",
        /// Its run no longer asks it.
        Cancelled = "cancelled",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    /// And the roles above it.
    Role(Role),
    Group(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    pub title: String,
    /// What the person should know, by label.
    pub details: IndexMap<String, String>,
    pub form: Vec<FormField>,
    pub offered_to: Audience,
    /// They may answer too, once it is overdue.
    pub escalates_to: Option<Audience>,
    /// Those who started the run may answer.
    pub self_approval: bool,
    /// The run goes on after a rejection, instead of failing.
    pub outlives_rejection: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub id: i64,
    pub run: i64,
    pub job: String,
    /// As `approve`, or `approve[3]` for an item.
    pub step: String,
    /// Its run's business key.
    pub key: Option<String>,
    pub run_state: RunState,
    pub state: TaskState,
    #[serde(flatten)]
    pub question: Question,
    /// Whoever has claimed it, or was given it.
    pub assignee: Option<String>,
    #[schemars(with = "String")]
    pub opened_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub due_at: Option<Timestamp>,
    pub escalated: bool,
    pub answers: IndexMap<String, String>,
    pub comment: Option<String>,
    pub closed_by: Option<String>,
    #[schemars(with = "Option<String>")]
    pub closed_at: Option<Timestamp>,
}

/// What a task leaves as its step's output, in JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub outcome: TaskState,
    pub by: String,
    pub comment: Option<String>,
    pub answers: IndexMap<String, String>,
}

#[derive(Clone, Debug, Default)]
pub struct TaskFilter {
    pub state: Option<TaskState>,
    pub run: Option<i64>,
    pub job: Option<String>,
    pub key: Option<String>,
    /// Only those with a lower number.
    pub before: Option<i64>,
    pub limit: u64,
}

impl Audience {
    fn includes(&self, access: &Access) -> bool {
        match self {
            Audience::Role(role) => access.role >= *role,
            Audience::Group(group) => access.groups.contains(group),
        }
    }
}

impl fmt::Display for Audience {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Audience::Role(role) => write!(f, "the role {}", role.word()),
            Audience::Group(group) => write!(f, "the group {group}"),
        }
    }
}

impl Task {
    fn audiences(&self) -> impl Iterator<Item = &Audience> {
        let further = self.question.escalates_to.iter().filter(|_| self.escalated);
        std::iter::once(&self.question.offered_to).chain(further)
    }

    pub fn is_offered_to(&self, access: &Access) -> bool {
        self.audiences().any(|audience| audience.includes(access))
    }

    /// As "with anna", or "offered to the group buyers".
    pub fn whereabouts(&self) -> String {
        match &self.assignee {
            Some(name) => format!("with {name}"),
            None => format!("offered to {}", self.audience_names()),
        }
    }

    fn audience_names(&self) -> String {
        self.audiences().map(Audience::to_string).collect::<Vec<_>>().join(" and ")
    }
}

impl Store {
    pub fn task(&self, id: i64) -> Result<Task> {
        self.read(|session| session.task(id))
    }

    /// Newest first.
    pub fn tasks(&self, filter: &TaskFilter) -> Result<Vec<Task>> {
        let (tests, mut values) = given(&[
            ("t.state = ?", filter.state.map(TaskState::word).into()),
            ("t.run_id = ?", filter.run.into()),
            ("r.job = ?", filter.job.as_deref().into()),
            ("r.business_key = ?", filter.key.as_deref().into()),
            ("t.id < ?", filter.before.into()),
        ]);
        values.push(filter.limit.into());
        self.read(|session| session.tasks_where(&format!("true{tests} order by t.id desc limit ?"), &values))
    }
}

impl Session<'_> {
    fn task(&mut self, id: i64) -> Result<Task> {
        let unknown = || Fault::definition(format!("there is no task {id}")).hint("`dayend tasks` lists them");
        self.tasks_where("t.id = ?", params![id])?.pop().ok_or_else(unknown)
    }

    fn tasks_where(&mut self, condition: &str, values: &[Param]) -> Result<Vec<Task>> {
        let select = format!(
            "select t.id, t.run_id, r.job, case t.part when 0 then t.step else t.step || '[' || t.part || ']' end,
               r.business_key, r.state, t.state, t.question, t.assignee, t.opened_at, t.due_at, t.is_overdue, t.answers,
               t.remark, t.closed_by, t.closed_at
             from dayend_tasks t join dayend_runs r on r.id = t.run_id where {condition}"
        );
        self.query_as(&select, values, |row| {
            let task = Task {
                id: row.take()?,
                run: row.take()?,
                job: row.take()?,
                step: row.take()?,
                key: row.take()?,
                run_state: row.take()?,
                state: row.take()?,
                question: row.take_json()?,
                assignee: row.take()?,
                opened_at: take_instant(row)?,
                due_at: take_time(row)?,
                escalated: row.take()?,
                answers: row.take_json::<Option<_>>()?.unwrap_or_default(),
                comment: row.take()?,
                closed_by: row.take()?,
                closed_at: take_time(row)?,
            };
            Ok(Task { escalated: task.escalated && task.question.escalates_to.is_some(), ..task })
        })
    }

    /// `action` is as "claim". The detail always starts with the task's number, by which its history is found.
    fn audit_task(&mut self, task: &Task, actor: &str, action: &str, detail: &str) -> Result<()> {
        self.audit(actor, &format!("task-{action}"), Some(task.run), format!("task {}: {detail}", task.id).trim_end())
    }

    fn close_task(&mut self, task: &Task, state: TaskState, actor: &str, remark: Option<&str>) -> Result<()> {
        let close = "update dayend_tasks set state = ?, closed_by = ?, remark = ?, closed_at = ? where id = ?";
        let (now, remark) = (self.now_ms(), remark.map(storable));
        self.execute(close, params![state.word(), actor, remark.as_deref(), now, task.id]).map(drop)
    }

    fn set_assignee(&mut self, task: &Task, name: Option<&str>) -> Result<Task> {
        self.execute("update dayend_tasks set assignee = ? where id = ?", params![name, task.id])?;
        let task = Task { assignee: name.map(str::to_owned), ..task.clone() };
        let say = "update dayend_steps set message = ? where state = 'waiting'
                   and (run_id, name, part) in (select run_id, step, part from dayend_tasks where id = ?)";
        self.execute(say, params![&storable(&task.wait_message()), task.id]).map(|_| task)
    }
}
