"""Builds, publishes, lists and configures the owner's versions of a skill."""
