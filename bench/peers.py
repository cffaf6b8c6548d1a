"""One validated load by Dayend, Spring Batch, pgloader and psql: clean, with bad rows, and killed halfway."""

from dataclasses import replace
from pathlib import Path

import chart
import claims
from harness import Bench, report
from loaders import Cost, Dayend, Loader, Pgloader, Psql, SpringBatch, typical

CHART = Path(__file__).resolve().parent.parent / "docs/images/peers.svg"
CHUNKS = [250, 1000, 4000, 16_000]
HEAPS = [24, 32, 48, 64, 96, 128, 192, 256]
# A setting that needs less memory is as good as the fastest if it adds no more than this share of the time.
AS_FAST = 0.02
# For a Spring Batch that is tuned for memory instead.
LEAN_CHUNK, LEAN_HEAP = 1000, 32


def compare(bench: Bench) -> None:
    # pgloader takes ten times as long as psql, so there are half the rows, and it has only one round.
    rows = bench.rows // 2
    clean = claims.csv(bench, rows)
    spring = tuned_spring_batch(bench, rows // 4)
    dayend, psql, pgloader = Dayend(bench), Psql(bench), Pgloader(bench)
    loaders = [dayend, spring, pgloader, psql]

    psql.load(clean)
    whole, without_bad = contents(bench), contents(bench, "claim_id % 1000 <> 0")
    half_size = int(query(bench, "select pg_relation_size('claims') / 2"))
    verify(psql, "rows", int(query(bench, "select count(*) from claims")), rows)

    rounds: dict[str, list[Cost]] = {loader.name: [] for loader in loaders}
    for turn in range(bench.rounds):
        for loader in loaders if turn == 0 else [dayend, spring, psql]:
            rounds[loader.name].append(loader.load(clean))
            verify(loader, "contents", contents(bench), whole)
    costs = {name: typical(each) for name, each in rounds.items()}
    report_costs(f"{rows:,} clean rows, median of {bench.rounds} (pgloader once)", costs)
    chart.draw(CHART, rows, costs)
    lean = replace(spring, chunk=LEAN_CHUNK, heap=LEAN_HEAP)
    work = f"The same once, with chunks of {LEAN_CHUNK:,} in a heap of {LEAN_HEAP} MB"
    report_costs(work, {dayend.name: costs[dayend.name], lean.name: lean.load(clean)})

    with_bad_rows(bench, loaders, spoil(bench, clean), rows, without_bad)
    killed = {loader.name: kill_halfway(loader, clean, rows, half_size, whole) for loader in loaders}
    for loader in loaders[1:]:
        report(
            "Killed halfway, with no key, once", killed[dayend.name], f"{loader.name}: {killed[loader.name]}", "", ""
        )


def tuned_spring_batch(bench: Bench, rows: int) -> SpringBatch:
    """Takes the best chunk size with an ample heap, and then the smallest heap that keeps that speed."""
    file, ample = claims.csv(bench, rows), SpringBatch(bench)
    by_chunk = {chunk: replace(ample, chunk=chunk).load(file) for chunk in CHUNKS}
    fastest = min(cost.seconds for cost in by_chunk.values())
    chunk = min(size for size, cost in by_chunk.items() if cost.seconds <= fastest * (1 + AS_FAST))
    tried = "; ".join(f"{size:,}: {cost.seconds:.2f} s" for size, cost in by_chunk.items())
    report(f"Spring Batch's chunk size, on {rows:,} rows", "", tried, f"{chunk:,}", "")

    # The JVM's own count of its pauses drifts far less than the time of a whole load does.
    shares = {ample.heap: by_chunk[chunk].collecting / by_chunk[chunk].seconds}
    # On few rows an ample heap is never collected at all, which no long load would see.
    most = max(shares[ample.heap], 0.03) + AS_FAST
    best = ample = replace(ample, chunk=chunk)
    # A chunk's rows need up to 3 kB each, so less would run out of memory.
    heaps = [heap for heap in HEAPS if heap >= 16 + chunk * 3 / 1000]
    while heaps:
        middle = len(heaps) // 2
        candidate = replace(ample, heap=heaps[middle])
        cost = candidate.load(file)
        shares[candidate.heap] = cost.collecting / cost.seconds
        if shares[candidate.heap] <= most:
            best, heaps = candidate, heaps[:middle]
        else:
            heaps = heaps[middle + 1 :]
    tried = "; ".join(f"{heap} MB: {share:.1%}" for heap, share in sorted(shares.items()))
    report("Its heap, by the time spent on garbage", "", tried, f"{best.heap} MB", "")
    return best


def spoil(bench: Bench, clean: str) -> str:
    """In every thousandth row, by turns, a day that does not exist and a broken rule."""
    program = 'NR > 1 && $1 % 2000 == 0 {$5 = "2026-02-30"} $1 % 2000 == 1000 {$8 = 0} {print}'
    bench.shell(f"awk -F, -v OFS=, '{program}' {clean} > spoilt.csv")
    return "spoilt.csv"


def with_bad_rows(bench: Bench, loaders: list[Loader], file: str, rows: int, expected: str) -> None:
    work, costs, refusals = "0.1% of rows bad, once", {}, []
    for loader in loaders:
        cost = loader.load(file, loader.exit_code_with_rejects)
        if loader.skips_rejects:
            verify(loader, "contents", contents(bench), expected)
            verify(loader, "rejects", loader.rejects(), rows // 1000)
            costs[loader.name] = cost
        else:
            refusals.append(f"{loader.name}: fails, with {query(bench, 'select count(*) from claims')} rows loaded")
    report_costs(work, costs)
    for refusal in refusals:
        report(work, costs[Dayend.name], refusal, "", "")


def kill_halfway(loader: Loader, file: str, rows: int, half_size: int, expected: str) -> str:
    """The table has no key here, so that nothing but the loader keeps a row from being doubled."""
    bench = loader.bench
    loader.prepare()
    query(bench, "alter table claims drop constraint claims_pkey")
    load = bench.start(f"exec {loader.command(file)}")
    wait_for(bench, f"pg_relation_size('claims') >= {half_size}")
    load.kill()
    load.communicate()
    others = "from pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid()"
    wait_for(bench, f"not exists (select {others})")
    kept = int(query(bench, "select count(*) from claims"))
    if kept == rows:
        return "ended before the kill: give more --rows"

    cost = loader.recover(file)
    total, distinct = map(int, query(bench, "select count(*), count(distinct claim_id) from claims").split("|"))
    if total == distinct == rows:
        verify(loader, "contents", contents(bench), expected)
    outcome = f"{rows - distinct:,} lost, {total - distinct:,} doubled"
    return f"kept {kept / rows:.0%}; finished by {loader.recovery}; {cost}; {outcome}"


def report_costs(work: str, costs: dict[str, Cost]) -> None:
    ours = costs[Dayend.name]
    for name, theirs in costs.items():
        if name != Dayend.name:
            speed = f"{theirs.seconds / ours.seconds:.2f}x as fast"
            if theirs.start_up:
                speed += f" ({(theirs.seconds + theirs.start_up) / ours.seconds:.2f}x with start-up)"
            result = f"{speed}, in {ours.megabytes / theirs.megabytes:.0%} of the memory"
            report(work, ours, f"{name}: {theirs}", result, "4x, in 20%" if name == SpringBatch.name else "")


def query(bench: Bench, sql: str) -> str:
    bench.write("query.sql", sql)
    return bench.shell("psql -v ON_ERROR_STOP=1 -Atf query.sql").strip()


def wait_for(bench: Bench, condition: str) -> None:
    pause = "perform pg_sleep(0.005), pg_stat_clear_snapshot()"
    query(bench, f"set statement_timeout = '5min'; do $$ begin while not ({condition}) loop {pause}; end loop; end $$")


def contents(bench: Bench, where: str = "true") -> str:
    """The count of the rows, and a hash of all their values."""
    return query(bench, f"select count(*), sum(hash_record_extended(claims, 0)) from claims where {where}")


def verify(loader: Loader, what: str, found: object, expected: object) -> None:
    if found != expected:
        raise SystemExit(f"{loader.name}'s {what}: expected {expected}, found {found}")
