import os

import pytest

import pyontram as pt
from pyontram.r import bridge


@pytest.fixture(scope="session")
def r():
    """Skip without R, unless PYONTRAM_NEEDS_R is set, as by ``make validate``."""
    try:
        bridge.version("stats")
    except pt.PyontramError as error:
        if os.environ.get("PYONTRAM_NEEDS_R"):
            raise
        pytest.skip(f"needs R, and runs under `make validate`: {error}")
