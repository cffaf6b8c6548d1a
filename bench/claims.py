"""The invented claims that every benchmark works on."""

import duckdb
from harness import Bench

COLUMNS = """claim_id bigint primary key, member_id varchar(10), provider_id varchar(7), member_name varchar(24),
    served_on date, filed_on date, diagnosis varchar(6), units integer, billed numeric(11,2), allowed numeric(11,2),
    status varchar(4), note varchar(20)"""

COPYBOOK = """\
       01  CLAIM.
           05  CLAIM-ID     PIC 9(11) COMP-3.
           05  MEMBER-ID    PIC X(10).
           05  PROVIDER-ID  PIC X(7).
           05  MEMBER-NAME  PIC X(24).
           05  SERVED-ON    PIC X(10).
           05  FILED-ON     PIC X(10).
           05  DIAGNOSIS    PIC X(6).
           05  UNITS        PIC S9(4) COMP.
           05  BILLED       PIC S9(9)V99 COMP-3.
           05  ALLOWED      PIC S9(9)V99 COMP-3.
           05  STATUS       PIC X(4).
           05  NOTE         PIC X(20).
"""

PROVIDERS = 5000


def csv(bench: Bench, rows: int) -> str:
    """Makes the file, unless it is there, and gives its name."""
    name = f"claims-{rows}.csv"
    query = f"""select n as claim_id, printf('M%09d', hash(n, 1) % 1000000000) as member_id,
        printf('P%06d', hash(n, 2) % {PROVIDERS}) as provider_id, 'Member Name ' || hash(n, 3) % 1000000 as member_name,
        date '2026-01-01' + (hash(n, 4) % 365)::int as served_on, date '2027-01-01' + (n % 31)::int as filed_on,
        printf('J%02d.%d', hash(n, 5) % 100, n % 10) as diagnosis, 1 + hash(n, 6) % 20 as units,
        (hash(n, 7) % 1000000)::int * 0.01 as billed, (hash(n, 8) % 500000)::int * 0.01 as allowed,
        ['PAID', 'OPEN', 'DENY', 'VOID'][1 + n % 4] as status, if(n % 3 = 0, null, 'see letter ' || n % 9973) as note
        from range(1, {rows + 1}) numbers (n)"""
    if not (bench.folder / name).exists():
        duckdb.execute(f"copy ({query}) to '{bench.folder / name}'")
    return name


def ebcdic(bench: Bench, rows: int) -> str:
    name = f"claims-{rows}.dat"
    bench.write("claim.cpy", COPYBOOK)
    if not (bench.folder / name).exists():
        bench.shell(f"dayend copy {csv(bench, rows)} {name} --copybook claim.cpy")
    return name


def empty_table(constraint: str = "") -> str:
    """A command that leaves PostgreSQL with an empty table, and neither Dayend nor the server with work pending."""
    return (
        'rm -rf .dayend && psql -v ON_ERROR_STOP=1 -c "drop schema public cascade; create schema public;'
        f' create table claims ({COLUMNS} {constraint}) with (autovacuum_enabled = off)" -c checkpoint'
    )


def has_rows(rows: int) -> str:
    return f'test "$(psql -Atc "select count(*) from claims")" = {rows}'
