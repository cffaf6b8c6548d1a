"""Conversions and sorts, and memory as the input grows."""

import sys

import claims
from harness import Bench, Trial, report, report_speed

CLEAN = "rm -rf .dayend ours.* theirs.*"


def convert(bench: Bench) -> None:
    csv, ebcdic = claims.csv(bench, bench.rows), claims.ebcdic(bench, bench.rows)
    # A null note comes back from its field of spaces as an empty one.
    is_same = f"tr -d '\"' < ours.csv | cmp - {csv}"
    ours, theirs = bench.race(
        Trial(f"dayend copy {ebcdic} ours.csv --copybook claim.cpy", CLEAN, is_same),
        Trial(f"iconv -f IBM037 -t UTF-8 -o theirs.txt {ebcdic}", CLEAN),
    )
    report_speed("EBCDIC with packed fields to CSV", ours, "`iconv`", theirs, "0.5x")

    bench.shell(f"{claims.empty_table()} && psql -c '\\copy claims from {csv} csv header' -c vacuum -c checkpoint")
    has_lines = f'test "$(cat ours.csv theirs.csv | wc -l)" = {bench.rows + 1}'
    ours, theirs = bench.race(
        Trial("dayend copy pg ours.csv --table claims", CLEAN, has_lines),
        Trial("psql -c '\\copy claims to theirs.csv csv header'", CLEAN, has_lines),
    )
    report_speed("PostgreSQL to CSV", ours, "`psql \\copy to`", theirs, "0.8x")

    duckdb = f"{sys.executable} -c 'import duckdb, sys; duckdb.execute(sys.argv[1])'"
    is_whole = f"{duckdb} \"select if(count(*) = {bench.rows}, 0, error('rows')) from 'ours.parquet'\""
    ours, theirs, start = bench.race(
        Trial(f"dayend copy {csv} ours.parquet", CLEAN, is_whole),
        Trial(f"{duckdb} \"copy (from '{csv}') to 'theirs.parquet'\"", CLEAN),
        Trial(f"{duckdb} 'select 1'"),
    )
    theirs.seconds -= start.seconds
    report_speed("CSV to Parquet", ours, "DuckDB, less Python's start", theirs, "0.7x")


def sorting(csv: str, budget: str) -> str:
    return f"dayend copy {csv} ours.csv --set 'sort={{by: [provider_id, billed desc], memory: {budget}B}}'"


def sort(bench: Bench) -> None:
    csv = claims.csv(bench, bench.rows)
    bench.shell(f"tail -n +2 {csv} > lines.csv")
    for work, budget in [("in memory", "1024M"), ("of ten times its budget", f"{bench.size(csv) // 10 >> 20}M")]:
        gnu = f"sort -s -t, -k3,3 -k9,9nr --parallel=2 -S {budget} -T . -o theirs.csv lines.csv"
        ours, theirs = bench.race(
            Trial(sorting(csv, budget), CLEAN), Trial(gnu, after="tail -n +2 ours.csv | cmp - theirs.csv")
        )
        report_speed(f"A sort {work}", ours, "GNU `sort`", theirs, "1.0x")


def memory(bench: Bench) -> None:
    def trials(rows: int) -> dict[str, Trial]:
        csv = claims.csv(bench, rows)
        return {
            "CSV to PostgreSQL": Trial(
                f"dayend copy {csv} pg --table claims", claims.empty_table(), claims.has_rows(rows)
            ),
            "PostgreSQL to CSV": Trial("dayend copy pg ours.csv --table claims", CLEAN),
            "EBCDIC to CSV": Trial(f"dayend copy {claims.ebcdic(bench, rows)} ours.csv --copybook claim.cpy", CLEAN),
            "CSV to Parquet": Trial(f"dayend copy {csv} ours.parquet", CLEAN),
            "a sort in 64 MB": Trial(sorting(csv, "64M"), CLEAN),
        }

    small, large = [
        {work: bench.once(trial).megabytes for work, trial in trials(rows).items()}
        for rows in (bench.rows, bench.rows * 10)
    ]
    for work, peak in large.items():
        beside = f"a tenth of the rows: {small[work]:.0f} MB"
        report(f"Peak memory of {work}", f"{peak:.0f} MB", beside, f"{peak / small[work]:.2f}x", "flat")
