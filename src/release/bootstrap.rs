//! What a release needs in its bootstrap files.

use super::questions::questions;

questions! {
    Kubernetes in "bootstrap.toml":
    can_be_rendered,
    has_ipv6,
    has_dual_stack,
    /// With its default feature gates, the apiserver refuses a service range of more than 20 bits.
    caps_service_range,
    /// Taints and tolerations are fields, not annotations.
    has_taint_fields,
    calls_control_planes_masters,
    has_apps_v1,
    has_priority_classes,
    has_seccomp_field,
    has_endpoint_slices,

    /// The apiserver has the Node authorizer and the NodeRestriction plugin.
    has_node_authorizer,
    has_rbac_v1,
    has_rbac_v1beta1,
    /// The controller manager, its controllers, the scheduler and kube-proxy have built-in roles and bindings.
    has_component_roles,
    has_kubelet_admin_role,
    /// Kubelets can get both of their certificates from the cluster, and clients read a renewed one from disk.
    has_stable_certificates_api,
    /// `--enable-admission-plugins` adds to a default set, where `--admission-control` listed them all.
    has_default_admission_plugins,
    has_default_toleration_plugin,
    has_aggregation_layer,
    /// The apiserver requires an issuer and a signing key for tokens.
    has_service_account_issuer,
    needs_rsa_service_account_key,
    encrypts_secrets,
    has_stable_encryption_config,
    has_stable_authentication_config,
    has_oidc_prefixes,
    has_readyz,
    apiserver_has_insecure_port,
    /// Without `--apiserver-count`, apiservers keep removing each other from the `kubernetes` service.
    needs_apiserver_count,
    /// The apiserver stores its data through etcd's v2 API unless told otherwise.
    defaults_to_etcd2_storage,

    /// The controller manager and the scheduler have `--port`, which serves without authentication.
    controllers_have_insecure_port,
    controller_manager_has_secure_port,
    scheduler_has_secure_port,
    scheduler_has_stable_config,

    kubelet_has_config_file,
    /// The kubeconfig gives only credentials unless `--api-servers` names the server.
    kubelet_needs_api_servers,
    kubelet_needs_allow_privileged,
    /// The kubelet talks to Docker unless told otherwise.
    kubelet_has_dockershim,
    kubelet_config_has_runtime_endpoint,
    kubelet_config_has_taints,
    kubelet_may_set_topology,
    /// cAdvisor serves on port 4194 without authentication.
    kubelet_has_cadvisor_port,
    /// The kubelet can use containerd, with the systemd cgroup driver.
    kubelet_suits_containerd,
    proxy_has_config_file,

    has_kubeadm_config,
    /// `extraArgs` is a list of names and values, not a map.
    kubeadm_lists_args,
    kubeadm_config_has_phases,
    kubeadm_patches_pods,
    kubeadm_patches_kubelet,
    kubeadm_takes_any_authorizers,
    kubeadm_takes_authorization_config,
    kubeadm_has_super_admin,
    kubeadm_joins_without_ca_key,
    kubeadm_needs_rsa_service_account_key,
    /// kubeadm expects the controller manager and the scheduler to dial their own host, not the endpoint.
    kubeadm_dials_local_apiserver,
    /// kubeadm's liveness probes ask the controller manager and the scheduler on their insecure ports.
    kubeadm_probes_insecure_ports,
    kubeadm_wants_socket_url,
}

questions! {
    Etcd in "bootstrap-etcd.toml":
    can_be_rendered,
    has_v3_api,
    /// `etcdctl` speaks the v2 API unless `ETCDCTL_API=3` is set.
    etcdctl_defaults_to_v2,
    has_learners,
    /// A later patch of this minor release must run before the next minor release may.
    needs_patch_before_upgrade,
    /// The next minor release does not start on data that was written through the v2 API.
    needs_v2_check_before_upgrade,
    /// `etcdctl` no longer restores a snapshot.
    restores_with_etcdutl,
    /// A restore can start at a later revision than the snapshot's.
    can_bump_revision,
}

impl super::Kubernetes {
    /// The key of a control plane's label and taint.
    pub fn control_plane_role(self) -> &'static str {
        if self.calls_control_planes_masters() {
            "node-role.kubernetes.io/master"
        } else {
            "node-role.kubernetes.io/control-plane"
        }
    }
}
