"""Loads into databases."""

import signal
import time

import claims
from claims import empty_table, has_rows
from harness import Bench, Trial, report, report_speed


def postgresql(bench: Bench) -> None:
    rows, csv = bench.rows, claims.csv(bench, bench.rows)
    load = f"dayend copy {csv} pg --table claims"
    providers = (
        "psql -c \"create table providers as select 'P' || lpad(n::text, 6, '0') as id, 'Clinic ' || n as name"
        f' from generate_series(0, {claims.PROVIDERS}) n; alter table providers add primary key (id)"'
    )
    lookup = (
        "--set 'lookup.provider={db: pg, table: providers, key: {id: provider_id}}'"
        " --set 'check.known=provider.name is not null'"
    )
    stop_late = f"--set checkpoint.records={rows // 100} --set 'check.early=claim_id <= {rows * 9 // 10}'"

    def fresh(run: str) -> Trial:
        return Trial(run, empty_table(), has_rows(rows))

    psql, plain, mainframe, halves, looked_up, refused, resumed = bench.race(
        fresh(f"psql -c '\\copy claims from {csv} csv header'"),
        fresh(load),
        fresh(f"dayend copy {claims.ebcdic(bench, rows)} pg --table claims --copybook claim.cpy"),
        fresh(f"{load} --set partitions=2"),
        Trial(f"{load} {lookup}", f"{empty_table()} && {providers}", has_rows(rows)),
        Trial(
            f"{load} --set rejects.limit=1%",
            empty_table(", check (claim_id % 1000 <> 0)"),
            has_rows(rows - rows // 1000),
            exit_code=4,
        ),
        Trial(
            load,
            f"{empty_table()} && ! {load} {stop_late} && {has_rows(rows * 9 // 10)} && psql -c checkpoint",
            has_rows(rows),
        ),
    )
    report_speed("CSV to PostgreSQL", plain, "`psql \\copy`", psql, "1.0x")
    report_speed("The same in two partitions", halves, "`psql \\copy`", psql, "1.3x")
    report_speed("EBCDIC to PostgreSQL", mainframe, "the CSV load", plain, "1.0x")
    report_speed("0.1% of rows refused by the database", refused, "the clean load", plain, "0.33x")
    share = f"{resumed.seconds / plain.seconds:.0%} of the time"
    report("Resuming at 90%", resumed, f"the whole load: {plain}", share, "under 25%")
    cost = f"{looked_up.seconds / plain.seconds - 1:+.0%}"
    report("With a cached lookup", looked_up, f"without: {plain}", cost, "under 15%")


def sqlite(bench: Bench) -> None:
    csv = claims.csv(bench, bench.rows)
    before = f"rm -rf .dayend claims.db* && sqlite3 claims.db 'create table claims ({claims.COLUMNS})'"
    after = f"test \"$(sqlite3 claims.db 'select count(*) from claims')\" = {bench.rows}"
    ours, theirs = bench.race(
        Trial(f"dayend copy {csv} sqlite:claims.db --table claims", before, after),
        Trial(f"sqlite3 claims.db '.import --csv --skip 1 {csv} claims'", before, after),
    )
    report_speed("CSV to SQLite", ours, "`sqlite3 .import`", theirs, "1.0x")


def online(bench: Bench) -> None:
    """Online traffic at a fixed rate, beside a load that outlasts it."""
    load = f"exec dayend copy {claims.csv(bench, bench.rows * 10)} pg --table claims"
    alone = online_latency(bench, None)[0]
    for name, command in [("an unpaced", load), ("a paced", f"{load} --set pace=true")]:
        latency, rate = online_latency(bench, command)
        work = f"pgbench's 99th percentile beside {name} load of {rate:,.0f} rows a second"
        report(work, f"{latency:.1f} ms", f"alone: {alone:.1f} ms", f"{latency / alone:.1f}x as long", "")


def online_latency(bench: Bench, command: str | None) -> tuple[float, float]:
    """Gives milliseconds, and the load's rows a second."""
    bench.shell(f"{empty_table()} && pgbench --initialize --scale=10 && psql -c checkpoint")
    bench.shell("rm -f pgbench_log.* && sync")
    load = bench.start(command) if command else None

    def loaded() -> int:
        return int(bench.shell("psql -Atc 'select coalesce(max(claim_id), 0) from claims'"))

    while load and load.poll() is None and loaded() == 0:
        time.sleep(0.1)
    first, started = loaded(), time.perf_counter()
    bench.shell("pgbench --client=4 --rate=500 --time=15 --log")
    rate = (loaded() - first) / (time.perf_counter() - started)
    if load:
        if load.poll() is not None:
            raise SystemExit("the load ended before pgbench did: give more --rows")
        load.send_signal(signal.SIGTERM)
        load.communicate()
    lines = bench.shell("cat pgbench_log.*").splitlines()
    microseconds = sorted(int(line.split()[2]) for line in lines)
    return microseconds[len(microseconds) * 99 // 100] / 1000, rate
