"""Turns the benchmarks' figures into a Markdown table, and the ratios into a plot.

usage: report.py PLOT.svg < lines of TITLE|UNIT|TARGET|REFERENCE|SERIES|FIGURE
"""

import html
import math
import statistics
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field

COLOURS = {"uring": "#1f6feb", "sockets": "#d97706"}
LEFT, WIDTH, TOP, STEP = 200, 480, 48, 24
LEAST, MOST = 1 / 4, 8


@dataclass
class Row:
    title: str
    unit: str
    target: str
    reference: str
    figures: dict[str, list[float]] = field(default_factory=dict)

    def ratio(self, link: str) -> float:
        """Within each round first, since that is what was measured side by side."""
        pairs = zip(self.figures[link], self.figures["reference"])
        return statistics.median(ours / theirs for ours, theirs in pairs)

    def margin(self, link: str) -> float:
        """1 is just on target, and more is better."""
        if not self.target:
            return math.inf
        bound = float(self.target[2:])
        return self.ratio(link) / bound if self.target[0] == ">" else bound / self.ratio(link)

    def spread(self, series: str) -> str:
        values = self.figures[series]
        return f"{statistics.median(values):.3g} ({min(values):.3g}-{max(values):.3g})"


def read(lines: Iterable[str]) -> list[Row]:
    rows: dict[str, Row] = {}
    for line in lines:
        title, unit, target, reference, series, figure = line.split("|")
        row = rows.setdefault(title, Row(title, unit, target, reference))
        row.figures.setdefault(series, []).append(float(figure))
    return list(rows.values())


def print_table(rows: list[Row], links: list[str]) -> None:
    print(f"| Work | Unit | {' | '.join(links)} | Reference | Ratios | Target |")
    print("|---" * (5 + len(links)) + "|")
    for row in rows:
        ratios = (f"{row.ratio(k):.2f}{'' if row.margin(k) >= 1 else ' (miss)'}" for k in links)
        cells = [row.title, row.unit, *map(row.spread, links)]
        cells += [f"{row.reference}: {row.spread('reference')}", ", ".join(ratios), row.target]
        print(f"| {' | '.join(cells)} |")


def place(margin: float) -> float:
    margin = min(max(margin, LEAST), MOST)
    return LEFT + WIDTH * math.log(margin / LEAST) / math.log(MOST / LEAST)


def text(x: float, y: float, anchor: str, words: str, colour: str = "#222") -> str:
    where = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {where} fill="{colour}">{html.escape(words)}</text>'


def plot(rows: list[Row], links: list[str]) -> str:
    bottom = TOP + STEP * len(rows)
    size = f'width="{LEFT + WIDTH + 30}" height="{bottom + 30}"'
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif"']
    parts += [f' font-size="13"><rect {size} fill="white"/>']
    parts += [text(12, 22, "start", "Each result against its target; right is better")]
    for i, link in enumerate(links):
        parts += [text(LEFT + WIDTH - 80 * i, 22, "end", f"\u25cf {link}", COLOURS[link])]
    for tick in (0.25, 0.5, 1, 2, 4, 8):
        colour = "#222" if tick == 1 else "#ddd"
        parts += [f'<path d="M{place(tick):.0f} {TOP - 12}V{bottom}" stroke="{colour}"/>']
        label = "target" if tick == 1 else f"{tick}\u00d7"
        parts += [text(place(tick), bottom + 18, "middle", label)]
    for i, row in enumerate(rows):
        y = TOP + STEP * i
        parts += [text(LEFT - 12, y + 8, "end", row.title)]
        for j, link in enumerate(links):
            where = f'cx="{place(row.margin(link)):.0f}" cy="{y + 7 * j}"'
            parts += [f'<circle {where} r="4.5" fill="{COLOURS[link]}"/>']
    return "\n".join([*parts, "</svg>\n"])


def main(path: str) -> int:
    rows = read(sys.stdin)
    if not rows:
        return 1
    links = [link for link in COLOURS if link in rows[0].figures]
    print_table(rows, links)
    with open(path, "w", encoding="utf-8") as file:
        file.write(plot([row for row in rows if row.target], links))
    print(f"\nMedian (least-greatest) of {len(rows[0].figures['reference'])} rounds. Plot: {path}")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
