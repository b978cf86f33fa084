"""From a raw table with strings to a model, a score that can be believed, and intervals."""

import plotly.data
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import train_test_split

from optuna_reshuffle import ReshufflingRegressor

bills = plotly.data.tips()  # 244 real restaurant bills (Bryant and Smith, 1995)
X, X_test, y, y_test = train_test_split(bills.drop(columns="tip"), bills["tip"], random_state=0)

model = ReshufflingRegressor(time_budget=8, random_state=0).fit(X, y)
print(model)

print(f"Test score: {-mean_squared_error(y_test, model.predict(X_test)):.3f}")
low, high = model.ensemble_.predict_interval(X_test, coverage=0.9).T
print(f"The 90% intervals hold {((low <= y_test) & (y_test <= high)).mean():.0%} of the test tips.")
