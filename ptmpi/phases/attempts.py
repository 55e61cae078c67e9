"""The record of the attempts to find missed mass: which is due, and what they let the run claim."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.model import Model
from ptmpi.policy import POLICY
from ptmpi.record import Check

Kind = Literal["search", "push", "replicate"]


def is_notable(found: float) -> bool:
    return found > POLICY.notable_mass


@dataclass(frozen=True)
class Attempts:
    warm: WeightedSample  # points from high temperatures, which no search has examined yet
    starts: Floats  # (n, dim): other points that the next search must start from
    guesses: Floats  # (n, dim): those of the model's that have been searched from
    made: tuple[tuple[Kind, float], ...] = ()  # each with the share of the posterior that it found
    symmetry_tested: bool = False
    rugged: bool = False  # there are many local maxima
    unlisted: bool = False  # the modes are too many to list
    recaptured: bool = False  # the latest replicate reached the known mass
    search_from: int = 0  # the evaluations from which to search again
    push_from: int = 0  # the `SamplerState.age` from which to push again
    repartitions: int = 0

    def with_result(self, kind: Kind, found: float) -> "Attempts":
        attempts = replace(self, made=(*self.made, (kind, found)))
        if found > POLICY.major_mass or (kind == "replicate" and is_notable(found)):
            return replace(attempts, search_from=0, push_from=0)
        return attempts

    def found_by(self, kind: Kind) -> list[float]:
        return [found for each, found in self.made if each == kind]

    def empty_in_a_row(self, kind: Kind) -> int:
        """A major find by any attempt shows that the earlier ones looked in the wrong place."""
        empty = 0
        for each, found in self.made:
            failed = found > POLICY.major_mass or (each == kind and is_notable(found))
            empty = 0 if failed else empty + (each == kind)
        return empty

    def untried_guesses(self, model: Model) -> Floats:
        tried = np.isclose(model.guess[:, None], self.guesses).all(axis=-1).any(axis=-1)
        return np.asarray(model.guess[~tried & POLICY.mode_search])

    @property
    def empty_searches_needed(self) -> int:
        return POLICY.mode_search * (POLICY.empty_searches_if_rugged if self.rugged else 1)

    def search_has_ended(self, model: Model) -> bool:
        ended = self.unlisted or self.empty_in_a_row("search") >= self.empty_searches_needed
        return ended and not len(self.untried_guesses(model))

    @property
    def replicate_is_due(self) -> bool:
        """One that misses the known mass says little, so larger ones are tried."""
        needed = 1 if self.recaptured else POLICY.replicates_without_recapture
        return POLICY.replicates and self.empty_in_a_row("replicate") < needed

    def checks(self, model: Model) -> tuple[Check, ...]:
        replicate = self._latest("replicate", "replicate", POLICY.replicates)
        if replicate.passed and not self.recaptured:
            finding = "No independent replicate reached the known mass, so none could test it."
            replicate = Check(replicate.name, None, finding)
        return (
            self._search_check(model),
            self._latest("push", "outward push", POLICY.outward_push),
            replicate,
        )

    def _latest(self, kind: Kind, name: str, is_on: bool) -> Check:
        if not (found := self.found_by(kind)):
            return Check(name, False if is_on else None, f"No {name} has been made.")
        limit = f"must be under {POLICY.notable_mass:.1%}"
        finding = f"The latest {name} found {found[-1]:.2%} of missed mass, which {limit}."
        return Check(name, self.empty_in_a_row(kind) > 0, finding)

    def _search_check(self, model: Model) -> Check:
        name, ended = "mode search", self.search_has_ended(model)
        if self.found_by("search") and len(self.untried_guesses(model)):
            return Check(name, False, "A new guess has not been searched from yet.")
        if self.unlisted:
            return Check(name, None, "The modes are too many to list.")
        empty = self.empty_in_a_row("search")
        finding = (
            f"Searches in a row that found under {POLICY.notable_mass:.1%} of missed mass: "
            f"{empty}, where {self.empty_searches_needed} would do."
        )
        return Check(name, ended, finding)
