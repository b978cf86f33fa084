"""Results as JSON lines, so that an interrupted benchmark continues where it stopped."""

import hashlib
import json
import warnings
from pathlib import Path

import optuna
import sklearn
from threadpoolctl import threadpool_limits

import optuna_reshuffle

RESULTS = Path(__file__).parent / "results"


def code_version(*files):
    """Return a hash of the package and these files, so that results of other code never mix in."""
    package = sorted(Path(optuna_reshuffle.__file__).parent.rglob("*.py"))
    return hashlib.sha1(b"".join(p.read_bytes() for p in (*package, *files))).hexdigest()[:8]


def quieten():
    """Prepare a process for many small fits, each on one thread."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")  # extreme configurations do not converge
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    threadpool_limits(1)


def read(name):
    path = RESULTS / f"{name}.jsonl"
    if not path.exists():
        return []
    return [json.loads(line) for line in path.read_text().splitlines()]


def append(name, row):
    RESULTS.mkdir(exist_ok=True)
    with (RESULTS / f"{name}.jsonl").open("a") as file:
        file.write(json.dumps(row) + "\n")


def print_table(rows):
    """Print dicts with the same keys as a Markdown table."""
    rows = list(rows)
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), end="\n\n")


def with_interval(values, form):
    """Format a pandas Series as its mean and the half-width of a 95% interval."""
    return f"{values.mean():{form}} ± {1.96 * values.sem():{form.lstrip('+')}}"
