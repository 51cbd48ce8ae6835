"""Learning's settings, and what it stores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NotRequired, cast

from typing_extensions import TypedDict

from jingu.agent.records import Task
from jingu.platform.settings import setting
from jingu.sandbox.signature import Signature
from jingu.skills.records import Case, Evidence, Folder, Needs, Permissions

AUTHOR = "agent"
"""The author of a learned skill."""

Blame = Literal["agent", "skill", "environment", ""]


@dataclass(frozen=True)
class LearningSettings:
    """Learning"""

    learn: bool = setting("JINGU_LEARN", True, "Whether the agent may write new skills and playbooks.")
    ask: bool = setting(
        "JINGU_LEARN_ASK", False, "Ask before keeping any learned skill, even one that needs no permission."
    )
    rounds: int = setting(
        "JINGU_LEARN_ROUNDS",
        3,
        "The most model calls for writing one new skill, or one edit that you ask for.",
        least=1,
    )
    playbooks_a_day: int = setting(
        "JINGU_LEARN_PLAYBOOKS", 3, "How many successful tasks a day may be written up as playbooks unasked."
    )
    retire_days: int = setting(
        "JINGU_RETIRE_DAYS", 60, "A learned skill that goes unused this long is archived. 0 keeps them all."
    )
    judge_tasks: bool = setting(
        "JINGU_JUDGE_TASKS",
        True,
        "Whether the judge scores the agent's tasks that used a tool. Your own verdicts count anyway.",
    )


class Review(TypedDict, total=False):
    """What the judge and reflection found out about a task. It is stored in the task."""

    score: int
    """The judge's, given without knowing the owner's verdict: 1, 0 or UNKNOWN."""
    reason: str
    blame: Blame
    """Whose fault a failure was: the agent's, a code skill's, or that of something outside."""
    needed: list[str]
    """The tools that the task called for. Absent if the judge did not say."""
    lesson: str
    reusable: bool
    """The same steps would serve other requests."""
    correction: str
    """The task in which the owner gave a verdict on this one."""
    reflected: str
    """The correction that `blame`, `needed` and `lesson` take into account."""


def review_of(task: Task) -> Review:
    return cast(Review, task.get("review", {}))


class Gap(TypedDict):
    """Something that no skill could do."""

    id: str
    at: float
    name: str
    does: str
    times: int
    task: str
    private: bool
    skill: str
    """The skill that filled it, or ''."""
    trouble: str


class Written(TypedDict):
    """A code skill that has passed its checks and is not in the library yet."""

    id: str
    at: float
    name: str
    same_as: str
    """The skill that does the job already. If there is one, the rest is empty."""
    source: str
    permissions: Permissions
    cases: list[dict[str, Any]]
    needs: NotRequired[Needs]
    """Its dependencies and runtime. With `uninstalled` ones, its cases are run only once the owner agrees."""


class Contradiction(TypedDict):
    """A case that the live version passes and an edit fails, and the same case with the edit's answer."""

    old: Case
    new: Case


class CheckedEdit(TypedDict):
    """A new version of a skill, and what the gate found out about it."""

    base_version: int
    text: str
    signature: Signature | None
    folder: Folder
    digest: str
    diff: str
    examples: list[Case]
    """The model's own cases for the new rule."""
    contradicted: list[Contradiction]
    evidence: Evidence


class SkillEdit(TypedDict):
    """The owner's changed rule, applied to a skill and not live yet."""

    id: str
    at: float
    rule: str
    summary: str
    description: str
    checked: CheckedEdit


class WriteUp(TypedDict):
    """A task that was written up as a playbook, or found not to need one."""

    id: str
    at: float
    name: str
    markdown: str
    """Empty if there is nothing to keep."""
    same_as: str
    private: bool
    project: str
    trace_id: str
