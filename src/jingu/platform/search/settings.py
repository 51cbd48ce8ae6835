"""How texts are compared by meaning."""

from __future__ import annotations

from dataclasses import dataclass

from jingu.platform.settings import setting


@dataclass(frozen=True)
class SearchSettings:
    """Search"""

    embeddings: str = setting(
        "JINGU_EMBEDDINGS",
        "auto",
        "`off` for keywords alone, `builtin` (English) or `multilingual` for a small model in this process, "
        "or `openai:MODEL` or `local:MODEL`. "
        "`auto` is `builtin` if the `semantic` extra is installed, and otherwise `off`.",
    )
    builtin_model: str = setting(
        "JINGU_BUILTIN_EMBEDDER",
        "Xenova/all-MiniLM-L6-v2",
        "The built-in model: a Hugging Face name, or a folder with `tokenizer.json` and `onnx/model.onnx`.",
    )
    multilingual_model: str = setting(
        "JINGU_MULTILINGUAL_EMBEDDER",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "The multilingual model: a Hugging Face name, or a folder with a BERT model's `tokenizer.json`, "
        "`config.json` and `model.safetensors`.",
    )
    floor: float = setting(
        "JINGU_EMBEDDING_FLOOR",
        0.25,
        "The cosine similarity from which two texts count as related. Raise it if unrelated skills are offered.",
        least=0.01,
    )
    chroma_url: str = setting(
        "JINGU_CHROMA_URL",
        "",
        "A Chroma server for several Jingu servers to share. By default each keeps its own, in `cache/index`.",
    )
