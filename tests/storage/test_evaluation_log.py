import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ptmpi.model import Model
from ptmpi.run.evaluation_log import EvaluationLog

MODEL = Model(lambda x: (0.0, x.sum()), dict.fromkeys("ab", stats.norm()), blobs=["sum"])


def replay(log, batches, most_calls):
    """Returns the values of the batches that were finished, and the calls that it took."""
    values, calls = [], 0
    for latent in batches:
        batch = log.batch_for(latent, MODEL)
        for row in np.flatnonzero(~batch.done)[::-1][: most_calls - calls]:
            batch.keep([row], MODEL.evaluate(latent[[row]], nan_is_zero=False))
            calls += 1
        if not batch.done.all():
            break
        values.append(log.pass_batch().blobs[:, 0])
    return values, calls


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 6), min_size=1, max_size=5), st.integers(1, 8))
def test_however_often_it_is_stopped_each_row_is_called_once(sizes, most_calls):
    rng = np.random.default_rng(0)
    batches, log, values, total = [rng.random((size, 2)) for size in sizes], EvaluationLog(), [], 0
    while len(values) < len(batches):
        log = EvaluationLog(log.pack())
        values, calls = replay(log, batches, most_calls)
        total += calls
    assert total == log.calls == sum(sizes)
    assert np.array_equal(np.concatenate(values), np.concatenate(batches).sum(1))


def test_other_rows_drop_the_rest_of_the_log():
    log, same = EvaluationLog(), np.ones((2, 2))
    replay(log, [same, 2 * same, 3 * same], 99)
    values, calls = replay(EvaluationLog(log.pack()), [same, 5 * same, 3 * same], 99)
    assert (calls, values[1].tolist()) == (4, [10, 10])
