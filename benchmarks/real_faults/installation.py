"""A throwaway Jingu for one task and one arm, driven through its REST interface."""

from __future__ import annotations

import base64
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.real_faults.cpython import Answer, Program
from benchmarks.real_faults.kit import File, Run
from benchmarks.real_faults.site import Site
from benchmarks.real_faults.tasks import MAIN, BenchmarkError, Files, Task
from jingu.platform.settings import Environment
from tests.harness import Harness
from tests.support import MovableClock

DEADLINE_S = 1800


@dataclass(frozen=True)
class Model:
    url: str
    name: str
    key: str

    def settings(self) -> dict[str, Any]:
        return {
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": self.key,
            "JINGU_MODEL_STRONG": f"openai:{self.name}",
            "JINGU_MODEL_CHEAP": f"openai:{self.name}",
            "JINGU_MODEL_DEADLINE_S": DEADLINE_S,
            "JINGU_LOCAL_CONCURRENCY": 4,
            "JINGU_DAILY_CAP_USD": 20,
            "JINGU_JUDGE_RUNS": 1,
        }


@dataclass(frozen=True)
class Installation:
    task: Task
    jingu: Harness
    site: Site
    reference: Program

    async def publish(self, files: Files) -> None:
        placed = self.site.placed(files)
        await self.jingu.publish(
            self.task.name,
            placed.pop(MAIN),
            files=placed,
            dependencies=[f"{name}=={version(name)}" for name in self.task.dependencies],
            permissions={"hosts": [self.site.host], "gate_gets": True},
        )

    async def invoke(self, run: Run, number: int | None = None) -> dict[str, Any]:
        """Run the live version, or the one with this number. Return the stored run, failed or not."""
        self.site.pages = run.site
        body = {"input": {name: _sent(value) for name, value in self.site.placed(run.input).items()}}
        path = f"/v1/skills/{self.task.name}/invoke"
        response = await self.jingu.http.post(path, json=body | ({"version": number} if number else {}))
        stored = response.json() if response.is_success else response.json().get("run")
        if stored is None:
            raise BenchmarkError(f"Jingu made no run: {response.text}")
        return stored

    async def live_version(self) -> int:
        return (await self.jingu.get(f"/skills/{self.task.name}"))["version"]

    async def first_mistake(self, number: int) -> str:
        """Describe the first hidden or failing case that this version gets wrong, or return ''."""
        if not self.task.needs_fix:
            return "" if number == 1 else "The skill was right, and has been changed."
        for name, runs in (("HIDDEN", self.task.hidden), ("FAILING", self.task.failing)):
            for index, run in enumerate(runs):
                got, right = answer_of(await self.invoke(run, number)), self.reference.answer(run)
                if not got.agrees_with(right):
                    return f"{name}[{index}] gives {got}, not {right}."
        return ""


@asynccontextmanager
async def install(task: Task, cache: Path, model: Model | None = None) -> AsyncIterator[Installation]:
    """Start Jingu in this process, with a clock of its own, and publish the task's skill."""
    with (
        tempfile.TemporaryDirectory(prefix="real-faults-") as home,
        Site() as site,
        Program(task.reference, site) as reference,
    ):
        settings = {
            "JINGU_HOME": home,
            "JINGU_CACHE_DIR": cache,
            "JINGU_TIMEZONE": "UTC",
            "JINGU_EMBEDDINGS": "off",
            # Libraries stay imported while a slow model thinks.
            "JINGU_WORKER_IDLE_S": DEADLINE_S,
            **(model.settings() if model else {}),
        }
        environment = Environment({name: str(value) for name, value in settings.items()})
        jingu = Harness(lambda: environment, MovableClock(), background=False)
        try:
            installation = Installation(task, await jingu.start(), site, reference)
            await installation.publish(task.files)
            yield installation
        finally:
            await jingu.stop()


def answer_of(stored: dict[str, Any]) -> Answer:
    if error := stored.get("error"):
        return Answer(error=f"{error['type']}: {error['message']}", refused=error.get("refusal", False))
    return Answer(stored["output"])


def _sent(value: Any) -> Any:
    if isinstance(value, File):
        return {"name": value.name, "base64": base64.b64encode(value.data).decode()}
    return [_sent(item) for item in value] if isinstance(value, list) else value
