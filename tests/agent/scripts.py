"""Scripted models and small tools for the agent's tests."""

from jingu.agent.tools.base import Tool, parameters
from tests.standins.model_server import Reply


def call(tool, /, **arguments):
    return Reply(calls=[(tool, arguments)])


def script(model, *replies, aside="{}"):
    """The agent's calls get these replies in order, then the last for good. A function is given the request.

    Calls with no tools on offer, such as the judge's and memory's, get `aside`.
    """
    left = list(replies)

    def reply(request):
        chosen = (left.pop(0) if len(left) > 1 else left[0]) if request.tools else aside
        return chosen(request) if callable(chosen) else chosen

    model.reply = reply


def echo(request):
    """Answers with the last turn, so that a test can read what the model was told."""
    return request.turns[-1]["text"]


def turns_asked(model):
    """The agent's own requests."""
    return [request for request in model.requests if request.tools]


def offered(request):
    return {tool["name"] for tool in request.tools}


def add_tool(jingu, name, run=None, **options):
    """Gives the agent a tool that takes `text`. Returns the list of its calls' arguments."""
    calls = []

    async def record(arguments, scenario):
        calls.append(arguments)
        return await run(arguments) if run else f"{name} did it"

    async def source(scenario):
        return [
            Tool(name, options.get("about", name), parameters("text", text="string"), record, **tool_options)
        ]

    tool_options = {key: value for key, value in options.items() if key != "about"}
    jingu.services.agent.toolbox.add(source)
    return calls
