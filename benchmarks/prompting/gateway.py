"""Stands between every arm and the models: it asks alike for all, counts the calls, and keeps each answer on disk."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import httpx

from jingu.platform.values import fingerprint

Messages = list[dict[str, str]]
_LABEL_TOKENS, _PROPOSAL_TOKENS = 24, 4000
_WAIT_S = 7200


@dataclass(frozen=True)
class Server:
    url: str
    model: str


class Gateway:
    def __init__(self, task: Server, proposer: Server, out: Path) -> None:
        self.task, self._proposer, self._answers = task, proposer, out / "answers"
        self._answers.mkdir(parents=True, exist_ok=True)
        self._http = httpx.Client(timeout=_WAIT_S, limits=httpx.Limits(max_keepalive_connections=0))
        self.task_calls: set[str] = set()
        """The distinct prompts. One that is asked again is free in every arm."""
        self.proposer_calls = 0

    def classify(self, prompt: str) -> str:
        if prompt not in self.task_calls and len(self.task_calls) % 50 == 49:
            print(f"{len(self.task_calls) + 1} task-model calls", file=sys.stderr, flush=True)
        self.task_calls.add(prompt)
        messages = [{"role": "user", "content": prompt}]
        return self._ask(self.task, messages, temperature=0, max_tokens=_LABEL_TOKENS).strip()

    def propose(self, messages: Messages) -> str:
        self.proposer_calls += 1
        return self._ask(self._proposer, messages, max_tokens=_PROPOSAL_TOKENS)

    def _ask(self, server: Server, messages: Messages, **options: int) -> str:
        body = {"model": server.model, "messages": messages, **options}
        path = self._answers / fingerprint(body)
        if not path.exists():
            headers = {"Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', 'none')}"}
            url = f"{server.url.rstrip('/')}/chat/completions"
            response = self._http.post(url, json=body, headers=headers).raise_for_status()
            part = path.with_suffix(f".{os.getpid()}")
            part.write_bytes((response.json()["choices"][0]["message"]["content"] or "").encode())
            part.replace(path)
        return path.read_bytes().decode()
