"""The tuned numbers of the algorithm, and a switch for each heuristic.

None of them affects the exactness of a round. They decide what a run learns, how hard it looks for
missed mass, and when it may call itself converged. tests/phases/test_heuristics.py runs targets
with switches off. Constants of a single numerical routine stay beside that routine.
"""

from dataclasses import dataclass


@dataclass
class Policy:
    # Sizes
    walkers: int = 64  # enough for their scatter to give errors to 10%
    cold_chains: int = 256  # fewer make Python's cost a step show, and more make the chains short
    most_cold_chains: int = 2048  # in a long run, where wider steps cost less Python a call
    round_growth: float = 0.16  # of the draws so far: a longer round would learn too late
    refit_growth: float = 1.6  # of the draws, between fits once draws are being kept

    # Tempered SMC
    smc_survival: tuple[float, float] = (0.15, 0.5)  # of the particles, under a good fit and a poor
    smc_renewal: float = 0.45  # independent draws' worth of steps at each beta
    replicate_renewal: float = 0.8  # more, since nothing mends what a replicate loses
    far_behind: float = 20.0  # nats, and one for each parameter, past which a replicate is hurried
    # From so many parameters an SMC may extrapolate. With fewer, its particles have a fair chance
    # of meeting another mode on their way.
    extrapolation_dim: int = 24
    extrapolation: float = 4.0  # the rise in beta under a quadratic; more would thin the ladder
    smc_most_steps: int = 24  # at one beta; the warm-up mends what is left

    # Proposals
    kernels: tuple[str, ...] = (
        "mixture",
        "block",
        "mode-difference",
        "dream",
        "quantile",
        "dilation",
        "redraw",
    )
    exploration_weight: float = 0.35  # of the steps, for local kernels while the fit is in doubt
    even_share: float = 0.2  # of a mixture's draws, spread evenly so that light parts are learnt
    block_even_share: float = 0.05  # the same in each block of a product, whose losses multiply
    defensive_share: float = 0.15  # of a transport map's draws, which widen one tail
    tail_emphasis: float = 0.7  # the power of a parent's tail probability by which a fit divides
    least_density_weight: float = 0.08  # in the blend, so that each can show its worth
    sole_mixture_weight: float = 0.5  # the same for the mixture, where it alone draws from a mode
    tail_weight: float = 0.2  # of the blend, for the map of a tail, which has most to learn
    least_density_gain: float = 0.08  # nats a point that repay the time of its fit
    # At these shares of the draws rejected, the chances that one that gained less is fitted again,
    # until draws are kept.
    retry: tuple[tuple[float, float], tuple[float, float]] = ((0.25, 0.7), (0.1, 0.4))
    split_gain: float = 0.003  # nats a point that repay the time that one more component costs
    cold_components: int = 128  # a thin curved ridge needs about this many
    hot_components: int = 16  # hot targets are smoother, and have fewer draws
    room_for_peaks: int = 6  # times those limits, for components that a gap separates
    loose_fit: tuple[float, float] = (0.35, 0.6)  # shares of its draws rejected: no doubt, and full

    # The ladder
    swap_rejection: float = 0.55  # near the best for round trips (Syed et al. 2022)
    least_hot_effort: float = 0.08  # hot calls for each cold one, where T=1 mixes by itself
    slow_mixing: float = 0.04  # the efficiency at T=1 under which hot rungs get as many calls
    poor_fit: float = 0.03  # the underrated share of the states from which they get as many too

    # Missed mass, as shares of the posterior
    notable_mass: float = 0.005  # a find of this much reopens the warm-up
    major_mass: float = 0.5  # and one of this much voids all the earlier attempts
    tail_find: float = 0.2  # a push that finds less has only extended a known mode
    negligible_mass: float = 1e-4  # a mode lighter than this is not listed
    light_mode: float = 0.05  # and one lighter than this has too few chains to find its extent
    underrated: float = 3.0  # nats of importance weight past which chains are slow to come or go
    thin: float = 2.0  # and past which a push counts a point: tails show there first
    # Pushes that found mass, for no doubt and for full. Each reaches only part of what is left.
    push_finds: tuple[float, float] = (1, 3)
    outward_bias: float = 6.0  # nats by which the outward walkers are kept from known regions
    # Attempts wait for the walkers to settle, for this share of the calls so far and so many more.
    # Unsettled, they would only report where the walkers are going.
    settling: tuple[float, int] = (0.5, 20_000)
    search_starts: int = 20  # of each kind, in the first search; finds raise it
    most_search_starts: int = 192
    ordered_starts: tuple[float, ...] = (-2, -1.2, 1.2, 2)  # latent values, for every parameter
    multistart_climbs: int = 1000  # from the prior in a later replicate: two in a basin of 0.2%
    multistart_effort: float = 3.0  # the most calls for those, for each call of its SMC
    rescan_mass: float = 0.05  # a search that finds less need not repeat its periodograms
    later_search_share: float = 0.03  # of the calls, once draws are being kept
    most_replicate_doublings: int = 4  # of their effort, one for each replicate so far
    recapture: float = 0.97  # of the known mass, which replicates should reach again
    recapture_by_count: float = 0.8  # of the heaviest modes, among many local maxima
    least_replicates: int = 2  # empty ones, if they fall short of that or the run is rugged
    # A rugged run makes so many empty ones, and goes on to so many times its calls at the last
    # find: if they have reached none of the known mass again, and if half of it.
    patience: tuple[float, float] = (4, 2)
    most_patience: int = 2_000_000  # calls past that find, or a late one might never be confirmed
    fresh_share: float = 0.04  # of the calls so far, for prior draws from which a search may start
    mode_barrier: float = 1.0  # nats that the posterior must dip between two modes

    # The verdict
    false_alarm: float = 1e-3  # the chance that a sound run fails the test of stationarity
    # Effective ones, under a close fit and a doubtful one. Chains that never moved would give one.
    draws_per_chain: tuple[float, float] = (4, 24)
    # Of the draws, at thin points in one tail. Four times as much was seen to lie beyond them.
    thin_tail: float = 0.007
    thin_tail_ess: float = 8000  # past which that limit grows, or a sound run might never end
    burn_in: float = 2.0  # autocorrelation times, at the least, before the kept draws
    evidence_precision: float = 0.65  # the error aimed for, in units of 1 / sqrt(ess)
    # In the evidence's error: times the root of the underrated share, and times that share.
    unseen_mass: tuple[float, float] = (0.05, 0.25)
    unpushed_mass: float = 0.012  # there too, if pushes leave full doubt
    overstated_ess: float = 3.0  # how far the walkers' scatter was seen to flatter a poor fit
    least_round_trips: int = 200  # where the run relies on tempering

    # Switches
    transport_maps: bool = True
    tail_map: bool = True
    value_fit: bool = True
    normal_fit: bool = True
    copula: bool = True
    reseed_from_proposals: bool = True
    factors: bool = True
    latent_classes: bool = True
    discrete_walk: bool = True
    symmetry: bool = True
    outward_push: bool = True
    overcooling: bool = True
    replicates: bool = True
    mode_search: bool = True
    curved_paths: bool = True
    recombination: bool = True
    rugged_search: bool = True
    coordinate_ascent: bool = True
    profiles: bool = True
    pinning_profiles: bool = True
    profile_ridges: bool = True
    iterated_scans: bool = True
    noise_floor: bool = True
    tempering_in_doubt: bool = True
    free_stuck_walkers: bool = True


POLICY = Policy()
