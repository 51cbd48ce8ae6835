"""Thinking while the owner is away."""
