"""Tune LightGBM for so many seconds on one thread, and test on the rows that were set aside."""

from benchmarks import runner, tables
from benchmarks.timed import tasks
from benchmarks.timed.arms import ARMS
from benchmarks.timed.report import report

BENCHMARK = runner.Benchmark("timed", tasks.load, ARMS)


def main():
    parser = BENCHMARK.parser(__doc__, [0, 1, 2], ["report", "flights_large"])
    parser.add_argument("--seconds", type=int, nargs="+", default=[10, 60])
    args = parser.parse_args()
    keys = runner.grid(seed=args.seeds, table=tables.named(args.tables), seconds=args.seconds)
    BENCHMARK.main(args, keys, report)


if __name__ == "__main__":
    main()
