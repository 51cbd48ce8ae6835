"""Runs the chosen sections of a benchmark, prints their figures, and says which missed its target."""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import chdir
from pathlib import Path

from tests.support import ROOT


class Unmeasured(Exception):
    """Something that the measurement needs is not here."""


class Bench:
    def __init__(self, options, scratch):
        self.options, self._scratch = options, scratch
        self.keep = options.keep or scratch
        self.sections, self._section, self._installed = {}, {}, set()

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def record(self, name, value, unit="", *, at_most=None, at_least=None):
        target = {"at_most": at_most} if at_least is None else {"at_least": at_least}
        figure, remark = {"value": round(value, 4), "unit": unit}, ""
        if at_most is not None or at_least is not None:
            figure |= {**target, "met": value <= at_most if at_least is None else value >= at_least}
            ((kind, bound),) = target.items()
            remark = f"{'met' if figure['met'] else 'MISSED'}: {kind.replace('_', ' ')} {bound:g}"
        self._section["figures"][name] = figure
        digits = 0 if value == int(value) or abs(value) >= 1000 else 1 if abs(value) >= 10 else 3
        print(f"  {name:66}{value:10,.{digits}f} {unit:7}{remark}".rstrip(), flush=True)

    def unmeasured(self, what, why):
        self._section["unmeasured"][what] = str(why)
        print(f"  {what}: NOT MEASURED. {why}", flush=True)

    def run(self, name, section):
        print(f"{name}: {section.__doc__.splitlines()[0]}", flush=True)
        self._section = self.sections[name] = {"figures": {}, "unmeasured": {}}
        started, load = time.monotonic(), os.getloadavg()[0]
        try:
            section(self)
        except Unmeasured as error:
            self.unmeasured(name, error)
        except Exception as error:  # noqa: BLE001 - the other sections are still worth having
            traceback.print_exc()
            self.unmeasured(name, repr(error))
        loads, seconds = [round(load, 2), round(os.getloadavg()[0], 2)], round(time.monotonic() - started)
        self._section |= {"seconds": seconds, "load": loads}
        print(f"  ({seconds} s; load {loads[0]} before, {loads[1]} after)\n", flush=True)

    def install(self, name, *requirements):
        """The interpreter of an environment that holds these alone, with bytecode compiled."""
        folder = self.keep / "environments" / name
        python, stamp = folder / "bin/python", folder / "installed.json"
        held = json.loads(stamp.read_text()) if stamp.exists() else []
        ours = any(requirement.startswith(str(ROOT)) for requirement in requirements)
        if held != list(requirements) or (ours and name not in self._installed):
            print(f"  Installing {name}...", file=sys.stderr, flush=True)
            if not python.exists():
                subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            command = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
            if uv := shutil.which("uv"):
                # Copies, since a library linked to another environment's would share its memory.
                command = [uv, "pip", "install", "--quiet", "--python", python, "--compile-bytecode"]
                command += ["--link-mode=copy", "--reinstall-package=jingu"]
            if (done := subprocess.run([*command, *requirements], capture_output=True, text=True)).returncode:
                raise Unmeasured(f"{name} could not be installed: {done.stderr[-500:]}")
            stamp.write_text(json.dumps(requirements))
            self._installed.add(name)
        return python

    def python(self, extra=""):
        """The interpreter of a fresh installation of this checkout."""
        if self.options.here:
            return Path(sys.executable)
        return (
            self.install(f"jingu-{extra}", f"{ROOT}[{extra}]") if extra else self.install("jingu", str(ROOT))
        )


def parser_for(program, description, sections):
    listed = "\n".join(f"  {name:12}{section.__doc__.splitlines()[0]}" for name, section in sections.items())
    parser = argparse.ArgumentParser(
        prog=f"benchmarks/{program}",
        description=description,
        epilog=f"sections:\n{listed}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )

    def absolute(text):
        return Path(text).absolute()

    parser.add_argument("sections", nargs="*", metavar="SECTION", help="all by default")
    parser.add_argument("--json", type=absolute, metavar="FILE", help="also write the results here")
    parser.add_argument(
        "--keep", type=absolute, metavar="FOLDER", help="keep the environments for the next run"
    )
    parser.add_argument(
        "--here", action="store_true", help="measure this environment's Jingu, not a fresh one"
    )
    return parser


def run_sections(parser, sections, arguments):
    """The exit status: 1 if a figure missed its target or could not be taken."""
    options = parser.parse_args(arguments)
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    if sys.platform != "linux":
        parser.error("it reads /proc, so it needs Linux")
    with tempfile.TemporaryDirectory(prefix="jingu-benchmark-") as scratch, chdir(scratch):
        bench = Bench(options, Path(scratch))
        for name in options.sections or sections:
            bench.run(name, sections[name])
    if options.json:
        machine = {
            "system": platform.platform(),
            "cores": os.cpu_count(),
            "python": platform.python_version(),
        }
        options.json.write_text(json.dumps({"machine": machine, "sections": bench.sections}, indent=1))
    short = []
    for name, section in bench.sections.items():
        short += [
            f"{name}: {label} missed" for label, f in section["figures"].items() if f.get("met") is False
        ]
        short += [f"{name}: {label} not measured" for label in section["unmeasured"]]
    print("\n".join(short) or "Every target was met.")
    return int(bool(short))
