"""Redraw the simulation of Nagler et al. (2024), and write it to simulation.html.

Reshuffling lowers tau. It helps in the panels where the curve falls from right to left.
"""

from plotly.subplots import make_subplots

from optuna_reshuffle.theory import simulate_regret

curvatures, kappas, taus = [2, 10], [0.04, 1, 4, 100], [0, 0.25, 0.5, 0.7, 0.85, 0.95, 1]

figure = make_subplots(
    rows=len(curvatures),
    cols=len(kappas),
    shared_xaxes=True,
    shared_yaxes=True,
    row_titles=[f"curvature {curvature}" for curvature in curvatures],
    column_titles=[f"kappa {kappa}" for kappa in kappas],
    x_title="tau (1 is a fixed split)",
    y_title="true loss of the chosen point",
)
for row, curvature in enumerate(curvatures, 1):
    for col, kappa in enumerate(kappas, 1):
        regrets = [
            simulate_regret(curvature=curvature, kappa=kappa, tau=tau, n_replicates=4000)
            for tau in taus
        ]
        figure.add_scatter(x=taus, y=regrets, line_color="steelblue", name="", row=row, col=col)
figure.update_yaxes(rangemode="tozero")
figure.update_layout(
    title="Reshuffling helps where the signal is weak and the noise is rough",
    showlegend=False,
    template="plotly_white",
)
figure.write_html("simulation.html")
print("Wrote simulation.html")
