"""Map standard normal values onto one latent site of a NumPyro program.

Where the site's distribution has a map in closed form, it is used. Elsewhere the values follow a
reference on the site's support, which the model divides out again.
"""

from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.scipy.special import ndtr
from numpyro.distributions.transforms import biject_to

from ptmpi.errors import InputError
from ptmpi.model.priors import LOG_ROOT_TAU
from ptmpi.record import Parameter

Array = Any  # of JAX
Message = dict[str, Any]  # NumPyro's record of a site
QUARTILE_GAP = 1.45  # of sinh(z), for a standard normal z


def from_normal(fn: Any, normal: Array) -> Array | None:
    """A draw from the distribution `fn`, if there is a closed form."""
    if isinstance(fn, dist.Independent | dist.ExpandedDistribution):
        return from_normal(fn.base_dist, normal)
    if type(fn) is dist.Normal:
        return fn.loc + fn.scale * normal
    if type(fn) is dist.MultivariateNormal:
        return fn.loc + (fn.scale_tril @ normal[..., None])[..., 0]
    if type(fn) is dist.Uniform:
        margin = (fn.high - fn.low) * ndtr(jnp.where(normal < 0, normal, -normal))
        return jnp.where(normal < 0, fn.low + margin, fn.high - margin)
    if isinstance(fn, dist.TransformedDistribution) and fn.base_dist.shape() == fn.shape():
        value = from_normal(fn.base_dist, normal)
        for transform in fn.transforms if value is not None else ():
            value = transform(value)
        return value
    if fn.has_enumerate_support and not isinstance(fn, dist.MaskedDistribution):
        values = fn.enumerate_support(expand=False)
        below = jnp.moveaxis(jnp.cumsum(jnp.exp(fn.log_prob(values)), axis=0), 0, -1)
        return values.ravel()[(below[..., :-1] < ndtr(normal)[..., None]).sum(axis=-1)]
    return None


def wraps(fn: Any, *kinds: type) -> bool:
    return isinstance(fn, kinds) or (hasattr(fn, "base_dist") and wraps(fn.base_dist, *kinds))


def log_prob(message: Message) -> Array:
    scale = 1.0 if message["scale"] is None else message["scale"]
    return jnp.sum(scale * message["fn"].log_prob(message["value"]))


def entry_names(name: str, shape: tuple[int, ...]) -> list[str]:
    return [f"{name}[{','.join(map(str, at))}]" if at else name for at in np.ndindex(shape)]


def _bounds(message: Message) -> Array:
    support, shape = message["fn"].support, np.shape(message["value"])
    while hasattr(support, "base_constraint"):
        support = support.base_constraint
    ends = getattr(support, "lower_bound", -np.inf), getattr(support, "upper_bound", np.inf)
    return np.array([np.broadcast_to(end, shape).ravel() for end in ends], dtype=float)


@dataclass(frozen=True)
class Site:
    """Its entries are parameters, unless they are tied together, as on a simplex.

    The parameters are then NumPyro's unconstrained coordinates for it.
    """

    shape: tuple[int, ...]  # of its parameters
    parameters: tuple[Parameter, ...]
    dtype: Any
    is_tied: bool
    is_discrete: bool
    is_improper: bool
    has_reference: bool
    centre: Array  # the reference's unconstrained values are centre + scale * sinh(normal)
    scale: Array

    @staticmethod
    def of(message: Message, again: Message) -> Site:
        """From two runs of the program, which show whether its bounds are constant."""
        name, fn, whole = message["name"], message["fn"], np.shape(message["value"])
        is_discrete = bool(fn.support.is_discrete)
        shape = whole if is_discrete else tuple(biject_to(fn.support).inverse_shape(whole))
        is_tied, is_scaled = shape != whole, message["scale"] is not None
        is_improper = is_scaled or wraps(fn, dist.ImproperUniform, dist.MaskedDistribution)
        has_reference = is_tied or is_improper or from_normal(fn, jnp.zeros(whole)) is None
        if is_discrete and has_reference:
            raise InputError(
                f"the discrete latent site {name!r} must have a finite support, and no mask or "
                "scale: give it a Categorical prior, or sum it out"
            )
        names = entry_names(f"{name}_unconstrained" if is_tied else name, shape)
        ends = np.tile([[-np.inf], [np.inf]], len(names))
        if not is_tied:
            ends = np.where(_bounds(message) == _bounds(again), _bounds(message), ends)
        while isinstance(fn, dist.Independent | dist.ExpandedDistribution):
            fn = fn.base_dist
        parameters = tuple(
            Parameter(each, each, "", type(fn).__name__, low, high, False)
            for each, low, high in zip(names, *ends.tolist(), strict=True)
        )
        dtype = jnp.result_type(message["value"] if is_discrete else float)
        flags = is_tied, is_discrete, is_improper, has_reference
        return Site(shape, parameters, dtype, *flags, np.zeros(shape), np.ones(shape))

    def around(self, unconstrained: Array) -> Site:
        """With a reference that has the quartiles of some prior draws, (n, *shape)."""
        low, middle, high = np.quantile(np.nan_to_num(unconstrained), [0.25, 0.5, 0.75], axis=0)
        return replace(
            self, centre=middle, scale=np.where(high > low, (high - low) / QUARTILE_GAP, 1)
        )

    def value_at_latent(self, message: Message, normal: Array) -> Array:
        if not self.has_reference:
            return from_normal(message["fn"], _part(message, normal))
        unconstrained = self.centre + self.scale * jnp.sinh(normal)
        return biject_to(message["fn"].support)(_part(message, unconstrained))

    def value_at_point(self, message: Message, point: Array) -> Array:
        part = _part(message, point).astype(self.dtype)
        return biject_to(message["fn"].support)(part) if self.is_tied else part

    def point(self, message: Message) -> Array:
        return unconstrained(message) if self.is_tied else message["value"]

    def log_densities(self, message: Message, point: Array) -> Array:
        """Of the distribution that the map draws from, and of the prior."""
        log_prior = log_prob(message)
        if not self.has_reference:
            return jnp.array([log_prior, log_prior])
        free = point if self.is_tied else unconstrained(message)
        transform, offset = biject_to(message["fn"].support), free - self.centre
        log_jacobian = jnp.sum(transform.log_abs_det_jacobian(free, message["value"]))
        log_slope = jnp.log(self.scale**2 + offset**2) / 2
        log_reference = -jnp.sum(
            jnp.arcsinh(offset / self.scale) ** 2 / 2 + LOG_ROOT_TAU + log_slope
        )
        both = jnp.array([log_reference, log_prior + log_jacobian])
        return both if self.is_tied else both - log_jacobian


def unconstrained(message: Message) -> Array:
    return biject_to(message["fn"].support).inv(message["value"])


def _part(message: Message, whole: Array) -> Array:
    """Within NumPyro's `scan`, a site is met once for each index of its first axis."""
    return whole[message["infer"].get("_scan_current_index", ...)]
