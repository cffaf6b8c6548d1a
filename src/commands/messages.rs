//! Publishing, and looking after routes and their messages.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use dayend_app::operations::*;
use dayend_app::{App, Body, CaptureAct, Error, LogLevel, MOST_BODY_BYTES, line_as_body};
use dayend_record::{Fault, Result, thousands};
use serde_json::json;

use crate::arguments::messages::{Capture, Chosen, Envelope, Messages, Publish, Routes, Which, Xref};
use crate::desk::Desk;
use crate::exit;
use crate::out::Out;
use crate::render::{self, counted};

const BATCH_MESSAGES: usize = 1000;
const BATCH_BYTES: usize = 2 << 20;
/// Enough to see that a line or a file is too long.
const MOST_READ: u64 = MOST_BODY_BYTES as u64 + 3;

fn open(file: Option<PathBuf>) -> Result<Box<dyn BufRead>> {
    let Some(path) = file.filter(|path| path.as_os_str() != "-") else { return Ok(Box::new(io::stdin().lock())) };
    let file =
        File::open(&path).map_err(|error| Fault::definition(format!("cannot read {}: {error}", path.display())))?;
    Ok(Box::new(BufReader::new(file)))
}

fn read_body(file: Option<PathBuf>) -> Result<Body> {
    let mut bytes = Vec::new();
    open(file)?.take(MOST_READ).read_to_end(&mut bytes)?;
    Ok(Body::of(bytes))
}

pub fn publish(
    desk: &Desk,
    Publish { topic, file, envelope, id, lines }: Publish,
    out: &mut Out,
) -> Result<i64, Error> {
    let message = |Body { body, body_base64 }, id| {
        let (key, headers) = (envelope.key.clone(), envelope.headers.iter().cloned().collect());
        NewMessage { id, key, headers, body, body_base64, ..NewMessage::default() }
    };
    let send = |messages| desk.ask(PublishBatch { topic: topic.clone(), messages });
    if !lines {
        let text = |it: &Stored| format!("message {}{}", it.id, if it.duplicate { " had that id already" } else { "" });
        return Ok(out.either(&send(vec![message(read_body(file)?, id)])?[0], text).map(|()| 0)?);
    }
    let (mut input, mut batch, mut bytes, mut counts) = (open(file)?, Vec::new(), 0, [0, 0]);
    for number in 1.. {
        let mut line = Vec::new();
        let is_over = input.by_ref().take(MOST_READ).read_until(b'\n', &mut line)? == 0;
        bytes += line.len();
        let id = id.as_ref().map(|id| format!("{id}/{number}"));
        batch.extend(line_as_body(&line, number).map(|body| message(Body::of(body.to_vec()), id)));
        if is_over || batch.len() == BATCH_MESSAGES || bytes >= BATCH_BYTES {
            let so_far = format!(
                "{} went before this; with --id, the command can be repeated",
                counted(counts[0] + counts[1], "message")
            );
            let tell = |_: &Error| desk.app.reporter.line("", LogLevel::Info, &so_far);
            send(std::mem::take(&mut batch))
                .inspect_err(tell)?
                .iter()
                .for_each(|it| counts[usize::from(it.duplicate)] += 1);
            bytes = 0;
        }
        if is_over {
            break;
        }
    }
    let repeats =
        if counts[1] > 0 { format!("; {} had been before", thousands(counts[1] as u64)) } else { String::new() };
    let summary = json!({"published": counts[0], "duplicates": counts[1]});
    Ok(out.either(&summary, |_| format!("published {}{repeats}", counted(counts[0], "message"))).map(|()| 0)?)
}

fn selection(Chosen { ids, all, which, note }: Chosen) -> (Selection, Option<String>) {
    let Which { state, route, cause, key, topic } = which;
    (Selection { ids, all, state, route, cause, key, topic }, note)
}

pub fn messages(desk: &Desk, command: Option<Messages>, out: &mut Out) -> Result<i64, Error> {
    let (mended, what) = match command.unwrap_or(Messages::List { which: Which::default(), limit: None }) {
        Messages::List { which: Which { state, route, cause, key, topic }, limit } => {
            let asked = ListMessages { state, route, cause, key, topic, limit: None, cursor: None };
            return desk.list(
                limit,
                out,
                |limit, cursor| ListMessages { limit, cursor, ..asked.clone() },
                render::messages,
            );
        }
        Messages::Causes => return Ok(out.list(&desk.ask(ListCauses {})?, render::causes)?),
        Messages::Show { id, body, original, route } => {
            let view = desk.ask(ShowMessage { message: id, route })?;
            if body || original {
                out.write_all(&view.original.filter(|_| original).unwrap_or(view.body).into_bytes()?)?;
            } else {
                out.either(&view, render::message)?;
            }
            return Ok(0);
        }
        Messages::Edit { chosen, file, replace, resume } => {
            let Body { body, body_base64 } = file.map(|file| read_body(Some(file))).transpose()?.unwrap_or_default();
            let ((which, note), replace) = (selection(chosen), replace.map(|it| (it[0].clone(), it[1].clone())));
            let what = if resume { "edited and resumed" } else { "edited" };
            (desk.ask(EditMessages { which, body, body_base64, replace, resume, note })?, what)
        }
        Messages::Suspend { ids, route, note } => (desk.ask(SuspendMessages { ids, route, note })?, "suspended"),
        Messages::Resume(chosen) => {
            let (which, note) = selection(chosen);
            (desk.ask(ResumeMessages { which, note })?, "resumed")
        }
        Messages::Discard(chosen) => {
            let (which, note) = selection(chosen);
            (desk.ask(DiscardMessages { which, note })?, "discarded")
        }
    };
    for id in &mended.delivered {
        desk.app.reporter.line(
            "",
            LogLevel::Warning,
            &format!("message {id} had been delivered after all, and is left as it was"),
        );
    }
    out.either(&mended, |mended| format!("{what} {}", counted(mended.count, "message")))?;
    Ok(if mended.delivered.is_empty() { 0 } else { exit::WARNING })
}

pub fn routes(desk: &Desk, command: Option<Routes>, out: &mut Out) -> Result<i64, Error> {
    let done = match command.unwrap_or(Routes::List) {
        Routes::List => return Ok(out.list(&desk.ask(ListRoutes {})?, render::routes)?),
        Routes::Try { name, file, envelope: Envelope { key, headers }, topic, sender } => {
            let (Body { body, body_base64 }, headers) = (read_body(file)?, headers.into_iter().collect());
            let trials = desk.ask(TryRoute { name, body, body_base64, topic, key, sender, headers })?;
            out.list(&trials, render::trials)?;
            return Ok(if trials.iter().any(|trial| trial.reason.is_some()) { exit::WARNING } else { 0 });
        }
        Routes::Pause { name } => desk.ask(SetRoutePaused { name, paused: true })?,
        Routes::Unpause { name } => desk.ask(SetRoutePaused { name, paused: false })?,
        Routes::Replay { name, since } => desk.ask(Replay { name, since })?,
        Routes::Remove { name, discard } => desk.ask(Unsubscribe { name, discard })?,
    };
    Ok(out.done(&done)?)
}

pub fn xref(desk: &Desk, command: Xref, out: &mut Out) -> Result<i64, Error> {
    Ok(match command {
        Xref::Set { map, pairs } => out.done(&desk.ask(SetXrefs { map, pairs: pairs.into_iter().collect() })?)?,
        Xref::Get { map, key } => {
            out.either(&desk.ask(ShowXref { map, key })?, |it| render::printable(&it.value)).map(|()| 0)?
        }
    })
}

pub fn capture(app: &App, command: Capture, out: &mut Out) -> Result<i64, Error> {
    let (route, act, then) = match command {
        Capture::Print { route } => {
            let script = app.capture(&route, CaptureAct::Print)?.concat();
            return Ok(out.either(&json!({"sql": script}), |_| script.trim_end().to_owned()).map(|()| 0)?);
        }
        Capture::Install { route } => (route, CaptureAct::Install, "installed"),
        Capture::Verify { route } => (route, CaptureAct::Verify, "as the route describes them"),
        Capture::Remove { route, discard } => (route, CaptureAct::Remove { discard }, "removed"),
    };
    let faults = app.capture(&route, act)?;
    out.either(&json!({"faults": faults}), |_| match &faults[..] {
        [] => format!("the outbox and triggers of {route} are {then}"),
        faults => render::printable(&faults.join("\n")),
    })?;
    Ok(if faults.is_empty() { 0 } else { exit::FAILED })
}
