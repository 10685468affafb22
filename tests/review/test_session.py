"""No label is lost, and the app never fits to other pictures than the result's."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cso_ray
from cso_ray.errors import InputError
from cso_ray.io.labels import Label
from cso_ray.review import screens
from cso_ray.review import session as sessions
from cso_ray.review.places import Places
from cso_ray.review.session import Session


def disc(name, row, col, image="a.png"):
    return Label(name, image, 60 * row + 30, 60 * col + 30)


def names_on_file(result):
    return pd.read_csv(result / "labels.csv", keep_default_na=False)["class"].tolist()


def saved_names(session):
    session.refit()
    session.save()
    return pd.read_csv(Path(session.folder, "objects.csv"))["name"].tolist()


def test_the_first_screen_needs_no_fit_and_is_what_a_fit_gives(result, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sessions, "run_job", pytest.fail)
        session = Session("out")
        first = (
            screens.picture_list(session.fit),
            screens.picture(session, "b.png"),
            screens.overview(session)["classes"],
        )
    session.refit()
    assert first == (
        screens.picture_list(session.fit),
        screens.picture(session, "b.png"),
        screens.overview(session)["classes"],
    )
    assert first[1]["outlines"]["dropped"] and session.is_saved and session.fit.changes == ({}, [], 0)


def test_a_result_whose_table_was_edited_opens_all_the_same(result):
    pd.read_csv(result / "objects.csv").sort_values("area").to_csv(result / "objects.csv", sep=";")
    assert screens.overview(Session("out"))["headline"] == "36 objects in 3 classes"


def test_two_apps_at_once_lose_no_label_and_each_undoes_only_its_own(result):
    apps = Session("out"), Session("out")
    with ThreadPoolExecutor(2) as threads:
        edits = list(
            threads.map(lambda row: [apps[row].edit([disc(f"kind {row}", row, col)]) for col in range(6)], (0, 1))
        )
    assert sorted(names_on_file(result)) == ["kind 0"] * 6 + ["kind 1"] * 6
    renaming = apps[0].edit([disc("other", 0, 0)._replace(col=33)])  # another point of the same disc
    assert len(names_on_file(result)) == 12
    apps[1].edit([disc("latest", 0, 0)])
    apps[0].undo(renaming)
    apps[0].undo(edits[0][5])
    assert sorted(names_on_file(result)) == ["kind 0"] * 4 + ["kind 1"] * 6 + ["latest"]


def test_a_rerun_into_the_folder_is_followed_and_not_overwritten(command, result):
    session = Session("out")
    session.edit([disc("red", 0, 0)])
    session.refit()
    assert (
        command(
            "objects", "discs", "--segmenter", "threshold", "--by", "colour", "--min-area", "50", "-k", "3", "-o", "out"
        )
        == 0
    )
    session.save()
    assert len(pd.read_csv(result / "objects.csv")) == 38 and names_on_file(result) == ["red"]
    assert saved_names(session).count("red") == 14


def test_labels_from_elsewhere_are_taken_over_and_a_users_own_file_is_kept(command, result):
    Path("mine.csv").write_text("image,row,col,class\na.png,30,30,red\n")
    assert (
        command("objects", "discs", "--segmenter", "threshold", "--by", "colour", "--labels", "mine.csv", "-o", "out")
        == 0
    )
    (result / "labels.csv").write_text(own := "image;row;col;class;remark\na.png;90;30;blue;checked twice\n")
    Session("out").edit([disc("green", 2, 0)])
    assert sorted(names_on_file(result)) == ["blue", "green", "red"]
    assert (result / "labels.original.csv").read_text() == own


def test_labels_that_the_saved_tables_lack_are_written_whatever_the_files_times(command, result):
    Session("out").edit([disc("red", 0, 0)])
    options = ["--segmenter", "threshold", "--by", "colour", "--labels", "out/labels.csv"]
    assert command("objects", "discs", *options, "-o", "out") == 0
    Session("out").edit([disc("blue", 1, 0)])
    os.utime(result / "labels.csv", (0, 0))
    assert "blue" in saved_names(Session("out"))


def test_naming_an_object_of_a_preview_sorts_it(command):
    assert command("objects", "discs", "--segmenter", "threshold", "--by", "colour", "--preview", "-o", "out") == 0
    (session := Session("out")).edit([disc("red", 0, 0), disc("blue", 1, 0)])
    assert {"red", "blue"} <= set(saved_names(session)) and "--preview" not in session.command()


def test_a_labels_file_that_cannot_be_read_is_left_as_it_is(result):
    session = Session("out")
    (result / "labels.csv").write_text(broken := "image,row,col,class\na.png,up,30,red\n")
    with pytest.raises(InputError, match="line 2"):
        session.edit([disc("green", 2, 0)])
    assert (result / "labels.csv").read_text() == broken


def test_a_renamed_result_keeps_its_labels(result):
    session = Session("out")
    session.edit([disc("red", 0, 0)])
    session.refit()
    session.save()
    result.rename("renamed")
    session = Session("renamed")
    session.refit()
    assert "red" in session.fit.outcome.names and "--labels renamed/labels.csv" in session.command()


@pytest.mark.parametrize("task", ["objects", "images"])
def test_inputs_that_have_moved_or_changed_are_told(command, task):
    Image.open("discs/a.png").rotate(180).save("discs/c.png")
    assert (
        command(
            task, "discs", "--by", "colour", "-k", "2", "-o", "out", *["--segmenter", "threshold"] * (task == "objects")
        )
        == 0
    )
    Path("discs").rename("moved")
    with pytest.raises(InputError, match="have moved"):
        Session("out")
    Session("out", ["moved"]).refit()
    Image.open("moved/b.png").rotate(180).save("moved/b.png")
    with pytest.raises(InputError, match="changed: b.png"):
        Session("out", ["moved"]).refit()
    Path("moved/b.png").unlink()
    with pytest.raises(InputError, match="not those that this result was made from"):
        Session("out", ["moved"]).refit()


def test_pages_of_a_file_are_labelled_apart_and_a_picture_with_nothing_found_can_be_added_to(command):
    pages = [Image.open("discs/a.png"), Image.open("discs/b.png").crop((0, 180, 360, 240))]
    pages[0].save("pages.tif", save_all=True, append_images=pages[1:])
    options = ["--segmenter", "threshold", "--by", "colour", "--min-area", "400"]
    assert command("objects", "pages.tif", *options, "-o", "out") == 0
    session = Session("out")
    assert screens.picture(session, "pages.tif page 2")["points"] == []
    session.edit([disc("red", 0, 0, "pages.tif page 1"), disc("small", 0, 0, "pages.tif page 2")])
    assert saved_names(session)[::18] == ["red", "small"]
    assert screens.picture(session, "pages.tif page 2")["labels"][0]["object"] == 0


def test_each_objects_place_leads_back_to_it(letters):
    places = Places(cso_ray.cluster_objects(letters, k=4)._outcome)
    labels = places.labels_for(np.arange(12))
    assert places.rows_named(labels) == list(range(12))
    assert [places.outlines(0).to_image()[label.row, label.col] for label in labels] == list(range(1, 13))
