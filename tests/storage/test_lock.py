"""The lock on network file systems, whose behaviour is imitated as flock(2) describes it."""

import errno
import fcntl
import io
import socket
from pathlib import Path

import pytest

from ptmpi.errors import InputError, StorageError
from ptmpi.store import lock
from ptmpi.store.lock import Lock


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(lock, "_RETRY_SECONDS", 0.05)
    monkeypatch.setattr(lock, "_HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(lock, "_DEAD_AFTER_SECONDS", 1.0)


def held_by_another_node(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "node7")
        return Lock(folder, pytest.fail)


def test_a_live_job_on_another_node_keeps_its_folder(tmp_path, monkeypatch):
    first = held_by_another_node(tmp_path, monkeypatch)
    with pytest.raises(InputError, match=r"in use .* on node7.*delete .*\.lock"):
        Lock(tmp_path, lambda text: None)
    first.confirm()
    first.release()


def test_a_lock_that_the_server_keeps_for_a_dead_node_is_taken_over(tmp_path, monkeypatch):
    dead, said = held_by_another_node(tmp_path, monkeypatch), []
    dead._released.set()  # the heartbeat stops, and the lock stays
    second = Lock(tmp_path, said.append)
    assert "taking over" in said[-1]
    second.confirm()
    with pytest.raises(StorageError, match="taken over"):  # in case it was only asleep
        dead.confirm()
    with pytest.raises(InputError, match="in use"):
        Lock(tmp_path, pytest.fail)
    dead.release()
    second.release()


def test_a_holder_that_has_no_heartbeat_is_named_with_the_remedy(tmp_path):
    (tmp_path / ".lock").write_text("node7 123 abcdef")  # as 0.1.0 did
    with (tmp_path / ".lock").open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        with pytest.raises(InputError, match=r"process 123 on node7.*delete"):
            Lock(tmp_path, pytest.fail)


def test_smb_refuses_a_locked_file_to_other_descriptors(tmp_path, monkeypatch):
    flock, open_file = fcntl.flock, Path.open

    def refuse(*arguments):
        raise PermissionError(errno.EACCES, "Permission denied")

    def smb_flock(descriptor, mode):
        try:
            flock(descriptor, mode)
        except BlockingIOError:
            refuse()

    class Mandatory(io.FileIO):
        read = readall = write = refuse

    def smb_open(path, mode="r", *arguments, **keywords):
        if path.name == ".lock":
            return Mandatory(path, mode.replace("b", ""))
        return open_file(path, mode, *arguments, **keywords)

    monkeypatch.setattr(fcntl, "flock", smb_flock)
    monkeypatch.setattr(Path, "open", smb_open)
    first = Lock(tmp_path, pytest.fail)
    first.confirm()
    assert not lock.is_abandoned(tmp_path)
    with pytest.raises(InputError, match=f"in use .* on {socket.gethostname()}"):
        Lock(tmp_path, pytest.fail)
    first.release()
    assert lock.is_abandoned(tmp_path)
