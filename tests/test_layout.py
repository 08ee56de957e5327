"""A module imports only from its own layer and those before it."""

import ast
import subprocess
import sys
from pathlib import Path

import pyontram

LAYERS = [
    "errors limits atomic migrations",
    "links likelihood response matrix partitions bases chain",
    "rows family distribution stepwise estimate moments formula",
    "classical inputs sieve",
    "partial posing",
    "neural",
    "fitted prediction findings choice",
    "inference archive",
    "report",
    "results",
    "model presets",
    "r cli sklearn demo",
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}


def test_imports_point_down():
    root, checked = Path(pyontram.__file__).parent, 0
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pyontram"):
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert RANK[name] <= RANK[path.relative_to(root).parts[0].removesuffix(".py")], (path, name)
                    checked += 1
    assert checked > 100


def test_heavy_packages_are_imported_only_when_used():
    code = (
        "import sys, pyontram.cli; assert 'torch' not in sys.modules and 'pandas' not in sys.modules\n"
        "import pyontram.presets\n"
        "assert not {'matplotlib', 'sklearn', 'dask', 'rpy2', 'transformers'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
