"""The documented format is the schema, so neither can change unseen."""

import ast
import json
import zipfile
from pathlib import Path

import pyontram as pt
from pyontram.io import schema

PAGE = Path(__file__).parents[2] / "docs" / "file-format.md"


def entries():
    """Yield each entry's heading, meaning and fields, as the page gives them."""
    for module in ("model", "bases", "encoding", "networks", "values"):
        tree = ast.parse(Path(schema.__file__).with_name(f"{module}.py").read_text(encoding="utf-8"))
        for entry in tree.body:
            if isinstance(entry, ast.ClassDef) and entry.name != "Entry":
                fields = [field for field in entry.body if isinstance(field, ast.AnnAssign)]
                lines = "\n".join(f"{field.target.id}: {ast.unparse(field.annotation)}" for field in fields)
                yield f"### {entry.name}\n\n{ast.get_docstring(entry).replace('``', '`')}\n\n```text\n{lines}\n```\n"


def test_the_page_lists_every_entry_as_the_schema_has_it():
    assert PAGE.read_text(encoding="utf-8").endswith("\n".join(entries()))


def test_a_file_names_no_class_and_is_plain_json(data, tmp_path):
    pt.Colr("value ~ x", data).fit().save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as file:
        text = file.read("model.json").decode()
    document = json.loads(text, parse_constant=int)  # int refuses NaN and Infinity, which are not JSON
    assert (document["format"], document["version"], document["fit"]["h"]["kind"]) == ("pyontram", 2, "smooth")
    assert not any(name in text for name in ("Fitted", "Smooth", "Encoder", "Estimate"))


if __name__ == "__main__":
    introduction = PAGE.read_text(encoding="utf-8").partition("### ")[0]
    PAGE.write_text(introduction + "\n".join(entries()), encoding="utf-8")
