"""Jingu: self-hosted skills that improve themselves, on evidence."""

__version__ = "0.1.0"
