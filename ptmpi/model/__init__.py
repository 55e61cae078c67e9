"""The user's problem: priors, likelihood, and adapters from other packages."""

from ptmpi.model.adapters.bilby import from_bilby
from ptmpi.model.adapters.bumps import from_bumps
from ptmpi.model.adapters.enterprise import from_enterprise
from ptmpi.model.adapters.functions import from_log_prior, from_log_probability
from ptmpi.model.adapters.nested import from_unit_cube
from ptmpi.model.adapters.numpyro import from_numpyro
from ptmpi.model.adapters.radvel import from_radvel
from ptmpi.model.adapters.refnx import from_refnx
from ptmpi.model.conversion import as_model
from ptmpi.model.evaluation import Evaluation
from ptmpi.model.flat import Flat
from ptmpi.model.likelihoods import GaussianProcess, gaussian_log_likelihood
from ptmpi.model.model import Model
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
    "from_bilby",
    "from_bumps",
    "from_enterprise",
    "from_log_prior",
    "from_log_probability",
    "from_numpyro",
    "from_radvel",
    "from_refnx",
    "from_unit_cube",
    "gaussian_log_likelihood",
]
