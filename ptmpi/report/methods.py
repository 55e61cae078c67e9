"""A paragraph for a paper's methods, which says only what this run did."""

from collections.abc import Iterator

from ptmpi.analysis.posterior import Posterior
from ptmpi.report.document import Section
from ptmpi.report.numbers import counted, plus_minus
from ptmpi.report.verdict import is_search

REFERENCES = {
    "Del Moral et al. 2006": "Del Moral, P., Doucet, A. and Jasra, A. (2006). Sequential Monte "
    "Carlo samplers. Journal of the Royal Statistical Society B 68, 411-436.",
    "Meng and Wong 1996": "Meng, X.-L. and Wong, W. H. (1996). Simulating ratios of normalizing "
    "constants via a simple identity: a theoretical exploration. Statistica Sinica 6, 831-860.",
    "Shirts and Chodera 2008": "Shirts, M. R. and Chodera, J. D. (2008). Statistically optimal "
    "analysis of samples from multiple equilibrium states. Journal of Chemical Physics 129, "
    "124105.",
    "Syed et al. 2022": "Syed, S., Bouchard-Côté, A., Deligiannidis, G. and Doucet, A. (2022). "
    "Non-reversible parallel tempering: a scalable highly parallel MCMC scheme. Journal of the "
    "Royal Statistical Society B 84, 321-350.",
    "Torrie and Valleau 1977": "Torrie, G. M. and Valleau, J. P. (1977). Nonphysical sampling "
    "distributions in Monte Carlo free-energy estimation: umbrella sampling. Journal of "
    "Computational Physics 23, 187-199.",
}
ATTEMPTS = {
    "mode search": "a search for other modes",
    "outward push": "umbrella sampling of the tails (Torrie and Valleau 1977)",
    "replicate": "an independent run of sequential Monte Carlo (Del Moral et al. 2006)",
}


def methods_section(result: Posterior) -> Section:
    """Empty until draws are kept. The references are those that the paragraph cites."""
    if is_search(result) or result.record.outcome.phase != "sampling":
        return Section("Methods")
    text = " ".join(_sentences(result))
    return Section("Methods", [text, *(full for key, full in REFERENCES.items() if key in text)])


def methods(result: Posterior) -> str:
    """A paragraph on how this run was made, then its references, one to a line."""
    return "\n".join(methods_section(result).paragraphs)


def _sentences(result: Posterior) -> Iterator[str]:
    job, outcome = result.record.job, result.record.outcome
    program = f"ptmpi {job.versions.get('ptmpi', '')}".strip()
    yield f"We sampled the posterior of {counted(len(result.names), 'parameter')} with {program}."
    # Runs in the first file format have no events, and came from another algorithm.
    is_described = bool(outcome.events) and all(c.name != "continuation" for c in result.checks)
    if is_described:
        yield from _algorithm(result)
    if failed := outcome.nan_count + outcome.timeout_count:
        yield f"Calls that returned NaN or timed out ({failed:,}) counted as zero likelihood."
    yield (
        f"The run made {counted(result.evaluations, 'likelihood evaluation')}, and its effective "
        f"sample size after the warm-up was {result.ess:,.0f} for the worst parameter or mode."
    )
    if not result.converged:
        yield "It had not converged."
    if outcome.approximation:
        yield outcome.approximation
    if result.log_evidence is not None:
        figure = plus_minus(result.log_evidence, result.log_evidence_error)
        how = ", by bridge sampling (Meng and Wong 1996)"
        if result.log_evidence == outcome.ladder_log_evidence:
            how = ", by MBAR over all temperatures (Shirts and Chodera 2008)"
        yield f"The evidence is ln Z = {figure}{how * is_described}."


def _algorithm(result: Posterior) -> Iterator[str]:
    outcome, first = result.record.outcome, result.record.outcome.events[0]
    if first.phase == "SMC":
        yield "The run began from the prior, by sequential Monte Carlo (Del Moral et al. 2006)."
    else:
        yield "The run began from the draws of an earlier run."
    if outcome.has_symmetry:
        yield "Exchangeable components were sampled in one order, and then permuted at random."
    if any(event.phase == "Boosted" for event in outcome.events):
        stage = "The draws come from" if outcome.approximation else "The warm-up included"
        yield f"{stage} chains with a dynamic temperature."
    walkers = counted(result.thinned.walkers, "walker")
    if len(outcome.betas) > 1:
        yield (
            f"We used non-reversible parallel tempering (Syed et al. 2022), with {walkers} at each "
            f"of {len(outcome.betas)} temperatures."
        )
    else:
        yield f"We used {walkers} at one temperature."
    if outcome.acceptance:
        yield f"The moves at T=1 were {_listed(list(outcome.acceptance))}."
    if made := [ATTEMPTS[c.name] for c in result.checks if c.passed and c.name in ATTEMPTS]:
        yield f"No further posterior mass of note was found by {_listed(made, 'or')}."


def _listed(items: list[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, (", ".join(items[:-1]), items[-1])))
