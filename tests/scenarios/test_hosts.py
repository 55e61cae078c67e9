"""Jobs on two hosts, which are network namespaces joined by one link, with MPI over TCP.

The namespaces are private to each job, reach nothing else, and end with it.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
import two_peaks
from jobs import JOB, JOB_FLAGS, MODEL, command, fingerprint, finish, started, wait_for

import ptmpi
from ptmpi.store.snapshot import state_numbers

NEAR, FAR = "192.0.2.1", "192.0.2.2"
UNSHARE = [
    "unshare",
    "--map-root-user",
    "--net",
    "--uts",
    "--pid",
    "--fork",
    "--mount-proc",
    "--kill-child",
]
NETWORK = f"""set -e
mount -t tmpfs tmpfs /run
hostname near
ip netns add far
ip link add name eth0 type veth peer name eth0 netns far
for host in "ip {NEAR}" "ip -n far {FAR}"; do
    ${{host% *}} address add ${{host##* }}/24 dev eth0
    ${{host% *}} link set lo up
    ${{host% *}} link set eth0 up
done
for ip in ip "ip -n far"; do  # MPI passes over a link that is still coming up
    until $ip link show eth0 | grep -q "state UP"; do sleep 0.05; done
done
"""
SLOW_LINK = """
for tc in tc "tc -n far"; do $tc qdisc add dev eth0 root tbf rate 2mbit burst 16k latency 1s; done
"""
ENV = {
    "UCX_TLS": "tcp,self",
    "FI_PROVIDER": "tcp",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
    "PYTHONPATH": os.pathsep.join(sys.path),
    "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin",
}


@contextmanager
def on_two_hosts(folder, words, link="", far_setup="", **keywords):
    """Ranks 0 and 1 run on the near host, and 2 and 3 on the far one."""
    probe = ["sh", "-c", f"{NETWORK}{link}\nmpirun --version | grep -q HYDRA"]
    if not shutil.which("unshare") or subprocess.call([*UNSHARE, *probe], env=os.environ | ENV):
        pytest.skip("needs network namespaces, iproute2, and MPICH's mpirun")
    remote_shell = folder / "rsh"
    line = f'set -e; hostname far; {far_setup or ":"}; eval "$@"'
    enter = f"ip netns exec far unshare --uts sh -c {shlex.quote(line)}"
    remote_shell.write_text(f'#!/bin/sh\nshift\nexec {enter} sh "$@"\n')
    remote_shell.chmod(0o755)
    mpirun = ["mpirun", "-launcher", "rsh", "-launcher-exec", remote_shell, "-localhost", NEAR]
    mpirun += ["-hosts", f"{NEAR}:2,{FAR}:2", "-n", 4, *words]
    counters = shlex.quote(str(folder / "link.json"))
    script = f'{NETWORK}{link}\ntrap "ip -j -s link show eth0 >{counters}" EXIT\n"$@"'
    with started([*UNSHARE, "sh", "-c", script, "sh", *map(str, mpirun)], ENV, **keywords) as job:
        yield job


def bytes_from_far(folder):
    return json.loads((folder / "link.json").read_text())[0]["stats64"]["rx"]["bytes"]


def on_near_host(job, line):
    spaces = [f"--target={job.pid}", "--user", "--net", "--mount", "--preserve-credentials"]
    words = ["nsenter", *spaces, f"--pid=/proc/{job.pid}/ns/pid_for_children", "sh", "-c", line]
    subprocess.run(words, env=os.environ | ENV, check=True)


def run_command(output, *words):
    return command("run", MODEL, *words, "-o", output, *JOB_FLAGS)


@pytest.mark.parametrize(
    ("layout", "link"),
    [("rungs", ""), pytest.param("auto", SLOW_LINK, marks=pytest.mark.slow)],
    ids=["a quick link", "a slow link"],
)
def test_the_same_bits(tmp_path, output, unbroken, final_status, layout, link):
    with on_two_hosts(tmp_path, run_command(output, f"--layout={layout}"), link) as job:
        text = finish(job, final_status)
    assert fingerprint(output) == unbroken
    assert bytes_from_far(tmp_path) > 8 * JOB["max_evaluations"]  # not through shared memory
    assert not re.search("no answer|saves alone", text)


WITHOUT_THE_FOLDER = """
import os, socket, sys, ptmpi, two_peaks
from jobs import JOB, fingerprint
result = ptmpi.sample(two_peaks.model(), output=sys.argv[1], **JOB)
assert os.path.exists(sys.argv[1]) == (socket.gethostname() == "near") == (two_peaks.RANK < 2)
assert fingerprint(result) == sys.argv[2]
"""


def test_a_host_without_the_folder(tmp_path, unbroken):
    import h5py

    disk = tmp_path / "disk"
    disk.mkdir()
    ptmpi.sample(two_peaks.model(), output=disk / "run", **JOB | {"max_evaluations": 10_000})
    words = [sys.executable, "-c", WITHOUT_THE_FOLDER, disk / "run", unbroken]
    hide = f"mount -t tmpfs tmpfs {shlex.quote(str(disk))}"
    with on_two_hosts(tmp_path, words, far_setup=hide) as job:
        text = finish(job, 0)
    assert ("saves alone: ranks 2, 3 cannot write" in text) == h5py.get_config().mpi
    assert fingerprint(disk / "run") == unbroken


@pytest.mark.slow
@pytest.mark.parametrize("comes_back", [False, True], ids=["for good", "for a while"])
def test_a_link_that_dies(tmp_path, output, unbroken, final_status, comes_back):
    log = tmp_path / "log"
    words = run_command(output, "delay=0.002", "--checkpoint-every=1000")
    with log.open("w") as stream, on_two_hosts(tmp_path, words, stderr=stream) as job:
        wait_for(lambda: re.search(r"[1-9],\d{3} of [\d,]+ evaluations", log.read_text()), job)
        assert state_numbers(output) == [0]
        on_near_host(job, "ip -n far link set eth0 down")
        wait_for(lambda: re.search(r"waiting for ranks? (1, )?[23]", log.read_text()), job)
        wait_for(lambda: max(state_numbers(output)), job)
        assert ptmpi.load(output).evaluations > 1000
        if comes_back:
            on_near_host(job, "ip -n far link set eth0 up")
            finish(job, final_status)
        else:
            on_near_host(job, f"kill -USR1 {(output / '.owner').read_text().split()[1]}")
            wait_for(lambda: "ending every rank by force" in log.read_text(), job)
            assert ptmpi.load(output).status == "stopped"
    assert fingerprint(ptmpi.sample(two_peaks.model(), output=output, **JOB)) == unbroken
