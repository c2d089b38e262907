//! The steps since a git commit, from what the two renders show of the way between them.

use time::{Duration, OffsetDateTime};

use super::Proposal;
use super::basis::Since;
use crate::base::Refusal;
use crate::base::x509::Pem;
use crate::cluster::keys::Secret;
use crate::cluster::lock::Way;
use crate::cluster::pki::{BACKDATE, Leaf};
use crate::cluster::spec::Role;

impl Proposal<'_> {
    pub(super) fn plan_since(&mut self, since: Since, now: OffsetDateTime) -> Result<(), Refusal> {
        let Since { render, liveness, merged } = since;
        self.before = render;
        let was_expired = |secret| {
            let Secret::Authority(authority) = secret else { return false };
            let old = self.store.authority(authority).others.first().and_then(|pair| pair.certificate());
            old.is_some_and(|ca| ca.not_after <= now)
        };
        let way = self
            .before
            .lock
            .as_ref()
            .map(|old| old.way_to(&self.lock, &self.project.cluster, &liveness, was_expired));
        match way.unwrap_or_else(|| Ok(Way::default())) {
            Ok(way) => {
                let old = self.before.manifest.take();
                self.plan_rollout(old, &way.members, &way.liveness, self.etcd_had_expired(now));
                self.report.notes.extend(way.hides_a_wiped_host.then(|| {
                    "An etcd member was set up afresh, and the locks do not say which: pass --running --wiped HOST for its steps.".into()
                }));
            }
            Err(Refusal { message, help }) => {
                let message = format!("no one rollout leads here from {}: {message}", self.before.place);
                if merged.is_none() {
                    return Err(Refusal { message, help });
                }
                self.report.first_start = false;
                self.report.steps.clear();
                self.report.notes.push(format!("There are no steps, because {message}."));
            }
        }
        if let Some(theirs) = merged {
            self.report.notes.push(format!(
                "The changes and steps are those since HEAD. For hosts that run the other side, `clustergen diff --from {theirs}` gives them."
            ));
        }
        Ok(())
    }

    /// Whether etcd's old certificates had ended when the ones in their place were issued.
    fn etcd_had_expired(&self, now: OffsetDateTime) -> bool {
        let leaf = |text: &str| Pem::parse(text.as_bytes()).certificates().next().cloned();
        self.project.cluster.hosts_with(Role::Etcd).any(|host| {
            let id = Leaf::ETCD_PEER.id(host);
            let old = self.before.text(&format!("{id}.crt"));
            let new =
                self.store.leaves.get(&id).filter(|new| new.cert != old).and_then(|new| leaf(&new.cert));
            // A certificate's dates are whole seconds.
            let issued =
                new.map_or(now, |new| new.not_before.saturating_add(BACKDATE + Duration::NANOSECOND));
            leaf(&old).is_some_and(|old| old.not_after < issued)
        })
    }
}
