"""Defines triggers, conversations and tasks."""

from dataclasses import dataclass
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from jingu.platform.context import CallContext
from jingu.platform.language import mark
from jingu.platform.messaging.messages import StoredFile
from jingu.platform.models import Image, Tier, Turn
from jingu.platform.models import Tool as ToolSpec
from jingu.skills.records import RunFile

Mode = Literal["plan", "build"]
Effect = Literal["read", "reversible", "irreversible"]
"""Only `read` runs in plan mode, and `irreversible` waits for the owner's approval."""

State = Literal["working", "waiting", "done", "failed", "cancelled"]
OPEN: tuple[State, ...] = ("working", "waiting")
QUOTED = "The owner is replying to this earlier report:"
"""Begins the material of a task that answers a report from the background."""
OUTAGE = mark("No model answered.")
"""Appears in the answer of a task that stopped because no model was reachable."""
FAULT = mark("Jingu hit a fault of its own. The server's log has the details.")
DENIED = "The owner denied this call. Do not try it another way."
"""The output of a call that the owner denied."""
EXPLORATION = "exploration"
"""The source of the tasks in which thinking explores a topic, and the kind of thought that they leave."""


@dataclass(frozen=True)
class Trigger:
    """Anything that wakes the agent: a message, a timer, an event, a crossed threshold."""

    conversation: str
    text: str
    source: str = "rest"
    """A channel's name, or what else it came through."""
    key: str = ""
    """Triggers with the same key make one task."""
    actor: str = "owner"
    from_owner: bool = True
    """The owner is speaking now. Other tasks run in the background, with no earlier turns."""
    material: str = ""
    """Attached files or an event's content. It is data, never the owner's word."""
    images: tuple[Image, ...] = ()
    files: tuple[StoredFile, ...] = ()
    """Uploads. They are saved where the tools reach them, and read into `material` and `images`."""
    routes: tuple[str, ...] = ()
    """The chats that get the task's questions and its answer, each as `channel:chat`."""
    deliver: bool = True
    """If false, the routes get only questions, and the answer is left to `Agent.on_finished`."""
    shared: bool = False
    spoken: bool = False
    read_only: bool = False
    """Plan mode, whatever the conversation's."""
    tier: Tier | None = None
    purpose: str = "chat"
    """What its model calls are counted as."""
    steps: int = 0
    """A cap on model calls below the usual one."""


class Fact(TypedDict):
    kind: Literal["correction", "name", "decision", "value"]
    text: str


class Conversation(TypedDict):
    id: str
    created: float
    updated: float
    order: str
    """The `order` of its latest task."""
    title: str
    background: bool
    """Routines or events work here, not the owner."""
    mode: Mode
    private: bool
    project: str
    since: str
    """Tasks up to this order came before the last fresh start."""
    summary: str
    summarised: str
    """Tasks up to this order are in `summary`."""
    facts: list[Fact]
    """Sentences that an earlier release kept beside the summary. The next summary takes them in."""
    tainted: bool
    """The summary draws on text from outside."""
    strong_until: float
    folder: NotRequired[str]
    """Granted to this conversation alone. Relative paths and commands start there."""
    mcp_servers: NotRequired[list[str]]
    """The names of the MCP servers that only this conversation is offered."""


class Step(TypedDict):
    """One call of a tool."""

    id: str
    """Unique to it: the task's id and two numbers."""
    call_id: str
    """The model's own id for the call."""
    tool: str
    arguments: str
    """JSON text as the model wrote it."""
    state: Literal["new", "waiting", "approved", "started", "done"]
    at: float
    effect: NotRequired[Effect]
    decision: NotRequired[str]
    shown: NotRequired[str]
    """What the owner was shown beside the arguments, when asked to approve."""
    covers: NotRequired[str]
    """What a grant made from its approval would cover."""
    grant: NotRequired[str]
    """The grant under which it needed no approval."""
    trusted: NotRequired[bool]
    """The model wrote the call in the owner's task, before it had read any outside text."""
    wrapped: NotRequired[str]
    """The arguments of the `use_tool` call that it came in."""
    output: NotRequired[str]
    """As the model is shown it."""
    ok: NotRequired[bool]
    refused: NotRequired[bool]
    """It never ran: the call was malformed, not allowed, or not approved."""
    ref: NotRequired[str]
    seconds: NotRequired[float]


class ModelReply(TypedDict):
    """One answer of the model. The one without steps is the last."""

    within: str
    """The step that handed work to a specialist, whose move this is, or ''."""
    at: float
    model: str
    text: str
    steps: list[Step]
    opaque: NotRequired[dict[str, Any]]
    stop: NotRequired[Literal["length", "refusal"]]
    """Why the model did not finish."""
    tokens: NotRequired[int]
    cost: NotRequired[float]
    compacted: NotRequired[bool]
    """The model is now shown only the ends of its outputs."""


class Opening(TypedDict):
    """How each request of a task begins. It is fixed at the first, so that later ones only add to it."""

    within: str
    """As in `ModelReply`."""
    system: str
    tools: list[ToolSpec]
    turns: list[Turn]
    """Those before the task's message, or before a specialist's brief."""
    start: int
    """How many moves the task had made."""
    mode: Mode
    order: str
    """The conversation's tasks up to this order are known to the model."""
    tainted: bool


class Aside(TypedDict):
    """Something that the model is told in the middle of a task."""

    after: int
    """How many moves came before it."""
    text: str
    task: str
    """The task of the owner's message, if it is one. '' for a note of Jingu's."""


class Asking(TypedDict):
    """An approval or a question that a task is waiting on."""

    kind: Literal["approval", "question"]
    decision: str
    step: str
    """The first call that waits, or '' if the question is whether to go on past the budget."""
    text: str
    choices: list[str]
    expires: float


class TaskVerdict(TypedDict):
    score: Literal[0, 1] | None
    source: Literal["none", "execution", "judge", "owner"]
    reason: str


class Task(TypedDict):
    """All that the agent does about one trigger."""

    id: str
    conversation: str
    order: str
    """Renewed when the task goes on after waiting, so that it follows what was said meanwhile."""
    at: float
    updated: float
    trace_id: str
    key: str
    source: str
    actor: str
    from_owner: bool
    text: str
    material: str
    images: list[Image]
    """Dropped when the task ends."""
    uploads: NotRequired[list[StoredFile]]
    """The files that came with the message."""
    files: NotRequired[list[RunFile]]
    """The files that go to the owner with the answer."""
    facts: list[Fact]
    """Empty, except in tasks that an earlier release stored."""
    forgotten: NotRequired[bool]
    """It mentions something that the owner asked to forget, so the model no longer sees it."""
    routes: list[str]
    deliver: bool
    shared: bool
    spoken: bool
    read_only: bool
    private: bool
    project: str
    tier: Tier
    purpose: str
    most_moves: int
    budget_from: NotRequired[int]
    """How many moves it had made when the owner last told it to go on."""
    openings: NotRequired[list[Opening]]
    """The agent's, then those of specialists. Dropped when the task ends."""
    asides: NotRequired[list[Aside]]
    joined: NotRequired[str]
    """The task under way that this message steered, and whose answer is also its answer."""
    state: State
    due: bool
    """There is something to do for it now: work on it, or report its state."""
    moves: list[ModelReply]
    unlocked: list[str]
    """The tools and skills that it is offered beside the usual ones."""
    tainted: bool
    asking: Asking | None
    outages: int
    """How often it has waited for a model to come back."""
    answer: str
    """Its final answer, or the question that it is waiting on."""
    stop: NotRequired[Literal["end", "length", "refusal", "cap"]]
    """How it ended: the model finished, ran out of room or declined, or a cap on steps or calls stopped it."""
    unasked: NotRequired[Literal["", "unread", "read"]]
    """Set if it only records a message that Jingu sent by itself. `answer` is that message."""
    verdict: TaskVerdict
    review: NotRequired[dict[str, Any]]
    """What the judge and reflection made of it. See `learning.records.Review`."""


def context_of(task: Task) -> CallContext:
    """Returns the context for work on a task's text, such as judging it."""
    return CallContext(task["source"], task["purpose"], private=task["private"], trace_id=task["trace_id"])


def steps_of(task: Task) -> list[Step]:
    return [step for move in task["moves"] for step in move["steps"]]


def files_of(task: Task) -> list[StoredFile]:
    """Returns the files of a task's answer, as a message takes them."""
    return [{"name": f["name"], "size": f["size"], "sha256": f["sha256"]} for f in task.get("files", ())]


def is_write(step: Step) -> bool:
    return step.get("effect", "read") != "read"


def routine_conversation(source: str) -> str:
    """Names the conversation in which a routine's tasks run."""
    return f"routine:{source}"


def thread_of(conversation: Conversation) -> str:
    """Names the part of a conversation since its last fresh start."""
    return "#".join(filter(None, [conversation["id"], conversation["since"]]))
