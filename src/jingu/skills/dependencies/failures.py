"""Turns what uv prints when it fails into an error for whoever must act."""

from __future__ import annotations

import re

from jingu.skills.dependencies.errors import DependencyUnavailable, InstallFailed


def explain_failure(output: str) -> DependencyUnavailable | InstallFailed:
    """Returns the error for uv's output, with no credentials in it."""
    text = " ".join(re.sub(r"://\S*@", "://", output).split())[:1500]
    if "No solution found" in text:
        return DependencyUnavailable(f"The dependencies cannot be had. {text}")
    return InstallFailed(f"The dependencies could not be installed. {text}")
