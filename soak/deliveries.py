"""A file of the same name comes each day. It starts a job that appends it to a table with no key, and moves it on."""

from datetime import date

from soak.example import Example, money, row
from soak.files import entry

JOB = """
params: {file: path}
trigger: {file: drop/payments.csv, renamed: true, every: 200ms}
steps:
  load:
    read: {file: "${file}", csv: {fields: {payment: text, amount: "decimal(9,2)"}}}
    write: {db: scores, table: payments, create: true}
    checkpoint: {records: 50}
  keep:
    transfer: {from: "${file}", to: "out/payments-${business_date}.csv", move: true}
"""


class Deliveries(Example):
    def prepare(self) -> None:
        (self.site.disk / "jobs/deliveries.yaml").write_text(JOB)
        (self.site.disk / "drop").mkdir()

    def work(self, day: date) -> None:
        text = "payment,amount\n"
        for number in range(self.random.randrange(60, 400)):
            name, amount = f"{day:%y%m%d}-{number}", money(self.random.randrange(1_200_000))
            text += f"{name},{amount}\n"
            self.books.expect("payments", row(name, amount))
        self.books.expect("files", entry(f"out/payments-{day}.csv", text.encode()))
        self.books.expect("runs", row("deliveries", day, "succeeded"))
        self.site.deliver("drop/payments.csv", text.encode())
        self.await_success(f"runs?job=deliveries&date={day}")

    def take_stock(self) -> None:
        self.books.find("payments", self.site.sql("scores", "select payment, amount from payments"))
