"""Chooses the cheap or the strong model from a message's wording, with no model call."""

from __future__ import annotations

import re

from jingu.agent.records import Conversation, Task, Trigger, steps_of
from jingu.platform.models import Tier, estimate_tokens

_LONG_TOKENS = 150
_MOVES_FOR_THE_CHEAP = 4
_HARD = re.compile(
    r"```|\bTraceback\b|\b(analy[sz]\w+|architect\w*|compare|comparison|critique|debug\w*|deriv(e|ation)|design|"
    r"diagnos\w+|evaluate|implement\w*|investigat\w+|optimi[sz]\w+|plan (a|an|my|the|out|for)|pro(ve|of)|refactor\w*|"
    r"research|review|strateg\w+|trade-?offs?|pros and cons|step[- ]by[- ]step|in depth|think (hard|carefully)|"
    r"why (does|do|did|is|are|would)|explain (why|how)|"
    r"(write|draft|build|create|fix)\b[^.?!\n]{0,40}\b(code|function|script|program|skill|test|bug|query|essay|"
    r"article|report|proposal|contract))\b|"
    r"分析|设计|架构|比较|对比|评估|调试|排查|实现|优化|重构|证明|推导|规划|方案|策略|研究|调研|为什么|利弊|"
    r"深入|一步一步|写.{0,12}(代码|函数|脚本|程序|技能|文章|报告)",
    re.IGNORECASE,
)
_SMALL_TALK = re.compile(
    r"\W*(hi|hello|hey|thanks|thank you|cheers|bye|good (morning|night)|你好|谢谢|再见|早安|晚安)\W*",
    re.IGNORECASE,
)


def is_hard(trigger: Trigger) -> bool:
    text = trigger.text[:4000]
    long = estimate_tokens(text) > _LONG_TOKENS or estimate_tokens(trigger.material) > 10 * _LONG_TOKENS
    return long or len(re.findall("[?？]", text)) > 2 or bool(_HARD.search(text))


def first_tier(trigger: Trigger, conversation: Conversation, now: float) -> Tier:
    """Chooses a task's tier. After a hard message the strong tier holds for a while, for its follow-ups."""
    if trigger.tier:
        return trigger.tier
    held = trigger.from_owner and now < conversation["strong_until"]
    return "strong" if is_hard(trigger) or (held and not _SMALL_TALK.fullmatch(trigger.text)) else "cheap"


def next_tier(task: Task) -> Tier:
    """Moves the owner's task to the strong tier if it runs long or its calls keep failing."""
    failures = sum(step.get("ok") is False and "decision" not in step for step in steps_of(task))
    struggling = len(task["moves"]) >= _MOVES_FOR_THE_CHEAP or failures >= 2
    return "strong" if struggling and task["from_owner"] else task["tier"]
