//! The way from one lock to another that may be several renders on: what they show of it, and whether one rollout does.

use std::collections::BTreeSet;

use super::{Liveness, Lock, LockedCluster, MemberChanges, State, limits, membership};
use crate::base::{Refusal, refuse};
use crate::cluster::keys::{Secret, Stage};
use crate::cluster::spec::Cluster;

#[derive(Default)]
pub struct Way {
    pub liveness: Liveness,
    pub members: MemberChanges,
    /// An etcd member was set up afresh, and the locks do not say which.
    pub hides_a_wiped_host: bool,
}

const ONE_AT_A_TIME: &str = "roll the commits in between out one at a time";

impl Lock {
    /// `new` is the lock of `cluster`. `was_expired` tells a CA whose rotation may begin at `switch`.
    pub fn way_to(
        &self,
        new: &Self,
        cluster: &Cluster,
        stated: &Liveness,
        was_expired: impl Fn(Secret) -> bool,
    ) -> Result<Way, Refusal> {
        let (before, after) = (&self.cluster, &new.cluster);
        let is_later = new.revision.number >= self.revision.number;
        if matches!(stated, Liveness::NotStarted)
            || before.id != after.id
            || (is_later && before.was_given_up_for(after, cluster))
        {
            return Ok(Way { liveness: Liveness::NotStarted, ..Way::default() });
        }
        if after.pending_swap.is_some() {
            return Ok(Way::default());
        }
        limits::check(before, after, cluster)?;
        for secret in Secret::ALL {
            let Some((old, new)) = self.keys.get(secret.name()).zip(new.keys.get(secret.name())) else {
                continue;
            };
            let is_accepted = old.all().any(|key| *key == new.active)
                || (new.stage == Stage::Switch && was_expired(secret));
            if !is_accepted || !new.all().any(|key| *key == old.active) {
                let (from, to) = (old.stage, new.stage);
                return refuse(
                    format!("the {secret} rotation skips a stage from `{from}` to `{to}`"),
                    ONE_AT_A_TIME,
                );
            }
        }

        let mut wiped = before.wiped_before(after);
        wiped.extend(stated.wiped().iter().cloned());
        let liveness = Liveness::Running { wiped };
        let (members, changes) = membership::next(Some(&before.etcd.members), cluster, &liveness)?;
        // A member that joins must be given the members of that moment.
        if changes.added.iter().any(|host| members.get(host) != after.etcd.members.get(host)) {
            let help =
                format!("{ONE_AT_A_TIME}; or, if it was one render, give its --running and --wiped again");
            return refuse("etcd's members changed in several rounds", help);
        }
        let hides_a_wiped_host = changes.is_empty() && members != after.etcd.members;
        Ok(Way { liveness, members: changes, hides_a_wiped_host })
    }
}

impl LockedCluster {
    /// Whether only `--not-started` can have led to `new`.
    fn was_given_up_for(&self, new: &Self, cluster: &Cluster) -> bool {
        let (old_members, members) = (&self.etcd.members, &new.etcd.members);
        let is_founding = members.values().all(|member| member.state == State::New);
        let is_founded_anew = is_founding
            && (old_members.len() != members.len()
                || old_members.iter().any(|(host, old)| {
                    members.get(host).is_none_or(|new| {
                        (old.state, &old.peer_url, &old.data_dir) != (new.state, &new.peer_url, &new.data_dir)
                    })
                }));
        self.pending_swap.is_none() && (is_founded_anew || limits::check_fixed(self, new, cluster).is_err())
    }

    /// The hosts that `--wiped` must have named on the way to `new`.
    fn wiped_before(&self, new: &Self) -> BTreeSet<String> {
        let rejoined = new.etcd.members.iter().filter(|(host, is)| {
            self.etcd.members.get(*host).is_some_and(|was| {
                was.data_dir != is.data_dir || (is.joined_with.is_some() && is.joined_with != was.joined_with)
            })
        });
        let first = &self.first_control_plane;
        let stepped_back = new.control_planes.get(first).filter(|_| *first != new.first_control_plane);
        rejoined.map(|(host, _)| host).chain(stepped_back).cloned().collect()
    }
}
