"""What dynamic temperature adds to the verdict."""

from dataclasses import replace

import numpy as np

from ptmpi.engine.dynamic.state import Dynamic
from ptmpi.engine.dynamic.weighing import shares_by_walker
from ptmpi.engine.judging.estimates import standard_error
from ptmpi.engine.judging.ledger import Ledger, total
from ptmpi.engine.judging.verdict import LONGER
from ptmpi.engine.state.run import Run
from ptmpi.engine.state.sampler import Sampler
from ptmpi.record import Check, Outcome

FINISH = "exact finish"
ALLOWED_SHIFT = 0.04  # of probability, beyond the noise
MOST_NOISE = 0.025  # a noisier recursion earns no wider allowance
APPROXIMATIONS = {
    "flux": "These draws are approximate: they come from boosted chains, and the flux recursion "
    "corrects them only as far as the distortion is the same all round each posterior contour.",
    "published": "These draws are approximate: they come from boosted chains, and the published "
    "recursion removes only part of the distortion, so any boost leaves the intervals too wide.",
}


def weights_check(dynamic: Dynamic, relied_on: bool) -> Check:
    name, boost, share = "boost weights", dynamic.controller.boost, dynamic.efficiency
    finding = f"At a boost of {boost:.3g} the weighted draws are worth {share:.1%} of their number"
    if not dynamic.collapsed:
        return Check(name, True, f"{finding}.")
    if not relied_on:
        return Check(name, None, f"{finding}: the weights collapsed, but the finish needs none.")
    advice = 'Lower the boost, or leave reweighting at "exact".'
    return Check(name, False, f"{finding}: the weights have collapsed.", advice)


def finish_check(sampler: Sampler, dynamic: Dynamic, ledger: Ledger | None) -> Check:
    """Compare the recursion's marginals and mode weights with those of the exact chains."""
    if dynamic.shelf or not (ledger and ledger.epochs):
        return Check(FINISH, False, "No draws of the exact finish have been kept yet.", LONGER)
    whole, walkers = total(ledger.epochs), sampler.walkers
    below, visits = shares_by_walker(sampler, ledger, dynamic.sample)
    before = np.hstack([below.reshape(walkers, -1), visits])
    after = np.hstack([whole.below.reshape(walkers, -1), whole.visits]) / whole.draws
    shift = np.abs(after.mean(axis=0) - before.mean(axis=0))
    noise = np.hypot(np.minimum(standard_error(before), MOST_NOISE), standard_error(after))
    allowed = ALLOWED_SHIFT + 4 * noise
    worst = int(np.argmax(shift / allowed))
    finding = (
        f"The exact steps moved a probability by {shift[worst]:.3f} from the recursion's answer, "
        f"where {allowed[worst]:.3f} is allowed."
    )
    advice = 'The recursion failed on this posterior. Lower the boost, or use method="tempering".'
    return Check(FINISH, bool(shift[worst] <= allowed[worst]), finding, advice)


def with_dynamic_checks(sampler: Sampler, run: Run, dynamic: Dynamic, outcome: Outcome) -> Outcome:
    reweighting = sampler.settings.reweighting
    checks = [weights_check(dynamic, reweighting != "exact")] if dynamic.recursion else []
    if reweighting == "exact":
        checks.append(finish_check(sampler, dynamic, run.ledger))
    outcome = replace(outcome, checks=(*outcome.checks, *checks), recursion=dynamic.recursion)
    if dynamic.shelf is None:
        return outcome
    approximation = APPROXIMATIONS.get(reweighting, APPROXIMATIONS["flux"])
    return replace(outcome, approximation=approximation, betas=(1.0,), swap_rates=(), round_trips=0)
