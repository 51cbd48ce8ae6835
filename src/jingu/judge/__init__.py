"""Verdicts on runs, and reflection on failures."""
