//! What a watch must do on every kind of site.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use dayend_record::FaultKind::{Definition, Stopped};
use dayend_record::Result;
use dayend_transfer::Completion::{Marker, Quiet, Renamed};
use dayend_transfer::{Arrival, Completion, Taken, Watched, Watcher};

use crate::conformance::noise;
use crate::partner::{Partner, Server, Shelf};
use crate::proxy::{After, Trouble};
use crate::step::{Step, without_secret};

const QUIET: Duration = Duration::from_millis(100);

pub fn conform(partner: &Partner) {
    finds_only_finished_files(partner);
    waits_for_a_marker_that_is_no_older(partner);
    waits_for_a_slow_writer(partner);
    takes_nothing_that_changed_or_went(partner);
    if !matches!(partner.server, Server::Local(_)) {
        survives_trouble(partner);
    }
}

struct Watch<'a> {
    step: &'a Step<'a>,
    watcher: Watcher,
}

impl<'a> Watch<'a> {
    fn try_new(step: &'a Step, pattern: &str, completion: Completion) -> Result<Watch<'a>> {
        let watched = Watched { pattern: pattern.to_owned(), completion };
        let connection = |name: &str| Ok((name == "partner").then(|| step.url.clone()));
        Ok(Watch { step, watcher: Watcher::new(watched, step.project.path(), &connection)? })
    }

    fn new(step: &'a Step, pattern: &str, completion: Completion) -> Watch<'a> {
        Watch::try_new(step, pattern, completion).unwrap()
    }

    fn poll(&mut self) -> Vec<Arrival> {
        let arrivals = self.watcher.poll(&self.step.stop).unwrap();
        without_secret(&format!("{arrivals:?}"));
        arrivals
    }

    fn names(&mut self) -> String {
        self.poll().into_iter().map(|arrival| arrival.name).collect::<Vec<_>>().join(" ")
    }

    fn take(&mut self, arrival: &Arrival) -> Result<Option<(String, PathBuf)>> {
        self.watcher.take(arrival, Path::new("taken"), &self.step.stop)
    }

    #[track_caller]
    fn assert_takes(&mut self, arrival: &Arrival, content: &[u8]) {
        let (hash, path) = self.take(arrival).unwrap().unwrap();
        assert_eq!(hash, blake3::hash(content).to_hex().as_str());
        assert!(fs::read(&path).unwrap() == content && arrival.size == content.len() as u64);
        let folder = path.parent().unwrap().file_name().unwrap().to_str().unwrap();
        assert_eq!(path, self.step.project.path().join("taken").join(folder).join(&arrival.name));
        assert_eq!(
            Taken::of_folder(folder),
            Some(if self.watcher.is_remote() { Taken::Fetched } else { Taken::Copied })
        );
        assert!(self.step.here.files("taken").is_empty(), "a draft is left");
    }
}

fn set_time(path: PathBuf, time: SystemTime) {
    File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
}

/// Makes a file older than any that is put later, by a clock that counts in seconds.
fn age(shelf: &Shelf, path: &str) {
    match shelf {
        Shelf::Folder(base) => set_time(base.join(path), SystemTime::now() - Duration::from_secs(60)),
        Shelf::Bucket(..) => sleep(Duration::from_millis(1100)),
    }
}

fn finds_only_finished_files(partner: &Partner) {
    let step = Step::new(partner);
    let mut watch = Watch::new(&step, "partner:in/*", Renamed);
    assert_eq!(watch.names(), "");
    step.there.put("in/z größe.dat", "first");
    age(&step.there, "in/z größe.dat");
    for name in [".hidden", ".dayend-1.part", "b.part", "b.TMP", "b.filepart", "~$b.xlsx", "folder/b"] {
        step.there.put(&format!("in/{name}"), "no");
    }
    step.there.put("in/a.dat", "");
    assert_eq!(watch.names(), "z größe.dat a.dat");
    let arrivals = watch.poll();
    assert_eq!(arrivals, Watch::new(&step, "partner:in/*", Renamed).poll());
    for _ in 0..2 {
        watch.assert_takes(&arrivals[0], b"first");
        watch.assert_takes(&arrivals[1], b"");
    }
}

fn waits_for_a_marker_that_is_no_older(partner: &Partner) {
    let step = Step::new(partner);
    let watch = |pattern| Watch::new(&step, pattern, Marker(".ok".into()));
    let mut watches = [watch("partner:in/*"), watch("partner:in/*.dat"), watch("partner:in/a.dat")];
    let mut assert_found = |names| watches.iter_mut().for_each(|watch| assert_eq!(watch.names(), names));
    step.there.put("in/a.ok", "");
    age(&step.there, "in/a.ok");
    step.there.put("in/a.dat", "new delivery");
    step.there.put("in/b.ok", "");
    assert_found("");
    step.there.put("in/a.dat.ok", "");
    assert_found("a.dat");
    step.there.remove("in/a.dat.ok");
    assert_found("");
    step.there.put("in/a.ok", "");
    assert_found("a.dat");
}

fn waits_for_a_slow_writer(partner: &Partner) {
    let step = Step::new(partner);
    let mut watch = Watch::new(&step, "partner:in/*.dat", Quiet(QUIET));
    for content in ["1", "12", "123"] {
        step.there.put("in/a.dat", content);
        // An old time, as a server with a wrong clock gives, proves nothing.
        if let Shelf::Folder(base) = &step.there {
            set_time(base.join("in/a.dat"), SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000));
        }
        assert_eq!(watch.names(), "");
        sleep(QUIET);
    }
    let arrivals = watch.poll();
    watch.assert_takes(&arrivals[0], b"123");
    let mut patient = Watch::new(&step, "partner:in/*.dat", Quiet(Duration::MAX));
    assert_eq!([patient.names(), patient.names()], ["", ""]);
}

fn takes_nothing_that_changed_or_went(partner: &Partner) {
    let step = Step::new(partner);
    let mut watch = Watch::new(&step, "partner:in/a.dat", Renamed);
    step.there.put("in/a.dat", "one");
    age(&step.there, "in/a.dat");
    let first = watch.poll().remove(0);
    step.there.put("in/a.dat", "two");
    assert_eq!(watch.take(&first), Ok(None));
    let second = watch.poll().remove(0);
    assert!(first.stamp != second.stamp && first.place == second.place);
    watch.assert_takes(&second, b"two");
    step.there.remove("in/a.dat");
    assert_eq!(watch.take(&second), Ok(None));
}

#[cfg(all(feature = "ftp", feature = "sftp", feature = "s3"))]
pub fn takes_what_is_given_out_once(partner: &Partner) {
    let step = Step::new(partner);
    let mut watch = Watch::new(&step, "partner:in/*", Renamed);
    step.there.put("in/a.once", "only copy");
    let arrival = watch.poll().remove(0);
    watch.assert_takes(&arrival, b"only copy");
    assert!(step.there.files("in").is_empty());
}

fn survives_trouble(partner: &Partner) {
    let (step, content) = (Step::new(partner), noise(1 << 20));
    let mut watch = Watch::new(&step, "partner:in/*", Renamed);
    step.there.put("in/big.dat", &content);
    let arrivals = watch.poll();
    partner.proxy.reset();
    assert_eq!(watch.poll(), arrivals);

    for name in ["taken/.dayend-abandoned.part", "taken/.dayend-live.part"] {
        step.here.put(name, "");
    }
    set_time(step.project.path().join("taken/.dayend-abandoned.part"), SystemTime::UNIX_EPOCH);
    let stop = step.stop.clone();
    partner.proxy.plan(After::Bytes(500_000), Trouble::Stall, move || stop.request());
    assert_eq!(watch.take(&arrivals[0]).unwrap_err().kind, Stopped);
    assert_eq!(Vec::from_iter(step.here.files("taken").into_keys()), [".dayend-live.part"]);
    step.here.remove("taken/.dayend-live.part");

    step.stop.0.store(false, std::sync::atomic::Ordering::Relaxed);
    partner.proxy.reset();
    assert_eq!(watch.poll(), arrivals);
    partner.proxy.plan(After::Bytes(500_000), Trouble::Cut, || ());
    watch.assert_takes(&arrivals[0], &content);
    assert!(partner.proxy.reset());
}

#[test]
fn a_watch_that_can_find_nothing_is_refused() {
    let partner = Partner::local();
    let step = Step::new(&partner);
    for (pattern, completion, words) in [
        ("in/", Renamed, "found a folder"),
        ("*/a", Renamed, "only a file's name"),
        ("other:a", Renamed, "no connection named"),
        ("in/*.tmp", Renamed, "names only"),
        ("in/*.ok", Marker(".ok".into()), "names only"),
        ("in/*", Marker(String::new()), "a marker's suffix"),
        ("in/*", Marker("*.ok".into()), "a marker's suffix"),
    ] {
        let fault = Watch::try_new(&step, pattern, completion).err().unwrap();
        assert!(fault.kind == Definition && fault.message.contains(words), "{fault}");
    }
}

#[test]
fn an_unsafe_name_is_reported_and_holds_up_no_other() {
    let partner = Partner::local();
    let step = Step::new(&partner);
    ["in/a\nb", "in/c"].iter().for_each(|name| step.here.put(name, ""));
    let mut watch = Watch::new(&step, "./in/*", Renamed);
    let places: Vec<_> = watch.poll().into_iter().map(|arrival| arrival.place).collect();
    assert_eq!(places, [format!("{}/in/c", step.project.path().display())]);
    assert!(matches!(watch.watcher.refused(), [fault] if fault.message.contains(r#""a\nb""#)));
}

#[test]
fn a_local_file_that_keeps_its_size_and_time_still_counts_as_changed() {
    let partner = Partner::local();
    let step = Step::new(&partner);
    let mut watch = Watch::new(&step, "a", Renamed);
    let [first, second] = ["one", "two"].map(|content| {
        sleep(QUIET);
        step.here.put("a", content);
        set_time(step.project.path().join("a"), SystemTime::UNIX_EPOCH);
        watch.poll().remove(0)
    });
    assert_ne!(first.stamp, second.stamp);
    assert_eq!(watch.take(&first), Ok(None));
}
