"""Everything that one installed release shows. It runs a kubelet, so it runs only in tools/sandbox."""

import re
import socket
from pathlib import Path

from . import features
from .program import Program
from .served import served_facts
from .tables import Fact, Table

Observations = tuple[str, dict[str, list[Fact]]]
"""A version, and its facts by table."""

SERVERS = ("kube-scheduler", "kube-proxy", "kube-apiserver", "kube-controller-manager", "kubelet")
# Each table of fields: who reads those files, their API group, and the Go packages that have held them.
CONFIG_FILES = {
    "apiserver": ("kube-apiserver", "apiserver.config.k8s.io", ["apis/config", "apis/apiserver"]),
    "kubeadm": ("kubeadm", "kubeadm.k8s.io", ["apis/kubeadm"]),
    "kubelet": ("kubelet", "kubelet.config.k8s.io", ["kubelet/config"]),
    "kube-proxy": ("kube-proxy", "kubeproxy.config.k8s.io", ["kube-proxy/config"]),
    "kube-scheduler": ("kube-scheduler", "kubescheduler.config.k8s.io", ["kube-scheduler/config"]),
}


def _version(output: str) -> str:
    return str(re.findall(r"\d+\.\d+\.\d+", output)[0])


def observe(folder: Path, etcd: Path | None) -> Observations:
    """Kubernetes in `folder`, storing into `etcd`; without `etcd`, the etcd in `folder`."""
    if socket.gethostname() != "sandbox":
        raise SystemExit("refusing to run the programs outside tools/sandbox")
    return _kubernetes(folder, etcd) if etcd else _etcd(Program(folder / "etcd"))


def _etcd(etcd: Program) -> Observations:
    structs = [etcd.types.struct("embed", "configYAML"), etcd.types.struct("etcdmain", "configProxy")]
    fields = [fact for struct in structs if struct for fact in etcd.types.fields("config", struct)]
    # Go fields without a JSON name are etcd's internals, though a file could set them.
    fields = [(name, kind) for name, kind in fields if name.islower()]
    facts = {"flags": list(etcd.flags()), "fields": fields}
    return _version(etcd.run("--version")), {f"etcd/{table}.txt": found for table, found in facts.items()}


def _kubernetes(folder: Path, etcd: Path) -> Observations:
    programs = {name: Program(folder / name) for name in (*SERVERS, "kubeadm")}
    apiserver, manager, kubeadm = (
        programs[name] for name in ("kube-apiserver", "kube-controller-manager", "kubeadm")
    )
    version = _version(apiserver.run("--version"))

    def known(table: str) -> set[str]:
        return Table(f"kubernetes/{table}.txt").names()

    facts = {
        **{f"flags/{name}": programs[name].flags() for name in SERVERS},
        **{
            f"fields/{table}": programs[by].config_fields(group, at)
            for table, (by, group, at) in CONFIG_FILES.items()
        },
        "feature-gates": features.feature_gates([programs[name] for name in SERVERS], version),
        "kubeadm-feature-gates": features.kubeadm_feature_gates(
            kubeadm, version, known("kubeadm-feature-gates")
        ),
        "admission-plugins": features.admission_plugins(apiserver),
        "controllers": features.controllers(manager, known("controllers")),
        "cipher-suites": features.cipher_suites(apiserver),
        **served_facts(apiserver, etcd),
    }
    return version, {f"kubernetes/{table}.txt": list(found) for table, found in facts.items()}
