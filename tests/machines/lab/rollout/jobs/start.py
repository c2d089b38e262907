"""From prepared hosts to a cluster with clients."""

from .. import checks, kills, prepare, watchers
from ..site import Site


def add_clients(site: Site) -> None:
    files = [f"--filename=/opt/lab/guest/{name}.yaml" for name in ("network", "probe", "web")]
    checks.eventually(lambda: site.kubectl("apply", *files))
    watchers.start(site)


def first_start(site: Site) -> None:
    def prepare_hosts() -> None:
        prepare.hosts(site.lab, site.spec, site.spec.hosts)

    site.once(prepare_hosts)
    site.render()
    kills.apply(site)
    add_clients(site)
