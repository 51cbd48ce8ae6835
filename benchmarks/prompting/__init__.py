"""Measures the prompt improver: its gate on a simulated model, and its search on labelled messages."""
