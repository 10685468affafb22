"""The manual is true: its examples run, its links lead somewhere and its generated pages are current."""

import doctest
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cso_ray

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# Installing and testing are what has led to this test, so those lines are left out.
SET_UP = re.compile(r"^(git clone|cd cso-ray|(\S*pip|\S*python3? -m pip) install|scripts/test|\.ci/run)\b.*$", re.M)


def examples(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))


@pytest.mark.skipif(os.name != "posix", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page, "(?:sh|python)")], ids=lambda page: page.name
)
def test_a_pages_examples_run(page, tmp_path):
    for folder in ("configs", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("results"))
    launcher = tmp_path / "scripts" / "cso-ray"  # the real one would make a new environment
    launcher.write_text('#!/bin/sh\nexec "$PYTHON" -m cso_ray "$@"\n')
    launcher.chmod(0o755)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    path = os.pathsep.join([str(launcher.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    shell = SET_UP.sub("", examples(page, "sh"))
    assert not re.search(r"^\s*ray\s", shell, re.M), "an example that manages a real cluster must be fenced as text"
    printed = ""
    for command in (["sh", "-ec", shell], [sys.executable, "-c", examples(page, "python")]):
        environment = os.environ | {"PATH": path, "PYTHON": sys.executable}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        printed += done.stdout
    assert not [line for line in examples(page, "output").splitlines() if line not in printed]


def test_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))]
    assert links and not [(page.name, link) for page, link in links if not (page.parent / link).exists()]


def test_what_is_made_from_the_settings_is_current():
    for path, text in runpy.run_path(str(ROOT / "scripts" / "write_from_settings.py"))["files"]().items():
        assert path.read_text("utf-8") == text, "run scripts/write_from_settings.py"


def test_the_python_reference_is_current_and_explains_every_member():
    text = runpy.run_path(str(ROOT / "scripts" / "write_api_page.py"))["page"]()
    assert (ROOT / "docs" / "api.md").read_text("utf-8") == text, "run scripts/write_api_page.py"
    assert not re.findall(r"^\| `[^|]*` \|[ |]*$", text, re.M)


@pytest.mark.parametrize("name", [name for name in cso_ray.__all__ if name.islower()])
def test_each_public_function_has_an_example_that_runs(name, monkeypatch, tmp_path):
    shutil.copytree(ROOT / "configs", tmp_path / "configs", ignore=shutil.ignore_patterns("results"))
    monkeypatch.chdir(tmp_path)
    function = getattr(cso_ray, name)
    assert "Parameters\n" in function.__doc__ and "Returns\n" in function.__doc__
    names = {"np": np} | {public: getattr(cso_ray, public) for public in cso_ray.__all__}
    failed, tried = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(function.__doc__, names, name, "", 0)
    )
    assert tried and not failed
