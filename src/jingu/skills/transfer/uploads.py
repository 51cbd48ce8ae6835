"""Sends the files of an imported skill and of its cases. A file that is refused does not stop the others."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping
from typing import Any

from jingu.client import ApiError, Client
from jingu.platform.errors import JinguError
from jingu.skills.records import SkillFile
from jingu.skills.sources.paths import MAX_FILES, MAX_SKILL_BYTES, too_many_files
from jingu.skills.transfer.cases import case_files
from jingu.skills.transfer.report import Outcome
from jingu.skills.transfer.trees import TreeFile

_INLINE_BYTES = 256 << 10
"""This much content goes in the request that publishes. The rest is uploaded first, file by file."""


class Uploads:
    def __init__(self, client: Client, outcome: Outcome, *, dry_run: bool) -> None:
        self._client, self._outcome, self._dry_run = client, outcome, dry_run

    def prepare(self, entries: Mapping[str, TreeFile]) -> dict[str, Any]:
        """Returns the files in the form that `PUT` takes. Raises `TooLarge` if no skill could hold them."""
        if len(entries) > MAX_FILES:
            raise too_many_files()
        files, total = {}, 0
        for path, entry in sorted(entries.items(), key=lambda item: item[1].size):
            try:
                data = entry.read()
                if total + len(data) <= _INLINE_BYTES:
                    content = {"base64": base64.b64encode(data).decode()}
                else:
                    content = {"sha256": self._upload(data)}
            except (ApiError, JinguError) as error:
                if is_fatal(error):
                    raise
                self._leave_out(path, str(error))
                continue
            files[path] = {**content, "executable": entry.executable}
            if (total := total + len(data)) > MAX_SKILL_BYTES:
                raise too_many_files()
        return dict(sorted(files.items()))

    def publish(
        self, route: str, body: dict[str, Any], files: dict[str, Any], *, kept: list[SkillFile]
    ) -> dict[str, Any]:
        """Publishes one version with `files` laid over `kept`. Removes from `files` those that are refused."""
        stored = {file["path"]: file for file in kept if file["path"] != body.get("main")}
        while True:
            try:
                skill: dict[str, Any] = self._client.request("PUT", route, {**body, "files": stored | files})
                return skill
            except ApiError as error:
                path = error.problem.get("refused_file", "")
                if path not in files:
                    raise
                del files[path]
                self._leave_out(path, error.detail)

    def send_case_files(self, case: Mapping[str, Any], entries: Mapping[str, TreeFile]) -> str:
        """Uploads the files that a case holds. Returns what went wrong, or ''."""
        for path, file in case_files(case).items():
            if path not in entries:
                return f"its file {path} is not there."
            try:
                if self._upload(entries[path].read()) != file["sha256"]:
                    return f"its file {path} was changed after export."
            except (ApiError, JinguError) as error:
                if is_fatal(error):
                    raise
                return f"{path}: {error}"
        return ""

    def _upload(self, data: bytes) -> str:
        if not self._dry_run:
            self._client.upload(data)
        return hashlib.sha256(data).hexdigest()

    def _leave_out(self, path: str, reason: str) -> None:
        self._outcome.skipped.append({"path": path, "reason": reason})
        self._outcome.incomplete = True


def is_fatal(error: Exception) -> bool:
    """Returns whether the next request would fare no better."""
    return isinstance(error, ApiError) and (error.status in (401, 403) or error.status > 500)
