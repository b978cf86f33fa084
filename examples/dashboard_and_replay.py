"""Store a study for optuna-dashboard, then replay one of its trials from the database."""

import optuna
from optuna.distributions import FloatDistribution
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from optuna_reshuffle import GPEISampler, ReshufflingObjective
from optuna_reshuffle.dashboard import publish

optuna.logging.set_verbosity(optuna.logging.WARNING)
STORAGE = "sqlite:///reshuffle_example.db"

X, y = load_breast_cancer(return_X_y=True)
space = {
    "svc__C": FloatDistribution(0.01, 1000, log=True),
    "svc__gamma": FloatDistribution(1e-4, 1, log=True),
}
objective = ReshufflingObjective(make_pipeline(StandardScaler(), SVC()), space, X, y, seed=0)

# A second run resumes the study and adds 20 more trials.
study = optuna.create_study(
    study_name="breast-cancer",
    storage=STORAGE,
    direction="maximize",
    sampler=GPEISampler(seed=0),
    load_if_exists=True,
)
study.optimize(objective, n_trials=20)
choice = objective.select(study)
publish(study, selection=choice, splits=objective)
print(choice)

trial = optuna.load_study(study_name="breast-cancer", storage=STORAGE).best_trial
[(train, validation)] = objective.splits(trial)
print(f"\nTrial {trial.number} has the split seed {trial.user_attrs['split_seed']}.")
print(f"It trained on {len(train)} rows and validated on {len(validation)}: {validation[:5]} ...")
print(f"Stored accuracy {trial.value:.4f}, replayed {objective(trial):.4f}.")
print(f"\nTo see the note and the figures, run: optuna-dashboard {STORAGE}")
