"""Reads a git repository, and adds commits to it without using the author's index or working tree."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jingu.cli.places import Place
from jingu.platform.errors import Invalid

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_RECENT_COMMITS = 30


@dataclass
class Commit:
    message: str
    files: dict[Path, bytes | None]
    """None removes the file."""
    executable: set[Path]


class Repository:
    def __init__(self, top: Path) -> None:
        self.top = top

    @classmethod
    def around(cls, path: Path) -> Repository | None:
        """Returns the repository that holds a path, which need not exist yet."""
        path = path.resolve()
        top = next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)
        return cls(top) if top and shutil.which("git") else None

    def head(self) -> str:
        """Returns the current commit, or '' if there is none yet."""
        return self._text("rev-parse", "--quiet", "--verify", "HEAD", check=False)

    def read(self, commit: str, file: Path) -> bytes | None:
        """Returns a file of a commit as a checkout would write it, or None."""
        done = self._run("cat-file", "--filters", f"{commit}:{self._name(file)}", check=False)
        return done.stdout if commit and not done.returncode else None

    def log(self, paths: Iterable[Path]) -> list[tuple[str, str]]:
        """Returns the latest commits that touched the paths, each with its message, newest first."""
        names = [f":(literal){self._name(path)}" for path in paths]
        log = self._text("log", "-z", f"-{_RECENT_COMMITS}", "--format=%H %B", "--", *names, check=False)
        return [(entry.partition(" ")[0], entry.partition(" ")[2]) for entry in log.split("\0") if entry]

    def is_ignored(self, file: Path) -> bool:
        return not self._run("check-ignore", "--quiet", "--", self._name(file), check=False).returncode

    def check_can_commit(self, files: Iterable[Path]) -> None:
        """Raises `Invalid` if committing these files would disturb something, or git would refuse."""
        git_folder = Path(self._text("rev-parse", "--absolute-git-dir"))
        if any((git_folder / name).exists() for name in _UNDER_WAY):
            raise Invalid("A git merge or rebase is under way. Finish it first. Nothing was written.")
        if (git_folder / "index.lock").exists():
            raise Invalid(f"Another git process holds {git_folder / 'index.lock'}. Nothing was written.")
        staged = self._text("diff", "--cached", "--name-only", "--no-renames", "-z").split("\0")
        if both := sorted(set(staged) & set(map(self._name, files))):
            raise Invalid(f"You have staged changes to {', '.join(both)}. Commit or unstage them first.")
        self._run("var", "GIT_COMMITTER_IDENT")

    def commit(self, head: str, commits: Sequence[Commit]) -> list[str]:
        """Adds the commits on top of `head`, all or none, and returns their ids. No hook is run."""
        sign = ["-S"] if self._text("config", "--bool", "commit.gpgSign", check=False) == "true" else []
        made, entries, parent = [], b"", head
        with tempfile.TemporaryDirectory(prefix="jingu-git-") as folder:
            own_index = {"GIT_INDEX_FILE": f"{folder}/index"}
            self._run("read-tree", head or "--empty", env=own_index)
            for commit in commits:
                entries += b"".join(self._entry(commit, file, own_index) for file in commit.files)
                self._run("update-index", "-z", "--index-info", data=entries, env=own_index)
                tree, parents = self._text("write-tree", env=own_index), ["-p", parent] if parent else []
                message = commit.message.replace("\0", "").encode("utf-8", "replace")
                made.append(parent := self._text("commit-tree", *sign, *parents, tree, data=message))
        self._run("update-ref", "-m", "jingu pull --commit", "HEAD", parent, head)
        self._run("update-index", "-z", "--index-info", data=entries)
        return made

    def _entry(self, commit: Commit, file: Path, index: Mapping[str, str]) -> bytes:
        """Stores a file's content, and returns its line for `update-index`. A file keeps the mode that it has."""
        name, data = self._name(file), commit.files[file]
        blob = self._text("hash-object", "-w", "--stdin", f"--path={name}", data=data or b"")
        mode = self._text("ls-files", "--stage", "--", f":(literal){name}", env=index)[:6]
        mode = "0" if data is None else mode or ("100755" if file in commit.executable else "100644")
        return os.fsencode(f"{mode} {blob}\t{name}\0")

    def _name(self, file: Path) -> str:
        return Path(os.path.relpath(file.resolve(), self.top)).as_posix()

    def _text(
        self, *args: str, data: bytes = b"", env: Mapping[str, str] | None = None, check: bool = True
    ) -> str:
        return os.fsdecode(self._run(*args, data=data, env=env, check=check).stdout).strip()

    def _run(
        self, *args: str, data: bytes = b"", env: Mapping[str, str] | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[bytes]:
        done = subprocess.run(
            ["git", *args], cwd=self.top, input=data, env={**os.environ, **(env or {})}, capture_output=True
        )
        if check and done.returncode:
            raise Invalid(f"git {args[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done


class CommittedPlace(Place):
    """A place as it is in a commit, with the files in `changed` laid over it."""

    def __init__(
        self, place: Place, repository: Repository, commit: str, changed: dict[Path, bytes | None]
    ) -> None:
        super().__init__(place.file, place.root, tracked=place.tracked)
        self._repository, self._commit, self._files = repository, commit, changed

    def read_raw(self, path: str) -> bytes | None:
        if (file := self.path(path)) not in self._files:
            self._files[file] = self._repository.read(self._commit, file)
        return self._files[file]
