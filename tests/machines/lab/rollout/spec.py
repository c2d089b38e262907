"""The spec that a scenario edits, and the hosts that it may name."""

import json
from dataclasses import dataclass, field

ENDPOINT = "api.example.test"
BALANCER = ["192.0.2.10", "lb", ENDPOINT]
ADDRESSES = {f"cp{n}": f"192.0.2.1{n}" for n in range(1, 6)} | {f"w{n}": f"192.0.2.3{n}" for n in (1, 2)}
OLD_KUBERNETES, NEW_KUBERNETES = "1.33.4", "1.34.3"
OLD_ETCD, NEW_ETCD = "3.4.23", "3.5.16"


def is_control_plane(host: str) -> bool:
    return host.startswith("cp")


def rows(hosts: list[str]) -> list[list[str]]:
    """For `Lab.up`."""
    return [BALANCER, *([ADDRESSES[host], host] for host in hosts)]


@dataclass
class Spec:
    install: str
    hosts: list[str]
    kubernetes: str = OLD_KUBERNETES
    etcd: str = OLD_ETCD
    settings: dict[str, int | str | list[str]] = field(default_factory=dict)
    """By dotted key."""
    viewers: list[str] = field(default_factory=list)

    @property
    def control_planes(self) -> list[str]:
        return [host for host in self.hosts if is_control_plane(host)]

    def add(self, host: str) -> None:
        self.hosts = sorted({*self.hosts, host})

    def remove(self, host: str) -> None:
        self.hosts = sorted({*self.hosts} - {host})

    def raise_by_one(self, key: str, default: int) -> int:
        """A change however often a job is run."""
        value = self.settings[key] = int(str(self.settings.get(key, default))) + 1
        return value

    def toml(self) -> str:
        keys: dict[str, object] = {
            "schema": 1,
            "cluster.name": "lab",
            "cluster.kubernetes": self.kubernetes,
            "cluster.install": self.install,
            "cluster.endpoint": f"{ENDPOINT}:6443",
            "etcd.version": self.etcd,
            "ssh.balancers": [BALANCER[1]],
        }
        for host in self.hosts:
            keys[f"hosts.{host}.addresses"] = [ADDRESSES[host]]
            keys[f"hosts.{host}.roles"] = ["control-plane", "etcd"] if is_control_plane(host) else ["worker"]
        lines = [f"{key} = {json.dumps(value)}" for key, value in {**keys, **self.settings}.items()]
        if self.viewers:
            lines += ["[[bindings]]", 'role = "view"', f"groups = {json.dumps(self.viewers)}"]
        return "\n".join(lines) + "\n"
