//! The commands for the API, to run in the output folder.

use super::Shell;
use crate::base::quote::shell_word;
use crate::cluster::plan::action::{ApiAction, Mark};
use crate::cluster::render::kubeadm::cluster_info;
use crate::cluster::render::manifest::Object;

const KUBECTL: &str = "kubectl --kubeconfig users/super-admin.conf";
const CLIENT_CAS: &str = "-n kube-system configmap extension-apiserver-authentication";

impl ApiAction {
    pub(super) fn shell(&self) -> Shell {
        let once = |arguments: &str| Shell::once(format!("{KUBECTL} {arguments}"));
        let until = |arguments: &str| Shell::until(format!("{KUBECTL} {arguments}"));
        match self {
            Self::Apply(None) => until("apply -R -f cluster"),
            Self::Apply(Some(path)) => until(&format!("apply -f {path}")),
            Self::Delete(Object { kind, name, namespace }) => {
                let scope =
                    namespace.as_ref().map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
                once(&format!("delete {} {name}{scope} --ignore-not-found", kind.to_lowercase()))
            }
            Self::DeleteProxy => {
                once("-n kube-system delete daemonset,configmap kube-proxy --ignore-not-found")
            }
            Self::GrantNodes(name) => once(&format!(
                "create clusterrolebinding {name} --clusterrole=system:node --group=system:nodes"
            )),
            Self::RevokeNodes(name) => once(&format!("delete clusterrolebinding {name}")),
            Self::DeleteNode(node) => once(&format!("delete node {node} --ignore-not-found")),
            Self::Mark(mark, nodes, marks) => {
                let nodes = nodes.join(" ");
                match mark {
                    Mark::Label => until(&format!("label node {nodes} {} --overwrite", marks.join(" "))),
                    Mark::Taint => until(&format!("taint node {nodes} {} --overwrite", marks.join(" "))),
                    Mark::Unlabel => until(&format!("label node {nodes} {}-", marks.join("- "))),
                    Mark::Untaint => {
                        let each: Vec<_> = marks.iter().map(|key| untaint(&nodes, key)).collect();
                        Shell::until(each.join(" && "))
                    }
                }
            }
            Self::Cordon(node) => once(&format!("cordon {node}")),
            Self::Drain(node) => once(&format!("drain --ignore-daemonsets --timeout=5m {node}")),
            Self::Uncordon(node) => once(&format!("uncordon {node}")),
            Self::NodeIsDown(node) => Shell::until(format!(
                "line=$({KUBECTL} get node {node} --no-headers --ignore-not-found) && ! echo \"$line\" | grep -w Ready"
            )),
            Self::ReachNode(node) => until(&format!("get --raw /api/v1/nodes/{node}/proxy/healthz")),
            Self::ListNodes => once("get nodes"),
            Self::StoreAgain(resource) => Shell::once(store_again(resource)),
            Self::ReadAll(resource) => Shell::until(format!("{} >/dev/null", get_all(resource))),
            Self::ForgetClientCas => until(&format!("delete {CLIENT_CAS} --wait=false")),
            Self::ClientCasAreBack => until(&format!("get {CLIENT_CAS}")),
            Self::ReplaceTokens => Shell::once(replace_tokens()),
            Self::PublishClusterInfo(url) => Shell::once(publish_cluster_info(url)),
            Self::PodsGetCas(count) => Shell::until(format!(
                "[ $({KUBECTL} -n kube-system get configmap kube-root-ca.crt -o jsonpath={{.data}} | grep -o BEGIN | wc -l) -ge {count} ]"
            )),
            Self::RestartPods(kind, name) => once(&format!("-n kube-system rollout restart {kind} {name}")),
        }
    }
}

/// `key` is `key:Effect`. This looks first, because kubectl fails on a taint that is gone already.
fn untaint(nodes: &str, key: &str) -> String {
    let list = format!(
        "{KUBECTL} get node $node -o jsonpath=\"{{range .spec.taints[*]}} {{.key}}:{{.effect}} {{end}}\""
    );
    let remove = format!("case $taints in *\" {key} \"*) {KUBECTL} taint node $node {key}-;; esac");
    format!("(for node in {nodes}; do taints=$({list}) && {remove} || exit; done)")
}

/// An empty patch has the apiserver encrypt an object afresh, and unlike `replace` it cannot conflict with a writer.
/// There is no time limit, because a large cluster takes long.
fn store_again(resource: &str) -> String {
    let (get, patch) = (get_all(resource), format!("{KUBECTL} patch -f - --type merge -p \"{{}}\""));
    let rewrite = format!("names=$({get} -o name) && {{ [ -z \"$names\" ] || {get} -o json | {patch}; }}");
    let retried = format!("for try in 1 2 3 4 5; do {rewrite} && exit; sleep 2; done; exit 1");
    format!("sh -c {}", shell_word(&retried))
}

fn get_all(resource: &str) -> String {
    let all = format!("{KUBECTL} api-resources --verbs=list,patch -o name");
    let kinds = match resource.strip_prefix("*.") {
        None => shell_word(resource).into_owned(),
        Some("*") => format!("\"$({all} | paste -s -d , -)\""),
        Some(group) => format!("\"$({all} --api-group={} | paste -s -d , -)\"", shell_word(group)),
    };
    format!("{KUBECTL} get {kinds} --all-namespaces")
}

fn replace_tokens() -> String {
    let list = format!(
        "{KUBECTL} get secrets --all-namespaces --field-selector type=kubernetes.io/service-account-token \
         -o jsonpath='{{range .items[*]}}-n {{.metadata.namespace}} {{.metadata.name}}{{\"\\n\"}}{{end}}'"
    );
    let clear = format!("xargs -r -L 1 {KUBECTL} patch secret -p '{{\"data\":{{\"token\":null}}}}'");
    format!("list=$({list}) && echo \"$list\" | {clear}")
}

fn publish_cluster_info(url: &str) -> String {
    let view = format!(
        "{KUBECTL} config view --raw -o 'jsonpath={{.clusters[0].cluster.certificate-authority-data}}'"
    );
    let patch = shell_word(&cluster_info(url, "CA_DATA").to_string()).replace("CA_DATA", "'\"$ca\"'");
    format!("ca=$({view}) && {KUBECTL} -n kube-public patch configmap cluster-info -p {patch}")
}
