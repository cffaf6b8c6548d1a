//! A `publish` step, and a `wait` for a message.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::Duration;

use dayend_http::Json;
use dayend_port::TopicPattern;
use dayend_project::{Publish, Wait};
use dayend_record::{Fault, Result, thousands};
use dayend_store::messages::{Content, MOST_BODY_BYTES, Posting, json_field};
use dayend_store::{Ending, LogLevel, RUN_HEADER, StepState};
use jiff::Timestamp;

use super::{Execution, succeeded};

const BATCH_MESSAGES: usize = 1000;
const BATCH_BYTES: usize = 4 << 20;
const FULL_WAIT: Duration = Duration::from_millis(250);
const MOST_OUTPUT_BYTES: usize = 64 << 10;

/// One byte more than a message may have is enough to refuse it.
fn each_body(path: &Path, by_line: bool, mut visit: impl FnMut(usize, Vec<u8>) -> Result<()>) -> Result<()> {
    let in_file = |error| Fault::from(error).context(path.display());
    let mut file = BufReader::new(File::open(path).map_err(in_file)?);
    for number in 1.. {
        let (mut part, mut body) = (file.by_ref().take(MOST_BODY_BYTES as u64 + 3), Vec::new());
        if !by_line {
            return part.read_to_end(&mut body).map_err(in_file).and_then(|_| visit(number, body));
        }
        if part.read_until(b'\n', &mut body).map_err(in_file)? == 0 {
            break;
        }
        dayend_store::messages::line_as_body(&body, number).map_or(Ok(()), |line| visit(number, line.to_vec()))?;
    }
    Ok(())
}

impl Execution<'_> {
    pub(super) fn publish(&self, step: &Publish) -> Result<Ending> {
        let render =
            |text: &String| self.with_context(|context| context.render(text)).map_err(|it| it.under(&["publish"]));
        let headers = step.headers.iter().map(|(name, text)| Ok((name.clone(), render(text)?)));
        let headers = headers.chain([Ok((RUN_HEADER.to_owned(), self.run.id.to_string()))]);
        let content = Content {
            topic: render(&step.topic)?,
            key: step.key.as_ref().map(render).transpose()?,
            sender: self.run.job.clone(),
            headers: headers.collect::<Result<BTreeMap<_, _>>>()?,
            ..Content::default()
        };
        let path = step.file.as_ref().or(step.lines.as_ref());
        let path = path.map(|path| self.with_context(|context| context.path(path))).transpose()?;
        let each_posting = |series: &str, visit: &mut dyn FnMut(Posting) -> Result<()>| {
            let mut post = |number: usize, body: Vec<u8>| {
                let place =
                    path.as_ref().map_or("the message".to_owned(), |path| format!("{}:{number}", path.display()));
                let lacks = |field| Fault::failed(format!("{place}: expected a JSON object with `{field}`"));
                let key = step.key_field.as_ref().map(|field| json_field(&body, field).ok_or_else(|| lacks(field)));
                let content = Content { key: key.transpose()?.or(content.key.clone()), body, ..content.clone() };
                let posting = Posting { content, name: Some(format!("{series}/{number}")), ..Posting::default() };
                posting
                    .check()
                    .map_err(|fault| Fault { hint: fault.hint, ..Fault::failed(fault.message) }.context(&place))?;
                visit(posting)
            };
            match &path {
                Some(path) => each_body(path, step.lines.is_some(), post),
                None => post(
                    1,
                    match &step.json {
                        Some(json) => self.fill_json(json.clone()).map_err(|it| it.under(&["publish", "json"]))?,
                        None => step.body.as_ref().map(render).transpose()?.unwrap_or_default().into_bytes(),
                    },
                ),
            }
        };
        let mut series = self.key();
        if step.lines.is_some() {
            let mut digest = blake3::Hasher::new();
            each_posting(&series, &mut |posting| Ok(_ = digest.update(&posting.content.body).update(b"\n")))?;
            series = self.series_of_lines(&digest.finalize().to_string())?;
        }
        let (mut batch, mut bytes, mut count) = (Vec::new(), 0, 0);
        each_posting(&series, &mut |posting| {
            (bytes, count) = (bytes + posting.content.body.len(), count + 1);
            batch.push(posting);
            if batch.len() < BATCH_MESSAGES && bytes < BATCH_BYTES {
                return Ok(());
            }
            bytes = 0;
            self.store_batch(&std::mem::take(&mut batch))
        })?;
        self.store_batch(&batch)?;
        self.say(LogLevel::Info, &format!("published {} on {}", thousands(count), content.topic));
        Ok(succeeded(count.to_string()))
    }

    fn fill_json(&self, mut json: Json) -> Result<Vec<u8>> {
        let (mut texts, mut body, secrets) = (Vec::new(), Vec::new(), self.secrets()?);
        json.texts_mut(Vec::new(), &mut texts);
        for (_, text) in texts {
            *text = self.with_context(|context| context.render(text))?;
        }
        json.write(&mut body, &|text| secrets.mask(text)).map(|()| body)
    }

    /// A line is known by its number in a series, so an attempt cannot go on in another file. A rerun starts a new series.
    /// The memo holds the lines' digest, and then the series unless that is the first.
    fn series_of_lines(&self, digest: &str) -> Result<String> {
        let (store, step, first) = (self.engine.store, &self.claim.step, self.key());
        let memo = step.memo.as_deref().filter(|memo| !memo.is_empty());
        match memo.map(|memo| memo.split_once(' ').unwrap_or((memo, first.as_str()))) {
            None => store.set_memo(self.claim, digest).map(|()| first.clone()),
            Some((earlier, series)) if earlier == digest => Ok(series.to_owned()),
            Some(_) if step.rerun_from == Some(StepState::Blocked) => {
                let series = format!("{first}.{}", self.claim.attempt.number);
                store.set_memo(self.claim, &format!("{digest} {series}")).map(|()| series)
            }
            Some(_) => Err(Fault::blocked("the file has changed since some of its lines were published")
                .hint("put it back as it was, or rerun the step to publish all of it anew")),
        }
    }

    fn store_batch(&self, batch: &[Posting]) -> Result<()> {
        let mut has_said = false;
        while let Some(Err(full)) = self.engine.store.publish(&[batch])?.0.pop() {
            if !std::mem::replace(&mut has_said, true) {
                self.say(LogLevel::Info, &format!("waiting, since {full}"));
            }
            self.stop.sleep(FULL_WAIT)?;
        }
        self.stop.check()
    }

    /// The step's end, or what it waits for. The memo holds when the wait began, and then how far it has looked.
    pub(super) fn look_for_message(
        &self,
        wait: &Wait,
        topic: &str,
        since: Timestamp,
    ) -> Result<Result<Ending, String>> {
        let render = |text: &str| self.with_context(|context| context.render(text)).map_err(|it| it.under(&["wait"]));
        let pattern: TopicPattern =
            render(topic)?.parse().map_err(|why| Fault::definition(why).under(&["wait", "topic"]))?;
        let (store, key) = (self.engine.store, wait.key.as_deref().map(render).transpose()?);
        let looked = self.claim.step.memo.as_deref().and_then(|memo| memo.split_once(' ')?.1.parse().ok());
        let after = looked.map_or_else(|| store.last_message_before(self.run.started), Ok)?;
        let found = store.find_message(&pattern, key.as_deref(), after)?;
        // Once it is taken it is no longer unrouted, and only the memo leads to it again.
        let next = found.as_ref().map_or_else(|head| *head, |message| message.id - 1);
        if Some(next) != looked {
            store.set_memo(self.claim, &format!("{since} {next}"))?;
        }
        let Ok(message) = found else {
            let key = key.map(|key| format!(" with the key {}", dayend_record::quote(&key)));
            return Ok(Err(format!("for a message on {pattern}{}", key.unwrap_or_default())));
        };
        store.note_taken(message.id, &format!("run {} of {}", self.run.id, self.run.job))?;
        self.say(LogLevel::Info, &format!("took message {}", message.id));
        let output = String::from_utf8(message.content.body).ok();
        let output = output.filter(|text| text.len() <= MOST_OUTPUT_BYTES && !text.contains('\0'));
        Ok(Ok(Ending { output, ..succeeded(String::new()) }))
    }
}
