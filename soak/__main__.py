"""Runs the soak, prints its tables, and exits with 1 unless all is well."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import time
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from harness import Bench, report

from soak.blows import Blows
from soak.cards import Cards
from soak.deliveries import Deliveries
from soak.employers import Employers
from soak.example import Books
from soak.files import entries
from soak.insurer import Insurer
from soak.levels import Levels
from soak.operator import Operator
from soak.programs import Programs
from soak.site import Failure, Site
from soak.supply_chain import SupplyChain

# A day takes this long at least, which keeps the load light.
DAY_SECONDS = 3


class Soak:
    def __init__(self, site: Site, seed: int, seconds: float) -> None:
        self.site, self.seconds, self.books = site, seconds, Books()
        self.operator, self.levels, self.blows = Operator(site), Levels(site), Blows(site, seed, seconds)
        shop = SupplyChain(site, self.books, seed)
        others = (Insurer, Cards, Employers, Programs, Deliveries)
        self.examples = [shop, *(kind(site, self.books, seed) for kind in others)]
        site.token = site.shell("dayend check >&2 && dayend token create operator --role operator --expires never")
        site.stack.callback(site.kill_server)
        self.blows.start()
        shop.open()
        self.pool = site.stack.enter_context(ThreadPoolExecutor(len(self.examples) + 2))
        site.stack.callback(site.is_over.set)
        self.watch = self.pool.submit(self.operator.watch)
        self.busy_seconds = 1.0

    def run(self) -> None:
        began, today, days = time.monotonic(), datetime.now(UTC).date(), 0
        while (now := time.monotonic() - began) < self.seconds:
            self.live_through(today + timedelta(days), now)
            days += 1
            self.site.set_clock(days)
            time.sleep(max(0, began + now + DAY_SECONDS - time.monotonic()))
        for title, counts in [("Blows", self.blows.dealt), ("The operator had to", self.operator.acts)]:
            print(f"{title}: {', '.join(f'{name} ({count})' for name, count in sorted(counts.items()))}")
        self.levels.judge()
        self.balance_books(days)

    def live_through(self, day: date, now: float) -> None:
        site, began = self.site, time.monotonic()
        self.operator.troubles.clear()
        blow: Future[object] = self.pool.submit(self.blows.deal, now, self.busy_seconds)
        work: list[Future[object]] = [self.pool.submit(example.work, day) for example in self.examples]
        for done in wait([blow, *work], return_when=FIRST_EXCEPTION).done:
            done.result()
        if self.watch.done():
            self.watch.result()
        if not blow.result():
            self.busy_seconds = min(time.monotonic() - began, DAY_SECONDS)
            site.faults += [f"on {day}, a day with no blow, {it}" for it in set(self.operator.troubles)]
        self.operator.note_history()
        if not self.blows.has_kills_left():
            site.patiently("the levels are read", self.levels.sample)

    def balance_books(self, days: int) -> None:
        site, books = self.site, self.books
        for example in self.examples:
            example.take_stock()
        self.operator.take_stock(books)
        books.find("files", entries(site.disk, "inbox", "drop", "work", "out"))
        site.faults += [line for line in site.log.read_text().splitlines() if "panicked" in line]
        print(f"\n| Over {days} days | Expected | Missing | Doubled or wrong |\n|---|---|---|---|")
        for kind in sorted(books.expected | books.found, key=str.lower):
            missing, extra = books.differences(kind)
            report(kind[0].upper() + kind[1:], f"{len(books.expected[kind]):,}", len(missing), len(extra))
            site.faults += [f"{kind}: missing: {it:.300}" for it in missing[:5]]
            site.faults += [f"{kind}: doubled or wrong: {it:.300}" for it in extra[:5]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("dayend", type=Path, help="the binary")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=random.randrange(10_000), help="settles the input and the blows")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="dayend-soak-"))
    print(f"Seed {arguments.seed}, {arguments.minutes:g} minutes, in {folder}", flush=True)
    # A copy, so that a build meanwhile does not change what is started after a kill.
    (folder / "bin").mkdir()
    dayend = Path(shutil.copy(arguments.dayend, folder / "bin/dayend"))
    with ExitStack() as stack:
        site = Site(Bench(dayend, folder, rows=0, rounds=0), stack, megabytes=64 + int(10 * arguments.minutes))
        try:
            Soak(site, arguments.seed, arguments.minutes * 60).run()
        except Failure as failure:
            site.faults.append(str(failure))
    if site.faults:
        sys.exit("\n".join(["\nFailed:", *dict.fromkeys(site.faults), f"The logs and the project are in {folder}"]))
    shutil.rmtree(folder)
    print("\nPassed.")


main()
