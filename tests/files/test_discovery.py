import pytest

from cso_ray.errors import InputError
from cso_ray.files.discovery import find_inputs, standing_in, unique_stems
from cso_ray.files.publish import publish
from cso_ray.files.sources import Source
from cso_ray.files.storage import reason
from cso_ray.files.suffixes import PICTURE_SUFFIXES


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name, encoding="utf-8")


def names(*patterns, **options):
    return [source.name for source in find_inputs(patterns, PICTURE_SUFFIXES, **options)]


def test_only_pictures_count(tmp_path):
    make(tmp_path, "10.png", "2.PNG", ".DS_Store", "._2.png", "Thumbs.db", "a.txt", "__MACOSX/2.png", ".cache/3.png")
    publish(tmp_path / "out", [("2.annotated.png", b""), ("classes/1/2.png", b""), ("result.json", b"")])
    publish(tmp_path, [("2.quantized.png", b""), ("chart.png", b""), ("result.json", b"")])
    assert names(tmp_path) == names(f"{tmp_path}/**/*") == names("*", base=tmp_path) == ["2.PNG", "10.png"]
    assert names(f"{tmp_path}/out/*.png") == names(tmp_path / "out/2.annotated.png") == ["2.annotated.png"]


def test_a_glob_does_not_pick_up_an_earlier_result_in_a_subfolder(tmp_path):
    make(tmp_path, "a/1.png")
    publish(tmp_path / "out", [("classes/1/1.png", b""), ("result.json", b"")])
    make(tmp_path, "__MACOSX/a/1.png")
    assert names(f"{tmp_path}/**/*.png") == ["1.png"]


def test_names_stay_intact_and_stems_differ(tmp_path):
    files = ["a/1.jpg", "a/1.png", "b/1.png", "Københavns prøve/字 1.PNG", "odd [1].png"]
    make(tmp_path, *files)
    sources = find_inputs([tmp_path, tmp_path / "a/../a/1.png", tmp_path / "odd [1].png"], PICTURE_SUFFIXES)
    assert [source.name for source in sources] == [source.read().decode() for source in sources] == files
    assert [source.stem for source in sources] == ["a_1.jpg", "a_1.png", "b_1", "字 1", "odd [1]"]


def test_stems_differ_on_disks_that_ignore_case_and_accent_forms():
    stems = unique_stems(["a.png", "A.png", "a.png_2.gif", "é.png", "e\u0301.png", "s.tif", "s.page1.png"])
    assert stems == ["a.png", "A.png_2", "a.png_2_2", "é.png", "e\u0301.png_2", "s", "s_page1"]
    long = unique_stems(["字" * 84 + "a.png", "字" * 84 + "b.png"])
    assert len(set(long)) == 2 and max(len(stem.encode()) for stem in long) < 220


def test_a_link_back_to_a_parent_ends(tmp_path):
    make(tmp_path, "a/1.png")
    (tmp_path / "a/up").symlink_to(tmp_path)
    assert names(tmp_path) == ["1.png"]


@pytest.mark.parametrize(
    ("pattern", "message"), [(".", "holds no input file"), ("*.png", "matches no file"), ("a.png", "does not exist")]
)
def test_finding_nothing_is_an_error(tmp_path, pattern, message):
    with pytest.raises(InputError, match=message):
        names(pattern, base=tmp_path)


def test_carried_sources_stand_in_for_a_location():
    source = Source("/elsewhere/t.csv", "t.csv", "t", b"class")
    with standing_in({"t.csv": [source]}):
        assert find_inputs(["t.csv"], [".csv"]) == [source]


@pytest.mark.parametrize("url", ["s3://key:hunter2@bucket/a.png", "s3://b/a.png?Signature=hunter2", "x://u:hunter2@h"])
def test_a_url_with_credentials_is_refused_and_not_repeated(url):
    with pytest.raises(InputError) as refusal:
        names(url)
    assert "hunter2" not in str(refusal.value)


def test_credentials_are_taken_out_of_a_library_message(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    assert reason(OSError("bad hunter2 at\nx://me:word@host/")) == "bad *** at x://host/"


def test_the_label_images_of_a_result_serve_as_masks(tmp_path):
    publish(tmp_path, [(name, b"") for name in ("a.objects.tif", "a.annotated.png", "crops/1/a.png", "result.json")])
    assert names(tmp_path, results=True) == names(f"{tmp_path}/*", results=True) == ["a.objects.tif"]
