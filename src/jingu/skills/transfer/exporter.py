"""Writes a server's skills as folders in the Agent Skills format."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jingu.client import Client
from jingu.platform.errors import Invalid, JinguError
from jingu.platform.values import clip, count, fingerprint
from jingu.sandbox.signature import Signature
from jingu.skills import playbook
from jingu.skills.publishing.catalog import MAX_DESCRIPTION
from jingu.skills.sources.folders import DEFAULT_MAIN
from jingu.skills.sources.paths import MANIFEST, SKILL_FILE, why_unsafe
from jingu.skills.transfer.bodies import ATTRIBUTES, named_bodies, split_bodies
from jingu.skills.transfer.cases import case_files, packed, why_withheld
from jingu.skills.transfer.conform import conforming, head, numbered, short_description, slug, unused_names
from jingu.skills.transfer.manifest import Settings
from jingu.skills.transfer.report import Outcome
from jingu.skills.transfer.trees import read_folder


@dataclass(frozen=True, slots=True)
class _File:
    sha256: str
    executable: bool
    load: Callable[[], bytes]


def export_skills(
    client: Client,
    root: Path,
    names: Sequence[str] = (),
    *,
    overwrite: bool = False,
    archived: bool = False,
    private: bool = False,
) -> Iterator[Outcome]:
    """Exports the named skills, or all. Nothing in `root` is ever deleted."""
    skills = [client.request("GET", f"/skills/{quote(name, safe='')}") for name in names]
    if not names:
        skills = [*client.items("/skills"), *(client.items("/skills", status="archived") if archived else ())]
    by_name = {skill["name"]: skill for skill in skills}
    taken = set(by_name)
    for name, skill in sorted(by_name.items()):
        folder = name
        if slug(name) != name:
            # The format forbids a double or last hyphen, and Jingu does not.
            folder = next(unused_names(slug(name), taken))
            taken.add(folder)
        outcome = Outcome(name, str(root / folder))
        try:
            _write(
                root / folder, _contents(client, skill, root / folder, private, outcome), overwrite, outcome
            )
        except OSError as error:
            outcome.stop("failed", f"{error.filename or outcome.path}: {error.strerror}.")
        except JinguError as error:
            outcome.stop("failed", str(error))
        yield outcome


def _contents(
    client: Client, skill: dict[str, Any], target: Path, private: bool, outcome: Outcome
) -> dict[str, _File]:
    """Returns the files to write. SKILL.md is last, so an interrupted export is not taken for a skill."""
    route, folder = f"/skills/{skill['name']}", target.name
    version = client.request("GET", f"{route}/versions/{skill['version']}")

    def download(url: str, **params: Any) -> bytes:
        return client.send("GET", url, params=params).content

    files = {}
    for file in version["folder"]["files"]:
        load = partial(download, f"{route}/files/{quote(file['path'])}", version=version["number"])
        files[file["path"]] = _File(file["sha256"], file["executable"], load)
    source = skill["main"] if skill["kind"] == "prompt" else _source_path(skill, folder)
    manifest, markdown = describe_skill(skill, version, folder, source)
    if "source" in manifest:
        files[source] = _made(version["text"])
    stored = list(client.items(f"{route}/cases", limit=1000))
    reasons = ["" if private else why_withheld(skill, case) for case in stored]
    for reason, number in Counter(filter(None, reasons)).items():
        outcome.notes.append(f"Left out {count(number, 'case')} with {reason}. --private writes those too.")
    cases = [packed(case) for case, reason in zip(stored, reasons, strict=True) if not reason]
    held = {path: file["sha256"] for case in cases for path, file in case_files(case).items()}
    for path, sha256 in held.items():
        files[path] = _File(sha256, False, partial(download, f"/files/{sha256}/file"))
    bodies: dict[str, bytes] = {}
    manifest["cases"] = split_bodies(cases, bodies)
    files |= {path: _made(data) for path, data in (bodies | ATTRIBUTES if bodies or held else {}).items()}
    # One left by an earlier export would bring its old settings back.
    needed = "written" in manifest or folder != skill["name"] or (target / MANIFEST).exists()
    stated = cases or "dependencies" in manifest or skill["permissions"]
    if needed or stated or Settings(**manifest["settings"]) != Settings():
        files[MANIFEST] = _made(manifest_text(manifest))
    return {**files, SKILL_FILE: _made(markdown)}


def describe_skill(
    skill: Mapping[str, Any], version: Mapping[str, Any], folder: str, source: str
) -> tuple[dict[str, Any], str]:
    """Returns a version's manifest, without the cases, and its SKILL.md. Code or a prompt is at the path `source`."""
    manifest: dict[str, Any] = {"format": 1, "name": skill["name"], "exported_as": folder}
    text, files, signature = version["text"], version["folder"], version["signature"]
    if signature:
        markdown, own = _about(skill, signature, files["lock"], folder, source), signature["doc"]
        manifest |= {"source": source} | ({"entry": signature["entry"]} if skill["kind"] == "code" else {})
        manifest["written"] = fingerprint(markdown)
        if skill["kind"] == "code" and (files["files"] or files["main"] != DEFAULT_MAIN["code"]):
            manifest["main"] = files["main"]
    else:
        markdown, own = conforming(text, folder), playbook.describe(text)
        if markdown != text:
            manifest["original_head"] = playbook.split(text).head
            manifest["written"] = fingerprint(playbook.split(markdown).head)
    manifest |= {
        key: value for key, value in (("dependencies", files["declared"]), ("lock", files["lock"])) if value
    }
    settings = {key: skill[key] for key in Settings.model_fields}
    if settings["description"] == clip(own, MAX_DESCRIPTION):
        del settings["description"]
    manifest |= {"settings": settings, "permissions": skill["permissions"]}
    return {**manifest, "pulled": fingerprint(settings, skill["permissions"])}, markdown


def manifest_text(manifest: Mapping[str, Any]) -> str:
    format_ = 2 if named_bodies(manifest["cases"]) else 1
    text = json.dumps({**manifest, "format": format_}, ensure_ascii=False, indent=2) + "\n"
    # In JSON, the escape that this gives a lone surrogate reads back as the same.
    return text.encode("utf-8", "backslashreplace").decode()


def _made(content: str | bytes) -> _File:
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    return _File(hashlib.sha256(data).hexdigest(), False, lambda: data)


def _source_path(skill: dict[str, Any], folder: str) -> str:
    """Returns where the source goes: in `scripts/`, unless it has a name or may use the files beside it."""
    if skill["main"] != DEFAULT_MAIN["code"] or (skill["files"] and skill["runtime"] == "full"):
        return str(skill["main"])
    taken = [file["path"].lower() for file in skill["files"]]
    stem = "" if "scripts" in taken else "scripts/"
    paths = (f"{stem}{numbered(folder, number).replace('-', '_')}.py" for number in itertools.count(1))
    return next(path for path in paths if not any(f"{other}/".startswith(f"{path}/") for other in taken))


def _about(skill: Mapping[str, Any], signature: Signature, lock: list[str], folder: str, path: str) -> str:
    """Tells an agent outside Jingu how to use a code skill or a prompt."""
    fields = {"name": folder, "description": short_description(skill["description"], folder)}
    if skill["kind"] == "prompt":
        use = f"Fill in the placeholders of the prompt in [{path}]({quote(path)}), and answer it."
    else:
        use = f"Call the Python function `{signature['entry']}` in [{path}]({quote(path)})."
    if signature["ctx"]:
        use += (
            f" Its `ctx` parameter needs Jingu: `jingu import` this folder, then `jingu run {skill['name']}`."
        )
    schema = json.dumps(signature["input"], ensure_ascii=False, indent=2)
    paragraphs = [
        f"# {folder}",
        skill["description"].strip(),
        f"{use} It takes these arguments:",
        f"```json\n{schema}\n```",
        f"It runs with: {', '.join(lock)}." if lock else "",
        f"Its cases and settings are in [{MANIFEST}]({MANIFEST}).",
    ]
    text = head(fields) + "\n" + "\n\n".join(filter(None, paragraphs)) + "\n"
    return text.replace("\r", "").encode("utf-8", "backslashreplace").decode()


def _write(folder: Path, files: dict[str, _File], overwrite: bool, outcome: Outcome) -> None:
    for path in files:
        if reason := why_unsafe(path):
            raise Invalid(f"{path!r} cannot be written: {reason}.")
        steps = [folder.joinpath(*_on_disk(path).parts[:depth]) for depth in range(path.count("/") + 2)]
        link = next((step for step in steps if step.is_symlink()), None)
        if link:
            raise Invalid(f"{link} is a link, and export writes through none.")
    stale = [path for path, file in files.items() if not _holds(folder / _on_disk(path), file)]
    edited = [path for path in stale if (folder / _on_disk(path)).exists()]
    if edited and not overwrite:
        outcome.stop("skipped", f"It differs there in: {', '.join(edited)}. Use --overwrite to replace that.")
        return
    owners: dict[int, str] = {}
    for path in stale:
        target = folder / _on_disk(path)
        if target.exists() and (other := owners.get(target.stat().st_ino)):
            raise Invalid(f"This disk cannot tell {path} from {other}.")
        _replace(target, files[path])
        owners[target.stat().st_ino] = path
    outcome.result = "exported" if stale else "unchanged"
    if others := sorted(read_folder(folder, follow_links=False).files.keys() - files.keys()):
        outcome.notes.append(f"Left there, though no part of the skill: {', '.join(others)}.")


def _on_disk(path: str) -> Path:
    """Names are written in UTF-8, as import reads them, whatever the locale."""
    return Path(os.fsdecode(path.encode()))


def _holds(path: Path, file: _File) -> bool:
    if not path.is_file() or bool(path.stat().st_mode & 0o100) != file.executable:
        return False
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == file.sha256


def _replace(path: Path, file: _File) -> None:
    data, mode = file.load(), 0o777 if file.executable else 0o666
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".jingu-{secrets.token_hex(6)}")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as out:
            out.write(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
