"""docs/settings.md is generated, and says what the code does."""

import re
import subprocess
import sys

from tests.support import ROOT

PAGE = ROOT / "docs" / "settings.md"


def check(*options):
    command = [sys.executable, ROOT / "scripts" / "settings_doc.py", "--check", *options]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_page_has_not_drifted():
    done = check()
    assert done.returncode == 0, done.stderr


def test_a_changed_default_is_drift(tmp_path):
    page = tmp_path / "settings.md"
    page.write_text(PAGE.read_text().replace("`JINGU_MAX_CALLS=50`", "`JINGU_MAX_CALLS=51`"))
    done = check("--page", page)
    assert done.returncode == 1
    assert "+- `JINGU_MAX_CALLS=50`" in done.stderr


def test_every_setting_in_the_source_is_on_the_page():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    declared = set(re.findall(r'\bsetting\(\s*"(\w+)"', source))
    assert "JINGU_TOKEN" in declared
    assert declared - set(re.findall(r"^- `(\w+)", PAGE.read_text(), re.MULTILINE)) == set()
