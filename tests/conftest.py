import gc
import io
import os
import shutil
import time

# Set before NumPy loads, and passed on to the jobs that tests start.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that take minutes")
    parser.addoption("--kernel", metavar="FILE:CLASS", help="for kernels/test_own_kernel.py")
    parser.addoption(
        "--require-mpio", action="store_true", help="fail unless saves use parallel HDF5"
    )


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    """Under mpirun, one rank's report is enough. A failure on any rank is printed below."""
    if int(os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ.get("PMI_RANK") or 0):
        config.get_terminal_writer()._file = io.StringIO()


def pytest_collection_modifyitems(config, items):
    """A slow MPI test is left out, since to skip it would be a failure."""
    if not config.getoption("--slow"):
        left_out = [each for each in items if all(map(each.get_closest_marker, ("slow", "mpi")))]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [each for each in items if each not in left_out]


def pytest_collection_finish():
    gc.freeze()  # the collector would otherwise go through every imported package again and again


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("takes minutes: pass --slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """With --with-mpi or --only-mpi, a skipped MPI test is a failure."""
    report = yield
    asked = any(item.config.getoption(name, False) for name in ("--with-mpi", "--only-mpi"))
    if asked and report.skipped and item.get_closest_marker("mpi"):
        report.outcome = "failed"
        report.longrepr = f"an MPI test was skipped: {report.longrepr}"
    if asked and report.failed:
        from mpi4py import MPI

        # The other ranks would wait for this one for ever.
        item.config.pluginmanager.getplugin("capturemanager").suspend_global_capture()
        os.write(2, f"\n{item.nodeid} on rank {MPI.COMM_WORLD.rank}:\n{report.longrepr}\n".encode())
        time.sleep(0.5)
        MPI.COMM_WORLD.Abort(1)
    return report


@pytest.fixture(scope="session")
def unbroken_run():
    """jobs.JOB on the two-peak model, run in one go."""
    import two_peaks
    from jobs import JOB

    import ptmpi

    return ptmpi.sample(two_peaks.model(), **JOB)


@pytest.fixture(scope="session")
def unbroken(unbroken_run):
    from jobs import fingerprint

    return fingerprint(unbroken_run)


@pytest.fixture(scope="session")
def final_status(unbroken_run):
    return 0 if unbroken_run.converged else 3


@pytest.fixture(scope="session")
def first_half(tmp_path_factory):
    """The folder of that job, at jobs.HALF of its budget. Tests change only copies of it."""
    import two_peaks
    from jobs import HALF, JOB

    import ptmpi

    folder = tmp_path_factory.mktemp("first half")
    ptmpi.sample(two_peaks.model(), output=folder, **JOB | {"max_evaluations": HALF})
    return folder


@pytest.fixture
def half_done(first_half, output):
    """Starts `output` there, for a test that has no need of the warm-up. Gives its evaluations."""
    import ptmpi

    return ptmpi.load(shutil.copytree(first_half, output)).evaluations


@pytest.fixture(autouse=True)
def _fresh_process():
    from jobs import forget_signals

    yield
    forget_signals()  # afterwards, since the next test's wider fixtures come before this one


@pytest.fixture
def output(tmp_path):
    return tmp_path / "a run"
