//! What a rotation needs beyond new files and restarts.

use super::action::{ApiAction, Condition};
use super::rollout::{Change, Rollout};
use super::{Need, Step};
use crate::cluster::keys::{Authority, Secret, Stage};
use crate::cluster::render::SERVICE_ACCOUNT_KEYS;
use crate::cluster::render::services::{APISERVER, PROXY};
use crate::cluster::spec::{Install, Role};

const CLUSTER_CA: Secret = Secret::Authority(Authority::Cluster);

impl Rollout<'_> {
    /// The stage that this change reaches, if it moves the rotation.
    pub(super) fn reaches(&self, secret: Secret) -> Option<Stage> {
        let [old, new] = self.change.keys(secret);
        new.map(|new| new.stage).filter(|stage| old.is_some_and(|old| old.stage != *stage))
    }

    /// Whether another key signs or encrypts from now on.
    fn switches(&self, secret: Secret) -> bool {
        let [old, new] = self.change.keys(secret);
        old.zip(new).is_some_and(|(old, new)| old.active != new.active)
    }

    /// Going back to the start drops a key too, and it may have been used meanwhile.
    fn drops(&self, secret: Secret) -> bool {
        let [old, new] = self.change.keys(secret);
        old.zip(new).is_some_and(|(old, new)| !old.is_within(new))
    }

    fn adds(&self, secret: Secret) -> bool {
        let [old, new] = self.change.keys(secret);
        old.zip(new).is_some_and(|(old, new)| !new.is_within(old))
    }

    pub(super) fn before_rotation(&mut self) {
        // Whoever has read the hosts knows their stages.
        for secret in Secret::ALL.into_iter().filter(|_| self.change.facts.is_none()) {
            match secret {
                // `trust-both` suits a host at any stage.
                _ if self.reaches(secret).is_none_or(|stage| stage == Stage::TrustBoth) => {}
                Secret::Authority(authority) => {
                    self.check_trust(secret, &format!("{}.crt", authority.stem()))
                }
                Secret::ServiceAccount => self.check_trust(secret, SERVICE_ACCOUNT_KEYS),
                Secret::Encryption => self.check_encryption_keys(),
            }
        }
        if self.reaches(Secret::ServiceAccount) == Some(Stage::DropOld) {
            let note = "Until then a kubelet may keep a pod's token from the old key, which the next steps end. \
                        Tokens from `kubectl create token` are never renewed: replace those that are still needed.";
            self.steps
                .push(Step::here("See that 24 hours have passed since the switch was rolled out").note(note));
        }
        // Again, for what was restored or skipped since the switch.
        if self.drops(Secret::Encryption)
            && !self.change.facts.is_some_and(|facts| facts.has_begun_to_drop_a_key)
        {
            self.rewrite_encrypted();
        }
    }

    /// Rendering a stage does not roll it out, and hosts that are two stages apart refuse each other.
    fn check_trust(&mut self, secret: Secret, path: &str) {
        let Change { cluster, old, new, wiped, .. } = self.change;
        for host in cluster.hosts.iter().filter(|host| !wiped.contains(&host.name)) {
            if let Some((old, new)) = old.file_on(&host.name, path).zip(new.file_on(&host.name, path)) {
                let digests = [old.digest.clone(), new.digest.clone()];
                self.push_stage_check(
                    &host.name,
                    secret,
                    Condition::HoldsOneOf { path: path.to_owned(), digests },
                );
            }
        }
    }

    /// The file is private, so this goes by the key's name.
    fn check_encryption_keys(&mut self) {
        let active = self.change.new_lock.keys.get(Secret::Encryption.name()).map_or("", |keys| &keys.active);
        // Every apiserver reads what is stored in the clear, which has no name.
        let name = active.split_once(':').map(|(_provider, name)| name).filter(|name| !name.is_empty());
        let is_first = self.drops(Secret::Encryption);
        if name.is_none() && !is_first {
            return;
        }
        let check = Condition::HasEncryptionKey { name: name.map(str::to_owned), is_first };
        for host in self.cluster.hosts_with(Role::ControlPlane) {
            if self.need(host, APISERVER) != Need::Start {
                self.push_stage_check(&host.name, Secret::Encryption, check.clone());
            }
        }
    }

    fn push_stage_check(&mut self, host: &str, secret: Secret, check: Condition) {
        let note = match self.reaches(secret) {
            Some(Stage::Switch) => {
                "If one has not, stop: run the rotation with `--to trust-both`, then `--to not-started`, and begin again."
            }
            _ => {
                "If one has not, stop: restore the lock, the key store and the rendered files from before this command."
            }
        };
        let title = format!("See that each host has the stage before this one, for the {secret} rotation");
        self.steps.push(Step::on(host, title).note(note).check(check));
    }

    fn rewrite_encrypted(&mut self) {
        let note = "What stays under the other key can never be read once that is dropped. Do not go on if this fails.";
        let step = Step::here("Store everything again under the key that stays").note(note);
        self.steps
            .push(step.run_all(self.change.encrypted_resources.iter().cloned().map(ApiAction::StoreAgain)));
    }

    pub(super) fn after_rotation(&mut self) {
        if self.reaches(Secret::Encryption) == Some(Stage::Switch) {
            self.rewrite_encrypted();
        }
        if self.drops(Secret::Encryption) {
            let note = "Earlier snapshots of etcd may need the dropped key, so take a new one.";

            let step = Step::here("See that everything can be read").note(note);
            self.steps.push(
                step.check_all(self.change.encrypted_resources.iter().cloned().map(ApiAction::ReadAll)),
            );
        }
        if self.adds(CLUSTER_CA) {
            let note = "A pod reads the CA once, at its start. Before the next stage, restart every one that calls the API, \
                        and give the new ca.crt to whatever calls it from outside.";
            let cas = self.change.keys(CLUSTER_CA)[1].map_or(1, |keys| keys.all().count());
            self.restart_own_pods(Some(ApiAction::PodsGetCas(cas)));
            self.steps.push(Step::here("Restart the pods that call the API").note(note));
        }
        let drops_client_ca = self.drops(CLUSTER_CA) || self.drops(Secret::Authority(Authority::FrontProxy));
        if drops_client_ca && self.cluster.kubernetes.merges_aggregation_cas() {
            let note = "Apiservers only ever add CAs to this list, and they write it anew when it is gone.";

            let step = Step::here("Make aggregated APIs forget the dropped CA").note(note);
            self.steps.push(step.run(ApiAction::ForgetClientCas).check(ApiAction::ClientCasAreBack));
        }
        if self.switches(Secret::ServiceAccount) {
            self.replace_tokens();
            self.restart_own_pods(None);
        }
    }

    /// By hand, they are among the pods that a note asks to restart.
    fn restart_own_pods(&mut self, after: Option<ApiAction>) {
        let cluster = self.cluster;
        let proxy =
            (cluster.has_proxy && cluster.install == Install::Kubeadm).then_some(("daemonset", PROXY.name));
        let own: Vec<_> =
            proxy.into_iter().chain(cluster.has_dns.then_some(("deployment", "coredns"))).collect();
        if self.change.facts.is_some() && !own.is_empty() {
            let step = Step::here("Restart the cluster's own pods").run_all(after);
            self.steps
                .push(step.run_all(own.into_iter().map(|(kind, name)| ApiAction::RestartPods(kind, name))));
        }
    }

    fn replace_tokens(&mut self) {
        let note = "A kubelet may keep a mounted token for 24 hours, so wait that long before the next stage, or restart \
                    every pod that has one. \
                    Tokens in Secrets do not: this has them signed again, and copies of the old ones stop working at once.";
        let way_round = " To avoid that gap, skip this, and replace each such Secret with a new one before the next stage.";
        let note = [note, self.by_hand(way_round)].concat();
        self.steps
            .push(Step::here("Replace the service-account tokens").note(note).run(ApiAction::ReplaceTokens));
    }
}
