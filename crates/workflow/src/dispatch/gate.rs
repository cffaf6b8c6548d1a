//! Which queued runs may start.

use std::collections::{BTreeSet, HashMap, HashSet};

use dayend_record::Result;
use dayend_store::{Run, RunState};
use jiff::SignedDuration;

use super::Pass;
use super::conditions::{Verdict, Watched};
use super::deadlock::{self, Claimant};
use super::needs::{Counter, InUse, Need, needs_of};

/// After this long, a run that needs several things keeps those that are free from later runs too.
const PATIENCE: SignedDuration = SignedDuration::from_mins(30);
/// A process that dies says nothing, so what it holds is looked at this often.
const OWNER_POLL: SignedDuration = SignedDuration::from_secs(1);

struct Terms {
    verdict: Verdict,
    needs: Vec<Need>,
}

/// A copy of the live runs, kept up by the store's revisions.
#[derive(Default)]
pub(super) struct Gate {
    /// The store's revision and the project's version that it is up to.
    seen: Option<(i64, i64)>,
    running: HashMap<i64, Run>,
    queued: HashMap<i64, Run>,
    order: BTreeSet<(i64, i64)>,
    /// The queued runs that are in a line, by that line.
    lines: BTreeSet<(String, i64)>,
    terms: HashMap<i64, Terms>,
}

impl Terms {
    fn is_in_line(&self) -> bool {
        self.verdict.waiting.is_none() && self.needs.iter().any(|need| matches!(need.counter, Counter::Slots(_)))
    }
}

impl Gate {
    /// Starts those that may, best first, and notes why the others wait. `room` is how many the workers could take.
    pub fn admit(&mut self, pass: &mut Pass, mut room: usize) -> Result<usize> {
        self.refresh(pass)?;
        if self.queued.is_empty() {
            return Ok(0);
        }
        let mut used = InUse::by(self.running.values(), &self.running);
        self.judge_new(pass)?;
        // Whatever their priorities, a job's slots go oldest first.
        let mut first_in_line: HashMap<&str, (Option<jiff::Timestamp>, i64)> = HashMap::new();
        for run in self.queued.values().filter(|run| self.terms.get(&run.id).is_some_and(Terms::is_in_line)) {
            let first = first_in_line.entry(&run.job).or_insert((run.slot, run.id));
            *first = (run.slot, run.id).min(*first);
        }
        let (mut kept, mut started, mut children) = (HashSet::<Counter>::new(), Vec::new(), Vec::new());
        for &(_, id) in &self.order {
            let (run, Some(terms)) = (&self.queued[&id], self.terms.get(&id)) else { continue };
            let has_room = room > 0 || run.parent.is_some() || !run.served;
            let is_short = |need: &&Need| match &need.counter {
                Counter::Slots(job) if first_in_line.get(job.as_str()).is_some_and(|first| first.1 != id) => true,
                _ if used.is_lent(need, run, &self.running) => false,
                // What is kept for a run that waits for the parent must not be kept from the child.
                counter if run.parent.is_none() && kept.contains(counter) => true,
                _ => used.is_short_of(need),
            };
            // What lets a run start must be true now, not just when it was last looked at.
            if has_room && terms.verdict.waiting.is_none() && !terms.needs.iter().any(|need| is_short(&need)) {
                let Some(terms) = pass.terms_of(run, self.queued_ahead_of(run), &self.running)? else { continue };
                self.terms.insert(id, terms);
            }
            let terms = &self.terms[&id];
            pass.look_by(terms.verdict.until);
            if let Some(waiting) = &terms.verdict.waiting {
                pass.note(run, Some(waiting))?;
            } else if let Some(short) = terms.needs.iter().find(is_short) {
                if run.parent.is_some() {
                    children.push((id, short.clone()));
                } else if run.waiting.as_ref().is_none_or(|it| (it.kind, it.on.as_str()) != short.reason()) {
                    pass.note(run, Some(&short.waiting()))?;
                }
                // Or a run that needs two would wait for ever behind those that need one.
                let is_shared = matches!(short.counter, Counter::Queue(_) | Counter::Resource(_));
                let keeps_all = is_shared && pass.now.duration_since(run.queued) > PATIENCE;
                for need in terms.needs.iter().filter(|it| keeps_all || it.counter == short.counter) {
                    let is_kept = matches!(need.counter, Counter::Slots(_)) || kept.contains(&need.counter);
                    if !is_kept && terms.needs.iter().all(|it| it.units <= it.most) {
                        kept.insert(need.counter.clone());
                    }
                }
            } else if has_room {
                started.push(id);
                let run = pass.start(run, &terms.needs)?;
                used.add(&run, &self.running);
                room = room.saturating_sub(1);
                self.running.insert(id, run);
            } else {
                pass.note(run, None)?;
            }
        }
        self.note_children(pass, &children)?;
        if self.running.values().any(|run| run.owner.is_some()) && self.queued.len() > started.len() {
            pass.look_by(pass.now.checked_add(OWNER_POLL).ok());
        }
        started.iter().for_each(|id| self.dequeue(*id));
        Ok(started.len())
    }

    /// For `job` steps' runs that are short of something: says what, and whether it can ever come free.
    fn note_children(&self, pass: &mut Pass, children: &[(i64, Need)]) -> Result<()> {
        if children.is_empty() {
            return Ok(());
        }
        let own = children.iter().map(|(id, _)| Claimant { run: &self.queued[id], needs: Some(&self.terms[id].needs) });
        let of_others = self.queued.values().filter(|run| run.parent.is_some() && !self.terms.contains_key(&run.id));
        let stuck =
            deadlock::find(own.chain(of_others.map(|run| Claimant { run, needs: None })).collect(), &self.running);
        for (id, short) in children {
            let run = &self.queued[id];
            match stuck.get(id) {
                Some(waiting) => pass.note_deadlock(run, waiting)?,
                None if run.waiting.as_ref().is_some_and(|it| (it.kind, it.on.as_str()) == short.reason()) => {}
                None => pass.note(run, Some(&short.waiting()))?,
            }
        }
        Ok(())
    }

    /// Those that are this node's to start, and that it has not judged yet or must judge again by now.
    fn judge_new(&mut self, pass: &mut Pass) -> Result<()> {
        for run in self.queued.values() {
            let is_due = |terms: &Terms| terms.verdict.until.is_some_and(|time| time <= pass.now);
            if self.terms.get(&run.id).is_none_or(is_due)
                && if pass.node.is_some() { run.served } else { pass.library.own(run).is_some() }
            {
                self.terms.remove(&run.id);
                let terms = pass.terms_of(run, self.queued_ahead_of(run), &self.running)?;
                self.terms.extend(terms.map(|terms| (run.id, terms)));
            }
        }
        Ok(())
    }

    /// The nearest in its line. Waiting for that one asks nothing of the store, and each end wakes only one run.
    fn queued_ahead_of(&self, run: &Run) -> Option<&Run> {
        let line = run.line.as_ref()?;
        let (_, id) = self.lines.range((line.clone(), 0)..(line.clone(), run.id)).next_back()?;
        self.queued.get(id)
    }

    fn dequeue(&mut self, id: i64) {
        if let Some(run) = self.queued.remove(&id) {
            self.order.remove(&(run.rank(), id));
            if let Some(line) = run.line {
                self.lines.remove(&(line, id));
            }
        }
        self.terms.remove(&id);
    }

    fn refresh(&mut self, pass: &mut Pass) -> Result<()> {
        let version = pass.catalog.map_or(0, |catalog| catalog.version);
        let mut changed = match self.seen {
            Some((revision, _)) => pass.store.runs_since(revision)?,
            None => pass.store.live_runs()?,
        };
        if self.seen.is_some_and(|(_, seen)| seen != version) {
            self.terms.clear();
        }
        // What this very pass changes is read again by the next, since more may follow.
        self.seen = Some((pass.store.revision_before(), version));
        if !self.queued.is_empty() {
            for owned in self.running.values().filter(|run| run.owner.is_some()) {
                changed.extend(Some(pass.store.run(owned.id)?).filter(|run| run.state == RunState::Interrupted));
            }
        }
        let mut touched = HashSet::new();
        for run in changed {
            if self.queued.get(&run.id).or(self.running.get(&run.id)) == Some(&run) {
                continue;
            }
            self.dequeue(run.id);
            self.running.remove(&run.id);
            touched.extend([Watched::Run(run.id), Watched::Day(run.job.clone(), run.business_date)]);
            if run.state == RunState::Queued {
                self.order.insert((run.rank(), run.id));
                self.lines.extend(run.line.clone().map(|line| (line, run.id)));
                self.queued.insert(run.id, run);
            } else if run.state == RunState::Running {
                self.running.insert(run.id, run);
            }
        }
        if !touched.is_empty() {
            self.terms.retain(|_, terms| !terms.verdict.watches.as_ref().is_some_and(|it| touched.contains(it)));
        }
        Ok(())
    }
}

impl Pass<'_, '_> {
    /// By the job as it is defined now. `None` if its definition is of no use, which has ended the run.
    fn terms_of(
        &mut self,
        run: &Run,
        queued_ahead: Option<&Run>,
        running: &HashMap<i64, Run>,
    ) -> Result<Option<Terms>> {
        let listed = self.catalog.and_then(|it| Some((&it.timetable.jobs.get(&run.job)?.policy, &it.project.settings)));
        let own;
        let (policy, settings) = match listed {
            Some(listed) => listed,
            None => {
                own = match self.job_of(run)? {
                    Ok(job) => job,
                    Err(fault) => return self.give_up(run, &fault).map(|()| None),
                };
                (&own.definition.job.policy, &own.definition.settings)
            }
        };
        let verdict = self.judge(run, queued_ahead, policy)?;
        Ok(Some(Terms { verdict, needs: needs_of(run, policy, settings, running) }))
    }
}
