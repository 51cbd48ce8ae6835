"""A ticket classifier, its cases, and a model that reads the right team off the ticket."""

from tests.harness import cases

TRIAGE = 'def run(ctx, text: str) -> str:\n    return ctx.llm("Which team? " + text)\n'
TEAMS = ["billing"] * 8 + ["bug"] * 4
CASES = cases(*(({"text": f"ticket {n} {team}"}, team) for n, team in enumerate(TEAMS)))
PRICED = {"JINGU_MODEL_PRICES": "openai:cheap-model=1000/1000", "JINGU_DAILY_CAP_USD": 100}


def right(request):
    return request.text.split()[-1]


async def publish_triage(jingu, name="triage", **members):
    """Publishes it first, so that adding the cases runs none of them."""
    await jingu.publish(name, TRIAGE, permissions={"llm": True}, policy="off", **members)
    await jingu.post(f"/skills/{name}/cases", {"cases": CASES})
