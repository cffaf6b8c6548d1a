//! Why a run is not moving: which job, file, resource, window, worker or person it waits for.

use dayend_project::Job;
use dayend_record::Result;
use dayend_store::{Node, Run, RunFilter, RunState, Step, StepState, Store, WaitKind, Waiting};

const HOLDERS_NAMED: usize = 5;
const MOST_RUNS_FOLLOWED: usize = 50;

fn waiting(kind: WaitKind, on: &str, message: impl Into<String>) -> Option<Waiting> {
    Some(Waiting { kind, on: on.to_owned(), message: message.into() })
}

/// `steps` include the items that are under way.
pub(super) fn reason(
    store: &Store,
    run: &Run,
    job: Option<&Job>,
    steps: &[Step],
    nodes: &[Node],
) -> Result<Option<Waiting>> {
    let nodes: Vec<&Node> = nodes.iter().filter(|node| !node.is_lost(store.is_shared())).collect();
    let in_doubt = steps.iter().find(|step| step.state == StepState::InDoubt);
    Ok(match (run.state, &run.waiting) {
        (RunState::Queued, _) if run.served && !nodes.iter().any(|node| node.serves) => {
            waiting(WaitKind::Worker, "", "no server is running; `dayend serve` starts one")
        }
        (RunState::Queued, Some(stored)) if run.line.is_some() && stored.kind == WaitKind::Job => {
            Some(with_first_in_line(store, run, stored)?)
        }
        (RunState::Queued, Some(stored)) => Some(with_holders(store, stored)?),
        (RunState::Queued, None) if run.served => waiting(WaitKind::Worker, "", "every worker is busy"),
        (RunState::Running, stored) => {
            if let Some(deadlock) = deadlock_below(store, steps)? {
                return Ok(Some(deadlock));
            }
            let is_working = steps.iter().any(|step| step.state == StepState::Running);
            let of_step = |step: &Step| of_step(run, job.and_then(|job| job.steps.get(&step.name)), step, &nodes);
            let held = || waiting(WaitKind::Person, "", format!("it is held; `dayend release {}` lets it go", run.id));
            let is_held = run.held || steps.iter().any(|step| step.held && !step.state.is_through());
            if is_held { held() } else { steps.iter().find_map(of_step).or(stored.clone().filter(|_| !is_working)) }
        }
        (state, _) => in_doubt.filter(|_| state.can_resume()).and_then(|step| {
            waiting(WaitKind::Person, &step.name, format!("someone must say whether {} did its work", step.label()))
        }),
    })
}

/// Of a run that one of the steps waits for, or one that this waits for in turn.
fn deadlock_below(store: &Store, steps: &[Step]) -> Result<Option<Waiting>> {
    let awaited = |steps: &[Step]| {
        Vec::from_iter(steps.iter().filter(|it| it.state == StepState::Waiting).filter_map(|it| it.awaits))
    };
    let mut pending = awaited(steps);
    for _ in 0..MOST_RUNS_FOLLOWED {
        let Some(child) = pending.pop().map(|run| store.run(run)).transpose()? else { break };
        if let Some(stored) = child.waiting.filter(|it| it.kind == WaitKind::Deadlock) {
            let message = format!("run {} of {} is in {}", child.id, child.job, stored.message);
            return Ok(Some(Waiting { message, ..stored }));
        }
        pending.extend(awaited(&store.steps(child.id)?));
    }
    Ok(None)
}

fn of_step(run: &Run, defined: Option<&dayend_project::Step>, step: &Step, nodes: &[&Node]) -> Option<Waiting> {
    let (label, labels) = (step.label(), step.labels.join(", "));
    let said = |text: &str| format!("{label}: {}", text.lines().next().unwrap_or_default());
    match (step.state, step.message.as_deref()) {
        (StepState::Ready, _) if run.served && !nodes.iter().any(|node| node.fits(&step.labels)) => {
            let which = if labels.is_empty() { String::new() } else { format!(" that has the labels {labels}") };
            waiting(WaitKind::Worker, &labels, said(&format!("no worker{which} is taking work")))
        }
        (StepState::Ready, _) if run.served && step.node.is_none() => {
            waiting(WaitKind::Worker, &labels, said("every worker that could take it is busy"))
        }
        (StepState::Running, Some(message)) => waiting(WaitKind::Worker, "kubernetes", said(message)),
        (StepState::Waiting, Some(message)) if defined?.task.is_some() => {
            waiting(WaitKind::Person, &step.name, said(message))
        }
        (StepState::Waiting, Some(message)) if message.starts_with("waiting for run ") && defined?.job.is_some() => {
            waiting(WaitKind::Job, defined?.job.as_deref()?, said(message))
        }
        (StepState::Waiting, Some(message)) if step.wake.is_some() => {
            match (defined?.wait.is_some(), message.strip_prefix("waiting for ")) {
                (true, Some(file)) => waiting(WaitKind::File, file, said(message)),
                (true, None) => waiting(WaitKind::Time, &step.wake?.to_string(), said(message)),
                (false, _) => waiting(
                    WaitKind::Time,
                    &step.wake?.to_string(),
                    said(&format!("a retry comes at {:.0}", step.wake?)),
                ),
            }
        }
        _ => None,
    }
}

/// However long the line, this names the run that a person must see to.
fn with_first_in_line(store: &Store, run: &Run, stored: &Waiting) -> Result<Waiting> {
    let Some(Run { id, state, .. }) = store.first_ahead_in_line(run)?.filter(|first| first.state.can_resume()) else {
        return Ok(stored.clone());
    };
    let message = format!(
        "run {id}, whose message has the same key, goes first and is {}; `dayend resume {id}` or `dayend abandon {id}` \
         lets the key go on, and `dayend release {} --now` starts this run out of turn",
        state.word(),
        run.id
    );
    Ok(Waiting { message, ..stored.clone() })
}

fn with_holders(store: &Store, stored: &Waiting) -> Result<Waiting> {
    let holds = |run: &&Run| match stored.kind {
        WaitKind::Resource => run.holds.resources.contains_key(&stored.on),
        WaitKind::Queue => run.holds.queue.as_ref() == Some(&stored.on),
        WaitKind::Limit => run.job == stored.on || run.actor == stored.on,
        _ => false,
    };
    let running = store.runs(&RunFilter { state: Some(RunState::Running), ..RunFilter::default() })?;
    let holders: Vec<String> =
        running.iter().filter(holds).take(HOLDERS_NAMED).map(|run| format!("run {}", run.id)).collect();
    let by = if holders.is_empty() { String::new() } else { format!("; running now: {}", holders.join(", ")) };
    Ok(Waiting { message: format!("{}{by}", stored.message), ..stored.clone() })
}
