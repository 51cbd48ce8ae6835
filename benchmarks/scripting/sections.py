"""Runs the corpus's scripts through the REST API, in this process."""

import asyncio
import base64
import io
import json
import re
import subprocess
import zipfile
from contextlib import asynccontextmanager

from benchmarks.measuring.bench import Unmeasured
from benchmarks.measuring.filling import in_process
from benchmarks.scripting.jobs import JOBS
from jingu.skills.dependencies.requirements import requirements_of

MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*")
FOLDER = re.compile(r"(?<![\w.])/[\w./-]+/")


def help_texts(bench):
    """Every script prints what CPython prints for `--help`, apart from white space."""
    asyncio.run(_help_texts(bench))


def real_work(bench):
    """Scripts given real work end, print and write as they do under CPython."""
    asyncio.run(_real_work(bench))


async def _help_texts(bench):
    skills = _corpus(bench)
    scripts = [(skill, script) for skill in skills.values() for script in skill["help"]]
    same = 0
    async with _published(bench, skills.values()) as jingu:
        for skill, script in scripts:
            output, problem = await _run(jingu, skill["name"], script, {"args": ["--help"]})
            if output and "".join(output["stdout"].split()) == "".join(skill["help"][script].split()):
                same += 1
            else:
                print(f"  {skill['name']}/{script} differs: {problem or output}"[:600], flush=True)
    bench.record("Scripts", len(scripts))
    bench.record("Print CPython's help", 100 * same / len(scripts), "%", at_least=95)


async def _real_work(bench):
    skills = _corpus(bench)
    jobs = [job for job in JOBS if job.skill in skills]
    if not jobs:
        raise Unmeasured("The corpus has none of the skills in benchmarks/scripting/jobs.py.")
    same = 0
    async with _published(bench, [skills[name] for name in {job.skill for job in jobs}]) as jingu:
        for job in jobs:
            found = await _work_in_jingu(jingu, job)
            expected = await _work_in_cpython(jingu, job, skills[job.skill]["files"], bench.folder())
            same += found == expected
            for part in sorted({*found, *expected}):
                if found.get(part) != expected.get(part):
                    pair = f"{found.get(part)!r:.300}, and under CPython {expected.get(part)!r:.300}"
                    print(f"  {job.skill}/{job.script} {job.args}: {part} is {pair}", flush=True)
    bench.record("Jobs", len(jobs))
    bench.record("Same exit code, output and files as CPython", 100 * same / len(jobs), "%", at_least=95)


def _corpus(bench):
    with bench.options.corpus.open(encoding="utf-8") as lines:
        return {skill["name"]: skill for skill in map(json.loads, lines)}


@asynccontextmanager
async def _published(bench, skills):
    """Yields a Jingu with these skills. One that is refused is reported, and its scripts then count as wrong."""
    async with in_process(bench.folder(), JINGU_CACHE_DIR=str(bench.keep / "cache")) as jingu:
        for skill in skills:
            files = dict(skill["files"])
            body = {"markdown": files.pop("SKILL.md"), "files": files}
            response = await jingu.http.put(_route(skill["name"]), json=body)
            if not response.is_success:
                print(f"  {skill['name']} was refused: {response.text}"[:600], flush=True)
        yield jingu


def _route(name):
    """Returns the skill's route. A folder's name may have underscores, and a skill's may not."""
    return f"/v1/skills/{name.replace('_', '-')}"


async def _run(jingu, skill, script, body):
    """Returns the run's output, if it has one, and its error."""
    answer = (await jingu.http.post(f"{_route(skill)}/scripts/{script}", json=body)).json()
    run = answer.get("run", answer)
    return run.get("output"), run.get("error") or answer.get("detail")


async def _work_in_jingu(jingu, job):
    files = [{"name": name, "base64": base64.b64encode(data).decode()} for name, data in job.files.items()]
    body = {"args": job.args.split(), "stdin": job.stdin, "files": files}
    output, problem = await _run(jingu, job.skill, job.script, body)
    if not output or output["exit_code"] < 0:
        return {"error": problem}
    written = {file["name"]: (await jingu.http.get(file["url"])).content for file in output["files"]}
    return _comparable(output["exit_code"], output["stdout"], written)


async def _work_in_cpython(jingu, job, sources, folder):
    """Runs the script with no sandbox, and with the same versions of its libraries."""
    work, home = folder / "work", folder / "home"
    for path in (work, home):
        path.mkdir()
    for path, text in sources.items():
        (folder / "skill" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "skill" / path).write_text(text, encoding="utf-8")
    for name, data in job.files.items():
        (work / name).write_bytes(data)
    requirements = requirements_of(sources, job.script, [], script=True)
    environment = await jingu.services.library.environments.for_requirements(requirements)
    command = [environment / "bin/python", folder / "skill" / job.script, *job.args.split()]
    variables = {"HOME": str(home), "TMPDIR": str(home), "LANG": "C.UTF-8"}
    done = subprocess.run(
        command, cwd=work, env=variables, input=job.stdin, capture_output=True, encoding="utf-8", timeout=120
    )
    files = {str(path.relative_to(work)): path.read_bytes() for path in work.rglob("*") if path.is_file()}
    written = {name: data for name, data in files.items() if job.files.get(name) != data}
    # Jingu writes a run's working directory as ".".
    return _comparable(done.returncode, done.stdout.replace(str(work), "."), written)


def _comparable(exit_code, stdout, written):
    """Returns the result without what differs on every run: times, and where the folders are."""
    result = {"exit code": exit_code, "stdout": FOLDER.sub("/", MOMENT.sub("TIME", stdout))}
    for name, data in written.items():
        if zipfile.is_zipfile(io.BytesIO(data)):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                data = b"".join(archive.read(member) for member in sorted(archive.namelist()))
        result[f"file {name}"] = MOMENT.sub("TIME", data.decode("latin-1"))
    return result
