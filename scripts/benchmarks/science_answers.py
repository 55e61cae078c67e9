"""Compare a result with its problem's known answer: (whether it meets it, what was found)."""

import json
from functools import partial

import numpy as np
from science_posteriordb import MODELS
from science_problems import PROBLEMS


def column(result, name):
    return result.samples[:, result.names.index(name)]


def dmpc(result, data):
    published = json.loads((data / "refl_dmpc/published.json").read_text())
    shifts = {
        name: abs(np.median(column(result, name)) - entry["median"]) / entry["half_width_68"]
        for name, entry in published.items()
    }
    worst = max(shifts, key=shifts.get)
    met = shifts[worst] < 0.5 and result.evaluations < 1_800_000 / 5
    return met, f"worst median {shifts[worst]:.2f} sigma off ({worst})"


def film(result, data):
    low, high = np.quantile(column(result, "thickness_2"), [0.025, 0.975])
    return 258 < low < high < 260, f"95% of the thickness in {low:.2f} to {high:.2f} Å"


def slab_chi_squared(point, data):
    """The best known value is 149.0."""
    (curve,) = PROBLEMS["three_slabs"](data).curves(point[None], point)
    return np.sum(((curve.fitted - curve.y) / (1.5 * curve.error)) ** 2)


def slab_findings(samples, best, data):
    shares = np.bincount(samples[:, 1::2].argmin(axis=1), minlength=3) / len(samples)
    chi_squared = slab_chi_squared(best, data)
    families = " / ".join(f"{share:.3f}" for share in shares)
    return (
        chi_squared < 149.5,
        f"chi-squared {chi_squared:.1f}; tails in slab 1 / 2 / 3: {families}",
    )


def three_slabs(result, data):
    return slab_findings(result.samples, result.best_fit.point, data)


def toi141(result, data):
    period = column(result, "period_2")
    shares = [np.mean(np.abs(period - alias) < 0.005) for alias in (4.7851, 4.7599)]
    found = f"4.785 d: {shares[0]:.3f}; 4.760 d: {shares[1]:.3f}"
    return all(0.4 <= share <= 0.6 for share in shares), found


def peg51(result, data):
    period, amplitude = (np.median(column(result, name)) for name in ("period_1", "amplitude_1"))
    met = abs(period - 4.23079) < 1e-5 and abs(amplitude - 55) < 1
    return met, f"{period:.6f} d, {amplitude:.2f} m/s"


def hd164922(result, data):
    published = json.loads((data / "rv_hd164922/published.json").read_text())
    names = {
        "period_c": "period_1",
        "K_c": "amplitude_1",
        "period_b": "period_2",
        "K_b": "amplitude_2",
    }
    medians = {key: np.median(column(result, name)) for key, name in names.items()}
    met = all(published[key][0] <= median <= published[key][2] for key, median in medians.items())
    return met, "{:.3f} d, {:.2f} m/s; {:.1f} d, {:.2f} m/s".format(*medians.values())


def has_periods(periods, result, data):
    """Whether nearly every draw has a planet within 10% of each of these, in days."""
    names = [name for name in result.names if name.startswith("period")]
    drawn = np.column_stack([column(result, name) for name in names])
    shares = (np.abs(drawn[..., None] / periods - 1) < 0.1).any(axis=1).mean(axis=0)
    found = "; ".join(f"{p:g} d: {share:.3f}" for p, share in zip(periods, shares, strict=True))
    return shares.min() > 0.9, found


def evidence_within(low, high, result, data):
    if result.log_evidence is None:
        return False, "no evidence"
    found, error = result.log_evidence / np.log(10), result.log_evidence_error / np.log(10)
    return low <= found <= high, f"log10 Z = {found:.3f} ± {error:.3f}"


def posteriordb(name, result, data):
    reference = json.loads((data / "posteriordb" / name / "reference.json").read_text())
    mean, width = np.array(
        [[reference["parameters"][n][key] for n in result.names] for key in ("mean", "sd")]
    )
    shift = np.max(np.abs(result.samples.mean(axis=0) - mean) / width)
    stretch = np.max(np.abs(result.samples.std(axis=0) / width - 1))
    return (
        shift < 0.1 and stretch < 0.1,
        f"means within {shift:.3f} sd, widths within {stretch:.1%}",
    )


ANSWERS = {judge.__name__: judge for judge in (dmpc, film, three_slabs, toi141, peg51, hd164922)}
ANSWERS |= {
    "toi141_blind": partial(has_periods, [4.78]),  # Espinoza et al. 2020
    "hd164922_four": partial(has_periods, [12.46, 41.76, 75.7, 1207]),  # Rosenthal et al. 2021
    "hd10180": partial(has_periods, [5.76, 16.36, 49.75, 122.8, 603, 2231]),  # Lovis et al. 2011
    "eprv3_0": partial(evidence_within, -211.977 - 0.02, -211.977 + 0.02),
    "eprv3_1": partial(evidence_within, -193.68 - 0.15, -193.68 + 0.15),
    "eprv3_2": partial(evidence_within, -175.753, -172.522),
}
ANSWERS |= {build.__name__: partial(posteriordb, build.__name__) for build in MODELS}
