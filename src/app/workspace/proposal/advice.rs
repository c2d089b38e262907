//! What a render tells the user to do: the steps, and the notes after them.

use super::Proposal;
use crate::cluster::keys::{Secret, Stage};
use crate::cluster::lock::{Liveness, MemberChanges};
use crate::cluster::plan;
use crate::cluster::render::manifest::Manifest;

const GIT_IGNORES_IT: &str = "Git ignores it, and `git clean -x` would delete it.";

impl Proposal<'_> {
    /// For a cluster that may be running, replaces the steps of the first start.
    pub(super) fn plan_rollout(
        &mut self,
        old: Option<Manifest>,
        members: &MemberChanges,
        liveness: &Liveness,
        etcd_has_expired: bool,
    ) {
        if let Some(old) = &self.lock.cluster.pending_swap {
            self.report.first_start = false;
            self.report.steps =
                plan::printed(&plan::swap(&self.project.cluster, &self.lock, &self.rendered, old, false));
            return;
        }
        let Some(old_lock) = self.before.lock.as_ref().filter(|_| !matches!(liveness, Liveness::NotStarted))
        else {
            return;
        };
        let wiped = liveness.wiped();
        let old = old.filter(|old| !old.is_cut_short()).unwrap_or_else(|| {
            let is_unchanged = *old_lock == self.lock && wiped.is_empty();
            let outcome =
                if is_unchanged { "there are no steps" } else { "the steps copy and restart everything" };
            self.report.notes.push(format!(
                "{} holds no earlier render to compare with, so {outcome}.",
                self.before.place
            ));
            if is_unchanged {
                self.manifest.clone()
            } else {
                plan::unknown_render(&self.project.cluster, &self.manifest, old_lock, members)
            }
        });
        self.report.first_start = false;
        self.report.steps = plan::printed(&plan::rollout(&plan::Change {
            cluster: &self.project.cluster,
            old_lock,
            new_lock: &self.lock,
            old: &old,
            new: &self.manifest,
            rendered: &self.rendered,
            members,
            wiped,
            etcd_is_down: etcd_has_expired,
            encrypted_resources: &self.store.encrypted_resources,
            facts: None,
        }));
    }

    pub(super) fn add_notes(&mut self) {
        let (report, secrets) = (&mut self.report, self.project.secrets_path());
        let (secrets, old) = (secrets.display(), self.stored.lock.as_ref());
        if old.is_none_or(|old| old.store != self.lock.store) {
            report.notes.push(match (self.lock.store.recipients.is_empty(), old) {
                (true, None) => format!(
                    "Back up the key store {secrets}: it holds the only copy of the CA keys. {GIT_IGNORES_IT}"
                ),
                (true, Some(_)) => {
                    format!("This changes the key store {secrets}, so back it up again. {GIT_IGNORES_IT}")
                }
                (false, _) => format!(
                    "Commit the encrypted key store {secrets} with the lock, before `git clean` or `git restore` \
                     can undo it, and back up the identities that open it."
                ),
            });
        }
        if let Some(folder) = self.project.programs_folder().filter(|folder| !folder.is_dir()) {
            report.notes.push(format!(
                "`programs.source` names the folder {}, which is not there. `clustergen downloads` lists what it must hold.",
                folder.display()
            ));
        }
        for secret in Secret::ALL.into_iter().filter(|secret| self.lock.stage(*secret) != Stage::NotStarted) {
            let stage = self.lock.stage(secret);
            let next = format!("clustergen certs rotate {secret} --to {}", stage.next());
            report.notes.push(format!(
                "The {secret} rotation is at `{stage}`. Once every host has it, run `{next}`."
            ));
        }
    }
}
