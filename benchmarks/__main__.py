"""Measures Stretto and LangGraph in turn, and prints a table. Run nothing beside it.

python -m benchmarks [--chart FILE.svg]
"""

import argparse
from pathlib import Path

from benchmarks import calls, startup
from benchmarks.chart import chart
from benchmarks.engine import cases
from benchmarks.rows import print_table

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--chart", type=Path, help="also draw the ratios, as SVG")
options = parser.parse_args()

rows = print_table(row for part in (cases, startup, calls) for row in part.rows())
if options.chart:
    options.chart.write_text(chart(rows), "utf-8")
