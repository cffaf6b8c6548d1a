"""Plays the partner's mainframe, which sends invoices in EBCDIC and collects the decisions."""

from datetime import date, timedelta
from decimal import Decimal

from soak.example import Example, money, rounded, row
from soak.files import entries, entry

PROVIDERS = [f"P{number:05}" for number in range(1, 61)]


def text(value: object, width: int) -> bytes:
    return str(value).ljust(width).encode("cp037")


def packed(number: int, digits: int, sign: str) -> bytes:
    return bytes.fromhex(f"{number:0{digits}}{sign}")


def trailer(count: int, cents: int, filler: int) -> bytes:
    return text(f"T{count:09}", 10) + packed(cents, 15, "c") + text("", filler)


class Insurer(Example):
    def prepare(self) -> None:
        self.last_claim = 0
        self.rates: dict[str, int] = {}

    def work(self, day: date) -> None:
        self.rates = {provider: self.random.randrange(500, 1000) for provider in PROVIDERS}
        providers = b"".join(text(f"D{it}Clinic {it}", 37) + packed(rate, 5, "f") for it, rate in self.rates.items())
        providers += text(f"T{len(PROVIDERS):09}", 40)
        for name, content in [("providers.dat", providers), ("invoices.dat", self.invoices(day))]:
            self.site.deliver(f"partner/out/{name}", content)
            self.books.expect("files", entry(f"inbox/{day}/{name}", content))
            self.books.expect("archived files", entry("", content))
        self.run("night", day)

    def invoices(self, day: date) -> bytes:
        """Makes the day's file, and enters all that must come of it."""
        random = self.random
        # Some are longer than a checkpoint.
        count = random.randrange(2100, 4500) if random.random() < 0.15 else random.randrange(50, 500)
        claims = range(self.last_claim + 1, self.last_claim + count + 1)
        self.last_claim, stranger = claims[-1], random.choice(claims)
        details, decisions, total, total_payable = [], [], 0, 0
        for claim in claims:
            provider = "P0002X" if claim == stranger else random.choice(PROVIDERS)
            member, cents = f"Member {random.randrange(10_000)}", random.randrange(500, 100_000)
            served = day - timedelta(random.randrange(30))
            status = "VOID" if claim != stranger and random.random() < 0.02 else "OPEN"
            record = text("D", 1) + packed(claim, 9, "f") + text(provider + member, 30)
            record += packed(int(f"{served:%Y%m%d}"), 9, "f") + packed(cents, 9, "c") + text(status, 14)
            details.append((text(provider, 6), claim, record))
            total += cents
            if claim != stranger and status == "OPEN":
                payable = rounded(money(cents) * self.rates[provider] / 1000)
                decision = "REVIEW" if cents > 90_000 else "PAY"
                self.books.expect("claims", row(claim, provider, member, served, money(cents), payable, decision, day))
                answer = text("D", 1) + packed(claim, 9, "f") + text(decision, 6)
                decisions.append(answer + packed(int(payable * 100), 9, "c") + text("", 13))
                total_payable += int(payable * 100)

        def whole(records: list[tuple[bytes, int, bytes]]) -> bytes:
            return text(f"H{day:%Y%m%d}", 60) + b"".join(it[2] for it in records) + trailer(count, total, 42)

        # The sort goes by EBCDIC, where letters come before digits.
        in_order, answers = sorted(details), b"".join(decisions) + trailer(len(decisions), total_payable, 12)
        # The header is the first record.
        rejected = 2 + [it[1] for it in in_order].index(stranger)
        self.books.expect(
            "files",
            entry(f"work/invoices-{day}.dat", whole(in_order)),
            entry(f"out/decisions-{day}.dat", answers),
            entry(f"partner/in/decisions-{day}.dat", answers),
            row(f"out/rejects-{day}.csv", f"{rejected} known_provider"),
        )
        return whole(details)

    def take_stock(self) -> None:
        columns = "claim_id, provider_id, member_name, served_on, amount, payable, decision, decided_on"
        self.books.find("claims", self.site.sql("claims", f"select {columns} from claims where sent_on = decided_on"))
        self.books.expect("providers", *(row(it, Decimal(rate).scaleb(-3)) for it, rate in self.rates.items()))
        self.books.find("providers", self.site.sql("claims", "select provider_id, rate from providers"))
        # An archive gives a suffix to a name that is taken.
        archive = (self.site.disk / "partner/done").iterdir()
        self.books.find("archived files", (entry("", path.read_bytes()) for path in archive))
        self.books.find("files", entries(self.site.disk, "partner/in", "partner/out"))
