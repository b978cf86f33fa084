"""Follow a search in optuna-dashboard, publish its result, and replay a stored trial."""

import optuna
from scipy.stats import loguniform
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from optuna_reshuffle import ReshufflingObjective, ReshufflingSearchCV
from optuna_reshuffle.dashboard import publish

STORAGE = "sqlite:///reshuffle_example.db"

X, y = load_breast_cancer(return_X_y=True)
model = make_pipeline(StandardScaler(), SVC())
space = {"svc__C": loguniform(0.01, 1000), "svc__gamma": loguniform(1e-4, 1)}
search = ReshufflingSearchCV(
    model,
    space,
    n_trials=20,
    baseline=True,
    storage=STORAGE,
    study_name="breast-cancer",
    callbacks=[publish],  # figures while it runs, and the result at the end
).fit(X, y)
publish(search, splits=(X, y), note=True)  # adds the splits and writes the note
print(search.study_.user_attrs["reshuffle_answer"])

# An objective with the search's settings replays any of its trials, in any later process.
objective = ReshufflingObjective(model, space, X, y, cv="rotating")  # the search's scheme
trial = optuna.load_study(study_name="breast-cancer", storage=STORAGE).best_trial
[(train, validation)] = objective.splits(trial)
print(f"\nTrial {trial.number} has the split seed {trial.user_attrs['split_seed']}.")
print(f"It trained on {len(train)} rows and validated on {len(validation)}: {validation[:5]} ...")
print(f"Stored accuracy {trial.value:.4f}, replayed {objective(trial):.4f}.")
print(f"\nTo see the note and the figures, run: optuna-dashboard {STORAGE}")
