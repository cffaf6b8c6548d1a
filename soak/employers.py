"""Plays the legacy application, whose changes go by a replica, a capture and a JMS queue to the SOAP service."""

import json
from collections import Counter
from datetime import date
from typing import Any

from soak.example import Example, row

MISSPELT, MENDED = ">B.C.<", ">BC<"


class Employers(Example):
    def prepare(self) -> None:
        site, tables = self.site, (self.site.disk / "legacy.sql").read_text()
        # A subscription cannot make its own slot in the same server.
        slot = "select pg_create_logical_replication_slot('copy', 'pgoutput')"
        site.sql("legacy", f"{tables} create publication everything for all tables; {slot}")
        source = f"connection '{site.bench.env['LEGACY_URL']}' publication everything"
        site.sql("replica", f"{tables} create subscription copy {source} with (copy_data = off, create_slot = off)")
        site.shell("dayend capture install legacy-employers")
        # How many messages each employer has caused.
        self.changes: Counter[int] = Counter()
        self.journal = site.stack.enter_context((site.folder / "calls.jsonl").open("rb"))
        # By their idempotency keys. A call may come again after a kill, but only under the same key.
        self.calls: dict[str, list[dict[str, Any]]] = {}

    def work(self, day: date) -> None:
        random, statements = self.random, []
        for _ in range(random.randrange(2, 6)):
            employer, province = len(self.changes) + 1, "B.C." if random.random() < 0.1 else "BC"
            name = self.change(employer, "RegisterEmployer")
            statements += [
                f"insert into employers values ({employer}, '{name}', '{province}', 'draft') on conflict do nothing",
                f"insert into sites values ({employer}, {employer}, 'Hope') on conflict do nothing",
                f"update employers set status = 'complete' where id = {employer} and status = 'draft'",
            ]
        for _ in range(random.randrange(3, 10)):
            employer = random.randint(max(1, len(self.changes) - 8), len(self.changes))
            before, name = self.name(employer), self.change(employer, "UpdateEmployer")
            statements.append(f"update employers set name = '{name}' where id = {employer} and name = '{before}'")
        self.site.sql("legacy", ";\n".join(statements))
        self.site.until("the SOAP service has every change", lambda: self.read_calls() >= self.changes.total())

    def name(self, employer: int) -> str:
        return f"Fir & Cedar {employer}.{self.changes[employer]}"

    def change(self, employer: int, operation: str) -> str:
        self.changes[employer] += 1
        self.books.expect("SOAP calls", row(employer, self.changes[employer], operation, self.name(employer), "BC"))
        return self.name(employer)

    def read_calls(self) -> int:
        for line in self.journal.readlines():
            if not line.endswith(b"\n"):
                self.journal.seek(-len(line), 1)
                break
            call = json.loads(line)
            self.calls.setdefault(call["idempotency_key"], []).append(call)
        return len(self.calls)

    def take_stock(self) -> None:
        self.read_calls()
        firsts = [calls[0] for calls in self.calls.values()]
        employers = {call["id"]: call["employer_id"] for call in firsts if "employer_id" in call}
        turns: Counter[str] = Counter()
        for calls in self.calls.values():
            employer = employers[calls[0]["id"]]
            turns[employer] += 1
            said = {row(employer, turns[employer], it["operation"], it["name"], it["province"]) for it in calls}
            self.books.find("SOAP calls", said)
