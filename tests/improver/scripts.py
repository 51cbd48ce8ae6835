"""Scripted models that play judge, reviewer and proposer."""

import json

from tests.samples import fenced


def edit(path, old, new, cause="As scripted."):
    """A repairer's reply with one exact edit."""
    return f"{cause}\n\n{path}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


class Script:
    """`repairs` are the sources or whole replies to give, in order. `judge` scores a prompt's text."""

    def __init__(
        self, model, repairs=(), *, judge=lambda text: 1, coincidence=False, other=lambda request: ""
    ):
        self.repairs, self.judge, self.coincidence, self.other = list(repairs), judge, coincidence, other
        self.asked, self.judged, self.objection = [], [], "it is luck"
        model.reply = self

    def __call__(self, request):
        prompt = request.turns[-1]["text"]
        if request.system.startswith("You are a judge"):
            self.judged.append(prompt)
            said = self.judge(prompt)
            key = "better" if "Output A" in prompt else "score"
            return f"Here is my verdict: {json.dumps({'reason': 'as scripted', key: said})} I hope it helps."
        if request.system.startswith("You review"):
            return json.dumps({"reason": self.objection, "coincidence": self.coincidence})
        if request.system.startswith("You repair"):
            self.asked.append(prompt)
            if not self.repairs:
                return "I do not know."
            repair = self.repairs.pop(0)
            return repair if "<<<<<<<" in repair or "```" in repair else fenced(repair)
        return self.other(request)
