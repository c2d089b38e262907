"""Renewal, and the stages of the rotations."""

import time

from ...probes import Failure, require
from .. import checks, commands, kills
from ..site import COPY, WATCH, Site

SECRETS = ["ca", "etcd-ca", "front-proxy-ca", "service-account", "encryption"]
STAGES = ["trust-both", "switch", "drop-old"]
OLD_ADMIN = "/root/old-admin.conf"


def renew(site: Site) -> None:
    site.render("certs renew")
    started = time.monotonic()
    kills.apply(site)
    site.progress.renewal_seconds = time.monotonic() - started


def renew_after_expiry(site: Site) -> None:
    """Certificates that last a little longer than a renewal takes are rolled out, and left to end."""

    def expire() -> None:
        lifetime = int(site.progress.renewal_seconds * 1.25) + 15
        site.spec.settings["pki.lifetime"] = f"{lifetime}s"
        site.render("certs renew")
        end = time.monotonic() + lifetime + 1
        commands.run(site, "apply --yes")
        time.sleep(max(0, end - time.monotonic()))
        # Open connections outlive their certificates.
        site.lab.reboot(site.spec.hosts, hard=True)
        commands.run(site, "status", status=1)

    def issue() -> None:
        del site.spec.settings["pki.lifetime"]
        site.render("certs renew")

    site.once(expire)
    site.once(issue)
    kills.apply(site)


def old_admin_gets_in(site: Site) -> bool:
    ask = f"kubectl --kubeconfig {OLD_ADMIN} --insecure-skip-tls-verify --request-timeout 20s get --raw /api"
    answer = site.lab.run("operator", ask)
    if answer.returncode and "logged in" not in answer.stderr and "credentials" not in answer.stderr:
        raise Failure(answer.stderr)
    return not answer.returncode


def require_one_encryption_key(site: Site) -> None:
    host = site.spec.control_planes[0]
    configured = site.lab.sh(host, "grep -o 'key-[0-9a-f]*$' /etc/kubernetes/encryption.yaml")
    values = f"{checks.ETCDCTL} get --prefix /registry/secrets/ --print-value-only"
    used = site.lab.sh(host, rf"{values} | grep -aoP 'k8s:enc:\w+:v1:\Kkey-\w+' | sort -u")
    require(used == configured, f"secrets lie under {used.split()}, and the keys are {configured.split()}")


def rotate(secrets: list[str], stage: str, site: Site) -> None:
    def advance() -> None:
        if stage == STAGES[0]:
            site.sh(f"cp {WATCH}/kubeconfig {OLD_ADMIN}")
        for secret in secrets:
            site.render(f"certs rotate {secret} --to {stage}")

    def skip_a_stage() -> None:
        site.copy()
        site.sh("clustergen certs rotate ca --to switch", COPY)
        commands.run(site, "apply --yes", status=2, folder=COPY)

    site.once(advance)
    if "ca" in secrets and stage == "trust-both":
        site.once(skip_a_stage)
    kills.apply(site)
    if {("ca", "trust-both"), ("service-account", "switch")} & {(secret, stage) for secret in secrets}:
        site.kubectl("delete", "pods", "-n", "kube-system", "-l", "app=lab-network", "--wait=false")
    if "ca" in secrets:
        is_trusted = stage != "drop-old"
        checks.eventually(
            lambda: require(old_admin_gets_in(site) == is_trusted, "the old CA is wrongly judged"), 20
        )
    if "encryption" in secrets and stage == "drop-old":
        require_one_encryption_key(site)
