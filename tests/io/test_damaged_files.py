"""Whatever is done to a file, the outcome is a result or an InputError."""

import io
import json
import os

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from cso_ray.errors import InputError
from cso_ray.io.pictures import read_pictures
from cso_ray.io.sources import Source
from cso_ray.io.truth import read_truth
from cso_ray.model.stored import model_bytes, read_model
from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.settings.apply import ApplySettings
from cso_ray.settings.pixels import PixelsSettings
from cso_ray.settings.table import TableSettings
from cso_ray.tasks.job import Job, run_job

PIXELS = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
TEXT = b'id,name,row,col\n01,"a,b",1.5,2\n02,c,3,4\n03,d,5,-6\n'
RUNTIME = Runtime(LocalPool(1))
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow's, about odd metadata
examples = settings(max_examples=int(os.environ.get("DAMAGE_EXAMPLES", 40)))


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


PICTURES = [
    *(
        written(lambda f, kind=kind: Image.fromarray(PIXELS).save(f, kind))
        for kind in ["PNG", "JPEG", "GIF", "BMP", "WEBP"]
    ),
    written(lambda file: tifffile.imwrite(file, PIXELS, compression="lzw")),
    written(lambda file: tifffile.imwrite(file, PIXELS.T.astype("f4"), imagej=True)),
]
TABLES = [TEXT, written(pd.read_csv(io.BytesIO(TEXT)).to_parquet), written(lambda file: np.save(file, PIXELS[0] / 2))]
PIECES = st.binary(max_size=3) | st.sampled_from(
    [b'"', b",", b";", b"\n", b"\r", b" ", b"#", b"\xff\xff", b"9e99", b"."]
)


@st.composite
def damaged(draw, originals):
    content = bytearray(draw(st.sampled_from(originals)))
    for _ in range(draw(st.integers(1, 4))):
        at, piece = draw(st.integers(0, len(content))), draw(PIECES)
        content[at : at + draw(st.sampled_from([len(piece)] * 6 + [0, 7, len(content)]))] = piece
    return Source("f", "f", "f", bytes(content))


def sound_or_refused(check):
    try:
        check()
    except InputError as error:
        assert "\n" not in str(error) and str(error).endswith((".", "?"))


def all_bytes(outcome):
    return {
        name: content if isinstance(content, bytes) else b"".join(content)
        for name, content in outcome.files(RUNTIME.pool)
    }


@examples
@given(damaged(PICTURES))
def test_damaged_pictures(source):
    def check():
        for picture in read_pictures(source):
            assert picture.pixels.ndim == 3 and picture.pixels.size and np.isfinite(picture.pixels).all()

    sound_or_refused(check)


@examples
@given(damaged(TABLES) | damaged([TEXT]))
def test_damaged_tables(source):
    def check():
        outcome = run_job(Job("table", [source], TableSettings(k=1, effort="quick")), RUNTIME)
        assert len(outcome.table()) == outcome.counts.sum() < all_bytes(outcome)["rows.csv"].count(b"\n")

    sound_or_refused(check)


@examples
@given(damaged([TEXT]))
def test_damaged_truth_files(source):
    def check():
        truth = read_truth(source, ["row", "col"])
        assert len(truth["row"]) == len(truth["col"]) > 0

    sound_or_refused(check)


@pytest.fixture(scope="module", params=["table", "pixels"])
def job(request):
    data, options = (PIXELS[0], TableSettings) if request.param == "table" else ([PIXELS], PixelsSettings)
    outcome = run_job(Job(request.param, data, options(k=2, effort="quick")), RUNTIME)
    return outcome, lambda model: run_job(Job(request.param, data, ApplySettings(), model=model), RUNTIME)


@examples
@given(st.data())
def test_a_damaged_model_never_gives_other_classes(job, data):
    outcome, apply = job
    source = data.draw(damaged([model_bytes(outcome.model)]))

    def check():
        assert all_bytes(apply(read_model(source))) == all_bytes(outcome)

    sound_or_refused(check)


@examples
@given(st.data())
def test_a_model_with_other_contents(job, data):
    outcome, apply = job
    arrays = dict(np.load(io.BytesIO(model_bytes(outcome.model))))
    header = json.loads(arrays.pop("cso_ray").item())
    odd = data.draw(st.sampled_from([None, 0, -1, 7, "x", [], [1], {}, 1e300, True]))
    name = data.draw(st.sampled_from([*arrays, *header, *header.get("space", ())]))
    if name in arrays:
        arrays[name] = np.full_like(arrays[name], odd, type(odd)) if np.isscalar(odd) else np.array([])
    else:
        (header if name in header else header["space"])[name] = odd
    np.savez(file := io.BytesIO(), cso_ray=json.dumps(header), **arrays)

    def check():
        applied = apply(read_model(Source("m", "m", "m", file.getvalue())))
        assert applied.counts.sum() == outcome.counts.sum() and all_bytes(applied)

    sound_or_refused(check)
