"""The agent's settings."""

from __future__ import annotations

from dataclasses import dataclass

from jingu.platform.settings import setting


@dataclass(frozen=True)
class AgentSettings:
    """Agent"""

    steps: int = setting(
        "JINGU_AGENT_STEPS", 50, "The model calls that a task may make before it asks to go on.", least=1
    )
    task_tokens: int = setting(
        "JINGU_TASK_TOKENS",
        1_000_000,
        "The tokens that a task may use before it asks to go on. 0 for no limit.",
    )
    task_dollars: float = setting(
        "JINGU_TASK_DOLLARS", 2.0, "What a task may cost before it asks to go on. 0 for no limit."
    )
    repeats: int = setting(
        "JINGU_AGENT_REPEATS",
        0,
        "In how many steps a task may call one tool before it asks to go on. 0 for no limit.",
    )
    reply_tokens: int = setting("JINGU_REPLY_TOKENS", 4096, "The longest answer of one model call.", least=16)
    context_tokens: int = setting(
        "JINGU_CONTEXT_TOKENS",
        8000,
        "The budget for a conversation's earlier turns. Older ones are summarised to stay within it.",
        least=200,
    )
    output_chars: int = setting(
        "JINGU_TOOL_OUTPUT_CHARS",
        20000,
        "How much of a tool's output or an attached file the model is shown at a time.",
        least=200,
    )
    approval_minutes: float = setting(
        "JINGU_APPROVAL_MINUTES", 120.0, "How long an approval or a question waits for the owner.", least=0.01
    )
    route_minutes: float = setting(
        "JINGU_ROUTE_MINUTES",
        10.0,
        "How long a conversation stays with the strong model once it is asked for.",
    )
    force_tools: bool = setting(
        "JINGU_FORCE_TOOL_CALLS",
        False,
        "For a server that calls a tool only when made to: the model first picks a tool, then must call it.",
    )
    conversation_days: int = setting(
        "JINGU_CONVERSATION_DAYS", 365, "How long the messages of a conversation are kept.", least=1
    )
