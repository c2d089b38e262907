//! The commands for etcd.

use super::Shell;
use crate::base::quote::{shell_string, shell_word};
use crate::cluster::plan::action::{EtcdAction, Folders, SnapshotSource, Unpacking};
use crate::release::Etcd;

/// Where each member finds the snapshot to restore.
pub const RESTORED_SNAPSHOT: &str = "/var/backups/etcd-to-restore.db";
const LIST: &str = "etcdctl member list";
const SNAPSHOTS: &str = "/var/backups/etcd-";
const JOIN_ENV: &str = "/run/etcd-join.env";
const JOIN_DROP_IN: &str = "/run/systemd/system/etcd.service.d/zz-join.conf";

pub fn health(etcd: Etcd) -> Shell {
    Shell::etcdctl(if etcd.has_v3_api() { "etcdctl endpoint health" } else { "etcdctl cluster-health" })
}

impl EtcdAction {
    pub(super) fn shell(&self) -> Shell {
        match self {
            Self::ListMembers => Shell::etcdctl(LIST),
            Self::MembersAre(urls) => {
                let count = urls.len();
                let patterns: String = urls.iter().map(|url| format!(" -e {}", shell_string(url))).collect();
                Shell::etcdctl(format!(
                    "[ $({LIST} | wc -l) = {count} ] && [ $({LIST} | grep -cF{patterns}) = {count} ]"
                ))
            }
            Self::AreHealthy(etcd, urls) if etcd.has_v3_api() => {
                let endpoints = shell_string(&urls.join(","));
                Shell::etcdctl(format!("ETCDCTL_ENDPOINTS={endpoints} etcdctl endpoint health"))
            }
            Self::AreHealthy(etcd, _) => health(*etcd),
            Self::Snapshot { etcd, data_dir, source } => snapshot(*etcd, &shell_word(data_dir), *source),
            Self::PruneSnapshots(kept) => Shell::once(format!(
                "ls -r {SNAPSHOTS}????????T??????.db 2>/dev/null | tail -n +{} | xargs -r rm -f",
                kept + 1
            )),
            Self::HasNoV2Data(Folders { data, wal }) => {
                let wal = wal.as_ref().map(|folder| format!(" --wal-dir {}", shell_word(folder)));
                let folder = shell_word(data);
                Shell::once(format!("etcdutl check v2store --data-dir {folder}{}", wal.unwrap_or_default()))
            }
            Self::SetDataAside(folders) => Shell::once(set_aside(folders)),
            Self::Add { etcd, name, url } => {
                let learner = if etcd.has_learners() { " --learner" } else { "" };
                let (name, peer_urls) = (shell_word(name), peer_urls(*etcd, url));
                Shell::etcdctl(format!("etcdctl member add {name} {peer_urls}{learner} || {}", entry(url)))
            }
            Self::JoinWith(Some(members)) => Shell::once(format!(
                "printf '%s\\n' ETCD_INITIAL_CLUSTER_STATE=existing {} >{JOIN_ENV} && \
                 printf '[Service]\\nEnvironmentFile={JOIN_ENV}\\n' | install -D -m 644 /dev/stdin {JOIN_DROP_IN}",
                shell_word(&format!("ETCD_INITIAL_CLUSTER={members}"))
            )),
            Self::JoinWith(None) => Shell::once(format!("rm -f {JOIN_DROP_IN} && systemctl daemon-reload")),
            Self::Promote(url) => Shell::etcdctl(format!(
                "etcdctl member promote {} || {} | grep \"false$\"",
                id(url),
                entry(url)
            )),
            Self::HangUpOn(url) => {
                let socket = url.rsplit('/').next().unwrap_or_default();
                let address = socket.rsplit_once(':').map_or(socket, |(address, _port)| address);
                // Not every kernel can, and then the members only pause.
                Shell::once(format!("ss -K dst {} sport = :2380 || true", shell_word(address)))
            }
            Self::Remove(url) => {
                let is_gone =
                    format!("{{ list=$({LIST}) && ! echo \"$list\" | grep -F {}; }}", shell_string(url));
                Shell::etcdctl(format!("etcdctl member remove {} || {is_gone}", id(url)))
            }
            Self::Move { etcd, from, to } => Shell::etcdctl(format!(
                "etcdctl member update {} {} || {}",
                id(from),
                peer_urls(*etcd, to),
                entry(to)
            )),
            Self::MoveOwn { etcd, name, client_url, to } => move_own(*etcd, name, client_url, to),
            Self::Unpack(unpacking) => Shell::once(unpack(unpacking)),
            Self::UseUnpacked(folders) => {
                let folder = shell_word(&folders.data);
                let wal =
                    folders.wal.as_ref().map(|wal| format!(" && mv {folder}/member/wal {}", shell_word(wal)));
                let (aside, wal) = (set_aside(folders), wal.unwrap_or_default());
                Shell::once(format!(
                    "{aside} && mv {folder}/restored/member {folder}/ && rmdir {folder}/restored{wal}"
                ))
            }
        }
    }
}

/// The data folder itself may be a mount point.
fn set_aside(Folders { data, wal }: &Folders) -> String {
    let paths = [format!("{data}/member")]
        .into_iter()
        .chain(wal.iter().map(|wal| wal.trim_end_matches('/').to_owned()));
    let aside =
        |path: String| format!("{{ [ ! -e {0} ] || mv {0} {0}.old-$(date +%s); }}", shell_word(&path));
    paths.map(aside).collect::<Vec<_>>().join(" && ")
}

fn snapshot(etcd: Etcd, folder: &str, source: SnapshotSource) -> Shell {
    let target = format!("{SNAPSHOTS}$(date +%Y%m%dT%H%M%S)");
    let save = format!("etcdctl snapshot save {target}.db");
    let copy = format!("install -m 600 {folder}/member/snap/db {target}.db");
    let take = match source {
        _ if !etcd.has_v3_api() => format!("etcdctl backup --data-dir {folder} --backup-dir {target}"),
        SnapshotSource::Member => save,
        SnapshotSource::Disk => return Shell::once(format!("mkdir -p /var/backups && {copy}")),
        SnapshotSource::MemberOrDisk => format!("{{ timeout 60 {save} || {copy}; }}"),
    };
    Shell::etcdctl(format!("mkdir -p /var/backups && {take}"))
}

/// The member is on this very host, under a name that its certificate may not have.
fn move_own(etcd: Etcd, name: &str, client_url: &str, to: &str) -> Shell {
    let (old_url, new_url) = (shell_word(client_url), shell_word(to).into_owned());
    let (variables, line, separator, url) = if etcd.has_v3_api() {
        let variables = format!("ETCDCTL_ENDPOINTS={old_url}; ETCDCTL_INSECURE_SKIP_TLS_VERIFY=true");
        (variables, format!(", started, {name}, "), ',', format!("--peer-urls={new_url}"))
    } else {
        (format!("ETCDCTL_ENDPOINT={old_url}"), format!(" name={name} "), ':', new_url)
    };
    let id = format!("grep -F {} | cut -d{separator} -f1", shell_word(&line));
    let update = format!("{variables}; etcdctl member update \"$({LIST} | {id})\" {url}");
    Shell { repeats: false, ..Shell::etcdctl(update) }
}

fn unpack(Unpacking { etcd, data_dir, name, peer_url, members, token, has_checksum }: &Unpacking) -> String {
    let tool = if etcd.restores_with_etcdutl() { "etcdutl" } else { "ETCDCTL_API=3 etcdctl" };
    let [folder, name, url, members, token] =
        [data_dir, name, peer_url, members, token].map(|it| shell_word(it));
    let mut command = format!(
        "rm -rf {folder}/restored && {tool} snapshot restore {RESTORED_SNAPSHOT} --data-dir {folder}/restored \
         --name {name} --initial-advertise-peer-urls {url} --initial-cluster {members} --initial-cluster-token {token}"
    );
    if !has_checksum {
        command += " --skip-hash-check";
    }
    if etcd.can_bump_revision() {
        // Whoever remembers a later revision then has to read everything afresh.
        command += " --bump-revision 1000000000 --mark-compacted";
    }
    command
}

/// Shell text that prints a member's line. A member that has not started has no name yet, but has its URL.
fn entry(peer_url: &str) -> String {
    format!("{LIST} | grep -F {}", shell_string(peer_url))
}

fn id(peer_url: &str) -> String {
    format!("$({} | grep -o \"^[0-9a-f]*\")", entry(peer_url))
}

fn peer_urls(etcd: Etcd, url: &str) -> String {
    format!("{}{}", if etcd.has_v3_api() { "--peer-urls=" } else { "" }, shell_string(url))
}
