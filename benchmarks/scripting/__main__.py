"""Publishes SKILL.md folders unedited, runs their scripts, and compares what they do with CPython.

The corpus has one JSON object a line: `name`, `files` (path to text) and `help` (script to what CPython prints
for `--help`). The `work` section also runs some of its scripts outside the sandbox, so use a corpus that you trust.
"""

import sys
from pathlib import Path

from benchmarks.measuring.bench import parser_for, run_sections
from benchmarks.scripting.sections import help_texts, real_work

SECTIONS = {"help": help_texts, "work": real_work}


def main(arguments=None):
    parser = parser_for("scripts", __doc__, SECTIONS)
    parser.add_argument(
        "--corpus",
        type=lambda text: Path(text).absolute(),
        required=True,
        metavar="FILE",
        help="skills.jsonl",
    )
    return run_sections(parser, SECTIONS, arguments)


if __name__ == "__main__":
    sys.exit(main())
