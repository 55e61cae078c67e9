import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ptmpi.model import Evaluation
from ptmpi.session.journal import Journal


def replay(journal, batches, most_calls):
    """Returns the values of the batches that were finished, and the calls that it took."""
    values, calls = [], 0
    for latent in batches:
        batch = journal.batch_for(latent)
        for row in np.flatnonzero(~batch.done)[::-1][: most_calls - calls]:
            batch.keep([row], Evaluation(2 * latent[[row]], latent[[row]].sum(1), 1, 0))
            calls += 1
        if not batch.done.all():
            break
        values.append(journal.pass_batch().log_likelihood)
    return values, calls


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 6), min_size=1, max_size=5), st.integers(1, 8))
def test_however_often_it_is_stopped_each_row_is_called_once(sizes, most_calls):
    rng = np.random.default_rng(0)
    batches, journal, values, total = [rng.random((size, 2)) for size in sizes], Journal(), [], 0
    while len(values) < len(batches):
        journal = Journal(journal.pack())
        values, calls = replay(journal, batches, most_calls)
        total += calls
    assert total == journal.calls == sum(sizes)
    assert np.array_equal(np.concatenate(values), np.concatenate(batches).sum(1))


def test_other_rows_drop_the_rest_of_the_journal():
    journal, same = Journal(), np.ones((2, 2))
    replay(journal, [same, 2 * same, 3 * same], 99)
    values, calls = replay(Journal(journal.pack()), [same, 5 * same, 3 * same], 99)
    assert (calls, values[1].tolist()) == (4, [10, 10])
