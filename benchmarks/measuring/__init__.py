"""What the footprint and invocation benchmarks share."""
