//! From a request to its handler, and from the handler's reply to a page or a redirect.

use std::io::Write;

use axum::http::{Method, StatusCode, header};
use dayend_command::escape_for_url;
use percent_encoding::percent_decode_str;

use super::frame::{self, Answer, Page, Reply, Section};
use super::session;
use super::visit::Visit;
use crate::call::Call;
use crate::refusal::Refusal;

/// Carries a form's outcome to the page that follows it.
const NOTE: &str = "dayend_note";
const MOST_NOTE_CHARACTERS: usize = 300;

pub type Handler = fn(&Visit) -> Answer;

pub fn redirect(call: &Call, url: &str) {
    call.head.borrow_mut().0 = StatusCode::SEE_OTHER;
    call.set_header(header::LOCATION, url);
}

pub fn serve(call: &Call, out: &mut dyn Write, handler: Handler, again: Option<Handler>) -> Result<(), Refusal> {
    let mut visit = Visit::of(call)?;
    let answer = handler(&visit).or_else(|Refusal(status, problem)| {
        call.head.borrow_mut().0 = status;
        visit.refused = Some(problem.clone());
        let form = again.filter(|_| status.is_client_error()).and_then(|again| again(&visit).ok());
        form.ok_or(Refusal(status, problem))
    });
    let page = match answer {
        Ok(Reply::Page(page)) => page,
        Ok(Reply::Redirect(url, note)) => {
            if let Some(note) = note {
                session::set_cookie(
                    call,
                    NOTE,
                    &escape_for_url(&note.chars().take(MOST_NOTE_CHARACTERS).collect::<String>()),
                    60,
                );
            }
            redirect(call, &url);
            return Ok(());
        }
        Err(refusal) if refusal.0.is_server_error() => return Err(refusal),
        Err(refusal) => {
            visit.refused = None;
            Page::new(Section::None, frame::title_of(&refusal), frame::explain(&refusal))
        }
    };
    // A page that only refreshes itself leaves the note for the one that it was meant for.
    let is_shown = call.method == Method::GET && !call.headers.contains_key("x-refresh");
    let note = session::cookie(&call.headers, NOTE).filter(|_| is_shown);
    note.inspect(|_| session::set_cookie(call, NOTE, "", 0));
    let note = note.map(|note| percent_decode_str(note).decode_utf8_lossy());
    Ok(out.write_all(frame::whole(&visit, &page, note.as_deref()).0.as_bytes())?)
}
