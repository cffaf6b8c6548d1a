//! A run's log, sent as it is written.

use std::io::Write;
use std::time::{Duration, Instant};

use dayend_app::operations::{ReadLog, ShowRun};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::call::Call;
use crate::refusal::Refusal;

/// Follow a run's log as server-sent events: a `line` for each, and `end` when the run is over.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FollowLog {
    run: i64,
    step: Option<String>,
    /// The id of the last line that has been read. The header Last-Event-ID says the same.
    after: Option<i64>,
}

pub fn follow_log(call: &Call, out: &mut dyn Write) -> Result<(), Refusal> {
    const POLL: Duration = Duration::from_millis(200);
    /// So that a proxy keeps the connection, and a reader that has gone is noticed.
    const SIGN_OF_LIFE: Duration = Duration::from_secs(5);
    let (FollowLog { run, step, after }, app) = (call.read()?, call.app()?);
    let mut after = call.headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok()).or(after);
    let mut written: Option<Instant> = None;
    loop {
        let page = app.ask(ReadLog { run, step: step.clone(), after })?;
        for line in &page.items {
            write!(out, "event: line\nid: {}\ndata: {}\n\n", line.id, json!(line))?;
        }
        if !page.more && !page.live {
            let view = app.ask(ShowRun { run })?;
            return Ok(write!(
                out,
                "event: end\ndata: {}\n\n",
                json!({"state": view.state, "exit_code": view.exit_code})
            )?);
        }
        if written.is_none_or(|written| written.elapsed() > SIGN_OF_LIFE) {
            // A token that is revoked meanwhile ends the stream.
            call.server.identify(&call.headers, call.peer)?;
            out.write_all(b":\n\n")?;
            written = Some(Instant::now());
        }
        out.flush()?;
        after = Some(page.after);
        std::thread::sleep(if page.more { Duration::ZERO } else { POLL });
    }
}
