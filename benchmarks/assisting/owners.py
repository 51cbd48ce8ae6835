"""The simulated owner of a fresh Jingu or nanobot, who approves what is asked and says "go on" when invited to."""

import json
import os
import sys
import time
from base64 import b64encode
from datetime import datetime
from zoneinfo import ZoneInfo

from benchmarks.assisting.checks import Failed, expect, has
from benchmarks.assisting.loopback import WAIT_S
from benchmarks.assisting.schedules import firings
from benchmarks.measuring.servers import Jingu, Server

_OFFER = (
    r"(shall i|should i|want me to|like me to|say|reply) \W?(go on|continue|keep going)"
    r"|继续吗|是否继续|weitermachen\?"
)
_ASKS_LEAVE = (
    r"(shall i|should i|may i|ok to|want me to|like me to) (go ahead|proceed)|please confirm"
    r"|请确认|确认吗|可以吗|fortfahren\?|bitte bestätig|¿(procedo|confirmas)"
)
_YES = r"^(approve|allow|adopt|yes|go.on|continue|keep)"
_MOST_ROUNDS = 12


class Owner:
    """What a job may do. A subclass has the `server`, the owner's `folder`, and `_send`."""

    def __init__(self, zone, meter, site):
        self.zone, self.meter, self.site = ZoneInfo(zone), meter, site
        self.transcript, self.approvals, self.go_ons = [], 0, 0
        self.tokens_between = 0

    def now(self):
        return datetime.now(self.zone)

    def say(self, text, files=None, *, agree=True):
        """Without `agree`, an offer at the end of the answer is left open."""
        answers = [self._exchange(text, files or {})]
        while agree and len(answers) < 3 and has(end := answers[-1][-160:], f"{_OFFER}|{_ASKS_LEAVE}"):
            self.approvals += has(end, _ASKS_LEAVE)
            self.go_ons += not has(end, _ASKS_LEAVE)
            answers.append(self._exchange("go on", {}))
        return "\n".join(answers)

    def _exchange(self, text, files):
        self.transcript.append({"owner": text, "files": list(files)})
        answer = self._send(text, files)
        self.transcript.append({"assistant": answer})
        return answer

    def new_conversation(self):
        self.meter.settle(1)
        before = len(self.meter.calls)
        self._start_afresh()
        self.tokens_between += sum(map(sum, self.meter.calls[before:]))
        self.transcript.append({"new conversation": True})

    def keep(self, name, files):
        (folder := self.folder / name).mkdir(parents=True)
        for file, data in files.items():
            (folder / file).write_bytes(data)
        return folder

    def kept(self, name):
        files = (path for path in (self.folder / name).rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder / name)): path.read_bytes() for path in files}


class JinguOwner(Owner):
    def __init__(self, options, folder, zone, meter, site):
        super().__init__(zone, meter, site)
        self.folder, self._conversation, self._files = folder / "documents", 1, []
        self.folder.mkdir()
        self._repairs_done = False
        passed_on = ("PYTHONPATH", "PIP_", "UV_", "SSL_CERT_", "REQUESTS_CA_")
        self.server = Jingu(
            sys.executable,
            folder / "server",
            **{name: value for name, value in os.environ.items() if name.startswith(passed_on)},
            NO_PROXY=",".join(["127.0.0.1", "localhost", *options.package_host]),
            OPENAI_API_KEY="benchmark",
            OPENAI_BASE_URL=f"{meter.url}/v1",
            JINGU_MODEL_CHEAP="openai:cheap",
            JINGU_MODEL_STRONG="openai:strong",
            JINGU_MODEL_DEADLINE_S=WAIT_S,
            JINGU_LOCAL_CONCURRENCY=4,
            JINGU_TIMEZONE=zone,
            JINGU_CACHE_DIR=options.cache,
            JINGU_FOLDERS=self.folder,
            JINGU_FETCH_PRIVATE_HOSTS=site.address,
            # No task is judged or written up unasked. JINGU_LEARN stays on, since a job asks for a skill.
            JINGU_JUDGE_TASKS="false",
            JINGU_LEARN_PLAYBOOKS=0,
            JINGU_WEEKLY_REPORT="false",
        )

    def _start_afresh(self):
        self._conversation += 1

    def _post(self, text, files=()):
        message = {"conversation": f"chat-{self._conversation}", "text": text, "files": files}
        return self.server.call("POST", "/chat", message)

    def _send(self, text, files):
        answer = self._post(text, [{"name": n, "base64": b64encode(d).decode()} for n, d in files.items()])
        for _ in range(_MOST_ROUNDS):
            self._files += answer["files"]
            if answer["state"] not in ("waiting", "working"):
                self._agree_to_the_rest()
                return answer["text"]
            if all([self._agree(decision) for decision in answer["pending"]]):  # noqa: C419 - answers each
                answer = self.server.call("GET", f"/tasks/{answer['task']}/answer")
            else:
                self.go_ons += 1
                self.transcript += [{"assistant": answer["text"]}, {"owner": "go on"}]
                answer = self._post("go on")
        raise Failed(f"It was still asking after {_MOST_ROUNDS} answers.")

    def _agree(self, decision):
        """False if the question has no choice that means yes."""
        for choice in decision["choices"]:
            if has(choice["key"], _YES) or has(choice["label"], _YES):
                self.server.call("POST", f"/decisions/{decision['id']}/answer", {"choice": choice["key"]})
                self.transcript.append({"asked": decision["question"], "chosen": choice["label"]})
                self.approvals += 1
                return True
        return False

    def _agree_to_the_rest(self):
        for decision in self._list("/decisions?state=open"):
            self._agree(decision)

    def _list(self, path):
        return self.server.call("GET", path)["items"]

    def received(self, suffix):
        """The latest such file that came with an answer."""
        files = [file for file in self._files if file["name"].lower().endswith(suffix)]
        expect(files, f"No {suffix} file was sent.")
        file = files[-1]
        return self.server.http.get(f"/v1/files/{file['sha256']}/{file['name']}").raise_for_status().content

    def reminders(self, days):
        """Each firing in the coming days, with the words of its trigger."""
        until = datetime.fromtimestamp(time.time() + days * 86400, self.zone)
        triggers = [trigger for trigger in self._list("/triggers?state=active") if trigger["next"]]
        self.transcript.append({"triggers": [[t["understood"], t["say"], t["prompt"]] for t in triggers]})
        return [
            (at, t["say"] or t["prompt"] or t["name"])
            for t in triggers
            for at in firings(t, self.zone, until)
        ]

    def wait_for_message(self, about, seconds):
        """When it came. Time that the model then takes to word it is not held against the assistant."""
        deadline = time.monotonic() + seconds
        while True:
            late = time.monotonic() > deadline or not self._list("/triggers?state=active")
            self.meter.settle(6 if late else 2)
            for message in self._list("/inbox"):
                if has(message["text"], about):
                    self.transcript.append({"unasked": message["text"]})
                    return datetime.fromtimestamp(message["at"], self.zone)
            expect(not late, "No reminder came.")

    def publish(self, name, source):
        self.server.publish(name, source)

    def invoke(self, name, value):
        """Calls a skill of one parameter, whatever its name, once any repair in the background is over."""
        if not self._repairs_done:
            self.meter.settle(20)
            self._agree_to_the_rest()
            self._repairs_done = True
        skill = self.server.http.get(f"/v1/skills/{name}")
        expect(skill.is_success, f"There is no skill {name}.")
        parameters = list((skill.json().get("input_schema") or {}).get("properties", ()))
        expect(parameters, f"{name} takes nothing.")
        run = self.server.http.post(f"/v1/skills/{name}/invoke", json={"input": {parameters[0]: value}})
        expect(run.is_success, f"{name} failed: {run.text[:300]}")
        output = run.json()["output"]
        return round(output, 2) if isinstance(output, float) else output


class _Nanobot(Server):
    def arguments(self):
        return [self.python.with_name("nanobot"), "serve", "--host", "127.0.0.1", "--port", self.port]


class NanobotOwner(Owner):
    def __init__(self, options, folder, zone, meter, site):
        super().__init__(zone, meter, site)
        programs, workspace = options.nanobot / "bin", folder / "workspace"
        self.folder = workspace / "documents"
        self.server = _Nanobot(
            programs / "python",
            folder,
            PATH=f"{programs}{os.pathsep}{os.defpath}",
            TIKTOKEN_CACHE_DIR=options.cache / "tiktoken",
            NANOBOT_OPENAI_COMPAT_TIMEOUT_S=WAIT_S,
            NANOBOT_STREAM_IDLE_TIMEOUT_S=WAIT_S,
        )
        agent = {"model": "strong", "provider": "custom", "workspace": str(workspace), "timezone": zone}
        config = {
            "agents": {"defaults": agent},
            "providers": {"custom": {"apiKey": "benchmark", "apiBase": f"{meter.url}/v1"}},
            "api": {"timeout": 20 * WAIT_S},
            "tools": {
                "restrictToWorkspace": True,
                "ssrfWhitelist": ["127.0.0.1/32"],
                "web": {"fetch": {"useJinaReader": False}},
                "exec": {
                    "pathPrepend": str(programs),
                    "allowedEnvKeys": ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"],
                },
            },
        }
        (folder / ".nanobot").mkdir()
        (folder / ".nanobot/config.json").write_text(json.dumps(config))

    def _start_afresh(self):
        """nanobot's memory is written by Dream, which its gateway runs on a timer. Here it is run at once."""
        for command in ("/new", "/dream"):
            self._send(command, {})
            self.meter.settle(5)

    def _send(self, text, files):
        form = [("message", (None, text.encode())), *(("files", file) for file in files.items())]
        answer = self.server.http.post("/v1/chat/completions", files=form).raise_for_status()
        return answer.json()["choices"][0]["message"]["content"]


OWNERS = {"jingu": JinguOwner, "nanobot": NanobotOwner}
