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


def requirements_of(sources: Mapping[str, str], start: str, declared: list[str]) -> list[str]:
    """Returns the sorted requirements of the code that begins at `start`.

    They are `declared`, or else what the folder's files declare, with the well-known packages that the code
    needs and the declaration leaves out. Without a declaration, any other import raises `UnknownImport`.
    """
    listed = [parse_requirement(text, "dependencies") for text in declared]
    listed = listed or declared_in_files(sources, start)
    # People list `sqlite3` or `asyncio`. What an index has under such a name is not the module they mean.
    listed = [requirement for requirement in listed if requirement.name not in STANDARD]
    imports = imported_modules(sources, start)
    if not listed:
        _refuse_unknown(imports)

    code = "\n".join(sources.get(path, "") for path in (start, *imports.local))
    modules = _modules_to_install(imports)
    choices = [packages for module in modules if (packages := packages_for(module))]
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


def _refuse_unknown(imports: Imports) -> None:
    unknown = {module.partition(".")[0] for module in imports.third_party if not packages_for(module)}
    if modules := sorted(unknown - imports.optional):
        raise UnknownImport(
            f"The skill imports {', '.join(modules)}, which is not in its folder, the standard library "
            "or the table of well-known packages. If it is a library, declare its package in requirements.txt "
            "or in `dependencies`. If it is your own module, add the missing file.",
            modules,
        )
