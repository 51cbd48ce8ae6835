"""The fault benchmark. `benchmarks/faults` runs it."""
