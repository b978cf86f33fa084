"""Another import path for `model.one_blas_thread`."""

from optuna_reshuffle._gp.model import one_blas_thread

__all__ = ["one_blas_thread"]
