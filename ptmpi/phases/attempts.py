"""The record of the attempts to find missed mass: which is due, and what they let the run claim."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.model import Model
from ptmpi.policy import POLICY
from ptmpi.record import Check

Kind = Literal["search", "light modes", "push", "replicate"]


def is_notable(found: float) -> bool:
    return found > POLICY.notable_mass


@dataclass(frozen=True)
class Attempts:
    warm: WeightedSample  # points from high temperatures, which no search has examined yet
    starts: Floats  # (n, dim): other points that the next search must start from
    guesses: Floats  # (n, dim): those of the model's that have been searched from
    recaptures: Floats  # (n, dim): points at which replicates reached modes that were known
    extended: Floats  # (n, dim): a point of each light mode whose mass has ceased to grow
    made: tuple[tuple[Kind, float], ...] = ()  # each with the share of the posterior that it found
    symmetry_tested: bool = False
    rugged: bool = False  # there are many local maxima
    has_rugged_axis: bool = False  # even along one parameter, such as a period
    has_periodograms: bool = False  # which found little, and which no major find has outdated
    unlisted: bool = False  # the modes are too many to list
    recaptured: float = 0.0  # the share of the known mass in the modes of `recaptures`
    recaptured_by_count: float = 1.0  # the share of the heaviest modes that are among those
    found_at: int = 0  # the evaluations at the latest notable find
    tried_until: int = 0  # and at the latest attempt, or round of sampling
    search_from: int = 0  # the evaluations from which to search again
    push_from: int = 0  # the `SamplerState.age` from which to push again
    partition_from: int = 0  # the evaluations from which to count the modes again
    repartitions: int = 0

    @staticmethod
    def none_yet(warm: WeightedSample, starts: Floats | None = None) -> Attempts:
        none = warm.latent[:0]
        return Attempts(warm, none if starts is None else starts, none, none, none)

    def with_result(self, kind: Kind, found: float, evaluations: int) -> Attempts:
        attempts = replace(self, made=(*self.made, (kind, found)), tried_until=evaluations)
        attempts = replace(attempts, found_at=evaluations) if is_notable(found) else attempts
        if found > POLICY.major_mass:
            return replace(attempts, search_from=0, push_from=0, has_periodograms=False)
        if kind == "replicate" and is_notable(found):
            return replace(attempts, search_from=0, push_from=0)
        is_extended = kind == "light modes" and is_notable(found)
        return replace(attempts, push_from=0) if is_extended else attempts

    def having_examined(self, rows: Ints) -> Attempts:
        return replace(self, warm=self.warm[np.setdiff1d(np.arange(len(self.warm)), rows)])

    def found_by(self, kind: Kind) -> list[float]:
        return [found for each, found in self.made if each == kind]

    def empty_in_a_row(self, kind: Kind) -> int:
        """A major find by any attempt shows that the earlier ones looked in the wrong place."""
        empty = 0
        for each, found in self.made:
            failed = found > POLICY.major_mass or (each == kind and is_notable(found))
            empty = 0 if failed else empty + (each == kind)
        return empty

    @property
    def light_modes_are_due(self) -> bool:
        """They are extended after any mode is found, and again for as long as that finds mass."""
        for kind, found in reversed(self.made):
            if kind == "light modes" or (kind != "push" and found > POLICY.negligible_mass):
                return kind != "light modes" or is_notable(found)
        return True

    def untried_guesses(self, model: Model) -> Floats:
        tried = np.isclose(model.guess[:, None], self.guesses).all(axis=-1).any(axis=-1)
        return np.asarray(model.guess[~tried & POLICY.mode_search])

    @property
    def may_hide_more(self) -> bool:
        """Many light modes may add up to much. A search finds few of them, and tempering more."""
        return self.unlisted or (self.rugged and POLICY.tempering_in_doubt)

    @property
    def doubt(self) -> float:
        """From 0 to 1. Where several pushes have found mass, one that finds none proves little."""
        finds = sum(map(is_notable, self.found_by("push")))
        return float(np.interp(finds, POLICY.push_finds, [0, 1]))

    def search_has_ended(self, model: Model) -> bool:
        ended = self.unlisted or not POLICY.mode_search or self.empty_in_a_row("search") > 0
        return ended and not len(self.untried_guesses(model))

    @property
    def is_recaptured(self) -> bool:
        return self._power >= POLICY.recapture

    @property
    def _power(self) -> float:
        """The replicates' chance of reaching a heavy mode that is not known.

        Among many maxima a mode's mass says little of its basin's size. So if they miss known
        modes, however light, they may well miss a heavy one.
        """
        is_weak = self.rugged and self.recaptured_by_count < POLICY.recapture_by_count
        return 0.0 if is_weak else self.recaptured

    @property
    def replicate_doublings(self) -> int:
        """Of the next one's effort."""
        return min(len(self.found_by("replicate")), POLICY.most_replicate_doublings)

    @property
    def replicate_is_due(self) -> bool:
        """Those that miss the known modes say little, so more are tried.

        Among many local maxima they go on longer: modes that only luck found are seldom all. One
        may also reach the same lesser mode as the run by chance, unless that mode dwarfs the rest.
        """
        empty, needed = self.empty_in_a_row("replicate"), POLICY.least_replicates
        is_early = False
        if self.is_recaptured:
            needed = needed if self.rugged and not self._has_one_dominant_mode else 1
        elif self.rugged and not self.unlisted:
            patience = float(np.interp(self._power, [0, 0.5], POLICY.patience))
            is_early = empty < round(patience) or self.tried_until < patience * self.found_at
            is_early &= self.tried_until < self.found_at + POLICY.most_patience
        return POLICY.replicates and (empty < needed or is_early)

    @property
    def _has_one_dominant_mode(self) -> bool:
        """Whether the latest new mode left all that was known before it negligible."""
        least = dict.fromkeys(("light modes", "push"), POLICY.tail_find)
        finds = [found for kind, found in self.made if found > least.get(kind, POLICY.notable_mass)]
        return bool(finds) and finds[-1] > 1 - POLICY.negligible_mass

    def checks(self, model: Model) -> tuple[Check, ...]:
        replicate = self._latest("replicate", "replicate", POLICY.replicates)
        if replicate.passed:
            finding = (
                f"{replicate.finding} Replicates reached {self.recaptured:.0%} of the known mass "
                f"again, and need {POLICY.recapture:.0%} to test it."
            )
            if self._power < self.recaptured:
                finding += (
                    f" They reached {self.recaptured_by_count:.0%} of the heaviest modes, and "
                    f"need {POLICY.recapture_by_count:.0%}."
                )
            replicate = Check(replicate.name, self.is_recaptured or None, finding)
            if self.replicate_is_due:
                replicate = Check(replicate.name, False, f"{finding} Another one is due.")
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
        name = "mode search"
        if self.found_by("search") and len(self.untried_guesses(model)):
            return Check(name, False, "A new guess has not been searched from yet.")
        if self.unlisted:
            return Check(name, None, "The modes are too many to list.")
        return self._latest("search", name, POLICY.mode_search)
