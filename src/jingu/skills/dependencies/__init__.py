"""Finds the libraries that a skill needs, and installs them into shared environments."""
