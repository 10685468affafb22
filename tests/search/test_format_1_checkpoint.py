"""format1/ holds what the first release left when the command below was interrupted. Never make it again."""

import json
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from cso_ray.cli.main import main

FIXTURE = Path(__file__).parent / "format1"


def run(output):
    arguments = ["table", str(FIXTURE / "points.csv"), "-k", "9", "--generations", "40", "-o", str(output)]
    with patch("sys.argv", ["cso-ray", *arguments]), pytest.raises(SystemExit, match=r"^0$"):
        main()
    return json.loads((output / "result.json").read_text())


@pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")
def test_a_run_that_the_first_release_began_ends_in_a_whole_result(tmp_path):
    kept = tmp_path / "out/.cso-ray/checkpoints-points-table"
    kept.mkdir(parents=True)
    shutil.copy(next(FIXTURE.glob("*.npz")), kept)
    resumed, fresh = run(tmp_path / "out"), run(tmp_path / "fresh")
    assert resumed["cost"] == fresh["cost"] and 0 < resumed["span"] <= resumed["work"]
    assert (tmp_path / "out/rows.csv").read_bytes() == (tmp_path / "fresh/rows.csv").read_bytes()
    assert not kept.exists()
