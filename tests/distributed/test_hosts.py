"""Two network namespaces stand for two hosts. Two links join them, and nothing else."""

import json
import os
import secrets
import subprocess
import time

import pytest

from support.launching import RANKS, started

TIMEOUT = 12


def ip(words):
    subprocess.run(["ip", *words.split()], check=True, capture_output=True, timeout=20)


@pytest.fixture
def hosts():
    names = [f"rushlight-{secrets.token_hex(4)}" for _ in range(2)]
    try:
        ip(f"netns add {names[0]}")
    except (OSError, subprocess.CalledProcessError):
        if "CI" in os.environ and os.geteuid() == 0:
            raise
        pytest.skip("making network namespaces needs root and iproute2")
    try:
        ip(f"netns add {names[1]}")
        for net, link in enumerate(["other", "chosen"]):
            ip(f"-n {names[0]} link add {link} type veth peer name {link} netns {names[1]}")
            for number, name in enumerate(names, 1):
                ip(f"-n {name} addr add 10.9.{net}.{number}/24 dev {link}")
                ip(f"-n {name} link set {link} up")
                ip(f"-n {name} link set lo up")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False, timeout=20)


def across(hosts, folder, *words):
    """Start a job from the first host. The second sees nothing in `folder/data`."""
    (data := folder / "data").mkdir(exist_ok=True)
    (shell := folder / "enter").write_text(
        f"""#!/bin/sh
case $1 in *.1) n={hosts[0]} hide=:;; *) n={hosts[1]} hide="mount -t tmpfs none {data}";; esac
shift
exec ip netns exec $n unshare --uts --mount sh -c "hostname $n; $hide; exec $*"
"""
    )
    shell.chmod(0o755)
    flags = ["--hosts", "10.9.1.1,10.9.1.2", "--nics", "chosen", "--remote-shell", shell]
    # These hosts share their memory, and UCX would find that out.
    before = ["ip", "netns", "exec", hosts[0], "env", "UCX_TLS=tcp,self"]
    return started(*flags, *words, before=before, cwd=folder)


def test_a_host_that_lacks_the_data_fetches_it(hosts, tmp_path):
    (tmp_path / "data").mkdir()
    rows = "".join(f"{n},{n % 7},{n * 0.37}\n" for n in range(60))
    (tmp_path / "data" / "rows.csv").write_text(f"a,b,y\n{rows}")
    words = "-n 3 --data-server-port 23000 train mlp --data data/rows.csv --target y --num-passes 1"
    # Trainers 0 and 2 are then on the host without the data.
    with across(hosts, tmp_path, "--hosts", "10.9.1.2,10.9.1.1", *words.split()) as job:
        out, err = job.communicate(timeout=180)
    assert job.returncode == 0, out + err
    assert list(tmp_path.glob("runs/mlp-*/pass-00001"))


def test_two_hosts_use_the_given_link_and_ports_until_it_is_cut(hosts, tmp_path):
    words = "--port", 23100, "--timeout", TIMEOUT, "run", RANKS / "networked.py"
    with across(hosts, tmp_path, *words) as job:
        line = job.stdout.readline()
        assert line.startswith("["), line + job.communicate(timeout=60)[1]
        listening, traffic = json.loads(line)
        for number, own in enumerate(listening, 1):
            # mpiexec's own port, which its children inherit, is open on every interface.
            assert {address for address, _ in own} - {"0.0.0.0"} == {f"10.9.1.{number}"}
            assert all(23100 <= port < 23124 for _, port in own)
        assert traffic["chosen"] > 8 << 20
        assert traffic["other"] < 10_000

        ip(f"-n {hosts[1]} link set chosen down")
        began = time.monotonic()
        last = job.communicate(timeout=60)[1].splitlines()[-1]
        assert time.monotonic() - began < TIMEOUT + 3
    assert job.returncode == 1
    assert last.startswith(f"rushlight: error: rank 1 (trainer on {hosts[1]}) ")
