//! What a rotation needs beyond new files and restarts.

use super::Step;
use super::commands::{KUBECTL, until};
use super::rollout::Rollout;
use crate::pki::{Authority, Secret, Stage};
use crate::render::KUBEADM_CONFIG_PATH;
use crate::render::quote::shell_word;
use crate::spec::Install;

impl Rollout<'_> {
    /// The stage that this change reaches, if it moves the rotation.
    fn reaches(&self, secret: Secret) -> Option<Stage> {
        match (self.change.old_lock.stage(secret), self.change.new_lock.stage(secret)) {
            (old, new) if old == new => None,
            (Stage::Switch, Stage::NotStarted) => Some(Stage::DropOld),
            (_, new) => Some(new),
        }
    }

    pub(super) fn before_rotation(&mut self) {
        // Going back to the start drops a key too, and it may have been used meanwhile.
        if matches!(self.reaches(Secret::Encryption), Some(Stage::DropOld | Stage::NotStarted)) {
            let note = "What is still stored under the key that goes could never be read again. Do not go on if this fails.";
            let mut step = Step::here("Store everything again under the key that stays").note(note);
            for resource in self.change.encrypted_resources {
                let get = format!("{KUBECTL} get {} --all-namespaces", shell_word(resource));
                step = step.run(until(&format!("names=$({get} -o name) && {{ [ -z \"$names\" ] || {get} -o json | {KUBECTL} replace -f -; }}")));
            }
            self.steps.push(step);
        }
    }

    pub(super) fn after_rotation(&mut self) {
        let cluster_ca = self.reaches(Secret::Authority(Authority::Cluster));
        if cluster_ca.is_some() && self.change.cluster.install == Install::Kubeadm {
            let step =
                Step::on(&self.change.new_lock.cluster.first_control_plane, "Publish the CA in cluster-info");
            self.steps.push(step.run(format!(
                "kubeadm init phase bootstrap-token --config {KUBEADM_CONFIG_PATH} --skip-token-print"
            )));
        }
        if cluster_ca == Some(Stage::TrustBoth) {
            let note = "A pod reads the CA once, at its start. Restart every one that calls the API before the next stage.";
            self.steps.push(Step::here("Restart the pods that call the API").note(note));
        }
        if [cluster_ca, self.reaches(Secret::Authority(Authority::FrontProxy))]
            .contains(&Some(Stage::DropOld))
        {
            let note = "Apiservers only ever add CAs to this list, and they write it anew when it is gone.";
            let map = "-n kube-system configmap extension-apiserver-authentication";
            let step = Step::here("Make aggregated APIs forget the old CA").note(note);
            self.steps.push(
                step.run(format!("{KUBECTL} delete {map} --wait=false"))
                    .check(until(&format!("{KUBECTL} get {map}"))),
            );
        }

        let [old, new] = [self.change.old_lock, self.change.new_lock]
            .map(|lock| lock.keys.get(Secret::ServiceAccount.name()));
        if old.zip(new).is_some_and(|(old, new)| old.active != new.active) {
            let note = "Mounted tokens renew themselves within an hour, so wait that long before the next stage. \
                        Tokens in Secrets do not: this has them signed again. Give the new ones to whoever holds copies.";
            let list = format!(
                "{KUBECTL} get secrets --all-namespaces --field-selector type=kubernetes.io/service-account-token \
                 -o jsonpath='{{range .items[*]}}-n {{.metadata.namespace}} {{.metadata.name}}{{\"\\n\"}}{{end}}'"
            );
            let clear = format!("xargs -r -L 1 {KUBECTL} patch secret -p '{{\"data\":{{\"token\":null}}}}'");
            self.steps.push(
                Step::here("Replace the service-account tokens").note(note).run(format!("{list} | {clear}")),
            );
        }
    }
}
