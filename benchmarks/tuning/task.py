"""A task whose fits are kept on disk, so that a new version of the package seldom repeats one."""

import hashlib
import io
import sqlite3

import numpy as np

from benchmarks import store
from benchmarks.small import learners
from benchmarks.small.sample import subsample
from benchmarks.small.task import Task
from benchmarks.spaces import Space

ROWS = 500
LEARNERS = {"lightgbm": learners.lightgbm, "svm": learners.svm, "mixed": learners.mixed}


class StoredTask(Task):
    def __init__(self, folder, table, learner, seed):
        self.arguments = folder, table, learner, seed
        # Each learner has subsamples of its own, so that their luck is independent.
        seed += 100 * list(LEARNERS).index(learner)
        sample, space = subsample(folder, table, ROWS, seed), Space.of(learners.SPACES[learner])
        super().__init__(sample, learner, LEARNERS[learner], space, seed)
        (fits := store.RESULTS / "fits").mkdir(parents=True, exist_ok=True)
        self.disk = sqlite3.connect(fits / f"{table}-{learner}-{seed}.db", isolation_level=None)
        self.disk.execute("pragma synchronous = off")
        self.disk.execute("pragma journal_mode = memory")
        self.disk.execute("create table if not exists fit (key primary key, out)")

    def __reduce__(self):
        return StoredTask, self.arguments

    def cached_fit(self, sample, params, train, rounds=None):
        """None of these learners stops early, so there are no rounds to keep."""
        key = hashlib.sha1(repr(sorted(params.items())).encode() + train.tobytes()).hexdigest()
        row = self.disk.execute("select * from fit where key = ?", [key]).fetchone()
        if row is None:
            buffer = io.BytesIO()
            np.save(buffer, self.learn(self.sample, params, train, None)[0].astype(np.float32))
            row = (key, buffer.getvalue())
            self.disk.execute("insert or ignore into fit values (?, ?)", row)
        return np.load(io.BytesIO(row[1])).astype(float), None
