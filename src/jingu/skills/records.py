"""What is stored about skills. Times are seconds since the epoch."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from jingu.sandbox.signature import Signature
from jingu.sandbox.types import Cause

Kind = Literal["code", "playbook", "prompt"]
Runtime = Literal["plain", "full"]
Policy = Literal["auto", "ask", "off"]
Status = Literal["active", "disabled", "archived"]
ChangeState = Literal["rejected", "proposed", "trial", "adopted", "reverted", "rolled_back", "superseded"]
Source = Literal["none", "judge", "drift", "report", "execution", "case", "owner"]
"""Who gave a verdict, weakest first. A `report` is feedback from someone other than the owner."""
Grade = Literal["good", "bad", "caller", "environment", "unknown"]
"""A verdict in one word. `bad` is a 0 that the skill caused."""
OUTCOMES = ("expected", "raises", "criteria")
"""The members of a case that say what must come of its input. It has one."""


class Permissions(TypedDict, total=False):
    hosts: list[str]
    private_hosts: list[str]
    methods: list[str]
    secrets: list[str]
    state: bool
    files: bool
    llm: bool
    notify: bool
    call: list[str]
    gate_gets: bool


class Write(TypedDict):
    collection: str
    id: str
    values: dict[str, Any]


class Clarification(TypedDict):
    """A question of the repairer's, and the owner's answer."""

    question: str
    answer: str


class Skill(TypedDict):
    id: str
    name: str
    kind: Kind
    description: str
    described: bool
    """The owner gave the description, so it no longer follows the skill's text."""
    version: int
    """The live version."""
    last_version: int
    revision: int
    last_move: NotRequired[int]
    """The last revision that did more than write cases or reject a change."""
    status: Status
    policy: Policy
    private: bool
    timeout_s: float | None
    permissions: Permissions
    project: str
    """The project it belongs to, or '' if it is global."""
    author: str
    created: float
    updated: float
    stack: list[str]
    """The changes that are live on top of the owner's last edit, oldest first."""
    proposal: str
    """The open proposal, or ''."""
    restored_from: NotRequired[str]
    """The surface on which the owner restored a version, until their next one is published."""
    cautious: bool
    """The last change was undone, and the owner has not adopted or published since."""
    clarifications: NotRequired[list[Clarification]]
    pending: list[Write]
    unfinished: bool


class SkillFile(TypedDict):
    """A file of a version. Its content is the blob `sha256`."""

    path: str
    size: int
    sha256: str
    executable: bool


class Folder(TypedDict):
    """What a version holds besides its text."""

    main: str
    """The file name of the text, such as `scraper.py` or `SKILL.md`."""
    files: list[SkillFile]
    """The other files, by path."""
    runtime: Runtime
    declared: list[str]
    """The `dependencies` that the owner sent, if any."""
    requirements: list[str]
    """What the code needs, whether declared or inferred: `pandas>=2`."""
    lock: list[str]
    """The requirements resolved to exact versions: `numpy==2.3.1`. Empty for a playbook."""


class RunFile(TypedDict):
    """A file in the input or output of a run or case. Its content is the blob `sha256`."""

    name: str
    size: int
    sha256: str
    url: str
    digest: NotRequired[str]
    """A hash of the content without the parts that differ on every run, for formats that have such parts."""


class SentCopy(TypedDict):
    """An out-of-date copy that was merged into a version. The author's next edit will start from it."""

    text: str
    folder: Folder
    fixes: list[str]
    lacks: NotRequired[list[int]]
    """The owner's earlier versions whose edits it does not have."""


class Version(TypedDict):
    id: str
    skill: str
    number: int
    parent: int | None
    author: str
    at: float
    text: str
    signature: Signature | None
    """None for a playbook."""
    folder: Folder
    change: str
    """The change that made it, or ''."""
    fixes: NotRequired[list[str]]
    """The changes that it has in it. By default, its parent's and its own."""
    sent: NotRequired[SentCopy]
    forced: NotRequired[bool]
    """It was published with `force`, and with cases."""
    surface: NotRequired[str]
    """Where the owner published it from, such as `the dashboard`."""


class Error(TypedDict):
    cause: Cause
    type: str
    message: str
    line: int | None
    refusal: NotRequired[bool]
    file: NotRequired[str]
    """The file that `line` is in, unless it is the version's text."""
    traceback: NotRequired[str]


class Call(TypedDict):
    """One use of `ctx`."""

    capability: str
    args: dict[str, Any]
    value: NotRequired[Any]
    error: NotRequired[Error]
    seconds: NotRequired[float]
    write: NotRequired[bool]
    run_id: NotRequired[str]


class Scenario(TypedDict):
    """The inputs of one run, enough to replay it: its arguments, recorded calls, clock and random seed."""

    input: dict[str, Any]
    calls: list[Call]
    now: float | None
    seed: int | None
    at: float


class Case(Scenario):
    id: str
    skill: str
    expected: NotRequired[Any]
    raises: NotRequired[str]
    criteria: NotRequired[str]
    unwanted: NotRequired[Any]
    """The output that the criteria were written against."""
    trusted: bool
    state: Literal["active", "retired"]
    author: str
    run_id: str
    order: str
    published: NotRequired[bool]
    """This value came with a publish or an import, and not from a correction."""
    private: NotRequired[bool]
    """It was made from a private run, so it stays out of exported files."""
    plain_id: NotRequired[str]
    """The id that it would have with `50` for `50.0` in its input."""


class EarlierCase(TypedDict):
    """A case as it was before it was replaced, edited or retired."""

    id: str
    order: str
    at: float
    skill: str
    case_id: str
    action: Literal["replaced", "retired"]
    actor: str
    case: Case


class Verdict(TypedDict):
    score: Literal[0, 1] | None
    source: Source
    cause: Cause | None
    reason: str


class Run(Scenario):
    """`now` and `seed` are None unless the run read the clock or drew a random number."""

    id: str
    trace_id: str
    skill: str
    version: int
    caller: str
    status: Literal["ok", "error", "running"]
    output: NotRequired[Any]
    error: NotRequired[Error]
    printed: str
    notes: NotRequired[list[str]]
    """What the caller should know of the output, such as that a NaN became null."""
    masked: NotRequired[bool]
    """A secret was taken out of what the skill was given or answered, so the stored run cannot be replayed."""
    seconds: float
    cost: float | None
    private: bool
    scene_id: str
    """Shared by runs with the same input and recording, and by the case for them."""
    verdict: Verdict
    grade: Grade
    source: Source


class Difference(TypedDict):
    """One input on which two versions part ways. The values are shortened for display."""

    input: str
    before: str
    after: str
    expected: NotRequired[str]
    run_id: NotRequired[str]


class BlastRadius(TypedDict):
    replayed: int
    changed: int
    unproven: int
    changed_writes: int
    examples: list[Difference]


class GateCheck(TypedDict):
    name: str
    passed: bool
    detail: str


class Scores(TypedDict):
    """How a prompt or a playbook did against the live version on the held-back cases. Costs are in US dollars."""

    cases: int
    before: int
    after: int
    judged: bool
    """A judge compared the versions, so there is no `before` or `after`."""
    won: int
    lost: int
    p_value: float
    level: float
    """The highest `p_value` that passes."""
    margin: float
    """How much worse a cheaper model may be. It is 0 for a candidate that must be better."""
    baseline: str
    looks: int
    """The candidates tested against this `baseline` so far."""
    case_ids: NotRequired[list[str]]
    search_calls: NotRequired[int]
    search_cost: NotRequired[float | None]
    cost_before: NotRequired[float | None]
    """Of one call, on average. None if a price is unknown."""
    cost_after: NotRequired[float | None]
    monthly_calls: NotRequired[int]
    monthly_saving: NotRequired[float]


class Evidence(TypedDict):
    checks: list[GateCheck]
    trusted_cases: int
    passed_before: int
    passed_after: int
    held_back: int
    fixed: list[Difference]
    blast_radius: BlastRadius
    probes: int
    lacks: list[str]
    """Why it is only proposed."""
    outdated_cases: list[str]
    """Cases whose recordings predate the change in an outside service that this change follows."""
    outdated_before: NotRequired[float]
    """When that service had changed, or 0."""
    questions: list[str]
    scores: NotRequired[Scores]
    lost: NotRequired[list[Difference]]
    """With `scores`: some of the cases that it lost. `fixed` has some that it won."""


class Needs(TypedDict):
    """What a change needs beyond what the live version has. The owner grants it by adopting the change."""

    permissions: Permissions
    dependencies: list[str]
    uninstalled: list[str]
    """The `dependencies` that adopting it installs: they are not well known, or their install failed."""
    full: bool
    """It moves the skill from the `plain` runtime to `full`."""


class Replaced(TypedDict):
    """What a changed rule replaced besides the skill's text. Undoing the change brings it back."""

    description: str
    new_description: str
    cases: list[Case]
    added: list[str]
    """The ids of the cases that it added."""
    order: str
    """The `order` of the cases that it wrote. One that has another was set by the owner since, and stays."""


class Change(TypedDict):
    id: str
    order: str
    at: float
    updated: float
    skill: str
    trace_id: str
    state: ChangeState
    reason: str
    """Why it is in this state."""
    proposer: str
    summary: str
    base_version: int
    version: int | None
    """None if it was rejected outright."""
    source: str
    folder: Folder
    digest: str
    """Of its syntax trees and other files."""
    diff: str
    reflection: str
    evidence: Evidence
    evidence_key: str
    doubt: str
    """Why its proposer or reviewer does not trust it, or ''."""
    rivals: list[str]
    """The sources of other candidates that passed and disagree with it."""
    rival_folders: NotRequired[list[Folder]]
    """The folders of `rivals`, in the same order."""
    guard: NotRequired[Scenario]
    """What it failed on, if it was rolled back."""
    needs: NotRequired[Needs]
    granted: NotRequired[Permissions]
    """What adopting it added to the skill's permissions. Undoing it takes that back."""
    scripts: NotRequired[bool]
    """It changes a playbook's scripts, and not its text."""
    replaced: NotRequired[Replaced]
    undone_to: NotRequired[int]
    """The version that went live when it was undone."""


def version_id(skill: str, number: int) -> str:
    return f"{skill}@{number:08d}"
