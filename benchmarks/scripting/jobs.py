"""Real work for scripts of the corpus: arguments, input files and typed answers. None needs the network."""

import io
import zipfile
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Job:
    skill: str
    script: str
    args: str
    files: dict = field(default_factory=dict)
    stdin: str = ""


def _deck():
    """A bare presentation, to be read as a zip file of XML."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as deck:
        deck.writestr("[Content_Types].xml", "<Types/>")
        deck.writestr("ppt/presentation.xml", "<presentation/>")
        deck.writestr(
            "ppt/_rels/presentation.xml.rels",
            '<Relationships><Relationship Id="r1" Type="slide" Target="slides/slide1.xml"/></Relationships>',
        )
    return data.getvalue()


FEATURES = (
    "name,reach,impact,confidence,effort\nSearch,900,high,high,m\nCafé export,40,low,medium,xs\n".encode()
)
NOTE = b"Patient seen on 03/04/2021, phone 555-010-0199. BP: 120/80, HR: 72, Temp: 98.6 F. Gave 5 U insulin QD.\n"
TASKS = b"## Implementation Tasks\n\n- [ ] **Parse** `priority:1`\n- [ ] **Ship** `priority:2` `deps:Parse`\n"
APP = b'password = "correct horse"\neval(input())\n'
WORKBOOKS = "references/examples/openpyxl"

JOBS = [
    Job("product-manager-toolkit", "scripts/rice_prioritizer.py", "f.csv --output json", {"f.csv": FEATURES}),
    Job("product-manager-toolkit", "scripts/rice_prioritizer.py", "sample"),
    Job("product-manager-toolkit", "scripts/rice_prioritizer.py", "absent.csv"),
    Job("clinical-reports", "scripts/check_deidentification.py", "note.txt --json", {"note.txt": NOTE}),
    Job("clinical-reports", "scripts/extract_clinical_data.py", "note.txt -o out.json", {"note.txt": NOTE}),
    Job("clinical-reports", "scripts/terminology_validator.py", "note.txt", {"note.txt": NOTE}),
    Job("task-execution-engine", "scripts/task_manager.py", "done --file t.md --task Parse", {"t.md": TASKS}),
    Job("vulnerability-scanner", "scripts/security_scan.py", ". --output summary", {"app.py": APP}),
    Job("pptx-reference-deck-analysis", "scripts/validate_package.py", "deck.pptx", {"deck.pptx": _deck()}),
    Job("deeptools", "scripts/workflow_generator.py", "chipseq_qc -o qc.sh"),
    Job(
        "torch_geometric",
        "scripts/create_gnn_template.py",
        "--model gcn --task node_classification --output gcn.py",
    ),
    Job("scholar-evaluation", "scripts/calculate_scores.py", "--interactive", stdin="4\n" * 8 + "n\n"),
    Job("senior-data-engineer", "scripts/pipeline_orchestrator.py", "--input in --output out"),
    Job("spreadsheet", f"{WORKBOOKS}/create_spreadsheet_with_styling.py", "--output out/styled.xlsx"),
    Job("spreadsheet", f"{WORKBOOKS}/read_existing_spreadsheet.py", ""),
    Job("matplotlib", "scripts/plot_template.py", "--plot-type heatmap --output heat.png"),
    Job("matplotlib", "scripts/style_configurator.py", "--preset dark --output dark.mplstyle"),
]
