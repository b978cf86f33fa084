"""Run the paper's protocol."""

import time
from functools import partial

from benchmarks import runner, tables
from benchmarks.paper import design, ours, searches
from benchmarks.paper.report import report
from benchmarks.runner import Arm
from benchmarks.small.task import skip_input_checks


def with_cost(search, task, *needed):
    """Yield one row, which holds what the function found and what that cost."""
    start, found = time.process_time(), search(task, *needed)
    yield {"found": found, "fits": len(task.fitted), "cpu": time.process_time() - start}


ARMS = {
    "partitions": Arm(partial(with_cost, searches.partitions)),
    "CV": Arm(partial(with_cost, searches.fixed_cv)),
    "repeats": Arm(partial(with_cost, searches.repeats)),
    "HEBO": Arm(partial(with_cost, partial(searches.peer, "HEBO", batch=design.HEBO_BATCH))),
    "SMAC3": Arm(partial(with_cost, partial(searches.peer, "SMAC3"))),
    "ours": Arm(partial(with_cost, ours.winner_and_ensemble), ours=True),
    "diagnosis": Arm(partial(with_cost, ours.diagnoses), ours=True, needs=("partitions",)),
}
BENCHMARK = runner.Benchmark("paper", design.load, ARMS)


def main():
    parser = BENCHMARK.parser(__doc__, range(4), design.TABLES)
    add = parser.add_argument
    add("--learners", nargs="+", choices=design.EFFORT, default=list(design.EFFORT))
    add("--sizes", nargs="+", type=int, choices=design.SIZES, default=design.SIZES)
    args = parser.parse_args()
    skip_input_checks()
    names = tables.named(args.tables)
    keys = runner.grid(seed=args.seeds, n=args.sizes, learner=args.learners, table=names)
    BENCHMARK.main(args, filter(design.includes, keys), report)


if __name__ == "__main__":
    main()
