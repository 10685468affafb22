"""Tables as other programs write them. Each holds three kinds of rows that take turns."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from cso_ray import InputError, apply_model, cluster_table
from cso_ray.search import shards

KINDS = np.arange(60) % 3 + 1
MEASURED = ["area", "roundness", "brightness"]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def cells(random):
    centres = np.array([[50, 0.9, 20], [120, 0.5, 50], [200, 0.7, 35]])
    return pd.DataFrame((centres[KINDS - 1] * random.normal(1, 0.03, (60, 3))).round(3), columns=MEASURED)


def cluster(data, **options):
    return cluster_table(data, 3, effort="quick", **options)


def assert_sorted(result, columns=MEASURED):
    assert result.summary["columns"] == columns and result.classes.tolist() == KINDS.tolist()


BOOKKEEPING = {
    "Fiji": "X,Y,XM,YM,BX,BY,FeretX,FeretY,FeretAngle,Angle,XStart,YStart,Slice,Ch,Frame",
    "CellProfiler": "ImageNumber,ObjectNumber,Metadata_Well,Location_Center_X,Location_MaxIntensity_Y_DNA,"
    "Parent_Nuclei,AreaShape_Center_Y,AreaShape_BoundingBoxMaximum_X,AreaShape_Orientation,Number_Object_Number,"
    "Group_Index,Neighbors_FirstClosestObjectNumber_5,Cells_Location_Center_Z",
    "regionprops": "label,centroid-0,centroid-1,bbox-0,bbox-3,centroid_weighted-1-0,centroid_local-0,orientation",
    "QuPath": "Centroid X µm,Centroid Y µm,Centroid X px,Object ID",
    "TrackMate": "TRACK_ID,POSITION_X,POSITION_Y,POSITION_T,FRAME",
    "ours": "object,class,confidence,row,col,top,left,bottom,right,novelty",
    "by hand": "x (px),y (px),plate,Sample No.,year,Date,timestamp,xmin,y_max,cell_id",
}


@pytest.mark.parametrize("program", BOOKKEEPING)
def test_bookkeeping_is_carried(cells, random, program):
    names = BOOKKEEPING[program].split(",")
    result = cluster(cells.join(pd.DataFrame(random.integers(0, 2000, (60, len(names))), columns=names)))
    assert_sorted(result)
    assert result.summary["carried_columns"] == names


def test_dates_are_known_by_their_values(cells, random):
    assert_sorted(cluster(cells.assign(taken=20240100 + random.integers(1, 29, 60) + 100 * random.integers(0, 9, 60))))
    assert_sorted(cluster(cells.assign(taken=1_700_000_000 + random.integers(0, 10**7, 60))))


@pytest.mark.parametrize(
    "names",
    [
        "x,y",
        "x,y,z,w",
        "Location_Center_X,Location_Center_Y",
        "row,col",
        "x,mass",
        "lat,lon,depth",
        "accel_x,accel_y_max,left,right",
        "EulerNumber,refractive index,bbox_area,spectral centroid size,Feret,MinFeret,Width,reaction time,field,time",
    ],
)
def test_measurements_and_bare_coordinates_are_clustered(random, names):
    names = names.split(",")
    frame = pd.DataFrame(random.normal(size=(60, len(names))), columns=names)
    assert cluster(frame.assign(id=KINDS, frame=KINDS)).summary["columns"] == names


def test_coordinates_do_not_give_way_to_labels(random):
    frame = pd.DataFrame({"x": random.random(60), "y": random.random(60), "species": KINDS})
    assert cluster(frame).summary["columns"][:2] == ["x", "y"]


def test_a_model_keeps_the_bookkeeping_columns_that_it_was_fitted_on(cells):
    frame = cells.rename(columns={"area": "X", "roundness": "Y"})
    assert_sorted(apply_model(cluster(frame, columns="X,Y,brightness"), frame), ["X", "Y", "brightness"])


@pytest.mark.parametrize("mark", ["", "NA", "NaN", "#DIV/0!"])
def test_a_row_with_a_gap_gets_class_0_and_moves_nothing(cells, tmp_path, mark):
    cells = cells.assign(w=1.5, sample=[f"s{n}" for n in range(60)])
    cells.loc[:2, [*MEASURED, "w"]] = cells.loc[30, "area"] = cells.loc[59, "w"] = np.nan
    whole = cells.notna().all(axis=1).to_numpy()
    cells.set_index("sample").rename_axis(None).to_csv(tmp_path / "t.csv", na_rep=mark)
    pd.DataFrame({"class": KINDS}).to_csv(tmp_path / "truth.csv", index=False)
    result = cluster(tmp_path / "t.csv", weight="w", truth=tmp_path / "truth.csv")
    assert result.accuracy == 1 and result.cost == cluster(cells[whole], weight="w").cost
    assert "Rows with a gap, which have class 0: 5." in result.notes and result.counts.sum() == 55
    result.save(tmp_path / "out")
    rows = pd.read_csv(tmp_path / "out/rows.csv")
    assert rows["class"].tolist() == (KINDS * whole).tolist() and (rows["confidence"].notna() == whole).all()
    whole = cells[MEASURED].notna().all(axis=1)
    for new in (cells, cells[MEASURED].to_numpy()):
        assert apply_model(result, new).classes.tolist() == (KINDS * whole).tolist()


@pytest.mark.parametrize("held", [1 << 24, 10])
def test_gaps_in_shards(cells, tmp_path, monkeypatch, held):
    monkeypatch.setattr(shards, "HELD_CELLS", held)
    cells.loc[20:39, "area"] = cells.loc[50, "roundness"] = np.nan
    (tmp_path / "in").mkdir()
    cells[:20].to_parquet(tmp_path / "in/1.parquet")
    cells[20:40].assign(area=None).to_parquet(tmp_path / "in/2.parquet")
    cells[40:].to_csv(tmp_path / "in/3.tsv.gz", sep="\t", index=False)
    result = cluster(tmp_path / "in")
    result.save(tmp_path / "out")
    expected = (KINDS * cells.notna().all(axis=1)).tolist()
    assert result.classes.tolist() == expected and result.summary["rows_with_gaps"] == 21
    assert pd.read_parquet(tmp_path / "out/rows/2.parquet")["class"].tolist() == [0] * 20
    assert pd.read_csv(next(tmp_path.glob("out/rows/3*.gz")), sep="\t")["class"].tolist() == expected[40:]


@pytest.mark.parametrize(
    "column",
    [
        pa.nulls(60),
        pa.nulls(60, pa.float64()),
        pa.nulls(60, pa.string()),
        pa.nulls(60, pa.list_(pa.float32())),
        pa.array([np.nan] * 60),
        pa.array([""] * 60),
        pa.array([4.5, 7.5] + [None] * 58),
    ],
    ids=lambda column: str(column.type),
)
def test_an_empty_or_nearly_empty_column_is_carried(cells, tmp_path, column):
    parquet.write_table(pa.table(cells).append_column("remark", column), tmp_path / "t.parquet")
    result = cluster(tmp_path / "t.parquet")
    result.save(tmp_path / "out")
    assert_sorted(result)


def test_two_levels_of_names_from_pandas(cells, tmp_path):
    cells.columns = pd.MultiIndex.from_product([["cell"], MEASURED])
    cells.rename_axis("number").to_csv(tmp_path / "t.csv")
    assert_sorted(cluster(tmp_path / "t.csv"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-8-sig", "mac_roman"])
def test_text_in_any_encoding(cells, tmp_path, encoding, pack):
    cells = cells.rename(columns={"area": "Fläche"})
    (tmp_path / "t.tsv").write_bytes(pack(("Größen\r\n\r\n" + cells.to_csv(sep="\t")).encode(encoding)))
    cells.to_csv(tmp_path / "plain.csv")
    result = cluster(tmp_path / "t.tsv", encoding=encoding)
    again = apply_model(result, tmp_path / "t.tsv", encoding=encoding)
    for each in (result, again, apply_model(result, tmp_path / "plain.csv")):
        assert_sorted(each, list(cells))


def test_a_wrong_encoding_or_a_cut_archive_is_named(cells, tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(cells.to_csv().encode())[:-20])
    with pytest.raises(InputError, match="t.csv.gz cannot be read"):
        cluster(tmp_path / "t.csv.gz")
    with pytest.raises(InputError, match="'ansii' is no known encoding"):
        cluster(tmp_path / "t.csv.gz", encoding="ansii")


def save_workbook(path, **sheets):
    """The least that makes an OpenDocument spreadsheet."""

    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    def table(name, rows):
        lines = (
            f"<table:table-row>{''.join(map(cell, row)) or '<table:table-cell/>'}</table:table-row>" for row in rows
        )
        return f'<table:table table:name="{name}">{"".join(lines)}</table:table>'

    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        tables = "".join(table(*sheet) for sheet in sheets.items())
        book.writestr("content.xml", f"<office:spreadsheet>{tables}</office:spreadsheet>")


def test_a_workbook_is_read_like_text(cells, tmp_path):
    rows = [[], ["Cells; of May"], [], MEASURED, ["µm²", "", "counts"], *cells.to_numpy().tolist()]
    commas = [MEASURED, *([a, *(str(n).replace(".", ",") for n in more)] for a, *more in rows[5:])]
    path = tmp_path / "t.ods"
    save_workbook(path, first=rows, commas=commas, faulty=[*rows, [1, "oops", 2]], blank=[[]])
    result = cluster(path)
    assert "The sheet 'first' was read; --sheet chooses another." in result.notes
    for each in (result, cluster(path, sheet="Commas"), apply_model(result, path, sheet=2)):
        assert_sorted(each)
        assert each.table[MEASURED].equals(cells)
    for sheet, message in {"faulty": r"line 66\), column 'roundness'", "blank": "is empty", "z": "it has '"}.items():
        with pytest.raises(InputError, match=message):
            cluster(path, sheet=sheet)
    save_workbook(tmp_path / "u.ods", only=rows)
    cluster(tmp_path).save(tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/rows/u.csv")["class"].tolist() == KINDS.tolist()


@pytest.fixture
def vectors(random):
    return random.normal(size=(3, 16))[KINDS - 1] + random.normal(0, 0.05, (60, 16))


def test_a_column_of_vectors_is_clustered_by_itself(vectors, random, tmp_path):
    frame = pd.DataFrame({"words": random.integers(0, 900, 60), "tags": [["a", "b"]] * 60, "v": list(vectors)})
    frame.to_csv(tmp_path / "numpy.csv")
    frame.assign(v=vectors.tolist()).to_csv(tmp_path / "lists.csv", index=False)
    fixed = pa.FixedSizeListArray.from_arrays(pa.array(vectors.ravel(), pa.float32()), 16)
    parquet.write_table(pa.table({"v": fixed}), tmp_path / "t.parquet")
    for data in (frame, *sorted(tmp_path.iterdir())):
        result = cluster(data)
        assert_sorted(result, ["v"])
        assert result.cost == pytest.approx(cluster(vectors).cost, rel=1e-4)
        result.save(tmp_path / "out")
        assert pd.read_csv(tmp_path / "out/centres.csv").columns[-1] == "v[16]"
        for new in (data, vectors):
            assert apply_model(tmp_path / "out", new).classes.tolist() == KINDS.tolist()
    assert cluster(frame, columns="v,words").centres.shape == (3, 17)


def test_a_missing_vector_is_a_gap_and_a_short_one_a_fault(vectors):
    vectors[4, 2] = np.nan
    cells = [*vectors[:5], None, [], *vectors[7:]]
    assert cluster(pd.DataFrame({"v": cells})).classes.tolist() == [*KINDS[:4], 0, 0, 0, *KINDS[7:]]
    with pytest.raises(InputError, match="row 61, column 'v': the vector has 2 numbers, where 16"):
        cluster(pd.DataFrame({"v": [*cells, [1.0, 2.0]]}))


def test_short_vectors_join_the_measurements_but_boxes_do_not(cells, vectors):
    assert_sorted(cluster(cells.assign(rgb=list(vectors[:, :3]), bbox=list(vectors[:, :4]))), [*MEASURED, "rgb"])


def test_hive_folders_become_carried_columns(cells, tmp_path):
    cells = cells.assign(dose=250, site=["a/b c", None] * 30, kind=KINDS.astype(str))
    cells.to_parquet(tmp_path / "lake", partition_cols=["dose", "site"])
    result = cluster(tmp_path / "lake")
    result.save(tmp_path / "out")
    rows = pd.read_parquet(tmp_path / "out/rows")
    assert result.summary["columns"][:3] == MEASURED and result.summary["carried_columns"][-2:] == ["dose", "site"]
    assert set(rows["dose"]) == {"250"} and rows["site"].value_counts().to_dict() == {"a/b c": 30}
    for site in "ab":
        (tmp_path / f"text/site={site}").mkdir(parents=True)
        cells[MEASURED].to_csv(tmp_path / f"text/site={site}/part.csv", index=False)
    assert cluster(tmp_path / "text").table["site"].tolist() == ["a"] * 60 + ["b"] * 60
