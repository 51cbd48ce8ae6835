"""The benchmark of scripts in SKILL.md folders."""
