"""Measures Jingu's size, start-up, memory and chat turns. Memory is PSS over the whole process tree."""

import sys

from benchmarks.footprints import chat, soak, workloads
from benchmarks.measuring.bench import parser_for, run_sections

SECTIONS = {
    section.__name__: section
    for section in (
        *(chat.size, chat.start, chat.chat, chat.prompt, chat.variants),
        *(workloads.workloads, workloads.attachments, soak.soak),
    )
}


def main(arguments=None):
    parser = parser_for("footprint", __doc__, SECTIONS)
    parser.add_argument("--alone", action="store_true", help="without the peers; tokens are then estimated")
    parser.add_argument("--starts", type=int, default=7, help="timed starts of each server (7)")
    parser.add_argument("--idle", type=float, default=60, help="seconds of idling before any message (60)")
    parser.add_argument("--turns", type=int, default=20, help="turns in a conversation, at least 2 (20)")
    parser.add_argument("--rounds", type=int, default=100, help="rounds of the soak (100)")
    parser.add_argument(
        "--hours", type=float, default=0, help="make the soak last so long, a round every 24 s"
    )
    parser.add_argument("--mcp", action="store_true", help="add calls to an MCP server to the soak")
    return run_sections(parser, SECTIONS, arguments)


if __name__ == "__main__":
    sys.exit(main())
