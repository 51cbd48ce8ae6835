"""The dashboard's sections. Each is a module here that declares `routes`."""

from typing import NamedTuple


class Section(NamedTuple):
    module: str
    label: str = ""
    """Its name in the menu. Without one, it is reached from other pages."""
    path: str = ""


SECTIONS = (
    Section("overview", "Overview", "/"),
    Section("chat", "Chat", "/chat"),
    Section("approvals", "Approvals", "/approvals"),
    Section("editor"),
    Section("skills", "Skills", "/skills"),
    Section("cases"),
    Section("case_import"),
    Section("evaluation"),
    Section("files"),
    Section("changes", "Changes", "/changes"),
    Section("traces", "Traces", "/traces"),
    Section("memory", "Memory", "/memory"),
    Section("schedules", "Schedules", "/schedules"),
    Section("routines", "Routines", "/routines"),
    Section("spend", "Spend", "/spend"),
    Section("report", "Weekly report", "/report"),
    Section("audit", "Audit", "/audit"),
)
