"""The recipes in CONTRIBUTING.md work, when followed to the letter in a copy of the package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def add_lines(folder, diff):
    """Apply a diff that only adds lines, each hunk beside context that occurs once."""
    heading, body = diff.split("\n", 1)
    path = folder / heading.removeprefix("--- ")
    text = path.read_text(encoding="utf-8")
    for hunk in body.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        context = "".join(line[1:] for line in lines if line.startswith(" "))
        assert text.count(context) == 1, hunk
        text = text.replace(context, "".join(line[1:] for line in lines))
    path.write_text(text, encoding="utf-8")


def test_a_link_a_basis_and_an_input_are_added_as_described(tmp_path):
    shutil.copytree(ROOT / "pyontram", tmp_path / "pyontram")
    examples = []
    for language, code in BLOCK.findall(PAGE.partition("## Adding a kind")[2]):
        if language == "diff":
            add_lines(tmp_path, code)
        elif language == "sh":
            _, source, target = code.split()
            shutil.copy(ROOT / source, tmp_path / target)
        elif code.startswith("# pyontram/"):
            (tmp_path / code.split()[1]).write_text(code, encoding="utf-8")
        else:
            examples.append(code)
    assert len(examples) == 3
    command, environment = [sys.executable, "-c", "\n".join(examples)], os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_the_files_that_the_page_names_exist():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", PAGE)
    assert len(named) > 10
    assert [name for name in named if not ((ROOT / name).exists() or (ROOT / "pyontram" / name).exists())] == []
