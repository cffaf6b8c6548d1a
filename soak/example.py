"""What the examples' drivers share: the books of what must come out."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from random import Random
from typing import Any

from soak.site import Site


def money(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)


def rounded(amount: Decimal) -> Decimal:
    return amount.quantize(Decimal("0.01"), ROUND_HALF_UP)


def row(*values: object) -> str:
    """As psql prints it."""
    return "|".join(map(str, values))


class Books:
    """For each kind of thing, those that must be there, worked out from the input alone, and those that are."""

    def __init__(self) -> None:
        self.expected: dict[str, list[str]] = defaultdict(list)
        self.found: dict[str, list[str]] = defaultdict(list)

    def expect(self, kind: str, *things: str) -> None:
        self.expected[kind].extend(things)

    def find(self, kind: str, things: Iterable[str]) -> None:
        self.found[kind].extend(things)

    def differences(self, kind: str) -> tuple[list[str], list[str]]:
        """What is missing, and what is there too often or is wrong."""
        expected, found = Counter(self.expected[kind]), Counter(self.found[kind])
        return list((expected - found).elements()), list((found - expected).elements())


class Example(ABC):
    def __init__(self, site: Site, books: Books, seed: int) -> None:
        self.site, self.books, self.random = site, books, Random(f"{seed} {type(self).__name__}")
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Before the server starts."""

    @abstractmethod
    def work(self, day: date) -> None:
        """Gives the server a day's input, and waits until that is done."""

    @abstractmethod
    def take_stock(self) -> None:
        """Enters in the books what is in its tables."""

    def run(self, job: str, day: date) -> None:
        self.books.expect("runs", row(job, day, "succeeded"))
        run = self.site.ask(f"jobs/{job}/runs", {"date": str(day), "request": f"{job} {day}"})["run"]
        self.await_success(f"runs/{run}")

    def await_success(self, path: str) -> None:
        def has_succeeded() -> bool:
            reply: dict[str, Any] = self.site.call(path)
            return any(run["state"] == "succeeded" for run in reply.get("items", [reply]))

        self.site.until(f"{path} has succeeded", has_succeeded)
