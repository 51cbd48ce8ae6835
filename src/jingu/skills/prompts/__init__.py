"""Prompt skills: Markdown with `{{ name }}` placeholders, which a model answers."""
