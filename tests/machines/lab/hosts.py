"""Hosts with real systemd and real containers, which cannot change the machine that they run on.

The wall is a user namespace: a host's root is user FIRST_ID outside, so the kernel itself refuses it global settings,
modules, the clock, devices and every cgroup but its own. See docs/contributing/testing.md.
"""

import contextlib
import ipaddress
import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

TIER = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
BUILT = Path(os.environ.get("CLUSTERGEN_MACHINES") or CACHE / "clustergen/machines").resolve()
STATE = Path("/run/clustergen-machines")
DISKS = STATE / "disks"  # Has content only in the switch's mount namespace.
FIRST_ID = 1_000_000
LIMITS = {"memory/memory.limit_in_bytes": "12G", "pids/pids.max": "8192", "cpu/cpu.shares": "4096"}
NETWORKS = [ipaddress.ip_network("192.0.2.0/24"), ipaddress.ip_network("198.51.100.0/24")]
GATEWAY = "192.0.2.1"
OPERATOR = ("192.0.2.2", "operator")
ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/lab/guest/bin",
    "HOME": "/root",
}
NO_CAPABILITIES = ["setpriv", "--bounding-set=-sys_module,-sys_boot,-sys_time,-sys_rawio"]


def wait(what: str, is_done: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.1)


def own_cgroups() -> dict[str, str]:
    """The folder of this process's cgroup in each hierarchy, by the name of its mount point."""
    folders = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        name = controllers.removeprefix("name=") or "unified"
        folders[name] = f"/sys/fs/cgroup/{name}{path}"
    return folders


def make_cgroup(folder: Path) -> None:
    folder.mkdir()
    for name in ("cpuset.cpus", "cpuset.mems"):
        if (folder / name).exists():
            (folder / name).write_text((folder.parent / name).read_text())


def remove_cgroup(folder: Path) -> None:
    def is_gone() -> bool:
        for path, _, _ in os.walk(folder, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(path)
        return not folder.exists()

    wait(f"{folder} to empty", is_gone)


def runs_systemd(pid: int) -> bool:
    """False once every unit has stopped. What follows would only wait 90 s for containerd's shims."""
    try:
        return Path(f"/proc/{pid}/exe").readlink().name == "systemd"
    except OSError:
        return False


@dataclass
class Lab:
    cgroups: dict[str, str]
    addresses: dict[str, list[str]]
    switch: int = 0
    inits: dict[str, int] = field(default_factory=dict)

    @classmethod
    def load(cls) -> "Lab":
        if not (STATE / "lab.json").exists():
            raise SystemExit("no lab is up")
        return cls(**json.loads((STATE / "lab.json").read_text()))

    def save(self) -> None:
        (STATE / "lab.json").write_text(json.dumps(asdict(self)))

    @classmethod
    @contextlib.contextmanager
    def up(cls, rows: list[list[str]]) -> Iterator["Lab"]:
        lab = cls.start(rows)
        try:
            yield lab
        finally:
            lab.down()

    @classmethod
    def start(cls, rows: list[list[str]]) -> "Lab":
        """Each row is an address, a host's name, and names for it that every host resolves."""
        rows = [list(OPERATOR), *rows]
        addresses: dict[str, list[str]] = {}
        for address, name, *_ in rows:
            if not any(ipaddress.ip_address(address) in network for network in NETWORKS):
                raise SystemExit(f"{address} is not in {NETWORKS[0]} or {NETWORKS[1]}")
            addresses.setdefault(name, []).append(address)
        lab = cls(
            {name: f"{path.rstrip('/')}/clustergen-machines" for name, path in own_cgroups().items()},
            addresses,
        )
        try:
            STATE.mkdir()
        except FileExistsError:
            raise SystemExit(
                "a lab is up already; if its run was killed: tests/machines/machines down"
            ) from None
        try:
            lab.save()
            lab.boot(rows)
        except BaseException:
            lab.down()
            raise
        return lab

    def boot(self, rows: list[list[str]]) -> None:
        DISKS.mkdir()
        for folder in self.cgroups.values():
            make_cgroup(Path(folder))
        for setting, value in LIMITS.items():
            hierarchy, name = setting.split("/")
            Path(self.cgroups[hierarchy], name).write_text(value)
        self.start_switch()
        for name in self.addresses:
            known = [row if name == "operator" else [row[0], *row[2:]] for row in rows]
            hosts = "".join(" ".join(row) + "\n" for row in known if len(row) > 1)
            self.make_disk(name, hosts)
            self.power_on(name)
        for name in self.addresses:
            self.await_boot(name)
            self.sh(name, "lab-contained")

    def make_disk(self, host: str, etc_hosts: str) -> None:
        self.on_switch([str(TIER / "host/make-disk"), str(BUILT), str(DISKS), host, str(FIRST_ID)], etc_hosts)

    def wipe(self, host: str) -> None:
        """Cut its power, and boot it from a new disk."""
        self.power_off([host])
        disk = f"{DISKS}/{host}"
        known = Path(f"/proc/{self.switch}/root{disk}/etc/hosts").read_text().splitlines(keepends=True)
        self.on_switch(["umount", "--recursive", disk])
        self.on_switch(["rm", "-rf", "--one-file-system", f"{disk}.changes"])
        self.make_disk(host, "".join(line for line in known if not line.startswith("127.")))
        self.power_on(host)
        self.await_boot(host)
        self.sh(host, "lab-contained")

    def down(self) -> None:
        self.cut_power("")
        shutil.rmtree(STATE)

    def joined(self, host: str, argv: list[str]) -> list[str]:
        """The same command, but in the host's cgroups. With no host, in the lab's."""
        joins = [f"echo $$ >{folder}/{host}/cgroup.procs" for folder in self.cgroups.values()]
        return ["sh", "-ec", "; ".join([*joins, 'exec "$@"']), "join", *argv]

    def spawn(self, host: str, argv: list[str], **environment: str) -> subprocess.Popen[bytes]:
        with (STATE / f"{host or 'switch'}.log").open("ab") as log:
            return subprocess.Popen(
                self.joined(host, argv), stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd="/",
                env=ENVIRONMENT | environment, start_new_session=True,
            )  # fmt: skip

    def hold(self, host: str, argv: list[str]) -> subprocess.Popen[bytes]:
        """Start a process that only holds the namespaces which argv makes."""
        holder = self.spawn(host, [*argv, "sleep", "infinity"])
        wait("new namespaces", lambda: Path(f"/proc/{holder.pid}/comm").read_text() == "sleep\n", 20)
        return holder

    def on_switch(self, argv: list[str], stdin: str = "") -> None:
        argv = self.joined("", ["nsenter", "-t", str(self.switch), "--mount", "--net", *argv])
        subprocess.run(argv, input=stdin, text=True, check=True)

    def start_switch(self) -> None:
        """The switch holds the bridge and the disks, so neither shows on the real machine."""
        self.switch = self.hold("", ["unshare", "--net", "--mount", "--propagation=private"]).pid
        self.save()
        self.on_switch(["mount", "-t", "tmpfs", "-o", "mode=755", "disks", str(DISKS)])
        steps = ["link add br0 type bridge", "link set br0 up"]
        steps += [f"addr add {network[1]}/24 dev br0" for network in NETWORKS]
        self.on_switch(["ip", "-batch", "-"], "\n".join(steps))
        self.on_switch(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", str(DISKS / "id_ed25519")]
        )

    def power_on(self, host: str) -> None:
        for parent in self.cgroups.values():
            folder = Path(parent, host)
            make_cgroup(folder)
            for name in (".", "tasks", "cgroup.procs", "cgroup.threads", "cgroup.subtree_control"):
                if (folder / name).exists():
                    os.chown(folder / name, FIRST_ID, FIRST_ID)
        in_switch = ["nsenter", "-t", str(self.switch), "--mount"]
        holder = self.hold(host, [*in_switch, "unshare", "--user", "--net"])
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{holder.pid}/{name}").write_text(f"0 {FIRST_ID} 65536\n")
        self.plug_in(host, holder.pid)
        launcher = self.spawn(
            host,
            [*in_switch, "nsenter", "-t", str(holder.pid), "--user", "--net", *NO_CAPABILITIES]
            + ["unshare", "--mount", "--propagation=private", "--pid", "--uts", "--ipc", "--cgroup", "--fork"]
            + ["bash", f"{DISKS}/{host}/opt/lab/guest/boot", f"{DISKS}/{host}", *self.cgroups],
            container="other",
        )
        children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children")
        wait(f"{host} to start", lambda: launcher.poll() is not None or children.read_text())
        if launcher.returncode is not None:
            raise SystemExit((STATE / f"{host}.log").read_text() + f"{host} did not start")
        self.inits[host] = int(children.read_text())
        self.save()
        holder.kill()

    def port(self, host: str) -> str:
        return f"port{list(self.addresses).index(host)}"

    def plug_in(self, host: str, pid: int) -> None:
        index, port = list(self.addresses).index(host) + 1, self.port(host)
        steps = [f"link add {port} type veth peer name eth0 address 02:00:00:00:00:{index:02x} netns {pid}"]
        self.on_switch(["ip", "-batch", "-"], "\n".join([*steps, f"link set {port} master br0 up"]))
        steps = ["link set lo up", "link set eth0 up"]
        steps += [f"addr add {address}/24 dev eth0" for address in self.addresses[host]]
        steps += [f"route append {network} dev eth0 metric 1" for network in NETWORKS]
        # Programs look for a default route to pick their address. Unreachable routes shadow it.
        steps += [f"route add default via {GATEWAY} dev eth0"]
        steps += [f"route add unreachable {1 << bit}.0.0.0/{8 - bit}" for bit in range(8)]
        argv = ["nsenter", "-t", str(pid), "--net", "ip", "-batch", "-"]
        subprocess.run(argv, input="\n".join(steps), text=True, check=True)

    def await_boot(self, host: str) -> None:
        init = Path(f"/proc/{self.inits[host]}")
        wait(f"systemd on {host}", lambda: not init.exists() or (init / "root/run/systemd/private").exists())
        if not init.exists():
            raise SystemExit((STATE / f"{host}.log").read_text() + f"{host} did not boot")
        wait(f"sshd on {host}", lambda: self.run(host, "systemctl is-active ssh").returncode == 0)

    def cut_power(self, host: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            Path(self.cgroups["unified"], host, "cgroup.kill").write_text("1")
        for folder in self.cgroups.values():
            remove_cgroup(Path(folder, host))

    def power_off(self, hosts: list[str]) -> None:
        if unknown := set(hosts) - self.addresses.keys():
            raise SystemExit(f"no host {min(unknown)}")
        for host in hosts:
            # Open connections keep a dead host's network alive, and it would answer in its successor's place.
            self.on_switch(["sh", "-c", f"ip link delete {self.port(host)} 2>/dev/null || :"])
            self.cut_power(host)
            self.inits.pop(host, None)
            self.save()

    def reboot(self, hosts: list[str], *, hard: bool) -> None:
        """All of them are off before any is on again. Only their disks survive."""
        if not hard:
            running = [host for host in hosts if self.is_on(host)]
            for host in running:
                self.run(host, "systemctl --no-block poweroff")
            wait("the shutdown", lambda: not any(runs_systemd(self.inits[host]) for host in running), 300)
        self.power_off(hosts)
        for host in hosts:
            self.power_on(host)
        for host in hosts:
            self.await_boot(host)

    def is_on(self, host: str) -> bool:
        try:  # After a shutdown the number may be another process's.
            return Path(f"/proc/{self.inits[host]}/uid_map").read_text().split()[1] == str(FIRST_ID)
        except (KeyError, OSError):
            return False

    def enter(self, host: str, argv: list[str]) -> list[str]:
        if not self.is_on(host):
            raise SystemExit(f"{host} is off" if host in self.addresses else f"no host {host}")
        variables = [f"{name}={value}" for name, value in ENVIRONMENT.items()]
        inside = [*NO_CAPABILITIES, "env", "-i", "-C", "/root", *variables, *argv]
        return self.joined(host, ["nsenter", "-t", str(self.inits[host]), "--all", *inside])

    def run(self, host: str, script: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        argv = self.enter(host, ["bash", "-ec", script])
        done = subprocess.run(argv, input=stdin.encode(), capture_output=True, check=False)
        # Text mode would change line endings.
        printed = [output.decode(errors="replace") for output in (done.stdout, done.stderr)]
        return subprocess.CompletedProcess(argv, done.returncode, *printed)

    def sh(self, host: str, script: str, stdin: str = "") -> str:
        """What a script prints. It must succeed."""
        done = self.run(host, script, stdin)
        if done.returncode:
            raise SystemExit(f"{done.stdout}{done.stderr}failed on {host}: {script}")
        return done.stdout

    def copy(self, source: str, folder: str) -> None:
        """Either may be HOST:PATH."""

        def at(place: str, script: str) -> list[str]:
            host, _, path = place.rpartition(":")
            argv = ["sh", "-ec", script, "copy", path]
            return self.enter(host, argv) if host else argv

        pack = at(source, 'tar -C "$(dirname "$1")" -cf - "$(basename "$1")"')
        unpack = at(folder, 'mkdir -p "$1"; tar -C "$1" --no-same-owner --no-overwrite-dir -xpf -')
        subprocess.run(unpack, input=subprocess.check_output(pack), check=True)
