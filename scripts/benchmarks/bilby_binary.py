"""A simulated black-hole merger under bilby's stock BBHPriorDict. Needs bilby and lalsuite.

python scripts/benchmarks/bilby_binary.py compare OUTDIR   # four free parameters, and dynesty
python scripts/benchmarks/bilby_binary.py stock OUTDIR     # all fourteen, on a short budget
"""

import sys

import bilby
import numpy as np

TIME = 1_200_000_000.0
INJECTION = {
    "chirp_mass": 30.0,
    "mass_ratio": 0.7,
    "luminosity_distance": 1500.0,
    "theta_jn": 0.7,
    "a_1": 0.3,
    "a_2": 0.2,
    "tilt_1": 0.6,
    "tilt_2": 1.1,
    "phi_12": 2.0,
    "phi_jl": 0.5,
    "ra": 2.0,
    "dec": 0.6,
    "psi": 1.0,
    "phase": 0.8,
    "geocent_time": TIME,
}
FREE = list(INJECTION)[:4]
SETTINGS = {
    "ptmpi": {"seed": 1},
    "dynesty": {"seed": 1, "nlive": 500, "sample": "acceptance-walk", "naccept": 10}
    | {"check_point_plot": False, "print_method": "interval-60"},
}
STOCK_BUDGET = 150_000


def run(sampler, outdir, fixed, **settings):
    bilby.core.utils.random.seed(1)
    segment = {"duration": 2.0, "sampling_frequency": 512.0}
    generator = bilby.gw.WaveformGenerator(
        frequency_domain_source_model=bilby.gw.source.lal_binary_black_hole,
        waveform_arguments={"waveform_approximant": "IMRPhenomPv2", "minimum_frequency": 20.0},
        **segment,
    )
    network = bilby.gw.detector.InterferometerList(["H1", "L1"])
    network.set_strain_data_from_power_spectral_densities(start_time=TIME - 1.5, **segment)
    network.inject_signal(waveform_generator=generator, parameters=INJECTION.copy())
    priors = bilby.gw.prior.BBHPriorDict()
    for key in fixed:
        priors[key] = INJECTION[key]
    likelihood = bilby.gw.GravitationalWaveTransient(network, generator)
    label = f"{sampler}_{len(INJECTION) - len(fixed)}"
    result = bilby.run_sampler(
        likelihood, priors, label, outdir, sampler, **SETTINGS[sampler], **settings
    )
    print(
        f"{sampler}: ln B = {result.log_bayes_factor:.2f} +/- {result.log_evidence_err:.2f}, "
        f"{result.num_likelihood_evaluations:,} calls, {result.meta_data.get('ptmpi', '')}"
    )
    for key in FREE:
        points = np.quantile(result.posterior[key], [0.05, 0.5, 0.95])
        print(f"  {key:20}", *(f"{point:10.4g}" for point in points), flush=True)


if __name__ == "__main__":
    task, outdir = sys.argv[1:]
    bilby.core.utils.setup_logger(log_level="WARNING")
    if task == "stock":
        run("ptmpi", outdir, ["geocent_time"], max_evaluations=STOCK_BUDGET)
    else:
        for sampler in SETTINGS:
            run(sampler, outdir, [key for key in INJECTION if key not in FREE])
