//! Who may answer a task: those to whom it is offered, less those who are behind its run.

use std::collections::{BTreeMap, BTreeSet};

use dayend_port::params;
use dayend_record::Result;

use super::Task;
use crate::session::Session;
use crate::{Access, Role, Store};

/// On a message that a `publish` step has sent: the number of its run.
pub const RUN_HEADER: &str = "dayend_run";

/// A user, a token, or whoever has opened the store.
#[derive(Clone, Copy, Debug)]
pub struct Person<'p> {
    pub name: &'p str,
    pub access: &'p Access,
}

/// In lower case, since a name may come from a provider or a machine that spells it otherwise.
pub(super) type Names = BTreeSet<String>;

impl Store {
    /// The users to whom it could be given.
    pub fn candidates_for(&self, task: &Task) -> Result<Vec<String>> {
        self.read(|session| session.members_for(task))
    }
}

impl Session<'_> {
    /// For someone who has caused a run without being the actor of an attempt.
    pub fn note_starter(&mut self, run: i64, name: &str) -> Result<()> {
        let name = crate::journal::storable(name);
        self.execute("insert into dayend_starters values (?, ?) on conflict do nothing", params![run, &name]).map(drop)
    }

    /// Whoever is behind `cause` is behind `run` from now on.
    pub fn note_starters_of(&mut self, cause: i64, run: i64) -> Result<()> {
        self.starters(cause)?.iter().try_for_each(|name| self.note_starter(run, name))
    }

    /// Whoever is behind a run that published the message, or one that it was made from, is behind `run` too.
    pub(crate) fn note_publishers_of(&mut self, message: i64, run: i64) -> Result<()> {
        let select = "with recursive line (parent, sender, headers) as (
                        select parent, sender, headers from dayend_messages where id = ?
                        union select m.parent, m.sender, m.headers from line join dayend_messages m on m.id = line.parent)
                      select sender, headers from line where headers is not null";
        let line: Vec<(String, BTreeMap<String, String>)> =
            self.query_as(select, params![message], |row| Ok((row.take()?, row.take_json()?)))?;
        for (sender, headers) in line {
            // Anyone can send the header, but only a step sends under its job's name.
            if let Some(cause) = headers.get(RUN_HEADER).and_then(|number| number.parse::<i64>().ok())
                && self.exists("dayend_runs where id = ? and job = ?", params![cause, &sender])?
            {
                self.note_starters_of(cause, run)?;
            }
        }
        Ok(())
    }

    /// Whoever began an attempt of the run, of a run that it is a step of, or of one that submitted it.
    pub(super) fn starters(&mut self, run: i64) -> Result<Vec<String>> {
        let select = "with recursive kin (id) as (
                        select id from dayend_runs where id = ?
                        union select above.id from kin join dayend_runs r on r.id = kin.id
                          join dayend_runs above on above.id in (r.parent, r.submitted_by))
                      select actor from dayend_attempts where run_id in (select id from kin)
                      union select name from dayend_starters where run_id in (select id from kin)";
        self.query_as(select, params![run], |row| row.take())
    }

    /// A token stands for whoever made it, who has seen its secret.
    fn with_makers(&mut self, mut pending: Vec<String>) -> Result<Names> {
        let mut seen = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if seen.insert(name.clone()) {
                let select = "select maker from dayend_token_makers where token = ?";
                pending.extend(self.query_as(select, params![&name], |row| row.take::<String>())?);
            }
        }
        Ok(seen.iter().map(|name| name.to_lowercase()).collect())
    }

    pub(super) fn barred_from(&mut self, task: &Task) -> Result<Names> {
        let starters = if task.question.self_approval { Vec::new() } else { self.starters(task.run)? };
        self.with_makers(starters)
    }

    /// Why the person may never answer the task, whoever has it now. An admin may stand in for any member.
    pub(super) fn objection(&mut self, task: &Task, person: Person, barred: &Names) -> Result<Option<String>> {
        let Person { name, access } = person;
        if !access.covers_job(&task.job) {
            return Ok(Some(format!("{name} may not see the job {}", task.job)));
        }
        if !task.is_offered_to(access) && access.role != Role::Admin {
            return Ok(Some(format!("task {} is for {}, and not for {name}", task.id, task.audience_names())));
        }
        Ok(self.with_makers(vec![name.to_owned()])?.intersection(barred).next().map(|starter| {
            let through =
                if *starter == name.to_lowercase() { String::new() } else { format!(", for whom {name} acts,") };
            format!("nobody answers for their own run, and {starter}{through} is behind run {}", task.run)
        }))
    }

    /// By name.
    pub(super) fn members_for(&mut self, task: &Task) -> Result<Vec<String>> {
        let (barred, mut members) = (self.barred_from(task)?, Vec::new());
        for (user, _) in self.users_where("true order by name", &[])? {
            let person = Person { name: &user.name, access: &user.access };
            if task.is_offered_to(&user.access) && self.objection(task, person, &barred)?.is_none() {
                members.push(user.name);
            }
        }
        Ok(members)
    }

    /// Of those with equally few open tasks, the first by name.
    pub(super) fn least_loaded(&mut self, members: Vec<String>) -> Result<Option<String>> {
        let select =
            "select assignee, count(*) from dayend_tasks where state = 'open' and assignee is not null group by 1";
        let loads: Vec<(String, i64)> = self.query_as(select, &[], |row| Ok((row.take()?, row.take()?)))?;
        let load_of = |name: &String| loads.iter().find(|(it, _)| it == name).map_or(0, |(_, load)| *load);
        Ok(members.into_iter().min_by_key(load_of))
    }

    /// Offers again the open tasks that a user has and, with this access or with none, can no longer answer.
    pub(crate) fn release_tasks_of(&mut self, name: &str, access: Option<&Access>, actor: &str) -> Result<()> {
        for task in self.tasks_where("t.state = 'open' and t.assignee = ?", params![name])? {
            let why = match access {
                Some(access) => self.objection(&task, Person { name, access }, &Names::new())?,
                None => Some(format!("{name} is no longer a user")),
            };
            if let Some(why) = why {
                self.set_assignee(&task, None)?;
                self.audit_task(&task, actor, "release", &why)?;
            }
        }
        Ok(())
    }
}
