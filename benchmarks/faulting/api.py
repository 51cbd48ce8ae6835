"""schemathesis over the OpenAPI document. It runs only where loopback is the one network there is."""

import fcntl
import socket
import struct
from collections import Counter

from tests.harness import ServerProcess
from tests.samples import SHIPPING, SHIPPING_CASES
from tests.standins.model_server import ModelServer

_SIOCSIFFLAGS, _UP = 0x8914, 0x1


def _use_own_network():
    """Made-up URLs must reach nothing, so this needs a new network namespace: one whose loopback is down."""
    with socket.socket() as probe, open("/proc/self/net/route") as routes:
        flags = struct.unpack("16sH14x", fcntl.ioctl(probe, _SIOCSIFFLAGS - 1, struct.pack("16s16x", b"lo")))[
            1
        ]
        if flags & _UP or len(routes.readlines()) > 1:
            raise RuntimeError("This scenario runs only in a network namespace of its own.")
        fcntl.ioctl(probe, _SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", _UP))


def api(folder, examples=100, seed=1):
    """Sends each operation `examples` requests that fit its schema, and as many that do not."""
    _use_own_network()
    import schemathesis

    statuses, problems = Counter(), {}
    with ModelServer() as model, ServerProcess(folder / "home", **model.settings()) as server:
        document = _with_known_names(server.http.get("/openapi.json").json(), _furnish(server))
        operations = [found.ok() for found in schemathesis.openapi.from_dict(document).get_all_operations()]
        # What deletes goes last, so that the others still find something.
        for operation in sorted(operations, key=lambda operation: operation.method.upper() == "DELETE"):
            for mode in schemathesis.GenerationMode:
                if mode.is_negative and _takes_only_names(
                    document["paths"][operation.path][operation.method.lower()]
                ):
                    continue
                for case in _cases(operation, mode, examples, seed):
                    headers = {"Authorization": f"Bearer {server.token}"}
                    response = case.call(base_url=server.url, headers=headers, timeout=120)
                    statuses[response.status_code] += 1
                    if response.status_code == 500:
                        sent = response.request
                        problems.setdefault(
                            operation.label, f"500: {sent.method} {sent.url} {sent.body!r:.2000}"
                        )
        log = server.log.read_text(errors="replace")
    faults = [f"a fault in the log: Traceback{text[-1200:]}" for text in log.split("Traceback")[1:6]]
    figures = {
        "operations": len(operations),
        "requests": statuses.total(),
        "statuses": dict(sorted(statuses.items())),
    }
    return {**figures, "problems": [*problems.values(), *faults]}


def _takes_only_names(operation):
    """Then no request breaks its schema, and the search for one is slow."""
    return "requestBody" not in operation and all(
        parameter["in"] == "path" and "string" in str(parameter["schema"])
        for parameter in operation.get("parameters", ())
    )


def _cases(operation, mode, examples, seed):
    import hypothesis
    from schemathesis.core.control import SkipTest

    cases = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(operation.as_strategy(generation_mode=mode))
    def collect(case):
        cases.append(case)

    try:
        collect()
    except (hypothesis.errors.Unsatisfiable, SkipTest):
        if mode.is_positive:
            raise
    return cases


def _furnish(server):
    """Things that exist, by the name of the parameter that takes them. Without these, most answers are 404."""
    server.call("PUT", "/skills/shipping", {"source": SHIPPING, "cases": SHIPPING_CASES})
    run = server.call("POST", "/skills/shipping/invoke", {"input": {"total": 50}})
    case = server.call("POST", f"/runs/{run['id']}/feedback", {"ok": False, "expected": 0})["case"]
    server.call("POST", "/skills/shipping/improve")
    change = server.call("GET", "/changes?skill=shipping")["items"][0]
    known = {
        "run_id": run["id"],
        "trace_id": run["trace_id"],
        "case_id": case["id"],
        "change_id": change["id"],
    }
    return {"name": "shipping", "skill": "shipping", **known}


def _with_known_names(document, known):
    for operations in document["paths"].values():
        for operation in operations.values():
            operation.pop("security", None)  # The token is always right here. A test shows that it is needed.
            for parameter in operation.get("parameters", ()):
                if parameter["name"] in known:
                    parameter["schema"] = {
                        "anyOf": [{"enum": [known[parameter["name"]]]}, parameter["schema"]]
                    }
    return document
