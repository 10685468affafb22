"""A batch is checked as a whole before any work, and each refusal gives the file and the place."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cso_ray import InputError, run_batch
from cso_ray.batch.plan import read_plan
from cso_ray.batch.schema import batch_schema

CONFIGS = Path(__file__).parents[2] / "configs"
EXAMPLES = [path for path in sorted(CONFIGS.glob("*.yaml")) if path.stem != "compare"]  # that one is not a batch
GOOD = """\
output: results
defaults: {k: 4}
jobs:
  - name: first
    task: objects
    inputs: [sheets/*.png]
  - name: second
    task: pixels
    inputs: [sheets]
    each: true
"""
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.fixture
def write(tmp_path, sheets):
    sheets(2)

    def write(text):
        (tmp_path / "batch.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "batch.yaml"

    return write


def listing(plan):
    return [
        (clustering.key, clustering.job.task, clustering.job.settings, clustering.job.inputs)
        for clustering in plan.clusterings
    ]


REFUSALS = {
    "mistyped key": (GOOD + "    efort: quick\n", "11:5", "did you mean 'effort'"),
    "mistyped default": (GOOD.replace("k: 4", "sead: 4"), "2:12", "did you mean 'seed'"),
    "mistyped section": (GOOD.replace("jobs", "job"), "3:1", "did you mean 'jobs'"),
    "another task's option": (GOOD + "    by: shape\n", "11:5", "does not belong to the task pixels"),
    "repeated key": (GOOD + "    each: false\n", "11:5", "repeated.*:10:5"),
    "one name twice": (GOOD.replace("second", "First"), "7:5", "Two jobs are named"),
    "one job twice": ("jobs: [&a {name: a, task: pixels, inputs: sheets}, *a]", "1:12", "Two jobs are named"),
    "name with ..": (GOOD.replace("second", ".."), "7:5", "folder name"),
    "name with /": (GOOD.replace("second", "a/b"), "7:5", "folder name"),
    "name of the summary": (GOOD.replace("second", "summary.csv"), "7:5", "writes a file of that name"),
    "empty glob": (GOOD.replace("*.png", "*.jpg"), "6:14", "matches no file"),
    "missing truth": (GOOD.replace("k: 4", "truth: t.csv"), "2:12", "t.csv does not exist"),
    "bad value": (GOOD + "    k: 0\n", "11:5", "k cannot be '0'"),
    "no value": (GOOD + "    k:\n", "11:5", "k has no value"),
    "no-break space": (GOOD.replace("task: pixels", "task:\xa0pixels"), r"8:\d+", "no-break space"),
    "no-break indent": (GOOD.replace("    each", "\xa0\xa0\xa0\xa0each"), r"10:\d+", "no-break space"),
    "no-break space after a dash": (GOOD.replace("- name: first", "-\xa0name: first"), r"4:\d+", "no-break space"),
    "no-break space in braces": (GOOD.replace("k: 4", "k:\xa04"), "2:12", "no-break space"),
    "no-break space after a name": (GOOD.replace("results", "results\xa0"), "1:9", "no-break space"),
    "narrow space before a colon": (GOOD.replace("each:", "each\u202f:"), "10:5", "narrow no-break space"),
    "bad value in a sweep": (GOOD + "    k: [2, many]\n", "11:12", "k cannot be 'many'"),
    "bad unused default": (GOOD.replace("k: 4", "scale: huge"), "2:12", "scale cannot be"),
    "repeat in a sweep": (GOOD + "    k: [2, 02]\n", "7:5", "k=2 twice"),
    "empty sweep": (GOOD + "    k: []\n", "11:5", "is empty"),
    "large sweep": (GOOD + f"    k: {[*range(1, 102)]}\n    seed: {[*range(100)]}\n", "7:5", "limit of 10,000"),
    "two pools": (GOOD.replace("k: 4", "workers: 1") + "    workers: 2\n", "11:5", "share one pool"),
    "apply without a model": ("jobs: [{name: a, task: apply, inputs: sheets}]", "1:8", "needs a `model`"),
    "inputs in a result": (GOOD.replace("results", ".").replace("first", "sheets"), "6:14", "itself writes"),
    "alias bomb": (BOMB, r"7:\d+", "limit of 1,000,000 values"),
    "alias of itself": ("jobs: &a [*a]", "1:11", "No earlier value"),
    "deep nesting": ("jobs: " + "[" * 100_000, r"1:\d+", "limit of 16 levels"),
    "bare glob": (GOOD.replace("sheets/*.png", "*.png"), r"6:\d+", "in quotes"),
    "tab": (GOOD.replace("    each", "\teach"), "10:1", "not tabs"),
    "two documents": (GOOD + "---\n" + GOOD, "12:1", "second YAML document"),
    "empty": ("", "1:1", "needs `jobs`"),
    "password": (GOOD.replace("results", "s3://me:secret@bucket/x"), "1:1", "cannot hold credentials"),
}


@pytest.mark.parametrize(("text", "place", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_a_mistake_is_refused_with_its_place_before_any_work(write, text, place, cause):
    path = write(text)
    with pytest.raises(InputError, match=rf"^{re.escape(str(path))}:{place}: .*{cause}") as refusal:
        run_batch(path)
    assert "secret" not in str(refusal.value)
    assert sorted(entry.name for entry in path.parent.iterdir()) == ["batch.yaml", "sheets"]


def test_a_huge_file_is_refused_with_the_limit(write):
    with pytest.raises(InputError, match="limit of 8 MiB"):
        read_plan(write(GOOD + "#" * (8 << 20)))


@pytest.mark.parametrize(
    "text",
    [
        GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        f"---\n{GOOD}---\n",
        f"# note:\xa0pasted\n{GOOD}",
        GOOD.replace("task: objects", "Task: Objects").replace("k: 4", 'K: "4"').replace("true", "yes"),
        GOOD.replace("[sheets]", "sheets/"),
        GOOD.replace("{k: 4}", "&shared {k: 4}") + "    <<: *shared\n",
        json.dumps(yaml.safe_load(GOOD)),
    ],
)
def test_other_spellings_mean_the_same(write, text):
    assert listing(read_plan(write(text))) == listing(read_plan(write(GOOD)))


def test_values_are_read_by_their_options_type(write):
    text = "jobs: [{name: 007, task: pixels, inputs: sheets, target-cost: 1e-4, seed: 010}, {name: no, task: pixels, inputs: sheets}]"  # noqa: E501
    first, second = read_plan(write(text)).clusterings
    assert (first.key.folder, first.job.settings.target_cost, first.job.settings.seed) == ("007", 1e-4, 10)
    assert second.key.folder == "no"


def test_a_default_goes_to_the_tasks_that_have_it_and_a_job_overrides_it(write):
    first, second, _ = read_plan(write(GOOD.replace("k: 4", "k: 4, by: [size]") + "    k: 2\n")).clusterings
    assert (first.job.settings.k, first.job.settings.by, second.job.settings.k) == (4, "size", 2)


def test_a_sweep_has_a_folder_for_each_combination(write):
    folders = [key.folder for key in read_plan(write(GOOD + "    seed: [0, 1]\n    k: [auto]\n")).keys]
    assert folders == ["first"] + [f"second/k=auto,seed={seed}/sheet{n}" for seed in (0, 1) for n in (0, 1)]


def test_the_command_line_overrides_the_place(write):
    path = write(GOOD.replace("k: 4", "backend: local, workers: 3"))
    place = read_plan(path, address="127.0.0.1:1").place
    assert (place.backend, place.workers, place.address) == ("auto", 3, "127.0.0.1:1")


PIECES = [
    b"[",
    b"]",
    b"{",
    b"}",
    b":",
    b": ",
    b"- ",
    b"\n",
    b"\t",
    b"&a ",
    b"*a",
    b"<<: ",
    b"!!set ",
    b"? ",
    b"~",
    b"\xff",
]
PIECES += [b'"\\0"', b'"\\ud800"', b"\n    k: [1, [2]]", b"\n    model: ", b"\n    mask: ", b"apply", b"9" * 5000]


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, len(GOOD)), st.integers(0, 12), st.sampled_from(PIECES)), max_size=3))
def test_a_damaged_batch_gives_a_plan_or_a_clear_error(write, edits):
    text = GOOD.encode()
    for at, cut, piece in edits:
        text = text[:at] + piece + text[at + cut :]
    path = write(text)
    try:
        assert read_plan(path).clusterings
    except InputError as error:
        assert str(error).startswith(str(path))


def test_the_published_schema_is_current():
    published = json.loads((CONFIGS / "batch.schema.json").read_text())
    assert published == batch_schema(), "run: python -m cso_ray.batch.schema > configs/batch.schema.json"


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_each_example_meets_the_schema_and_runs(example, tmp_path):
    jsonschema.validate(yaml.safe_load(example.read_text()), batch_schema())
    result = run_batch(example, output=tmp_path)
    assert result.rows and not result.failures


@pytest.mark.parametrize("case", ["mistyped key", "another task's option", "bad value", "bad value in a sweep"])
def test_the_schema_finds_mistakes(case):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(REFUSALS[case][0]), batch_schema())
