//! What every protocol must do, in both directions.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering;

use dayend_record::FaultKind::{Failed, Stopped, Transient};
use serde_json::{Value, json};

use crate::partner::{Files, Partner, Server, Shelf, files};
use crate::proxy::{After, Trouble};
use crate::step::{Event, Step, assert_fault};

pub fn conform(partner: &Partner) {
    Way { partner, from: "partner:", to: "partner:" }.copies_every_byte_and_name();
    partner.proxy_data();
    crate::watching::conform(partner);
    for (from, to) in [("partner:", ""), ("", "partner:")] {
        let way = Way { partner, from, to };
        way.copies_every_byte_and_name();
        way.tells_when_nothing_matches();
        way.keeps_what_is_at_the_destination();
        way.never_replaces_in_an_archive();
        way.moves_each_file_once_whenever_killed();
        if !matches!(partner.server, Server::Local(_)) {
            way.survives_trouble_mid_file();
            way.stops_mid_file();
            way.survives_a_cut_around_the_rename();
        }
    }
    never_moves_a_file_onto_itself(partner);
}

pub fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(size as u64).fill(&mut bytes);
    bytes
}

fn never_moves_a_file_onto_itself(partner: &Partner) {
    let step = Step::new(partner);
    step.there.put("out/a", "only copy");
    let mut aliases = vec!["partner:out/".to_owned()];
    if let Shelf::Folder(base) = &step.there {
        aliases.extend(["partner:out/../out/".to_owned(), format!("{}/out/", base.display())]);
    }
    for alias in aliases {
        assert_fault(step.run(&json!({"from": "partner:out/a", "to": alias, "move": true})), Failed, "the same file");
        assert_fault(
            step.run(&json!({"from": "partner:out/a", "to": "in/", "archive": alias})),
            Failed,
            "the same file",
        );
        assert_eq!(step.there.files("out"), files(&[("a", "only copy")]));
    }
}

/// One direction: `from` and `to` are the prefixes of the two places.
#[derive(Clone, Copy)]
struct Way<'a> {
    partner: &'a Partner,
    from: &'a str,
    to: &'a str,
}

impl<'a> Way<'a> {
    /// A step with these files in `out/`.
    fn step(self, sources: &Files) -> Step<'a> {
        let step = Step::new(self.partner);
        sources.iter().for_each(|(name, content)| step.side(self.from).put(&format!("out/{name}"), content));
        step
    }

    /// From `out/*.dat` to `in/`.
    fn options(self, mut more: Value) -> Value {
        more["from"] = format!("{}out/*.dat", self.from).into();
        more["to"] = format!("{}in/", self.to).into();
        more
    }

    fn archiving(self) -> Value {
        self.options(json!({"archive": format!("{}done/", self.from)}))
    }

    fn copies_every_byte_and_name(self) {
        let mut sources = files(&[("empty.dat", ""), ("lines.dat", "a\r\nb\nc\r\0\x1a"), ("é [1]+50% #.dat", "odd")]);
        sources.insert("noise.dat".into(), noise(256 << 10));
        let step = self.step(&sources);
        for other in ["out/other.txt", "out/.hidden.dat", "out/folder.dat/inner.dat"] {
            step.side(self.from).put(other, "not asked for");
        }
        let expected: Vec<_> = sources.keys().map(|name| format!("{}in/{name}", self.to)).collect();
        assert_eq!(step.run(&self.options(json!({"move": true, "reconnects": 0}))).unwrap(), expected);
        assert!(step.side(self.to).files("in") == sources);
        assert_eq!(Vec::from_iter(step.side(self.from).files("out").keys()), [".hidden.dat", "other.txt"]);

        let renamed = format!("{}new/deep/name", self.to);
        let options = json!({"from": format!("{}out/other.txt", self.from), "to": renamed});
        assert_eq!(step.run(&options).unwrap(), [renamed]);
        assert_eq!(step.side(self.to).files("new/deep"), files(&[("name", "not asked for")]));
        assert_eq!(step.side(self.from).files("out").len(), 2);
    }

    fn tells_when_nothing_matches(self) {
        let step = self.step(&files(&[("a.txt", "a")]));
        for (path, words) in [("out/*.dat", "no file matches"), ("none/*", "no file matches"), ("out/b", "is no file")]
        {
            let mut options = json!({"from": format!("{}{path}", self.from), "to": format!("{}in/", self.to)});
            assert_fault(step.run(&options), Failed, &format!("{words} {}{path}", self.from));
            options["if_missing"] = "skip".into();
            assert_eq!(step.run(&options), Ok(Vec::new()));
        }
    }

    fn keeps_what_is_at_the_destination(self) {
        let step = self.step(&files(&[("a.dat", "new"), ("same.dat", "same")]));
        let (source, target) = (step.side(self.from), step.side(self.to));
        target.put("in/a.dat", "old");
        target.put("in/same.dat", "same");
        assert_fault(step.run(&self.options(json!({"move": true}))), Failed, "in/a.dat exists with other content");
        assert_eq!(source.files("out").len(), 2);

        let delivered = step.run(&self.options(json!({"move": true, "if_exists": "skip"}))).unwrap();
        assert_eq!(delivered, [format!("{}in/same.dat", self.to)]);
        assert_eq!(source.files("out"), files(&[("a.dat", "new")]));
        assert_eq!(target.files("in"), files(&[("a.dat", "old"), ("same.dat", "same")]));

        step.run(&self.options(json!({"if_exists": "replace"}))).unwrap();
        assert_eq!(target.files("in"), files(&[("a.dat", "new"), ("same.dat", "same")]));
    }

    fn never_replaces_in_an_archive(self) {
        for side in [self.from, self.to] {
            let step = self.step(&files(&[("a.dat", "today"), ("b.dat", "same")]));
            step.side(side).put("done/a.dat", "older");
            step.side(side).put("done/b.dat", "same");
            step.run(&self.options(json!({"archive": format!("{side}done/")}))).unwrap();
            assert_eq!(Vec::from_iter(step.side(side).files("done").into_values()), [&b"older"[..], b"today", b"same"]);
            assert_eq!(step.side(self.from).files("out"), Files::new());
        }
    }

    fn moves_each_file_once_whenever_killed(self) {
        let mut sources = files(&[("a.dat", "first")]);
        // The step from one file to the next is the same for every protocol, and each kill costs a server a sign-in.
        if matches!(self.partner.server, Server::Local(_)) {
            sources.insert("b.dat".into(), "second".into());
        }
        for events in 0.. {
            let step = self.step(&sources);
            let killed = step.kill_at(&self.archiving(), events);
            let mut arrived = Vec::from_iter(step.side(self.to).collect("in"));
            let late = if events > 0 { files(&[("late.dat", "for the next run")]) } else { Files::new() };
            late.iter().for_each(|(name, content)| step.side(self.from).put(&format!("out/{name}"), content));
            // An upload that was collected before its rename was recorded is in doubt, until the partner puts it back.
            let resumed = step.resume(&self.archiving()).or_else(|fault| {
                let (name, content) = arrived.pop().unwrap();
                assert!(fault.message.starts_with(&format!("in doubt: neither partner:in/{name} ")), "{fault:?}");
                step.side(self.to).put(&format!("in/{name}"), content);
                step.resume(&self.archiving())
            });
            assert_eq!(resumed.unwrap().len(), sources.len());
            arrived.extend(step.side(self.to).files("in"));
            assert_eq!(arrived, Vec::from_iter(sources.clone()), "killed at event {events}");
            assert_eq!(step.side(self.from).files("done"), sources);
            assert_eq!(step.side(self.from).files("out"), late);
            if !killed {
                return assert!(events >= 10);
            }
        }
    }

    fn survives_trouble_mid_file(self) {
        // Where it is written to S3, this takes two parts.
        let size = if matches!(self.partner.server, Server::S3(_)) { 9 << 20 } else { 1 << 20 };
        let sources = Files::from([("big.dat".into(), noise(size))]);
        let step = self.step(&sources);
        self.partner.proxy.plan(After::Bytes(400_000), Trouble::Cut, || ());
        assert_fault(step.run(&self.options(json!({"move": true, "reconnects": 0}))), Transient, "big.dat");
        assert!(step.side(self.to).collect("in").is_empty());

        let troubles = RefCell::new(vec![Trouble::Stall, Trouble::Cut]);
        let next_trouble = || {
            if let Some(trouble) = troubles.borrow_mut().pop() {
                self.partner.proxy.plan(After::Bytes(400_000), trouble, || ());
            }
        };
        next_trouble();
        step.watch(&self.options(json!({"move": true, "stall_seconds": 1})), &|event| {
            if matches!(event, Event::Note(note) if note.contains("trying again")) {
                next_trouble();
            }
        })
        .unwrap();
        assert!(troubles.borrow().is_empty() && self.partner.proxy.reset());
        assert!(step.side(self.to).files("in") == sources);
        assert!(step.side(self.from).files("out").is_empty());
    }

    fn stops_mid_file(self) {
        let sources = Files::from([("big.dat".into(), noise(1 << 20))]);
        let step = self.step(&sources);
        // Only the stop can end this wait.
        let options = self.options(json!({"move": true, "stall_seconds": 100_000}));
        let stop = step.stop.clone();
        self.partner.proxy.plan(After::Bytes(500_000), Trouble::Stall, move || stop.request());
        assert_fault(step.run(&options), Stopped, "stopped");
        assert!(step.side(self.to).collect("in").is_empty());
        step.stop.0.store(false, Ordering::Relaxed);
        step.resume(&options).unwrap();
        assert!(step.side(self.to).files("in") == sources);
    }

    /// Cuts before each request and each answer from the moment that the copy is whole, while the partner collects.
    fn survives_a_cut_around_the_rename(self) {
        let sources = files(&[("a.dat", "once")]);
        for messages in 0.. {
            let step = self.step(&sources);
            let (planned, arrived) = (Cell::new(false), RefCell::new(Vec::new()));
            let watcher = |event: Event| match event {
                Event::Saved(memo) if memo.contains("whole") && !planned.replace(true) => {
                    self.partner.proxy.plan(After::Messages(messages), Trouble::Cut, || ());
                }
                Event::Note(_) => arrived.borrow_mut().extend(step.side(self.to).collect("in")),
                _ => {}
            };
            step.watch(&self.archiving(), &watcher).unwrap();
            assert_eq!(arrived.into_inner(), Vec::from_iter(sources.clone()), "cut after {messages} messages");
            assert_eq!(step.side(self.to).files("in"), Files::new());
            assert_eq!(step.side(self.from).files("done"), sources);
            assert_eq!(step.side(self.from).files("out"), Files::new());
            if !self.partner.proxy.reset() {
                return assert!(messages > 2);
            }
        }
    }
}
