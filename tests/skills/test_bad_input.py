"""Bad input gets a 4xx that names the cause, and changes nothing."""

import json

from tests.samples import SHIPPING, SHIPPING_CASES


def nested(depth):
    return "[" * depth + "]" * depth


def case(**members):
    return {"cases": [SHIPPING_CASES[0] | {"input": {"total": 3}}, {"input": {"total": 1}, **members}]}


BAD = [
    ("PUT", "/skills/new", {"source": "def run(:\n"}, 422, "line 1"),
    ("PUT", "/skills/new", {"source": "import utils\ndef run(): pass"}, 422, "utils"),
    ("PUT", "/skills/new", {"source": "def a(): pass\ndef b(): pass"}, 422, "entry"),
    ("PUT", "/skills/new", {"source": "1 / 0\ndef run(): pass"}, 422, "ZeroDivisionError"),
    ("PUT", "/skills/new", {"source": "def run(): return '\ud800'"}, 422, "line 1"),
    ("PUT", "/skills/new", {"source": SHIPPING, "entry": "nope"}, 422, "nope"),
    ("PUT", "/skills/new", {"source": " "}, 422, "empty"),
    ("PUT", "/skills/new", {}, 422, "source"),
    ("PUT", "/skills/new", {"source": 5}, 422, "source"),
    ("PUT", "/skills/new", {"source": SHIPPING, "markdown": "x"}, 422, "markdown"),
    ("PUT", "/skills/new", {"source": SHIPPING + "#" * 300_000}, 413, "JINGU_MAX_SOURCE_BYTES"),
    ("PUT", "/skills/New_Skill", {"source": SHIPPING}, 422, "new-skill"),
    ("PUT", "/skills/" + "a" * 65, {"source": SHIPPING}, 422, "64"),
    ("PUT", "/skills/s", {"sauce": SHIPPING}, 422, "sauce"),
    ("PUT", "/skills/s", {"\ud800": 1}, 422, ""),
    ("PUT", "/skills/s", {"policy": "sometimes"}, 422, "policy"),
    ("PUT", "/skills/s", {"timeout_s": 1e9, "policy": "off"}, 422, "timeout_s"),
    ("PUT", "/skills/s", {"timeout_s": 10**400}, 422, "timeout_s"),
    ("PUT", "/skills/s", {"permissions": {"root": True}}, 422, "root"),
    ("PUT", "/skills/s", {"permissions": {"hosts": ["a b"]}}, 422, "a b"),
    ("PUT", "/skills/s", {"permissions": {"http": True}}, 422, "hosts"),
    ("PUT", "/skills/s", '{"source": ', 400, "not valid JSON"),
    ("PUT", "/skills/s", b"\xff\xfe\xfd", 400, "not valid JSON"),
    ("PUT", "/skills/s", "[1]", 422, "JSON object"),
    ("POST", "/skills/s/cases", case(), 422, "Case 2: give exactly one"),
    ("POST", "/skills/s/cases", case(expected=1, raises="E"), 422, "exactly one"),
    ("POST", "/skills/s/cases", case(expected=1, input={"totl": 1}), 422, "totl"),
    ("POST", "/skills/s/cases", case(expected=1, now="noon"), 422, "`now`"),
    ("POST", "/skills/s/cases", case(expected=1, seed=10**400), 422, "`seed`"),
    ("POST", "/skills/s/cases", case(expected=1, calls=[{"capability": "http", "args": {}}]), 422, "url"),
    ("POST", "/skills/s/cases", case(expected=1, calls=[{"capability": "ftp", "args": {}}]), 422, "ftp"),
    ("POST", "/skills/s/invoke", {"total": 1}, 422, "total"),
    ("POST", "/skills/s/invoke", {"input": [1]}, 422, "input"),
    ("POST", "/skills/s/invoke", {"input": None}, 422, "input"),
    ("POST", "/skills/s/invoke", {"\ud800": 1}, 422, "not a member"),
    ("POST", "/skills/s/invoke", {"version": True}, 422, "version"),
    ("POST", "/skills/s/invoke", {"version": "1"}, 422, "version"),
    ("POST", "/skills/s/invoke", {"input": {}, "version": 10**30}, 404, "version"),
    ("POST", "/skills/s/invoke", '{"input": {"total": NaN}}', 422, "NaN"),
    ("POST", "/skills/s/invoke", '{"input": {"total": 1e999}}', 422, "too large"),
    ("POST", "/skills/s/invoke", '{"input": {"total": ' + "9" * 60_000 + "}}", 422, "digits"),
    ("POST", "/skills/s/invoke", '{"input": {"total": ' + nested(65) + "}}", 422, "JINGU_MAX_JSON_DEPTH"),
    ("POST", "/skills/s/invoke", nested(100_000), 422, "JINGU_MAX_JSON_DEPTH"),
    ("POST", "/skills/s/invoke", {"input": {"total": "x" * (5 << 20)}}, 413, "JINGU_MAX_REQUEST_BYTES"),
    ("POST", "/skills/ss/invoke", {}, 404, "no skill 'ss'"),
    ("POST", "/skills/%00%ff/improve", {}, 404, "no skill"),
    ("POST", "/skills/s/restore", {"version": 9}, 404, "version"),
    ("POST", "/skills/s/changes", {"source": "#" * 300_000}, 413, "JINGU_MAX_SOURCE_BYTES"),
    ("POST", "/runs/nope/feedback", {"ok": True}, 404, "no run"),
    ("POST", "/runs/nope/feedback", {"ok": "yes"}, 422, "ok"),
    ("POST", "/changes/nope/revert", "", 404, "no change"),
    ("POST", "/decisions/nope/answer", {"choice": "a"}, 404, "no decision"),
    ("POST", "/keys", {"name": "k", "skills": ["nope"]}, 404, "no skill"),
    ("PUT", "/secrets/x", {"value": "abc"}, 422, "characters"),
    ("GET", "/runs?cursor=zz", "", 422, "cursor"),
    ("GET", "/runs?version=1", "", 422, "`skill`"),
    ("GET", "/runs?limit=0", "", 422, "limit"),
    ("GET", "/nowhere", "", 404, "/v1/nowhere"),
    ("DELETE", "/runs", "", 405, "DELETE"),
]


async def test_bad_input_is_refused_with_its_cause_and_changes_nothing(make_jingu, each_store):
    jingu = await make_jingu(**each_store)
    await jingu.publish("s", SHIPPING, cases=SHIPPING_CASES)

    async def everything():
        return [
            await jingu.get(path) for path in ("/skills", "/skills/s/cases", "/runs", "/changes", "/audit")
        ]

    before, wrong = await everything(), []
    for method, path, body, status, cause in BAD:
        content = json.dumps(body) if isinstance(body, dict) else body
        answer = await jingu.http.request(method, f"/v1{path}", content=content)
        is_problem = answer.headers["content-type"] == "application/problem+json"
        if not (
            is_problem
            and answer.json()["status"] == answer.status_code == status
            and cause in answer.json()["detail"]
        ):
            wrong.append((method, path, str(body)[:80], answer.status_code, answer.text[:300]))
    assert wrong == []
    assert await everything() == before


async def test_json_is_read_whatever_its_content_type_or_encoding(jingu):
    for encoding in ("utf-8-sig", "utf-16"):
        body = json.dumps({"source": "def run(): return '好'"}, ensure_ascii=False).encode(encoding)
        answer = await jingu.http.put("/v1/skills/s", content=body, headers={"Content-Type": "text/plain"})
        assert "好" in answer.json()["source"]
