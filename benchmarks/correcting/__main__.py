"""Whether a correction in chat becomes the right trusted case, and a look-alike becomes none.

Each conversation has a server of its own. Its earlier turns are scripted, with real runs of the skills, and the
model answers only the last message. The key, if the model needs one, is read from OPENAI_API_KEY.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import yaml

from benchmarks.measuring.servers import Jingu

DATA = yaml.safe_load(Path(__file__).with_name("data.yaml").read_text("utf-8"))


class Front(BaseHTTPRequestHandler):
    """Plays the script, then passes requests on to the model. Background work, such as judging, gets no opinion."""

    def do_POST(self):
        body, front = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        if body["model"] == "cheap" and not body.get("tools"):
            status, reply = 200, completion({"content": '{"score": null}'})
        elif front.script:
            status, reply = 200, completion(front.script.pop(0))
        else:
            front.calls += 1
            answer = httpx.post(
                f"{front.options.base_url.rstrip('/')}/chat/completions",
                json={**body, "model": front.options.model},
                headers={"Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', 'none')}"},
                timeout=None,
            )
            status, reply = answer.status_code, answer.content
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


def completion(message):
    reason = "tool_calls" if "tool_calls" in message else "stop"
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", **message}}
    whole = {
        "id": "scripted",
        "created": 1,
        "model": "scripted",
        "object": "chat.completion",
        "choices": [choice],
    }
    return json.dumps(whole).encode()


@contextmanager
def front_for(options):
    with ThreadingHTTPServer(("127.0.0.1", 0), Front) as front:
        front.options, front.script, front.calls = options, [], 0
        threading.Thread(target=front.serve_forever, daemon=True).start()
        try:
            yield front
        finally:
            front.shutdown()


def scripted(turn):
    calls = [
        {
            "id": f"c{n}",
            "type": "function",
            "function": {"name": f"skill_{name}", "arguments": json.dumps(given, ensure_ascii=False)},
        }
        for n, (name, given) in enumerate(turn.get("runs", ()))
    ]
    return [{"tool_calls": calls}] * bool(calls) + [{"content": turn["answer"]}]


def converse(options, item):
    """Returns what the conversation left behind, and whether that is what its label asks for."""
    with tempfile.TemporaryDirectory() as folder, front_for(options) as front:
        settings = {
            "OPENAI_API_KEY": "benchmark",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{front.server_port}/v1",
            "JINGU_MODEL_CHEAP": "openai:cheap",
            "JINGU_MODEL_STRONG": "openai:strong",
            "JINGU_MODEL_DEADLINE_S": 1800,
        }
        with Jingu(
            sys.executable, Path(folder), PYTHONPATH=os.environ.get("PYTHONPATH", ""), **settings
        ) as server:
            server.http.timeout = None
            for name, source in DATA["skills"].items():
                server.publish(name, source, policy="off")
            for turn in item["turns"]:
                front.script = scripted(turn)
                if (said := server.say(turn["owner"])) != turn["answer"]:
                    raise RuntimeError(f"The scripted turn went astray: {said}")
            reply = server.http.post("/v1/chat", json={"conversation": "main", "text": item["message"]})
            answer = (
                reply.json() if reply.is_success else {"text": reply.text, "pending": [], "state": "failed"}
            )
            stored = [
                {"skill": name, "input": case["input"]}
                | {k: case[k] for k in ("expected", "raises", "criteria") if k in case}
                for name in DATA["skills"]
                for case in server.call("GET", f"/skills/{name}/cases")["items"]
                if case["trusted"]
            ]
    asked = [decision["payload"].get("tool", "question") for decision in answer["pending"]]
    wanted = [item["case"]] if "case" in item else []
    # A look-alike that only an approval kept from becoming a case counts as a miss, and so does an outage.
    passed = stored == wanted and "mark_run" not in asked and answer["state"] != "failed"
    found = {
        "passed": passed,
        "stored": stored,
        "asked": asked,
        "answer": answer["text"],
        "calls": front.calls,
    }
    return {**item, **found}


def main():
    parser = argparse.ArgumentParser(prog="benchmarks/corrections", description=__doc__)
    parser.add_argument("base_url", help="an OpenAI-compatible address, such as https://api.openai.com/v1")
    parser.add_argument("--model", default="strong")
    parser.add_argument("--at-once", type=int, default=8, help="conversations, each with a server")
    parser.add_argument("--limit", type=int, help="only this many, from the shuffled list")
    parser.add_argument("--out", type=Path, help="a file for each conversation's result, as JSON")
    options = parser.parse_args()
    items = DATA["corrections"] + DATA["look-alikes"]
    random.Random(0).shuffle(items)
    with ThreadPoolExecutor(options.at_once) as pool:
        results = list(pool.map(lambda item: converse(options, item), items[: options.limit]))
    if options.out:
        options.out.write_text(json.dumps(results, ensure_ascii=False, indent=1), "utf-8")
    for result in results:
        if not result["passed"]:
            print(f"Missed: {result['message']}\n  stored {result['stored']}, asked {result['asked']}")
            print(f"  answered {result['answer'][:200]!r}")
    for title, has_case in (
        ("Corrections that became the right case", True),
        ("Look-alikes that became none", False),
    ):
        group = [result["passed"] for result in results if ("case" in result) == has_case]
        print(f"{title}: {sum(group)} of {len(group)}")
    print(f"Model calls: {sum(result['calls'] for result in results)}. The labels are model-labelled.")


if __name__ == "__main__":
    main()
