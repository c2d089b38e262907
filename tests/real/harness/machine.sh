#!/usr/bin/env bash
# The first process of a test machine, already in new net, mount, pid, uts and ipc namespaces.
# It builds a copy-on-write root, then waits for its input to close. When it ends, the kernel ends the rest.
# usage: machine.sh SCRATCH NAME PROGRAMS [SOURCE TARGET]...
#
# Remount only with `remount,bind`: a plain remount would change the real machine's mount.
set -euo pipefail
scratch=$1 name=$2 programs=$3
shift 3
[[ $$ == 1 ]] || exit 1
root=$scratch/root

attach() { # SOURCE TARGET
  if [[ -d $1 ]]; then mkdir -p "$root$2"; else touch "$root$2"; fi
  mount --bind "$1" "$root$2"
}

freeze() { mount -o remount,bind,ro "$1"; }

mount -t tmpfs tmpfs "$scratch"
mkdir "$scratch"/{changes,work,root,settings}
mount -t overlay -o "lowerdir=/,upperdir=$scratch/changes,workdir=$scratch/work" overlay "$root"
for folder in /dev /run /tmp /var/lib /etc/systemd/system /usr/lib/systemd/system; do
  mkdir -p "$root$folder"
  mount -t tmpfs tmpfs "$root$folder"
done
for device in null zero random urandom; do attach "/dev/$device" "/dev/$device"; done
ln -s null "$root/dev/kmsg"
ln -s /proc/self/fd "$root/dev/fd"
ln -s fd/0 "$root/dev/stdin"
ln -s fd/1 "$root/dev/stdout"
ln -s fd/2 "$root/dev/stderr"

# A kubelet rewrites kernel settings and cgroups when it can. It finds them read-only, and the
# settings that it insists on appear to have its values already.
mount -t proc proc "$root/proc"
for path in "$root"/proc/sys*; do
  mount --bind "$path" "$path"
  freeze "$path"
done
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  decoy=$scratch/settings/${setting//\//.}
  echo "${setting#*=}" >"$decoy"
  mount --bind "$decoy" "$root/proc/sys/${setting%=*}"
done
mount --rbind /sys "$root/sys"
points=$(findmnt --submounts --raw --noheadings --output TARGET "$root/sys")
for point in $points; do freeze "$point"; done

attach "$programs" /lab/programs
freeze "$root/lab/programs"
while (($#)); do
  attach "$1" "$2"
  shift 2
done

cd "$root"
mkdir .outside
pivot_root . .outside
cd /
umount --lazy /.outside

echo "$name" >/etc/hostname
hostname "$name"
rm -rf /etc/{hosts,resolv.conf,kubernetes,etcd,cni,containerd,haproxy,default/kubelet} /root/.kube
echo 'nameserver 127.0.0.1' >/etc/resolv.conf
mkdir -p /run/lab /lab/{empty,site}
echo ready
read -r _
