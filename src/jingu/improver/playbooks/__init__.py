"""Improves playbooks: bounded edits, gated by replaying stored tasks."""
