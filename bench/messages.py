"""Messages of 1 KB through a route into PostgreSQL: published over HTTP, and from RabbitMQ beside Apache Camel."""

import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import Bench, report

ROOT = Path(__file__).resolve().parent.parent
CAMEL = f"env HOME={Path.home()} {ROOT}/bench/camel/run"
BATCH = 1000
KEYS = 10_000
TABLE = """drop table if exists payments;
create table payments (n bigint generated always as identity primary key, id bigint, account text, amount numeric(11,2),
                       sent numeric, note text, at timestamptz default clock_timestamp())"""
ROUTE = """from: {source}
read: {{json: {{fields: {{id: integer, account: text, amount: 'decimal(11,2)', sent: decimal, note: text}}}}}}
key: account
check: {{positive: amount > 0}}
to: {{db: pg, table: payments}}"""
# A row counts as there when another session sees it. That commits as it goes, since one long transaction would keep
# the whole server from clearing dead rows.
WATCHER = """create temp table seen (n bigint, at numeric);
create index on seen (n, at);
do $$ declare deadline timestamptz = now() + interval '5 min'; begin
  while coalesce((select max(n) from seen), 0) < {count} and clock_timestamp() < deadline loop
    insert into seen select max(n), extract(epoch from clock_timestamp()) from payments;
    commit;
    perform pg_sleep(0.001);
  end loop;
end $$;
select percentile_disc(array[0.5, 0.99]) within group (order by
  1000 * ((select at from seen where seen.n >= payments.n order by n, at limit 1) - sent)) from payments"""
NOTE = "".join(f"{word:08x} " for word in range(0, 2**32, 2**32 // 105))


def payment(number: int, account: str, amount: str = "12.50", sent: float = 0) -> str:
    return f'{{"id":{number},"account":"{account}","amount":{amount},"sent":{sent:.6f},"note":"{NOTE}"}}'


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def wait_until(holds: Callable[[], object], pause: float = 0.05) -> None:
    deadline = time.monotonic() + 300
    while not holds():
        if time.monotonic() > deadline:
            raise SystemExit("gave up waiting")
        time.sleep(pause)


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def sql(bench: Bench, statements: str) -> str:
    bench.write("query.sql", statements)
    return bench.shell("psql -qAt -v ON_ERROR_STOP=1 -f query.sql").strip()


@contextmanager
def running(bench: Bench, line: str) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(f"exec {line} >>background.log 2>&1", shell=True, cwd=bench.folder, env=bench.env)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGKILL)
        process.wait()


class Server:
    def __init__(self, port: int, token: str, process: subprocess.Popen[bytes]) -> None:
        self.port, self.token, self.process = port, token, process

    def caller(self) -> Callable[..., Any]:
        """A connection of its own. It spends less of the two cores than http.client would."""
        connection = socket.create_connection(("127.0.0.1", self.port))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        replies = connection.makefile("rb")

        def call(path: str, body: bytes = b"") -> Any:
            head = f"{'POST' if body else 'GET'} /api/v1/{path} HTTP/1.1\r\nHost: dayend\r\n"
            head += f"Authorization: Bearer {self.token}\r\nContent-Length: {len(body)}\r\n\r\n"
            connection.sendall(head.encode() + body)
            status, *headers = iter(lambda: replies.readline().strip(), b"")
            answer = replies.read(next(int(it[15:]) for it in headers if it.startswith(b"content-length:")))
            if b" 200 " not in status:
                raise SystemExit(f"{path}: {status!r} {answer!r}")
            return json.loads(answer)

        return call

    def route(self) -> Any:
        return self.caller()("routes")[0]

    def publish(self, count: int, prefix: str, amount: str = "12.50") -> None:
        """From two connections. The batches go round the keys."""
        lines = [f'{{"json":{payment(n, f"{prefix}{n}", amount)}}}' for n in range(min(count, KEYS))]
        batches = [f'{{"messages":[{",".join(lines[n : n + BATCH])}]}}'.encode() for n in range(0, len(lines), BATCH)]

        def send(half: int) -> None:
            call = self.caller()
            for number in range(half, count // BATCH, 2):
                call("topics/payments/batches", batches[number % len(batches)])

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(send, range(2)))

    def rate(self, bench: Bench, count: int) -> float:
        sql(bench, "truncate payments; checkpoint")
        os.sync()
        wanted, started = self.route()["delivered"] + count, time.perf_counter()
        self.publish(count, "a")
        wait_until(lambda: self.route()["delivered"] >= wanted)
        seconds = time.perf_counter() - started
        assert sql(bench, "select count(*) from payments") == str(count)
        return count / seconds

    def megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@contextmanager
def serving(bench: Bench, store: str, source: str = "{topic: payments}") -> Iterator[Server]:
    sql(bench, f"{TABLE}; drop database if exists store with (force); create database store")
    bench.shell("rm -rf .dayend jobs routes && mkdir routes")
    bench.write("routes/payments.yaml", ROUTE.format(source=source))
    flag = f"--store postgres://postgres@127.0.0.1:{bench.env['PGPORT']}/store" if store == "PostgreSQL" else ""
    port, token = free_port(), bench.shell(f"dayend token create bench --role admin {flag}").strip()
    with running(bench, f"dayend serve --listen 127.0.0.1:{port} {flag}") as process:
        wait_until(lambda: listens(port))
        server = Server(port, token, process)
        wait_until(lambda: server.caller()("routes"))
        yield server


def latency(bench: Bench, server: Server, seconds: int) -> str:
    """From when each request was due, so that one which stalls does not hide the wait of those behind it."""
    publishers = 16
    sys.setswitchinterval(0.0005)
    sql(bench, "truncate payments restart identity; checkpoint")
    os.sync()
    start = time.time() + 0.5

    def send(first: int) -> None:
        call = server.caller()
        for number in range(first, seconds * 1000, publishers):
            due = start + number / 1000
            time.sleep(max(0, due - time.time()))
            call("topics/payments/messages", payment(number, f"a{number % KEYS}", sent=due).encode())

    with ThreadPoolExecutor(publishers + 1) as pool:
        watched = pool.submit(sql, bench, WATCHER.format(count=seconds * 1000))
        list(pool.map(send, range(publishers)))
        median, high = (float(it) for it in watched.result().strip("{}").split(","))
    assert sql(bench, "select count(*) from payments") == str(seconds * 1000)
    return f"{high:.1f} ms | Median: {median:.1f} ms"


def published(bench: Bench) -> None:
    count = bench.rows // 10
    for store in ["SQLite", "PostgreSQL"]:
        with serving(bench, store) as server:
            work = f"99th percentile at 1,000 a second, {store} store"
            report(work, latency(bench, server, min(15, count // BATCH)), "", "Under 20 ms")
            rate = statistics.median(server.rate(bench, count) for _ in range(bench.rounds))
            report(f"Batched publish to a table, {store} store", f"{rate:,.0f} a second", "", "", "20,000")
            if store == "SQLite":
                obstructed(bench, server, rate, count)


def obstructed(bench: Bench, server: Server, free: float, count: int) -> None:
    suspended, held, before = KEYS, bench.rows // 2, server.megabytes()
    for work, more, amount in [
        (f"The same beside {suspended:,} suspended keys", suspended, "0"),
        (f"The same with {held:,} held behind those", held, "12.50"),
    ]:
        server.publish(more, "stuck", amount)
        # It has read them all once this is through.
        server.rate(bench, BATCH)
        assert server.route()["suspended"] == suspended
        rate, memory = server.rate(bench, count), f"{server.megabytes():.0f} MB at most, from {before:.0f}"
        report(work, f"{rate:,.0f} a second", memory, f"{rate / free:.2f}x as fast", "0.5x")


@contextmanager
def rabbitmq(bench: Bench) -> Iterator[str]:
    port, names, home = free_port(), free_port(), bench.folder / "rabbit"
    home.mkdir()
    bench.write("rabbit/rabbitmq.conf", f"listeners.tcp.1 = 127.0.0.1:{port}")
    settings = {
        "MNESIA_BASE": home / "data",
        "LOG_BASE": home / "logs",
        "CONFIG_FILE": home / "rabbitmq.conf",
        "CONF_ENV_FILE": home / "none",
        "ENABLED_PLUGINS_FILE": home / "plugins",
        "NODENAME": "rabbit@localhost",
        "DIST_PORT": free_port(),
        "ALLOW_INPUT": 1,
        "SERVER_ERL_ARGS": "-noinput -start_epmd false +sbwt none +sbwtdcpu none +sbwtdio none "
        "-kernel inet_dist_use_interface {127,0,0,1}",
    }
    words = " ".join(f"'RABBITMQ_{name}={value}'" for name, value in settings.items())
    server = f"env LC_ALL=C.UTF-8 HOME={home} ERL_EPMD_PORT={names} {words} /usr/lib/rabbitmq/bin/rabbitmq-server"
    with running(bench, f"epmd -address 127.0.0.1 -port {names}"), running(bench, server):
        wait_until(lambda: listens(port))
        yield f"amqp://guest:guest@127.0.0.1:{port}"


def drained(bench: Bench, count: int, unmeasured: int) -> float:
    wait_until(lambda: int(sql(bench, "select coalesce(max(n), 0) from payments")) >= count, 0.5)
    assert sql(bench, "select count(*), count(distinct id) from payments") == f"{count}|{count}"
    took = sql(bench, f"select extract(epoch from max(at) - min(at)) from payments where n > {unmeasured}")
    return (count - unmeasured) / float(took)


def fill(bench: Bench, url: str, count: int, queues: str) -> None:
    bench.shell(f"/usr/bin/python3 -B {ROOT}/bench/fill_queues.py {url} {count} {queues} && sync")


def camel_rate(bench: Bench, url: str, queue: str, count: int, batch: int) -> float:
    sql(bench, f"{TABLE}; create unique index on payments (id)")
    os.sync()
    jdbc = f"jdbc:postgresql://127.0.0.1:{bench.env['PGPORT']}/postgres?user=postgres"
    insert = "insert into payments (id, account, amount, sent, note) "
    insert += "values (:#id, :#account, :#amount, :#sent, :#note) on conflict do nothing"
    with running(bench, f"env CAMEL_BATCH={batch} {CAMEL} {url} {queue} '{jdbc}' '{insert}'"):
        # The first half warms the JVM.
        return drained(bench, count, count // 2)


def from_rabbitmq(bench: Bench) -> None:
    count = bench.rows // 20
    bench.shell(CAMEL)
    ours, batched = [], []
    with rabbitmq(bench) as url:
        for turn in range(bench.rounds):
            fill(bench, url, count, f"dayend{turn} camel{turn}")
            with serving(bench, "SQLite", f"{{amqp: {{url: '{url}', queue: dayend{turn}}}}}"):
                ours.append(drained(bench, count, 0))
            batched.append(camel_rate(bench, url, f"camel{turn}", count, BATCH))
        fill(bench, url, count // 4, "plain")
        plain = camel_rate(bench, url, "plain", count // 4, 1)
    rate = statistics.median(ours)
    for name, peer, target in [("with hand-written batching", statistics.median(batched), "2x"), ("plain", plain, "")]:
        beside = f"Apache Camel, {name}: {peer:,.0f} a second"
        report("RabbitMQ to PostgreSQL", f"{rate:,.0f} a second", beside, f"{rate / peer:.2f}x as fast", target)


def routes(bench: Bench) -> None:
    published(bench)
    from_rabbitmq(bench)
