"""Prints what a release promises: its routes, commands, settings, client names, `ctx` methods and magics.

Run it on the release's source, and save the output as tests/releases/COMMIT.txt:

    PYTHONPATH=RELEASE/src python scripts/release_surface.py > tests/releases/COMMIT.txt

Each line is a thing, a colon, and what it takes or has. `*` marks what is required, and a number a position.
"""

import asyncio
import contextlib
import inspect
import io
import pkgutil
import re
import tempfile
import typing
from pathlib import Path

import click
import httpx

import jingu
import jingu.client
from jingu.cli import main as command_line

CTX_PROBE = """\
def run(ctx) -> dict:
    parts = {"ctx": ctx, "ctx.http": ctx.http, "ctx.state": ctx.state, "ctx.files": ctx.files}
    return {name: [member for member in dir(part) if member[0] != "_"] for name, part in parts.items()}
"""


async def describe(http):
    """Returns the surface of the importable Jingu. `http` is the owner's client for its server."""
    probe = await http.put("/v1/skills/ctx-probe", json={"source": CTX_PROBE})
    run = await http.post("/v1/skills/ctx-probe/invoke", json={"input": {}})
    assert probe.is_success and run.is_success, (probe.text, run.text)
    return {
        **routes((await http.get("/openapi.json")).json()),
        **commands(click.Context(command_line, **command_line.context_settings), "command jingu"),
        **settings(),
        **client(public_names()),
        **run.json()["output"],
        **magics(),
    }


def routes(document):
    """Returns each route's parameters, and the members of its body and answer, two levels deep."""

    def members(schema, path, depth, needed=False):
        if "$ref" in schema:
            schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        choices = schema.get("enum", [schema["const"]] if "const" in schema else [])
        yield from (f"{path}={choice}" for choice in choices if not path.startswith("answer"))
        for inner in (
            *schema.get("anyOf", ()),
            *schema.get("oneOf", ()),
            *filter(None, [schema.get("items")]),
        ):
            yield from members(inner, path, depth)
        for name, inner in schema.get("properties", {}).items() if depth else ():
            yield f"{path}.{name}" + "*" * (needed and name in schema.get("required", ()))
            yield from members(inner, f"{path}.{name}", depth - 1)

    found = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            words = found.setdefault(f"route {method.upper()} {re.sub(r'{.*?}', '{}', path)}", [])
            for parameter in operation.get("parameters", ()):
                if parameter["in"] != "path":
                    name = f"{parameter['in']}.{parameter['name'].lower()}"
                    words += [name + "*" * parameter.get("required", False)]
                    words += members(parameter["schema"], name, 0)
            for content in operation.get("requestBody", {}).get("content", {}).values():
                words += members(content["schema"], "body", 2, needed=True)
            for status, response in operation["responses"].items():
                for content in response.get("content", {}).values() if status.startswith("2") else ():
                    words += members(content.get("schema", {}), "answer", 2)
    return found


def commands(context, name):
    """Returns the arguments, flags and choices of a command and of every command under it."""
    command, words, position = context.command, [], 0
    for parameter in command.get_params(context):
        if isinstance(parameter, click.Argument):
            position += 1
            names = [f"argument{position}"]
            words += [f"argument{position}..."] * (parameter.nargs < 0)
        else:
            names = [flag + ("" if parameter.is_flag else "=") for flag in parameter.opts]
            words += parameter.secondary_opts
        words += [names[0] + "*" * parameter.required, *names[1:]]
        words += [f"{names[0].rstrip('=')}={choice}" for choice in getattr(parameter.type, "choices", ())]
    found = {name: words}
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        found |= commands(click.Context(command.get_command(context, child), context), f"{name} {child}")
    return found


def settings():
    """Returns each documented setting, and whether it takes a number, a switch or text."""
    page = (Path(jingu.__file__).parents[2] / "docs/settings.md").read_text("utf-8")
    rows = re.findall(r"^- `([A-Z_]+)=?(.*?)`", page, re.M)
    kinds = {"number": r"[\d.]+", "switch": "true|false", "text": ".*"}
    return {
        f"setting {name}": [next(kind for kind in kinds if re.fullmatch(kinds[kind], default))]
        for name, default in rows
    }


def public_names():
    """Returns the client's exported names, under their package and under the module that defines them."""
    found = []
    for package in (jingu, jingu.client):
        for name in package.__all__:
            found += [f"{package.__name__}.{name}", f"{getattr(package, name).__module__}.{name}"]
    return list(dict.fromkeys(found))


def client(paths):
    """Returns the members of the classes at these import paths, and the arguments of their methods."""
    found, seen = {}, {}
    for path in paths:
        try:
            thing = pkgutil.resolve_name(path)
        except (ImportError, AttributeError):
            continue
        if seen.setdefault(thing, path) != path:
            found[f"python {path}"] = [f"is={seen[thing]}"]
        elif not inspect.isclass(thing):
            found[f"python {path}"] = arguments(thing)
        else:
            bases = [base for base in thing.__mro__ if base.__module__.startswith("jingu")]
            names = {name for base in bases for name in (*vars(base), *inspect.get_annotations(base))}
            names = sorted(name for name in names if name[0] != "_" or name in ("__enter__", "_repr_html_"))
            parents = [base.__name__ for base in thing.__mro__[1:-1]]
            public = [name for name in parents if name in (*jingu.client.__all__, "Exception", "list")]
            found[f"python {path}"] = [*(f"subclass={name}" for name in public), *names]
            for name in ["__init__"] * (thing is jingu.Client) + names:
                if inspect.isfunction(method := getattr(thing, name, None)):
                    found[f"python {path}.{name}"] = arguments(method)
    return found


def arguments(function):
    """Returns a function's arguments by position and by keyword, with `**Unpack[...]` spelled out."""
    words = []
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(parameters, 1):
        if each.kind is each.VAR_KEYWORD and "Unpack[" in str(each.annotation):
            (options,) = typing.get_args(eval(each.annotation, function.__globals__))
            words += [f"{name}=" for name in options.__annotations__]
        elif each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            words += ["args..." if each.kind is each.VAR_POSITIONAL else "keywords..."]
        else:
            names = [f"{each.name}="] * (each.kind is not each.POSITIONAL_ONLY)
            names += [f"argument{position}"] * (each.kind is each.POSITIONAL_ONLY)
            words += [names[0] + "*" * (each.default is each.empty)]
            if each.kind is each.POSITIONAL_OR_KEYWORD:
                words += [f"argument{position}", f"argument{position}={each.name}"]
    return words


def magics():
    """Returns the forms that `%skill help` lists."""
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.run_line_magic("load_ext", "jingu")
    with contextlib.redirect_stdout(io.StringIO()) as text:
        shell.run_line_magic("skill", "help")
    return {
        "magic %skill": re.findall(r"^%skill (\w+)", text.getvalue(), re.M),
        "magic %%skill": re.findall(r"\[(--\w+)", text.getvalue()),
    }


def read(path):
    """Returns the surface that was saved in a file."""
    lines = (line.partition(":") for line in path.read_text("utf-8").splitlines())
    return {thing: words.split() for thing, _, words in lines}


def broken_promises(released, today):
    """Returns a line for each thing that is gone, or newly required."""
    broken = []
    for thing, words in released.items():
        if thing not in today:
            broken.append(f"{thing} is gone")
            continue
        kept = {word.rstrip("*") for word in today[thing]}
        broken += [f"{thing} has lost {word}" for word in words if word.rstrip("*") not in kept]
        broken += [
            f"{thing} now requires {word}" for word in today[thing] if word[-1] == "*" and word not in words
        ]
    return broken


async def main():
    from jingu.app import create_app, open_services
    from jingu.platform.settings import Environment

    with tempfile.TemporaryDirectory() as home:
        env = Environment({"JINGU_HOME": home, "JINGU_EMBEDDINGS": "off"})
        async with open_services(env, background=False) as services:
            owner = {"Authorization": f"Bearer {Path(home, 'token').read_text().strip()}"}
            transport = httpx.ASGITransport(create_app(services))
            async with httpx.AsyncClient(
                transport=transport, base_url="http://127.0.0.1", headers=owner
            ) as http:
                for thing, words in (await describe(http)).items():
                    print(f"{thing}:", *dict.fromkeys(words))


if __name__ == "__main__":
    asyncio.run(main())
