#!/usr/bin/env bash
# Install a fresh wheel, and the last commit by its git URL, and run each from outside the checkout.
# Dependencies are borrowed from the development environment.
set -euo pipefail
root=$PWD
python=$root/.venv/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$python" -m build --wheel --outdir "$scratch" . >/dev/null
cd "$scratch"
for source in "$scratch"/*.whl "git+file://$root"; do
  rm -rf site
  "$python" -m pip install --quiet --no-deps --target site "$source"
  PYTHONPATH=site "$python" -c "
import importlib.resources, pyontram
assert pyontram.__file__.startswith('$scratch'), pyontram.__file__
assert importlib.resources.files('pyontram.r').joinpath('refit.R').is_file()"
  PYTHONPATH=site site/bin/pyontram fit "$root/tests/reference/hard/plain.csv" "y ~ dose + site" | grep "^dose"
done
