#!/usr/bin/env bash
# Give a test host what the rendered README lists as prerequisites: the programs and a container runtime.
# usage: provision.sh FOLDER_OF_PROGRAMS...
set -euo pipefail
for folder; do ln -sf "/lab/programs/$folder"/bin/* /usr/local/bin/; done
# Where the distribution packages put them.
ln -sf /usr/local/bin/{kubelet,kubeadm,systemctl} /usr/bin/

mkdir -p /etc/cni/net.d
echo '{"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "loopback"}]}' >/etc/cni/net.d/lab.conflist
cat >/lab/containerd.toml <<'END'
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]

[plugins."io.containerd.grpc.v1.cri"]
containerd.snapshotter = "native"
disable_apparmor = true
sandbox_image = "localhost/absent"
END

unit() { printf '[Service]\nRestart=always\nExecStart=%s\n' "$2" >"/usr/lib/systemd/system/$1.service"; }
unit containerd 'containerd --config /lab/containerd.toml'
unit haproxy 'haproxy -db -f /etc/haproxy/haproxy.cfg'
