"""A benchmark of real faults. See docs/real-faults.md."""
