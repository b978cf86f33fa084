"""Write a table's model as one ONNX file, and answer from that file alone.

With the file's path as its argument, this script only serves. It then needs nothing but
onnxruntime and NumPy.
"""

import sys

import numpy as np
import onnxruntime


def export(path):
    import plotly.data

    from optuna_reshuffle import ReshufflingRegressor

    bills = plotly.data.tips()
    model = ReshufflingRegressor(time_budget=None, n_trials=6, random_state=0)
    model.fit(bills.drop(columns="tip"), bills["tip"]).to_onnx(path)
    return path


def answer(session, records):
    """A missing string is "", and a missing number is NaN. Dates are seconds since 1970."""
    inputs = {}
    for column in session.get_inputs():
        values = [record.get(column.name) for record in records]
        if column.type == "tensor(string)":
            inputs[column.name] = np.array([value or "" for value in values], dtype=object)
        else:
            inputs[column.name] = np.array(values, dtype=float)
    return session.run(None, inputs)[-1]


if __name__ == "__main__":
    given = [argument for argument in sys.argv[1:] if argument.endswith(".onnx")]
    session = onnxruntime.InferenceSession(given[0] if given else export("tips.onnx"))
    bill = {
        "total_bill": 31.5,
        "sex": "Female",
        "smoker": "No",
        "day": "Sat",
        "time": "Dinner",
        "size": 3,
    }
    print(f"Expected tip: {answer(session, [bill])[0]:.2f}")
