"""Runs one tool call: validates it, rates its risk, waits for approval if needed, and runs it once."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from jingu.agent.approval_cards import approval_id, fits_one_card
from jingu.agent.approvals import Approvals, asked_together
from jingu.agent.grants import Grants, coverage
from jingu.agent.history import DATA_WARNING, without_warning
from jingu.agent.outputs import Outputs
from jingu.agent.records import Asking, Step, steps_of
from jingu.agent.running_task import LimitReached, NeedsOwner, Progress, RunningTask, TaskGone
from jingu.agent.tools.arguments import read_arguments
from jingu.agent.tools.base import Arguments, Question, Result, Risk, Tool
from jingu.agent.tools.send_file import with_files
from jingu.agent.tools.skills import LOAD_PLAYBOOK
from jingu.agent.tools.toolbox import READ_MORE, USE_TOOL, Toolbox
from jingu.platform.base import Platform
from jingu.platform.errors import Forbidden, JinguError, NotFound
from jingu.platform.language import tr
from jingu.platform.models import ModelError
from jingu.platform.values import clip

log = logging.getLogger(__name__)

_SAME_CALL = 2
_EFFECTS = ("read", "reversible", "irreversible")
_WHOLE_PLAYBOOK_CHARS = 200_000
_STEERED = "Not run, as the owner has written since. Read that, and call it again if it still fits."

FindTool = Callable[[str], Awaitable[Tool | None]]
"""Returns the tool of a name, if the speaker may call it."""


def unknown_outcome(step: Step) -> str:
    return tr(
        "{tool} was interrupted, and its outcome is unknown. It was not run again: check what it did.",
        tool=step["tool"],
    )


class ToolRunner:
    def __init__(
        self, platform: Platform, approvals: Approvals, grants: Grants, toolbox: Toolbox, outputs: Outputs
    ) -> None:
        self._platform, self._approvals, self._grants = platform, approvals, grants
        self._toolbox, self._outputs = toolbox, outputs

    async def perform(
        self, running: RunningTask, step: Step, find: FindTool, listed: Sequence[str], *, nested: bool = False
    ) -> None:
        """Runs the step and stores its result, or raises `NeedsOwner` or `LimitReached`.

        `listed` names the tools in the model's request.
        A `nested` tool runs the loop itself, so what stops that loop stops the task.
        """
        if step["state"] == "started":
            running.notes.append(unknown_outcome(step))
            await self._audit(running, step, "outcome-unknown")
            await self._finish(running, step, Result(unknown_outcome(step), ok=False))
            return
        self._limit_repeats(running, step)
        try:
            tool, arguments, to_ask = await self._authorize(running, step, find)
        except JinguError as error:
            step["refused"] = True
            await self._audit(running, step, "refuse-call", why=str(error))
            await self._finish(running, step, Result(str(error), ok=False))
            return
        if to_ask:
            raise NeedsOwner(await self._batch(running, step, to_ask, find))
        running.emit(_progress("call", step, step["arguments"]))
        if step["effect"] == "irreversible":
            step["state"] = "started"
            await running.save()
        if step["effect"] != "read":
            await self._audit(running, step, "call-tool", effect=step["effect"], grant=step.get("grant", ""))
        started = time.monotonic()
        result = await self._run(running, step, tool, arguments, nested)
        step["seconds"] = round(time.monotonic() - started, 4)
        found = ""
        if result.unlocks and USE_TOOL in listed:
            found = await self._toolbox.describe(result.unlocks, running.scope_for(), listed)
        await self._finish(running, step, result, outside=tool.outside or result.outside, found=found)

    def _limit_repeats(self, running: RunningTask, step: Step) -> None:
        done = [earlier for earlier in steps_of(running.task) if earlier["state"] == "done"]
        alike = [earlier for earlier in done if earlier["tool"] == step["tool"]]
        same = [earlier for earlier in alike if _canonical(earlier) == _canonical(step)]
        if len(same) > _SAME_CALL and len({earlier["output"] for earlier in same[-_SAME_CALL - 1 :]}) == 1:
            tool = clip(step["tool"], 80)
            raise LimitReached(tr("I stopped, because I kept making the same call to {tool}.", tool=tool))

    async def _authorize(
        self, running: RunningTask, step: Step, find: FindTool
    ) -> tuple[Tool, Arguments, str]:
        """Returns the tool, the checked arguments, and what to ask the owner, or '' if the call may run now."""
        task, scope = running.task, running.scope_for(step)
        if (tool := await find(step["tool"])) is None:
            raise NotFound(f"There is no tool {clip(step['tool'], 80)!r} here.")
        plan = f"{tool.name} would change something, which plan mode does not allow."
        if scope.mode == "plan" and tool.effect != "read":
            raise Forbidden(plan)
        arguments = read_arguments(step["arguments"], tool)
        risk = await tool.rate(arguments, scope) if tool.rate else Risk(tool.effect)
        approved = step["state"] == "approved"
        step["effect"] = "irreversible" if approved else max(risk.effect, tool.effect, key=_EFFECTS.index)
        # A read that needs approval, such as of an address that could carry data out, is still a read.
        if scope.mode == "plan" and step["effect"] == "reversible":
            raise Forbidden(plan)
        if (tool.owner_only or risk.owner_only) and not scope.trusted:
            step["effect"] = "irreversible"
        if step["effect"] != "read" and _steered_since(running, step):
            raise Forbidden(_STEERED)
        if approved:
            decision = step.get("decision", "")
            if (decision, step.get("shown", "")) != (
                approval_id(asked_together(task, decision)),
                risk.detail,
            ):
                raise Forbidden("The call is not the one that the owner approved, so it was not run.")
        if approved or step["effect"] != "irreversible":
            return tool, arguments, ""
        if any(_was_denied(earlier, step) for earlier in steps_of(task)):
            raise Forbidden("The owner did not approve this very call. Do not ask again.")
        step["shown"], step["covers"] = risk.detail, coverage(tool, risk, scope, step)
        usable = step["covers"] and not (tool.outside and _planted_since_approval(running, step))
        if usable and (grant := await self._grants.find(tool.name, step["covers"], scope)):
            step["grant"] = grant["id"]
            return tool, arguments, ""
        return tool, arguments, risk.summary or tr("Run {name}.", name=tool.name)

    async def _batch(self, running: RunningTask, first: Step, summary: str, find: FindTool) -> Asking:
        """Asks at once about this call and the later ones of its move that need approval too."""
        together = next(move["steps"] for move in running.task["moves"] if first in move["steps"])
        steps, summaries = [first], [summary]
        for step in together[together.index(first) + 1 :]:
            try:
                to_ask = (await self._authorize(running, step, find))[2] if step["state"] == "new" else ""
            except JinguError:
                # It may rest on an earlier call, and is checked again in its turn.
                continue
            if to_ask and fits_one_card([*steps, step]):
                steps.append(step)
                summaries.append(to_ask)
        return self._approvals.approval(steps, summaries)

    async def _run(
        self, running: RunningTask, step: Step, tool: Tool, arguments: Arguments, nested: bool
    ) -> Result:
        try:
            result = await tool.run(arguments, running.scope_for(step))
        except Question as question:
            raise NeedsOwner(self._approvals.question(step, question)) from None
        except (NeedsOwner, LimitReached, TaskGone):
            raise
        except JinguError as error:
            if nested and isinstance(error, ModelError):
                raise
            return Result(str(error), ok=False)
        except Exception as error:
            log.exception("The tool %s failed in trace %s", tool.name, running.task["trace_id"])
            return Result(f"{tool.name} hit a fault of its own ({type(error).__name__}).", ok=False)
        return Result(result) if isinstance(result, str) else result

    async def _finish(
        self, running: RunningTask, step: Step, result: Result, *, outside: bool = False, found: str = ""
    ) -> None:
        text = self._platform.mask(result.text) or "(no output)"
        instructions = step["tool"] == LOAD_PLAYBOOK and len(text) <= _WHOLE_PLAYBOOK_CHARS
        if step["tool"] != READ_MORE and not instructions:
            text = await self._outputs.cut(step["id"], running.task["conversation"], text)
        if outside:
            running.task["tainted"], text = True, f"{DATA_WARNING}\n{text}"
        if found:
            text += f"\n\n{self._platform.mask(found)}"
        running.unlock(*result.unlocks)
        step["state"], step["ok"], step["output"] = "done", result.ok, text if result.ok else f"Error: {text}"
        if result.ref:
            step["ref"] = result.ref
        await running.save(files=with_files(running.task.get("files", ()), result.files))
        running.emit({**_progress("result", step, without_warning(step["output"])), "ok": result.ok})

    async def _audit(self, running: RunningTask, step: Step, action: str, **detail: str) -> None:
        detail |= {"arguments": clip(step["arguments"], 2000), "decision": step.get("decision", "")}
        tool, trace_id = clip(step["tool"], 80), running.task["trace_id"]
        await self._platform.audit.record(
            "agent", action, tool, trace_id=trace_id, **self._platform.mask(detail)
        )


def _progress(kind: Literal["call", "result"], step: Step, text: str) -> Progress:
    return Progress(
        type=kind, tool=step["tool"], step=step["id"], effect=step.get("effect", "read"), text=text
    )


def _steered_since(running: RunningTask, step: Step) -> bool:
    """Checks whether the owner has written since the model made a call that they have not approved."""
    moves = running.task["moves"]
    made = next(number for number, move in enumerate(moves, 1) if step in move["steps"])
    steers = [aside for aside in running.task.get("asides", ()) if aside["task"] and aside["after"] >= made]
    return bool(steers) and step["state"] == "new"


def _planted_since_approval(running: RunningTask, step: Step) -> bool:
    """Checks for an unapproved change, made after outside text, since the owner last saw a call of this tool.

    It may be a script that a granted command would run.
    """
    for earlier in reversed([other for other in steps_of(running.task) if other.get("ok")]):
        if earlier["tool"] == step["tool"] and "decision" in earlier:
            return False
        if earlier.get("effect") == "reversible" and not earlier.get("trusted"):
            return True
    return False


def _canonical(step: Step) -> str:
    try:
        return json.dumps(json.loads(step["arguments"]), sort_keys=True)
    except (ValueError, RecursionError):
        return step["arguments"]


def _was_denied(earlier: Step, step: Step) -> bool:
    refused = "decision" in earlier and earlier.get("refused", False)
    return refused and earlier["tool"] == step["tool"] and _canonical(earlier) == _canonical(step)
