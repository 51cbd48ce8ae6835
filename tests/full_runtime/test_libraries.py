"""Real libraries, installed for the test: their values, their files and their HTTP."""

import base64
import io
import json
import textwrap

import pypdf
import pytest

from tests.standins.web import WebService

# One lock for all, so that the session installs one environment.
LIBRARIES = ["aiohttp", "httpx", "openpyxl", "pandas", "pydantic", "pypdf", "python-dotenv", "requests"]

CLIENTS = """
import asyncio, http.client, urllib.request
import aiohttp, httpx, requests

async def run(url: str):
    host, port = url.partition("://")[2].split(":")
    kind = http.client.HTTPSConnection if url.startswith("https") else http.client.HTTPConnection
    (plain := kind(host, int(port))).request("GET", "/page")
    async with aiohttp.ClientSession() as session, httpx.AsyncClient() as client:
        answers = await asyncio.gather(session.get(url + "/page"), client.get(url + "/page"))
        return [
            await answers[0].text(),
            answers[1].text,
            httpx.get(url + "/page").text,
            requests.get(url + "/page").text,
            urllib.request.urlopen(url + "/page").read().decode("latin-1"),
            plain.getresponse().read().decode("latin-1"),
        ]
"""


async def publish(jingu, name, source, **members):
    return await jingu.publish(name, source, dependencies=LIBRARIES, **members)


async def replayed(jingu, name, source):
    """How the skill's cases go for a source that is new, but does the same."""
    preview = await jingu.post(f"/skills/{name}/preview", {"source": textwrap.dedent(source) + "# again"})
    return [case["result"] for case in preview["cases"]]


@pytest.mark.parametrize("secure", [False, True])
async def test_every_client_is_recorded_and_replayed(jingu, secure, tmp_path, monkeypatch):
    with WebService(tmp_path / "ca.pem" if secure else None) as web:
        if secure:
            monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        web.routes["/page"] = (200, "café".encode("latin-1"), {"Content-Type": "text/html; charset=latin-1"})
        await publish(jingu, "clients", CLIENTS, permissions={"hosts": [web.host]})
        run = await jingu.invoke("clients", url=web.url)
        assert run.get("output") == ["café"] * 6, run
        assert [(c["capability"], c["args"]["url"], c["value"]["text"]) for c in run["calls"]] == [
            ("http", f"{web.url}/page", "café")
        ] * 6
        assert (run["now"], run["seed"], run["printed"]) == (None, None, "")
        await jingu.feedback(run, ok=True)
        assert await replayed(jingu, "clients", CLIENTS) == ["passed"]
        assert len(web.requests) == 6


async def test_sessions_redirects_and_uploads_work_and_cookies_are_not_stored(jingu, web):
    web.routes["/login"] = (303, "", {"Location": "/home", "Set-Cookie": "session=s3ss10n; HttpOnly; Path=/"})
    web.routes["/home"] = lambda seen: {"known": seen.headers.get("cookie") == "session=s3ss10n"}
    source = """
        import requests
        def run(url: str):
            page = requests.Session().post(url + "/login", data={"a": "b"}, files={"f": ("f.txt", "text")})
            return [page.json(), page.url.removeprefix(url)]
    """
    await publish(jingu, "login", source, permissions={"hosts": [web.host], "methods": ["POST"]})
    run = await jingu.invoke("login", url=web.url)
    assert run["output"] == [{"known": True}, "/home"]
    assert 'filename="f.txt"' in web.requests[0].body
    assert "s3ss10n" not in json.dumps(run)
    await jingu.feedback(run, ok=True)
    assert await replayed(jingu, "login", source) == ["passed"]
    assert len(web.requests) == 2


async def test_a_case_written_for_ctx_http_fits_a_library(jingu):
    source = "import requests\ndef run():\n return requests.post('https://api.example.com/a', json={'q': 1}).json()"
    args = {"method": "POST", "url": "https://api.example.com/a", "json": {"q": 1}}
    case = {
        "input": {},
        "expected": [2],
        "calls": [{"capability": "http", "args": args, "value": {"json": [2]}}],
    }
    await publish(
        jingu, "api", source, permissions={"hosts": ["api.example.com"], "methods": ["POST"]}, cases=[case]
    )
    assert await replayed(jingu, "api", source) == ["passed"]


async def test_a_secret_is_swapped_in_for_its_own_hosts_and_for_the_skills_own_placeholder(jingu, web):
    jingu.services.platform.cache.mkdir(exist_ok=True)
    (jingu.services.platform.cache / ".env").write_text("API_KEY=the-owners")
    source = """
        import dotenv, os, requests
        dotenv.load_dotenv(), dotenv.load_dotenv(dotenv.find_dotenv(usecwd=True))
        KEY = os.environ["API_KEY"]
        def run(url: str, text: str):
            answer = requests.post(url, params={"k": KEY}, auth=("me", KEY), json={"k": KEY, "text": text})
            os.getenv("VAT")
            return [KEY, answer.text == KEY]
    """
    value, guess = 'p&ss "word"', "jingu-secret-API_KEY-placeholder"
    refused = await publish(jingu, "keyed", source, status=422)
    assert "jingu secrets set API_KEY" in refused["detail"]
    with WebService() as stranger:
        web.routes["/"] = stranger.routes["/"] = lambda seen: json.loads(seen.body)["k"]
        await jingu.call("PUT", "/secrets/API_KEY", {"value": value, "hosts": [web.host]})
        grants = {"hosts": [web.host, stranger.host], "methods": ["POST"], "secrets": ["API_KEY"]}
        await publish(jingu, "keyed", source, permissions=grants)
        runs = [await jingu.invoke("keyed", url=site.url, text=guess) for site in (web, stranger, web)]
    assert [run["output"] for run in runs] == [[guess, True]] * 3
    assert runs[0]["calls"][0]["args"] == runs[2]["calls"][0]["args"]
    assert "VAT is not set" in runs[0]["notes"][0]
    seen = web.requests[0]
    assert (seen.path, json.loads(seen.body)) == ("/?k=p%26ss+%22word%22", {"k": value, "text": guess})
    assert base64.b64decode(seen.headers["authorization"][6:]).decode() == f"me:{value}"
    assert "word" not in repr(stranger.requests) + json.dumps(runs)


async def test_a_refusal_names_the_grant_on_the_skill_that_needs_it(jingu, web):
    source = """
        import asyncio, httpx, requests, smtplib, socket
        def run(how: str, port: int):
            url = f"http://127.0.0.1:{port}/"
            if how == "mail":
                smtplib.SMTP("mail.example.com", 587)
            if how == "raw":
                (raw := socket.create_connection(("127.0.0.1", port))).sendall(b"PING\\r\\n")
                raw.recv(9)
            if how == "async":
                asyncio.run(httpx.AsyncClient().put(url))
            return requests.request(how, url).status_code
    """
    await publish(jingu, "inner", source)
    await jingu.publish(
        "outer", "def run(ctx, **given):\n return ctx.call('inner', given)", permissions={"call": ["inner"]}
    )

    async def refusal(name, how):
        error = (await jingu.invoke(name, how=how, port=web.port))["error"]
        assert error["cause"] == "environment"
        return error["message"]

    for name in ("inner", "outer"):
        assert f"`jingu skills set inner --host {web.host}`" in await refusal(name, "GET")
    await jingu.call("PATCH", "/skills/inner", {"permissions": {"hosts": [web.host]}})
    assert f"`jingu skills set outer --host {web.host}`" in await refusal("outer", "GET")
    for how in ("PUT", "async"):
        assert "`jingu skills set inner --method PUT`" in await refusal("inner", how)
    for how in ("mail", "raw"):
        assert "only by HTTP and HTTPS" in await refusal("inner", how)
    assert web.requests == []


async def test_frames_arrays_and_models_go_in_and_out(jingu):
    source = """
        import datetime
        import numpy as np
        import pandas as pd
        from pydantic import BaseModel, Field

        class Query(BaseModel):
            since: datetime.date
            least: int = Field(0, ge=0)

        def run(rows: pd.DataFrame, query: Query):
            rows["day"] = pd.to_datetime(rows["day"])
            return {
                "rows": rows[rows.n > query.least],
                "sums": rows.groupby("kind").n.sum(),
                "years": pd.Series({2020: 1, 2023: 2}),
                "table": rows.groupby("kind").agg({"n": ["min"]}),
                "scalars": [rows.n.sum(), rows.n.max() > 1, np.float32("inf"), pd.NA, rows.day.values[0]],
                "array": np.eye(2, dtype=int),
                "query": query,
                "drawn": [np.random.rand(), np.random.default_rng().random()],
            }
    """
    await publish(jingu, "frames", source)
    rows = [{"kind": "a", "n": 1, "day": "2030-01-02"}, {"kind": "b", "n": 2, "day": None}]
    first, second = [
        await jingu.invoke("frames", rows=rows, query={"since": "2030-01-01", "least": 1}) for _ in "12"
    ]
    await jingu.feedback(first, ok=True)
    assert await replayed(jingu, "frames", source) == ["passed"]
    assert not {*first["output"].pop("drawn")} & {*second["output"]["drawn"]}
    assert "unnamed integer index" in first["notes"][1]
    assert first["output"] == {
        "rows": [{"kind": "b", "n": 2, "day": None}],
        "sums": {"a": 1, "b": 2},
        "years": {"2020": 1, "2023": 2},
        "table": [{"kind": "a", "n.min": 1}, {"kind": "b", "n.min": 2}],
        "scalars": [3, True, None, None, "2030-01-02T00:00:00"],
        "array": [[1, 0], [0, 1]],
        "query": {"since": "2030-01-01", "least": 1},
    }
    error = (await jingu.invoke("frames", rows=rows, query={"since": "2030-01-01", "least": -1}))["error"]
    assert (error["cause"], "greater than or equal to 0" in error["message"]) == ("caller", True)


async def test_a_pdf_goes_in_and_a_workbook_comes_out(jingu):
    source = """
        from pathlib import Path
        import pandas as pd
        from pypdf import PdfReader

        def run(pdf: Path) -> Path:
            pd.DataFrame({"name": [pdf.name], "pages": [len(PdfReader(pdf).pages)]}).to_excel("pages.xlsx")
            return Path("pages.xlsx")
    """
    writer, pdf = pypdf.PdfWriter(), io.BytesIO()
    writer.add_blank_page(9, 9)
    writer.write(pdf)
    await publish(jingu, "pages", source)
    run = await jingu.invoke(
        "pages", pdf={"name": "a b.pdf", "base64": base64.b64encode(pdf.getvalue()).decode()}
    )
    reader = (
        "import io, pandas\ndef run(book: bytes):\n return pandas.read_excel(io.BytesIO(book), index_col=0)"
    )
    await publish(jingu, "reader", reader)
    assert run["output"]["name"] == "pages.xlsx"
    assert (await jingu.invoke("reader", book=run["output"]))["output"] == [{"name": "a b.pdf", "pages": 1}]
    await jingu.feedback(run, ok=True)
    assert await replayed(jingu, "pages", source) == ["passed"]
    assert await replayed(jingu, "pages", source.replace(".pages)]", ".pages) + 1]")) == ["failed"]
