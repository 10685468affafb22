"""Folders of letter sheets, and comparing the results of two batches."""

import json
from pathlib import Path

from cso_ray.comparison.lettering import draw_sheet
from cso_ray.io.encode import png_bytes


def draw_sheets(folder: Path, count: int, cell: int = 160) -> Path:
    """Sheets of the paper's twelve letters, each in other shapes."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (folder / f"sheet{number}.png").write_bytes(png_bytes(draw_sheet(seed=number, cell=cell).pixels))
    return folder


def answers(output: Path) -> dict[str, object]:
    """All that a batch found, without what depends on where or how fast it ran."""
    found = {}
    for result in output.rglob("result.json"):
        if ".cso-ray" not in result.relative_to(output).parts:
            facts = json.loads(result.read_bytes())
            found[str(result.relative_to(output))] = [facts[name] for name in ("k", "cost", "counts", "moves")]
            found |= {str(table.relative_to(output)): table.read_bytes() for table in result.parent.glob("*.csv")}
    return found


def finished(output: Path) -> int:
    """The clusterings in a running batch's journal."""
    journal = output / ".cso-ray" / "journal.jsonl"
    return journal.read_bytes().count(b"\n") - 1 if journal.exists() else 0
