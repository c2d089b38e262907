"""A machine that the spec does not name joins by its pool's user-data alone."""

import json
import shlex
import tomllib
from pathlib import Path

from . import install
from .hosts import Lab
from .probes import Cluster, first_failure, nodes, require, require_health

MACHINE = "w1"
EXPORTED = "exported/lab/cloud-init/pool_burst"
SPEC = f"""schema = 1
[cluster]
name = "lab"
kubernetes = "{install.KUBERNETES}"
install = "INSTALLER"
[etcd]
version = "{tomllib.loads(install.SPEC)["etcd"]["version"]}"
[hosts.cp1]
addresses = ["{install.ADDRESSES["cp1"]}"]
[pools.burst]
autoscaled = true
labels = {{ "example.test/pool" = "burst" }}
taints = ["burst=yes:PreferNoSchedule"]
kubelet.config.maxPods = 42
"""
SERVERS = "kube-apiserver kube-controller-manager kube-scheduler"

# The two modules of cloud-init that the user-data uses.
CLOUD_INIT = """
import os, subprocess, sys, yaml
config = yaml.safe_load(sys.stdin)
assert sorted(config) == ["runcmd", "write_files"]
for file in config["write_files"]:
    os.makedirs(os.path.dirname(file["path"]), exist_ok=True)
    with open(file["path"], "w") as out:
        out.write(file["content"])
    os.chmod(file["path"], int(file["permissions"], 8))
subprocess.run(["sh", "-ec", "\\n".join(config["runcmd"])], check=True)
"""


def start_control_plane(lab: Lab, installer: str) -> Cluster:
    """Also gives the machine what its image would hold."""
    preparation = [it for it in install.PREPARED if "/cni/" not in it.file and "pod-routes" not in it.file]
    is_kubeadm = installer == "kubeadm"
    install.prepare(lab, preparation, *([SERVERS, "kube-proxy"] if is_kubeadm else []))
    for host in "cp1", MACHINE:
        if is_kubeadm:
            lab.sh(host, f"lab-install --packages {install.KUBERNETES} kubeadm kubelet crictl")
        else:
            lab.sh(host, f"lab-install {install.KUBERNETES} kubelet kube-proxy {SERVERS}")
    render = "cat >spec.toml; clustergen render --format json >steps.json"
    lab.sh("operator", render, SPEC.replace("INSTALLER", installer))
    lab.sh("operator", "cd rendered/lab; lab-follow </root/steps.json")
    cluster = Cluster(lab, ["cp1", MACHINE], install.ADMIN)
    for name in "network.yaml", "probe.yaml":
        cluster.kubectl("apply", "-f", f"/opt/lab/guest/{name}")
    return cluster


def has_pool_settings(cluster: Cluster) -> None:
    node = json.loads(cluster.kubectl("get", "node", MACHINE, "-o", "json"))
    require(node["metadata"]["labels"].get("example.test/pool") == "burst", "the label is missing")
    require(any(taint["key"] == "burst" for taint in node["spec"].get("taints", [])), "the taint is missing")
    require(node["status"]["capacity"]["pods"] == "42", "maxPods is not the pool's")


def approve_serving_certificate(cluster: Cluster) -> None:
    requests = cluster.items("csr", "--field-selector", "spec.signerName=kubernetes.io/kubelet-serving")
    require(requests, "the kubelet has not asked for a serving certificate")
    require(not any(request["status"] for request in requests), "something has approved it already")
    cluster.kubectl("certificate", "approve", *(request["metadata"]["name"] for request in requests))


def client_certificate(lab: Lab) -> str:
    return lab.sh(MACHINE, "openssl x509 -noout -serial -in /var/lib/kubelet/pki/kubelet-client-current.pem")


def may_renew(cluster: Cluster) -> None:
    """Asks as the kubelet does near the end of its certificate, which is a year away."""
    subject = f"/O=system:nodes/CN=system:node:{MACHINE}"
    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /dev/null"
    spec = {
        "request": cluster.lab.sh(MACHINE, f"openssl req -new {new_key} -subj {subject} | base64 -w0"),
        "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
        "usages": ["digital signature", "client auth"],
    }
    kind = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest"}
    request = json.dumps(kind | {"metadata": {"name": "renewal"}, "spec": spec})
    cluster.lab.sh(MACHINE, f"lab-install {install.KUBERNETES} kubectl")
    cluster.lab.sh(MACHINE, "kubectl --kubeconfig /etc/kubernetes/kubelet.conf create -f -", request)
    cluster.kubectl("wait", "csr/renewal", "--for=jsonpath={.status.certificate}")


def run(clustergen: Path, installer: str) -> None:
    with install.empty_hosts(clustergen) as lab:
        cluster = start_control_plane(lab, installer)
        printed = lab.sh("operator", "clustergen export cloud-init --pool burst --ttl 1h")
        lab.sh("operator", next(line for line in printed.splitlines() if " create -f " in line))
        user_data = lab.sh("operator", f"cat {EXPORTED}.yaml")
        lab.sh(MACHINE, shlex.join(["python3", "-c", CLOUD_INIT]), user_data)
        if failed := first_failure(cluster, [nodes, has_pool_settings, approve_serving_certificate]):
            log = lab.sh(MACHINE, "journalctl -n 30 -u kubelet -u kube-proxy")
            raise SystemExit(f"{log}the machine did not join: {failed.probe}: {failed.message}")
        require_health(cluster)

        # The token is for joining only.
        cluster.kubectl("delete", "-f", f"{EXPORTED}_token.yaml")
        may_renew(cluster)
        before = client_certificate(lab)
        lab.reboot([MACHINE], hard=False)
        require_health(cluster)
        require(client_certificate(lab) == before, "the machine joined again after its reboot")
