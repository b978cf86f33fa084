"""Check the corrected score by nested CV, then see whether more rows would help the tuned model."""

from scipy.stats import loguniform
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate, learning_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from optuna_reshuffle import ReshufflingSearchCV

X, y = load_breast_cancer(return_X_y=True)
search = ReshufflingSearchCV(
    make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    {"logisticregression__C": loguniform(1e-3, 100)},
    n_trials=15,
    confirm_fits=15,
    scoring="neg_log_loss",
    random_state=0,
)

nested = cross_validate(search, X, y, cv=3)["test_score"]
search.fit(X, y)
print(f"Nested CV: {nested.mean():.3f}")
print(f"best_score_: {search.best_score_:.3f} +/- {search.selection_.std_error:.3f}")

sizes, train, test = learning_curve(
    search.best_estimator_, X, y, scoring="neg_log_loss", shuffle=True, random_state=0
)
for size, seen, unseen in zip(sizes, train.mean(axis=1), test.mean(axis=1), strict=True):
    print(f"{size:4} rows: training {seen:.3f}, validation {unseen:.3f}")
