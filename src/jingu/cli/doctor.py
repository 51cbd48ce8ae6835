"""`jingu doctor`."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Any

import click

from jingu.cli.common import emit_json, json_option, program, say, working
from jingu.cli.local import server_client
from jingu.client import ClientError
from jingu.platform.errors import JinguError
from jingu.platform.settings import Environment

_STYLES = {"ok": "green", "off": "yellow", "problem": "bold red"}


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check every part, with one tiny call to each model. Exits with 1 if there is a problem.

    With no server running, it checks the settings and the data folder that the server would use.

    \b
    Example:
      jingu doctor
    """
    with working("Checking"):
        findings = _examine()
    problems = sum(finding["state"] == "problem" for finding in findings)
    if as_json:
        emit_json(findings)
    else:
        width = max(len(finding["name"]) for finding in findings)
        for finding in findings:
            line = f"{finding['state']:<8} {finding['name']:<{width}}  {finding['detail']}"
            say(line, _STYLES[finding["state"]])
        say(f"\n{problems} to fix." if problems else "\nNo problem found.", "bold")
    if problems:
        raise click.exceptions.Exit(1)


def _finding(name: str, state: str, detail: object) -> dict[str, str]:
    return {"name": name, "state": state, "detail": str(detail)}


def _examine() -> list[Any]:
    try:
        env = Environment.discover()
        if client := server_client(env):
            found = client.doctor()
            return [_finding("server", "ok", f"Answers at {client.url}"), *_unread_settings(env), *found]
        stopped = _finding("server", "off", f"Not running. Start it with: {program()} serve")
        return [stopped, *asyncio.run(_examine_folder(env))]
    except ClientError as error:
        return [_finding("server", "problem", error)]
    except JinguError as error:
        return [_finding("settings", "problem", error)]


def _unread_settings(env: Environment) -> list[dict[str, str]]:
    settings, started = env.home / ".env", env.home / "server.json"
    with suppress(OSError):
        if not env.get("JINGU_URL") and settings.stat().st_mtime > started.stat().st_mtime:
            return [_finding("settings", "problem", f"{settings} has changed. Restart the server to use it.")]
    return []


async def _examine_folder(env: Environment) -> list[Any]:
    from jingu.app import open_services

    async with open_services(env, background=False) as services:
        findings: dict[str, Any] = {finding["name"]: finding for finding in await services.checkup.thorough()}
        # A channel that has not started has seen no fault, so each is tried.
        for name in findings.keys() & {"telegram", "feishu", "email"}:
            known = [] if findings[name]["state"] == "ok" else [findings[name]["detail"]]
            try:
                detail = await _try_channel(name, services.platform.env)
            except JinguError as error:
                known.append(services.platform.mask(str(error)))
            findings[name] = (
                _finding(name, "problem", " ".join(dict.fromkeys(known)))
                if known
                else _finding(name, "ok", detail)
            )
    return list(findings.values())


async def _try_channel(name: str, env: Environment) -> str:
    from jingu.channels import email, feishu, telegram

    if name == "telegram":
        return f"The bot is @{await telegram.probe(env.load(telegram.TelegramSettings))}."
    if name == "feishu":
        if not (settings := env.load(feishu.FeishuSettings)).webhook:
            await asyncio.to_thread(feishu.load_frames)
        return f"The bot is {await feishu.probe(settings)}."
    await email.probe(env.load(email.EmailSettings))
    return "The mail server accepts the login and the addresses."
