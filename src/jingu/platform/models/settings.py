"""Which models there are, where they are served, and in what order they are tried."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from jingu.platform.errors import Misconfigured
from jingu.platform.models.types import Tier
from jingu.platform.network.hosts import Host, is_address
from jingu.platform.settings import setting

TIERS: tuple[Tier, ...] = ("cheap", "strong")
DEFAULT_MODELS = {
    "anthropic": {"cheap": "claude-haiku-5-5", "strong": "claude-sonnet-5-5"},
    "openai": {"cheap": "gpt-6-luna", "strong": "gpt-6.2-sol"},
}
_VENDOR_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
_PREFIXES = {"anthropic": "ANTHROPIC", "openai": "OPENAI", "local": "JINGU_LOCAL"}
_PRICE = re.compile(r"(.+?)\s*=\s*(\d*\.?\d+)\s*/\s*(\d*\.?\d+)")


@dataclass(frozen=True)
class ModelSettings:
    """Models"""

    openai_key: str = setting(
        "OPENAI_API_KEY", "", "The key for OpenAI, or for the server at `OPENAI_BASE_URL`.", secret=True
    )
    openai_url: str = setting("OPENAI_BASE_URL", "", "An OpenAI-compatible server to use in OpenAI's place.")
    anthropic_key: str = setting("ANTHROPIC_API_KEY", "", "The key for Anthropic.", secret=True)
    anthropic_url: str = setting("ANTHROPIC_BASE_URL", "", "A server to use in Anthropic's place.")
    local_url: str = setting(
        "JINGU_LOCAL_BASE_URL", "", "An OpenAI-compatible server of your own, as the provider `local`."
    )
    local_key: str = setting("JINGU_LOCAL_API_KEY", "", "That server's key, if it wants one.", secret=True)
    local_model: str = setting(
        "JINGU_LOCAL_MODEL",
        "",
        "That server's model for private data, and for all data if there is no other.",
    )
    strong: tuple[str, ...] = setting(
        "JINGU_MODEL_STRONG", (), "`provider:model` for rewrites and hard turns, in fallback order."
    )
    cheap: tuple[str, ...] = setting(
        "JINGU_MODEL_CHEAP", (), "`provider:model` for judging and simple turns, in fallback order."
    )
    local_providers: tuple[str, ...] = setting(
        "JINGU_LOCAL_PROVIDERS",
        (),
        "The providers that may see private data, or `none`. By default, those at a private address.",
    )
    prices: tuple[str, ...] = setting(
        "JINGU_MODEL_PRICES", (), "`provider:model=INPUT/OUTPUT`, in US dollars for a million tokens."
    )
    deadline_s: float = setting(
        "JINGU_MODEL_DEADLINE_S", 300.0, "Seconds for a call, with its waits and fallbacks.", least=0.05
    )
    concurrency: int = setting("JINGU_MODEL_CONCURRENCY", 4, "Calls at once to a remote provider.", least=1)
    local_concurrency: int = setting("JINGU_LOCAL_CONCURRENCY", 1, "Calls at once to a local one.", least=1)
    cap_usd: float = setting("JINGU_DAILY_CAP_USD", 2.0, "US dollars that models may cost in a day.")
    cap_tokens: int = setting(
        "JINGU_DAILY_CAP_TOKENS", 2_000_000, "Tokens in a day for the models whose price is unknown."
    )


@dataclass(frozen=True)
class Endpoint:
    provider: str
    url: str
    key: str = field(repr=False)
    local: bool

    @property
    def official(self) -> bool:
        return urlsplit(self.url).hostname == urlsplit(_VENDOR_URLS.get(self.provider, "")).hostname

    @property
    def key_variable(self) -> str:
        return f"{_PREFIXES[self.provider]}_API_KEY"

    @property
    def url_variable(self) -> str:
        return f"{_PREFIXES[self.provider]}_BASE_URL"


@dataclass(frozen=True)
class Target:
    """A model at an endpoint."""

    endpoint: Endpoint
    model: str

    @property
    def name(self) -> str:
        return f"{self.endpoint.provider}:{self.model}"

    @property
    def local(self) -> bool:
        # A local Ollama passes the models with such a tag on to its maker's servers.
        return self.endpoint.local and not self.model.endswith((":cloud", "-cloud"))


class Lineup:
    """The settings, checked and resolved. Raises `Misconfigured`, naming the variable."""

    def __init__(self, settings: ModelSettings) -> None:
        self.endpoints = _endpoints(settings)
        self.prices = dict(map(_price, settings.prices))
        cheap = [self._target("JINGU_MODEL_CHEAP", text) for text in settings.cheap]
        strong = [self._target("JINGU_MODEL_STRONG", text) for text in settings.strong]
        own = settings.local_model.removeprefix("local:")
        spare = [self._target("JINGU_LOCAL_MODEL", f"local:{own}")] if own else []
        self.tiers: dict[Tier, list[Target]] = {
            "cheap": cheap or strong or self._defaults("cheap") or spare,
            "strong": strong or cheap or self._defaults("strong") or spare,
        }
        self.everything = list(dict.fromkeys([*self.tiers["cheap"], *self.tiers["strong"], *spare]))

    def choose(self, tier: Tier, private: bool, prefer: str = "") -> list[Target]:
        if prefer and ((first := self._target("`model`", prefer)).local or not private):
            return list(dict.fromkeys([first, *self.choose(tier, private)]))
        if not private:
            return self.tiers[tier]
        return [t for t in self.tiers[tier] if t.local] or [t for t in self.everything if t.local]

    def embedder(self, variable: str, text: str) -> Target:
        if split_model(variable, text)[0] == "anthropic":
            raise Misconfigured(f"{variable} names {text}, but Anthropic serves no embeddings.")
        return self._target(variable, text)

    def why_none(self, private: bool) -> str:
        if private:
            return (
                "Private data goes only to a local model, and none is set up. "
                "Set JINGU_LOCAL_BASE_URL and JINGU_LOCAL_MODEL, "
                "and JINGU_LOCAL_PROVIDERS=local if that server of yours has a public address."
            )
        for endpoint in self.endpoints.values():
            return (
                f"{endpoint.url_variable} is set, but no model is named. "
                f"Set JINGU_MODEL_STRONG={endpoint.provider}:NAME."
            )
        return "No model is set up. Set OPENAI_API_KEY or ANTHROPIC_API_KEY, or run `jingu init`."

    def _defaults(self, tier: Tier) -> list[Target]:
        keyed = [e for e in self.endpoints.values() if e.key and e.provider in DEFAULT_MODELS]
        return [Target(endpoint, DEFAULT_MODELS[endpoint.provider][tier]) for endpoint in keyed]

    def _target(self, variable: str, text: str) -> Target:
        provider, model = split_model(variable, text)
        if provider not in self.endpoints:
            prefix = _PREFIXES[provider]
            needs = f"{prefix}_BASE_URL" if provider == "local" else f"{prefix}_API_KEY or {prefix}_BASE_URL"
            raise Misconfigured(f"{variable} names {text}, which needs {needs} to be set.")
        return Target(self.endpoints[provider], model)


def split_model(variable: str, text: str) -> tuple[str, str]:
    provider, _, model = (part.strip() for part in text.replace("：", ":").partition(":"))
    if provider.lower() not in _PREFIXES or not model:
        raise Misconfigured(
            f"{variable} must be provider:model with the provider openai, anthropic or local, not {text!r}."
        )
    return provider.lower(), model


def _price(text: str) -> tuple[str, tuple[float, float]]:
    if not (match := _PRICE.fullmatch(text)):
        raise Misconfigured(f"JINGU_MODEL_PRICES must be like openai:my-model=0.5/1.5, not {text!r}.")
    return ":".join(split_model("JINGU_MODEL_PRICES", match[1])), (float(match[2]), float(match[3]))


def _endpoints(settings: ModelSettings) -> dict[str, Endpoint]:
    trusted = {name.lower() for name in settings.local_providers}
    if unknown := trusted - {*_PREFIXES, "none"}:
        raise Misconfigured(
            f"JINGU_LOCAL_PROVIDERS must list openai, anthropic or local, or be none, not {min(unknown)!r}."
        )
    endpoints = {}
    for provider, url, key in (
        ("anthropic", settings.anthropic_url, settings.anthropic_key),
        ("openai", settings.openai_url, settings.openai_key),
        ("local", settings.local_url, settings.local_key),
    ):
        if not url and not (key and provider in _VENDOR_URLS):
            continue
        if not (key.isascii() and key.isprintable()):
            raise Misconfigured(f"{_PREFIXES[provider]}_API_KEY holds a character that no key has.")
        url = _base_url(provider, url or _VENDOR_URLS[provider])
        local = provider in trusted if trusted else _is_private(url)
        endpoints[provider] = Endpoint(provider, url, key, local)
    return endpoints


def _base_url(provider: str, url: str) -> str:
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or not url.isprintable() or " " in url:
        raise Misconfigured(
            f"{_PREFIXES[provider]}_BASE_URL must be a URL such as http://localhost:11434/v1."
        )
    path = parts.path.rstrip("/")
    # People paste the address of the route. Anthropic's SDK adds /v1 itself, and OpenAI's does not.
    if provider == "anthropic":
        path = path.removesuffix("/messages").removesuffix("/v1")
    else:
        path = path.removesuffix("/chat/completions")
    return parts._replace(path=path).geturl()


def _is_private(url: str) -> bool:
    name = (urlsplit(url).hostname or "").rstrip(".")
    return not ipaddress.ip_address(name).is_global if is_address(name) else Host(name).names_a_private_host
