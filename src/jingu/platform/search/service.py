"""Makes the indexes, and chooses the embedder that they share."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec

from jingu.platform.base import Platform
from jingu.platform.errors import Misconfigured
from jingu.platform.models import Models
from jingu.platform.search.embedders import Builtin, Embedder, Multilingual, Served
from jingu.platform.search.index import Fetch, Index
from jingu.platform.search.settings import SearchSettings
from jingu.platform.search.vectors import Vectors

_BUILTIN_NEEDS = ("huggingface_hub", "onnxruntime", "tokenizers")
_MULTILINGUAL_NEEDS = ("huggingface_hub", "numpy", "safetensors", "threadpoolctl", "tokenizers")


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
    if settings.chroma_url:
        _require(["chromadb"], "JINGU_CHROMA_URL", "semantic")
    elif choice == "auto" and not all(map(find_spec, ("chromadb", *_BUILTIN_NEEDS))):
        # Nothing is downloaded unasked, unless the owner installed the `semantic` extra.
        return None
    embedder: Embedder
    if choice in ("auto", "builtin"):
        _require(_BUILTIN_NEEDS, "JINGU_EMBEDDINGS", "semantic")
        embedder = Builtin(settings.builtin_model)
    elif choice == "multilingual":
        _require(_MULTILINGUAL_NEEDS, "JINGU_EMBEDDINGS", "multilingual")
        embedder = Multilingual(settings.multilingual_model)
    elif ":" in choice:
        _require(["numpy"], "JINGU_EMBEDDINGS", "multilingual")
        embedder = Served(models, settings.embeddings)
    else:
        raise Misconfigured(
            "JINGU_EMBEDDINGS must be auto, off, builtin, multilingual or provider:model, "
            f"not {settings.embeddings!r}."
        )
    return Vectors(platform, settings, embedder)


def _require(modules: Sequence[str], variable: str, extra: str) -> None:
    if not all(map(find_spec, modules)):
        raise Misconfigured(f"{variable} needs Jingu's `{extra}` extra. Install it, or unset {variable}.")
