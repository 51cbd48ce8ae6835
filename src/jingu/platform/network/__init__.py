"""HTTP in and out: guarded requests, host patterns and bounded bodies."""
