import ipaddress
import subprocess
import sys

import psutil

from neurosweep.sweep.cluster import cluster
from neurosweep.sweep.config import ResourcesConfig


def test_ray_starts_no_dashboard_and_stays_on_loopback():
    """In a process of its own, so that every socket that it counts is Ray's."""
    subprocess.run([sys.executable, __file__], check=True)


def check():
    import ray

    before = set(psutil.Process().children(recursive=True))
    with cluster(ResourcesConfig(cores=1)):
        assert ray.get(ray.remote(lambda: 1).remote()) == 1
        processes = set(psutil.Process().children(recursive=True)) - before
        commands = [process.cmdline() for process in processes]
        sockets = [each for process in (psutil.Process(), *processes) for each in process.net_connections()]
    assert any(command[0].endswith("raylet") for command in commands if command)
    assert not [command for command in commands if any(part.endswith("dashboard.py") for part in command)]
    addresses = {
        ipaddress.ip_address(end.ip.removeprefix("::ffff:"))
        for each in sockets
        for end in (each.laddr, each.raddr)
        if end
    }
    assert addresses
    assert all(address.is_loopback for address in addresses)


if __name__ == "__main__":
    check()
