"""The names in format 2 are permanent. Add to PINNED; never change or remove what is there."""

import json
from dataclasses import fields, is_dataclass, make_dataclass

import h5py
import pytest
from stored_runs import model, run

from ptmpi import record
from ptmpi.store.codec import decode, encode
from ptmpi.store.schema import NAMES

PINNED = [
    "job outcome draw_files draws curves identity draw_bytes lost_ess lost_round",
    "parameters derived fixed seed settings versions command directory evidence_note folder guess",
    "name label unit prior low high periodic uniform_in",
    "status phase evaluations checks nan_count first_kept_round ess ess_by_parameter r_hat "
    "log_evidence log_evidence_error ladder_log_evidence ladder_log_evidence_error best_fit modes "
    "betas swap_rates round_trips acceptance history recursion approximation effort events "
    "timeout_count failure has_symmetry",
    "name passed finding advice",
    "point log_likelihood log_posterior",
    "label weight error",
    "evaluations phase beta mean_log_likelihood boost acceptance ess",
    "likelihood stepping waiting tuning saving wall ranks usable_ranks",
    "evaluations phase reason",
    "round points log_likelihood log_prior derived mode weights extra_points extra_weights",
    "title x_label y_label x y error fitted grid predictions log_y series",
    "prior zeros modes log_evidence_offset zero_share evaluations",
    "latent points log_likelihood log_prior derived",
    "betas latent points log_likelihood sample_latent sample_log_likelihood sample_weights "
    "mode_latent evaluations nans next_round",
]


@pytest.mark.parametrize(("cls", "pinned"), list(zip(NAMES, PINNED, strict=True)))
def test_names_are_only_added(cls, pinned):
    names, pinned = NAMES[cls].split(), pinned.split()
    assert set(pinned) <= set(names)
    for name, field in zip(names, fields(cls), strict=True):
        assert field.name == name or field.name not in names, "the order is not the fields'"
        has_default = field.default is not field.default_factory  # or else both are MISSING
        assert name in pinned or has_default, "stored runs do not have this field"


def test_every_class_of_the_record_is_named():
    classes = {each for each in vars(record).values() if is_dataclass(each)}
    assert classes - set(NAMES) == {record.Record}


def test_a_renamed_field_and_an_unknown_name_do_not_break_reading(monkeypatch):
    renamed = make_dataclass("Transition", [("calls", int), ("entered", str), ("why", str)])
    monkeypatch.setitem(NAMES, renamed, NAMES[record.Event])
    tree = encode(record.Event(5, "warm-up", "a new mode"), {}, "event")
    assert decode(tree | {"from_a_later_version": 1}, renamed, None) == renamed(*tree.values())
    assert encode(renamed(*tree.values()), {}, "event") == tree


def test_the_permanent_layers_name_no_class(output):
    run("finished", model(), output)
    with h5py.File(max(output.glob("state-*.h5"))) as file:
        assert file.attrs["format_version"] == 2
        assert {"restart/betas", "restart/latent", "fingerprint/zeros.points"} <= {
            f"{group}/{name}" for group in file for name in file[group]
        }
        for layer in ("snapshot", "successor", "fingerprint", "restart"):
            assert "$class" not in json.dumps(json.loads(file[layer]["json"][()].tobytes()))
