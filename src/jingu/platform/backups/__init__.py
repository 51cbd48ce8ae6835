"""Backing up, restoring, and upgrading stored data to a newer format."""
