"""pyproject.toml declares what the source imports, and constraints.txt pins a version inside each range."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def applying(lines):
    requirements = map(Requirement, lines)
    return [each for each in requirements if not each.marker or each.marker.evaluate()]


def test_every_imported_package_is_declared():
    for_users = [line for extra in EXTRAS.keys() - {"dev", "bench"} for line in EXTRAS[extra]]
    declared = {canonicalize_name(each.name) for each in applying(PROJECT["dependencies"] + for_users)}
    source = "\n".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    imported = set(re.findall(r"^ *(?:import|from(?= [\w.]+ import )) (\w+)", source, re.MULTILINE))
    providers = packages_distributions()
    imported.remove("pytest")  # Only pytest loads the plugin.
    undeclared = {
        module
        for module in imported & providers.keys() - sys.stdlib_module_names - {"jingu"}
        if declared.isdisjoint(map(canonicalize_name, providers[module]))
    }
    assert "pydantic" in imported and not undeclared


def test_every_dependency_is_a_range_with_a_tested_version_in_it():
    pins = applying((ROOT / "constraints.txt").read_text().splitlines())
    assert not any(pin.url for pin in pins)
    tested = {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}
    for each in applying(PROJECT["dependencies"] + [line for extra in EXTRAS.values() for line in extra]):
        assert "==" not in str(each.specifier)
        assert tested.get(canonicalize_name(each.name), "0") in each.specifier, (
            f"{each}: run scripts/constraints"
        )
