"""Each stored collection is read and written only by the module that declares it."""

import ast
from collections import defaultdict
from pathlib import Path

import jingu

SOURCE = Path(jingu.__file__).parent
LEDGER = "skills/store/ledger.py"
JOURNALLED = (".CASES", ".CASE_HISTORY", ".CHANGES", ".NOTICES", ".AUDIT")
"""The ledger writes these on behalf of their owners, so that a skill's transition is all or nothing."""
BACKUPS = "platform/backups/"
"""Backups and migrations see every collection."""


def declarations(tree):
    """Yields the variable and the stored name of each `NAME = Collection(...)`."""
    for node in ast.walk(tree):
        is_call = isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Call)
        if is_call and ast.unparse(node.value.func).partition("[")[0] == "Collection":
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            yield ast.unparse(target), ast.unparse(node.value.args[0])


def imported_names(tree):
    """Yields the full name of each thing that a module imports, or reaches through an imported module."""
    imported = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            imported |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            imported |= {alias.asname: alias.name for alias in node.names if alias.asname}
        elif isinstance(node, ast.Attribute) and node.attr.isupper():
            holder = ast.unparse(node.value)
            yield f"{imported.get(holder, holder)}.{node.attr}"
    yield from imported.values()


def violations(sources):
    sources = {path: text for path, text in sources.items() if not path.startswith(BACKUPS)}
    owners, declared_in = {}, defaultdict(list)
    for path, text in sources.items():
        module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for variable, stored in declarations(ast.parse(text)) if "= Collection" in text else ():
            owners[f"jingu.{module}.{variable}"] = path
            declared_in[stored].append(path)
    found = [f"{stored} is declared in {paths}" for stored, paths in declared_in.items() if len(paths) > 1]
    variables = {name.rpartition(".")[2] for name in owners}
    for path, text in sources.items():
        if not any(variable in text for variable in variables):
            continue
        for name in owners.keys() & imported_names(ast.parse(text)):
            if not (path == LEDGER and name.endswith(JOURNALLED)):
                found.append(f"{path} uses {name}; call a method of {owners[name]} instead")
    return found


def test_no_module_uses_a_collection_that_another_declares():
    sources = {path.relative_to(SOURCE).as_posix(): path.read_text("utf-8") for path in SOURCE.rglob("*.py")}
    assert violations(sources) == []


def test_the_check_finds_imports_attributes_and_second_declarations():
    sources = {
        "a/owner.py": "THINGS = Collection[Thing]('things')",
        "b/imports.py": "from jingu.a.owner import THINGS as T",
        "b/reaches.py": "from jingu.a import owner\nstore.find(owner.THINGS)",
        "b/copies.py": "MINE = Collection('things')",
    }
    assert [line.split()[0] for line in violations(sources)] == ["'things'", "b/imports.py", "b/reaches.py"]
