"""Scores claims: an example of a `program` rule that speaks JSON Lines.

program:
  run: [python3, score.py]
  fields: {score: integer}
"""

import json
import sys
from decimal import Decimal
from typing import Any

POINT_VALUE = Decimal(100)
HIGHEST_SCORE = 99


def score(claim: dict[str, Any]) -> None:
    """Give the claim a score, or mark it as dropped or rejected."""
    if claim["status"] == "VOID":
        claim["_drop"] = True
    elif claim["amount"] is None:
        claim["_reject"] = "the claim has no amount"
    else:
        # A decimal arrives as a string, so that no digit is lost.
        points = int(abs(Decimal(claim["amount"])) / POINT_VALUE)
        claim["score"] = min(points, HIGHEST_SCORE)


def main() -> None:
    """Answer each line of standard input with one line."""
    for line in sys.stdin.buffer:
        claim = json.loads(line)
        score(claim)
        print(json.dumps(claim), flush=True)


if __name__ == "__main__":
    main()
