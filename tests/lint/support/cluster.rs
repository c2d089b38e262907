//! A small working cluster for tests to break: cp1 to cp3 with stacked etcd, and the worker w1.

use std::sync::LazyLock;

use super::{CA, ETCD_CA, PROXY_CA, Pair, Subject, Tree, key_pair};

pub const CONTROL_PLANES: &str = "cp1 cp2 cp3";
pub const MEMBERS: &str =
    "cp1=https://192.0.2.11:2380,cp2=https://192.0.2.12:2380,cp3=https://192.0.2.13:2380";

pub fn address(host: &str) -> String {
    host.strip_prefix("cp")
        .map_or_else(|| format!("192.0.2.3{}", &host[1..]), |number| format!("192.0.2.1{number}"))
}

pub fn unit(program: &str, flags: &str) -> String {
    let flags: String = flags.split_whitespace().map(|flag| format!(" \\\n  {flag}")).collect();
    format!("[Service]\nExecStart=/usr/local/bin/{program}{flags}\nRestart=always\n")
}

/// A static pod that mounts `/pki`.
pub fn pod(program: &str, version: &str, flags: &str) -> String {
    let flags: String = flags.split_whitespace().map(|flag| format!("    - {flag}\n")).collect();
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata:\n  name: {program}\nspec:\n  hostNetwork: true\n  volumes:\n  - {{name: pki, hostPath: {{path: /etc/pki}}}}\n  \
         containers:\n  - name: {program}\n    image: registry.example.test/{program}:v{version}\n    volumeMounts:\n    - {{name: pki, mountPath: /etc/pki}}\n    \
         command:\n    - {program}\n{flags}"
    )
}

pub fn kubeconfig(server: &str, name: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Config\ncurrent-context: main\ncontexts:\n- name: main\n  context: {{cluster: main, user: me}}\nclusters:\n- name: main\n  \
         cluster:\n    server: {server}\n    certificate-authority: /etc/pki/ca.crt\nusers:\n- name: me\n  user:\n    \
         client-certificate: /etc/pki/{name}.crt\n    client-key: /etc/pki/{name}.key\n"
    )
}

pub fn binding(role: &str, kind: &str, subject: &str) -> String {
    format!(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata:\n  name: site\nroleRef:\n  apiGroup: rbac.authorization.k8s.io\n  \
         kind: ClusterRole\n  name: {role}\nsubjects:\n- kind: {kind}\n  name: {subject}\n"
    )
}

pub fn apiserver_certificate(host: &str) -> Subject {
    Subject::server(
        "kube-apiserver",
        &["api.example.test", "kubernetes.default.svc", "10.96.0.1", &address(host)],
    )
}

pub fn apiserver_flags(host: &str) -> String {
    format!(
        "--advertise-address={} --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction --client-ca-file=/etc/pki/ca.crt
         --tls-cert-file=/etc/pki/apiserver.crt --tls-private-key-file=/etc/pki/apiserver.key --service-cluster-ip-range=10.96.0.0/16
         --etcd-servers=https://127.0.0.1:2379 --etcd-cafile=/etc/pki/etcd-ca.crt --etcd-certfile=/etc/pki/etcd-client.crt
         --etcd-keyfile=/etc/pki/etcd-client.key --kubelet-client-certificate=/etc/pki/kubelet-client.crt
         --kubelet-client-key=/etc/pki/kubelet-client.key --kubelet-certificate-authority=/etc/pki/ca.crt
         --kubelet-preferred-address-types=InternalIP --service-account-issuer=https://kubernetes.default.svc
         --service-account-key-file=/etc/pki/sa.pub --service-account-signing-key-file=/etc/pki/sa.key
         --proxy-client-cert-file=/etc/pki/proxy-client.crt --proxy-client-key-file=/etc/pki/proxy-client.key
         --requestheader-client-ca-file=/etc/pki/proxy-ca.crt --requestheader-allowed-names=front-proxy-client
         --requestheader-username-headers=X-Remote-User --requestheader-group-headers=X-Remote-Group",
        address(host)
    )
}

impl Tree {
    pub fn cluster() -> Self {
        static CLUSTER: LazyLock<Tree> = LazyLock::new(|| {
            let signing = key_pair();
            let tree = Tree::new()
                .kubernetes("1.34.3")
                .etcd("3.5.16")
                .file("cluster/viewers.yaml", binding("view", "Group", "developers"));
            CONTROL_PLANES
                .split(' ')
                .fold(tree, |tree, host| tree.member(host).control_plane(host, &signing).node(host))
                .node("w1")
        });
        CLUSTER.clone()
    }

    /// Writes a file on each of `hosts`, which are separated by spaces.
    pub fn on(self, hosts: &str, path: &str, text: &str) -> Self {
        hosts.split(' ').fold(self, |tree, host| tree.file(&format!("hosts/{host}{path}"), text))
    }

    pub fn pair(self, hosts: &str, name: &str, pair: &Pair) -> Self {
        self.on(hosts, &format!("/etc/pki/{name}.crt"), &pair.certificate).on(
            hosts,
            &format!("/etc/pki/{name}.key"),
            &pair.key,
        )
    }

    /// Sets `--name=value` in a unit or etcd's variables, or with `--name` alone removes it.
    pub fn flag(mut self, hosts: &str, program: &str, flag: &str) -> Self {
        let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        let variable = format!("ETCD_{}", name[2..].to_uppercase().replace('-', "_"));
        for host in hosts.split(' ') {
            let (path, start) = match program {
                "etcd" => (format!("hosts/{host}/etc/etcd/etcd.env"), format!("{variable}=")),
                _ => (format!("hosts/{host}/etc/systemd/system/{program}.service"), format!("{name}=")),
            };
            let text = self.files.get_mut(&path).unwrap();
            let old = text.split_whitespace().filter(|word| program == "etcd" || word.starts_with("--"));
            let words: Vec<String> = old
                .filter(|word| !word.starts_with(&start))
                .map(str::to_owned)
                .chain(value.map(|value| format!("{start}{value}")))
                .collect();
            *text = if program == "etcd" { words.join("\n") + "\n" } else { unit(program, &words.join(" ")) };
        }
        self
    }

    /// Runs cp1's apiserver as a static pod, with `extra` added to its container.
    pub fn apiserver_pod(self, version: &str, flags: &str, extra: &str) -> Self {
        let manifest = pod("kube-apiserver", version, &format!("{} {flags}", apiserver_flags("cp1"))) + extra;
        self.without("cp1/etc/systemd/system/kube-apiserver").on(
            "cp1",
            "/etc/kubernetes/manifests/kube-apiserver.yaml",
            &manifest,
        )
    }

    fn service(self, host: &str, program: &str, flags: &str) -> Self {
        self.on(host, &format!("/etc/systemd/system/{program}.service"), &unit(program, flags))
    }

    fn caller(self, host: &str, name: &str, server: &str, subject: &str) -> Self {
        self.on(host, &format!("/etc/kubernetes/{name}.conf"), &kubeconfig(server, name)).pair(
            host,
            name,
            &CA.issue(Subject::client(subject)),
        )
    }

    pub fn member(self, host: &str) -> Self {
        let address = address(host);
        let variables = format!(
            "ETCD_NAME={host}\nETCD_LISTEN_CLIENT_URLS=https://{address}:2379,https://127.0.0.1:2379\nETCD_ADVERTISE_CLIENT_URLS=https://{address}:2379\n\
             ETCD_LISTEN_PEER_URLS=https://{address}:2380\nETCD_INITIAL_ADVERTISE_PEER_URLS=https://{address}:2380\nETCD_INITIAL_CLUSTER={MEMBERS}\n\
             ETCD_CERT_FILE=/etc/pki/etcd.crt\nETCD_KEY_FILE=/etc/pki/etcd.key\nETCD_TRUSTED_CA_FILE=/etc/pki/etcd-ca.crt\nETCD_CLIENT_CERT_AUTH=true\n\
             ETCD_PEER_CERT_FILE=/etc/pki/peer.crt\nETCD_PEER_KEY_FILE=/etc/pki/peer.key\nETCD_PEER_TRUSTED_CA_FILE=/etc/pki/etcd-ca.crt\n\
             ETCD_PEER_CLIENT_CERT_AUTH=true\n"
        );
        self.on(
            host,
            "/etc/systemd/system/etcd.service",
            "[Service]\nEnvironmentFile=/etc/etcd/etcd.env\nExecStart=/usr/local/bin/etcd\n",
        )
        .on(host, "/etc/etcd/etcd.env", &variables)
        .on(host, "/etc/pki/etcd-ca.crt", &ETCD_CA.pair.certificate)
        .pair(host, "etcd", &ETCD_CA.issue(Subject::peer(host, &[&address, "127.0.0.1"])))
        .pair(host, "peer", &ETCD_CA.issue(Subject::peer(host, &[&address])))
    }

    fn control_plane(self, host: &str, (private, public): &(String, String)) -> Self {
        let local = format!("https://{}:6443", address(host));
        let controller_flags = "--kubeconfig=/etc/kubernetes/controller.conf --use-service-account-credentials=true --root-ca-file=/etc/pki/ca.crt
            --service-account-private-key-file=/etc/pki/sa.key --allocate-node-cidrs=true --cluster-cidr=10.244.0.0/16";
        self.service(host, "kube-apiserver", &apiserver_flags(host))
            .service(host, "kube-controller-manager", controller_flags)
            .service(host, "kube-scheduler", "--kubeconfig=/etc/kubernetes/scheduler.conf")
            .caller(host, "controller", &local, "system:kube-controller-manager")
            .caller(host, "scheduler", &local, "system:kube-scheduler")
            .pair(host, "apiserver", &CA.issue(apiserver_certificate(host)))
            .pair(host, "etcd-client", &ETCD_CA.issue(Subject::client("kube-apiserver")))
            .pair(host, "kubelet-client", &CA.issue(Subject::client("system:masters/kube-apiserver")))
            .pair(host, "proxy-client", &PROXY_CA.issue(Subject::client("front-proxy-client")))
            .on(host, "/etc/pki/proxy-ca.crt", &PROXY_CA.pair.certificate)
            .on(host, "/etc/pki/sa.key", private)
            .on(host, "/etc/pki/sa.pub", public)
    }

    pub fn node(self, host: &str) -> Self {
        let address = address(host);
        let config = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nauthentication:\n  x509:\n    clientCAFile: /etc/pki/ca.crt\n\
            tlsCertFile: /etc/pki/serving.crt\ntlsPrivateKeyFile: /etc/pki/serving.key\ncgroupDriver: systemd\nclusterDNS: [10.96.0.10]\nclusterDomain: cluster.local\nstaticPodPath: /etc/kubernetes/manifests\n";
        self.service(host, "kubelet", &format!("--config=/etc/kubernetes/kubelet.yaml --kubeconfig=/etc/kubernetes/kubelet.conf --node-ip={address}"))
            .on(host, "/etc/hostname", &format!("{host}\n"))
            .on(host, "/etc/kubernetes/kubelet.yaml", config)
            .on(host, "/etc/pki/ca.crt", &CA.pair.certificate)
            .caller(host, "kubelet", "https://api.example.test:6443", &format!("system:nodes/system:node:{host}"))
            .pair(host, "serving", &CA.issue(Subject::server(host, &[host, &address])))
    }
}
