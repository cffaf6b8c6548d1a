"""What a step costs beyond its own work."""

from harness import Bench, Trial, report

STEPS = 200


def steps(bench: Bench) -> None:
    bench.write("chain.yaml", "steps:\n" + "".join(f"  step{n}: {{run: [/bin/true]}}\n" for n in range(STEPS)))
    commits = "insert into steps values (1);\n" * 2 * STEPS
    bench.write(
        "commits.sql", f"pragma journal_mode = wal; pragma synchronous = full; create table steps (n);\n{commits}"
    )
    ours, theirs = bench.race(
        Trial("dayend run chain.yaml", "rm -rf .dayend"),
        Trial(
            f"sh -c 'for n in $(seq {STEPS}); do /bin/true; done; sqlite3 steps.db < commits.sql'", "rm -f steps.db*"
        ),
    )
    beside = f"a shell loop, and two synced commits a step: {theirs}"
    report(
        f"A chain of {STEPS} `true` commands",
        ours,
        beside,
        f"{ours.seconds / theirs.seconds:.1f}x the time",
        "under 5x",
    )

    def fan_out(items: int) -> Trial:
        query = f"select n from generate_series(1, {items}) n"
        bench.write(
            f"each{items}.yaml", f"steps:\n  each: {{for_each: {{db: pg, query: '{query}'}}, run: [/bin/true]}}"
        )
        return Trial(f"dayend run each{items}.yaml", "rm -rf .dayend")

    few, many = bench.once(fan_out(1000)), bench.once(fan_out(10_000))
    report(
        "A `for_each` of 10,000 commands",
        many,
        f"of 1,000: {few}",
        f"{many.seconds / few.seconds:.1f}x the time",
        "10x",
    )
