"""The customary checks of MCMC chains. They inform the reader; the verdict does not use them."""

from collections.abc import Iterable
from dataclasses import dataclass

from ptmpi.analysis import chains
from ptmpi.analysis.intervals import unwrap
from ptmpi.arrays import Floats, Ints
from ptmpi.record import Record


@dataclass(frozen=True)
class Diagnostics:
    """Each walker is one chain. Dictionaries are by parameter, except `acceptance`."""

    burn_in: Ints  # (walkers,), in draws after the warm-up, by the median-likelihood rule
    acceptance: dict[str, float]  # by move, at T=1
    effective_length: dict[str, float]  # draws over the lag where autocorrelation falls below 0.5
    gelman_rubin: dict[str, float]
    r_hat: dict[str, float]  # rank-normalised and split
    ess_bulk: dict[str, float]
    ess_tail: dict[str, float]
    betas: tuple[float, ...]  # from cold to hot
    swap_rates: tuple[float, ...]  # between neighbours in `betas`
    round_trips: int


def diagnose(record: Record, columns: Iterable[Floats], log_likelihood: Floats) -> Diagnostics:
    """`columns` has each free parameter's chains, shaped like `log_likelihood`: (walkers, n)."""
    outcome = record.outcome
    length, classic, r_hat, bulk, tail = {}, {}, {}, {}, {}
    for parameter, column in zip(record.job.parameters, columns, strict=True):
        name, values = (
            parameter.name,
            unwrap(column.copy(), parameter),
        )  # a contiguous copy is faster
        length[name] = chains.effective_length(values)
        classic[name] = chains.gelman_rubin(values)
        r_hat[name], bulk[name], tail[name] = chains.rank_statistics(values)
    return Diagnostics(
        burn_in=chains.burn_in(log_likelihood),
        acceptance=outcome.acceptance,
        effective_length=length,
        gelman_rubin=classic,
        r_hat=r_hat,
        ess_bulk=bulk,
        ess_tail=tail,
        betas=outcome.betas,
        swap_rates=outcome.swap_rates,
        round_trips=outcome.round_trips,
    )
