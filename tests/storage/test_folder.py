import errno
import fcntl
import multiprocessing
import os
import resource
import time
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from ptmpi.errors import InputError, StorageError
from ptmpi.record import Draws, Job, Outcome
from ptmpi.store import checksummed, lock
from ptmpi.store.folder import Folder
from ptmpi.store.reading import read_record
from ptmpi.store.snapshot import Snapshot, draws_path, state_numbers, state_path

START = Snapshot(Job((), (), {}, 1, {"ess": 100}, {}), Outcome("running", "sampling", 0))


def draws(number, length=4):
    points = np.random.default_rng(number).random((3, length, 2))
    flat = points[..., 0].copy()
    mode = np.zeros(flat.shape, int)
    return Draws(number, points, flat, flat, points[..., :0], mode, flat, points[0], flat[0])


def save(folder, snapshot, length=4):
    """Add a round, and count it as one evaluation."""
    number = snapshot.outcome.evaluations + 1
    files = np.vstack([snapshot.draw_files, folder.add_draws([draws(number, length)])])
    outcome = replace(snapshot.outcome, evaluations=number)
    sizes = np.append(snapshot.draw_bytes, length)
    snapshot = replace(snapshot, outcome=outcome, draw_files=files, draw_bytes=sizes)
    folder.add_state({"snapshot": snapshot})
    return snapshot


def fill(path, saves):
    folder, snapshot = Folder(path), START
    folder.add_state({"snapshot": START})
    for _ in range(saves):
        snapshot = save(folder, snapshot)
    return folder, snapshot


def rounds_in(path, said=None):
    record = read_record(path, pytest.fail if said is None else said.append)
    return [each.round for each in record.read_draws()]


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(lock, "_RETRY_SECONDS", 0.1)


def test_rounds_come_back_in_order_and_old_states_are_thinned(tmp_path):
    fill(tmp_path, 21)
    assert rounds_in(tmp_path) == list(range(1, 22))
    assert state_numbers(tmp_path) == [21, 20, 16, 8, 4, 2, 1, 0]
    with h5py.File(draws_path(tmp_path, 7)) as file:  # plain HDF5, with no help from ptmpi
        assert np.array_equal(file["7/points"], draws(7).points)


def test_rounds_that_became_warm_up_are_left_out(tmp_path):
    folder, snapshot = fill(tmp_path, 3)
    save(folder, replace(snapshot, outcome=replace(snapshot.outcome, first_kept_round=3)))
    assert rounds_in(tmp_path) == [3, 4]


def test_any_changed_byte_and_any_cut_is_noticed(tmp_path):
    path = tmp_path / "file.h5"
    checksummed.write(path, {"leaf": [np.arange(3.0)]})
    good = path.read_bytes()

    def assert_noticed():
        with pytest.raises(checksummed.DamagedError), checksummed.verified(path):
            pass

    with path.open("r+b", buffering=0) as file:
        for offset, byte in enumerate([*good, 1]):
            os.pwrite(file.fileno(), bytes([byte ^ 1]), offset)
            assert_noticed()
            os.pwrite(file.fileno(), bytes([byte]), offset)
        file.truncate(len(good))
        with checksummed.verified(path):
            pass
        for length in range(len(good) - 1, 0, -97):
            file.truncate(length)
            assert_noticed()


@pytest.mark.parametrize("name", [state_path, draws_path])
@pytest.mark.parametrize("keep", [0, 600, -1])
def test_damage_to_the_newest_save_falls_back_and_says_so(tmp_path, name, keep):
    fill(tmp_path, 3)
    path, said = name(tmp_path, 3), []
    path.write_bytes(path.read_bytes()[:keep])
    assert rounds_in(tmp_path, said) == [1, 2]
    assert path.name in said[0]
    assert "state-000002.h5" in said[0]


@pytest.mark.parametrize(("ess", "status"), [(110, "unconverged"), (200, "converged")])
def test_a_lost_old_draws_file_costs_only_its_own_draws(tmp_path, ess, status):
    folder, snapshot = fill(tmp_path, 4)
    outcome = replace(snapshot.outcome, status="converged", ess=ess)
    save(folder, replace(snapshot, outcome=outcome))
    draws_path(tmp_path, 2).unlink()
    said = []
    assert rounds_in(tmp_path, said) == [1, 3, 4, 5]
    assert "draws-000002.h5 is missing" in said[0]
    left = read_record(tmp_path, said.append).outcome
    assert (left.evaluations, left.ess, left.status) == (5, pytest.approx(0.8 * ess), status)


def test_a_lost_file_of_warm_up_is_not_missed(tmp_path):
    folder, snapshot = fill(tmp_path, 3)
    save(folder, replace(snapshot, outcome=replace(snapshot.outcome, first_kept_round=3)))
    draws_path(tmp_path, 2).unlink()
    assert rounds_in(tmp_path) == [3, 4]


def test_an_intact_file_from_elsewhere_is_not_taken_for_ours(tmp_path):
    fill(tmp_path, 2)
    draws_path(tmp_path, 2).write_bytes(draws_path(tmp_path, 1).read_bytes())
    assert rounds_in(tmp_path, []) == [1]


def test_nothing_intact_is_an_error(tmp_path):
    fill(tmp_path, 0)
    state_path(tmp_path, 0).write_bytes(b"")
    with pytest.raises(StorageError, match=r"no save .* is intact"):
        rounds_in(tmp_path)


def test_another_format_is_named(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checksummed, "FORMAT_VERSION", 99)
        fill(tmp_path, 1)
    with pytest.raises(StorageError, match="format 99"):
        rounds_in(tmp_path)


def test_a_reader_outlives_the_pruning_of_its_state(tmp_path, monkeypatch):
    folder, snapshot = fill(tmp_path, 3)
    opened = checksummed.opened

    def overtaken(*arguments):
        nonlocal snapshot
        while snapshot.outcome.evaluations < 7:
            snapshot = save(folder, snapshot)
        return opened(*arguments)

    monkeypatch.setattr(checksummed, "opened", overtaken)
    assert rounds_in(tmp_path) == list(range(1, 8))


def test_a_write_that_runs_out_of_room_leaves_earlier_saves(tmp_path):
    folder, snapshot = fill(tmp_path, 2)
    before = sorted(tmp_path.iterdir())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(StorageError, match=r"could not write .*Earlier saves are intact"):
            save(folder, snapshot, length=10_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sorted(tmp_path.iterdir()) == before
    assert rounds_in(tmp_path) == [1, 2]


def test_a_folder_of_other_things_is_refused_untouched(tmp_path):
    (tmp_path / "thesis.tex").write_text("precious")
    with pytest.raises(InputError, match=r"thesis\.tex"):
        Folder(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        Folder(tmp_path / "thesis.tex")
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_one_job_at_a_time_and_readers_see_when_it_is_gone(tmp_path):
    folder, _ = fill(tmp_path, 1)
    with pytest.raises(InputError, match="in use by another job"):
        Folder(tmp_path)
    assert read_record(tmp_path, pytest.fail).outcome.status == "running"
    folder.close()
    assert read_record(tmp_path, pytest.fail).outcome.status == "stopped"
    Folder(tmp_path).close()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_does_not_keep_the_lock(tmp_path):
    context = multiprocessing.get_context("fork")
    folder, started = Folder(tmp_path), context.Event()
    child = context.Process(target=lambda: (started.set(), time.sleep(60)))
    child.start()
    try:
        started.wait()
        with pytest.raises(InputError):
            Folder(tmp_path)
        folder.close()
        Folder(tmp_path).close()
    finally:
        child.kill()
        child.join()


def test_without_file_locks_two_jobs_still_never_write_in_turn(tmp_path, monkeypatch):
    def no_locks(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    first, snapshot = fill(tmp_path, 1)
    save(Folder(tmp_path), snapshot)
    with pytest.raises(StorageError, match="taken over"):
        save(first, snapshot)
    assert rounds_in(tmp_path) == [1, 2]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named(tmp_path):
    folder, snapshot = fill(tmp_path, 2)
    Path(f"{state_path(tmp_path, 3)}{checksummed.TEMPORARY}").symlink_to("/dev/full")
    with pytest.raises(StorageError, match="No space left on device"):
        save(folder, snapshot)
    assert rounds_in(tmp_path) == [1, 2]
