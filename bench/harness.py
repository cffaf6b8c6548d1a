"""A folder, a throwaway PostgreSQL, and the timing of commands in turns."""

import os
import shutil
import socket
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Trial:
    """Three shell commands, of which only `run` is timed. Each must succeed."""

    run: str
    before: str = "true"
    after: str = "true"
    exit_code: int = 0


@dataclass
class Timing:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s"


class Bench:
    def __init__(self, dayend: Path, folder: Path, rows: int, rounds: int) -> None:
        self.folder, self.rows, self.rounds = folder, rows, rounds
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        # Debian keeps the server's programs off the path.
        programs = [dayend.parent, *Path("/usr/lib/postgresql").glob("*/bin"), os.environ["PATH"]]
        self.env = {
            "PATH": ":".join(map(str, programs)),
            "LC_ALL": "C",
            "PGDATA": str(folder / "server/data"),
            "PGHOST": "127.0.0.1",
            "PGPORT": str(port),
            "PGUSER": "postgres",
        }
        self.write("dayend.yaml", f"connections: {{pg: 'postgres://postgres@127.0.0.1:{port}/postgres'}}")
        # PostgreSQL refuses to run as root.
        self.as_server = "setpriv --reuid=postgres --regid=postgres --init-groups " if os.geteuid() == 0 else ""

    def start_server(self) -> None:
        self.folder.chmod(0o755)
        (self.folder / "server").mkdir()
        if self.as_server:
            shutil.chown(self.folder / "server", "postgres")
        self.shell(f"{self.as_server}initdb --auth=trust --username=postgres --encoding=UTF8 --locale=C.UTF-8")
        self.shell(f"{self.as_server}pg_ctl start --wait --log server/log -o '-k {self.folder}/server'")

    def stop_server(self) -> None:
        self.shell(f"{self.as_server}pg_ctl stop --mode=immediate || true")

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text)

    def size(self, name: str) -> int:
        return (self.folder / name).stat().st_size

    def start(self, line: str) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        return subprocess.Popen(line, shell=True, cwd=self.folder, env=self.env, text=True, stdout=pipe, stderr=pipe)

    def shell(self, line: str, exit_code: int = 0) -> str:
        process = self.start(line)
        output, errors = process.communicate()
        if process.returncode != exit_code:
            raise SystemExit(f"{line}\nexited with {process.returncode}:\n{output}{errors}")
        return output

    def once(self, trial: Trial) -> Timing:
        self.shell(f"{trial.before} && sync")
        started = time.perf_counter()
        self.shell(f"/usr/bin/time --quiet -f %M -o peak {trial.run}", trial.exit_code)
        seconds = time.perf_counter() - started
        self.shell(trial.after)
        return Timing(seconds, int((self.folder / "peak").read_text()) * 1024 / 1e6)

    def race(self, *trials: Trial) -> list[Timing]:
        """Takes them in turns, so that a noisy minute falls on all. Gives the median time and the highest memory."""
        rounds = [[self.once(trial) for trial in trials] for _ in range(self.rounds)]
        return [
            Timing(statistics.median(it.seconds for it in timings), max(it.megabytes for it in timings))
            for timings in zip(*rounds, strict=True)
        ]


def report(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def report_speed(work: str, ours: Timing, peer: str, theirs: Timing, target: str) -> None:
    report(work, ours, f"{peer}: {theirs}", f"{theirs.seconds / ours.seconds:.2f}x as fast", target)
