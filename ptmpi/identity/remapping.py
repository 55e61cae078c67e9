"""Carry stored points over to the model's latent map, which a guess or a version may have moved."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ptmpi.identity.declared import prior_difference
from ptmpi.identity.probes import differing, latent_of, probes_at, take
from ptmpi.model import Model
from ptmpi.record import Job, ModelFingerprint, Probes, Record, Restart
from ptmpi.store.draws import to_record
from ptmpi.store.snapshot import Save
from ptmpi.walkers import concatenate


@dataclass(frozen=True)
class StoredRun:
    """A save as it was found, and its points in the model's latent map."""

    save: Save
    record: Record
    map_has_moved: bool
    fingerprint: ModelFingerprint | None
    restart: Restart | None


def remapped(model: Model, save: Save, folder: Path, has_moved: bool) -> StoredRun:
    fingerprint = save.fingerprint and _remapped_fingerprint(model, save.fingerprint)
    restart = save.restart
    if restart and has_moved:
        restart = _remapped_restart(model, restart, fingerprint.modes if fingerprint else None)
    return StoredRun(save, to_record(save.snapshot, folder), has_moved, fingerprint, restart)


def map_has_moved(model: Model, save: Save) -> bool:
    """Walkers show a smaller move than prior draws do, which matters only if it can be undone."""
    if save.fingerprint and _has_moved(model, save.fingerprint.prior):
        return True
    return bool(save.restart and _has_moved(model, save.restart) and _has_inverse(model))


def changed_prior(model: Model, stored: Job, asked: Job) -> str:
    """Given that the map has moved. With an inverse, the probes go on to compare the densities."""
    if _has_inverse(model):
        return prior_difference(stored, asked, bounds_only=True)
    return prior_difference(stored, asked) or "the priors give other points"


def _remapped_fingerprint(model: Model, old: ModelFingerprint) -> ModelFingerprint:
    zeros, modes = (part and _remapped_probes(model, part) for part in (old.zeros, old.modes))
    return replace(old, prior=_remapped_probes(model, old.prior), zeros=zeros, modes=modes)


def _remapped_restart(model: Model, old: Restart, modes: Probes | None) -> Restart:
    """The tempered terms become unknown, and the sample, which has no points, is dropped."""
    latent = model.to_latent(old.points.reshape(-1, model.dim))
    latent = np.where(np.isfinite(latent), latent, old.latent.reshape(latent.shape))
    return replace(
        old,
        latent=latent.reshape(old.latent.shape),
        points=model.to_points(latent).reshape(old.points.shape),
        log_likelihood=np.full(old.log_likelihood.shape, np.nan),
        sample_latent=old.sample_latent[:0],
        sample_log_likelihood=old.sample_log_likelihood[:0],
        sample_weights=old.sample_weights[:0],
        mode_latent=old.mode_latent[:0] if modes is None else modes.latent,
    )


def _remapped_probes(model: Model, probes: Probes) -> Probes:
    """Less those that cannot be found or compared in the model's latent space."""
    is_tempered = np.isnan(probes.log_prior)
    if _has_moved(model, probes):
        probes = replace(probes, latent=latent_of(model, probes.points))
        probes = take(probes, ~is_tempered & ~np.isnan(probes.latent[:, 0]))
        return replace(probes, points=model.to_points(probes.latent))
    old = take(probes, is_tempered)
    return concatenate(
        [take(probes, ~is_tempered), probes_at(model, old.latent, old.log_likelihood)]
    )


def _has_moved(model: Model, stored: Probes | Restart) -> bool:
    latent, points = stored.latent.reshape(-1, model.dim), stored.points.reshape(-1, model.dim)
    return bool(differing(model, points, model.to_points(latent)).any())


def _has_inverse(model: Model) -> bool:
    points = model.to_points(model.space.draw(np.random.default_rng(0), 8))
    return not np.isnan(latent_of(model, points)).all()
