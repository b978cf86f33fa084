"""Keep results as JSON lines, and print them as tables."""

import json
from pathlib import Path

RESULTS = Path(__file__).parent / "results"


def read(name):
    """Return the records of a file, without the half line that a killed run can leave."""
    path = RESULTS / f"{name}.jsonl"
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("}\n")]


def append(name, record):
    RESULTS.mkdir(exist_ok=True)
    with (RESULTS / f"{name}.jsonl").open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        # End a half line with a space, so that it is never mistaken for a record.
        start = "" if file.read(1) in (b"", b"\n") else " \n"
        file.write(f"{start}{json.dumps(record)}\n".encode())


def print_table(rows):
    """Print dicts with the same keys as a Markdown table."""
    if not (rows := list(rows)):
        return
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), end="\n\n")


def with_interval(values, form):
    """Format a pandas Series as its mean and the half-width of a 95% interval."""
    return f"{values.mean():{form}} ± {1.96 * values.sem():{form.lstrip('+')}}"
