"""New releases. Their programs are in place before `apply`, and nothing has been restarted."""

import json

from ...probes import require
from .. import checks, kills, prepare
from ..site import Site
from ..spec import ADDRESSES, NEW_ETCD, NEW_KUBERNETES


def etcd(site: Site) -> None:
    site.spec.etcd = NEW_ETCD
    for host in site.spec.control_planes:
        prepare.etcd(site.lab, site.spec, host)
    site.render()
    kills.apply(site)
    for host in site.spec.control_planes:
        members = json.loads(site.lab.sh(host, f"{checks.ETCDCTL} endpoint status -w json"))
        versions = {member["Status"]["version"] for member in members}
        require(versions == {NEW_ETCD}, f"{host} sees etcd {versions}")


def kubernetes(site: Site) -> None:
    def install() -> None:
        prepare.on_each(site.spec.hosts, lambda host: prepare.kubernetes(site.lab, site.spec, host))

    site.spec.kubernetes = NEW_KUBERNETES
    site.once(install)
    site.render()
    kills.apply(site)
    for host in site.spec.control_planes:
        answer = site.kubectl(f"--server=https://{ADDRESSES[host]}:6443", "get", "--raw=/version")
        version = json.loads(answer)["gitVersion"]
        require(version.startswith(f"v{NEW_KUBERNETES}"), f"the apiserver of {host} is {version}")
