"""Three fits to real data, each against a known answer: python -m validation.first_checks DATA_FOLDER."""

import argparse
import sys
from pathlib import Path

import pyontram as pt
from validation.cases import frame
from validation.experiments import faces
from validation.harness import peak_gb


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print(pt.Polr("quality ~ .", frame("winequality-red.csv", folder / "tabular")).fit().summary(), end="\n\n")

    shuttle = pt.Polr("Incident ~ Temperature", frame("challenger.csv", folder / "tabular")).fit()
    risk = shuttle.predict({"Temperature": [31]}).loc[0, 1]
    print(f"Challenger: P(incident at 31 F) = {risk:.4f}; published 0.9996\n")

    without, found = (faces("Polr", f"age_group ~ {term}C(gender)", folder, rows=3_000) for term in ("", "cs(img) + "))
    print(found["summary"], end="\n\n")
    print(
        f"Test NLL {found['nll']:.3f} ({without['nll']:.3f} without the image), "
        f"in {found['seconds']:.0f} s and {peak_gb():.1f} GB"
    )
    return int(round(risk, 4) != 0.9996 or found["nll"] > 1.35)


if __name__ == "__main__":
    sys.exit(main())
