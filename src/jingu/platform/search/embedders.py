"""Texts to vectors: a small model in this process, or a provider's."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from jingu.platform.context import CallContext
from jingu.platform.models import Models
from jingu.platform.search.settings import SearchSettings
from jingu.platform.search.threads import in_background
from jingu.platform.values import printable

Vector = list[float]
_MOST_TOKENS = 256


class Embedder(Protocol):
    name: str
    local: bool
    """It may see private text."""
    batch: int

    async def load(self) -> None: ...

    def reads(self, text: str) -> bool:
        """Returns whether its vector for the text would mean anything."""

    async def embed(self, context: CallContext, texts: Sequence[str]) -> list[Vector]: ...


class Served:
    batch = 64

    def __init__(self, models: Models, name: str) -> None:
        self._models, self._target = models, models.embedding_model("JINGU_EMBEDDINGS", name)
        self.name, self.local = self._target.name, self._target.local

    async def load(self) -> None:
        pass

    def reads(self, text: str) -> bool:
        return bool(text.strip())

    async def embed(self, context: CallContext, texts: Sequence[str]) -> list[Vector]:
        return (await self._models.embed(context, self._target, texts))[0]


class Builtin:
    """A sentence-transformers model in ONNX form, with mean pooling."""

    local = True
    batch = 8

    def __init__(self, name: str) -> None:
        self.name = name
        self._model: Any = None
        self._tokenizer: Any = None

    async def load(self) -> None:
        if self._model is None:
            await in_background(self._load)

    def reads(self, text: str) -> bool:
        # To the default model, which is English, all texts in another script look alike.
        letters = [sign for sign in text if sign.isalpha()]
        foreign = sum(sign > "\u024f" for sign in letters)
        return bool(letters) and (self.name != SearchSettings.builtin_model or 5 * foreign < len(letters))

    async def embed(self, context: CallContext, texts: Sequence[str]) -> list[Vector]:
        return await asyncio.to_thread(lambda: [self._embed(text) for text in texts])

    def _load(self) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        self._tokenizer = (
            import_module("tokenizers").Tokenizer.from_file(self._file("tokenizer.json")).compile()
        )
        self._model = self._open_model()

    def _open_model(self) -> Any:
        runtime = import_module("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        return runtime.InferenceSession(
            self._file("onnx/model.onnx"), options, providers=["CPUExecutionProvider"]
        )

    def _file(self, name: str) -> str:
        if (folder := Path(self.name).expanduser()).is_dir():
            return str(folder / name)
        download = import_module("huggingface_hub").hf_hub_download
        try:
            return str(download(self.name, name, local_files_only=True))
        except FileNotFoundError:
            return str(download(self.name, name))

    def _embed(self, text: str) -> Vector:
        encoded = self._tokenizer.encode(printable(text))
        ids = [id_ for id_, real in zip(encoded.ids, encoded.attention_mask, strict=True) if real]
        return list(self._states(ids[:-1][: _MOST_TOKENS - 1] + ids[-1:]).mean(axis=0).tolist())

    def _states(self, ids: list[int]) -> Any:
        row = import_module("numpy").array([ids], dtype="int64")
        given = {"input_ids": row, "attention_mask": row * 0 + 1, "token_type_ids": row * 0}
        return self._model.run(None, {put.name: given[put.name] for put in self._model.get_inputs()})[0][0]


class Multilingual(Builtin):
    """A sentence-transformers model that reads about 50 languages, from its publisher's weights."""

    def _open_model(self) -> Any:
        from jingu.platform.search.bert import Bert

        return Bert(self._file("config.json"), self._file("model.safetensors"))

    def _states(self, ids: list[int]) -> Any:
        return self._model.states(ids)
