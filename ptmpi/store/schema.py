"""The permanent names in a file, in the order of each class's fields.

Names are only ever added. A field can be renamed in the code, and keeps its name here. A class that
is not listed is stored under its own names, and so belongs in the cache alone.
"""

from ptmpi import record
from ptmpi.store.snapshot import Snapshot

NAMES: dict[type, str] = {
    Snapshot: "job outcome draw_files draws curves identity draw_bytes lost_ess lost_round",
    record.Job: "parameters derived fixed seed settings versions command directory evidence_note "
    "folder guess",
    record.Parameter: "name label unit prior low high periodic uniform_in",
    record.Outcome: "status phase evaluations checks nan_count first_kept_round ess "
    "ess_by_parameter r_hat log_evidence log_evidence_error ladder_log_evidence "
    "ladder_log_evidence_error best_fit modes betas swap_rates round_trips acceptance history "
    "recursion approximation effort events timeout_count failure has_symmetry",
    record.Check: "name passed finding advice",
    record.BestFit: "point log_likelihood log_posterior",
    record.ModeWeight: "label weight error",
    record.Milestone: "evaluations phase beta mean_log_likelihood boost acceptance ess",
    record.Effort: "likelihood stepping waiting tuning saving wall ranks usable_ranks",
    record.Event: "evaluations phase reason",
    record.Draws: "round points log_likelihood log_prior derived mode weights extra_points "
    "extra_weights",
    record.Curve: "title x_label y_label x y error fitted grid predictions log_y series",
    record.ModelFingerprint: "prior zeros modes log_evidence_offset zero_share evaluations",
    record.Probes: "latent points log_likelihood log_prior derived",
    record.Restart: "betas latent points log_likelihood sample_latent sample_log_likelihood "
    "sample_weights mode_latent evaluations nans next_round",
}
