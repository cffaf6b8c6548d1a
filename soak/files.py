"""Puts files into a form in which the books can compare them."""

import csv
import hashlib
import json
from pathlib import Path

from soak.example import row


def entry(name: object, content: bytes) -> str:
    return row(name, len(content), hashlib.sha256(content).hexdigest()[:16])


def entry_of(path: Path, name: Path) -> str:
    """A reject counts by its record and its check, and not by the wording. An offer counts by its values."""
    if path.match("out/declined-*.csv") or path.match("out/rejects-*.csv"):
        with path.open(newline="") as text:
            return row(name, *(f"{it['record']} {it['reason'].split()[1]}" for it in csv.DictReader(text)))
    if path.match("out/offer-*.jsonl"):
        return row(name, offer(path.read_text()))
    return entry(name, path.read_bytes())


def offer(text: str) -> str:
    return row(*json.loads(text, parse_float=str).values())


def entries(root: Path, *folders: str) -> list[str]:
    """Hidden files too, so that one which was left half-written shows."""
    paths = (path for folder in folders for path in (root / folder).rglob("*") if path.is_file())
    return [entry_of(path, path.relative_to(root)) for path in paths]
