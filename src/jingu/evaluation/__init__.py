"""Scores a skill's versions on its cases, with no side effect."""
