"""Plays the customers, who ask for quotes and order what they are offered, and the sales manager."""

import json
import sqlite3
from contextlib import closing
from datetime import date
from decimal import Decimal
from typing import Any

from soak.example import Example, rounded, row
from soak.files import entry, offer

PRICES = {"PUMP-40": Decimal("412.50"), "VALVE-8": Decimal("18.35")}
STOCK = 10_000_000
MISSPELT, MENDED = "VALVE8", "VALVE-8"


class SupplyChain(Example):
    def prepare(self) -> None:
        self.site.shell("dayend run open-shop")
        self.shop(f"update stock set on_hand = {STOCK}")
        self.stock = dict.fromkeys(PRICES, STOCK)
        self.manager = ""
        # By their ids, since one that was not acknowledged comes again.
        self.offers: dict[int, str] = {}

    def shop(self, statement: str) -> list[str]:
        with closing(sqlite3.connect(self.site.disk / "shop.db", isolation_level=None, timeout=60)) as shop:
            return [row(*values) for values in shop.execute(statement)]

    def open(self) -> None:
        """Once the server is up. Nobody answers for their own run, so the manager's token needs another maker."""
        site, password = self.site, "echo a-password-for-the-soak |"
        server = f"--server http://127.0.0.1:{site.port}"
        session = site.shell(
            f"{password} dayend user create mia --role admin >&2; {password} dayend sign-in mia {server}"
        )
        create = "dayend token create sam --groups sales-managers --expires never"
        self.manager = site.shell(f"DAYEND_TOKEN={session} {create} {server}")
        site.ask("subscriptions/customers", {"topic": "quotes.offered"}, "PUT")

    def publish(self, topic: str, key: str, body: str) -> None:
        self.site.ask(f"topics/{topic}/batches", {"messages": [{"id": key, "key": key, "body": body}]})

    def work(self, day: date) -> None:
        random, orders, discounts = self.random, {}, {}
        for number in range(3):
            quote, sku, quantity = f"Q-{day}-{number}", random.choice(list(PRICES)), random.randrange(1, 80)
            total = PRICES[sku] * quantity
            if total > 10_000:
                discounts[quote] = random.choice([0, 2, 5, 10])
                total = rounded(total * (100 - discounts[quote]) / 100)
                self.books.expect("tasks", row(quote, "completed", discounts[quote]))
            self.expect(quote, sku, quantity, total)
            orders[quote] = f'{{"purchase_order": "PO-{quote}", "quantity": {quantity}, "total": {total}}}'
            spelt = MISSPELT if sku == MENDED and random.random() < 0.15 else sku
            request = {"quote": quote, "customer": "Island Dairy", "sku": spelt, "quantity": quantity}
            self.publish("quotes.requested", quote, json.dumps(request))
        unanswered = dict(orders)

        def answer() -> bool:
            self.approve(discounts)
            self.order(unanswered)
            return not unanswered

        self.site.until("every offer has come", answer)
        for quote in orders:
            self.await_success(f"runs?key={quote}")

    def expect(self, quote: str, sku: str, quantity: int, total: Decimal) -> None:
        books, offered = self.books, row(quote, "Island Dairy", sku, quantity, total, "net 30")
        invoice = f"quote,purchase_order,customer,total\n{quote},PO-{quote},Island Dairy,{total}\n"
        books.expect("runs", row("quote", quote, "succeeded"))
        books.expect("offers", offered)
        books.expect("files", row(f"out/offer-{quote}.jsonl", offered))
        books.expect("files", entry(f"out/invoice-{quote}.csv", invoice.encode()))
        books.expect("orders, shipments and stock", row(quote, f"PO-{quote}", total), row(quote, sku, quantity))
        self.stock[sku] -= quantity

    def approve(self, discounts: dict[str, int]) -> None:
        for task in self.site.call("tasks?state=open")["items"] if discounts else []:
            answers = {"discount": str(discounts.get(task["key"], 0))}
            self.site.call(f"tasks/{task['id']}/complete", {"answers": answers}, token=self.manager)

    def order(self, unanswered: dict[str, str]) -> None:
        offers: list[dict[str, Any]] = self.site.call("subscriptions/customers/receive", {"lease_seconds": 5})[
            "messages"
        ]
        for message in offers:
            self.offers[message["id"]] = offer(message["body"])
            if order := unanswered.pop(message["key"], None):
                self.publish("orders.placed", message["key"], order)
        if offers:
            self.site.ask("subscriptions/customers/ack", {"ids": [message["id"] for message in offers]})

    def take_stock(self) -> None:
        self.order({})
        self.books.find("offers", self.offers.values())
        self.books.expect("orders, shipments and stock", *(row(*it) for it in self.stock.items()))
        for table in ["orders", "shipments", "stock", "reservations"]:
            self.books.find("orders, shipments and stock", self.shop(f"select * from {table}"))
