"""Counts since this server started, taken from what it stores. The same records become lines in the log."""

from __future__ import annotations

import logging
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from jingu.platform.monitoring.logs import event

BOUNDS_S = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0)

COUNTERS = {
    "http_responses": ("HTTP answers, by status.", ("status",)),
    "runs": ("Runs. The outcome is ok, or whose fault the error was.", ("skill", "outcome")),
    "model_calls": ("Calls to models.", ("model", "outcome")),
    "model_tokens": ("Tokens sent to models and received from them.", ("model", "direction")),
    "model_cost_usd": ("What the calls with a known price cost.", ("model",)),
    "actions": ("Entries in the audit log, such as publish, trial and revert.", ("action",)),
}
"""Each counter's help text and labels."""


class Histogram:
    def __init__(self) -> None:
        self.counts, self.total = [0] * (len(BOUNDS_S) + 1), 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS_S, seconds)] += 1
        self.total += seconds


class Metrics:
    def __init__(self) -> None:
        self.counters: dict[str, dict[tuple[str, ...], float]] = {n: defaultdict(float) for n in COUNTERS}
        self.run_seconds, self.model_seconds = Histogram(), Histogram()

    def add(self, counter: str, *labels: str, amount: float = 1) -> None:
        self.counters[counter][labels] += amount

    def count_run(self, run: Mapping[str, Any]) -> None:
        error = run.get("error")
        self.add("runs", run["skill"], error["cause"] if error else "ok")
        self.run_seconds.observe(run["seconds"])
        # Never the input or the error's message: the skill may be private.
        fields = {"run": run["id"], "skill": run["skill"], "version": run["version"]}
        if error:
            event("run failed", run["trace_id"], **fields, cause=error["cause"], error=error["type"])
        else:
            event("run", run["trace_id"], level=logging.DEBUG, **fields)

    def count_model_call(self, call: Mapping[str, Any]) -> None:
        model = call["model"]
        self.add("model_calls", model, "error" if call["error"] else "ok")
        self.add("model_tokens", model, "input", amount=call["input_tokens"])
        self.add("model_tokens", model, "output", amount=call["output_tokens"])
        self.add("model_cost_usd", model, amount=call["cost"] or 0)
        self.model_seconds.observe(call["seconds"])
        fields = {name: call[name] for name in ("model", "purpose", "tokens", "seconds")}
        event("model call failed" if call["error"] else "model call", call["trace_id"], **fields)

    def count_action(self, entry: Mapping[str, Any]) -> None:
        self.add("actions", entry["action"])
        event(entry["action"], entry["trace_id"], actor=entry["actor"], subject=entry["subject"])
