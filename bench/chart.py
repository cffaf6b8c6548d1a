"""Draws the loaders' speed and memory as bars."""

from html import escape
from pathlib import Path

from loaders import Cost, Dayend

# Each has about 4:1 of contrast against both white and a dark page.
TEXT, OURS, THEIRS = "#757d87", "#2f7de1", "#757d87"
WIDTH, TOP, ROW, LONGEST_BAR = 760, 40, 30, 220


def draw(path: Path, rows: int, costs: dict[str, Cost]) -> None:
    speeds = {name: rows / cost.seconds for name, cost in costs.items()}
    memory = {name: cost.megabytes for name, cost in costs.items()}
    left_out = "".join(
        f" {name}'s start-up, {it.start_up:.1f} s, is left out." for name, it in costs.items() if it.start_up
    )
    caption = f"{rows:,} CSV rows, validated and loaded into PostgreSQL.{left_out}"
    bottom = TOP + ROW * len(costs)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 32}"'
        f' viewBox="0 0 {WIDTH} {bottom + 32}" role="img" font-family="sans-serif" font-size="15" fill="{TEXT}">',
        f"<title>Speed and peak memory of {escape(', '.join(costs))}</title>",
        *(text(110, TOP + ROW * row + 15, name, 'text-anchor="end"') for row, name in enumerate(costs)),
        *panel(120, "Rows a second (more is better)", speeds, ""),
        *panel(450, "Peak memory (less is better)", memory, " MB"),
        text(15, bottom + 18, caption, 'font-size="13"'),
        "</svg>\n",
    ]
    path.write_text("\n".join(parts))


def panel(left: int, heading: str, values: dict[str, float], unit: str) -> list[str]:
    parts = [text(left, 24, heading, 'font-weight="bold"')]
    for row, (name, value) in enumerate(values.items()):
        top, length = TOP + ROW * row, round(LONGEST_BAR * value / max(values.values()))
        colour = OURS if name == Dayend.name else THEIRS
        parts.append(f'<rect x="{left}" y="{top}" width="{length}" height="20" fill="{colour}"/>')
        # More than three digits would be noise.
        shown = value if value < 1000 else float(f"{value:.3g}")
        parts.append(text(left + length + 6, top + 15, f"{shown:,.0f}{unit}"))
    return parts


def text(x: int, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'
