"""A benchmark of real faults. FORMAT.md describes a task, and docs/benchmarks.md has the figures.

Tune on `development`, whose author had read Jingu's source. The author of `held_out` saw only the format.

Jingu differs from a default installation in these ways:

- The judge scores only the latest ordinary run, to keep requests few. So it seldom notices a fault, and earns no trust.
- Skills have `gate_gets`, so a fix may read a page that was not recorded.
- Work starts after the last failing run, and the task ends before a failed repair would be tried again.
- A skill that imports a library gets all seven, so that the tasks share one environment.
"""
