"""A likelihood and its priors, as the sampler sees them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.errors import InputError, ModelError
from ptmpi.model import declaration, resolution
from ptmpi.model.calls import FAILURES, Function, Signature, UserFunction
from ptmpi.model.cells import Cells
from ptmpi.model.declaration import JumpFunction, read_dict, read_flag, read_list, read_text
from ptmpi.model.derived import Derived, DerivedParameter
from ptmpi.model.evaluation import Evaluation
from ptmpi.model.extent import wider_scales
from ptmpi.model.flat import Flat, WholeLine
from ptmpi.model.interchange import Interchange
from ptmpi.model.joint import IndependentPriors, JointPrior, slopes
from ptmpi.model.normalisation import Normalisation, renormalise
from ptmpi.model.prediction import Predict, make_curves, read_predict
from ptmpi.model.returns import Likelihood
from ptmpi.record import Curve, Parameter

STEEPEST = 1e100  # of a slope, whose square must not overflow


@dataclass(frozen=True)
class RowByRow:
    """A likelihood that takes one row, in a model whose other functions are vectorised."""

    function: Function

    def __call__(self, row: Floats) -> Any:
        return self.function(row)


class Model:
    """A log-likelihood with a prior for each of its parameters.

    `log_likelihood`, `derived`, `constraints` and `log_prior` take an array ordered like `priors`,
    fixed parameters included, and return one value. With `vectorized` they map (n, parameters)
    to (n,). With `by_name` they take a dict of values, or of columns, and so do predictions.

    priors: by name: (low, high), a frozen scipy.stats distribution, `Periodic`, `Flat`, or a
        number, which fixes the parameter.
    blobs: names for further values that the likelihood returns, as (log_likelihood, *blobs).
        They are stored with the draws, like those of `derived`.
    value_and_gradient: a function that returns (log_likelihood, gradient, *blobs), and is called
        in place of `log_likelihood`, which may then be None. The gradient is ordered like
        `priors`, or is a dict.
    derived: functions by name, whose values are stored with the draws. Give an angle as
        (function, Periodic(low, high)).
    constraints: functions that return False where the prior is zero.
    log_prior: a log density that multiplies the priors.
    labels, units: text by name, for plots and tables.
    guess: where to start looking: values by name, one row, or several rows.
    groups: lists of names that move together.
    jumps: proposals `f(x, step, beta) -> (x_new, log_hastings)` on the free parameters, each
        alone or as (f, weight).
    interchangeable: the names of each of several components that the likelihood cannot tell
        apart. They are kept in order of their first parameter.
    predict: one or more `Prediction`s, or a function from the best fit to them.
    evidence_note: a sentence shown with the evidence.
    data_summary: what was read from the data files, for `ptmpi check` to print.
    """

    def __init__(
        self,
        log_likelihood: Function | None,
        priors: Mapping[str, Any] | JointPrior,
        vectorized: bool = False,
        *,
        by_name: bool = False,
        blobs: Iterable[str] = (),
        value_and_gradient: Function | None = None,
        derived: Mapping[str, Derived] | None = None,
        constraints: Function | Iterable[Function] = (),
        log_prior: Function | None = None,
        labels: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        guess: declaration.Guess | None = None,
        groups: Iterable[Iterable[str]] = (),
        jumps: Iterable[JumpFunction | tuple[JumpFunction, float]] = (),
        interchangeable: Iterable[Iterable[str]] = (),
        predict: Predict = (),
        evidence_note: str = "",
        data_summary: str = "",
    ) -> None:
        self.log_likelihood = cast(
            Function, value_and_gradient if log_likelihood is None else log_likelihood
        )
        self.value_and_gradient = value_and_gradient
        self.has_gradient = value_and_gradient is not None
        self._by_name = read_flag("by_name", by_name)
        self._batches = read_flag("vectorized", vectorized)
        self.vectorized = self._batches and not isinstance(log_likelihood, RowByRow)
        self._set_priors(priors, guess, log_prior)
        self._set_functions(read_dict("derived", derived), constraints)
        self.blobs = declaration.read_blobs(blobs, [*self.signature.order, *(derived or ())])
        self.likelihood = Likelihood(
            self.log_likelihood if value_and_gradient is None else value_and_gradient,
            "value_and_gradient" if self.has_gradient else "the log-likelihood",
            replace(self.signature, vectorized=self.vectorized),
            has_gradient=self.has_gradient,
            blobs=self.blobs,
        )
        self._set_descriptions(read_dict("labels", labels), read_dict("units", units))
        names = (self.signature.order, self.names)
        self.groups = declaration.read_columns("groups", groups, *names)
        components = declaration.read_columns("interchangeable", interchangeable, *names)
        self.interchange = Interchange.of(components, self._prior) if components[1:] else None
        if isinstance(priors, Mapping) and (wider := self._wider_flats(priors)):
            self._set_priors({**priors, **wider}, guess, log_prior)
        self.guess: Floats = self.relabel(self.guess)  # (g, dim), latent
        self.jumps = tuple(
            declaration.read_jump(jump) for jump in read_list("jumps", jumps, alone=callable)
        )
        if self.jumps and not self.invertible:
            raise InputError("jumps cannot be used with a discrete prior or a unit-cube transform")
        self._predict = read_predict(predict)
        self._note = read_text("evidence_note", evidence_note)
        self.data_summary = read_text("data_summary", data_summary)

    def _set_priors(
        self,
        priors: Mapping[str, Any] | JointPrior,
        guess: declaration.Guess | None,
        log_prior: Function | None,
    ) -> None:
        if isinstance(priors, JointPrior):
            self.fixed, order = {}, tuple(parameter.name for parameter in priors.parameters)
        else:
            self.fixed, order = declaration.read_fixed(priors), tuple(priors)
        self.signature = Signature(order, self.fixed, self._batches, self._by_name)
        self.names = self.signature.free
        self.dim = len(self.names)
        guesses = declaration.read_guess(guess, order, self.names)
        self._density = (
            None if log_prior is None else UserFunction(log_prior, "log_prior", self.signature)
        )
        if not isinstance(priors, JointPrior):
            free = {name: priors[name] for name in self.names}
            priors = declaration.read_priors(free, guesses, self._density)
        self._prior = priors
        self.invertible = priors.invertible
        self.discrete = priors.discrete  # (dim,), true where the prior is known to be discrete
        self.space = priors.space
        self.guess = declaration.guess_to_latent(guesses, priors)

    def _set_functions(
        self, derived: Mapping[str, Derived], constraints: Function | Iterable[Function]
    ) -> None:
        signature = self.signature
        self._constraints = [
            UserFunction(function, f"constraint {number}", signature, kinds="b")
            for number, function in enumerate(
                read_list("constraints", constraints, alone=callable), 1
            )
        ]
        self._derived = [DerivedParameter.of(*entry, signature) for entry in derived.items()]

    def _wider_flats(self, priors: Mapping[str, Any]) -> dict[str, Flat]:
        """The `Flat()` priors whose default scale is too narrow for the likelihood."""

        def log_posterior(point: Floats) -> float:
            with suppress(ModelError):  # the check before the run reports these
                (weight,), _ = self._log_weight(point[None])
                if weight > -np.inf:
                    return float(weight + self.likelihood(point[None]).flat[0])
            return -np.inf

        assert isinstance(self._prior, IndependentPriors)
        unsized = [name for name, each in self._prior.priors.items() if isinstance(each, WholeLine)]
        start = self.to_points(self.guess if len(self.guess) else np.zeros((1, self.dim)))[0]
        columns = [self.names.index(name) for name in unsized if priors[name].scale is None]
        scales = wider_scales(log_posterior, start, columns)
        return {self.names[column]: Flat(scale=scale) for column, scale in scales.items()}

    def _set_descriptions(self, labels: Mapping[str, str], units: Mapping[str, str]) -> None:
        derived = [each.parameter for each in self._derived]
        derived += [Parameter(name, name, "", "", -np.inf, np.inf, False) for name in self.blobs]
        known = [*self.signature.order, *(each.name for each in derived)]
        for keyword, texts in (("labels", labels), ("units", units)):
            declaration.require_known(keyword, texts, known)

        def labelled(parameter: Parameter) -> Parameter:
            label = labels.get(parameter.name, parameter.label)
            return replace(parameter, label=str(label), unit=str(units.get(parameter.name, "")))

        self.parameters = tuple(map(labelled, self._prior.parameters))
        self.derived_parameters = tuple(map(labelled, derived))

    def __repr__(self) -> str:
        return f"Model({', '.join(f'{p.name} ~ {p.prior}' for p in self.parameters)})"

    def to_points(self, latent: Floats) -> Floats:
        """(n, dim) -> (n, dim), in the user's coordinates."""
        return self._prior.to_points(latent)

    def to_latent(self, points: Floats) -> Floats:
        """The inverse of `to_points`. Outside the priors its values are not finite."""
        return self._prior.to_latent(points)

    def relabel(self, latent: Floats) -> Floats:
        """The same physical states, with any interchangeable components in the allowed order."""
        return (
            self.interchange.sort(latent, self._sort_keys(latent)) if self.interchange else latent
        )

    def _sort_keys(self, latent: Floats) -> Floats:
        # An invertible prior rises with its latent value, which saves computing the points.
        return self.space.wrap(latent) if self.invertible else self.to_points(latent)

    def evaluate(self, latent: Floats, *, nan_is_zero: bool) -> Evaluation:
        """The likelihood is not called where the prior is zero."""
        points = self.to_points(latent)
        ordered = not self.interchange or self.interchange.in_order(latent, self._sort_keys(latent))
        values, prior_nans = self._log_weight(points, nan_is_zero, ordered)
        allowed = values > -np.inf
        chosen = points if allowed.all() else points[allowed]
        rows, nans = self.likelihood.log_density(chosen, nan_is_zero=nan_is_zero)
        called = self.likelihood.values_in(rows)
        if self._prior.has_reference:
            called -= self._prior.log_reference(chosen)
        values[allowed] += called
        gradient = blobs = points[:, :0]
        if self.likelihood.shape:
            every = self.likelihood.blank(len(points))
            every[allowed] = rows
            _, gradient, blobs = self.likelihood.split(every)
        if self.has_gradient:
            gradient = self._latent_gradient(latent, points, gradient, values > -np.inf)
        return Evaluation(points, values, gradient, blobs, len(chosen), nans + prior_nans)

    def _latent_gradient(
        self, latent: Floats, points: Floats, given: Floats, rows: Bools
    ) -> Floats:
        """Of the tempered term. A slope only shapes proposals, so an undefined one can be zero."""
        result, latent, given = np.zeros(latent.shape), latent[rows], given[rows]
        given[~np.isfinite(given) | self.discrete] = 0
        with np.errstate(all="ignore"):
            result[rows] = self._prior.latent_gradient(latent, points[rows], given)
            if self._density:
                result[rows] += slopes(lambda x: self._log_weight(self.to_points(x))[0], latent)
        result[~(np.abs(result) < STEEPEST) | self.discrete] = 0
        return result

    def blank(self, count: int) -> Evaluation:
        """Of so many points of zero likelihood, to be filled in."""
        points, gradient = (np.zeros((count, n)) for n in (self.dim, self.likelihood.gradient_size))
        blobs = np.zeros((count, len(self.blobs)))
        return Evaluation(points, np.full(count, -np.inf), gradient, blobs)

    def _log_weight(
        self, points: Floats, nan_is_zero: bool = True, ordered: Bools | bool = True
    ) -> tuple[Floats, int]:
        """What the ordering, constraints and log_prior do to the priors; and a count of NaNs."""
        allowed = np.asarray(np.isfinite(points).all(axis=1) & ordered)
        for constraint in self._constraints:
            allowed[allowed] = constraint(points[allowed]) > 0
        weight, nans = np.where(allowed, 0.0, -np.inf), 0
        if self._density:
            weight[allowed], nans = self._density.log_density(
                points[allowed], nan_is_zero=nan_is_zero
            )
        return weight, nans

    def check_draws(self, latent: Floats, evaluate: resolution.TemperedTerm | None = None) -> None:
        """Raises InputError if posterior draws, (n, dim), show the posterior to be improper, or
        beyond what the priors' maps can reach or resolve.

        It makes 64 calls, through `evaluate` if given: latent rows -> `Evaluation.log_likelihood`.
        """
        evaluate = evaluate or (lambda rows: self.evaluate(rows, nan_is_zero=True).log_likelihood)
        resolution.check_draws(self._prior, latent, lambda rows: evaluate(self.relabel(rows)))

    def log_correction(self, points: Floats) -> Floats:
        """The prior over the distribution that `to_points` draws from, at allowed points."""
        return self._user_density(points) - self._prior.log_reference(points)

    def log_prior(self, points: Floats) -> Floats:
        """Log density in the user's coordinates at allowed points, before any renormalising."""
        return self._prior.log_density(points) + self.log_correction(points)

    def _user_density(self, points: Floats) -> Floats:
        return self._density(points) if self._density else np.zeros(len(points))

    @property
    def has_tails(self) -> Bools:
        """The parameters that are continuous, and no angles."""
        return np.asarray(~self.discrete & ~self.space.periodic)

    @cached_property
    def bounded(self) -> Bools:
        """The parameters that range continuously between two bounds, and are no angles."""
        finite = np.isfinite([each.high - each.low for each in self.parameters])
        return np.asarray(finite & self.has_tails)

    @cached_property
    def cells(self) -> Cells | None:
        return Cells.of(self.discrete, self.to_points) if self.discrete.any() else None

    def log_quantile_jacobian(self, latent: Floats) -> Floats:
        """Turns a latent log density into one over the quantiles of the `bounded` parameters."""
        return np.asarray(np.square(latent) @ self.bounded / 2)

    def log_jacobian(self, latent: Floats) -> Floats:
        """log |d points / d latent|, shape (n,), if the model is `invertible`."""
        return self.space.log_prior(latent) - self._prior.log_density(self.to_points(latent))

    def derive(self, points: Floats, blobs: Floats | float = np.nan) -> Floats:
        """(n, dim) -> (n, derived), whose last columns are the points' `blobs`."""
        values = np.empty((len(points), len(self.derived_parameters)))
        values[:, len(self._derived) :] = blobs
        for column, function in enumerate(self._derived):
            values[:, column] = function(points)
        return values

    def curves(self, draws: Floats, best: Floats) -> tuple[Curve, ...]:
        """Predictions for `draws`, (m, dim), and for the best fit, (dim,)."""
        rows = self.signature.arguments(np.vstack([best, draws]))
        first, *rest = map(self.signature.presented, rows)
        try:
            return make_curves(self._predict, cast(Floats, rest), first)
        except FAILURES as error:
            raise ModelError(f"predict raised {type(error).__name__} ({error})") from error

    @property
    def log_evidence_offset(self) -> float | None:
        """Added to the sampler's log evidence; None if the model has no evidence."""
        return self._normalisation.offset

    @property
    def log_evidence_offset_error(self) -> float:
        return self._normalisation.error

    @property
    def evidence_note(self) -> str:
        own = self._note if self.log_evidence_offset is not None else ""
        return f"{own} {self._normalisation.note}".strip()

    @cached_property
    def _normalisation(self) -> Normalisation:
        if self._prior.flat.any():
            return Normalisation(None, note="A flat prior without bounds gives no evidence.")
        if not self._constraints and not self._density:
            found = Normalisation(0.0)
        else:
            found = renormalise(
                lambda latent: self._log_weight(self.to_points(self.relabel(latent)))[0], self.space
            )
        if found.offset is None or not self.interchange:
            return found
        return replace(found, offset=found.offset + self.interchange.log_copies)
