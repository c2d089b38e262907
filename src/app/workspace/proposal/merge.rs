//! The basis of a render while git merges two branches. It comes from their commits, whatever git made of the files.

use std::collections::BTreeMap;

use time::OffsetDateTime;

use super::basis::{Basis, Since, check_belongs_to};
use crate::app::workspace::commit::Merge;
use crate::app::workspace::keyless::who_has_the_keys;
use crate::app::workspace::output::OutputFolder;
use crate::app::workspace::stored::{Access, Branch};
use crate::app::workspace::{EarlierRender, LockAndStore, Project, disk};
use crate::base::x509::Pems;
use crate::base::{Refusal, refuse};
use crate::cluster::keys::Store;
use crate::cluster::lock::{Liveness, Lock, LockError, LockedCluster};
use crate::cluster::pki::{self, KeyMaker};
use crate::cluster::render::manifest::FileRecord;

impl Basis {
    /// Takes keys where `access` opens them. None if git is merging nothing of this cluster's.
    pub fn merging(
        project: &Project,
        access: Option<Access<'_>>,
        liveness: &Liveness,
    ) -> anyhow::Result<Option<Self>> {
        let Some(merge) = Merge::around(project.folder())? else { return Ok(None) };
        let at = |commit, id| EarlierRender::in_commit(project, commit, id);
        let id_of = |side: &EarlierRender| side.lock.as_ref().map(|lock| lock.cluster.id.clone());
        let (mut ours, mut theirs) = (at(&merge.ours, None)?, at(&merge.theirs, None)?);
        let Some(id) = id_of(&ours).or_else(|| id_of(&theirs)) else { return Ok(None) };
        for (side, commit) in [(&mut ours, &merge.ours), (&mut theirs, &merge.theirs)] {
            if side.lock.is_none() {
                *side = at(commit, Some(&id))?;
            }
        }
        let base = merge.base.as_ref().map(|commit| at(commit, Some(&id))).transpose()?;
        let base_lock = base.as_ref().and_then(|base| base.lock.as_ref());
        let sides = [(&ours, &merge.ours), (&theirs, &merge.theirs)];
        let sides: Vec<_> = sides
            .into_iter()
            .filter_map(|(side, commit)| Some((side, side.lock.as_ref()?, commit)))
            .collect();
        let lock = Lock::merge(base_lock, [sides[0].1, sides[sides.len() - 1].1])?;
        project.check_owns(&lock)?;

        let branches = sides.iter().map(|&(_, own, commit)| Branch {
            lock: own,
            commit,
            has_new_keys: base_lock.is_none_or(|base| base.store.digest != own.store.digest),
        });
        let branches: Vec<Branch<'_>> = branches.collect();
        let (locked, _) =
            LockedCluster::next(Some(&lock.cluster), &project.cluster, &lock.cluster.id, liveness)?;
        let join =
            |store: &mut Store, other: &Store| merge_leaves(project, &locked, base.as_ref(), store, other);
        let opened = access.map(|access| LockAndStore::of_branches(project, access, &lock, &branches, join));

        let renders: Vec<&EarlierRender> = sides.iter().map(|side| side.0).collect();
        let (stored, last) = match (opened, with_every_secret(&renders, base.as_ref(), &lock)) {
            (Some(Ok(stored)), _) => {
                let has_store =
                    |side: &&&EarlierRender| side.lock.as_ref().is_some_and(|own| own.store == lock.store);
                (stored, *renders.iter().find(has_store).unwrap_or(&renders[0]))
            }
            (_, Some(last)) => {
                check_belongs_to(project, last, &lock)?;
                (LockAndStore::without_store(lock), last)
            }
            (Some(Err(error)), None) => {
                return Err(
                    error.context("both branches changed keys or private files, so merging them needs keys")
                );
            }
            (None, None) => return Err(needs_keys(project, &lock).into()),
        };
        let mut folder = OutputFolder::open(&project.out)?;
        let manifests = renders.iter().filter_map(|side| side.manifest.as_ref());
        folder.take_over_from_git(manifests, &merge.conflicts(&project.out)?);
        let (last, liveness) = (last.clone(), liveness.clone());
        let since = Since { render: ours, liveness, merged: Some(merge.theirs.name) };
        Ok(Some(Self { stored, folder, last, since: Some(since) }))
    }
}

fn merge_leaves(
    project: &Project,
    locked: &LockedCluster,
    base: Option<&EarlierRender>,
    store: &mut Store,
    other: &Store,
) {
    let key_maker =
        KeyMaker { cluster: &project.cluster, now: OffsetDateTime::now_utc(), pems: &Pems::default() };
    let is_inherited = |id: &str, cert: &str| {
        let record = base.and_then(|base| base.manifest.as_ref()?.files.get(&format!("{id}.crt")));
        record == Some(&FileRecord::new(cert.as_bytes(), false, ""))
    };
    key_maker.merge_leaves(
        store,
        other,
        &pki::requests(&project.cluster, &locked.first_control_plane),
        is_inherited,
    );
}

/// The side that has the merged lock's store, and beside which the other has changed no key and no private file.
fn with_every_secret<'a>(
    sides: &[&'a EarlierRender],
    base: Option<&EarlierRender>,
    lock: &Lock,
) -> Option<&'a EarlierRender> {
    let store = |side: &EarlierRender| side.lock.as_ref().map(|lock| lock.store.clone());
    let adds_nothing = |other: &EarlierRender, to: &EarlierRender| {
        let known = [Some(to), base].into_iter().flatten();
        let records: Vec<&BTreeMap<_, _>> =
            known.clone().filter_map(|side| Some(&side.manifest.as_ref()?.files)).collect();
        let mut private =
            other.manifest.iter().flat_map(|manifest| &manifest.files).filter(|(_, file)| file.private);
        known.map(store).any(|known| known == store(other))
            && private.all(|(path, file)| records.iter().any(|files| files.get(path) == Some(file)))
    };
    let suffices = |side: &&EarlierRender| {
        store(side).as_ref() == Some(&lock.store) && sides.iter().all(|other| adds_nothing(other, side))
    };
    sides.iter().copied().find(suffices)
}

fn needs_keys(project: &Project, lock: &Lock) -> Refusal {
    let who = who_has_the_keys(project, lock);
    Refusal::new(
        "both branches changed keys or private files, so merging them needs the key store",
        format!("leave this merge to {who}"),
    )
}

impl Project {
    /// For `--merge` where git merges nothing: a stash or a squash leaves conflicts, and no trace of the other side.
    pub fn check_settled(&self) -> anyhow::Result<()> {
        let path = self.lock_path();
        let text = disk::read_if_present(&path)?.unwrap_or_default();
        if !matches!(Lock::parse(&text), Err(LockError::Conflict)) {
            return Ok(());
        }
        refuse(
            format!("{} has conflicts, but git is in no merge, rebase or cherry-pick", path.display()),
            format!(
                "use one of those; or `git restore --source=HEAD --staged --worktree` the lock, {} and {}, and render: \
                 what the other side issued is then issued afresh",
                self.secrets_path().display(),
                self.out.display()
            ),
        )
    }
}
