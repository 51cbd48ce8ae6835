"""Turns what uv prints when it fails into an error for whoever must act."""

from __future__ import annotations

import re

from jingu.skills.dependencies.errors import DependencyUnavailable, InstallFailed

MAX_DETAIL = 1200
INDEX_FAULTS = {
    r"401 Unauthorized|403 Forbidden": "The package index refused the server. Check the login in its settings.",
    r"invalid peer certificate": (
        "The package index's certificate is not trusted. Name its authority in SSL_CERT_FILE or in pip's `cert`."
    ),
    r"Failed to fetch|error sending request|network was disabled": "The package index cannot be reached.",
}
"""Looked for first: uv reports a refused login, or being offline, as a package that was not found."""
PACKAGE_FAULTS = {
    r"Wheels are required for `(\S+)`|([\w.-]+)\S* ha(?:s|ve) no usable wheels": (
        "{} has only a source distribution. Only wheels are installed, since building one runs its code."
    ),
    r"([\w.-]+)\S* ha(?:s|ve) no wheels with a matching": "{} has no wheel for this server's Python and platform.",
    r"([\w.-]+)\S* was not found in the": "The package index has no package named {}.",
    r"there (?:is no version|are no versions) of ([^\s,]+)": "The package index has no version that fits {}.",
    r"Because only ([\w.-]+)\S* (?:is|are) available and you require": (
        "The package index has no version of {} that fits."
    ),
    r"for package `(\S+)`.* URL dependency": "{} depends on a URL, and only packages of the index are installed.",
}


def explain_failure(output: str) -> DependencyUnavailable | InstallFailed:
    """Returns the error for uv's output: a sentence for the cause, then uv's words without credentials."""
    text = _plain_text(output)
    detail = f"uv said: {text[:MAX_DETAIL] or 'nothing'}"
    for pattern, cause in INDEX_FAULTS.items():
        if re.search(pattern, text):
            return InstallFailed(f"{cause} {detail}")
    if "No solution found" not in text and "URL dependency" not in text:
        return InstallFailed(f"The dependencies could not be installed. {detail}")
    for pattern, cause in PACKAGE_FAULTS.items():
        if found := re.search(pattern, text):
            return DependencyUnavailable(f"{cause.format(found[found.lastindex or 0])} {detail}")
    return DependencyUnavailable(f"The requirements conflict, with each other or with this Python. {detail}")


def _plain_text(output: str) -> str:
    """Returns uv's complaints as one line. Of a URL only the host stays: a token may be in any other part."""
    text = re.sub(r"://(?:(?!://).)*@", "://", output)
    text = re.sub(r"(https?://[^\s/?#'`)]*)[^\s'`)]*", r"\1", text)
    text = re.sub(r"(?m)^(Using Python|Resolved|Download(ing|ed)|Prepared) .*|^(error|cause): ", "", text)
    lines = [line if line[-1] in ".:," else f"{line}." for line in text.splitlines() if line]
    return " ".join(lines)
