"""Makes the indexes, and chooses the embedder that they share."""

from __future__ import annotations

from importlib.util import find_spec

from jingu.platform.base import Platform
from jingu.platform.errors import Misconfigured
from jingu.platform.models import Models
from jingu.platform.search.embedders import Builtin, Served
from jingu.platform.search.index import Fetch, Index
from jingu.platform.search.settings import SearchSettings
from jingu.platform.search.vectors import Vectors

_EXTRA = ("chromadb", "huggingface_hub", "onnxruntime", "tokenizers")


class Search:
    """Raises `Misconfigured` on bad settings. Nothing is imported or contacted until an index is used."""

    def __init__(self, platform: Platform, models: Models) -> None:
        self._platform = platform
        self._vectors = _vectors(platform, models)
        self._indexes: list[Index] = []

    def index(self, name: str, fetch: Fetch) -> Index:
        self._indexes.append(Index(name, fetch, self._platform.tasks, self._vectors))
        return self._indexes[-1]

    @property
    def problem(self) -> str:
        """Returns why search by meaning last failed, or '' if it has worked since."""
        return self._vectors.problem if self._vectors else ""

    def describe(self) -> str:
        """Returns how texts are being found, in a line for the owner."""
        if not self._vectors:
            return "By keyword."
        if self.problem:
            return f"By keyword for now, as search by meaning failed: {self.problem}"
        return f"By meaning ({self._vectors.embedder.name}) and by keyword."

    async def settle(self) -> None:
        """Waits until every index's vectors are up to date, or have failed."""
        for index in self._indexes:
            await index.settle()

    async def close(self) -> None:
        if self._vectors:
            await self._vectors.close()


def _vectors(platform: Platform, models: Models) -> Vectors | None:
    settings = platform.env.load(SearchSettings)
    choice = settings.embeddings.lower()
    if choice == "off":
        return None
    builtin = choice in ("auto", "builtin")
    if not builtin and ":" not in choice:
        raise Misconfigured(
            f"JINGU_EMBEDDINGS must be auto, off, builtin or provider:model, not {settings.embeddings!r}."
        )
    if not all(map(find_spec, _EXTRA if builtin else _EXTRA[:1])):
        if choice == "auto" and not settings.chroma_url:
            return None
        variable = "JINGU_CHROMA_URL" if choice == "auto" else "JINGU_EMBEDDINGS"
        raise Misconfigured(f"{variable} needs Jingu's `semantic` extra. Install it, or unset {variable}.")
    embedder = Builtin(settings.builtin_model) if builtin else Served(models, settings.embeddings)
    return Vectors(platform, settings, embedder)
