"""The record of attempts: when each kind is due, and what it lets a run claim."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptmpi
from ptmpi.phases.attempts import Attempts
from ptmpi.phases.exploration import start_count
from ptmpi.policy import POLICY

KINDS = "search", "push", "replicate"
EMPTY, NOTABLE, MAJOR = POLICY.notable_mass, 0.1, 0.9
MODEL = ptmpi.Model(lambda x: 0.0, {"x": (0, 1)})


def after(*results, **fields):
    attempts = Attempts(None, *[MODEL.guess] * 4, search_from=7, push_from=7, **fields)
    for kind, found in results:
        attempts = attempts.with_result(kind, found, 1000)
    return attempts


def verdicts(attempts, model=MODEL):
    return [check.passed for check in attempts.checks(model)]


def all_empty():
    return after(*((kind, EMPTY) for kind in KINDS), recaptured=1.0)


def test_each_kind_must_have_been_made_and_come_back_empty():
    assert verdicts(after()) == [False] * 3
    assert verdicts(all_empty()) == [True] * 3
    assert not all_empty().replicate_is_due


@pytest.mark.parametrize("kind", KINDS)
def test_a_notable_find_voids_its_own_kind_and_a_major_one_voids_all(kind):
    assert verdicts(all_empty().with_result(kind, NOTABLE, 0)) == [each != kind for each in KINDS]
    voided = all_empty().with_result(kind, MAJOR, 0)
    assert verdicts(voided) == [False] * 3
    assert (voided.search_from, voided.push_from, voided.replicate_is_due) == (0, 0, True)


@pytest.mark.parametrize(("kind", "due"), [("search", 7), ("push", 7), ("replicate", 0)])
def test_a_replicates_find_makes_the_others_due_at_once(kind, due):
    attempts = after((kind, NOTABLE))
    assert (attempts.search_from, attempts.push_from) == (due, due)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(KINDS), st.sampled_from([0, EMPTY, NOTABLE, MAJOR]))))
def test_only_attempts_since_the_last_find_that_voids_them_count(results):
    for kind in KINDS:
        voiding = [n for n, (k, f) in enumerate(results) if f == MAJOR or (k, f) == (kind, NOTABLE)]
        since = [each for each, _ in results[max(voiding, default=-1) + 1 :]]
        assert after(*results).empty_in_a_row(kind) == since.count(kind)


def test_replicates_that_miss_the_known_mass_are_repeated_and_then_prove_nothing():
    most = POLICY.least_replicates
    records = [after(*[("replicate", 0)] * count) for count in range(most + 1)]
    assert [each.replicate_is_due for each in records] == [True] * most + [False]
    assert [verdicts(each)[2] for each in records] == [False] * most + [None]


def test_among_many_maxima_they_go_on_until_the_run_has_doubled_since_its_last_find():
    attempts = after(("search", NOTABLE), *[("replicate", 0)] * 5, rugged=True, recaptured=0.5)
    assert attempts.with_result("replicate", 0, 1999).replicate_is_due
    assert not attempts.with_result("replicate", 0, 2000).replicate_is_due
    assert replace(attempts, recaptured=0).with_result("replicate", 0, 3999).replicate_is_due
    assert not replace(attempts, recaptured=POLICY.recapture).replicate_is_due


def test_among_many_maxima_a_late_find_is_confirmed_within_a_bounded_number_of_calls():
    attempts = after(*[("replicate", 0)] * 5, rugged=True, found_at=10**7)
    end = 10**7 + POLICY.most_patience
    due = [attempts.with_result("replicate", 0, calls).replicate_is_due for calls in (end - 1, end)]
    assert due == [True, False]


def test_among_many_maxima_the_less_they_recapture_the_more_are_made():
    def made(recaptured):
        attempts = after(rugged=True, recaptured=recaptured)
        while attempts.replicate_is_due:
            attempts = attempts.with_result("replicate", 0, 10**6)
        return len(attempts.made)

    assert [made(share) for share in (0, 0.9, 1)] == [4, 2, 2]


@pytest.mark.parametrize(("found", "is_due"), [(0, True), (MAJOR, True), (1 - 1e-9, False)])
def test_among_many_maxima_one_recapture_will_do_only_for_a_mode_that_dwarfs_all(found, is_due):
    attempts = after(
        ("search", found), ("push", NOTABLE), ("replicate", 0), rugged=True, recaptured=1.0
    )
    assert attempts.replicate_is_due == is_due
    assert not replace(attempts, rugged=False).replicate_is_due


@pytest.mark.parametrize("rugged", [False, True])
def test_among_many_maxima_they_go_on_for_a_while_if_they_miss_light_modes(rugged):
    def record(count):
        made = [("replicate", EMPTY)] * count
        return after(*made, rugged=rugged, recaptured=1.0, recaptured_by_count=0.5)

    most = round(POLICY.patience[0])
    assert [record(count).replicate_is_due for count in (most - 1, most)] == [rugged, False]
    assert verdicts(record(most))[2] is (None if rugged else True)


def test_a_mode_is_not_dominant_once_a_push_has_found_much_beside_it():
    made = ("search", 1 - 1e-9), ("push", 0.45), ("replicate", 0)
    assert after(*made, rugged=True, recaptured=1.0).replicate_is_due


def test_light_modes_are_extended_after_any_new_mode_and_until_that_finds_nothing():
    done = after(("light modes", NOTABLE), ("light modes", EMPTY), ("push", NOTABLE))
    assert after().light_modes_are_due
    assert after(("light modes", NOTABLE)).light_modes_are_due
    assert not done.with_result("replicate", 0, 0).light_modes_are_due
    assert done.with_result("replicate", EMPTY, 0).light_modes_are_due


def test_a_series_of_ever_higher_modes_raises_the_number_of_starts_only_once():
    def count(*finds):
        return start_count(after(*(("search", found) for found in finds)))

    assert count() < count(1.0) == count(1.0, 1.0, 1.0) < count(1.0, NOTABLE)


def test_doubt_grows_with_the_pushes_that_found_mass():
    records = [after(*[("push", NOTABLE), ("search", NOTABLE)] * count) for count in range(5)]
    assert [each.with_result("push", 0, 0).doubt for each in records] == [0, 0, 0.5, 1, 1]


def test_a_search_of_modes_too_many_to_list_ends_and_proves_nothing():
    attempts = after(("search", NOTABLE), unlisted=True)
    assert attempts.search_has_ended(MODEL)
    assert verdicts(attempts)[0] is None


@pytest.mark.parametrize("unlisted", [False, True])
def test_only_a_new_guess_reopens_the_search(unlisted):
    model = ptmpi.Model(lambda x: 0.0, {"x": (0, 1)}, guess=[[0.2], [0.7]])
    attempts = replace(all_empty(), guesses=model.guess[:1], unlisted=unlisted)
    np.testing.assert_array_equal(attempts.untried_guesses(model), model.guess[1:])
    assert verdicts(attempts, model) == [False, True, True]
    assert replace(attempts, guesses=model.guess).search_has_ended(model)
