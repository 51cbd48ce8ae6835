"""Tells whether two versions differ only in comments, docstrings and formatting."""

from __future__ import annotations

import ast
import warnings

from jingu.platform.store.blobs import Blobs
from jingu.skills.records import Version
from jingu.skills.sources.folders import is_python, read_sources


async def is_same_code(blobs: Blobs, one: Version, other: Version) -> bool:
    return await _essentials(blobs, one) == await _essentials(blobs, other)


async def _essentials(blobs: Blobs, version: Version) -> tuple[object, ...]:
    """Returns what decides a version's answers: its entry, packages, code and data files."""
    folder, signature = version["folder"], version["signature"]
    files = {file["path"]: file["sha256"] for file in folder["files"]}
    sources = await read_sources(blobs, folder)
    files |= {path: _syntax(text) for path, text in sources.items() if is_python(path)}
    return signature and signature["entry"], folder["lock"], _syntax(version["text"]), files


def _syntax(source: str) -> str:
    """Returns the syntax tree without docstrings, or the source itself if it has no tree."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source.removeprefix("\ufeff"))
        for node in ast.walk(tree):
            scopes = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
            if isinstance(node, scopes) and ast.get_docstring(node) is not None:
                del node.body[0]
        return ast.dump(tree)
    except (SyntaxError, ValueError, RecursionError):
        return source
