"""Subsample a table, tune, and test what each search hands back on 2,000 other rows."""

from functools import partial

from benchmarks import runner, tables
from benchmarks.small.task import skip_input_checks
from benchmarks.tuning.arms import ARMS
from benchmarks.tuning.report import report
from benchmarks.tuning.task import LEARNERS, StoredTask

BENCHMARK = runner.Benchmark("tuning", StoredTask, ARMS)


def main():
    parser = BENCHMARK.parser(__doc__, range(10, 16), ["report"])
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--figure", metavar="PATH", help="with --report: draw scores against fits")
    args = parser.parse_args()
    skip_input_checks()
    keys = runner.grid(seed=args.seeds, table=tables.named(args.tables), learner=args.learners)
    BENCHMARK.main(args, keys, partial(report, figure=args.figure))


if __name__ == "__main__":
    main()
