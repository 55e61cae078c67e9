"""What a run leaves for its readers: the job, the outcome so far, and the draws.

The engine fills these classes, storage keeps them, and a `Result` is made from them alone. A new
field needs a default, and a name at the same position in `ptmpi.store.schema`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ptmpi.arrays import Floats, Ints

Status = Literal["running", "converged", "unconverged", "stopped", "failed"]
PhaseName = Literal["anneal", "warm-up", "sampling"]  # as stored; "anneal" is the first SMC


@dataclass(frozen=True)
class Parameter:
    name: str
    label: str  # for plots; the name if the user gave none
    unit: str  # may be empty
    prior: str  # in words, such as "uniform(0, 100)"; empty for a derived parameter
    low: float  # the prior's support, which may be infinite
    high: float
    periodic: bool
    uniform_in: str = ""  # "value" or "log", if the prior is uniform in that; else empty


@dataclass(frozen=True)
class Job:
    """What was asked for."""

    parameters: tuple[Parameter, ...]  # the free ones, in column order
    derived: tuple[Parameter, ...]
    fixed: dict[str, float]
    seed: int
    settings: dict[str, Any]  # the keywords of `sample`, as JSON values
    versions: dict[str, str]
    command: tuple[str, ...] = ()  # MODEL and its ARGs; empty if `sample` started the run
    directory: str = ""  # where that command was typed
    evidence_note: str = ""  # why there is no evidence, or what it means for this model
    folder: str = ""  # where that command put the run
    guess: tuple[tuple[float, ...], ...] | None = None  # rows of points; None if not recorded


@dataclass(frozen=True)
class Check:
    """One ground of the verdict."""

    name: str
    passed: bool | None  # None: does not apply to this run, and does not count against it
    finding: str  # one sentence, with the figure
    advice: str = ""  # what to do if it failed

    def __post_init__(self) -> None:
        # NumPy's False is not False, and would slip through every `is False`.
        object.__setattr__(self, "passed", None if self.passed is None else bool(self.passed))


@dataclass(frozen=True)
class BestFit:
    """The point of highest posterior density, in the user's parameters, among those visited."""

    point: Floats  # (dim,)
    log_likelihood: float
    log_posterior: float  # log-likelihood plus log-prior


@dataclass(frozen=True)
class ModeWeight:
    label: int  # as in `Draws.mode`
    weight: float
    error: float


@dataclass(frozen=True)
class Milestone:
    """One round, for plots of the run's history. Long runs keep a thinned selection."""

    evaluations: int
    phase: PhaseName
    beta: float  # of the coldest rung: below 1 during tempered SMC
    mean_log_likelihood: float
    boost: float  # the dynamic temperature; 1 when there is none
    acceptance: float
    ess: float


@dataclass(frozen=True)
class Event:
    """A change of phase."""

    evaluations: int
    phase: str  # the one entered
    reason: str


@dataclass(frozen=True)
class Effort:
    """Seconds summed over ranks and over every invocation. The only figures that vary by rerun."""

    likelihood: float = 0.0
    stepping: float = 0.0  # proposals, acceptance and swaps
    waiting: float = 0.0
    tuning: float = 0.0
    saving: float = 0.0
    wall: float = 0.0  # elapsed, not summed over ranks
    ranks: int = 1  # in the latest invocation
    usable_ranks: int = 1


@dataclass(frozen=True)
class Outcome:
    """Where the run stands. Figures that cannot be given yet, or at all, are None or empty."""

    status: Status
    phase: PhaseName
    evaluations: int
    checks: tuple[Check, ...] = ()
    nan_count: int = 0
    first_kept_round: int = 0  # stored draws from earlier rounds have become warm-up
    ess: float = 0.0
    ess_by_parameter: tuple[float, ...] = ()
    r_hat: float | None = None
    log_evidence: float | None = None
    log_evidence_error: float | None = None
    ladder_log_evidence: float | None = None
    ladder_log_evidence_error: float | None = None
    best_fit: BestFit | None = None
    modes: tuple[ModeWeight, ...] = ()  # heaviest first
    betas: tuple[float, ...] = ()  # the distinct ones, from cold to hot
    swap_rates: tuple[float, ...] = ()  # between neighbours in `betas`
    round_trips: int = 0
    acceptance: dict[str, float] = field(default_factory=dict)  # by move, at T=1
    history: tuple[Milestone, ...] = ()
    recursion: tuple[float, ...] = ()  # the change made by each pass of the latest reweighting
    approximation: str = ""  # not empty if the method is not exact: says so in a sentence
    effort: Effort = Effort()
    events: tuple[Event, ...] = ()
    timeout_count: int = 0  # calls that passed `call_timeout`
    failure: str = ""  # what ended the job, or the call that was stuck when it stopped
    has_symmetry: bool = False  # one order of exchangeable components is sampled, then permuted

    @property
    def converged(self) -> bool:
        return bool(self.checks) and all(check.passed is not False for check in self.checks)

    def with_check(self, check: Check) -> Outcome:
        """With `check` added, in place of any other of its name."""
        return replace(self, checks=(*(c for c in self.checks if c.name != check.name), check))


@dataclass(frozen=True)
class Draws:
    """One round's draws. Each walker is one chain; join rounds along axis 1."""

    round: int
    points: Floats  # (walkers, n, dim), at T=1 and of equal weight
    log_likelihood: Floats  # (walkers, n)
    log_prior: Floats  # (walkers, n)
    derived: Floats  # (walkers, n, derived)
    mode: Ints  # (walkers, n)
    # `Result.weighted` joins `points` with hot and rejected ones. A round's weights sum to
    # walkers * n, so rounds can be joined as they are.
    weights: Floats  # (walkers, n)
    extra_points: Floats  # (m, dim)
    extra_weights: Floats  # (m,)


@dataclass(frozen=True)
class Curve:
    """Data beside the model's predictions for some posterior draws: one panel of a fit plot."""

    title: str
    x_label: str
    y_label: str
    x: Floats  # (n,)
    y: Floats  # (n,)
    error: Floats  # (n,)
    fitted: Floats  # (n,), the best fit at `x`, for residuals
    grid: Floats  # (g,)
    predictions: Floats  # (draws, g)
    log_y: bool = False
    series: tuple[str, ...] = ()  # (n,), such as each point's instrument; may be empty


@dataclass(frozen=True)
class Restart:
    """What any version of the engine can continue from. Log-likelihoods are the tempered term."""

    betas: Floats  # (rungs,), from cold to hot; copies of a rung repeat its beta
    latent: Floats  # (rungs, walkers, dim)
    points: Floats  # the same in the user's parameters
    log_likelihood: Floats  # (rungs, walkers); NaN if the latent map has changed since
    sample_latent: Floats  # (n, dim): a weighted sample at the coldest beta, which may be empty
    sample_log_likelihood: Floats  # (n,)
    sample_weights: Floats  # (n,), in any unit
    mode_latent: Floats  # (k, dim): a point in each known mode; several may share one
    evaluations: int
    nans: int
    next_round: int  # later rounds are numbered from here, which keeps them apart from stored ones


@dataclass(frozen=True)
class Probes:
    """Points with the model's values at them. NaN stands for a value that was not recorded."""

    latent: Floats  # (n, dim)
    points: Floats  # (n, dim)
    log_likelihood: Floats  # (n,); where `log_prior` is NaN, the tempered term
    log_prior: Floats  # (n,)
    derived: Floats  # (n, derived)


@dataclass(frozen=True)
class ModelFingerprint:
    """What tells the run's model from another, beside the run's own walkers and draws."""

    prior: Probes  # draws from the whole prior
    zeros: Probes | None = None  # where the run met a zero likelihood, a NaN or a constraint
    modes: Probes | None = None
    log_evidence_offset: float | None = None  # reflects the prior mass that constraints remove
    zero_share: float = 0.0  # of the prior, for runs that recorded no `zeros`
    evaluations: int = 0  # of the run, when the probes were taken


@dataclass(frozen=True)
class Record:
    job: Job
    outcome: Outcome
    # Yields the kept rounds in order, reading one at a time. During warm-up it yields the latest
    # T=1 round, which the verdict marks as not to be trusted; during the first SMC, nothing.
    read_draws: Callable[[], Iterator[Draws]]
    curves: tuple[Curve, ...] = ()
