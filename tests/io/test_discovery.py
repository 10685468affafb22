import pytest

from cso_ray.errors import InputError
from cso_ray.io.discovery import find_inputs, unique_stems
from cso_ray.io.publish import publish
from cso_ray.io.storage import reason
from cso_ray.io.suffixes import PICTURE_SUFFIXES, TABLE_SUFFIXES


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


@pytest.mark.parametrize(
    "url",
    [
        "s3://key:hunter2@bucket/a.png",
        "s3://b/a.png?Signature=hunter2",
        "s3://b/a?v=1&X-Amz-Credential=hunter2",
        "x://u:hunter2@h",
    ],
)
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


@pytest.mark.parametrize("pattern", ["in", "in/**", "in/**/*.png", "in/**/**/*", "*/*/*.png"])
def test_each_file_is_taken_once_and_by_its_own_name(tmp_path, pattern):
    make(tmp_path, "in/run/1.png", "in/run/2.png", "beside.png")
    links = {"in/self": ".", "in/again": ".", "in/latest": "run", "in/run/0.png": "2.png", "in/run/up": "../.."}
    for link, target in links.items():
        (tmp_path / link).symlink_to(target)
    (tmp_path / "in/run/3.png").hardlink_to(tmp_path / "in/run/1.png")
    found = find_inputs([pattern, "in/latest/1.png"], PICTURE_SUFFIXES, base=tmp_path)
    assert sorted(source.given for source in found) == ["in/run/1.png", "in/run/2.png"]
    assert "repeated file" in found.notes[0]


def test_links_between_all_folders_take_one_visit_each(tmp_path):
    make(tmp_path, *(f"{n}/a.png" for n in range(14)))
    for n in range(14 * 14):
        (tmp_path / f"{n // 14}/to{n % 14}").symlink_to(f"../{n % 14}")
    assert names(tmp_path) == names(f"{tmp_path}/**/a.png") == [f"{n}/a.png" for n in range(14)]


def test_pictures_may_share_a_mask_through_links(tmp_path):
    make(tmp_path, "a.png")
    (tmp_path / "b.png").symlink_to("a.png")
    assert names(tmp_path, results=True) == ["a.png", "b.png"]


@pytest.mark.parametrize("patterns", [["."], ["*"], ["**/*.png"], ["a.png", "b.png", "good.png", "lost.png"]])
def test_links_that_lead_nowhere_fail_alone(tmp_path, patterns):
    make(tmp_path, "good.png")
    for link, target in {"a.png": "b.png", "b.png": "a.png", "lost.png": "gone.png"}.items():
        (tmp_path / link).symlink_to(target)
    a, b, good, lost = find_inputs(patterns, PICTURE_SUFFIXES, base=tmp_path)
    assert good.read() == b"good.png"
    for source in a, b, lost:
        with pytest.raises(InputError, match=f"^{source.name} cannot be read"):
            source.packed().read()


@pytest.mark.parametrize("pattern", [".", "*", "**", "**/*"])
def test_what_is_passed_over_is_counted(tmp_path, pattern):
    make(tmp_path, "a.png", "a.pdf", "b/b.PDF", "b/c.czi", "b/LICENSE", ".DS_Store", ".git/x/1.png", "named.raw")
    publish(tmp_path / "out", [("a.annotated.png", b""), ("result.json", b"")])
    assert find_inputs([pattern, "named.raw"], PICTURE_SUFFIXES, base=tmp_path).notes == [
        "Passed over: 2 .pdf files, 2 earlier outputs, 1 .czi file, 1 extensionless file, 1 hidden file, "
        "1 hidden folder."
    ]
    assert find_inputs(["*.png"], PICTURE_SUFFIXES, base=tmp_path).notes == []
    with pytest.raises(InputError, match=r"holds no input file .* 1 \.czi file"):
        names("b", base=tmp_path)


def test_an_underscore_hides_a_table_but_not_a_photo(tmp_path):
    make(tmp_path, "site=a/0.csv", "_backup/0.csv", "_log.csv", "_SUCCESS", "_year=1/0.csv", "_DSC1.jpg")

    def tables(pattern):
        return [source.given for source in find_inputs([pattern], TABLE_SUFFIXES, base=tmp_path)]

    assert tables("**/*.csv") == ["_year=1/0.csv", "site=a/0.csv"] and len(tables(".")) == 2
    assert tables("_backup") == tables("_b*/*") == ["_backup/0.csv"]
    assert names(tmp_path) == ["_DSC1.jpg"]


def test_a_stem_drops_both_endings_of_a_packed_file():
    assert unique_stems(["a.csv.gz", "x/b.1.CSV.GZ", "y/b.1.csv"]) == ["a", "x_b.1", "y_b.1"]


def test_a_folder_may_have_brackets_in_its_name(tmp_path):
    make(tmp_path, "day [1]/a.png")
    assert names("day [1]/*.png", base=tmp_path) == names("*.png", base=tmp_path / "day [1]") == ["a.png"]


def test_names_do_not_show_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    make(tmp_path, "me/work/a.png", "me/b.png", "lab/c.png")
    assert names("a.png", "~/b.png", tmp_path / "lab", base=tmp_path / "me/work") == ["a.png", "~/b.png", "lab/c.png"]
