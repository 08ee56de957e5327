import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import pyontram as pt

FORMULA = "y ~ `dose mg` + g"


@pytest.fixture
def table(data):
    return pd.DataFrame(
        {"y": data["y"], "dose mg": data["z"].round(2), "g": data["g"].replace({"a": "None", "b": "bé, b"})}
    )


SAVED = {
    "plain.csv": lambda t, p: t.to_csv(p, index=False),
    "row numbers.csv": lambda t, p: t.to_csv(p),
    "german.csv": lambda t, p: t.to_csv(
        p, index=False, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "quoted commas.csv": lambda t, p: t.to_csv(p, index=False, decimal=","),
    "tabs.tsv": lambda t, p: t.to_csv(p, index=False, sep="\t"),
    "title.csv": lambda t, p: p.write_text(
        "Trial 7, y by dose\n\n" + t.to_csv(index=False).replace("\n", "\n,,\n\n", 3), "utf-8"
    ),
    "book.xlsx": lambda t, p: t.to_excel(p, index=False, startrow=2, startcol=1),
    "columns.parquet": lambda t, p: t.to_parquet(p),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("formula", [FORMULA, "y ~ ."])
def test_files_as_people_save_them(name, formula, table, tmp_path, run):
    SAVED[name](table, tmp_path / name)
    assert run("fit", tmp_path / name, formula) == (0, f"{pt.Polr(formula, table).fit().summary()}\n", "")


def test_ambiguous_files_name_their_flag(table, tmp_path, run):
    path = tmp_path / "data.csv"
    table.to_csv(path, index=False, sep=";", float_format="%.3f", decimal=",", encoding="cp1252")
    assert "--encoding" in run("fit", path, FORMULA)[2]
    assert "--decimal" in run("fit", path, FORMULA, "--encoding", "cp1252")[2]
    assert (
        run("fit", path, FORMULA, "--encoding", "cp1252", "--decimal", ",")[1]
        == f"{pt.Polr(FORMULA, table).fit().summary()}\n"
    )
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        table.to_excel(book, sheet_name="old")
        table[:300].to_excel(book, sheet_name="new")
    assert "--sheet" in run("fit", tmp_path / "two.xlsx", FORMULA)[2]
    assert "300 used" in run("fit", tmp_path / "two.xlsx", FORMULA, "--sheet", "new")[1]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", None, "No such file"),
        ("a.csv", "", "no data"),
        ("a.csv", "y,x\n1,2\n1,2,5\n", "Line 3"),
        ("a.csv", 'y,x\n1,"2\n', "quote"),
        ("a.csv", "y,xx\n1,2\n", "Did you mean"),
        ("a.xlsx", "y,x", "workbook"),
        ("a.parquet", "y,x", "Parquet"),
    ],
)
def test_errors_are_one_message(name, content, words, tmp_path, run):
    if content is not None:
        (tmp_path / name).write_text(content)
    status, out, error = run("fit", tmp_path / name, "y ~ x")
    assert (status, out, error.count("\n")) == (1, "", 1) and words in error


def test_spellings_of_one_label(table, tmp_path, run):
    expected = f"{pt.Polr(FORMULA, table).fit().summary()}\n"
    table.loc[table.index[table["g"] == "bé, b"][0], "g"] = "be\u0301,\u00a0b"
    table.astype({"y": float}).to_csv(tmp_path / "data.csv", index=False)
    assert run("fit", tmp_path / "data.csv", FORMULA) == (0, expected, "")
    table.loc[[3, 4, 5], "g"] = "NONE"
    table.to_csv(tmp_path / "data.csv", index=False)
    assert "In line 5, g is 'NONE'" in run("fit", tmp_path / "data.csv", FORMULA)[2]


def test_save_and_predict_keep_labels_as_text(table, tmp_path, run):
    levels = ["=low()", "1", "mid, high", "top"]
    table = table.assign(y=np.array(levels)[table["y"]], g=table["g"].replace({"None": "01", "c": "1"}))
    table.to_csv(tmp_path / "data.csv", index=False)
    assert (
        run(
            "fit", tmp_path / "data.csv", FORMULA, "--levels", '=low(),1,"mid, high",top', "--save", tmp_path / "model"
        )[0]
        == 0
    )
    assert run("fit", tmp_path / "data.csv", FORMULA, "--save", tmp_path / "data.csv")[0] == 1
    (tmp_path / "new.csv").write_text("g;dose mg\n01;1,5\n1;\n")
    found = pd.read_csv(io.StringIO(run("predict", tmp_path / "model", tmp_path / "new.csv")[1]))
    assert list(found.columns) == ["'=low()", *levels[1:]]
    assert_allclose(
        found, pt.Polr(FORMULA, table, levels=levels).fit().predict({"g": ["01", "1"], "dose mg": [1.5, None]})
    )


def test_image_paths_are_relative_to_the_file(pictures, tmp_path, run):
    (tmp_path / "scans").mkdir()
    for row, pixels in enumerate(pictures["img"][:40]):
        Image.fromarray(pixels[:4, :4]).save(tmp_path / f"scans/{row}.png")
    pictures[:40].assign(img=[f"scans\\{row}.png" for row in range(40)]).to_csv(tmp_path / "data.csv")
    status, out, _ = run("fit", tmp_path / "data.csv", "y ~ cs(img)", "--seed", 0, "--save", tmp_path / "model")
    assert status == 0 and "CNN on 4 x 4 x 1 images" in out
    assert run("predict", tmp_path / "model", tmp_path / "data.csv", "--type", "class")[1].count("\n") == 41
