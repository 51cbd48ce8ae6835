"""Has the strong model edit the best prompt so far, from its failures on the visible cases, a few times over."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest

from jingu.improver.prompts.candidate import Candidate, Report, Submit
from jingu.improver.prompts.findings import Findings
from jingu.improver.prompts.passages import write_passages
from jingu.improver.prompts.scoring import shown
from jingu.improver.spending import OverBudget
from jingu.improver.text_edits import Bounds, Edit, check_mostly_kept
from jingu.judge.prompts import DATA_RULE, fenced, quote
from jingu.judge.split import Quotes
from jingu.platform.base import Platform
from jingu.platform.errors import Invalid
from jingu.platform.models import BadAnswer, Models
from jingu.platform.values import clip, count, dumps, show
from jingu.skills.execution.replay import wanted
from jingu.skills.prompts.template import Prompt
from jingu.skills.records import Case, Change

MOST_PROPOSALS = 6
_BOUNDS = Bounds(edits=6, characters=5000)
_GROWTH = 7000
"""The characters that one attempt may add."""
_FREE_WORDS = 60
_REPLY_TOKENS = 4000
_FAILURES_ROOM, _OTHERS_ROOM, _CODE_ROOM = 16_000, 16_000, 12_000  # characters
_INSTRUCTIONS = f"""\
You improve a prompt that a program sends to a language model, the task model. You see the prompt, its failures on \
labelled cases, and further labelled cases. Your edited prompt is scored, and you may then be asked again. In the end \
the best one is judged on other cases that you never see, so only what carries over to new inputs counts.

- Look for the cause behind each group of failures: a format that is not kept to, a term that is not defined, a rule \
that is missing, two answers that are confused. An answer must equal its label exactly. The labels are the owner's \
word, even where you would have chosen otherwise.
- Write for the task model named. A small one learns far more from worked examples than from rules, copies their \
format, and is drawn to the answers that it saw most and last. Choose examples from the cases shown: typical ones and \
those near a boundary, balanced over the answers and mixed in order. Copy them word for word, in the layout that the \
real input will have.
- Keep every placeholder exactly as it is written, and add none. Put all fixed text first and the placeholders last, \
followed at most by a short cue for the answer: servers reuse a fixed start, which makes calls faster and cheaper.
- Keep what the owner asks for. Every word is paid for on every call, and the prompt may grow by {_GROWTH:,} \
characters in all.
- If a try did worse, do something different in kind.

{DATA_RULE}

Reply with JSON only: {{"summary": "one line for the owner on how the prompt now differs from the live version", \
"edits": [{{"passage": 1, "op": "replace", "find": "...", "through": "", "text": "..."}}]}}. {_BOUNDS.explain()} \
If nothing more is worth trying, give no edits."""


@dataclass
class _PassageEdit(Edit):
    passage: int = 1


@dataclass(kw_only=True)
class _Proposal:
    summary: str = ""
    edits: list[_PassageEdit]


class PromptEditor:
    def __init__(self, platform: Platform, models: Models) -> None:
        self._platform, self._models = platform, models

    async def propose(
        self, found: Findings, history: list[Change], so_far: list[Report], submit: Submit
    ) -> str:
        if found.shortfall:
            return found.shortfall
        tries, ending = list[str](), ""
        try:
            while len(tries) < MOST_PROPOSALS and _failures(found, _best(so_far)) and not so_far[-1].last:
                if not (told := await self._try(found, history, _best(so_far), tries, submit)):
                    break
                tries.append(told)
            if so_far[-1].last:
                ending = f"{found.spending.describe()} has no room for another."
        except OverBudget as error:
            ending = str(error)
        if not so_far[0].best:
            return ""
        tried = f"The model tried {count(len(tries), 'edit')}, and none did better on the visible cases."
        return f"{tried if tries or not ending else ''} {ending}".strip()

    async def _try(
        self, found: Findings, history: list[Change], best: Report, tries: list[str], submit: Submit
    ) -> str:
        """Returns what the model may hear of its try, or '' if it has no more to offer."""
        briefing = _briefing(found, history, best, tries)
        try:
            reply = await found.spending.ask_for(
                self._models, found.context, _Proposal, _INSTRUCTIONS, briefing, _REPLY_TOKENS
            )
            if not reply.edits:
                return ""
            report = await submit(self._candidate(found, best, reply))
        except (Invalid, BadAnswer) as error:
            return quote("It was refused", str(error), 600)
        if report.objection:
            return quote("It was refused", report.objection, 600)
        result = (
            f"It won {report.won} and lost {report.lost} against the best before it, leaving out its examples"
        )
        if report.best:
            return f"{quote('Kept', report.candidate.summary)} {result}."
        broken = [c for c in _failures(found, report) if (old := best.results.get(c["id"])) and old.passed]
        lines = [f"{quote('Dropped', report.candidate.summary)} {result}."]
        lines += [quote("Its edits", [vars(edit) for edit in reply.edits], 1500)]
        lines += [
            f"It broke: {_case_line(c)} and got {_data(shown(report.results[c['id']]))}" for c in broken[:5]
        ]
        return "\n".join(lines)

    def _candidate(self, found: Findings, best: Report, reply: _Proposal) -> Candidate:
        _BOUNDS.check_count(reply.edits)
        texts = list(best.candidate.texts)
        for number, edit in enumerate(reply.edits, 1):
            if not 0 < edit.passage <= len(texts):
                raise Invalid(f"Edit {number}: `passage` must be from 1 to {len(texts)}.")
            texts[edit.passage - 1] = _BOUNDS.apply(texts[edit.passage - 1], edit, number)
        old, new = "\n".join(passage.text for passage in found.passages), "\n".join(texts)
        check_mostly_kept(old, new, free_words=_FREE_WORDS)
        if (grown := len(new) - len(old)) > _GROWTH:
            raise Invalid(f"The prompt would grow by {grown:,} characters, and may by {_GROWTH:,}.")
        summary = clip(" ".join(self._platform.mask(reply.summary).split()) or "Edited by the model.", 300)
        return Candidate(write_passages(found.sources, found.passages, texts), "model", summary, tuple(texts))


def _best(reports: list[Report]) -> Report:
    return next(report for report in reports if report.best)


def _failures(found: Findings, report: Report) -> list[Case]:
    return [c for c in found.visible if c["id"] in report.results and report.results[c["id"]].passed is False]


def _briefing(found: Findings, history: list[Change], best: Report, tries: list[str]) -> str:
    """Everything that the model is told. Of the cases, it reads `found.visible` alone."""
    skill, failures = found.skill, _failures(found, best)
    models = sorted({name for result in best.results.values() for name in result.models.values()})
    scored = sum(result.passed is not None for result in best.results.values())
    passages = [
        f"Passage {number} ({passage.where}):\n{fenced(text, 'text')}"
        for number, (passage, text) in enumerate(zip(found.passages, best.candidate.texts, strict=True), 1)
    ]
    # The others first: an example taken from them costs the search no case to compare on.
    others = sorted((c for c in found.visible if c not in failures), key=lambda c: c["id"] in best.results)
    sections = {
        "The skill": f"{skill['name']}: {skill['description']}\nThe task model: {', '.join(models)}",
        "How the prompt is used": _usage(found),
        "The best prompt so far, which your edits apply to": "\n\n".join(passages),
        f"It fails {len(failures)} of the {scored} cases that it was run on": _grouped(failures, best),
        "More labelled cases. Any that you use as an example is left out of the scoring": "\n".join(
            _within(_OTHERS_ROOM, [_case_line(case) for case in others])
        ),
        "Earlier changes, not to be repeated": _earlier_changes(found, history),
        "Your tries so far": "\n\n".join(f"{number}. {told}" for number, told in enumerate(tries, 1)),
    }
    return "\n\n".join(f"## {title}\n{text}" for title, text in sections.items() if text)


def _usage(found: Findings) -> str:
    if found.skill["kind"] == "prompt":
        schema = Prompt.parse(found.live.text).output
        fits = (
            f"The reply must fit this JSON Schema: {dumps(schema)}" if schema else "The reply is the answer."
        )
        return (
            "It is sent as one user message, with each {{ name }} filled in. "
            f"Write \\{{{{ for the two braces themselves. {fits}"
        )
    paths = dict.fromkeys([found.live.folder["main"], *(p.path for p in found.passages if p.literal)])
    code = "\n".join(
        f"{path}:\n{fenced(clip(found.sources[path], _CODE_ROOM // len(paths)))}" for path in paths
    )
    return (
        "The passages are strings or files of this live code, which you cannot otherwise edit. Write plain text: it is "
        "quoted for you. Only where the code fills a passage in with `.format` or `%` must you double other braces "
        f"or percent signs. A label is what the function must return.\n{code}"
    )


def _grouped(failures: list[Case], report: Report) -> str:
    """Groups the failures by label and answer, the commonest first. Past the room, each group keeps its share."""
    groups: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in failures:
        groups[wanted(case, 600), shown(report.results[case["id"]], 600)].append(case)
    ranked = sorted(groups.items(), key=lambda group: -len(group[1]))
    in_turn = [
        (key, case)
        for row in zip_longest(*([(k, c) for c in cs] for k, cs in ranked))
        for key, case in filter(None, row)
    ]
    room = len(_within(_FAILURES_ROOM, [_input(case) + "".join(key) for key, case in in_turn]))
    kept, lines = {case["id"] for _, case in in_turn[:room]}, []
    for (label, answer), cases in ranked:
        if inputs := [f"  - {_input(case)}" for case in cases if case["id"] in kept]:
            lines += [f"- {len(cases)} with the label {_data(label)} got {_data(answer)}:", *inputs]
    return "\n".join(lines)


def _data(shown_json: str) -> str:
    return "<data>" + " ".join(shown_json.split()).replace("<", "\\u003c") + "</data>"


def _input(case: Case) -> str:
    reads = [
        call.get("value") for call in case["calls"] if call["capability"] != "llm" and not call.get("write")
    ]
    return _data(show(case["input"], 1500)) + (f" {quote('and read', reads, 1500)}" if reads else "")


def _case_line(case: Case) -> str:
    return f"{_input(case)} has the label {_data(wanted(case, 600))}"


def _within(room: int, lines: list[str]) -> list[str]:
    kept = []
    for line in lines:
        if (room := room - len(line)) < 0:
            break
        kept.append(line)
    return kept


def _earlier_changes(found: Findings, history: list[Change]) -> str:
    """Gives no score or reason of the gate's. An outside edit or the owner's words may quote a held-back case."""
    parts = []
    for change in history[:3]:
        said = [change["summary"], *([change["reason"]] if change["state"] == "reverted" else [])]
        if not Quotes(*said).any_of(found.held_back):
            parts.append(
                "\n".join([quote(f"This was {change['state'].replace('_', ' ')}", said[0]), *said[1:]])
            )
    return "\n".join(parts)
