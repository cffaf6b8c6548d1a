"""Runs the benchmarks, and prints a Markdown table."""

import argparse
import os
import tempfile
from pathlib import Path

import cluster
import console
import files
import jobs
import loading
import messages
import peers
import server
from harness import Bench

PARTS = {
    "postgresql": loading.postgresql,
    "sqlite": loading.sqlite,
    "peers": peers.compare,
    "convert": files.convert,
    "sort": files.sort,
    "jobs": jobs.steps,
    "online": loading.online,
    "messages": messages.routes,
    "memory": files.memory,
    "server": server.large_site,
    "console": console.pages,
    "airflow": server.airflow,
    "cluster": cluster.cluster,
}


def uncache(binary: Path) -> None:
    """What a linker has just written is cached in stretches of megabytes, each of which counts as resident in full."""
    with binary.open() as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dayend", type=Path, help="a release build")
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part called {unknown.pop()}")
    uncache(arguments.dayend)
    with tempfile.TemporaryDirectory(prefix="dayend-bench-") as folder:
        bench = Bench(arguments.dayend.resolve(), Path(folder), arguments.rows, arguments.rounds)
        try:
            bench.start_server()
            print("| Work | Dayend | Beside | Result | Target |\n|---|---|---|---|---|")
            for name in arguments.parts or PARTS:
                PARTS[name](bench)
        finally:
            bench.stop_server()


if __name__ == "__main__":
    main()
