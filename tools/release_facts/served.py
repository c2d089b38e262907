"""What only a running apiserver tells: its API versions, and the roles and bindings that it creates."""

import json
import re
import ssl
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .program import Program
from .tables import Fact

TOKEN = "measuring"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
BOOTSTRAP_ROLES = re.compile(
    r"cluster-admin|system:(auth-delegator|basic-user|certificates\.k8s\.io:certificatesigningrequests:.*|discovery"
    r"|kube-controller-manager|kube-scheduler|kubelet-api-admin|monitoring|node|node-bootstrapper|node-proxier"
    r"|public-info-viewer|service-account-issuer-discovery|volume-scheduler)"
)
RULE_PARTS = {
    "verbs": "verbs",
    "apiGroups": "groups",
    "resources": "resources",
    "resourceNames": "names",
    "nonResourceURLs": "urls",
}
GROUP = re.compile(r"apps|autoscaling|batch|extensions|policy|.+\.k8s\.io")


def _get(path: str) -> Any:
    request = urllib.request.Request(
        f"https://127.0.0.1:6443{path}", headers={"Authorization": f"Bearer {TOKEN}"}
    )
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with urllib.request.urlopen(request, context=context, timeout=10) as response:
        body = response.read()
    return None if path == "/healthz" else json.loads(body)


def _arguments(folder: Path) -> list[str]:
    key, tokens = folder / "sa.key", folder / "tokens.csv"
    subprocess.run(
        ["openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key], check=True
    )
    tokens.write_text(f"{TOKEN},admin,1,system:masters\n")
    return [
        "--advertise-address=192.0.2.1",
        "--authorization-mode=Node,RBAC",
        f"--cert-dir={folder}",
        "--etcd-servers=http://127.0.0.1:2379",
        "--service-account-issuer=https://example.test",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-cluster-ip-range=10.96.0.0/12",
        f"--token-auth-file={tokens}",
    ]


def _registered_versions(apiserver: Program, arguments: list[str]) -> set[str]:
    """Those that --runtime-config may name. An empty audit policy ends a start that got past them."""
    names = {f"{group}/{version}" for group, version, _ in apiserver.group_versions(GROUP.fullmatch)}
    while True:
        setting = ",".join(f"{name}=true" for name in names)
        output = apiserver.run(*arguments, f"--runtime-config={setting}", "--audit-policy-file=/dev/null")
        groups = re.search(r"unknown api groups ([\w.,-]+)", output)
        version = re.search(r"group version (\S+) that has not been registered", output)
        refused = {name for name in names if groups and name.split("/")[0] in groups[1].split(",")}
        refused |= {version[1]} if version else set()
        if not refused:
            if "audit policy" not in output:
                raise SystemExit(f"{apiserver.path} failed for another reason: {output[-500:]}")
            return names
        names -= refused


def served_facts(apiserver: Program, etcd: Path) -> dict[str, list[Fact]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        arguments = _arguments(folder)

        def start(*command: str | Path) -> subprocess.Popen[bytes]:
            child = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            )
            stack.callback(child.kill)
            return child

        start(etcd, f"--data-dir={folder}/etcd")
        registered = _registered_versions(apiserver, arguments)
        server = start(apiserver.path, *arguments)
        while server.poll() is None:
            try:
                _get("/healthz")
                break
            except OSError:
                time.sleep(0.5)
        served = {"v1"} | {v["groupVersion"] for group in _get("/apis")["groups"] for v in group["versions"]}
        roles, bindings = (
            _get(f"{RBAC}/{kind}")["items"] for kind in ("clusterroles", "clusterrolebindings")
        )
    return {
        "api-versions": [(name, "on" if name in served else "off") for name in registered | served],
        "roles": [(role["metadata"]["name"], "") for role in roles],
        "role-rules": [fact for role in roles for fact in _rules(role)],
        "bindings": [
            (binding["roleRef"]["name"], f"{subject['kind']} {subject['name']}")
            for binding in bindings
            for subject in binding.get("subjects") or []
            if subject["kind"] != "ServiceAccount"
        ],
    }


def _rules(role: Any) -> Iterator[Fact]:
    name = role["metadata"]["name"]
    for rule in role["rules"] if BOOTSTRAP_ROLES.fullmatch(name) else []:
        yield (
            name,
            " ".join(
                f"{word}={','.join(sorted(rule[key]))}" for key, word in RULE_PARTS.items() if key in rule
            ),
        )
