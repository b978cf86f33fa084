"""A real tuning task, imitated by a forest on its anchors. Higher scores are better.

A forest is the kind of model that SMAC3 uses, so no Gaussian process is favoured. A run meets five
of the possible folds in turn, as if they were the five folds of one table of 500 rows.
"""

import zlib
from functools import cache

import numpy as np
from scipy.stats import rankdata

from benchmarks import store
from benchmarks.samplers.functions import Function
from benchmarks.samplers.wide import SPACES
from optuna_reshuffle._space.encoding import Encoding

TREES, LEAF = 60, 3
N_SPLITS = 5


class StandIn(Function):
    def __init__(self, table, space, metric):
        super().__init__(None, SPACES[space][1], np.nan, SPACES[space][2])
        self.name, self.encoding = f"{table}-{space}-{metric}", Encoding(self.space)
        self.identity = zlib.crc32(self.name.encode())
        # Stored, so that environments with other versions of scikit-learn meet the same forest.
        path = store.RESULTS / f"standin-{self.name}.npz"
        if not path.exists():
            [anchors] = store.read(f"anchors-{table}-{space}")
            np.savez(path, **self._grow(anchors["params"], np.array(anchors["scores"][metric])))
        self.__dict__.update(np.load(path))
        self.best, self.typical = np.quantile(self.scores_at(self._anywhere(4000))[:, 0], [1, 0.5])

    def scores_at(self, all_params):
        """Return each configuration's true score, then its mean score on each possible fold."""
        leaves = self._leaves(self._features(all_params))
        return sum(self.means[column] for column in leaves.T) / TREES

    def regrets(self, all_params):
        """0 at the best of 4,000 random configurations, and 1 at their median."""
        truths = self.scores_at(all_params)[:, 0].astype(float)
        return (self.best - truths) / (self.best - self.typical)

    def limits(self, seeds):
        """Return the noise of a good configuration's score, and the regret without any noise.

        Both are in units of regret. The second comes from the five folds not being the population.
        """
        scores, unit = self.scores_at(self._anywhere(1000)), self.best - self.typical
        picks = [scores[scores[:, self.folds(seed)].mean(axis=1).argmax(), 0] for seed in seeds]
        good = self.residuals[self.truths > np.median(self.truths), 1:]
        return np.median(good.std(axis=1)) / unit, (self.best - np.mean(picks)) / unit

    def folds(self, seed):
        rng = np.random.default_rng([self.identity, seed])
        return 1 + rng.permutation(self.means.shape[1] - 1)[:N_SPLITS]

    def observe(self, params, seed, number):
        """Return a trial's score, and the standard error that halves of its fold would show."""
        rng = np.random.default_rng([self.identity, seed, number + 1])
        fold, [leaves] = self.folds(seed)[number % N_SPLITS], self._leaves(self._features([params]))
        # The noise is what the forest fails to explain in a real fit close by.
        tree = rng.integers(TREES)
        neighbour = rng.choice(np.flatnonzero(self.homes[:, tree] == leaves[tree]))
        scores = self.means[leaves].mean(axis=0) + rng.choice([-1, 1]) * self.residuals[neighbour]
        return float(scores[fold]), float(scores[1:].std() * abs(rng.standard_normal()))

    def _anywhere(self, count):
        points = np.random.default_rng(0).random((count, len(self.space)))
        columns = [
            [axis.distribution.choices[int(k)] for k in values] if axis.n_choices else values
            for axis, unit in zip(self.encoding.axes, points.T, strict=True)
            for values in [axis.from_unit(unit)]
        ]
        rows = (dict(zip(self.space, row, strict=True)) for row in zip(*columns, strict=True))
        return [{k: v for k, v in row.items() if self.active(k, row)} for row in rows]

    def _features(self, all_params):
        points = self.encoding.points(all_params)
        inactive = np.isnan(points)[:, self.encoding.owner]
        return np.where(inactive, np.nan, self.encoding.features(points))

    def _leaves(self, x):
        """scikit-learn's `apply`, without its overhead per tree."""
        nodes, rows = np.tile(self.roots, (len(x), 1)), np.arange(len(x))[:, None]
        while (self.left[nodes] != nodes).any():
            values = x[rows, self.feature[nodes]]
            left = np.where(np.isnan(values), self.nan_left[nodes], values <= self.threshold[nodes])
            nodes = np.where(left, self.left[nodes], self.right[nodes])
        return nodes

    def _grow(self, all_params, scores):
        from sklearn.ensemble import ExtraTreesRegressor

        x = self._features(all_params)
        # Split by rank, or all the trees' detail would go to the diverged models.
        forest = ExtraTreesRegressor(TREES, min_samples_leaf=LEAF, random_state=0)
        trees = [member.tree_ for member in forest.fit(x, rankdata(scores[:, 0]))]
        roots = np.cumsum([0] + [tree.node_count for tree in trees])
        homes = forest.apply(x) + roots[:-1]
        sums, counts = np.zeros((roots[-1], scores.shape[1])), np.bincount(homes.ravel())[:, None]
        np.add.at(sums, homes, scores[:, None])
        left_out = ((sums[homes] - scores[:, None]) / (counts[homes] - 1)).mean(axis=1)

        def children(side):  # a leaf is its own child
            own = np.hstack([getattr(tree, side) for tree in trees])
            return np.where(
                own < 0, np.arange(len(own)), own + np.repeat(roots[:-1], np.diff(roots))
            )

        return {
            "roots": roots[:-1],
            "left": children("children_left"),
            "right": children("children_right"),
            "feature": np.hstack([tree.feature for tree in trees]),
            "threshold": np.hstack([tree.threshold for tree in trees]),
            "nan_left": np.hstack([tree.missing_go_to_left for tree in trees]).astype(bool),
            "means": (sums / np.maximum(counts, 1)).astype(np.float32),
            "homes": homes,
            "truths": scores[:, 0],
            "residuals": scores - left_out,
        }


@cache
def standin(name):
    return StandIn(*name.split("-"))


def names(tables):
    """Return the tasks for which these tables have anchors."""
    return [
        f"{table}-{space}-{metric}"
        for table in tables
        for space in SPACES
        for anchors in store.read(f"anchors-{table}-{space}")
        for metric in anchors["scores"]
    ]
