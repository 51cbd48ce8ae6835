"""Thinks, reviews thoughts, explores topics and distils thoughts into memory. Prompts are bounded in size."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from jingu.agent.records import EXPLORATION
from jingu.agent.service import Agent
from jingu.memory import Memory
from jingu.memory.scrub import scrub
from jingu.platform.base import Platform
from jingu.platform.clock import short_id
from jingu.platform.context import CallContext
from jingu.platform.language import tr
from jingu.platform.messaging.messages import Origin
from jingu.platform.models import BadAnswer, Models
from jingu.platform.values import clip
from jingu.proactive.agent_tasks import run_read_only_task
from jingu.proactive.choices import THINKING
from jingu.proactive.day import Day
from jingu.proactive.text import DATA_RULE, clean_tags, clip_line, section, titled_message, valid_indexes
from jingu.thinking.journal import Journal, Kind, Thought
from jingu.thinking.questions import Questions
from jingu.thinking.subjects import Subject, Subjects
from jingu.triggers.silence import STAY_SILENT, silence_of

_CONTEXT = CallContext(THINKING, THINKING, private=False)
"""Thoughts go to remote models and into messages, so thinking is shown nothing private."""
_SOURCES = {"owner": "your question", "conversation": "a conversation", "thought": "an earlier thought"}
_REVIEWED = 12
_DISTILLED = 5
NOTHING_NEW = "Nothing new."
_NO_ACTION = "Nothing yet; keep watching."
_ANSWER_FIELDS = (
    '"title": "", "thought": "", "action": "what to do about it", "tags": ["topic"], '
    '"worth": 0 to 5 (0 if you have nothing useful to say, and then the rest may be empty; 4 or more only if it '
    'will matter for months), "question": "a new open question, or empty"'
)
_THINK = (
    "You are a personal agent, thinking while your owner is away. Think about the question in under 120 words. "
    f"Build on your earlier thoughts, and do not repeat them. Answer {{{_ANSWER_FIELDS}}}. {DATA_RULE}"
)
_REVIEW = (
    "You are a personal agent, reviewing your recent thoughts while your owner is away. In under 250 words, say "
    f'what connects them, what was mistaken and what matters most. Answer {{{_ANSWER_FIELDS}, "best": [numbers of the '
    f"thoughts worth keeping for good]}}. {DATA_RULE}"
)
_EXPLORE = (
    "Look for what is new or useful on this topic of the owner's: {topic}\n\nReport in under 150 words, with "
    'your sources\' links, and end with a line that starts "What to do:". Report only what a tool showed you. '
    f"If there is nothing beyond your earlier findings, call {STAY_SILENT}."
)


@dataclass(kw_only=True)
class _Idea:
    title: str = ""
    thought: str
    action: str = ""
    tags: list[str] = field(default_factory=list)
    worth: int = 1
    question: str = ""


@dataclass(kw_only=True)
class _Review(_Idea):
    best: list[int] = field(default_factory=list)


class Thinker:
    def __init__(
        self,
        platform: Platform,
        models: Models,
        memory: Memory,
        agent: Agent,
        journal: Journal,
        questions: Questions,
        day: Day,
    ) -> None:
        self._platform, self._models, self._memory, self._agent = platform, models, memory, agent
        self._journal, self._questions, self._day = journal, questions, day
        self._subjects = Subjects(platform, memory, journal)

    async def think(self, since: float) -> Thought | None:
        """Produces one short thought, or None if there is nothing to think about. Thinking is on `since` then."""
        await self._questions.gather(self._models, _CONTEXT, since)
        if not (queued := await self._questions.open(1)):
            subject = await self._subjects.next()
            return await self._think_about(subject) if subject else None
        asked = queued[0]
        key, source = f"question:{asked['order']}", _SOURCES[asked["source"]]
        subject = Subject(key, source, asked["text"], tainted=asked["tainted"])
        thought = await self._think_about(subject._replace(parent=asked["parent"], depth=asked["depth"]))
        await self._questions.close(asked["id"])
        return thought

    async def review(self) -> Thought | None:
        """Reviews the thoughts since the last review, if there are at least two."""
        last = await self._journal.after("", 1, kind="review")
        since = await self._journal.after(last[0]["order"] if last else "", 4 * _REVIEWED)
        thoughts = [thought for thought in since if thought["worth"]][:_REVIEWED][::-1]
        if len(thoughts) < 2:
            return None
        prompt = (
            await self._day.introduce()
            + "\n\n"
            + section(
                "Thoughts", [f"[{n}] {_summary_line(thought, 400)}" for n, thought in enumerate(thoughts, 1)]
            )
        )
        tainted = any(thought["tainted"] for thought in thoughts)
        # Its own question is the last of its chain, or reviews and questions would feed each other for ever.
        subject = Subject(
            f"review:{thoughts[-1]['id']}", "recent thoughts", "What do they add up to?", "", tainted, "", 1
        )
        review, answer = await self._write("review", _REVIEW, prompt, subject, thoughts)
        for place in valid_indexes(answer.best if isinstance(answer, _Review) else [], len(thoughts))[:3]:
            if thoughts[place]["state"] == "watching" and not thoughts[place]["tainted"]:
                await self._journal.set_state(thoughts[place]["id"], "to_distil")
        await self._journal.sync()
        return review

    async def explore(self, key: str, topic: str) -> Thought:
        """Researches a topic with the agent's tools, sends any finding at once, and records the outcome."""
        explored = await self._journal.after("", 60, kind=EXPLORATION)
        known = [t for t in explored if t["question"] == topic and t["worth"]][:3]
        material = section("Your earlier findings", [clip(" ".join(t["text"].split()), 400) for t in known])
        text = f"{_EXPLORE.format(topic=topic)}\n\n{await self._day.introduce()}"
        task = await run_read_only_task(
            self._agent, key, text, material, source=EXPLORATION, purpose=THINKING
        )
        if task["state"] != "done":
            why = f"It did not finish. {clip(task['answer'], 300)}"
            return await self.record_no_finding(key, topic, why, task["trace_id"])
        if silence_of(task) is not None:
            return await self.record_no_finding(key, topic, NOTHING_NEW, task["trace_id"])
        report = clip(task["answer"], 3000)
        message = titled_message(tr("Explored: {topic}", topic=topic), {"style": "markdown", "text": report})
        await self._platform.outbox.post(
            key,
            {**message, "about": f"task:{task['id']}"},
            origin=Origin(source=EXPLORATION, private=False, outside=True),
        )
        found, *action = re.split(r"(?i)\W*\bwhat to do\W*[:：][\s*_]*", report, maxsplit=1)
        return await self._record_exploration(
            key, topic, found or report, "".join(action), 2, known, task["trace_id"]
        )

    async def record_no_finding(self, key: str, topic: str, why: str, trace_id: str = "") -> Thought:
        return await self._record_exploration(key, topic, why, "", 0, [], trace_id)

    async def distil(self, week_began: float) -> None:
        """Offers the best thoughts of the weeks that have ended to long-term memory, which may refuse them."""
        waiting = await self._journal.after("", 1000, state="to_distil")
        ended = sorted((t for t in waiting if t["at"] < week_began), key=lambda t: -t["worth"])
        # The others step back first, so that starting again after an interruption offers no more than five.
        for thought in ended[_DISTILLED:]:
            await self._journal.set_state(thought["id"], "watching")
        for thought in ended[:_DISTILLED]:
            admitted = await self._memory.record_thought(
                replace(_CONTEXT, trace_id=thought["trace_id"]), thought["text"]
            )
            await self._journal.set_state(thought["id"], "distilled" if admitted else "watching")
        await self._journal.sync()

    async def _think_about(self, subject: Subject) -> Thought:
        day = await self._day.describe()
        subject = subject._replace(tainted=subject.tainted or day.outside)
        earlier = await self._journal.related(subject.question, subject.parent, tainted=subject.tainted)
        known = await self._memory.recall(_CONTEXT, subject.question, conversation=THINKING)
        parts = [
            day.text,
            f"Question: {subject.question}",
            f"Material:\n{clip(subject.material, 1500)}" if subject.material else "",
            section("You also know", [clip(line, 200) for line in known[:3]]),
            section("Your earlier thoughts", [_summary_line(thought, 250) for thought in earlier]),
        ]
        return (await self._write("thought", _THINK, "\n\n".join(filter(None, parts)), subject, earlier))[0]

    async def _write(
        self, kind: Kind, system: str, prompt: str, subject: Subject, earlier: list[Thought]
    ) -> tuple[Thought, _Idea]:
        deep, trace_id = kind == "review", short_id()
        try:
            answer = await self._models.ask_for(
                replace(_CONTEXT, trace_id=trace_id),
                _Review if deep else _Idea,
                "strong" if deep else "cheap",
                system,
                prompt,
                max_tokens=900 if deep else 500,
            )
        except BadAnswer as bad:
            answer = _Idea(thought=bad.text)
        text = scrub(clip_line(answer.thought, 2000))
        thought = await self._journal.add(
            subject.key,
            kind=kind,
            source=subject.source,
            question=subject.question,
            title=clip_line(answer.title, 100) or clip(subject.question, 100),
            text=text or "Nothing to say.",
            action=clip_line(answer.action, 300) or _NO_ACTION,
            tags=clean_tags(answer.tags) or ["general"],
            links=[thought["id"] for thought in earlier],
            worth=(answer.worth if 0 <= answer.worth <= 5 else 1) if text else 0,
            tainted=subject.tainted,
            trace_id=trace_id,
        )
        if thought["worth"] and (raised := clip_line(answer.question, 300)):
            await self._questions.offer(
                raised, "thought", parent=thought["id"], depth=subject.depth + 1, tainted=subject.tainted
            )
        return thought, answer

    async def _record_exploration(
        self, key: str, topic: str, text: str, action: str, worth: int, earlier: list[Thought], trace_id: str
    ) -> Thought:
        return await self._journal.add(
            key,
            kind=EXPLORATION,
            source="your topics",
            question=topic,
            title=f"Explored: {topic}",
            text=text,
            action=clip_line(action, 300) or _NO_ACTION,
            tags=clean_tags([topic]),
            links=[thought["id"] for thought in earlier],
            worth=worth,
            tainted=True,
            trace_id=trace_id,
        )


def _summary_line(thought: Thought, limit: int) -> str:
    return f"{thought['title']}: {clip_line(thought['text'], limit)} To do: {clip(thought['action'], 100)}"
