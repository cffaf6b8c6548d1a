//! Three nodes and their database, killed, frozen, cut off and restarted while they work.
//!
//! `scripts/chaos` runs it long. DAYEND_CHAOS_BLOWS and DAYEND_CHAOS_SEED say how long, and which way.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::cluster::cluster;
use crate::support::{Running, Site, claims, setting, wait_until};

const ROWS_A_FILE: u32 = 3000;
/// Longer than a lease.
const FREEZE: Duration = Duration::from_secs(17);

fn start(site: &Site, node: usize) -> Running {
    let role = if node < 2 { "serve --listen 127.0.0.1:0" } else { "worker" };
    site.start(&format!("{role} --name node{node} --capacity 4"))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_row_and_every_slot_happens_once_and_nothing_leaks() {
    let (site, db) = cluster();
    let (blows, mut random) =
        (setting("DAYEND_CHAOS_BLOWS", 12) as u32, fastrand::Rng::with_seed(setting("DAYEND_CHAOS_SEED", 1)));
    db.run("create table ticks (run integer)");
    site.write("dayend.yaml", "connections: {db: '${env.DB_URL}'}\nresources: {licence: 2}");
    site.job(
        "load",
        "params: {file: path}\ntrigger: {file: in/*.csv, renamed: true}\nuses: {licence: 1}\nlimits: {runs: 3}
steps: {load: {read: {file: '${file}'}, write: {db: db, table: claims}, partitions: 3, rate: 1000, retry: 9}}",
    );
    let tick = "schedule: {cron: '* * * * * *', catch_up: all}
steps: {tick: {sql: {db: db, statements: [insert into ticks values (1)]}, retry: 9}}";
    site.job("tick", tick)
        .job("greedy", "uses: {licence: 2}\nsteps: {a: {run: ['true']}}")
        .dayend("project publish", 0);

    let mut nodes: Vec<(Running, Option<Instant>)> = (0..3).map(|node| (start(&site, node), None)).collect();
    site.await_runs("tick", 1);
    let mut kinds = Vec::new();
    for blow in 0..blows {
        site.write("next", claims(blow * ROWS_A_FILE + 1..=(blow + 1) * ROWS_A_FILE));
        site.shell(&format!("mkdir -p in; mv next in/{blow}.csv")).exits(0);
        std::thread::sleep(Duration::from_millis(random.u64(500..3000)));
        for (node, frozen) in &mut nodes {
            if frozen.take_if(|since| since.elapsed() > FREEZE).is_some() {
                node.thaw();
            }
        }
        if kinds.is_empty() {
            kinds = vec!["kill", "kill", "freeze", "cut", "cut", "restart"];
            random.shuffle(&mut kinds);
        }
        let node = random.usize(0..3);
        match kinds.pop().unwrap() {
            "kill" => drop(std::mem::replace(&mut nodes[node], (start(&site, node), None)).0.kill()),
            "freeze" if nodes.iter().all(|(_, frozen)| frozen.is_none()) => {
                nodes[node].0.freeze();
                nodes[node].1 = Some(Instant::now());
            }
            "restart" => db.server().crash_and_restart(),
            _ => db.run(&format!(
                "select pg_terminate_backend(pid) from pg_stat_activity
                 where backend_type = 'client backend' and pid <> pg_backend_pid() and pid % 3 <> {node}"
            )),
        }
    }
    nodes.iter().for_each(|(node, _)| node.thaw());

    site.job("tick", tick.split_once('\n').unwrap().1).dayend("project publish", 0);
    let mut left = usize::MAX;
    while left > 0 {
        // Each wait has its own patience, so a long run may take its time as long as it moves.
        let before = left;
        wait_until("the queue moves", || {
            std::thread::sleep(Duration::from_millis(500));
            let unloaded = (blows as usize).saturating_sub(site.runs("load").len());
            left = site.runs("--state queued").len() + site.runs("--state running").len() + unloaded;
            left < before
        });
    }
    site.dayend("submit greedy --wait", 0);
    for (node, _) in nodes {
        node.signal("TERM");
        node.wait().exits(0);
    }

    let runs = site.runs("");
    assert_eq!(runs.iter().find(|run| run["state"] != "succeeded" && run["state"] != "queued"), None);
    db.has_claims(1..=blows * ROWS_A_FILE);
    let time = |run: &Value, field: &str| run[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let of = |job: &str| runs.iter().filter(|run| run["job"] == job && run["state"] == "succeeded").collect::<Vec<_>>();
    let slots: Vec<i64> = of("tick").iter().map(|run| time(run, "slot").as_second()).collect();
    assert_eq!(slots, (slots[0]..).take(slots.len()).collect::<Vec<_>>());
    assert_eq!((db.count("ticks") as usize, of("load").len()), (slots.len(), blows as usize));
    for (job, most) in [("load", 2), ("tick", 1)] {
        let runs = of(job);
        let at_once =
            |at| runs.iter().filter(|run| time(run, "started_at") <= at && at < time(run, "ended_at")).count();
        assert!(runs.iter().all(|run| at_once(time(run, "started_at")) <= most), "too many runs of {job} at once");
    }
    assert_eq!(site.dayend("workers --json", 0).out, "");
    site.dayend("audit verify", 0);
    println!("{blows} blows, {} rows, {} slots", blows * ROWS_A_FILE, slots.len());
}
