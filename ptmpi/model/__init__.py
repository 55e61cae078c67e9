"""The user's problem: priors, likelihood, and adapters from other packages."""

from ptmpi.model.conversion import as_model
from ptmpi.model.flat import Flat
from ptmpi.model.likelihoods import GaussianProcess, gaussian_log_likelihood
from ptmpi.model.model import Evaluation, Model
from ptmpi.model.prediction import Prediction
from ptmpi.model.priors import Periodic

__all__ = [
    "Evaluation",
    "Flat",
    "GaussianProcess",
    "Model",
    "Periodic",
    "Prediction",
    "as_model",
    "gaussian_log_likelihood",
]
