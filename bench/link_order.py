"""Lists the functions that ordinary work calls, for the linker to put side by side.

The system maps code 64 KB at a time, so a few scattered functions bring in far more than themselves.
Usage: link_order.py DAYEND > FILE
"""

import re
import sys
import tempfile
from pathlib import Path

from harness import Bench

TRACE = "valgrind --quiet --tool=callgrind --demangle=no --trace-children=yes"
SAMPLE = """create table payments (id bigint primary key, payee varchar(40), paid_on date, amount numeric(11,2), n int);
copy (select n id, 'Payee ' || n payee, current_date paid_on, n * 0.01 amount, n from generate_series(1, 100000) n)
to stdout csv header"""
# The smallest first, so that what it needs is not spread among the rest.
WORK = [
    "dayend copy payments.csv pg --table payments --set 'check.sound=amount >= 0 and payee is not null'",
    "dayend demo",
]


def functions_called(bench: Bench, command: str) -> list[str]:
    bench.shell(f"rm -f calls.* && {TRACE} --callgrind-out-file={bench.folder}/calls.%p {command}")
    calls = "".join(path.read_text() for path in bench.folder.glob("calls.*"))
    # A name is given once, after its number. A mark for the depth of recursion may follow it.
    return sorted(set(re.findall(r"^c?fn=\(\d+\) ([^'\n]+)", calls, re.MULTILINE)))


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="dayend-order-") as folder:
        bench = Bench(Path(sys.argv[1]).resolve(), Path(folder), rows=0, rounds=1)
        bench.start_server()
        try:
            bench.write("sample.sql", SAMPLE)
            bench.shell("psql -q -v ON_ERROR_STOP=1 -f sample.sql > payments.csv")
            names = [name for command in WORK for name in functions_called(bench, command)]
        finally:
            bench.stop_server()
    print(*dict.fromkeys(names), sep="\n")


if __name__ == "__main__":
    main()
