"""What a skill needs, from its declarations and its imports."""

import tomllib
from importlib.resources import files

import pytest

from jingu.platform.errors import Invalid
from jingu.skills.dependencies.declarations import parse_requirement
from jingu.skills.dependencies.imports import STANDARD, imported_modules
from jingu.skills.dependencies.requirements import UnknownImport, requirements_of
from jingu.skills.dependencies.well_known import packages_for
from jingu.skills.sources.folders import as_text

HEADER = '# /// script\n# requires-python = ">=3.9"\n# dependencies = [\n#   "rich>=13",\n# ]\n# ///\n'
SAVED = """\
# Pinned for März
Requests[socks] >= 2.31  # keep
python_dateutil==2.9.0 \\
    --hash=sha256:aa \\
    --hash=sha256:bb

colorama ; sys_platform == 'win32'
sqlite3
-r more/base.txt
-c limits.txt
"""


def needs(code, declared=(), **options):
    return requirements_of({"skill.py": code}, "skill.py", list(declared), **options)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import json, os.path\nfrom email import policy", []),
        ("import bs4, yaml\nfrom PIL import Image", ["beautifulsoup4", "pillow", "pyyaml"]),
        ("from google import genai\nimport google.cloud.storage", ["google-cloud-storage", "google-genai"]),
        ("\ufeffdef run():\r\n    from dateutil.parser import parse\r\n", ["python-dateutil"]),
        ("import importlib\nimportlib.import_module('docx')", ["python-docx"]),
        ("import pandas as pd\npd.read_excel(p).to_markdown()", ["openpyxl", "pandas", "tabulate"]),
        ("from bs4 import BeautifulSoup\nBeautifulSoup(t, 'lxml')", ["beautifulsoup4", "lxml"]),
        ("def read_excel(): ...", []),
        ("try:\n    import ujson, torch, mine\nexcept ImportError:\n    import theirs", ["ujson"]),
        ("with contextlib.suppress(ImportError):\n    import mine", []),
        ("if typing.TYPE_CHECKING:\n    import mine, pandas", []),
        ("if __name__ == '__main__':\n    import mine", []),
        ("if sys.platform == 'darwin':\n    import Quartz", []),
        ("import requests\ndef broken(:", []),
    ],
)
def test_requirements_are_inferred_from_imports(code, expected):
    assert needs(code) == expected


def test_an_unknown_import_is_put_to_the_owner():
    with pytest.raises(
        UnknownImport, match=r"google\.cloud, utils\. .*requirements\.txt.*missing file"
    ) as caught:
        needs("import requests\nfrom google.cloud import novel\ndef run():\n    import utils")
    assert caught.value.modules == ["google", "utils"]
    assert needs("def export():\n    import utils", script=True) == []
    with pytest.raises(UnknownImport):
        needs("import utils", script=True)


def test_a_declaration_is_completed_with_well_known_imports_only():
    code = "import cv2, yaml, acme\nfrom PIL import Image"
    declared = ["acme-sdk", "OpenCV_Python<5", "Pillow==10.0"]
    assert needs(code, declared) == ["acme-sdk", "opencv-python<5", "pillow==10.0", "pyyaml"]


def test_the_nearest_declaration_wins():
    sources = {
        "scripts/a.py": HEADER.replace("\n", "\r\n"),
        "scripts/Requirements.txt": "beside",
        "requirements.txt": "root",
        "pyproject.toml": '\ufeff[project]\ndependencies = ["project"]',
    }
    assert requirements_of(sources, "scripts/a.py", ["given"]) == ["given"]
    for path, expected in zip(list(sources), ["rich>=13", "beside", "root", "project"], strict=True):
        assert requirements_of(sources, "scripts/a.py", []) == [expected]
        sources[path] = "# nothing\n"


def test_a_script_that_uses_no_library_does_not_get_the_others():
    sources = {"a.py": "import json", "b.py": "import acme", "requirements.txt": "acme"}
    assert [requirements_of(sources, path, [], script=True) for path in ("a.py", "b.py")] == [[], ["acme"]]


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_requirements_txt_is_read_as_people_save_it(encoding, ending):
    sources = {
        "requirements.txt": as_text(SAVED.replace("\n", ending).encode(encoding)),
        "more/base.txt": "six\n-r ../requirements.txt",
        "limits.txt": "six<2\nunused==1",
    }
    assert requirements_of(sources, "skill.py", []) == [
        'colorama; sys_platform == "win32"',
        "python-dateutil==2.9.0",
        "requests[socks]>=2.31",
        "six",
        "six<2",
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-e .", "an option of pip"),
        ("six --no-binary six", "not a requirement"),
        (".", "a path or a URL"),
        ("vendor\\lib", "a path or a URL"),
        ("lib-1.0-py3-none-any.whl", "a path or a URL"),
        ("git+https://me:hunter2@example.test/lib", "a path or a URL"),
        ("lib @ https://me:hunter2@example.test/lib.whl", "a path or a URL"),
        ("--extra-index-url=https://me:hunter2@example.test", "cannot choose its index"),
        ("-ihttps://me:hunter2@example.test", "cannot choose its index"),
        ("-r https://me:hunter2@example.test/r.txt", "a URL cannot be included"),
        ("-r ../outside.txt", "not in the skill's folder"),
        ("pandas=2.0", "not a requirement"),
        (r'six; os_name != "\n-e lib\n"', "not a requirement"),
    ],
)
def test_only_names_and_versions_are_accepted(line, cause):
    with pytest.raises(Invalid, match=f"requirements.txt, line 2.*{cause}") as in_file:
        requirements_of({"requirements.txt": f"six\n{line}"}, "skill.py", [])
    with pytest.raises(Invalid, match=r"^dependencies: ") as declared:
        needs("", [line])
    assert "hunter2" not in f"{in_file.value} {declared.value}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[project", "not valid TOML"),
        ("[project]\ndependencies = 'lib'", "a list of strings"),
        (
            "[project]\ndependencies = ['my-lib']\n[tool.uv.sources]\nmy_lib = {path = '..'}",
            "gives my-lib a path",
        ),
        ("[project]\ndependencies = ['lib']\n[[tool.uv.index]]\nurl = 'x'", "cannot choose its index"),
    ],
)
def test_a_pyproject_that_cannot_be_followed_is_refused(text, cause):
    with pytest.raises(Invalid, match=f"pyproject.toml.*{cause}"):
        requirements_of({"pyproject.toml": text}, "skill.py", [])


def test_the_folders_own_modules_are_followed():
    sources = {
        "scripts/markdown.py": (
            "import setup_path, far, markdown, retry, docx\nfrom core import io\n"
            "subprocess.run([sys.executable, HERE / 'child.py'])"
        ),
        "scripts/setup_path.py": "import sys\nsys.path.insert(0, LIB)",
        "scripts/retry.py": "import time\nif __name__ == '__main__':\n    import pytest",
        "scripts/child.py": "import tqdm",
        "scripts/unused.py": "import numpy",
        "shared/lib/far.py": "import yaml",
        "core/__init__.py": "",
        "core/io.py": "import json\nfrom .deep.tables import load",
        "core/json.py": "import flask",
        "core/docx.py": "import flask",
        "core/deep/tables.py": "from .. import io\nimport lxml.etree",
    }
    imports = imported_modules(sources, "scripts/markdown.py")
    unused = {"scripts/markdown.py", "scripts/unused.py", "core/json.py", "core/docx.py"}
    assert imports.local == sorted(set(sources) - unused)
    assert imports.standard == ["json", "sys", "time"]
    assert imports.third_party == ["docx", "lxml.etree", "markdown", "tqdm", "yaml"]
    assert imports.optional == {"tqdm"}


def test_the_table_holds_only_requirements_for_names_outside_the_standard_library():
    table = tomllib.loads(files("jingu.skills.dependencies").joinpath("well_known.toml").read_text())
    for module in [*table["same_name"].split(), *table["other_name"], *table["large"].split()]:
        assert module not in STANDARD
        assert [parse_requirement(package, module) for package in packages_for(module)]
