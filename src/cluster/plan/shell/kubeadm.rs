//! The commands for kubeadm and its static pods.

use super::{Shell, curl_as, refuses, within};
use crate::base::quote::shell_word;
use crate::cluster::pki::Leaf;
use crate::cluster::plan::action::{KubeadmAction, PodAction};
use crate::cluster::render::kubeadm::{CONFIG, KUBELET_FLAGS, manifest_path};

impl KubeadmAction {
    pub(super) fn shell(&self) -> String {
        match self {
            Self::Init { options } => format!("kubeadm init --config {CONFIG} --skip-token-print{options}"),
            Self::Join { options } => format!("kubeadm join --config {CONFIG}{options}"),
            Self::UploadConfig => format!("kubeadm init phase upload-config all --config {CONFIG}"),
            Self::Upgrade { to, options } => {
                let command = to.as_ref().map_or("node".into(), |version| format!("apply v{version} --yes"));
                format!("kubeadm upgrade {command} --certificate-renewal=false{options}")
            }
            Self::WriteManifests { is_first, options } => {
                let phase = if *is_first {
                    "init phase control-plane all"
                } else {
                    "join phase control-plane-prepare control-plane"
                };
                format!("kubeadm {phase} --config {CONFIG}{options}")
            }
            Self::WriteKubeletConfig { options } => {
                format!("kubeadm upgrade node phase kubelet-config{options}")
            }
            Self::WriteKubeletFlags { arguments, kept } => format!(
                "kept=$(tr ' \"' '\\n\\n' < {KUBELET_FLAGS} | sed -nE '/^--({})=/p' | xargs) && \
                 printf 'KUBELET_KUBEADM_ARGS=\"%s %s\"\\n' {} \"$kept\" > {KUBELET_FLAGS}",
                kept.join("|"),
                shell_word(arguments)
            ),
            Self::UpdateProxy => format!("kubeadm init phase addon kube-proxy --config {CONFIG}"),
        }
    }
}

impl PodAction {
    pub(super) fn shell(&self) -> Shell {
        match self {
            Self::Remember(pods) => Shell::once(format!(
                "for pod in {}; do {{ {}; {}; }} >/run/$pod.before || exit; done",
                pods.join(" "),
                digest("$pod"),
                containers("$pod")
            )),
            Self::Restart(pod, grace) => Shell::once(stop(pod, *grace)),
            Self::EndBackoff(pod) => {
                let is_back = within(8, &format!("{} | grep -q .", containers(pod)));
                Shell::once(format!("{is_back} || systemctl restart kubelet"))
            }
            Self::Replace(pod, grace) => Shell::once(format!(
                "! {} | grep -qxFf /run/{pod}.before || {{ {}; }}",
                digest(pod),
                stop(pod, *grace)
            )),
            Self::IsReplaced(pod) => {
                Shell::until(format!("{} | grep -qvxFf /run/{pod}.before", containers(pod)))
            }
            Self::CutShort(pod, socket, grace) => {
                let old = format!("{} | grep -xFf /run/{pod}.before", containers(pod));
                let is_signalled = within(25, &format!("! {old} || {{ {}; }}", refuses(&socket.to_string())));
                Shell::once(format!(
                    "! {is_signalled} || ! {old} || {{ sleep {grace}; {old} | xargs -r crictl stop --timeout 0; }} || true"
                ))
            }
            Self::Stop(pod) => {
                Shell::until(format!("{}; sleep 2; [ -z \"$({})\" ]", stop(pod, 3), containers(pod)))
            }
            Self::IsSettled { name, node, kubelet_url } => {
                let pods = curl_as(&Leaf::APISERVER_TO_KUBELET.stem(), &format!("{kubelet_url}/pods"));
                let pattern = format!(r#"\"name\":\"{name}-{node}\",[^{{]*\"uid\":\"[0-9a-f-]*"#);
                Shell::until(format!(
                    "uid=$({pods} | grep -o \"{pattern}\" | grep -o \"[0-9a-f-]*$\") && \
                     {} --label io.kubernetes.pod.uid=$uid | grep -q .",
                    containers(name)
                ))
            }
        }
    }
}

fn containers(pod: &str) -> String {
    format!("crictl ps -q --label io.kubernetes.pod.namespace=kube-system --name \"^{pod}$\"")
}

fn digest(pod: &str) -> String {
    format!("cat {} 2>/dev/null | cksum", manifest_path(pod))
}

/// Deleting a static pod through the API would not.
fn stop(pod: &str, grace: u32) -> String {
    format!("{} | xargs -r crictl stop --timeout {grace}", containers(pod))
}
