"""Which jobs each scenario has, in their order."""

import functools

from .jobs import adoption, certificates, hosts, mishaps, settings, start, upgrades
from .runner import Job, Scenario
from .spec import NEW_ETCD, NEW_KUBERNETES, Spec

HOSTS = ["cp1", "cp2", "cp3", "w1"]
FIRST_START = Job("first-start", start.first_start, probe=True)


def rotations(together: bool) -> list[Job]:
    groups = {"all": certificates.SECRETS} if together else {name: [name] for name in certificates.SECRETS}
    return [
        Job(
            f"{name}-{stage}",
            functools.partial(certificates.rotate, secrets, stage),
            probe="ca" in secrets or (name != "encryption" and stage == "drop-old"),
        )
        for name, secrets in groups.items()
        for stage in certificates.STAGES
    ]


def year(install: str, together: bool) -> Scenario:
    jobs = [
        FIRST_START,
        Job("settings", settings.two_renders, probe=True),
        Job("hand-edit", settings.hand_edit),
        Job("fatal-flag", settings.fatal_flag, killable=False),
        Job("add-worker", hosts.add_worker, probe=True),
        Job("add-control-plane", hosts.add_control_plane, probe=True),
        Job("remove-control-plane", hosts.remove_control_plane),
        Job("remove-worker", hosts.remove_worker, probe=True),
        Job("replace-dead", hosts.replace_dead_control_plane, probe=True, power_cut=True),
        Job("wiped-host", hosts.wiped_host, probe=True, power_cut=True),
        Job("unreachable-worker", hosts.unreachable_worker, probe=True),
        Job("renew", certificates.renew, probe=True),
        Job("renew-expired", certificates.renew_after_expiry, probe=True, outage=True),
        *rotations(together),
        Job("upgrade-etcd", upgrades.etcd),
        Job("upgrade-kubernetes", upgrades.kubernetes, probe=True),
        Job("older-render", mishaps.older_render, killable=False),
        Job("second-apply", mishaps.second_apply, killable=False),
        Job("reboot", mishaps.reboot_in_mid_apply, probe=True, power_cut=True, killable=False),
        Job("restore", mishaps.restore, probe=True, outage=True, killable=False),
    ]
    filler = Job("settings", settings.kubelets_only)
    return Scenario(f"year-{install}", Spec(install, HOSTS), jobs, ["cp4", "cp5", "w2"], filler)


def imported(install: str) -> Scenario:
    jobs = [
        Job("stock-kubeadm", adoption.stock_kubeadm, probe=True, killable=False, rendered=False),
        Job("swap", adoption.swap, probe=True),
    ]
    return Scenario(f"import-{install}", Spec(install, HOSTS, etcd=NEW_ETCD), jobs)


def short() -> Scenario:
    """Its only apiserver pauses whenever it or etcd restarts."""
    jobs = [
        Job("first-start", start.first_start, killable=False),
        Job("settings", settings.two_renders, outage=True),
        Job("fatal-kubelet-setting", settings.fatal_kubelet_setting, killable=False),
        Job("hand-edit", settings.hand_edit, probe=True, outage=True, killable=False),
    ]
    spec = Spec("systemd", ["cp1", "w1"], NEW_KUBERNETES, NEW_ETCD)
    return Scenario("apply", spec, jobs, filler=Job("settings", settings.kubelets_only))
