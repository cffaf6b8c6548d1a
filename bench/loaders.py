"""Four programs, each set up to validate a CSV file of claims and load it into PostgreSQL."""

import statistics
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import claims
from harness import Bench, Trial

# bench/spring-batch has the same in Java.
RULES = {
    "units_in_range": "units between 1 and 99",
    "not_negative": "billed >= 0 and allowed >= 0",
    "served_first": "served_on <= filed_on",
    "known_status": "status in ('PAID', 'OPEN', 'DENY', 'VOID')",
}
# For the programs that have no rules of their own.
CONSTRAINTS = "".join(f", check ({rule})" for rule in RULES.values())

SPRING_BATCH = Path(__file__).resolve().parent.parent / "target/tools/spring-batch"


@dataclass
class Cost:
    """A JVM's start is in `start_up`, and not in `seconds`."""

    seconds: float
    megabytes: float
    start_up: float = 0
    collecting: float = 0

    def __str__(self) -> str:
        start_up = f" after {self.start_up:.2f} s of start-up" if self.start_up else ""
        return f"{self.seconds:.2f} s{start_up}, {self.megabytes:.0f} MB"

    def then(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, max(self.megabytes, other.megabytes), self.start_up + other.start_up)


def typical(costs: list[Cost]) -> Cost:
    """The median times and the highest memory."""
    seconds, start_up = statistics.median(it.seconds for it in costs), statistics.median(it.start_up for it in costs)
    return Cost(seconds, max(it.megabytes for it in costs), start_up)


@dataclass
class Loader:
    bench: Bench

    name = ""
    recovery = "the same command"
    exit_code_with_rejects = 0
    skips_rejects = True

    def prepare(self) -> None:
        """Leaves an empty table, and no trace of an earlier load."""
        self.bench.shell(claims.empty_table(CONSTRAINTS))

    def command(self, file: str) -> str:
        raise NotImplementedError

    def rejects(self) -> int:
        """How many the last load kept for a person to mend."""
        raise NotImplementedError

    def recover(self, file: str) -> Cost:
        return self.time(self.command(file))

    def time(self, command: str, exit_code: int = 0) -> Cost:
        timing = self.bench.once(Trial(command, exit_code=exit_code))
        return Cost(timing.seconds, timing.megabytes)

    def load(self, file: str, exit_code: int = 0) -> Cost:
        self.prepare()
        return self.time(self.command(file), exit_code)


class Dayend(Loader):
    name = "Dayend"
    exit_code_with_rejects = 4

    def prepare(self) -> None:
        self.bench.shell(claims.empty_table())

    def command(self, file: str) -> str:
        checks = " ".join(f'--set "check.{name}={rule}"' for name, rule in RULES.items())
        # A number, as Spring Batch's limit is.
        return f"dayend copy {file} pg --table claims --set rejects.limit={self.bench.rows} {checks}"

    def rejects(self) -> int:
        return len(self.bench.shell("dayend rejects 1 --json").splitlines())


class Psql(Loader):
    name = "psql \\copy"
    exit_code_with_rejects = 1
    skips_rejects = False

    def command(self, file: str) -> str:
        return f"psql -c '\\copy claims from {file} csv header'"


class Pgloader(Loader):
    """Parsing bounds it, whatever its options. Batches are a fifth of its default, since each reject resends one."""

    name = "pgloader"
    recovery = "counting the table's rows, then a load edited to skip that many lines"

    def command(self, file: str, skip: int = 0) -> str:
        self.bench.write(
            "claims.load",
            f"""load csv from '{file}' into postgresql://postgres@127.0.0.1:{self.bench.env["PGPORT"]}/postgres
            target table claims with skip header = {1 + skip}, fields terminated by ',', batch rows = 5000;""",
        )
        self.bench.shell("rm -rf pgloader")
        return f"pgloader --quiet --root-dir {self.bench.folder}/pgloader/ claims.load"

    def rejects(self) -> int:
        return int(self.bench.shell("grep -c . pgloader/claims/claims.dat"))

    def recover(self, file: str) -> Cost:
        """It keeps no position. This finds one, provided that nothing was rejected and the table was empty."""
        counting = self.time("psql -Atc 'select count(*) from claims' --output count")
        return counting.then(self.time(self.command(file, int(self.bench.shell("cat count")))))


@dataclass
class SpringBatch(Loader):
    chunk: int = 1000
    heap: int = 512

    name = "Spring Batch"
    recovery = "`recover`, then `restart` (the same command is refused)"

    def prepare(self) -> None:
        with zipfile.ZipFile(next(SPRING_BATCH.glob("lib/spring-batch-core-*.jar"))) as jar:
            schema = jar.read("org/springframework/batch/core/schema-postgresql.sql").decode()
        self.bench.write("repository.sql", f"{schema}\ncreate table rejects (input text, reason text);")
        self.bench.shell(f"{claims.empty_table()} -f repository.sql")

    def command(self, file: str, operation: str = "start") -> str:
        return (
            f"java -XX:+UseSerialGC -Xms{self.heap}m -Xmx{self.heap}m -XX:+ExitOnOutOfMemoryError"
            f" -Durl='jdbc:postgresql://127.0.0.1:{self.bench.env['PGPORT']}/postgres?user=postgres'"
            f" -Dfile={file} -Dchunk={self.chunk} -classpath '{SPRING_BATCH}/classes:{SPRING_BATCH}/lib/*'"
            f" LoadClaims {operation}"
        )

    def rejects(self) -> int:
        return int(self.bench.shell("psql -Atc 'select count(*) from rejects'"))

    def recover(self, file: str) -> Cost:
        self.bench.shell(f"{self.command(file)} 2>&1 | grep JobExecutionAlreadyRunningException")
        return self.time(self.command(file, "recover")).then(self.time(self.command(file, "restart")))

    def time(self, command: str, exit_code: int = 0) -> Cost:
        whole = super().time(command, exit_code)
        start_up, collecting = (int(it) / 1000 for it in self.bench.shell("cat jvm-times").split())
        return replace(whole, seconds=whole.seconds - start_up, start_up=start_up, collecting=collecting)
