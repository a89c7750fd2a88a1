"""Two network namespaces stand for two hosts. Two links join them, and nothing else."""

import json
import os
import secrets
import shutil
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
        if "CI" in os.environ and shutil.which("ip") and os.geteuid() == 0:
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


def test_two_hosts_use_the_given_link_and_ports_until_it_is_cut(hosts, tmp_path):
    shell = tmp_path / "enter"
    shell.write_text(
        f"#!/bin/sh\ncase $1 in *.1) n={hosts[0]};; *) n={hosts[1]};; esac\nshift\n"
        'exec ip netns exec $n unshare --uts sh -c "hostname $n; exec $*"\n'
    )
    shell.chmod(0o755)
    flags = f"--hosts 10.9.1.1,10.9.1.2 --nics chosen --port 23100 --timeout {TIMEOUT}".split()
    command = [*flags, "--remote-shell", shell, "run", RANKS / "networked.py"]
    # These hosts share their memory, and UCX would find that out.
    before = ["ip", "netns", "exec", hosts[0], "env", "UCX_TLS=tcp,self"]
    with started(*command, before=before) as job:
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
