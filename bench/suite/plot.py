"""Bar charts of ratios, in SVG."""

from html import escape

from .results import Spread, figure

WIDTH, LEFT, RIGHT, TOP, BOTTOM, ROW = 640, 120, 70, 44, 32, 30


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    return (f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-weight="{weight}">'
            f"{escape(words)}</text>")


def line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}"/>'


def bar_chart(title: str, bars: dict[str, Spread]) -> str:
    """A bar for each median, a whisker for each range, and a dark line at 1."""
    scale = (WIDTH - LEFT - RIGHT) / max(1, *(bar.high for bar in bars.values()))
    floor = TOP + ROW * len(bars)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{floor + BOTTOM}" '
             'font-family="sans-serif" font-size="13">',
             f'<rect width="{WIDTH}" height="{floor + BOTTOM}" fill="white"/>',
             text(LEFT, 24, title, weight="bold")]
    for tick in 0, 0.25, 0.5, 0.75, 1:
        x = LEFT + tick * scale
        parts += [line(x, TOP, x, floor, "#444" if tick == 1 else "#ddd"),
                  text(x, floor + 18, f"{tick:g}", "middle")]
    for row, (label, bar) in enumerate(bars.items()):
        y = TOP + ROW * (row + 0.5)
        parts += [text(LEFT - 8, y + 4, label, "end"),
                  f'<rect x="{LEFT}" y="{y - 9}" width="{bar.median * scale:.1f}" height="18" '
                  'fill="#6b9bd1"/>',
                  line(LEFT + bar.low * scale, y, LEFT + bar.high * scale, y, "black"),
                  text(WIDTH - RIGHT + 10, y + 4, figure(bar.median))]
    return "\n".join([*parts, "</svg>\n"])
