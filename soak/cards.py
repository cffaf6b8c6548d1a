"""Posts card transactions. Each day's right outcome depends on all the days before."""

from datetime import date
from decimal import Decimal

from soak.example import Example, money, rounded, row
from soak.files import entry

ACCOUNTS = range(1, 21)
Postings = list[tuple[str, Decimal]]


def statement(account: int, day: date, postings: Postings, balance: Decimal) -> bytes:
    def lines(*pairs: tuple[str, Decimal]) -> str:
        return "".join(f"{label:30}{amount:12,.2f}\n" for label, amount in pairs)

    total = sum((amount for _, amount in postings), Decimal(0))
    footer = lines((f"{len(postings)} postings", total), ("New balance", balance))
    return f"Statement of account {account} for {day}\n\n{lines(*postings)}\n{footer}".encode()


class Cards(Example):
    def prepare(self) -> None:
        self.site.shell("dayend run make-cards transactions=1 && rm inbox/transactions-*")
        self.balances = {account: money(0) for account in ACCOUNTS}
        self.last_posting = 0

    def work(self, day: date) -> None:
        random, count = self.random, self.random.randrange(50, 260)
        lines, declined, stray = ["posting_id,account_id,description,amount\n"], [], random.randrange(count)
        postings: dict[int, Postings] = {account: [] for account in ACCOUNTS}

        def post(posting: object, account: int, description: str, amount: Decimal) -> None:
            self.balances[account] += amount
            postings[account].append((description, amount))
            self.books.expect("postings", row(posting, account, day, description, amount))

        for index in range(count):
            self.last_posting += 1
            account = 99 if index == stray else random.choice(ACCOUNTS)
            description, amount = f"Purchase {self.last_posting}", money(random.randrange(100, 20_000))
            if random.random() < 0.2:
                description, amount = "Payment", money(-random.randrange(20_000, 50_000))
            lines.append(f"{self.last_posting},{account},{description},{amount}\n")
            if account not in ACCOUNTS:
                declined.append(f"{index + 1} known_account")
            elif self.balances[account] + amount > 1000 + 100 * account:
                declined.append(f"{index + 1} within_limit")
            else:
                post(self.last_posting, account, description, amount)
        for account in ACCOUNTS:
            if self.balances[account] > 0:
                post("", account, "Interest", rounded(self.balances[account] * Decimal("0.015")))
            if postings[account]:
                content = statement(account, day, postings[account], self.balances[account])
                self.books.expect("files", entry(f"out/statements/{day}/{account}.txt", content))
        name, content = f"inbox/transactions-{day}.csv", "".join(lines).encode()
        self.books.expect("files", entry(name, content), row(f"out/declined-{day}.csv", *declined))
        self.site.deliver(name, content)
        self.run("post", day)

    def take_stock(self) -> None:
        self.books.find("postings", self.site.sql("cards", "select * from postings"))
        self.books.expect("balances", *(row(*it) for it in self.balances.items()))
        self.books.find("balances", self.site.sql("cards", "select account_id, balance from accounts"))
