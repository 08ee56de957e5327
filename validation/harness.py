"""What the validation scripts share: a resumable store of results, a meter, and Markdown tables."""

import json
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

RESULTS = Path("results")


class Store:
    """Results by key, a line of JSON each, so that a stopped run loses only the job in hand."""

    def __init__(self, name: str, folder: Path = RESULTS) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{name}.jsonl"

    def read(self) -> dict:
        lines = self.path.read_text(encoding="utf-8").splitlines(keepends=True) if self.path.exists() else []
        return dict(json.loads(line) for line in lines if line.endswith("]\n") and line.count("\t") == 1)

    def add(self, key: str, value) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n[{json.dumps(key)},\t{json.dumps(value)}]\n")


def peak_gb() -> float:
    """Return this process's peak resident memory, on Linux."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**20


def timed(function, *arguments, **options):
    """Return the function's result and the seconds that it took."""
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def workers(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


def in_own_process(function, *arguments):
    """Run a job in a fresh process, so that its peak memory is its own."""
    with workers(1) as pool:
        return pool.submit(function, *arguments).result()


def markdown(table: pd.DataFrame, digits: int = 3) -> str:
    def cell(value) -> str:
        return (
            ""
            if pd.isna(value)
            else f"{value:.{digits}f}"
            if isinstance(value, float)
            else str(value).replace("|", r"\|")
        )

    rows = [table.columns, ["---"] * table.shape[1], *table.astype(object).to_numpy()]
    return "\n".join("| " + " | ".join(map(cell, row)) + " |" for row in rows)
