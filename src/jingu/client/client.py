"""The typed client."""

from __future__ import annotations

import logging
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack
from urllib.parse import quote

from jingu.client.agent import AgentMethods
from jingu.client.connection import UNTIL_DONE, Json, route
from jingu.client.errors import ApiError, ClientError
from jingu.client.evaluation import EvaluationMethods
from jingu.client.files import (
    Schema,
    StoredFile,
    holds_local_files,
    is_stored_file,
    map_leaves,
    save_in,
    stored_files,
    takes_file,
)
from jingu.client.folders import TEXT_MEMBER
from jingu.client.frames import Frame, frame_cases, is_frame
from jingu.client.installation import InstallationMethods
from jingu.client.publishing import (
    Files,
    Publishable,
    by_path,
    pack_files,
    read_publishable,
    reporting_progress,
)
from jingu.client.records import (
    Case,
    Change,
    Decision,
    Improvement,
    Preview,
    Records,
    Run,
    RunFailed,
    Skill,
    Version,
)
from jingu.client.values import printable

log = logging.getLogger(__name__)

Cases = Sequence[Mapping[str, Any] | tuple[Mapping[str, Any], Any]] | Frame
"""Each is `(input, expected)`, `{input, expected | raises | criteria, calls?, now?, seed?}`, or a frame's row."""
_UNSET: Any = object()
_RESPOND_ASYNC = {"Prefer": "respond-async"}


class Settings(TypedDict, total=False):
    description: str
    permissions: Mapping[str, Any]
    policy: Literal["auto", "ask", "off"]
    private: bool
    timeout_s: float | None
    project: str


class Publishing(Settings, total=False):
    source: str
    markdown: str
    prompt: str
    kind: Literal["playbook", "prompt"]
    """What a `.md` file is. By default the live skill's kind, or else a prompt if it has placeholders."""
    entry: str
    files: Files
    """The version's other files. They replace those that it has, and are added to a folder's own."""
    main: str
    """The name of the main file. In a folder it is found, if only one file can be meant."""
    dependencies: Sequence[str]
    """Such as `pandas>=2`. By default they are read from the files, or inferred from the imports."""
    progress: Callable[[str], None]
    """Is given each line of progress while dependencies install."""
    cases: Cases
    base_version: int
    """The version that this is an edit of. By default it is inferred. 0 means that the skill must be new."""
    merge: bool
    """Merge with your own edits since `base_version`, as with fixes. Otherwise those are a conflict."""
    started_from: int
    """The version that the copy began as, if it may have been published since."""
    surface: str
    """Where this is sent from, such as `the nightly job`. Edits from other surfaces are kept, as fixes are."""
    overwrite: bool
    """Drop the fixes and edits that the copy lacks. By default, `force`."""
    replace_cases: bool
    """The cases replace later corrections, and revive retired ones."""
    force: bool
    """Publish even if it fails cases."""


class Client(AgentMethods, EvaluationMethods, InstallationMethods):
    """A Jingu server, found by itself unless `url` and `token` are given.

    A skill, run, change or decision may be named by its object or by its name or id.
    """

    def publish(
        self, what: Publishable | None = None, name: str = "", **options: Unpack[Publishing]
    ) -> Skill:
        """Publishes a function, a `.py` or `.md` file, a folder, or the text in `source=`, `markdown=` or `prompt=`.

        The name defaults to that of the function, file or folder. Omitted settings are kept, and cases are added.
        Fixes, corrections and edits made elsewhere since the copy was taken are kept, as its `published` says.
        """
        skill = Skill.of(self._send_skill("PUT", "", what, name, options))
        if skill.notes and "surface" not in options:
            # Its author would go on believing that their text is what runs. A named surface shows the notes itself.
            log.warning("%s: %s", skill.name, printable(" ".join(skill.notes)))
        return skill

    def preview(
        self, what: Publishable | None = None, name: str = "", **options: Unpack[Publishing]
    ) -> Preview:
        """Tries what `publish` would send against the cases and stored runs. Nothing is stored."""
        return Preview.of(self._send_skill("POST", "/preview", what, name, options))

    def try_draft(
        self, what: Publishable | None = None, name: str = "", **options: Unpack[Publishing]
    ) -> Json:
        """Runs what `publish` would send on the cases, model calls included: `{passed, total, results}`."""
        return dict(self._send_skill("POST", "/try", what, name, options))

    def skill(self, skill: Skill | str) -> Skill:
        return Skill.of(self.request("GET", _path("skills", skill)))

    def skills(self, *, status: str | None = None, kind: str | None = None) -> Records[Skill]:
        return Records(map(Skill.of, self._list("/skills", status=status, kind=kind)))

    def configure(
        self, skill: Skill | str, *, status: str | None = None, **settings: Unpack[Settings]
    ) -> Skill:
        """Changes settings. `status` is `active`, `disabled` or `archived`."""
        body = {**settings, **({"status": status} if status else {})}
        return Skill.of(self.request("PATCH", _path("skills", skill), body))

    def versions(self, skill: Skill | str, *, limit: int | None = None) -> Records[Version]:
        """Lists a skill's versions, newest first."""
        return Records(map(Version.of, self._list(_path("skills", skill, "/versions"), limit)))

    def version(self, skill: Skill | str, number: int) -> Version:
        return Version.of(self.request("GET", _path("skills", skill, f"/versions/{number:d}")))

    def skill_file(self, skill: Skill | str, path: str, *, version: int | None = None) -> bytes:
        """Returns the content of one of a skill's other files."""
        url = _path("skills", skill, f"/files/{_inner_path(path)}")
        return self.send("GET", url, params={"version": version}).content

    def restore(self, skill: Skill | str, version: int) -> Skill:
        """Makes any version live again."""
        return Skill.of(self.request("POST", _path("skills", skill, "/restore"), {"version": version}))

    def stats(self, skill: Skill | str, *, days: int = 30) -> dict[int, dict[str, Any]]:
        """Returns, for each version that ran: its runs by grade, and its `success` from 0 to 1."""
        answer = self.request("GET", _path("skills", skill, "/stats"), params={"days": days})
        return {int(number): counts for number, counts in answer["versions"].items()}

    def invoke(self, skill: Skill | str, input: Mapping[str, Any] | None = None, /, **arguments: Any) -> Run:
        """Runs the live version. The answer is the run's `output`. Raises `RunFailed` if it gives an error.

        A parameter that takes a file is given a `Path` or `bytes`.
        """
        return self.invoke_with(skill, {**(input or {}), **arguments})

    def invoke_with(
        self,
        skill: Skill | str,
        input: Mapping[str, Any],
        *,
        version: int | None = None,
        idempotency_key: str = "",
    ) -> Run:
        """Runs a skill with options, which in `invoke` would clash with its parameters."""
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        return self._invoke(skill, input, version, headers)

    def start(
        self, skill: Skill | str, input: Mapping[str, Any] | None = None, *, version: int | None = None
    ) -> Run:
        """Starts a run and returns it at once. Its `status` is `running` until it ends: see `wait` and `run`."""
        return self._invoke(skill, input or {}, version, _RESPOND_ASYNC)

    def wait(self, run: Run | str, *, timeout: float | None = None) -> Run:
        """Returns the run once it has ended. Raises `RunFailed` where `invoke` or `run_script` would."""
        began = time.monotonic()
        while (latest := self.run(run)).status == "running":
            waited = time.monotonic() - began
            if timeout is not None and waited >= timeout:
                raise ClientError(f"Run {latest.id} is still running after {timeout:g} s. It goes on.")
            time.sleep(min(0.05 + waited / 10, 1))
        if latest.error and not latest.is_script:
            status = 422 if latest.error["cause"] == "caller" else 424
            detail = latest.answer(4000)
            raise RunFailed(status, detail, {"status": status, "detail": detail, "run": latest.raw})
        return latest

    def run_script(
        self,
        skill: Skill | str,
        path: str,
        args: Sequence[object] = (),
        *,
        stdin: str = "",
        files: Sequence[str | os.PathLike[str] | StoredFile] | Mapping[str, bytes | os.PathLike[str]] = (),
        wait: bool = True,
    ) -> Run:
        """Runs a playbook's script, with `files` in its working folder.

        The run's `output` is `{exit_code, stdout, stderr, files}`, whatever the exit code.
        """
        if isinstance(args, str) or isinstance(files, str):
            raise ClientError("`args` and `files` are lists, such as ['report.pdf'].")
        if isinstance(files, Mapping):
            stored: list[StoredFile] = [
                {**self.upload(content, Path(name).name), "name": name} for name, content in files.items()
            ]
        else:
            stored = [file if isinstance(file, Mapping) else self.upload(file) for file in files]
        body = {"args": list(map(str, args)), "stdin": stdin, "files": [_reference(file) for file in stored]}
        url = _path("skills", skill, f"/scripts/{_inner_path(path)}")
        return self._post_run(url, body, {} if wait else _RESPOND_ASYNC)

    def read(self, file: StoredFile) -> bytes:
        """Returns the content of a file in a run's input or output."""
        if not is_stored_file(file):
            raise ClientError("That is not a file of a run. Give one of `run.files`.")
        return self.send("GET", file["url"].removeprefix("/v1")).content

    def save(
        self, what: Run | StoredFile, folder: str | os.PathLike[str] = ".", *, overwrite: bool = False
    ) -> list[Path]:
        """Saves a run's output files, or one file, inside `folder`. A name that is taken gets a number."""
        paths: list[Path] = []
        for file in what.files if isinstance(what, Run) else stored_files(what):
            # Two files of one answer may share a name, and must not replace each other.
            replace = overwrite and Path(file["name"]).name not in [path.name for path in paths]
            paths.append(save_in(Path(folder).expanduser(), file["name"], self.read(file), overwrite=replace))
        return paths

    def run(self, run: Run | str) -> Run:
        """Returns a stored run, with its verdict as it now stands."""
        return Run.of(self.request("GET", _path("runs", run)))

    def runs(
        self,
        skill: Skill | str | None = None,
        *,
        grade: Literal["good", "bad", "caller", "environment", "unknown"] | None = None,
        status: Literal["ok", "error", "running"] | None = None,
        version: int | None = None,
        limit: int | None = 50,
    ) -> Records[Run]:
        """Lists runs, newest first. A limit of None gives all."""
        found = self._list("/runs", limit, skill=_key(skill), grade=grade, status=status, version=version)
        return Records(map(Run.of, found))

    def feedback(
        self,
        run: Run | str,
        ok: bool,
        *,
        expected: Any = _UNSET,
        note: str | None = None,
        replace: bool | None = None,
    ) -> Run:
        """Marks a run right or wrong. `expected` (None counts) or else `note` becomes a case.

        An expected file is a `Path` or `bytes`. After a 409, `replace` says whether a trusted case gives way.
        A `Run` that gave `expected` is marked right, so a cell that corrects it can be run again after the fix.
        """
        if holds_local_files(expected):
            judged = self.run(run)
            schema = self._schemas(judged.skill, judged.version).get("output")
            expected = self._with_uploads(expected, None if judged.files else schema)
        body = {
            "ok": ok,
            "note": note,
            "replace": replace,
            **({} if expected is _UNSET else {"expected": expected}),
        }
        try:
            return Run.of(self.request("POST", _path("runs", run, "/feedback"), body))
        except ApiError as error:
            if not (isinstance(run, Run) and error.problem.get("was_right")):
                raise
        return Run.of(self.request("POST", _path("runs", run, "/feedback"), {**body, "ok": True}))

    def cases(self, skill: Skill | str, *, state: Literal["active", "retired"] = "active") -> Records[Case]:
        return Records(map(Case.of, self._list(_path("skills", skill, "/cases"), state=state)))

    def add_cases(self, skill: Skill | str, cases: Cases, *, replace: bool = False) -> Records[Case]:
        """Stores trusted cases, passing or not. Changing what a trusted case asks for needs `replace`."""
        answer = self.request(
            "POST", _path("skills", skill, "/cases"), {"cases": self._cases(skill, cases), "replace": replace}
        )
        return Records(map(Case.of, answer["items"]))

    def edit_case(self, skill: Skill | str, case: Case | str, **members: Any) -> Case:
        """Change the members given, and make the case active and trusted."""
        return Case.of(self.request("PATCH", _path("skills", skill, _path("cases", case)), members))

    def retire_case(self, skill: Skill | str, case: Case | str) -> Case:
        return Case.of(self.request("DELETE", _path("skills", skill, _path("cases", case))))

    def case_history(self, skill: Skill | str, case: Case | str = "") -> list[dict[str, Any]]:
        """List what one case, or all, were before they were replaced, edited or retired. Newest first."""
        case_id = case if isinstance(case, str) else case["id"]
        return list(self._list(_path("skills", skill, "/case-history"), case=case_id))

    def restore_case(self, skill: Skill | str, entry_id: str) -> Case:
        """Make the value in an entry of `case_history` active and trusted."""
        return Case.of(
            self.request("POST", _path("skills", skill, _path("case-history", entry_id, "/restore")))
        )

    def improve(
        self, skill: Skill | str, *, calls: int | None = None, usd: float | None = None
    ) -> Improvement:
        """Tries to improve the skill now, and waits. `calls` and `usd` set the budget for a prompt or a playbook."""
        budget = {name: most for name, most in (("calls", calls), ("usd", usd)) if most is not None}
        answer = self.request("POST", _path("skills", skill, "/improve"), budget or None)
        return Improvement(answer, answer["change"] and Change.of(answer["change"]), answer["reason"])

    def why(self, skill: Skill | str) -> Json:
        """Return the reasons why the skill is or is not improving."""
        return self._json("GET", _path("skills", skill, "/why"))

    def offer(
        self, skill: Skill | str, source: str | os.PathLike[str], *, files: Files | None = None
    ) -> Change:
        """Puts a candidate of your own through the gate: its text, or the `Path` of its file or folder.

        Without `files` or a folder, it has the live version's other files.
        """
        read = (
            {"source": source}
            if isinstance(source, str)
            else read_publishable(source, "", self._kind(skill))[1]
        )
        body: dict[str, Any] = {"source": next(read[name] for name in TEXT_MEMBER.values() if name in read)}
        url = _path("skills", skill)
        if files is not None or "files" in read:
            body["files"] = pack_files(self, url, by_path(read.get("files", {})) | by_path(files or {}))
        return Change.of(self.request("POST", f"{url}/changes", body, timeout=UNTIL_DONE))

    def change(self, change: Change | str) -> Change:
        return Change.of(self.request("GET", _path("changes", change)))

    def changes(
        self, skill: Skill | str | None = None, *, state: str | None = None, limit: int | None = 50
    ) -> Records[Change]:
        """Lists changes, newest first. The state `open` means proposed or on trial."""
        return Records(map(Change.of, self._list("/changes", limit, skill=_key(skill), state=state)))

    def adopt(self, change: Change | str) -> Change:
        return Change.of(self.request("POST", _path("changes", change, "/adopt")))

    def revert(self, change: Change | str, reason: str = "", *, confirm: bool | None = None) -> Change:
        """Undoes a change. The reason is passed on to later proposers. `confirm` goes on after a 409's warning.

        A later change that is on trial and cannot be kept goes with it, unless `confirm` is False.
        """
        return Change.of(
            self.request("POST", _path("changes", change, "/revert"), {"reason": reason, "confirm": confirm})
        )

    def affected(self, change: Change | str) -> list[Json]:
        """List the past runs that the change would answer differently."""
        return self._list(_path("changes", change, "/affected"))

    def decision(self, decision: Decision | str) -> Decision:
        return Decision.of(self.request("GET", _path("decisions", decision)))

    def decisions(
        self, skill: Skill | str | None = None, *, state: str = "open", limit: int | None = 50
    ) -> Records[Decision]:
        """Questions for the owner, newest first."""
        return Records(map(Decision.of, self._list("/decisions", limit, skill=_key(skill), state=state)))

    def decide(self, decision: Decision | str, choice: str, value: Any = _UNSET) -> Decision:
        """Answers a decision. `choice` is the key of one of its choices. One that `asks` takes a value."""
        body = {"choice": choice, **({} if value is _UNSET else {"value": value})}
        return Decision.of(self.request("POST", _path("decisions", decision, "/answer"), body))

    def _invoke(
        self, skill: Skill | str, input: Mapping[str, Any], version: int | None, headers: Mapping[str, str]
    ) -> Run:
        if holds_local_files(input):
            input = self._with_uploads(input, self._schemas(skill, version).get("input"))
        return self._post_run(
            _path("skills", skill, "/invoke"), {"input": input, "version": version}, headers
        )

    def _post_run(self, url: str, body: Mapping[str, Any], headers: Mapping[str, str]) -> Run:
        try:
            return Run.of(self.request("POST", url, body, headers=headers, timeout=UNTIL_DONE))
        except ApiError as error:
            if "run" in error.problem:
                raise RunFailed(error.status, error.detail, error.problem) from None
            raise

    def _kind(self, skill: Skill | str) -> str:
        """Returns the skill's kind, or '' if it is new."""
        try:
            return self.skill(skill).kind
        except ApiError as error:
            if error.status != 404:
                raise
            return ""

    def _schemas(self, skill: Skill | str, version: int | None = None) -> dict[str, Any]:
        """Returns the `input` and `output` schemas, or nothing if the skill is new or closed to this key.

        A prompt has none to go by either, since any of its inputs takes a file.
        """
        try:
            if (live := self.skill(skill)).kind == "prompt":
                return {}
            return dict(self.version(skill, version or live.version).raw["signature"] or {})
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return {}

    def _with_uploads(self, value: Any, schema: Schema | None) -> Any:
        """Uploads the files in a value. A `Path` where the schema wants no file stays its name."""

        def convert(leaf: Any, wanted: Schema) -> Any:
            if isinstance(leaf, bytes | bytearray):
                return _reference(self.upload(bytes(leaf)))
            if isinstance(leaf, os.PathLike) and (
                os.path.isfile(leaf) if schema is None else takes_file(wanted)
            ):
                return _reference(self.upload(leaf))
            return leaf

        return map_leaves(value, schema or {}, convert)

    def _cases(self, skill: Skill | str, cases: Any, sent: Mapping[str, Any] | None = None) -> list[Any]:
        """Returns cases as a request has them. `sent` is the publish that they go with."""
        if is_frame(cases):
            code = sent if sent and sent.keys() & TEXT_MEMBER.values() else self.skill(skill)
            cases = frame_cases(cases, code.get("source") or "", code.get("entry"))
        pair = (tuple, list)
        made = [
            {"input": c[0], "expected": c[1]} if isinstance(c, pair) and len(c) == 2 else c for c in cases
        ]
        if not holds_local_files(made):
            return made
        schemas = self._schemas(skill)
        shape = {"properties": {"input": schemas.get("input"), "expected": schemas.get("output")}}
        return [self._with_uploads(case, shape if schemas else None) for case in made]

    def _send_skill(
        self, method: str, url: str, what: Publishable | None, name: str, options: Publishing
    ) -> Any:
        body: dict[str, Any] = {}
        if what is not None:
            if options.keys() & TEXT_MEMBER.values():
                raise ClientError("Give a function or a file, or else text and `name=`, but not both.")
            own_name, body = read_publishable(what, options.get("main", ""), options.get("kind", ""))
            name = name or re.sub(r"[^a-z0-9]+", "-", own_name.lower()).strip("-")
            if name and "source" not in body and "kind" not in options:
                body = read_publishable(what, options.get("main", ""), self._kind(name))[1]
        if not name:
            raise ClientError("Give the skill a `name=` of lowercase letters, digits and hyphens.")
        skill, own_files = _path("skills", name), body.get("files", {})
        body |= options
        body.pop("kind", None)
        progress = body.pop("progress", None)
        if "cases" in options:
            body["cases"] = self._cases(name, options["cases"], body)
        if "files" in body:
            body["files"] = pack_files(self, skill, own_files | by_path(options.get("files", {})))
        try:
            with reporting_progress(self, skill, progress):
                return self.request(method, skill + url, body, timeout=UNTIL_DONE)
        except ApiError as error:
            # The caller has never seen a function's bundled source, so a line number alone would say little.
            if (line := error.problem.get("line")) and callable(what) and not error.problem.get("file"):
                error.detail += f"\n    {''.join(body['source'].split(chr(10))[line - 1 : line]).strip()}"
            raise


def _key(thing: Skill | Run | Case | Change | Decision | str | None) -> str | None:
    if thing is None or isinstance(thing, str):
        return thing
    return thing.name if isinstance(thing, Skill) else thing.id


def _path(kind: str, thing: Skill | Run | Case | Change | Decision | str, rest: str = "") -> str:
    return route(kind, _key(thing) or "") + rest


def _inner_path(path: str) -> str:
    parts = path.replace("\\", "/").removeprefix("./").split("/")
    if not all(part.strip(".") for part in parts):
        raise ClientError(f"{path!r} is not the path of a file inside a skill.")
    return quote("/".join(parts), errors="replace")


def _reference(file: StoredFile) -> dict[str, Any]:
    """Returns an upload, or a file of an earlier run, as a request names it."""
    return {"id": file["id"], "name": file["name"]} if "name" in file and "id" in file else dict(file)
