"""Reproduce the findings of the ONTRAM paper: python -m validation.paper DATA_FOLDER.

Finished experiments are kept in results/ and not run again. Tables go to standard output, figures to results/.
"""

import argparse
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch

from validation.experiments import EXPERIMENTS
from validation.harness import RESULTS, Store, in_own_process, markdown, peak_gb

COLUMNS = ["nll", "nll_without_twins", "nll_lower", "nll_upper", "valid_nll", "rps", "accuracy", "qwk", "seconds", "gb"]


def run(name: str, folder: Path, threads: int | None) -> dict:
    if threads:
        torch.set_num_threads(threads)
    result = EXPERIMENTS[name](folder)
    return result | {"gb": peak_gb(), "threads": torch.get_num_threads()} if ":" in name else result


def report(results: dict) -> None:
    for group in ("wine", "faces", "reviews", "knees"):
        rows = {
            name.partition(": ")[2]: results[name]
            for name in EXPERIMENTS
            if name.startswith(f"{group}:") and name in results
        }
        if rows:
            table = pd.DataFrame(rows).T.reindex(columns=[*COLUMNS, "threads"]).dropna(axis=1, how="all")
            print(markdown(table.rename_axis(group).reset_index()), end="\n\n")
    if "impropriety" in results:
        print(markdown(pd.DataFrame(results["impropriety"]).T.rename_axis("trained on").reset_index()), end="\n\n")
    if "learning speed" in results:
        ax = plt.subplots(figsize=(6, 3.6), layout="constrained")[1]
        for name, losses in results["learning speed"].items():
            ax.plot(
                1 + np.arange(len(losses)),
                losses,
                "C0" if "CI" in name else "C1",
                linestyle="-" if "true" in name else "--",
                label=name,
            )
        ax.set(xlabel="epoch", ylabel="held-out NLL, red wines")
        ax.legend()
        plt.savefig(RESULTS / "learning-speed.png", dpi=100)
    if "simulated effects" in results:
        table, ax = (
            pd.DataFrame(results["simulated effects"]),
            plt.subplots(figsize=(6, 3.6), layout="constrained")[1],
        )
        print(markdown(table))
        ax.plot(table["truth"], "_", color="C1", markersize=22, label="truth")
        errors = [table["odds_ratio"] - table["lower"], table["upper"] - table["odds_ratio"]]
        ax.errorbar(table.index, table["odds_ratio"], errors, fmt=".", label="estimate, 95% interval")
        ax.set(yscale="log", xlabel="simulated predictor", ylabel="odds ratio", xticks=table.index)
        ax.set_yticks([1 / 3, 1 / 2, 1, 2, 3], ["1/3", "1/2", "1", "2", "3"])
        ax.minorticks_off()
        ax.legend()
        plt.savefig(RESULTS / "simulated-effects.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds tabular/, images/ and text/, as docs/validation.md lists")
    parser.add_argument("-k", default="", metavar="REGEX", help="run only the experiments whose name matches")
    parser.add_argument("--threads", type=int, help="torch threads for each fit")
    arguments, store = parser.parse_args(), Store("paper")
    for name in EXPERIMENTS:
        if re.search(arguments.k, name) and name not in store.read():
            store.add(name, in_own_process(run, name, arguments.folder, arguments.threads))
    report(store.read())


if __name__ == "__main__":
    main()
