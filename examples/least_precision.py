"""Find as many positives as possible, while at least 80% of the alarms are right."""

import optuna
from scipy.stats import loguniform
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score
from sklearn.model_selection import FixedThresholdClassifier, train_test_split

from optuna_reshuffle import GPEISampler, ReshufflingObjective

optuna.logging.set_verbosity(optuna.logging.WARNING)

X, y = make_classification(12_000, weights=[0.7], class_sep=1.2, random_state=0)
X, X_test, y, y_test = train_test_split(X, y, train_size=2000, random_state=0)

model = FixedThresholdClassifier(LogisticRegression())
space = {
    "estimator__C": loguniform(0.03, 10),
    "threshold": optuna.distributions.FloatDistribution(0.1, 0.8),
}
objective = ReshufflingObjective(
    model, space, X, y, scoring="recall", constraints={"precision": 0.8}
)

study = optuna.create_study(direction="maximize", sampler=GPEISampler(seed=0))
study.optimize(objective, n_trials=30)

selection = objective.select(study)
print(selection)

predictions = objective.refit(selection).predict(X_test)
print(f"On new data: recall {recall_score(y_test, predictions):.3f}, ", end="")
print(f"precision {precision_score(y_test, predictions):.3f}")
