"""`Table` reads a column as people type it like the clean one, or says why it cannot."""

import datetime
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from optuna_reshuffle import Table
from tests.table.quick import N, assert_same, frame, with_slips

RNG = np.random.default_rng(0)
DAYS = (pd.Timestamp("2021-01-01") + pd.to_timedelta(RNG.integers(900, size=N), "D")).tolist()
DAYS = [day.to_pydatetime() for day in DAYS]
TIMES = [day + datetime.timedelta(minutes=int(RNG.integers(1440))) for day in DAYS]
HOURS = [time.replace(minute=0) for time in TIMES]
MONTHS = [day.replace(day=1) for day in DAYS]
BIRTHS = [day.replace(year=int(RNG.integers(1940, 2005)), day=min(day.day, 28)) for day in DAYS]
PRICES = RNG.lognormal(7, 1, N).round(2).tolist()
WHOLE = RNG.integers(100, 1050, N).tolist()
SHARES = RNG.uniform(5, 30, N).round(1).tolist()
WAITS = [datetime.timedelta(minutes=int(m)) for m in RNG.integers(3000, size=N)]
TRUTHS = (RNG.random(N) < 0.5).tolist()
REGIONS = RNG.choice(["north", "south", "east"], N).tolist()


def european(text):
    return text.translate(str.maketrans(",.", ".,"))


def written(values, form):
    return [None if value is None else form.format(value) for value in values]


SPELLINGS = {
    "month's name": (DAYS, written(DAYS, "{:%d %b %Y}")),
    "long date": (DAYS, written(DAYS, "{:%A, %B %d, %Y}")),
    "US date": (with_slips(DAYS, None), with_slips(written(DAYS, "{:%m/%d/%Y}"), "unknown")),
    "day first": (with_slips(DAYS, None), with_slips(written(DAYS, "{:%d/%m/%Y}"), "?")),
    "short year": (DAYS, written(DAYS, "{:%d.%m.%y}")),
    "short year first": (DAYS, written(DAYS, "{:%y-%m-%d}")),
    "short year and name": (DAYS, written(DAYS, "{:%d-%b-%y}")),
    "short year of birth": (BIRTHS, written(BIRTHS, "{:%m/%d/%y}")),
    "date objects": (DAYS, [day.date() for day in DAYS]),
    "ISO time": (TIMES, written(TIMES, "{:%Y-%m-%dT%H:%M:%S.000Z}")),
    "twelve hours": (TIMES, written(TIMES, "{:%m/%d/%Y %I:%M %p}")),
    "compact time": (TIMES, written(TIMES, "{:%Y%m%dT%H%M%S}")),
    "time in the middle": (TIMES, written(TIMES, "{:%a %b %d %H:%M:%S %Y}")),
    "time first": (TIMES, written(TIMES, "{:%H:%M %d/%m/%Y}")),
    "SAS": (TIMES, written(TIMES, "{:%d%b%Y:%H:%M:%S}")),
    "Oracle": (TIMES, written(TIMES, "{:%d-%b-%y %I.%M.%S.000000 %p}")),
    "hour alone": (HOURS, written(HOURS, "{:%m/%d/%Y %I %p}")),
    "months": (MONTHS, written(MONTHS, "{:%b-%y}")),
    "area": (PRICES, written(PRICES, "{} m²")),
    "t and f": (TRUTHS, ["t" if truth else "f" for truth in TRUTHS]),
    "thousands": (WHOLE, written(WHOLE, "{:,}")),
    "thousands with a dot": (WHOLE, [european(text) for text in written(WHOLE, "{:,}")]),
    "decimal comma": (SHARES, [european(str(share)) for share in SHARES]),
    "percent": (SHARES, written(SHARES, "{}%")),
    "euros": (PRICES, [european(text) for text in written(PRICES, "{:,.2f}\xa0€")]),
    "dollars": (PRICES, written(PRICES, "${:,.2f}")),
    "debts": ([-price for price in PRICES], written(PRICES, "({:,.2f})")),
    "Swiss": (PRICES, [text.replace(",", "'") for text in written(PRICES, "CHF {:,.2f}")]),
    "unit": (SHARES, written(SHARES, " {} kg")),
    "stray word": (with_slips(PRICES, None), with_slips(written(PRICES, "{}"), "see below")),
    "true and false": (TRUTHS, [str(truth).upper() for truth in TRUTHS]),
    "yes and no": (TRUTHS, ["Yes" if truth else "no" for truth in TRUTHS]),
    "durations": (WAITS, [str(wait) for wait in WAITS]),
    "levels": (REGIONS, [[r, r.title(), f" {r} "][i % 3] for i, r in enumerate(REGIONS)]),
    "blank level": (with_slips(REGIONS, None, 9), with_slips(REGIONS, "N/A", 9)),
}


@pytest.fixture(params=["pandas", "polars"])
def column(request):
    return lambda values: frame(request.param, x=values)


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_typed_column_gives_the_matrix_of_the_clean_one(column, name):
    clean, typed = map(column, SPELLINGS[name])
    expected, table = Table().fit_transform(clean), Table()
    assert_same(table.fit_transform(typed), expected)
    table = pickle.loads(pickle.dumps(table))
    assert_same(table.transform(typed), expected)
    assert_same(table.transform(clean), expected)
    assert_same(table.transform(typed[:1]), expected[:1])
    assert_same(clone(table).fit(typed).transform(typed), expected)


def test_features_are_named_and_have_the_values_of_pandas():
    X = pd.DataFrame({"price": PRICES, "id": written(range(N), "c{}"), "at": TIMES, "r": REGIONS})
    table = Table().set_output(transform="pandas")
    found = table.fit_transform(X)
    assert list(found.columns) == list(table.get_feature_names_out())
    assert_same(found["price"], X["price"])
    assert_same(found["r"], pd.Categorical(REGIONS).codes)
    for part in "year", "month", "day", "hour", "day_of_year":
        assert_same(found[f"at_{part}"], getattr(X["at"].dt, part))
    assert table.columns_.kind == ["number", "unused", "date and time", "category"]
    assert table.columns_.note[1] == "It was not used: its values look like identifiers."


def test_an_order_that_no_date_shows_is_noted_and_then_insisted_on(column):
    days = [day.replace(day=day.day % 12 + 1) for day in DAYS]
    table = Table().fit(column(written(days, "{:%d.%m.%Y}")))
    assert "read with the day first" in table.columns_.note[0]
    with pytest.raises(ValueError, match="'x' holds .*2021.* could only guess"):
        table.transform(column(sorted(days)))


@pytest.mark.parametrize("form", ["{:%d/%m/%y}", "{:%m/%d/%y}", "{:%d.%m.%y}"])
def test_months_with_short_years_keep_their_years(column, form):
    table = Table()
    assert_same(
        table.fit_transform(column(written(MONTHS, form))), Table().fit_transform(column(MONTHS))
    )
    assert "none shows their order" in table.columns_.note[0]


def test_a_unit_on_only_some_cells_is_not_dropped(column):
    for codes in ["01", "01A", "02A"], ["f"] * 99 + ["m"], [10**17, 10**17 + 1]:
        assert Table().fit(column(codes * 9)).columns_.format == [f"{len(set(codes))} levels"]
    mixed = [f"{price / 1000}k" if price > 1000 else str(price) for price in PRICES]
    assert "several units" in Table().fit(pd.DataFrame({"x": mixed, "a": WHOLE})).columns_.note[0]


def test_lettered_codes_are_categories_and_lost_cells_are_counted(column):
    codes = RNG.choice([*written(range(1, 31), "{:02d}"), "2A", "2B"], N)
    assert not np.isnan((table := Table()).fit_transform(column(codes))).any()
    assert table.columns_.format == ["32 levels"]
    numbers = with_slips(written(PRICES, "{}"), "refused", 10)
    assert "30 of 300 cells, such as 'refused'" in table.fit(column(numbers)).columns_.note[0]
    assert "1 of 300 cells" in table.fit(column(with_slips(PRICES, np.inf))).columns_.note[0]


@pytest.mark.parametrize(
    "values",
    [
        900_000_000 + np.arange(20),
        1.7e9 + np.arange(0, 100, 0.5),
        np.add.outer([10**8, 5 * 10**8, 9 * 10**8], np.arange(10)).ravel(),
        1e-50 * np.arange(20),
        1e50 * np.arange(20),
    ],
)
def test_single_precision_keeps_values_apart(column, values):
    assert (np.diff(Table().fit_transform(column(values.tolist())).ravel()) > 1e-4).all()


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["$5", "7 €", "$9"], r"'\$'.*'7 €'"),
        (["1,5", "2.25", "1,234"], "'1,234' can be read in two ways"),
        (["5%", "7%", "0.06"], "'0.06', which could stand for 0.06 or 6"),
        (["30/01/2021", "25/01/2021", "01/29/2021", "01/30/2021"] * 9, "in one order"),
        (["2021-01-30 10:00+09:00", "2021-01-30 11:00"], "with and without a time zone"),
    ],
)
def test_a_column_that_contradicts_itself_is_refused(column, values, words):
    with pytest.raises(ValueError, match=f"'x'.*{words}"):
        Table().fit(column(values))


DAY_FIRST, APRIL = written(DAYS, "{:%d/%m/%Y}"), datetime.datetime(2021, 4, 3)
TOKYO = pd.DatetimeIndex(TIMES, tz="Asia/Tokyo").to_pydatetime().tolist()


@pytest.mark.parametrize(
    ("fitted", "new", "clean"),
    [
        (SHARES, ["13.99%", "16,6"], [13.99, 16.6]),
        (WHOLE, ["1,999", "$700"], [1999, 700]),
        (REGIONS, ["North", " north"], ["north"] * 2),
        (DAY_FIRST, ["03.04.2021", "2021-04-03", "3 April 2021", "3-4-21"], ["03/04/2021"] * 4),
        (DAY_FIRST, [APRIL], ["03/04/2021"]),
        (DAYS, ["03/04/2021", "30/04/2021"], [APRIL, APRIL.replace(day=30)]),
        (DAYS, [20210403], [APRIL]),
        (["01", "02", "A1"] * 9, [1, 2], ["01", "02"]),
        (["01", "02", "A1"] * 9, [1.0, None], ["01", None]),
        (TOKYO, [str(time.astimezone(datetime.UTC)) for time in TOKYO], TOKYO),
    ],
)
def test_new_rows_may_be_written_in_another_way(column, fitted, new, clean):
    table = Table().fit(column(fitted))
    assert_same(table.transform(column(new)), table.transform(column(clean)))


@pytest.mark.parametrize(
    ("fitted", "new", "shown"),
    [
        ([share / 100 for share in SHARES], "13.99%", "13.99%"),
        (written(SHARES, "{}%"), 0.166, "0.166"),
        ([*PRICES, 1.5], "1,999", "1,999"),
        (WHOLE, "1.999", "1.999"),
        (written(PRICES, "${}"), "12 €", "12 €"),
        (PRICES, "12 thousand", "12 thousand"),
        (DAYS, "03/04/2021", "03/04/2021"),
        (DAYS, 44289, "44289"),
        (DAY_FIRST, "04/30/2021", "04/30/2021"),
        (TOKYO, APRIL, "2021-04-03"),
        (TIMES, "2021-04-03 10:00+09:00", "2021-04-03"),
        (WAITS, 90, "90"),
        (["5:30", "4:10"], "0:05:30", "0:05:30"),
        ([european(str(share)) for share in SHARES], "13.125", "13.125"),
        ([share / 40 for share in SHARES], "0.5%", "0.5%"),
        (DAYS, "15/01/21", "15/01/21"),
        (TIMES, "2021-04-03 10:00 PST", "PST"),
    ],
)
def test_new_rows_that_could_be_read_in_two_ways_are_refused(column, fitted, new, shown):
    with pytest.raises(ValueError, match=f"'x'.*{shown}"):
        Table().fit(column(fitted)).transform(column([new]))


def test_far_more_unknown_cells_than_in_fit_are_never_silent(column):
    levels, numbers = Table().fit(column(REGIONS)), Table().fit(column(PRICES))
    for few in with_slips(REGIONS, "west", 40), ["west"]:
        assert np.isnan(levels.transform(column(few))).any()
    with pytest.warns(UserWarning, match="'x' has a level .* 30 of 300 cells, such as 'west'"):
        levels.transform(column(with_slips(REGIONS, "west", 10)))
    with pytest.warns(UserWarning, match="'x' has no number in 1 of 300 cells, such as 'twelve'"):
        numbers.transform(column(with_slips(written(PRICES, "{}"), "twelve")))


NUMBER_FORMS = "{}", "{:,}", "{:,.3f}", "{:.3f} €", "${:,.3f}", "{:.9e}", "{:+} %", " {:.4f} "
DATE_FORMS = "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%b %d, %Y", "%Y%m%d", "%d-%b-%y"


@settings(max_examples=300)
@given(st.data())
def test_any_respelling_of_new_rows_is_read_as_the_clean_ones_or_refused(data):
    clean = [PRICES, WHOLE, SHARES, DAYS, BIRTHS][data.draw(st.integers(0, 4))]

    def respelt(values):
        if isinstance(values[0], datetime.datetime):
            return written(values, "{:" + data.draw(st.sampled_from(DATE_FORMS)) + "}")
        texts = written(values, data.draw(st.sampled_from(NUMBER_FORMS)))
        return [european(text) for text in texts] if data.draw(st.booleans()) else texts

    rows = data.draw(st.lists(st.integers(0, N - 1), min_size=1, max_size=30))
    table = Table().fit(pd.DataFrame({"x": clean}))
    expected = table.transform(pd.DataFrame({"x": [clean[row] for row in rows]}))
    try:
        with warnings.catch_warnings(action="error"):
            found = table.transform(pd.DataFrame({"x": respelt([clean[row] for row in rows])}))
    except ValueError as error:
        assert "The column 'x'" in str(error)  # noqa: PT017 (either outcome is right)
    else:
        assert_same(found, expected)


@parametrize_with_checks([Table()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
