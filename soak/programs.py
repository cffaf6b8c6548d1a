"""A job round the two example programs. Its last step must not be repeated, so a kill can leave it in doubt."""

from datetime import date
from decimal import Decimal

from soak.example import Example, money, rounded, row
from soak.files import entry
from soak.site import Site

JOB = """
steps:
  score:
    read:
      file: inbox/to-score-${business_date}.csv
      csv: {fields: {claim: text, status: text, amount: "decimal(9,2)"}}
    program: {run: [/usr/bin/python3, -S, score.py], fields: {score: integer}}
    write: {db: scores, table: scores, columns: [claim, score], create: true}
    checkpoint: {records: 50}
  rate:
    after: []
    read:
      file: inbox/policies-${business_date}.csv
      csv: {fields: {policy_id: text, risk_class: text, sum_insured: "decimal(13,2)", adjustment: "decimal(7,2)"}}
    program: {run: [./rate], copybook: {path: rate.cpy, encoding: ascii}}
    write: {file: "out/premiums-${business_date}.csv", columns: [policy_id, premium]}
    checkpoint: {records: 50}
  announce:
    after: [score, rate]
    run: [sh, -c, 'sleep 0.2; echo "$0" >> ../announced; sleep 0.2', "${business_date}"]
"""
RATES = {"A": Decimal("0.00125"), "B": Decimal("0.00340")}


def announced(site: Site) -> list[str]:
    return (site.folder / "announced").read_text().split()


class Programs(Example):
    def prepare(self) -> None:
        (self.site.disk / "jobs/programs.yaml").write_text(JOB)
        self.site.shell("cobc -x rate.cob && touch ../announced")

    def work(self, day: date) -> None:
        random = self.random
        claims, policies = "claim,status,amount\n", "policy_id,risk_class,sum_insured,adjustment\n"
        premiums = "policy_id,premium\n"
        for number in range(random.randrange(60, 200)):
            name, status = f"{day:%y%m%d}-{number}", random.choice(["OPEN", "OPEN", "PAID", "VOID"])
            amount, adjustment = money(random.randrange(1_200_000)), money(random.randrange(10_000))
            claims += f"{name},{status},{amount}\n"
            if status != "VOID":
                self.books.expect("scores", row(name, min(int(amount / 100), 99)))
            risk = random.choice("AABBX")
            policies += f"{name},{risk},{amount},{adjustment}\n"
            if risk in RATES:
                premiums += f"{name},{rounded(amount * RATES[risk] + adjustment)}\n"
        for name, text in [(f"inbox/to-score-{day}.csv", claims), (f"inbox/policies-{day}.csv", policies)]:
            self.site.deliver(name, text.encode())
            self.books.expect("files", entry(name, text.encode()))
        self.books.expect("files", entry(f"out/premiums-{day}.csv", premiums.encode()))
        self.books.expect("commands", str(day))
        self.run("programs", day)

    def take_stock(self) -> None:
        self.books.find("scores", self.site.sql("scores", "select claim, score from scores"))
        self.books.find("commands", announced(self.site))
