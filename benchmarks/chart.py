"""Draws how many times better than LangGraph each case came out."""

from collections.abc import Iterable
from html import escape

from benchmarks.rows import Row

WIDTH, LABELS, BARS, LINE, TOP = 720, 290, 370, 32, 44
STYLE = """
text { font: 14px system-ui, sans-serif; fill: #1f2328 } .title { font-weight: 600 }
rect { fill: #3b6fd4 } .paper { fill: #fff } line { stroke: #59636e; stroke-dasharray: 3 3 }
"""


def chart(rows: Iterable[Row]) -> str:
    bars = {row.case.replace("`", ""): row.times_better for row in rows if row.times_better}
    unit, bottom = BARS / max(bars.values()), TOP + LINE * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + LINE}"'
        f' width="{WIDTH}" role="img"><style>{STYLE}</style>',
        '<rect class="paper" width="100%" height="100%" rx="6"/>',
        '<text class="title" x="16" y="26">How many times quicker or smaller than LangGraph</text>',
    ]
    for line, (case, times) in enumerate(bars.items()):
        y, length = TOP + line * LINE, times * unit
        parts += [
            f'<text x="{LABELS - 10}" y="{y + 16}" text-anchor="end">{escape(case)}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{length:.0f}" height="22" rx="2"/>',
            f'<text x="{LABELS + length + 8:.0f}" y="{y + 16}">{times:.1f}×</text>',
        ]
    level = f"{LABELS + unit:.0f}"
    parts += [
        f'<line x1="{level}" x2="{level}" y1="{TOP - 6}" y2="{bottom}"/>',
        f'<text x="{level}" y="{bottom + 16}" text-anchor="middle">LangGraph</text></svg>\n',
    ]
    return "\n".join(parts)
