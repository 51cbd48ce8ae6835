"""Skills with their versions, cases, runs and capabilities."""
