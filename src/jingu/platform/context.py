"""The context of a call: who asked, why, and whether its data is private."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace


@dataclass(frozen=True, slots=True)
class CallContext:
    """The first argument of every call in which privacy decides something.

    Make one where work begins (a request, a task, a job) and pass it down.
    """

    caller: str
    """Who asked, as runs and memories record it: `owner`, `agent`, `trigger`, a key's name, a chat."""
    purpose: str
    """What spend is counted under: `chat`, `judge`, `repair`..."""
    _: KW_ONLY
    private: bool
    """Its data reaches no remote model and no message, and it may read private skills and memories."""
    trace_id: str = ""
    skill: str = ""

    def for_purpose(self, purpose: str) -> CallContext:
        """Returns a copy whose spend is counted under another purpose."""
        return replace(self, purpose=purpose)

    def for_skill(self, name: str, *, private: bool) -> CallContext:
        """Returns a copy for work on a skill. It is private if this context or the skill is."""
        return replace(self, skill=name, private=self.private or private)

    def including(self, *, private: bool) -> CallContext:
        """Returns a copy that also covers other data. Privacy can only rise."""
        return replace(self, private=self.private or private)
