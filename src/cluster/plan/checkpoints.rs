//! A kubelet exits on the checkpoint of another CPU or memory manager policy.

use super::Step;
use super::action::Action;
use crate::cluster::spec::Settings;

impl Step {
    /// For a step that gives a kubelet other settings. Only the host knows which policies it had.
    pub(super) fn dropping_checkpoints(mut self, kubelet: &Settings) -> Self {
        let managers = [
            ("cpu_manager_state", "cpu-manager-policy", "cpuManagerPolicy", "none"),
            ("memory_manager_state", "memory-manager-policy", "memoryManagerPolicy", "None"),
        ];
        for (file, flag, field, default) in managers {
            let path = format!("{}/{file}", kubelet.flag("root-dir").unwrap_or("/var/lib/kubelet"));
            let policy = kubelet.word(flag, field).unwrap_or(default).to_owned();
            self.run.push(Action::DropCheckpoint { path, policy });
        }
        self
    }
}
