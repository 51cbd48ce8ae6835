"""Improves prompts, whether a skill is one or its code holds some, by a search and a statistical gate."""
