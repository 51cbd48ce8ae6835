"""Runs code: live for a caller, or as a replay of a recording."""
