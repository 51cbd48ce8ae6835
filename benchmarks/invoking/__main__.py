"""Measures how fast skills are invoked and replayed, and how that holds with much data or too much load."""

import sys

from benchmarks.invoking.contention import increments, waiting
from benchmarks.invoking.inside import gate, sandbox
from benchmarks.invoking.libraries import libraries
from benchmarks.invoking.scaling import scale
from benchmarks.invoking.serving import mongo, overload, spread, sqlite
from benchmarks.measuring.bench import parser_for, run_sections

SECTIONS = {
    section.__name__: section
    for section in (sqlite, mongo, spread, waiting, increments, sandbox, libraries, gate, scale, overload)
}


def main(arguments=None):
    parser = parser_for("invoke", __doc__, SECTIONS)
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side of a ratio takes (5)")
    parser.add_argument("--seconds", type=int, default=3, help="of load in each turn (3)")
    parser.add_argument("--increments", type=int, default=1000, help="calls of the counter at once (1,000)")
    parser.add_argument("--replays", type=int, default=1000, help="stored runs for the gate (1,000)")
    parser.add_argument("--runs", type=int, default=1_000_000, help="in the large store (1,000,000)")
    parser.add_argument("--skills", type=int, default=1000, help="in the large store, at least 100 (1,000)")
    return run_sections(parser, SECTIONS, arguments)


if __name__ == "__main__":
    sys.exit(main())
