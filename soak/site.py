"""The project on its small disk, the server with its clock, and the servers round it."""

import http.client
import json
import shutil
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, TypeVar

from harness import Bench
from messages import ROOT, free_port, listens, running, wait_until

T = TypeVar("T")
# For anything at all, so that a slow machine passes and a server that never recovers does not.
PATIENCE_SECONDS = 240
SETTINGS = """
zone: UTC
retention: {runs: 5d, audit: 5d}
topics: {"#": {retain: 5s}}
connections:
  scores: ${env.SCORES_URL}
"""


class Failure(Exception):
    """The soak cannot go on."""


class NotYet(Exception):
    """It may work later."""


class Site:
    def __init__(self, bench: Bench, stack: ExitStack, megabytes: int) -> None:
        self.bench, self.stack, self.folder = bench, stack, bench.folder
        self.disk = bench.folder / "disk"
        self.store = self.disk / ".dayend/store.db"
        self.log = bench.folder / "dayend.log"
        self.port, self.token = free_port(), ""
        self.is_over = threading.Event()
        self.server: subprocess.Popen[bytes] | None = None
        # What went wrong, without stopping the soak.
        self.faults: list[str] = []
        self.disk.mkdir()
        bench.shell(f"mount -t tmpfs -o size={megabytes}m soak disk")
        stack.callback(bench.shell, "cp -a disk disk-at-the-end; umount --lazy disk; rmdir disk")
        # libfaketime leaves files there whenever its process is killed.
        bench.shell("mount -t tmpfs soak /dev/shm")
        stack.callback(bench.stop_server)
        bench.start_server()
        bench.shell("psql -c 'alter system set wal_level = logical' -c 'alter system set log_checkpoints = off'")
        self.restart_database()
        for name in ["claims", "cards", "scores", "legacy", "replica"]:
            bench.shell(f"createdb {name}")
            bench.env[f"{name.upper()}_URL"] = f"postgres://postgres@127.0.0.1:{bench.env['PGPORT']}/{name}"
        self.start_peers()
        self.gather_examples()
        self.set_clock(0)

    def gather_examples(self) -> None:
        """Makes one project of them all."""
        settings = SETTINGS
        for example in sorted(it for it in (ROOT / "examples").iterdir() if it.is_dir()):
            left_out = shutil.ignore_patterns("tests", ".*", "*.db", "out")
            shutil.copytree(example, self.disk, ignore=left_out, dirs_exist_ok=True)
            if (example / "dayend.yaml").exists():
                settings += (example / "dayend.yaml").read_text().partition("connections:\n")[2]
            if (sample := self.disk / "jobs/make-sample.yaml").exists():
                sample.rename(sample.with_stem(f"make-{example.name}"))
        (self.disk / "dayend.yaml").write_text(settings)

    def start_peers(self) -> None:
        shell, jms, soap = self.bench.shell, free_port(), free_port()
        # Both insist on a TLS port, which nothing here calls.
        key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout server.key"
        shell(f"openssl req -x509 {key} -subj /CN=soak -out server.pem")
        shell("cp server.pem ca.pem; cat server.key server.pem > server.both")
        built = ROOT / "target/tools/jms"
        java = f"java -Xmx256m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -classpath '{built}/classes:{built}/lib/*'"
        service = f"/usr/bin/python3 -B {ROOT}/tests/peers/soap_service.py"
        for line in [f"{java} Broker {jms} {free_port()}", f"{service} {soap} {free_port()}"]:
            self.stack.enter_context(running(self.bench, line))
        wait_until(lambda: listens(jms) and listens(soap), 0.5)
        self.bench.env |= {
            "JMS_URL": f"amqp://partner:s3cret%2Fpw@127.0.0.1:{jms}",
            "CMS_SOAP": f"http://127.0.0.1:{soap}/token/1.1",
            "CMS_PASSWORD": "s3cret/<pw>",
        }

    def restart_database(self) -> None:
        self.bench.shell(f"{self.bench.as_server}pg_ctl restart --mode=immediate --timeout=240 --log server/log")

    def set_clock(self, days_ahead: int) -> None:
        """History is kept for a day at least, so the server's clock must go faster than ours. Its timers do not."""
        self.bench.write("clock.new", f"+{days_ahead}d")
        (self.folder / "clock.new").replace(self.folder / "clock")
        # The file is read once a second.
        time.sleep(1.1)

    def start_server(self) -> None:
        clock = {
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(self.folder / "clock"),
            "FAKETIME_CACHE_DURATION": "0",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        command = ["dayend", "serve", "--listen", f"127.0.0.1:{self.port}"]
        with self.log.open("a") as log:
            self.server = subprocess.Popen(command, cwd=self.disk, env=self.bench.env | clock, stdout=log, stderr=log)

    def kill_server(self) -> None:
        if self.server:
            self.server.kill()
            self.server.wait()

    def is_serving(self) -> bool:
        """Waits until a server that has been started listens, or has given up."""
        server = self.server
        assert server
        self.until("the server listens", lambda: server.poll() is not None or listens(self.port))
        return server.poll() is None

    def shell(self, line: str) -> str:
        return self.bench.shell(f"cd disk && {line}").strip()

    def patiently(self, what: str, work: Callable[[], T]) -> T:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return work()
            except (NotYet, OSError, http.client.HTTPException) as reason:
                if time.monotonic() > deadline or self.is_over.wait(0.25):
                    raise Failure(f"gave up waiting until {what}: {reason}") from None

    def until(self, what: str, look: Callable[[], T | None]) -> T:
        def found() -> T:
            if value := look():
                return value
            raise NotYet("it has not happened")

        return self.patiently(what, found)

    def call(self, path: str, body: object = None, method: str = "", token: str = "") -> Any:
        """One try at the API."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            text, headers = None, {"Authorization": f"Bearer {token or self.token}"}
            if body is not None:
                text, method = json.dumps(body), method or "POST"
            connection.request(method or "GET", f"/api/v1/{path}", text, headers)
            answer = connection.getresponse()
            reply = answer.read().decode()
        if answer.status != 200:
            raise NotYet(f"{path}: {answer.status} {reply}")
        return json.loads(reply)

    def ask(self, path: str, body: object = None, method: str = "") -> Any:
        """For a call that may be repeated."""
        return self.patiently("the server answers", lambda: self.call(path, body, method))

    def sql(self, database: str, statements: str) -> list[str]:
        """For statements that may be repeated. Each commits by itself."""

        def once() -> list[str]:
            psql = ["psql", "-qAtX", "-v", "ON_ERROR_STOP=1", database]
            done = subprocess.run(psql, input=statements, env=self.bench.env, capture_output=True, text=True)
            if done.returncode != 0:
                raise NotYet(done.stderr)
            return done.stdout.splitlines()

        return self.patiently("PostgreSQL answers", once)

    def deliver(self, name: str, content: bytes) -> None:
        """Puts a file on the disk whole, as soon as there is room."""
        path = self.disk / name

        def once() -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".new").write_bytes(content)
            path.with_suffix(".new").replace(path)

        self.patiently(f"{name} is written", once)
