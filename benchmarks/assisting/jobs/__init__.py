"""The jobs. Each plays the owner's part and raises `Failed` unless the outcome is right."""

from benchmarks.assisting.jobs import files, memory, pages, reminders, skills

__all__ = ["files", "memory", "pages", "reminders", "skills"]
