"""A stored search resumes only as itself, and never gives its database's password away."""

import inspect
import pickle
import shutil

import pytest
from optuna.storages import RDBStorage
from sklearn.base import clone
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

from optuna_reshuffle import ReshufflingSearchCV
from optuna_reshuffle._search.settings import SearchSettings
from tests.helpers import X_SPACE, Bowl, luck
from tests.released import stored_v0_2_0 as released
from tests.workers.conftest import postgres, server  # noqa: F401

X, Y = make_regression(600, 40, noise=10, random_state=0)
SECRET = "s3cr3t"


def search(storage, **options):
    small = {"n_trials": 3, "confirm_fits": 0, "storage": storage}
    return ReshufflingSearchCV(Ridge(), {"alpha": [0.1, 1.0, 10.0]}, **small | options)


def test_another_subsample_is_another_study(sqlite):
    small = search(sqlite, subsample=30).fit(X, Y)
    whole = search(sqlite).fit(X, Y)
    assert whole.best_score_ == search(None, random_state=0).fit(X, Y).best_score_ > 0.95
    assert whole.study_.study_name != small.study_.study_name
    for first in small, whole:
        assert clone(first).fit(X, Y).study_.study_name == first.study_.study_name


def test_a_named_study_refuses_another_subsample(sqlite):
    search(sqlite, subsample=30, study_name="s").fit(X, Y)
    with pytest.raises(ValueError, match="trained on 5% of a fold's rows"):
        search(sqlite, study_name="s").fit(X, Y)


def test_a_subsampled_study_of_the_last_release_is_told_apart(tmp_path):
    storage = shutil.copy(released.FOLDER / "searches.journal", tmp_path)
    found = released.search("unnamed subsample", storage).study_
    other = released.search("unnamed subsample", storage, subsample=None).study_
    assert other.study_name == f"{found.study_name}-2"


def test_an_argument_that_nobody_thought_of_tells_studies_apart():
    parameters = inspect.signature(ReshufflingSearchCV).parameters.items()
    arguments = {name: p.default for name, p in parameters} | {"space": X_SPACE}
    assert SearchSettings(arguments).further() == {}
    assert SearchSettings(arguments | {"novelty": 3}).further() == {"novelty": 3}


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://me:{SECRET}@127.0.0.1/db",
        f"postgresql://me:a@{SECRET}/:b@127.0.0.1/db",
        f"postgresql://me@corp:{SECRET}@127.0.0.1/db?sslpassword={SECRET}",
        f"postgresql://me@127.0.0.1/db?password={SECRET}&sslmode=require",
    ],
)
def test_no_view_shows_the_password(url):
    unfitted = search(url)
    for shown in unfitted, clone(unfitted), make_pipeline(unfitted):
        assert SECRET not in repr(shown) + estimator_html_repr(shown) + repr(shown.get_params())
    assert clone(unfitted).storage == pickle.loads(pickle.dumps(unfitted)).storage == url
    with pytest.raises(ValueError, match="alpah") as raised:
        make_pipeline(unfitted).set_params(reshufflingsearchcv__estimator__alpah=1)
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize("start", ["postgresql:/", "postgresql//", "postgresq://", "://"])
def test_a_mistyped_url_is_refused_without_its_password(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Exception, match="URL|postgresq") as raised:
        search(f"{start}me:{SECRET}@127.0.0.1/db").fit(X, Y)
    assert SECRET not in str(raised.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("wrap", [str, RDBStorage])
def test_a_fitted_pickle_lacks_the_password_and_clones_still_connect(postgres, wrap):  # noqa: F811
    url = postgres.replace("tester@", f"tester:{SECRET}@")
    fitted = ReshufflingSearchCV(Bowl(), X_SPACE, n_trials=2, confirm_fits=0, storage=wrap(url))
    pickled = pickle.dumps(fitted.fit(*luck()))
    assert SECRET.encode() not in pickled
    assert pickle.loads(pickled).predict(X[:1, :1]) == fitted.predict(X[:1, :1])
    assert len(cross_val_score(fitted, *luck(), cv=2, n_jobs=2, error_score="raise")) == 2
    assert len(RDBStorage(postgres).get_all_studies()) == 3
