"""nanobot and Hermes Agent, with their defaults but for the model's address and whatever would call home.

Each serves its HTTP API alone. nanobot's Telegram channel cannot be pointed at a stand-in.
nanobot and the token counts download tiktoken's `cl100k_base` once. Offline, put a copy of tiktoken's cache in
`tiktoken/` under the `--keep` folder.
"""

import json
import subprocess

from benchmarks.measuring.bench import Unmeasured
from benchmarks.measuring.servers import TOKEN, Server
from tests.harness import checked
from tests.standins.model_server import KEY

MODEL = "cheap-model"
_COUNT = "import sys, tiktoken; print(len(tiktoken.get_encoding('cl100k_base').encode(sys.stdin.read())))"


class Peer(Server):
    """Speaks OpenAI's Chat Completions, and keeps the conversation itself."""

    def request(self, text, **more):
        return {"json": {"messages": [{"role": "user", "content": text}], **more}}

    def say(self, text):
        answer = checked(self.http.post("/v1/chat/completions", **self.request(text)), 200)
        return answer["choices"][0]["message"]["content"]

    def stream(self, text):
        return self.http.stream("POST", "/v1/chat/completions", **self.request(text, stream=True))


class Nanobot(Peer):
    name, package, for_api = "nanobot", "nanobot-ai==0.3.5", "aiohttp==3.14.1"

    def __init__(self, bench, model):
        count_tokens(
            bench, ""
        )  # nanobot downloads this vocabulary once, and is slower for as long as it cannot.
        super().__init__(serving(bench, Nanobot), bench.folder(), TIKTOKEN_CACHE_DIR=bench.keep / "tiktoken")
        config = {
            "agents": {"defaults": {"model": MODEL, "provider": "custom"}},
            "providers": {"custom": {"apiKey": KEY, "apiBase": f"{model.url}/v1"}},
        }
        (self.folder / ".nanobot").mkdir()
        (self.folder / ".nanobot/config.json").write_text(json.dumps(config))

    def arguments(self):
        return [self.python.with_name("nanobot"), "serve", "--host", "127.0.0.1", "--port", self.port]


class Hermes(Peer):
    name, package, for_api = "Hermes", "hermes-agent==0.19.0", "aiohttp==3.14.1"

    def __init__(self, bench, model):
        super().__init__(serving(bench, Hermes), bench.folder(), HERMES_DISABLE_LAZY_INSTALLS=1)
        api = {"ENABLED": "true", "HOST": "127.0.0.1", "PORT": self.port, "KEY": TOKEN}
        self.settings |= {f"API_SERVER_{name}": value for name, value in api.items()}
        endpoint = {"provider": "custom", "base_url": f"{model.url}/v1", "api_key": KEY}
        config = {
            "model": {"default": MODEL, "context_length": 128_000, **endpoint},
            "model_catalog": {"enabled": False},
            "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        }
        (self.folder / ".hermes").mkdir()
        (self.folder / ".hermes/config.yaml").write_text(json.dumps(config))

    def arguments(self):
        return [self.python.with_name("hermes"), "gateway", "run"]

    def request(self, text, **more):
        return {**super().request(text, **more), "headers": {"X-Hermes-Session-Id": "main"}}


PEERS = (Nanobot, Hermes)


def serving(bench, peer):
    return bench.install(f"{peer.name}-api", peer.package, peer.for_api)


def count_tokens(bench, text):
    """By cl100k_base, with the tiktoken in nanobot's environment."""
    script = f"import os; os.environ['TIKTOKEN_CACHE_DIR'] = {str(bench.keep / 'tiktoken')!r}; {_COUNT}"
    done = subprocess.run([serving(bench, Nanobot), "-c", script], input=text, capture_output=True, text=True)
    if done.returncode:
        raise Unmeasured(f"tiktoken has no vocabulary: {done.stderr[-300:]}")
    return int(done.stdout)
