"""A NumPyro program as a joint prior and a likelihood, each compiled once."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions.transforms import biject_to

from ptmpi.arrays import Floats
from ptmpi.errors import InputError, ModelError
from ptmpi.model.adapters.numpyro_sites import (
    Array,
    Message,
    Site,
    entry_names,
    log_prob,
    unconstrained,
    wraps,
)
from ptmpi.model.joint import REACH, JointPrior

BATCH = 256  # rows, to which every batch is padded
PRIOR_DRAWS = 256  # which place the references
LARGEST_DERIVED = 100  # entries of a site, or the number of parameters; larger ones are predictions

Trace = dict[str, Message]


def compiled(function: Callable[[Array], Array], width: int) -> Callable[[Floats], Floats]:
    """(n, k) -> (n, width), row by row, so that padding is skipped and no row affects another."""

    @jax.jit  # type: ignore[untyped-decorator, unused-ignore]
    def padded(rows: Array, count: Array) -> Array:
        def fill(index: Array, found: Array) -> Array:
            return found.at[index].set(function(rows[index]))

        return jax.lax.fori_loop(0, count, fill, jnp.zeros((BATCH, width)))

    def on_rows(rows: Floats) -> Floats:
        found = np.empty((len(rows), width))
        with jax.enable_x64(True):
            for start in range(0, len(rows), BATCH):
                batch, count = np.zeros((BATCH, rows.shape[1])), min(BATCH, len(rows) - start)
                batch[:count] = rows[start : start + count]
                found[start : start + count] = np.asarray(padded(batch, count))[:count]
        return found

    return on_rows


def _is_latent(message: Message) -> bool:
    return bool(message["type"] == "sample" and not message["is_observed"])


def _in_double(value: Any) -> Any:
    return value.astype(float) if getattr(value, "dtype", None) == np.float32 else value


def _for_improper(message: Message) -> Array | None:
    """A value for a site that cannot be drawn."""
    if not (_is_latent(message) and wraps(message["fn"], dist.ImproperUniform)):
        return None
    transform = biject_to(message["fn"].support)
    shape = message["kwargs"]["sample_shape"] + message["fn"].shape()
    return transform(jnp.zeros(transform.inverse_shape(shape)))


class Program(JointPrior):
    """Sites are mapped in the program's order, each given those before it."""

    def __init__(self, model: Callable[..., Any], args: Any, kwargs: Any) -> None:
        def run() -> None:
            model(*map(_in_double, args), **{n: _in_double(value) for n, value in kwargs.items()})

        self._model = run
        with jax.enable_x64(True):
            trace = self._read_sites()
        sites = self._sites.values()
        self.parameters = tuple(each for site in sites for each in site.parameters)
        self._sizes, dim = [len(site.parameters) for site in sites], len(self.parameters)
        self.discrete = np.repeat([site.is_discrete for site in sites], self._sizes)
        self.flat = np.repeat([site.is_improper for site in sites], self._sizes)
        self.has_reference = any(site.has_reference for site in sites)

        shapes = {n: np.shape(m["value"]) for n, m in trace.items() if m["type"] == "deterministic"}
        large = [n for n, shape in shapes.items() if np.prod(shape) > max(LARGEST_DERIVED, dim)]
        tied = [name for name, site in self._sites.items() if site.is_tied]
        self._kept = tied + [name for name in shapes if name not in large]
        self.blobs = [e for n in self._kept for e in entry_names(n, np.shape(trace[n]["value"]))]
        self.summary = f"Too large to store with the draws: {', '.join(large)}" if large else ""

        self.likelihood = compiled(self._likelihood, 1 + dim + len(self.blobs))
        self._to_points = compiled(self._valid_point, dim)
        self._to_densities = compiled(self._log_densities, 2)
        self._to_gradient = compiled(self._latent_gradient, dim)

    def _draw(self, seed: Array) -> Trace:
        model = handlers.substitute(self._model, substitute_fn=_for_improper)
        return dict(handlers.trace(handlers.seed(model, jax.random.key(seed))).get_trace())

    def _read_sites(self) -> Trace:
        try:
            trace, again = self._draw(0), self._draw(1)
        except Exception as error:
            raise ModelError(
                f"the NumPyro model raised {type(error).__name__} ({error})"
            ) from error
        for name, message in trace.items():
            if message["type"] == "plate" and len(message["value"]) < message["args"][0]:
                raise InputError(f"the plate {name!r} draws a subsample: give it all the data")
        self._sites = {n: Site.of(m, again[n]) for n, m in trace.items() if _is_latent(m)}
        if not self._sites:
            raise InputError("the NumPyro model has no latent site")
        placed = [n for n, site in self._sites.items() if site.has_reference]

        def free_values(seed: Array) -> list[Array]:
            drawn = self._draw(seed)
            return [unconstrained(drawn[name]) for name in placed]

        draws = jax.lax.map(free_values, jnp.arange(PRIOR_DRAWS)) if placed else []
        for name, values in zip(placed, draws, strict=True):
            self._sites[name] = self._sites[name].around(np.asarray(values))
        return trace

    def _split(self, row: Array) -> dict[str, Array]:
        parts = zip(self._sites.items(), jnp.split(row, np.cumsum(self._sizes)[:-1]), strict=True)
        return {name: part.reshape(site.shape) for (name, site), part in parts}

    def _run(self, row: Array, value_at: Callable[[Site, Message, Array], Array]) -> Trace:
        parts = self._split(row)

        def value(message: Message) -> Array | None:
            name = message["name"]
            return value_at(self._sites[name], message, parts[name]) if name in parts else None

        model = handlers.substitute(self._model, substitute_fn=value)
        return dict(handlers.trace(model).get_trace())

    def _point(self, latent: Array) -> Array:
        trace = self._run(latent, Site.value_at_latent)
        return (
            jnp.hstack([jnp.ravel(site.point(trace[n])) for n, site in self._sites.items()]) * 1.0
        )

    def _valid_point(self, latent: Array) -> Array:
        point = self._point(latent)
        in_reach = (jnp.abs(point) < REACH) & ((jnp.abs(point) > 1 / REACH) | (point == 0))
        return jnp.where(in_reach & jnp.isfinite(self._log_densities(point)).all(), point, jnp.nan)

    def _log_densities(self, point: Array) -> Array:
        trace, parts = self._run(point, Site.value_at_point), self._split(point)
        return sum(site.log_densities(trace[n], parts[n]) for n, site in self._sites.items())

    def _likelihood(self, point: Array) -> Array:
        def value_and_blobs(point: Array) -> tuple[Array, list[Array]]:
            trace = self._run(point, Site.value_at_point)
            observed = [m for m in trace.values() if m["type"] == "sample" and m["is_observed"]]
            return sum(map(log_prob, observed), 0.0), [
                jnp.ravel(trace[n]["value"]) for n in self._kept
            ]

        (value, blobs), gradient = jax.value_and_grad(value_and_blobs, has_aux=True)(point)
        return jnp.hstack([value, gradient, *blobs])

    def _latent_gradient(self, row: Array) -> Array:
        latent, gradient = jnp.split(row, 2)

        def linearised(latent: Array) -> Array:
            point = self._point(latent)
            log_density, log_prior = self._log_densities(point) if self.has_reference else (0, 0)
            return point @ gradient + log_prior - log_density

        return jax.grad(linearised)(latent)

    def to_points(self, latent: Floats) -> Floats:
        return self._to_points(latent)

    def to_latent(self, points: Floats) -> Floats:
        raise InputError("a NumPyro model takes no guess or jumps")

    def log_density(self, points: Floats) -> Floats:
        return self._to_densities(points)[:, 0]

    def log_reference(self, points: Floats) -> Floats:
        log_density, log_prior = self._to_densities(points).T
        return np.asarray(log_density - log_prior)

    def latent_gradient(self, latent: Floats, points: Floats, gradient: Floats) -> Floats:
        return self._to_gradient(np.hstack([latent, gradient]))
