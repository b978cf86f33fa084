"""The same search on a Dask cluster."""

import joblib
from distributed import Client, LocalCluster
from scipy.stats import loguniform
from sklearn.datasets import load_digits
from sklearn.svm import SVC

from optuna_reshuffle import ReshufflingSearchCV

if __name__ == "__main__":
    X, y = load_digits(return_X_y=True)
    space = {"C": loguniform(0.1, 100), "gamma": loguniform(1e-5, 1e-2)}
    search = ReshufflingSearchCV(SVC(), space, n_trials=14, confirm_fits=10, n_jobs=2)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        search.fit(X, y)
    print(search.selection_)
