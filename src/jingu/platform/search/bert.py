"""Runs a BERT encoder from its published weights with NumPy, for models that have no ONNX file.

PyTorch would add a gigabyte to the installation for these few matrix products.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

_WORDS = "embeddings.word_embeddings.weight"


class Bert:
    def __init__(self, config_path: str, weights_path: str) -> None:
        # On a busy machine, threads that wait for each other make these small products many times slower.
        import_module("threadpoolctl").threadpool_limits(1, "blas")
        self._config = json.loads(Path(config_path).read_bytes())
        self._file = import_module("safetensors").safe_open(weights_path, "numpy")
        # The table of words is most of the file, so its rows are read from disk as they are needed.
        self._words = self._file.get_slice(_WORDS)
        self._weights = {name: self._file.get_tensor(name) for name in set(self._file.keys()) - {_WORDS}}

    def states(self, ids: Sequence[int]) -> Any:
        """Returns the last layer's vector for each token."""
        states = np.concatenate([self._words[id_ : id_ + 1] for id_ in ids])
        states += self._weights["embeddings.position_embeddings.weight"][: len(ids)]
        states += self._weights["embeddings.token_type_embeddings.weight"][0]
        states = self._normalise(states, "embeddings")
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            attended = self._linear(self._attend(states, layer), f"{layer}.attention.output.dense")
            states = self._normalise(states + attended, f"{layer}.attention.output")
            widened = _gelu(self._linear(states, f"{layer}.intermediate.dense"))
            states = self._normalise(
                states + self._linear(widened, f"{layer}.output.dense"), f"{layer}.output"
            )
        return states

    def _attend(self, states: Any, layer: str) -> Any:
        shape = len(states), self._config["num_attention_heads"], -1
        query, key, value = (
            self._linear(states, f"{layer}.attention.self.{part}").reshape(shape).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        shares /= shares.sum(axis=-1, keepdims=True)
        return (shares @ value).swapaxes(0, 1).reshape(states.shape)

    def _linear(self, states: Any, name: str) -> Any:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalise(self, states: Any, name: str) -> Any:
        centred = states - states.mean(axis=-1, keepdims=True)
        scaled = centred / np.sqrt(centred.var(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(x: Any) -> Any:
    """The usual approximation by tanh, since NumPy has no erf."""
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))
