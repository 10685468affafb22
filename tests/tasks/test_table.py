import csv
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from cso_ray import InputError, apply_model, cluster_table
from cso_ray.io.encode import csv_bytes
from cso_ray.io.tables import text

CLEAN = "id,name,x,mass\n007,Åsa,5.1,1250.5\n008,Bo,-4.9,980.25\n009,Cy,6.2,9100.75\n010,Di,5.9,9800.5\n"
NUMBERS = [[5.1, 1250.5], [-4.9, 980.25], [6.2, 9100.75], [5.9, 9800.5]]
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def run(tmp_path):
    def run(content, k=2, **options):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return cluster_table(tmp_path / "t.csv", k, effort="quick", **options)

    return run


def saved(result, folder):
    result.save(folder / "out")
    with (folder / "out/rows.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


SAME = {
    "clean": CLEAN,
    "Excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r").rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250").replace("9100", "9\xa0100"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "money, percent and minus": CLEAN.replace("980.25", "$980.25").replace("-", "−").replace("6.2", "620%"),
    "spaces": CLEAN.replace(",", ", "),
    "title": "Seeds of May,,,\n,,,\n" + CLEAN,
    "wordy title": "Seeds, May, tray one, dry\n\n" + CLEAN,
    "comments": "sep=,\n# exported 2024\n# by, hand\n" + CLEAN,
    "two headers": "Details,,Values,\n" + CLEAN,
    "units": HEADER + "\n,,mm,(g)\n" + BODY,
    "names, short names and units": HEADER + "\nId,Name,X,M\n,,(mm),\n" + BODY,
    "no units": HEADER + "\n,,-,-\n" + BODY,
    "quotes after spaces": CLEAN.replace(",", ", ").replace("Bo", '"Smith, J"'),
    "R with tabs": CLEAN.replace("id,", "").replace(",", "\t"),
    "R with spaces": CLEAN.replace("id,", "").replace(",", " ").replace("Bo", '"B  o"'),
    "R with decimal commas": CLEAN.replace("id,", "").replace(",", ";").replace(".", ",").replace("00", "r", 1),
    "empty rows": CLEAN.replace("\n009", "\n\n  \n,,,\n009") + ",,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "line break and inches": CLEAN.replace("Bo", '"B\no"').replace("Cy", '5" nail'),
    "pandas index": "".join(
        f"{n or ''},{line}\n" for n, line in zip([0, 9, 4, 70, 1], CLEAN.splitlines(), strict=True)
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_a_table_reads_the_same_however_it_was_saved(run, form):
    result = run(SAME[form])
    assert result.summary["columns"] == ["x", "mass"]
    np.testing.assert_allclose(result.table[["x", "mass"]], NUMBERS)
    assert result.classes.tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(
    "content",
    [
        "5.1,1250.5\n-4.9,980.25\n6.2,9100.75\n5.9,9800.5",
        "  5.1  1250.5\n -4.9   980.25 \n  6.2  9100.75\n  5.9  9800.5\n",
        "# x mass\n5.1 1250.5\n-4.9 980.25\n6.2 9100.75\n5.9 9800.5\n",
        "# x,mass\n5.1,1250.5\n-4.9,980.25\n6.2,9100.75\n5.9,9800.5\n",
        "0,1\n5.1,1250.5\n-4.9,980.25\n6.2,9100.75\n5.9,9800.5\n",
        "a,5.1,1250.5\nb,-4.9,980.25\nc,6.2,9100.75\nd,5.9,9800.5\n",
        "land,2019,2020\na,5.1,1250.5\nb,-4.9,980.25\nc,6.2,9100.75\nd,5.9,9800.5\n",
        "id,400,410\n3,5.1,1250.5\n9,-4.9,980.25\n4,6.2,9100.75\n1,5.9,9800.5\n",
    ],
)
def test_a_first_row_is_kept_unless_it_is_a_header(run, content):
    result = run(content)
    np.testing.assert_allclose(result.table[result.summary["columns"]], NUMBERS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "".join(f"9,{name},1,2\n" for name in ("Mean", "SD", "Min", "Max")), "row 5.*sum up"),
        ("x,y\n1.5,\n,2.5\n", "Every row has a gap"),
        ("x,y\nfailed,failed\n1,2\n3,5\nfailed,failed\n4,4\n7,1\n", "row 1 .*'failed' is not a number"),
        (CLEAN.replace("\n009,Cy,6.2", "\n\n009,Cy,oops"), r"row 3 \(line 5\), column 'x': 'oops' is not a number"),
        (CLEAN.replace("6.2", "inf"), "infinite"),
        (CLEAN.replace("6.2", "1e200"), "too large"),
        (CLEAN.replace("Cy,", ""), r"row 3 \(line 4\): it has 3 cells"),
        (CLEAN + "Total,,12.3,21132\n", "row 5.*totals"),
        ('x,name\n1.5,"a\n2.5,b\n3.5,c\n', "never closed"),
        ("1.5,oops,2\n1,2,3\n4,5,6\n", "row 1, column 2: 'oops'"),
        ("x\n1,5\n2,5\n3,5\n", "decimal=comma"),
        ("x;y\n1.234;5\n900;6\n", "decimal=point or decimal=comma"),
        (CLEAN.encode("utf-16"), "not UTF-8 text.*--encoding"),
        ("a,b\nx,y\nz,w\n", "no column of numbers"),
        (HEADER, "no rows"),
        ("x\n1\n", "k is 2, but the table has only 1 row"),
        ("1," * 20_000 + "1\n", "limit of 20,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_named(run, content, message):
    with pytest.raises(InputError, match=message):
        run(content)


def test_a_unit_of_1_and_a_single_column_from_r(run):
    assert run("a,b,c\nmm,1,g\n1,2,3\n4,5,6\n").centres.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert run('"a" "b"\n"r" 1.5 "u"\n"s" 7.5 "v"\n').centres.tolist() == [[1.5], [7.5]]


def test_options_settle_what_is_ambiguous(run):
    assert run("x\n1,5\n2,5\n", decimal="comma").centres.tolist() == [[1.5], [2.5]]
    assert run("x;y\n1.234;5\n900;6\n", decimal="comma").centres.tolist() == [[1234, 5], [900, 6]]
    assert run("1,2\n3,4\n5,6\n", header=True).centres.tolist() == [[3, 4], [5, 6]]


def test_cells_are_carried_as_written_and_a_class_column_is_kept(run, tmp_path):
    rows = [
        ["id", "class", "note", "x"],
        ["007", "9", "=1+1", "1.50"],
        ["8", "1", 'a,"b"\nc', "-9e0"],
        ["9", "1", "", "2"],
    ]
    content = io.StringIO()
    csv.writer(content).writerows(rows)
    result = run(content.getvalue())
    rows[1][2] = "'=1+1"
    assert [row[:5] for row in saved(result, tmp_path)] == [
        [*row, added] for row, added in zip(rows, ["class_2", "1", "2", "1"], strict=True)
    ]
    assert "Columns used: x." in result.notes
    again = cluster_table(tmp_path / "out/rows.csv", 2)
    assert again.summary["columns"] == ["x"] and again.table["note"][0] == "=1+1"


@pytest.mark.parametrize("size", [5, 37, 200])
@pytest.mark.parametrize("space", ["", " "])
def test_rows_are_whole_across_chunks(run, monkeypatch, size, space):
    monkeypatch.setattr(text, "_CHUNK_CHARACTERS", size)
    notes = [f'a\n{n}, "b"' if n % 3 else '5" nail' for n in range(50)]
    cells = [space + '"' + note.replace('"', '""') + '"' if "\n" in note else note for note in notes]
    result = run("x,note\r\n" + "".join(f"{n * n},{cell}\r\n" for n, cell in enumerate(cells)))
    assert result.table["note"].tolist() == notes and result.table["x"].tolist() == [n * n for n in range(50)]


@pytest.mark.parametrize("start", ["\t", "\r", " ", "\t\r"])
def test_a_formula_after_white_space_stays_text(run, tmp_path, start):
    result = run(f'x,note\n1.5,"{start}=1+1"\n9.5,"{start}-2"\n', columns="x")
    assert [row[1] for row in saved(result, tmp_path)[1:]] == [f"'{start}=1+1", f"{start}-2"]
    assert f"'{start}=a.png".encode() in csv_bytes({"image": [f"{start}=a.png"]})


def test_columns_weights_and_scale(run):
    assert run(CLEAN, columns="X").classes.tolist() == run(CLEAN, columns=[3]).classes.tolist() == [1, 2, 1, 1]
    assert run("x,w\n0,3\n4,1\n100,0\n", 1, weight="w").centres.tolist() == [[1]]
    assert any("mass holds" in note for note in run(CLEAN).notes)
    scaled = run(CLEAN, 1, scale="standard")
    assert scaled.cost == pytest.approx(8) and not any("swamps" in note for note in scaled.notes)
    with pytest.raises(InputError, match="no column 'mas'; is it 'mass'"):
        run(CLEAN, columns="mas")
    with pytest.raises(InputError, match="row 2.*negative"):
        run(CLEAN, weight="x")


def test_fewer_distinct_rows_than_k(run):
    result = run("x\n" + "1\n5\n" * 4, 3)
    assert (result.k, result.cost) == (2, 0) and any("fewer classes" in note for note in result.notes)


def test_every_format_gives_one_answer(tmp_path):
    numbers = np.random.default_rng(0).integers(0, 50, (60, 3))
    frame = pd.DataFrame(numbers, columns=list("abc"), index=np.arange(60) * 7).assign(tag=[["x"]] * 60)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.tsv", sep="\t")
    np.save(tmp_path / "t.npy", np.asfortranarray(numbers.astype(">i2")))
    expected = cluster_table(numbers, 4, effort="quick")
    for data in (frame, numbers.astype(np.float32), *tmp_path.glob("t.*")):
        result = cluster_table(data, 4, effort="quick")
        assert result.cost == expected.cost
        assert [int(row[-3]) for row in saved(result, tmp_path)[1:]] == expected.classes.tolist()
    assert cluster_table(frame, 4).table.drop(columns=["class", "confidence", "name"]).equals(frame)


def test_a_stray_word_in_a_data_frame_is_named():
    with pytest.raises(InputError, match="row 2, column 'x': 'oops'"):
        cluster_table(pd.DataFrame({"x": [1.5, "oops", 2.5], "y": [1, 2, 4]}), 2)


def test_a_model_gives_its_classes_to_new_rows(run, tmp_path):
    result = run(CLEAN, scale="range")
    result.save(tmp_path / "out")
    assert apply_model(tmp_path / "out", tmp_path / "t.csv").table.equals(result.table)
    centres = pd.read_csv(tmp_path / "out/centres.csv")[::-1]
    for new in (centres.rename(columns=str.upper).iloc[:, ::-1], centres[["x", "mass"]].to_numpy()):
        applied = apply_model(result, new)
        assert applied.classes.tolist() == [2, 1] and applied.table["confidence"].tolist() == [1, 1]
    with pytest.raises(InputError, match="no column 'mass'"):
        apply_model(result, centres[["x"]])


def test_a_file_that_changed_is_not_saved_with_old_figures(run, tmp_path):
    result = run(CLEAN)
    (tmp_path / "t.csv").write_text(CLEAN + "011,Ed,1,2\n", encoding="utf-8")
    with pytest.raises(InputError, match="has changed"):
        result.save(tmp_path / "out")


def test_the_sample_is_sorted_into_its_three_kinds_without_pandas(letters, tmp_path):
    code = (
        "import sys, cso_ray; r = cso_ray.cluster_table(sys.argv[1], truth=sys.argv[2]); r.save(sys.argv[3]); "
        "print(r.k, r.accuracy, 'pandas' in sys.modules)"
    )
    arguments = [letters.with_name("seeds.csv"), letters.with_name("seeds.truth.csv"), tmp_path]
    assert subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).split() == ["3", "1.0", "False"]
