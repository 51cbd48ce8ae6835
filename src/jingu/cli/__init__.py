"""The command line."""

from __future__ import annotations

import io
import sys
from http import HTTPStatus
from typing import Any

import click

from jingu import __version__
from jingu.cli.common import emit_json, say, wants_json
from jingu.cli.lazy import LazyGroup

COMMANDS = {
    "demo": ("jingu.cli.demo:demo", "Watch a skill fail, get fixed and be reverted. No key needed."),
    "init": ("jingu.cli.init:init", "Set up a model, a Telegram bot and a mailbox."),
    "serve": ("jingu.cli.serve:serve", "Run the server."),
    "doctor": ("jingu.cli.doctor:doctor", "Check every part, and say what to fix."),
    "chat": ("jingu.cli.chat:chat", "Talk to the agent."),
    "conversations": (
        "jingu.cli.conversations:conversations",
        "List, show, export and delete conversations.",
    ),
    "inbox": ("jingu.cli.inbox:inbox", "Read the alerts, reminders and briefs that came for you."),
    "persona": ("jingu.cli.conversations:persona", "Show or set who the agent is."),
    "triggers": ("jingu.cli.triggers:triggers", "Run a skill or a prompt by time, event or state."),
    "routines": ("jingu.cli.routines:routines", "Switch routines and thinking, and set quiet hours."),
    "thoughts": ("jingu.cli.routines:thoughts", "Read what the agent thought while you were away."),
    "todos": ("jingu.cli.todos:todos", "List, add, rank and close to-dos."),
    "memory": ("jingu.cli.memory:memory", "List, add, search and forget what the agent remembers."),
    "starters": ("jingu.cli.starters:starters", "List and install ready-made skills."),
    "push": ("jingu.cli.push:push", "Publish a file or a folder as a skill."),
    "pull": ("jingu.cli.pull:pull", "Merge a skill's live version into your files, or commit its fixes."),
    "status": ("jingu.cli.status:status", "Say who is ahead: your files or the server."),
    "diff": ("jingu.cli.status:diff", "Show what your files and the server have each changed."),
    "test": ("jingu.cli.testing:run_tests", "Run a folder's cases offline, with no server."),
    "run": ("jingu.cli.calling:run", "Call a skill."),
    "script": ("jingu.cli.calling:script", "Run a playbook's script."),
    "wait": ("jingu.cli.calling:wait", "Wait for a run, and save its files."),
    "skills": ("jingu.cli.skills:skills", "List, show and manage skills."),
    "runs": ("jingu.cli.runs:runs", "List runs, or show one."),
    "feedback": ("jingu.cli.runs:feedback", "Say whether a run's answer was right."),
    "cases": ("jingu.cli.cases:cases", "List, add, edit, import and retire a skill's cases."),
    "eval": ("jingu.cli.evaluation:evaluate", "Score a skill on its cases, or compare two versions."),
    "improve": ("jingu.cli.changes:improve", "Try to improve a skill now."),
    "why": ("jingu.cli.changes:why", "Say why a skill is or is not improving."),
    "changes": ("jingu.cli.changes:changes", "List changes, or show one with its diff and evidence."),
    "adopt": ("jingu.cli.changes:adopt", "Keep a change."),
    "revert": ("jingu.cli.changes:revert", "Undo a change."),
    "affected": ("jingu.cli.changes:affected", "List past runs that a change would answer differently."),
    "decisions": ("jingu.cli.decisions:decisions", "List the questions that wait for you."),
    "answer": ("jingu.cli.decisions:answer", "Answer one of those questions."),
    "grants": ("jingu.cli.grants:grants", "List what the agent may do unasked, or take a grant back."),
    "digest": ("jingu.cli.decisions:digest", "Send the digest now."),
    "inspect": ("jingu.cli.reports:inspect", "Show everything that one trigger caused."),
    "judge": ("jingu.cli.reports:judge", "Show how often the judge agrees with you."),
    "spend": ("jingu.cli.reports:spend", "Show what the models have cost."),
    "secrets": ("jingu.cli.access:secrets", "Set, list and delete secrets."),
    "keys": ("jingu.cli.access:keys", "Create, list and revoke keys for other programs."),
    "import": ("jingu.cli.transfer:import_", "Bring skills in from files or folders."),
    "export": ("jingu.cli.transfer:export", "Write skills out to files."),
    "backup": ("jingu.cli.backup:backup", "Save the whole installation in one file, while it serves."),
    "restore": ("jingu.cli.backup:restore", "Restore a backup, onto SQLite or MongoDB."),
    "acp": ("jingu.cli.acp:acp", "Let an editor talk to the agent."),
    "lab": ("jingu.cli.lab:lab", "Open the notebooks in JupyterLab."),
    "mcp": ("jingu.cli.mcp:mcp", "Offer the skills to an MCP client over stdio."),
}


class _Jingu(LazyGroup):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.Abort, click.exceptions.Exit):
            raise
        except Exception as error:
            problem = _problem(error)
            if problem is None or (isinstance(error, click.ClickException) and not wants_json(ctx)):
                raise
            if wants_json(ctx):
                emit_json(problem)
            else:
                say(f"Error: {problem['detail']}", err=True)
            ctx.exit(error.exit_code if isinstance(error, click.ClickException) else 1)


def _problem(error: Exception) -> dict[str, Any] | None:
    """Returns the error as a problem document, or None if it is a fault of Jingu's own."""
    from jingu.platform.errors import JinguError

    def document(status: int, detail: object) -> dict[str, Any]:
        title = HTTPStatus(status).phrase
        return {"type": "about:blank", "title": title, "status": status, "detail": str(detail)}

    if isinstance(error, JinguError):
        return {**document(error.status, error), **error.extra}
    if isinstance(error, click.ClickException):
        return document(400, error.format_message())
    if isinstance(error, OSError) and error.filename:
        return document(400, f"{error.filename}: {error.strerror}.")
    from jingu.client import ApiError, ClientError

    if isinstance(error, ApiError):
        return {"type": "about:blank", "status": error.status, **error.problem, "detail": error.detail}
    return document(503, error) if isinstance(error, ClientError) else None


@click.group(
    cls=_Jingu,
    lazy=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="New here? Try `jingu demo`. `jingu COMMAND --help` has an example of each command.",
)
@click.version_option(__version__, prog_name="jingu")
@click.option(
    "--encoding", metavar="NAME", help="The encoding of the text that the command reads, such as big5."
)
def main(encoding: str | None) -> None:
    """Skills that improve themselves, on evidence."""
    from jingu.platform.values import MAX_DIGITS

    sys.set_int_max_str_digits(MAX_DIGITS)
