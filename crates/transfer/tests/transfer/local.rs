//! What does not depend on the protocol.

use std::cell::Cell;
use std::fs::{self, File};

use dayend_record::FaultKind::{Blocked, Failed};
use serde_json::{Value, json};

use crate::conformance::conform;
use crate::partner::{Files, Partner, files};
use crate::step::{Event, Step, assert_fault};

fn moving() -> Value {
    json!({"from": "out/*", "to": "in/", "move": true})
}

fn with_files(sources: &Files, test: impl FnOnce(&Step)) {
    let partner = Partner::local();
    let step = Step::new(&partner);
    sources.iter().for_each(|(name, content)| step.here.put(&format!("out/{name}"), content));
    test(&step);
}

fn numbered(count: usize) -> Files {
    (0..count).map(|number| (format!("{number:04}"), number.to_string().into_bytes())).collect()
}

fn notes(start: &'static str) -> impl Fn(Event) -> bool {
    move |event| matches!(event, Event::Note(note) if note.starts_with(start))
}

#[test]
fn folders() {
    conform(&Partner::local());
}

#[test]
fn the_memo_is_saved_a_bounded_number_of_times() {
    with_files(&numbered(128), |step| {
        let saves = Cell::new(0);
        step.watch(&moving(), &|event| saves.set(saves.get() + usize::from(matches!(event, Event::Saving)))).unwrap();
        assert_eq!(saves.get(), 3 * 32 + 1);
        assert_eq!(step.here.files("in"), numbered(128));
    });
}

#[test]
fn kill_after_kill_inside_batches_moves_each_file_once() {
    // A file that is collected, and whose source would be deleted, can need a person's word.
    let archiving = json!({"from": "out/*", "to": "in/", "archive": "done/"});
    for (options, is_collected) in [(moving(), false), (archiving, true)] {
        with_files(&numbered(150), |step| {
            let (mut random, mut arrived) = (fastrand::Rng::with_seed(1), Vec::new());
            while step.kill_at(&options, random.usize(..20)) {
                if is_collected {
                    arrived.extend(step.here.collect("in"));
                }
            }
            arrived.extend(step.here.files("in"));
            assert_eq!(arrived, Vec::from_iter(numbered(150)));
            assert_eq!(step.here.files("out"), Files::new());
        });
    }
}

#[test]
fn a_source_is_not_deleted_when_nothing_shows_that_its_copy_arrived() {
    let only = files(&[("a", "one")]);
    for was_renamed in [false, true] {
        with_files(&only, |step| {
            assert!(step.kill(&moving(), &|event| if was_renamed { notes("copied")(event) } else { is_whole(event) }));
            step.here.files("in").keys().for_each(|name| step.here.remove(&format!("in/{name}")));
            for _ in 0..2 {
                assert_fault(step.resume(&moving()), Blocked, "never arrived");
            }
            assert_eq!(step.here.files("out"), only);
            if was_renamed {
                step.here.remove("out/a");
                assert_eq!(step.resume(&moving()).unwrap(), ["in/a"]);
                assert_eq!(step.here.files("in"), Files::new());
            } else {
                step.run(&moving()).unwrap();
                assert_eq!(step.here.files("in"), only);
            }
        });
    }
}

fn is_whole(event: Event) -> bool {
    matches!(event, Event::Saved(memo) if memo.contains("whole"))
}

#[test]
fn an_upload_whose_draft_is_gone_counts_as_delivered_only_on_evidence() {
    let only = files(&[("a", "new")]);
    // What stands under the final name, `if_exists`, and whether a person is asked.
    for (there, if_exists, is_in_doubt) in [
        (None, "fail", true),
        (Some("new"), "fail", false),
        (Some("new"), "replace", false),
        (Some("old"), "replace", true),
    ] {
        with_files(&only, |step| {
            let options = json!({"from": "out/a", "to": "partner:in/", "if_exists": if_exists});
            assert!(step.kill(&options, &is_whole));
            step.there.files("in").keys().for_each(|name| step.there.remove(&format!("in/{name}")));
            there.iter().for_each(|content| step.there.put("in/a", content));
            if is_in_doubt {
                // The first rerun comes before anyone has been told of this file.
                for is_rerun in [true, false] {
                    step.is_rerun.set(is_rerun);
                    assert_fault(step.resume(&options), Blocked, "never arrived; more: false");
                    assert!(!step.is_rerun.get());
                }
                assert_ne!(step.there.files("in"), only);
                step.is_rerun.set(true);
            }
            assert_eq!(step.resume(&options).unwrap(), ["partner:in/a"]);
            assert_eq!(step.there.files("in"), only);
        });
    }
}

#[test]
fn no_file_overtakes_an_upload_that_is_in_doubt() {
    with_files(&numbered(40), |step| {
        let options = json!({"from": "out/*", "to": "partner:in/"});
        assert!(step.kill(&options, &is_whole));
        let drafts = step.there.files("in");
        step.there.remove(&format!("in/{}", drafts.iter().find(|(_, content)| *content == b"0").unwrap().0));
        assert_fault(step.resume(&options), Blocked, "never arrived; more: true");
        step.is_rerun.set(true);
        assert!(step.kill(&options, &notes("copied")));
        assert_eq!(Vec::from_iter(step.there.files("in").keys().filter(|name| !name.starts_with('.'))), ["0000"]);
        step.resume(&options).unwrap();
        assert_eq!(step.there.files("in"), numbered(40));
    });
}

#[test]
fn an_upload_that_was_seen_beside_one_in_doubt_is_not_sent_again() {
    with_files(&numbered(40), |step| {
        let options = json!({"from": "out/*", "to": "partner:in/"});
        assert!(step.kill(&options, &notes("copied out/0001")));
        step.there.remove("in/0000");
        assert_fault(step.resume(&options), Blocked, "neither partner:in/0000 nor");
        step.there.remove("in/0001");
        step.is_rerun.set(true);
        assert_eq!(step.resume(&options).unwrap().len(), 40);
        assert_eq!(
            step.there.files("in"),
            numbered(40).into_iter().filter(|(name, _)| name != "0001").collect::<Files>()
        );
    });
}

#[test]
fn a_new_file_with_the_name_size_and_time_of_a_moved_one_stays() {
    with_files(&files(&[("a", "one")]), |step| {
        let path = step.project.path().join("out/a");
        let time = fs::metadata(&path).unwrap().modified().unwrap();
        assert!(step.kill(&moving(), &notes("deleted")));
        step.here.put("out/a", "two");
        File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
        step.resume(&moving()).unwrap();
        assert_eq!((step.here.files("in"), step.here.files("out")), (files(&[("a", "one")]), files(&[("a", "two")])));
    });
}

#[test]
fn a_source_that_grows_after_its_copy_stays() {
    with_files(&files(&[("a", "one")]), |step| {
        assert!(step.kill(&moving(), &notes("copied")));
        step.here.put("out/a", "one more");
        step.resume(&moving()).unwrap();
        assert_eq!(step.here.files("out"), files(&[("a", "one more")]));
    });
}

#[test]
fn a_destination_that_appears_during_the_copy_is_kept() {
    with_files(&files(&[("a", "ours")]), |step| {
        let watcher = |event: Event| {
            if matches!(event, Event::Saved(memo) if memo.contains("whole")) {
                step.here.put("in/a", "theirs");
            }
        };
        assert_fault(step.watch(&moving(), &watcher), Failed, "exists with other content");
        assert_eq!(
            (step.here.files("in"), step.here.files("out")),
            (files(&[("a", "theirs")]), files(&[("a", "ours")]))
        );
    });
}

#[test]
fn a_listed_file_that_vanishes_is_missing() {
    with_files(&numbered(3), |step| {
        assert!(step.kill(&moving(), &notes("deleted")));
        step.here.remove("out/0001");
        assert_fault(step.resume(&moving()), Failed, "out/0001 was listed, but is gone");
        let options = json!({"from": "out/*", "to": "in/", "move": true, "if_missing": "skip"});
        assert_eq!(step.resume(&options).unwrap(), ["in/0000", "in/0002"]);
    });
}

#[test]
fn a_failure_before_any_delivery_freezes_nothing() {
    with_files(&files(&[("a", "wrong")]), |step| {
        step.here.put("in/a", "older");
        assert_fault(step.run(&moving()), Failed, "exists with other content");
        step.here.remove("out/a");
        step.here.put("out/b", "right");
        assert_eq!(step.resume(&moving()).unwrap(), ["in/b"]);
    });
}

#[test]
fn drafts_that_a_failure_left_unpublished_never_pass_for_delivered() {
    with_files(&numbered(40), |step| {
        step.here.put("in/0003", "in the way");
        assert_fault(step.run(&moving()), Failed, "exists with other content");
        assert_eq!(Vec::from_iter(step.here.files("in").keys()), ["0000", "0001", "0003"]);
        step.here.remove("in/0003");
        step.resume(&moving()).unwrap();
        assert_eq!(step.here.files("in"), numbered(40));
    });
}

#[test]
fn a_draft_that_someone_deleted_is_copied_again() {
    with_files(&numbered(40), |step| {
        assert!(step.kill(&moving(), &is_whole));
        let drafts = step.here.files("in");
        step.here.remove(&format!("in/{}", drafts.iter().find(|(_, content)| *content == b"1").unwrap().0));
        assert_fault(step.resume(&moving()), Failed, "in/0001");
        step.resume(&moving()).unwrap();
        assert_eq!(step.here.files("in"), numbered(40));
    });
}

#[test]
fn a_half_done_transfer_is_not_taken_elsewhere() {
    with_files(&numbered(2), |step| {
        assert!(step.kill(&moving(), &notes("copied")));
        assert_fault(step.resume(&json!({"from": "out/*", "to": "other/"})), Blocked, "began to transfer out/* to in/");
        step.memo.replace(Some("{".into()));
        assert_fault(step.resume(&moving()), Blocked, "cannot be read");
    });
}

#[test]
fn a_folder_named_as_a_file_is_explained() {
    with_files(&files(&[("a", "one")]), |step| {
        step.here.put("in/other", "");
        assert_fault(
            step.run(&json!({"from": "out/a", "to": "in", "move": true})),
            Failed,
            "end a folder with a slash",
        );
        assert_eq!((step.here.files("."), step.here.files("out")), (Files::new(), files(&[("a", "one")])));
    });
}

#[cfg(unix)]
#[test]
fn a_link_to_the_source_is_no_copy_of_it() {
    with_files(&files(&[("a", "one")]), |step| {
        std::os::unix::fs::symlink("out/a", step.project.path().join("link")).unwrap();
        assert_fault(step.run(&json!({"from": "out/a", "to": "link", "move": true})), Failed, "the same file");
    });
}
