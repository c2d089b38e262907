//! The steps for API objects.

use super::action::ApiAction;
use super::rollout::{Change, Rollout};
use super::{Step, units};

impl Rollout<'_> {
    /// Acts once.
    pub(super) fn apply_objects(&mut self) {
        if std::mem::take(&mut self.objects_are_stale) {
            self.steps.push(units::apply_objects());
        }
    }

    /// `kubectl apply` never removes anything.
    pub(super) fn delete_objects(&mut self) {
        let Change { old, new, .. } = self.change;
        // A node goes once it has stopped. Deleting a namespace would delete everything in it.
        let gone =
            old.objects.difference(&new.objects).filter(|gone| !matches!(&*gone.kind, "Node" | "Namespace"));
        let step = Step::here("Remove the API objects that the spec no longer has");
        self.steps.push_if_needed(step.run_all(gone.cloned().map(ApiAction::Delete)));
    }

    pub(super) fn uncordon(&mut self) {
        let nodes = self.change.facts.iter().flat_map(|facts| &facts.cordoned);
        let staying = nodes.filter(|node| self.cluster.host(node).is_some()).cloned();
        let step = Step::here("Let pods back onto the nodes that an earlier run drained");
        self.steps.push_if_needed(step.run_all(staying.map(ApiAction::Uncordon)));
    }
}
