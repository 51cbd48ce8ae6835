"""What must be true of a server after any fault."""

import hashlib
import random
import string
import time
from collections import Counter

from benchmarks.faulting.load import PATIENCE_S


def get(server, path):
    """The answer, a file's `sha256`, or None for a 404. Waits out an election."""
    deadline = time.monotonic() + PATIENCE_S
    while (response := server.http.get(f"/v1{path}")).status_code == 503 and time.monotonic() < deadline:
        time.sleep(0.2)
    if response.status_code == 404:
        return None
    response.raise_for_status()
    is_file = path.startswith("/files/")
    return {"sha256": hashlib.sha256(response.content).hexdigest()} if is_file else response.json()


def ask(bot):
    """Sends a command that no other message has, and returns its name. Jingu answers that there is none such."""
    name = "".join(random.choices(string.ascii_lowercase, k=16))
    bot.say(f"/{name}")
    return name


def answers(bot, names):
    """How often each of these commands was answered."""
    return [sum(f"There is no /{name}." in message.text for message in bot.sent) for name in names]


def broken_promises(server, promises):
    broken = []
    for promise in promises:
        found = get(server, promise.path)
        if found is None or any(found.get(name) != value for name, value in promise.members.items()):
            broken.append(f"lost {promise.kind}: {promise.path} was {promise.members}, and is {found}")
    return broken


def half_made(server, name):
    """The ways in which a skill disagrees with its versions, its changes and the audit log."""
    while True:
        skill = get(server, f"/skills/{name}")
        versions = {v["number"]: v for v in get(server, f"/skills/{name}/versions?limit=1000")["items"]}
        changes = {c["id"]: c for c in get(server, f"/changes?skill={name}&limit=1000")["items"]}
        audit = get(server, f"/audit?subject={name}&limit=1000")["items"]
        if skill == get(server, f"/skills/{name}"):
            break
    faults = []
    if sorted(versions) != list(range(1, skill["last_version"] + 1)):
        faults.append(f"it counts {skill['last_version']} versions, and has {sorted(versions)}")
    faults += [f"version {n} has no change" for n, v in versions.items() if v["change"] not in ("", *changes)]
    told = {entry["detail"].get("change") for entry in audit}
    for id_, change in changes.items():
        live = change["version"] == skill["version"]
        if live != (change["state"] in ("trial", "adopted")):
            faults.append(f"change {id_} is {change['state']}, and version {skill['version']} is live")
        if live and (skill["source"] != change["source"] or skill["change"] != id_ or id_ not in told):
            faults.append(f"change {id_} is live, but not as tested, revertible and on record")
    return [f"half-made {name}: {fault}" for fault in faults]


def verdict(load, servers, **figures):
    """Stops the load, checks everything on every server, and gives the scenario's result."""
    load.stop()
    problems = list(load.problems)
    for server in servers:
        problems += broken_promises(server, load.promises)
        problems += [fault for name in sorted(set(load.skills)) for fault in half_made(server, name)]
        if "Traceback" in (log := server.log.read_text(errors="replace")):
            problems.append(f"a fault in the log: {log[log.index('Traceback') :][:4000]}")
    checked = dict(sorted(Counter(promise.kind for promise in load.promises).items()))
    return {**figures, "answers": dict(load.answers), "checked": checked, "problems": problems}
