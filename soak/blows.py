"""What is done to the server, and when."""

import errno
import os
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from random import Random

from soak.levels import cpu_seconds
from soak.site import Failure, Site

# After this share of the time the server is not killed again, so that a leak can show.
KILLS_UNTIL = 0.4
# What a server may spend while the disk is full, before it counts as being in a hot loop.
MOST_CORES, MOST_LOG_LINES_A_SECOND = 0.5, 20


def name(blow: Callable[[], None]) -> str:
    return blow.__name__.replace("_", " ")


class Blows:
    def __init__(self, site: Site, seed: int, seconds: float) -> None:
        self.site, self.random = site, Random(f"{seed} blows")
        self.dealt: Counter[str] = Counter()
        self.filler = site.disk / ".filler"
        rough = [self.kill, self.fill_disk, self.kill, self.restart_database, self.kill, self.kill_on_full_disk]
        self.plan: list[tuple[float, Callable[[], None]]] = []
        self.calm_from = seconds * KILLS_UNTIL
        self.spread(rough, 0, self.calm_from, 9)
        self.spread([self.fill_disk, self.restart_database], self.calm_from, seconds * 0.95, 45)

    def spread(self, blows: list[Callable[[], None]], start: float, end: float, apart: float) -> None:
        """Each kind comes once at least."""
        count = max(len(blows), int((end - start) / apart))
        for number in range(count):
            at = start + (end - start) * (number + self.random.random()) / count
            self.plan.append((at, blows[number % len(blows)]))

    def has_kills_left(self) -> bool:
        return any(blow in (self.kill, self.kill_on_full_disk) for _, blow in self.plan)

    def deal(self, now: float, busy_seconds: float) -> bool:
        """Deals the next blow if it is due, at some instant of the work that is just beginning."""
        if now > self.calm_from:
            # On a slow machine the blows fall behind their times.
            self.plan = [(at, blow) for at, blow in self.plan if at > self.calm_from or not self.dealt[name(blow)]]
        if not self.plan or self.plan[0][0] > now:
            return False
        blow = self.plan.pop(0)[1]
        time.sleep(self.random.random() ** 2 * busy_seconds)
        self.dealt[name(blow)] += 1
        with self.site.log.open("a") as log:
            print("soak:", name(blow), file=log)
        blow()
        return True

    def kill(self) -> None:
        self.site.kill_server()
        # One time in three, again while it recovers.
        if self.random.random() < 1 / 3:
            self.site.start_server()
            time.sleep(self.random.random() * 0.5)
            self.site.kill_server()
        self.start()

    def start(self) -> None:
        self.site.start_server()
        if not self.site.is_serving():
            raise Failure("the server does not start")

    def restart_database(self) -> None:
        self.site.restart_database()

    def fill_disk(self) -> None:
        site = self.site
        self.fill()
        began, cpu, logged = time.monotonic(), cpu_seconds(site), site.log.stat().st_size
        time.sleep(self.random.uniform(4, 12))
        seconds = time.monotonic() - began
        cores = (cpu_seconds(site) - cpu) / seconds
        lines = site.log.read_bytes()[logged:].count(b"\n") / seconds
        if cores > MOST_CORES or lines > MOST_LOG_LINES_A_SECOND:
            site.faults.append(f"on a full disk the server took {cores:.0%} of a core and logged {lines:.0f} lines/s")
        self.filler.unlink()

    def kill_on_full_disk(self) -> None:
        """It may refuse to start until there is room."""
        self.fill()
        time.sleep(self.random.uniform(0, 2))
        self.site.kill_server()
        self.site.start_server()
        time.sleep(self.random.uniform(2, 5))
        is_serving = self.site.is_serving()
        self.filler.unlink()
        if not is_serving:
            self.start()

    def fill(self) -> None:
        """Leaves a little room, so that it runs out in the middle of some work."""
        if self.random.random() < 0.7:
            # As after a clean start. Otherwise the store lives on in the room that its log already has.
            with closing(sqlite3.connect(self.site.store, timeout=1)) as store:
                store.execute("pragma wal_checkpoint(truncate)")
        with self.filler.open("wb", buffering=0) as filler:
            size, step = 0, 1 << 24
            while step >= 4096:
                try:
                    os.posix_fallocate(filler.fileno(), size, step)
                    size += step
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
                    step //= 8
            filler.truncate(size - self.random.choice([0, self.random.randrange(1 << 20)]))
