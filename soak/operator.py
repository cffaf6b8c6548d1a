"""Does what the manual tells an operator to do, and nothing else."""

import http.client
from collections import Counter
from contextlib import suppress
from typing import Any

from soak import employers, supply_chain
from soak.example import Books, row
from soak.programs import announced
from soak.site import NotYet, Site

# Whose messages are sent wrong on purpose: what the reason says, and how to mend them.
MISTAKES = {
    "B.C.": [employers.MISSPELT, employers.MENDED],
    "known_article": [supply_chain.MISSPELT, supply_chain.MENDED],
}


class Operator:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.acts: Counter[str] = Counter()
        # Why runs had to be resumed, since somebody last cleared this.
        self.troubles: list[str] = []
        self.runs: dict[int, str] = {}
        self.tasks: dict[int, str] = {}

    def watch(self) -> None:
        while not self.site.is_over.wait(0.7):
            with suppress(OSError, http.client.HTTPException, NotYet):
                for state in ["failed", "blocked", "stopped"]:
                    for run in self.site.call(f"runs?state={state}")["items"]:
                        with suppress(NotYet):
                            self.mend_run(run)
                for message in self.site.call("messages?state=suspended")["items"]:
                    self.mend_message(message)

    def act(self, verb: str, path: str, body: object, why: str) -> None:
        self.site.call(f"{path}/{verb}", body)
        self.acts[f"{verb} a {path.split('/')[0].removesuffix('s')}"] += 1
        with (self.site.folder / "operator.log").open("a") as log:
            print(verb, path, why, file=log)

    def mend_run(self, run: dict[str, Any]) -> None:
        path, steps = f"runs/{run['run']}", {step["name"]: step for step in run["steps"]}
        wrong = [it for it in steps.values() if it["state"] in ("failed", "blocked", "in_doubt")]
        why = f"{run['job']}: " + "; ".join(f"{it['name']} {it['state']}: {it.get('message')}" for it in wrong)
        self.troubles.append(why)
        if steps.get("announce", {}).get("state") != "in_doubt":
            self.act("resume", path, {}, why)
            return
        # The command may have outlived the server. Only once it is gone can anyone tell what it did.
        with suppress(NotYet):
            self.site.call(f"{path}/stop", {})
        if run["business_date"] in announced(self.site):
            self.act("mark-ok", path, {"step": "announce"}, why)
            self.act("resume", path, {}, why)
        else:
            self.act("rerun", path, {"step": "announce"}, why)

    def mend_message(self, message: dict[str, Any]) -> None:
        which, why = {"ids": [message["id"]]}, message["reason"]
        if replace := next((mend for sign, mend in MISTAKES.items() if sign in why), None):
            self.act("edit", "messages", {"which": which, "replace": replace, "resume": True}, why)
        else:
            self.site.faults.append(f"a sound message was suspended on {message['route']}: {why}")
            self.act("resume", "messages", {"which": which}, why)

    def note_history(self) -> None:
        """Each day, before retention removes it."""
        for run in self.site.ask("runs?limit=1000")["items"]:
            if run["served"]:
                self.runs[run["run"]] = row(run["job"], run.get("key") or run["business_date"], run["state"])
        for task in self.site.ask("tasks?limit=1000")["items"]:
            self.tasks[task["id"]] = row(task["key"], task["state"], task["answers"].get("discount"))

    def take_stock(self, books: Books) -> None:
        self.note_history()
        books.find("runs", self.runs.values())
        books.find("tasks", self.tasks.values())
        for route in self.site.ask("routes"):
            if route["backlog"] or route["unrouted"] or route["trouble"]:
                self.site.faults.append(f"a route is not through: {route}")
        self.site.shell("dayend audit verify")
