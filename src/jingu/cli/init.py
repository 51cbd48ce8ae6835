"""`jingu init`: from nothing to a working model, bot and mailbox."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from jingu.channels import email, telegram
from jingu.cli.common import emit_json, json_option, program, say, working
from jingu.cli.reading import ask
from jingu.cli.setup import Changes, Setup
from jingu.platform import models
from jingu.platform.errors import Invalid, JinguError, Unavailable

_PREFIXES = {"anthropic": "ANTHROPIC", "openai": "OPENAI", "local": "JINGU_LOCAL"}
_TIERS = ("JINGU_MODEL_STRONG", "JINGU_MODEL_CHEAP")
_TOKEN, _IDS = "JINGU_TELEGRAM_TOKEN", "JINGU_TELEGRAM_ALLOWED_USER_IDS"


@click.command()
@click.option(
    "--provider",
    type=click.Choice(list(_PREFIXES), False),
    help="`local` is any OpenAI-compatible server, such as Ollama, llama.cpp, vLLM or DeepSeek.",
)
@click.option("--base-url", metavar="URL", help="The model server's address.")
@click.option("--model", metavar="NAME", help="The model that rewrites. anthropic and openai have a default.")
@click.option("--cheap-model", metavar="NAME", help="The model that judges. By default, the same.")
@click.option("--telegram-user", metavar="IDS", help="The numeric ids that the bot hears, with commas.")
@click.option(
    "--wait", type=click.IntRange(0), default=120, metavar="SECONDS", help="For your first message."
)
@click.option("--email", "address", metavar="ADDRESS", help="Where reports go.")
@click.option("--skip", type=click.Choice(["model", "telegram", "email"], False), multiple=True)
@click.option("--yes", "-y", is_flag=True, help="Ask nothing: take the options and the environment.")
@click.option("--check/--no-check", default=True, help="Whether a part must work before it is saved.")
@json_option
def init(skip: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Set up a model, a Telegram bot and a mailbox, checking each before it is saved.

    Each is optional, and Enter keeps what is there. Credentials are never options: type them, pipe the
    answers in one a line, or set their variables. They are saved in the vault.

    \b
    Examples:
      jingu init
      jingu init -y --provider local --base-url http://localhost:11434/v1 --model qwen3:8b
      JINGU_TELEGRAM_TOKEN=123456:ABC jingu init -y --telegram-user 4242
    """
    setup = Setup()
    wizard = _Wizard(setup, **options)
    parts = {"model": wizard.choose_model, "telegram": wizard.choose_bot, "email": wizard.choose_mailbox}
    results = [wizard.attempt(name, step) for name, step in parts.items() if name not in skip]
    states = {result["state"] for result in results}
    if as_json:
        emit_json({"parts": results, "restart": setup.running and "saved" in states})
    else:
        say()
        for result in results:
            say(f"{result['name']:<9} {result['state']:<8} {result['detail']}".rstrip())
        if "saved" in states:
            say(f"\nCredentials are in the vault, and other settings in {setup.file}")
        if not setup.running:
            say(f"Next: {program()} serve")
        elif "saved" in states:
            say("Restart the server, so that it uses them.", "bold")
    if "failed" in states:
        raise click.exceptions.Exit(1)


@dataclass
class _Wizard:
    """Each `choose_` method saves its part and says what it is, or returns '' if the part is skipped."""

    setup: Setup
    provider: str | None
    base_url: str | None
    model: str | None
    cheap_model: str | None
    telegram_user: str | None
    wait: int
    address: str | None
    yes: bool
    check: bool

    def attempt(self, name: str, step: Callable[[], str]) -> dict[str, str]:
        while True:
            try:
                detail = step()
            except JinguError as error:
                if self.yes or not sys.stdin.isatty():
                    return {"name": name, "state": "failed", "detail": str(error)}
                say(error, "red", err=True)
                if not click.confirm("Try again?", default=True, err=True):
                    return {"name": name, "state": "failed", "detail": str(error)}
            else:
                if detail:
                    self._tell(detail, "green")
                return {"name": name, "state": "saved" if detail else "skipped", "detail": detail}

    def choose_model(self) -> str:
        self._tell("\nA model judges runs, writes larger fixes and drives the agent.", "bold")
        self._tell("`local` is any OpenAI-compatible server, such as Ollama, llama.cpp, vLLM or DeepSeek.")
        provider = self.provider or ("local" if self.base_url else "")
        provider = provider or self._ask("Provider: anthropic, openai, local or skip", self._provider())
        if (provider := provider.lower()) == "skip":
            return ""
        if provider not in _PREFIXES:
            raise Invalid("The provider is anthropic, openai, local or skip.")
        url_name, key_name = (f"{_PREFIXES[provider]}_{name}" for name in ("BASE_URL", "API_KEY"))
        had, model = self.setup.get(url_name), self.model or ""
        url = self.base_url or had
        if provider == "local":
            url = self.base_url or self._ask("Its address, such as http://localhost:11434/v1", had)
            model = model or self._ask("The model's name", self.setup.get("JINGU_LOCAL_MODEL"))
            if not (url and model):
                raise Invalid("A local model needs an address (--base-url) and a name (--model).")
        # A key that was saved for one server is not offered to another.
        known = self.setup.get(key_name) if url == had else self.setup.given(key_name)
        key = self._secret("API key", known, "for none" if url else "to give up")
        if not (key or url):
            raise Invalid(f"{provider} needs an API key. Type it, or set {key_name}.")
        settings = {url_name: url, **self._tiers(provider, model.removeprefix(f"{provider}:"))}
        detail = self._try_models(provider, {**settings, key_name: key}) if self.check else "Not checked."
        self.setup.save({key_name: key}, settings)
        return detail

    def choose_bot(self) -> str:
        self._tell("\nA Telegram bot brings you the digest and takes your replies.", "bold")
        self._tell("To get a token, send /newbot to @BotFather.")
        if not (token := self._secret("Bot token", had := self.setup.get(_TOKEN), "to skip")):
            return ""
        settings = self.setup.trying({_TOKEN: token}).load(telegram.TelegramSettings)
        bot = "the bot"
        if self.check:
            with working("Asking Telegram"):
                bot = "@" + asyncio.run(telegram.probe(settings))
        # A server that is polling with this token would take the message first.
        can_listen = self.check and not self.yes and not (self.setup.running and token == had)
        hint = f" (Enter to find it by writing to {bot})" if can_listen and not self.setup.get(_IDS) else ""
        ids = self.telegram_user or self._ask(f"Your numeric user id{hint}", self.setup.get(_IDS))
        if not ids and can_listen:
            ids = self._first_sender(settings, bot)
        allowed = self.setup.trying({_IDS: ids}).load(telegram.TelegramSettings).allowed_user_ids
        changes = {_IDS: ",".join(map(str, allowed))}
        self.setup.save({_TOKEN: token}, {**changes, **self._given("JINGU_TELEGRAM_API_URL")})
        if not allowed:
            return f"Nobody is heard yet. Write to {bot}, and run `jingu init` again to add your id."
        return f"Only {changes[_IDS]} may talk to {bot}."

    def choose_mailbox(self) -> str:
        self._tell("\nEmail brings you the digest and the weekly report.", "bold")
        self._tell("The URL is like smtps://user:password@smtp.example.com, or smtp+starttls://...")
        if not (url := self._secret("SMTP URL", self.setup.get("JINGU_SMTP_URL"), "to skip")):
            if self.address:
                raise Invalid("Email needs a mail server. Type its URL, or set JINGU_SMTP_URL.")
            return ""
        owner = self.address or self._ask("Your address", self.setup.get("JINGU_OWNER_EMAIL"))
        settings = {"JINGU_OWNER_EMAIL": owner, **self._given("JINGU_SMTP_FROM", "JINGU_SMTP_CA_FILE")}
        if self.check:
            with working("Logging in to the mail server"):
                env = self.setup.trying({**settings, "JINGU_SMTP_URL": url})
                asyncio.run(email.probe(env.load(email.EmailSettings)))
        self.setup.save({"JINGU_SMTP_URL": url}, settings)
        return f"Reports go to {owner}."

    def _provider(self) -> str:
        """Returns the provider in use, or the one that the options imply."""
        first = (self.setup.get(_TIERS[0]) or self.setup.get(_TIERS[1])).partition(":")[0].lower()
        keyed = [name for name, prefix in _PREFIXES.items() if self.setup.get(f"{prefix}_API_KEY")]
        local = self.model or self.setup.get("JINGU_LOCAL_MODEL")
        return next(iter([first] if first in _PREFIXES else keyed), "local" if local else "skip")

    def _tiers(self, provider: str, model: str) -> dict[str, str]:
        had = {name: self.setup.get(name) for name in _TIERS}
        listed = [entry.strip() for entries in had.values() for entry in entries.split(",")]
        if not model:
            # Lists that leave this provider out would keep its key from being used.
            tiers = (
                had if any(entry.startswith(f"{provider}:") for entry in listed) else dict.fromkeys(had, "")
            )
        elif not self.model and f"{provider}:{model}" in listed:
            tiers = had
        else:
            tiers = dict.fromkeys(had, f"{provider}:{model}")
        if cheap := (self.cheap_model or "").removeprefix(f"{provider}:"):
            tiers[_TIERS[1]] = f"{provider}:{cheap}"
            if not tiers[_TIERS[0]]:
                raise Invalid("With --cheap-model, give --model too.")
        return {**tiers, "JINGU_LOCAL_MODEL": model} if provider == "local" else tiers

    def _try_models(self, provider: str, changes: Changes) -> str:
        with working("Asking the model"):
            checks = asyncio.run(models.probe(self.setup.trying(changes)))
        checks = [check for check in checks if check["model"].startswith(f"{provider}:")]
        if not checks:
            raise Invalid(
                f"No model of {provider} would be used. Give --model, or unset {' and '.join(_TIERS)}."
            )
        for check in checks:
            if not check["ok"]:
                raise Unavailable(check["error"])
        return " ".join(f"{check['model']} answered in {check['seconds']:.1f} s." for check in checks)

    def _first_sender(self, settings: telegram.TelegramSettings, bot: str) -> str:
        self._tell(f"Send {bot} any message now. Waiting up to {self.wait} seconds.")
        with working("Waiting for your message"):
            sender = asyncio.run(telegram.first_sender(settings, self.wait))
        if sender is None:
            return ""
        mine = self._ask(f"A message came from {sender[1]}, id {sender[0]}. Is that you? yes or no", "no")
        return str(sender[0]) if mine.lower() in ("y", "yes") else ""

    def _given(self, *names: str) -> dict[str, str]:
        """Returns what the check relied on from the environment, so that the server has it too."""
        return {name: self.setup.given(name) for name in names if self.setup.given(name)}

    def _ask(self, question: str, default: str) -> str:
        return default if self.yes else ask(question, default)

    def _secret(self, what: str, known: str, if_empty: str) -> str:
        if self.yes:
            return known
        answer = ask(f"{what} (Enter {'to keep the present one' if known else if_empty})", known, hidden=True)
        return "" if answer.lower() == "skip" else answer

    def _tell(self, text: str, style: str | None = None) -> None:
        if not self.yes:
            say(text, style, err=True)
