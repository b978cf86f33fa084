"""Run the paper's protocol. Stop at any time; the same command goes on from there."""

import argparse
import time
from functools import partial
from pathlib import Path

from benchmarks import store
from benchmarks.paper import design, ours, searches
from benchmarks.paper.task import Task
from benchmarks.tuning import tables

RANDOM = {"partitions": searches.partitions, "repeats": searches.repeats}
# The others run only on tasks whose partitions are stored, since they are paired with those.
OURS = {"ours": ours.winner_and_ensemble, "diagnosis": ours.diagnoses}
GROUPS = RANDOM | OURS | {name: partial(searches.peer, name) for name in design.PEERS}


def results_name(full):
    return "paper-full" if full else "paper-lean"


def key(row):
    return tuple(row[name] for name in (*design.Block._fields, "table"))


def run(block, table, source, full, reference):
    start, n_trials, seed = time.process_time(), block.trials(full), block.seed_for(table)
    sample = tables.subsample(source, block.n, seed, design.TEST_ROWS)
    if sample.n_classes != 2:
        raise SystemExit(f"{table} must have two classes.")
    task = Task(sample, block.learner, block.space(full), seed)
    options = {}
    if block.group == "diagnosis":
        options["searches"] = reference["arms"]
    elif block.group == "HEBO" and not full:
        options["batch"] = design.HEBO_BATCH
    arms = GROUPS[block.group](task, n_trials, **options)
    cost = {"trials": n_trials, "fits": len(task.fitted), "cpu": time.process_time() - start}
    return block._asdict() | {"table": table} | cost | {"arms": arms}


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", required=True, help="a folder of CSV files whose label column is 'target'")
    add("--tables", nargs="+", default=design.TABLES)
    add("--groups", nargs="+", choices=GROUPS, default=list(RANDOM), help="of arms")
    add("--learners", nargs="+", choices=design.LEAN, default=list(design.LEAN))
    add("--sizes", nargs="+", type=int, choices=design.SIZES, default=design.SIZES)
    add("--seeds", type=int, help="how many, if not the lean design's; the paper has 10")
    add("--full", action="store_true", help="the paper's numbers of trials and whole spaces")
    add("--shard", nargs=2, type=int, default=(0, 1), metavar=("I", "OF"), help="I counts from 0")
    args = parser.parse_args()
    sources = tables.find(args.data, [])
    if missing := set(args.tables) - sources.keys():
        parser.error(f"{args.data} lacks the tables {sorted(missing)}")
    if not 0 <= args.shard[0] < args.shard[1]:
        parser.error("--shard I OF needs 0 <= I < OF")
    return args, sources


def main():
    args, sources = parse()
    store.quieten()
    name, version = results_name(args.full), store.code_version(Path(ours.__file__))
    blocks = design.blocks(args.groups, args.learners, args.sizes, args.seeds)
    done = {key(row): row for row in store.read(name) if row.get("version", version) == version}
    for block, table in design.jobs(blocks, args.tables, *args.shard):
        reference = done.get((*block._replace(group="partitions"), table))
        if (*block, table) in done or not (reference or block.group in RANDOM):
            continue
        row = run(block, table, sources[table], args.full, reference)
        if block.group in OURS:
            row["version"] = version
        store.append(name, row)
        done[key(row)] = row
        print(*key(row), f"{row['cpu']:.0f} s", flush=True)


if __name__ == "__main__":
    main()
