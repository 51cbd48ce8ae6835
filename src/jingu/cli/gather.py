"""Finds what `jingu push` sends: a folder whole, or a Python file with the files that it needs."""

from __future__ import annotations

import ast
import os
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from jingu.cli.reading import read_source
from jingu.client.folders import Listing, find_main, is_markdown, list_folder, take_main
from jingu.platform.errors import Invalid
from jingu.platform.text import decode
from jingu.skills.dependencies.imports import Imports, imported_modules

_PATH_CALLS = re.compile(r".*(Path|join|joinpath|listdir|scandir|walk|glob|Loader|with_name)")
_INLINE_METADATA = re.compile(r"(?m)^# /// script\s*$")
_OTHER_REQUIREMENTS = re.compile(r"(?m)^\s*(?:-[rc]|--requirement|--constraint)[\s=]*(\S+)")


@dataclass
class LocalSkill:
    root: Path
    main: str
    text: str
    listing: Listing
    """Its other files."""

    @property
    def file(self) -> Path:
        return self.root / self.main

    @property
    def python(self) -> bool:
        return not is_markdown(self.main)


def gather(
    path: Path, *, main: str | None, include: Sequence[Path], known_main: str, known_files: Collection[str]
) -> LocalSkill:
    """Reads the skill at `path`. What is `known` comes from its live version."""
    if path.is_dir():
        root, listing = path, list_folder(path)
        main = _inside(root, Path(main), "--main") if main else find_main(root, listing.files, known_main)
    elif main:
        raise Invalid("--main names a file in a folder. Give the folder, or leave --main out.")
    elif "/" in known_main and (whole := Path(os.path.abspath(path))).as_posix().endswith(f"/{known_main}"):
        root, main, listing = whole.parents[known_main.count("/")], known_main, Listing()
    else:
        root, main, listing = path.parent, path.name, Listing()
    text = read_source(root / main, python=not is_markdown(main))
    included = dict(_included(root, include))
    if not path.is_dir() and not is_markdown(main):
        listing = _needed_files(root, main, text, included, known_files)
    listing.files |= included
    for sent in included:
        listing.left_out.pop(sent, None)
        listing.left_out.pop(sent.partition("/")[0] + "/", None)
    take_main(listing, main)
    return LocalSkill(root, main, text, listing)


def _inside(root: Path, given: Path, option: str) -> str:
    """Returns the path inside `root` of something that is named from there, or from the working folder."""
    for candidate in (root / given, given):
        path, top = Path(os.path.abspath(candidate)), os.path.abspath(root)
        if path.exists() and path.is_relative_to(top):
            return path.relative_to(top).as_posix()
    raise Invalid(f"{option} names {given}, which is not in {os.path.abspath(root)}.")


def _included(root: Path, include: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    for given in include:
        path = _inside(root, given, "--include")
        if (root / path).is_dir():
            for inner, file in list_folder(root / path).files.items():
                yield PurePosixPath(path, inner).as_posix(), file
        else:
            yield path, root / path


def _needed_files(
    root: Path, main: str, text: str, included: Mapping[str, Path], known: Collection[str]
) -> Listing:
    """Lists the modules that `main` imports, the data that they name, their requirements, and `known` files."""
    code, tops = {main: text}, {path.partition("/")[0] for path in known}
    while True:
        # The file may lie among thousands of others, so only what its code mentions is looked into.
        mentioned = "\n".join(code.values())
        nearby = list_folder(root, lambda name: name in tops or name.removesuffix(".py") in mentioned)  # noqa: B023
        modules = {path: file for path, file in {**nearby.files, **included}.items() if path.endswith(".py")}
        sources = {path: decode(file.read_bytes()) for path, file in modules.items()} | {main: text}
        imports = imported_modules(sources, main)
        if code.keys() >= set(imports.local):
            break
        code |= {path: sources[path] for path in imports.local}
    names, folders = _names_in(code)
    needed = {*code, *known, *_named_files(nearby.files, names, folders)}
    missed = {name.partition(".")[0] for name in imports.third_party}
    listing = Listing(
        {path: file for path, file in nearby.files.items() if path in needed},
        {
            path: reason
            for path, reason in nearby.left_out.items()
            if path in known or PurePosixPath(path).name in names or PurePosixPath(path).stem in missed
        },
    )
    listing.files |= _requirement_files(root, text, imports)
    return listing


def _names_in(code: Mapping[str, str]) -> tuple[set[str], set[str]]:
    """Returns every part of a path that the code's text literals hold, and those that may name a folder.

    What the code only writes is left out: it is the output of a run on this machine.
    """
    names: set[str] = set()
    folders: set[str] = set()
    uses: dict[str, set[str]] = {"read": set(), "write": set(), "": set()}
    for text in code.values():
        try:
            with warnings.catch_warnings(action="ignore"):
                nodes = list(ast.walk(ast.parse(text)))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue  # The server names the fault and its line.
        in_paths: set[ast.AST] = set()
        for node in nodes:
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
                in_paths.add(node.right)
            elif isinstance(node, ast.Call) and _PATH_CALLS.fullmatch(_called(node)):
                in_paths.update(node.args)
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            for node in (node for part in (call.func, *call.args[:1]) for node in ast.walk(part)):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    uses[_file_use(call)].add(PurePosixPath(node.value).name)
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                if "\n" in node.value or re.match(r"https?://", node.value):
                    continue
                parts = re.split(r"[/\\]", node.value)
                names.update(parts)
                folders.update(parts if node in in_paths else parts[:-1])
    outputs = uses["write"] - uses["read"]
    return names - outputs, folders - outputs


def _file_use(call: ast.Call) -> str:
    """Returns `read` or `write` if the call plainly does that to a file, or else ''."""
    name = _called(call)
    if name == "open":
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        modes = [str(arg.value) for arg in given if isinstance(arg, ast.Constant)]
        return "write" if any(re.fullmatch(r"[wxa][bt]?", mode) for mode in modes) else "read"
    if re.fullmatch(r"write_(text|bytes)|to_\w+|save(fig|txt)?|mkdir|makedirs", name):
        return "write"
    return "read" if name.startswith(("read", "load")) else ""


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _named_files(paths: Collection[str], names: set[str], folders: set[str]) -> set[str]:
    """Returns the files that are named, and all of a named folder in which no file is."""
    named = {path for path in paths if PurePosixPath(path).name in names}
    picked_from = {parent for path in named for parent in PurePosixPath(path).parents}
    return named | {
        path
        for path in paths
        if any(
            parent.name in folders and parent not in picked_from
            for parent in PurePosixPath(path).parents[:-1]
        )
    }


def _requirement_files(root: Path, text: str, imports: Imports) -> dict[str, Path]:
    """Returns the files that declare dependencies, unless the code needs none or declares its own."""
    if not imports.third_party or _INLINE_METADATA.search(text):
        return {}
    beside = list_folder(root, lambda name: name.lower().endswith((".txt", ".toml"))).files
    found: dict[str, Path] = {}
    waiting = [path for path in beside if path.lower() in ("requirements.txt", "pyproject.toml")]
    for path in waiting:
        declared = decode(beside[path].read_bytes())
        if path not in found and (path.lower().endswith(".txt") or "dependencies" in declared):
            found[path] = beside[path]
            others = (other.removeprefix("./") for other in _OTHER_REQUIREMENTS.findall(declared))
            waiting += [other for other in others if other in beside]
    return found
