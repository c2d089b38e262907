//! The snapshot to restore: taken from here or from a host, looked over, and given to each member.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, ensure};
use regex::bytes::Regex;

use super::Fleet;
use crate::base::quote::shell_word;
use crate::base::{Task, prose, refuse};
use crate::cluster::keys::{Store, random};
use crate::cluster::plan::{RESTORED_SNAPSHOT, Snapshot};

/// In the header of etcd's database, little-endian.
const MAGIC: [u8; 4] = 0xED0C_DAED_u32.to_le_bytes();
const MAGIC_AT: usize = 16;

pub struct SnapshotFile {
    file: File,
    length: u64,
    name: String,
}

impl SnapshotFile {
    /// `source` is a path, or `HOST:/PATH`.
    pub fn open(source: &str, fleet: &mut Fleet) -> anyhow::Result<Self> {
        let remote =
            source.split_once(":/").filter(|(host, _)| !host.starts_with('-') && !host.contains('/'));
        let file = match remote.filter(|_| !Path::new(source).exists()) {
            Some((host, path)) => fetch(fleet, host, &format!("/{path}")),
            None if Path::new(source).is_dir() => Err(anyhow::anyhow!("it is a folder")),
            None => File::open(source).map_err(Into::into),
        };
        let mut file = file.with_context(|| format!("cannot read the snapshot {source}"))?;
        let mut header = [0; MAGIC_AT + MAGIC.len()];
        if file.rewind().and_then(|()| file.read_exact(&mut header)).is_err() || header[MAGIC_AT..] != MAGIC {
            let help =
                "give a file that `etcdctl snapshot save` wrote, unpacked, or a member's member/snap/db";
            return refuse(format!("{source} is no snapshot of etcd"), help);
        }
        Ok(Self { length: file.metadata()?.len(), file, name: source.to_owned() })
    }

    pub fn describe(&self) -> anyhow::Result<Snapshot> {
        // The database is whole sectors, and a snapshot has its SHA-256 after them.
        Ok(Snapshot { has_checksum: self.length % 512 == 32, occasion: hex::encode(random::<4>()?) })
    }

    /// Each encrypted value names its key. Retired keys linger in free pages, so one known key is enough.
    pub fn check_keys(&mut self, store: &Store) -> anyhow::Result<()> {
        let _task = Task::new("Reading the snapshot");
        let prefix = Regex::new("k8s:enc:(?:secretbox|aescbc|aesgcm):v1:([[:word:].-]+):")?;
        let (mut names, mut chunk) = (BTreeSet::new(), Vec::new());
        self.file.rewind()?;
        while (&self.file).take(1 << 24).read_to_end(&mut chunk)? > 0 {
            names.extend(
                prefix.captures_iter(&chunk).map(|found| String::from_utf8_lossy(&found[1]).into_owned()),
            );
            chunk.clear();
        }
        if names.is_empty() || store.encryption.all().any(|key| names.contains(&key.name)) {
            return Ok(());
        }
        refuse(
            format!(
                "the secrets in {} are encrypted with {}, which the key store lacks",
                self.name,
                prose::list(names)
            ),
            "it is another cluster's, or from before a rotation: take a later snapshot, or check out the lock and \
             key store of its day",
        )
    }

    pub fn send(&mut self, fleet: &Fleet, hosts: &[&str]) -> anyhow::Result<()> {
        let task = Task::counted("Sending the snapshot", hosts.len());
        let receive = format!(
            "mkdir -p /var/backups && rm -f {RESTORED_SNAPSHOT} && umask 077 && cat >{RESTORED_SNAPSHOT}"
        );
        for host in hosts {
            self.file.rewind()?;
            let reply = fleet.with_session(host, |session| {
                session.feed(&receive, self.length, &mut BufReader::new(&self.file))
            })?;
            ensure!(reply.status == 0, "cannot send the snapshot to {host}: {}", reply.text);
            task.advance();
        }
        Ok(())
    }
}

/// Into a file without a name, which nobody else can open.
fn fetch(fleet: &mut Fleet, host: &str, path: &str) -> anyhow::Result<File> {
    let (_task, path) = (Task::new("Fetching the snapshot"), shell_word(path));
    fleet.add(host, None, false);
    let length = fleet.must(host, &format!("wc -c <{path}"))?.trim().parse()?;
    let mut file = tempfile::tempfile()?;
    fleet.with_session(host, |session| session.drain(&format!("cat {path}"), length, &mut file))?;
    Ok(file)
}
