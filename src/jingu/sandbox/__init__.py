"""Runs untrusted Python behind three walls: language, process and kernel."""
