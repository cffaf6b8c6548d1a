"""What the server holds at the end of each day, and whether that levels off."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from statistics import median

from harness import report

from soak.site import Site

# The last third of the time since the last kill may exceed the third before it by this share, and this much more.
ALLOWED = {
    "Memory, MB": (0.02, 1.0),
    "File handles": (0.0, 4.0),
    "Threads": (0.0, 4.0),
    "Store and its spools, MB": (0.05, 0.2),
    "The store's write-ahead log, MB": (0.0, 5.0),
    "Rows in the store": (0.1, 100.0),
}
LEAST_DAYS = 9


def process(site: Site) -> Path:
    assert site.server
    return Path(f"/proc/{site.server.pid}")


def cpu_seconds(site: Site) -> float:
    fields = (process(site) / "stat").read_text().rsplit(") ", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def rows_by_table(site: Site) -> dict[str, int]:
    """Cross-references are left out: they are the user's data, one for each employer."""
    with closing(sqlite3.connect(f"file:{site.store}?mode=ro", uri=True, timeout=60)) as store:
        tables = store.execute("select name from sqlite_schema where type = 'table' and name <> 'dayend_xrefs'")
        return {name: store.execute(f"select count(*) from {name}").fetchone()[0] for (name,) in tables.fetchall()}


class Levels:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.samples: list[list[float]] = []
        self.tables: list[dict[str, int]] = []

    def sample(self) -> None:
        site = self.site
        status = dict(line.split(":", 1) for line in (process(site) / "status").read_text().splitlines())
        spools = site.store.with_suffix(".work").rglob("*")
        self.tables.append(rows_by_table(site))
        sample = [
            int(status["RssAnon"].split()[0]) * 1024 / 1e6,
            len(os.listdir(process(site) / "fd")),
            int(status["Threads"]),
            sum(path.stat().st_size for path in [site.store, *spools]) / 1e6,
            site.store.with_suffix(".db-wal").stat().st_size / 1e6,
            sum(self.tables[-1].values()),
        ]
        self.samples.append(sample)
        with (site.folder / "levels.log").open("a") as log:
            print(*(f"{value:g}" for value in sample), file=log)

    def judge(self) -> None:
        days = len(self.samples)
        if days < LEAST_DAYS:
            self.site.faults.append(f"only {days} days followed the last kill, too few to judge by: add minutes")
            return
        print(
            f"\n| Median over {days} days with no kill | First third | Second | Last | Allowed |\n|---|---|---|---|---|"
        )
        for (name, (share, more)), values in zip(ALLOWED.items(), zip(*self.samples, strict=True), strict=True):
            first, second, last = (median(values[days * it // 3 : days * (it + 1) // 3]) for it in range(3))
            allowed = second * (1 + share) + more
            report(name, *(f"{value:,.1f}".removesuffix(".0") for value in (first, second, last, allowed)))
            if last > allowed:
                self.site.faults.append(f"not level: {name}" + (self.growth() if name.startswith("Rows") else ""))

    def growth(self) -> str:
        middle, last = self.tables[len(self.tables) // 2], self.tables[-1]
        most = sorted(last, key=lambda table: middle.get(table, 0) - last[table])[:4]
        return "".join(f"; {table} went from {middle.get(table, 0)} to {last[table]}" for table in most)
