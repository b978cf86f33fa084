"""Subsample a table, tune, and test what each search hands back on 2,000 other rows."""

import argparse
import itertools
from pathlib import Path

from benchmarks import store
from benchmarks.tuning import tables
from benchmarks.tuning.arms import ARMS
from benchmarks.tuning.baselines import pool_scores
from benchmarks.tuning.cell import POOLS, Cell
from benchmarks.tuning.learners import LEARNERS

KEY = ("table", "learner", "n", "seed")
NOT_ARMS = ("cost", "figure", "pruning", "regret", "report")
GROUPS = list(dict.fromkeys(group for _, group in ARMS))


def results_name():
    here = Path(__file__).parent
    arms = (path for path in here.glob("*.py") if path.stem not in NOT_ARMS)
    return f"tuning-{store.code_version(*sorted(arms))}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a folder of CSV files whose label column is 'target'")
    parser.add_argument("--openml", type=int, nargs="+", default=[], help="OpenML data set ids")
    parser.add_argument("--tables", nargs="+", help="only these, or a half: develop or report")
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS)[:3])
    parser.add_argument("--skip", nargs="+", default=[], metavar="TABLE:LEARNER")
    parser.add_argument("--n", type=int, default=500)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10, 20))
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS, help="of arms")
    args = parser.parse_args()
    sources = tables.find(args.data, args.openml)
    names = tables.named(args.tables or sources)
    if not sources or set(names) - sources.keys():
        parser.error(f"give --data or --openml, and --tables among those found: {list(sources)}")

    store.quieten()
    name = results_name()
    print(name, flush=True)
    pooled = {tuple(row[k] for k in KEY) for row in store.read(POOLS)}
    done = {tuple(row[k] for k in (*KEY, "metric", "search", "group")) for row in store.read(name)}
    for seed, table, learner in itertools.product(args.seeds, names, args.learners):
        if f"{table}:{learner}" in args.skip:
            continue
        # Each learner has subsamples of its own, so that their luck is independent.
        key = (table, learner, args.n, seed + 100 * list(LEARNERS).index(learner))
        cell = Cell(table, sources[table], *key[1:])
        where = dict(zip(KEY, key, strict=True))
        if "long" in args.groups and key not in pooled:
            store.append(POOLS, where | {"scores": pool_scores(cell)})
        for metric, (search, group) in itertools.product(cell.metrics, ARMS):
            if group in args.groups and (*key, metric, search, group) not in done:
                cell.reset()
                results = list(ARMS[search, group](cell, metric))
                arm = {"metric": metric, "search": search, "group": group}
                store.append(name, where | arm | {"results": results})
        print(*key, flush=True)


if __name__ == "__main__":
    main()
