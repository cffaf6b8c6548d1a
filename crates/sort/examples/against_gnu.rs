//! Times the engine against GNU `sort` on a generated file, and checks that both give the same bytes.
//! Takes a budget such as `23M`, `text` or `number` for the second key, and optionally a number of lines. Needs Linux.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use dayend_port::{Content, Hints, Stop};
use dayend_sort::{Job, Options};
use serde_json::{from_value, json};

struct OnDisk(PathBuf);

impl Content for OnDisk {
    fn size(&self) -> u64 {
        self.0.metadata().map_or(0, |metadata| metadata.len())
    }

    fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        let mut file = File::open(&self.0)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(Box::new(file))
    }
}

/// Lines of 12 fields and 115 bytes.
fn generate(path: &Path, lines: u64) -> io::Result<()> {
    let (mut file, mut random) = (BufWriter::new(File::create(path)?), fastrand::Rng::with_seed(1));
    for id in 0..lines {
        let (provider, cents, day) = (random.u32(..50_000), random.u32(100..10_000_000), random.u8(1..=28));
        let start = format!("{id},P{provider:06},2027-03-{day:02},{}.{:02},PAID,BC,", cents / 100, cents % 100);
        writeln!(file, "{:x<114}", format!("{start}{},true,A12.5,2027-04-01T10:00:00,7,note ", random.u32(..)))?;
    }
    file.flush()
}

fn main() -> Result<(), Box<dyn Error>> {
    let budget = std::env::args().nth(1).ok_or("give a budget, such as 23M")?;
    let is_number = std::env::args().nth(2).is_some_and(|key| key == "number");
    let (our_key, their_key) = if is_number { ("column_4 desc", "-k4,4nr") } else { ("column_3", "-k3,3") };
    let lines = std::env::args().nth(3).map_or(Ok(2_000_000), |lines| lines.parse())?;
    let folder = tempfile::tempdir()?;
    let [input, ours, theirs] = ["input", "ours", "theirs"].map(|name| folder.path().join(name));
    generate(&input, lines)?;
    let options: Options = from_value(json!({"by": ["column_2", our_key], "memory": budget}))?;
    let format = dayend_format::csv::reader(&from_value(json!({"header": false}))?)?;
    for _ in 0..3 {
        let start = Instant::now();
        let hints = Hints { needed: Some(options.needed(None)), ..Hints::default() };
        let layout = format.survey(Arc::new(OnDisk(input.clone())), &hints)?;
        let surveyed = start.elapsed();
        let job = Job {
            options: &options,
            inputs: &[("input", &*layout)],
            record_types: &[],
            filter: None,
            work_folder: folder.path(),
            stop: &Stop::default(),
            reject: &mut |reject| Err(dayend_record::Fault::failed(reject.to_string())),
            progress: &|_, _| {},
        };
        dayend_sort::sort(job, &mut File::create(&ours)?)?;
        let (our_time, start) = (start.elapsed(), Instant::now());
        let mut gnu = Command::new("sort");
        gnu.env("LC_ALL", "C").args(["-s", "-t,", "-k2,2", their_key, "--parallel=2", "-S", &budget]);
        let is_sorted = gnu.arg(&input).arg("-o").arg(&theirs).status()?.success();
        let their_time = start.elapsed();
        assert!(is_sorted && Command::new("cmp").args([&ours, &theirs]).status()?.success());
        let ratio = their_time.as_secs_f64() / our_time.as_secs_f64();
        println!("Dayend {our_time:.2?} (inferring types {surveyed:.2?}), GNU sort {their_time:.2?}: {ratio:.2}x");
        [&ours, &theirs].into_iter().try_for_each(fs::remove_file)?;
    }
    let status = fs::read_to_string("/proc/self/status")?;
    println!("peak memory: {}", status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("").trim());
    Ok(())
}
