import subprocess
import sys


def test_heavy_packages_are_imported_only_when_used():
    code = (
        "import sys, pyontram.cli; assert 'torch' not in sys.modules and 'pandas' not in sys.modules\n"
        "import pyontram.presets\n"
        "assert not {'matplotlib', 'sklearn', 'dask', 'rpy2', 'transformers'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
