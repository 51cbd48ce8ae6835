"""Proposers, the gate, trials, adopt and revert."""
