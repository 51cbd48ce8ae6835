"""Works out a skill's requirements, from what it declares and what it imports."""

from __future__ import annotations

from collections.abc import Mapping

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from jingu.skills.dependencies.declarations import declared_in_files, parse_requirement
from jingu.skills.dependencies.errors import UnknownImport
from jingu.skills.dependencies.imports import STANDARD, Imports, imported_modules
from jingu.skills.dependencies.well_known import companions, is_large, packages_for

__all__ = ["UnknownImport", "requirements_of"]


def requirements_of(
    sources: Mapping[str, str], start: str, declared: list[str], *, script: bool = False
) -> list[str]:
    """Returns the sorted requirements of the code that begins at `start`.

    They are `declared`, or else what the folder's files declare, with the well-known packages that the code
    needs and the declaration leaves out. Without a declaration, any other import raises `UnknownImport`.

    A `script` is one of a playbook's many. It does not wait for the others' libraries if it uses none, and an
    unknown import inside one of its functions fails only the commands that reach it.
    """
    imports = imported_modules(sources, start)
    if script and not (declared or imports.third_party or "subprocess" in imports.standard):
        return []
    listed = [parse_requirement(text, "dependencies") for text in declared]
    listed = listed or declared_in_files(sources, start)
    # People list `sqlite3` or `asyncio`. What an index has under such a name is not the module they mean.
    listed = [requirement for requirement in listed if requirement.name not in STANDARD]
    if not listed:
        _refuse_unknown(imports.third_party, excused=imports.deferred if script else imports.optional)

    code = "\n".join(sources.get(path, "") for path in (start, *imports.local))
    modules = _modules_to_install(imports)
    choices = list(filter(None, map(packages_for, modules)))
    roots = {module.partition(".")[0] for module in modules}
    choices += [[package] for package in companions(roots, code)]

    names = {requirement.name for requirement in listed}
    for packages in choices:
        if not any(canonicalize_name(Requirement(package).name) in names for package in packages):
            listed.append(parse_requirement(packages[0], "The table of well-known packages"))
    return sorted({str(requirement) for requirement in listed})


def _modules_to_install(imports: Imports) -> list[str]:
    """Returns the third-party imports, without the optional ones that are large."""
    return [
        module
        for module in imports.third_party
        if module.partition(".")[0] not in imports.optional or not is_large(module)
    ]


def _refuse_unknown(third_party: list[str], excused: set[str]) -> None:
    unknown = [module for module in third_party if not packages_for(module)]
    unknown = [module for module in unknown if module.partition(".")[0] not in excused]
    if modules := sorted({module.partition(".")[0] for module in unknown}):
        raise UnknownImport(
            f"Not found in the skill's folder, the standard library or the table of well-known packages: "
            f"{', '.join(unknown)}. For a library, declare its package in requirements.txt or in `dependencies`. "
            "For a module of your own, add the missing file.",
            modules,
        )
