//! What to say about each kind of failure. The first place of a finding is where to mend it.

use super::catalogue::*;
use crate::files::Place;
use crate::finding::{Finding, Rule, Severity};
use crate::model::{
    Caller, Cluster, Connection, Credential, Dial, Endpoint, Failure, Identity, Material, Origin, Port,
    Purpose, Request, Running, Trust, Written,
};
use crate::pki::x509::{ChainError, NameMismatch};
use crate::release::Program;
use crate::rules::certificates::CERTIFICATE_EXPIRED;
use crate::rules::words::list;

pub fn rule_for(failure: &Failure<'_>) -> &'static Rule {
    match failure {
        Failure::ServerChain(_, error) | Failure::ClientChain(_, error) => match error {
            ChainError::UnknownAuthority { .. } if failure.question() == 3 => &SERVER_UNTRUSTED,
            ChainError::UnknownAuthority { .. } => &CLIENT_UNTRUSTED,
            ChainError::Expired(_) | ChainError::NotYetValid(_) => &CERTIFICATE_EXPIRED,
            ChainError::Usage(..) => &CERTIFICATE_USAGE,
            _ => &CERTIFICATE_REFUSED,
        },
        Failure::TlsMismatch => &TLS_MISMATCH,
        Failure::ServerSelfSigned => &SERVER_UNTRUSTED,
        Failure::ServerName(..) => &SERVER_NAME_MISMATCH,
        Failure::ClientName(_) | Failure::SourceAddress(_) => &CLIENT_NAME_NOT_ALLOWED,
        Failure::Denied(..) => &ACCESS_DENIED,
        Failure::NodeName(_) => &NODE_NAME_MISMATCH,
        _ if failure.question() == 1 => &NOTHING_LISTENS,
        _ => &CLIENT_UNAUTHENTICATED,
    }
}

/// `server_is_sound` says that the server's side of this question satisfies other callers.
pub(super) fn describe(
    cluster: &Cluster,
    connection: &Connection<'_>,
    failure: &Failure<'_>,
    server_is_sound: bool,
) -> Option<Finding> {
    let case = Case {
        rule: rule_for(failure),
        dial: &connection.dial,
        server: connection.server.as_ref()?,
        server_is_sound,
    };
    Some(match failure {
        _ if failure.question() == 1 => case.unreachable(failure),
        Failure::TlsMismatch => case.tls_mismatch(),
        Failure::ServerSelfSigned => case.self_signed(),
        Failure::ServerChain(served, error) => case.server_chain(served, error),
        Failure::ServerName(served, mismatch) => case.server_name(served, mismatch),
        Failure::ClientChain(setting, error) => case.client_chain(setting, error)?,
        Failure::Denied(apiserver, request) => {
            case.denied(cluster, *apiserver, connection.identity.as_ref()?, request)
        }
        Failure::NodeName(name) => case.node_name(connection.identity.as_ref()?, name),
        _ => case.not_admitted(failure)?,
    })
}

struct Case<'c, 'a> {
    rule: &'static Rule,
    dial: &'c Dial<'a>,
    server: &'c Endpoint<'a>,
    server_is_sound: bool,
}

fn subjects(material: &Material) -> String {
    list(material.pem.certificates().map(|certificate| format!("\"{}\"", certificate.subject)))
}

impl Case<'_, '_> {
    /// `kubelet on w1 dials https://...`
    fn call(&self) -> String {
        let Dial { caller, url, .. } = self.dial;
        match self.dial.purpose {
            Purpose::InCluster => {
                format!("pods dial {}, the first address of the service range", url.value.host)
            }
            Purpose::Probe if url.value.host.is_empty() => format!("{caller} dials port {}", url.value.port),
            _ if url.value.host.is_empty() => format!("{caller} dials {}", self.server.running),
            _ => format!("{caller} dials {}", url.value),
        }
    }

    fn server_name_in_words(&self) -> String {
        if self.dial.purpose == Purpose::FrontProxy {
            "every aggregated API".into()
        } else {
            self.server.running.to_string()
        }
    }

    /// One of the caller's settings, as its user would write it.
    fn callers(&self, setting: &str) -> String {
        match self.dial.caller {
            Caller::Process(caller) if !matches!(self.dial.purpose, Purpose::Api | Purpose::ApiSideline) => {
                caller.spelling(setting)
            }
            Caller::Pods => format!("the controller manager's --{setting}"),
            _ => setting.to_owned(),
        }
    }

    fn presented(&self) -> Option<&Material> {
        if let Credential::Certificate(presented) = &self.dial.credential {
            Some(presented.value)
        } else {
            None
        }
    }

    fn unreachable(&self, failure: &Failure<'_>) -> Finding {
        let Endpoint { running: server, listener } = self.server;
        let (call, url) = (self.call(), &self.dial.url);
        let at_url = |message: String| self.rule.finding(message).at(&url.place, "dialled here");
        match failure {
            Failure::BoundElsewhere => {
                let address = listener.address.map(|address| address.to_string()).unwrap_or_default();
                let setting = server.spelling(listener.bound_by.value);
                let finding = self.rule.finding(format!("{server} listens only on {address}, but {call}"));
                let finding =
                    finding.at(&listener.bound_by.place, "bound here").at(&url.place, "dialled here");
                finding.help(format!("Add the dialled address to {setting}, or dial one that it has."))
            }
            Failure::PortClosed => at_url(format!("{call}, but {server} listens on port {}", listener.port))
                .at(&listener.place, "listens here")
                .help(format!("Use port {} at both ends.", listener.port)),
            Failure::WrongService => {
                let purpose = match listener.purpose {
                    Port::EtcdPeer => "peer",
                    Port::EtcdClient => "client",
                    Port::Status => "status",
                    _ => "API",
                };
                let wanted = if self.dial.purpose == Purpose::Storage {
                    "etcd's client port, usually 2379"
                } else {
                    "the apiserver's secure port, usually 6443"
                };
                at_url(format!("{call}, which is the {purpose} port of {server}"))
                    .at(&listener.place, "listens here")
                    .help(format!("Dial {wanted}."))
            }
            Failure::OddPort(usual) => at_url(format!(
                "{call}, but the other callers reach that endpoint on port {}",
                usual.value.port
            ))
            .at(&usual.place, "the others dial this")
            .help(format!("Dial {}.", usual.value)),
            Failure::NoNodeAddress => {
                let place =
                    self.dial.caller.process().map_or(&url.place, |caller| {
                        caller.process.place_of("kubelet-preferred-address-types")
                    });
                let message =
                    format!("{} may use none of the addresses that {server} reports", self.dial.caller);
                let finding = self
                    .rule
                    .finding(message)
                    .at(place, "the types that it may use")
                    .at(&server.place, "reports only Hostname and InternalIP");
                finding.help("Add InternalIP to --kubelet-preferred-address-types.")
            }
            _ => at_url(format!("{call}, which is not the address of any etcd member"))
                .at(&listener.place, format!("{server} listens here"))
                .help("Use the address of a member, as the other hosts reach it."),
        }
    }

    fn tls_mismatch(&self) -> Finding {
        let Endpoint { running: server, listener } = self.server;
        let (call, url) = (self.call(), &self.dial.url.place);
        if listener.tls {
            let finding =
                self.rule.finding(format!("{call} without TLS, but {server} accepts only TLS there"));
            finding
                .at(url, "plain HTTP")
                .at(&listener.place, "serves TLS")
                .help("Dial https instead of http.")
        } else {
            let finding = self.rule.finding(format!("{call} with TLS, but {server} serves plain HTTP there"));
            finding
                .at(&listener.place, "plain HTTP")
                .at(url, "expects TLS")
                .help("Serve https there, with a certificate and its key; or else dial http.")
        }
    }

    fn self_signed(&self) -> Finding {
        let server = self.server.running;
        let setting = self.callers(self.dial.trust_setting.value);
        let message = format!(
            "{server} is given no certificate and serves a self-signed one, but {} verifies it against {setting}",
            self.dial.caller
        );
        let help = match server.program {
            Program::Kubelet => {
                "Give the kubelet a certificate from that CA (--tls-cert-file and --tls-private-key-file), or set serverTLSBootstrap and approve its request."
            }
            _ => "Give the server a certificate from that CA, and its key.",
        };
        self.rule
            .finding(message)
            .at(&server.place, "no serving certificate")
            .at(&self.dial.trust_setting.place, "verified against this")
            .help(help)
    }

    fn server_chain(&self, served: &Written<&Material>, error: &ChainError) -> Finding {
        let (caller, server) = (self.dial.caller, self.server.running);
        let ChainError::UnknownAuthority { certificate, namesake } = error else {
            return self.flawed(
                format!("{caller} refuses the certificate of {server}"),
                served.value,
                error,
                &self.dial.trust_setting.place,
            );
        };
        let (setting, issuer) = (self.callers(self.dial.trust_setting.value), &certificate.issuer);
        let trusts = match &self.dial.trust {
            Trust::Authorities(_) if *namesake => "trusts another CA of that name".to_owned(),
            Trust::Authorities(trusted) => format!("trusts only {}", subjects(trusted.value)),
            _ => format!("has no {setting}, so it trusts only the system's CAs"),
        };
        let finding = self
            .rule
            .finding(format!("the certificate of {server} is signed by \"{issuer}\", but {caller} {trusts}"));
        let ends = [
            (&self.dial.trust_setting.place, "the caller's CA"),
            (&served.place, "the server's certificate"),
        ];
        if self.server_is_sound
            || self.dial.purpose == Purpose::Storage
            || matches!(self.dial.trust, Trust::System)
        {
            ends.iter()
                .fold(finding, |finding, (place, label)| finding.at(place, *label))
                .help(format!("Set {setting} to the CA that signed the server's certificate."))
        } else {
            let help = "Issue the certificate from the CA that its callers trust. If an intermediate CA signed it, append that to the certificate's file.";
            ends.iter().rev().fold(finding, |finding, (place, label)| finding.at(place, *label)).help(help)
        }
    }

    fn flawed(
        &self,
        refusal: String,
        presented: &Material,
        error: &ChainError,
        verified_at: &Place,
    ) -> Finding {
        let help = match error {
            ChainError::Usage(_, usage) => format!("Reissue it with the {usage} extended key usage."),
            _ => "Reissue the certificate that is named here.".into(),
        };
        self.rule
            .finding(format!("{refusal}: {error}"))
            .at(&presented.place, "this certificate")
            .at(verified_at, "verified against this")
            .help(help)
    }

    fn server_name(&self, served: &Written<&Material>, mismatch: &NameMismatch) -> Finding {
        let (server, wanted) = (self.server.running, &mismatch.wanted);
        let covered = if mismatch.offered.is_empty() {
            "no name (its common name does not count)".into()
        } else {
            let is_mistyped = |name: &&String| *name == wanted;
            list(mismatch.offered.iter().map(|name| {
                if is_mistyped(&name) { format!("the DNS name \"{name}\"") } else { name.clone() }
            }))
        };
        let renamed = self.dial.url.value.host != *wanted && !self.dial.url.value.host.is_empty();
        let call = if renamed { format!("{} expects {wanted}", self.dial.caller) } else { self.call() };
        let finding = self.rule.finding(format!("the certificate of {server} covers {covered}; {call}"));
        let named_at = self.dial.name.as_ref().map_or(&self.dial.url.place, |name| &name.place);
        let finding = finding.at(&served.value.place, format!("does not cover {wanted}"));
        if self.dial.purpose == Purpose::InCluster && server.setting("service-cluster-ip-range").is_none() {
            let finding = finding.at(named_at, "no --service-cluster-ip-range, so it is 10.0.0.0/24");
            return finding
                .help("Set --service-cluster-ip-range to the range that the certificate was made for.");
        }
        let hint = match server.origin {
            _ if mismatch.offered.contains(wanted) => " as an IP address, not as a DNS name",
            Origin::Pod | Origin::Kubeadm if server.program == Program::Apiserver => {
                " (with kubeadm: apiServer.certSANs)"
            }
            _ => "",
        };
        finding
            .at(named_at, "the name comes from here")
            .help(format!("Reissue the certificate with {wanted}{hint}."))
    }

    fn client_chain(&self, setting: &str, error: &ChainError) -> Option<Finding> {
        let (caller, server, presented) = (self.dial.caller, self.server.running, self.presented()?);
        let who = self.server_name_in_words();
        let ChainError::UnknownAuthority { certificate, namesake } = error else {
            return Some(self.flawed(
                format!("{who} refuses the certificate of {caller}"),
                presented,
                error,
                server.place_of(setting),
            ));
        };
        let trusted = if *namesake {
            "another CA of that name".into()
        } else {
            format!("only {}", subjects(server.material(setting).value()?))
        };
        let finding = self.rule.finding(format!(
            "the client certificate of {caller} is signed by \"{}\", but {who} trusts {trusted}",
            certificate.issuer
        ));
        let ends = [
            (&self.dial.credential_setting.place, "the caller's certificate"),
            (server.place_of(setting), "the server's CA for callers"),
        ];

        let setting = server.spelling(setting);
        Some(if self.server_is_sound || self.dial.purpose == Purpose::FrontProxy {
            ends.iter()
                .fold(finding, |finding, (place, label)| finding.at(place, *label))
                .help(format!("Issue the client certificate from the CA in {setting}."))
        } else {
            let help = format!(
                "Set {setting} to the CA that signed the caller's certificate, or reissue that certificate."
            );
            ends.iter().rev().fold(finding, |finding, (place, label)| finding.at(place, *label)).help(help)
        })
    }

    fn not_admitted(&self, failure: &Failure<'_>) -> Option<Finding> {
        let (caller, server, who) = (self.dial.caller, self.server.running, self.server_name_in_words());
        let credential = &self.dial.credential_setting;
        let at_server = |message: String, place: &Place, label: &str| {
            self.rule.finding(message).at(place, label).at(&credential.place, "the caller")
        };
        Some(match failure {
            Failure::NoClientCertificate => {
                let demand = match self.server.listener.purpose {
                    Port::Kubelet if server.is_on("anonymous-auth", true) == Some(false) => "anonymous-auth",
                    Port::Kubelet | Port::Api => "authorization-mode",
                    port => server.client_authority_setting(port),
                };
                let help = match self.dial.purpose {
                    Purpose::Probe => "A probe cannot show one. Probe a plain --listen-metrics-urls port instead.".into(),
                    Purpose::Storage => "Set --etcd-certfile and --etcd-keyfile to a pair from etcd's CA.".into(),
                    Purpose::Kubelet => "Set --kubelet-client-certificate and --kubelet-client-key to a pair from the kubelets' client CA.".into(),
                    _ => format!("Set {} and its key.", self.callers(credential.value)),
                };
                let finding = self.rule.finding(format!("{caller} has no client certificate, but {server} serves only callers that it knows"));
                finding.at(&credential.place, "no client certificate").at(server.place_of(demand), "demands one").help(help)
            }
            Failure::NoClientAuthority(setting) => {
                let setting = server.spelling(setting);
                at_server(format!("{server} has no {setting}, so the client certificate of {caller} cannot be checked"), &server.place, "no CA for callers")
                    .help(format!("Set {setting} to the CA that signed it."))
            }
            Failure::ClientName(setting) => {
                let (name, spelling) = (&self.presented()?.leaf()?.common_name, server.spelling(setting));
                let allowed = list(server.appended(setting).value()?.iter().map(|name| name.value));
                at_server(format!("{caller} calls as {name:?}, but {who} allows only {allowed} ({spelling})"), server.place_of(setting), "the allowed names")
                    .help(format!("Add the name to {spelling}, or reissue the certificate."))
            }
            Failure::SourceAddress(source) => {
                let presented = self.presented()?;
                let message = format!("{caller} calls from {source}, but its peer certificate covers {}", list(presented.leaf()?.names()));
                let finding = self.rule.finding(message).at(&presented.place, "does not cover its address").at(&self.server.listener.place, "refuses it");
                finding.help(format!("Reissue the peer certificate with {source}."))
            }
            Failure::BootstrapTokensOff => {
                let place = server.place_of("enable-bootstrap-token-auth");
                at_server(format!("{caller} has only a bootstrap token, but {server} does not accept those"), place, "bootstrap tokens are off")
                    .help("Set --enable-bootstrap-token-auth=true.")
            }
            Failure::NoUserHeader => at_server(format!("{server} names no header in which the front proxy says who calls"), &server.place, "no --requestheader-username-headers")
                .help("Set --requestheader-username-headers=X-Remote-User and --requestheader-group-headers=X-Remote-Group."),
            Failure::AnonymousRefused(place) => {
                at_server(format!("{caller} has no credentials, and anonymous calls are off, so it gets 401 and the pod is restarted"), place, "turns anonymous calls off")
                    .help("Allow anonymous calls to the health paths alone with --authentication-config, or use a tcpSocket probe.")
            }
            _ => return None,
        })
    }

    fn denied(
        &self,
        cluster: &Cluster,
        apiserver: Running<'_>,
        identity: &Identity,
        request: &Request,
    ) -> Finding {
        let caller = self.dial.caller;
        let modes = apiserver.authorizers().unwrap_or_else(|| Written::new(Vec::new(), &apiserver.place));
        let message = format!("{caller} calls as {identity}, who may not {request}");
        if let Some(binding) = cluster.rbac.withheld_by(apiserver.kubernetes(), identity, request) {
            let missing =
                if identity.is_anonymous() { "the group system:unauthenticated" } else { &identity.user };
            let finding = self.rule.finding(format!(
                "{message}: the binding {} is pinned without {missing}",
                binding.name.value
            ));
            let finding = finding.at(
                binding.pinned.as_ref().unwrap_or(&binding.name.place),
                "keeps the apiserver from restoring the subject",
            );
            return finding
                .at(&self.dial.credential_setting.place, "the caller")
                .help(format!("Add {missing} to its subjects."));
        }
        let has_rbac = modes.value.contains(&"RBAC");
        let at_modes = |help: &str| {
            self.rule
                .finding(&message)
                .at(&modes.place, "the authorizers")
                .at(&self.dial.credential_setting.place, "the caller")
                .help(help)
        };
        let at_caller = |place: &Place, help: String| {
            self.rule.finding(&message).at(place, "the caller").at(&modes.place, "the authorizers").help(help)
        };
        let credential = &self.dial.credential_setting.place;
        let reissue = |user: &str| {
            at_caller(
                credential,
                format!("Issue its certificate to {user}, or bind this identity to that role."),
            )
        };
        let finding = match (caller, caller.process().map(|caller| caller.program)) {
            (_, Some(Program::Kubelet)) if identity.node().is_some() => at_modes("Put Node first among the authorizers: Node,RBAC."),
            _ if !has_rbac => at_modes("Add RBAC to the authorizers: Node,RBAC."),
            (_, Some(Program::Kubelet)) => at_caller(
                credential,
                "Issue each kubelet's certificate to system:node:NAME in the group system:nodes, and authorize with Node,RBAC. \
                 Until then, bind this identity to the ClusterRole system:node."
                    .into(),
            ),
            (Caller::Process(caller), _) if request.resource == "leases" => {
                at_caller(caller.place_of("leader-elect-resource-name"), "The built-in role covers only the default lease. Use that, or grant this one.".into())
            }
            (Caller::Process(caller), Some(Program::ControllerManager)) if request.resource == "pods" => {
                let help = "Set --use-service-account-credentials=true, so that each controller works under its own built-in role.";
                at_caller(caller.place_of("use-service-account-credentials"), help.into())
            }
            (_, Some(Program::Apiserver)) => at_caller(credential, "Bind this user to the ClusterRole system:kubelet-api-admin.".into()),
            (_, Some(Program::Proxy)) => at_caller(credential, "Issue its certificate to system:kube-proxy, or bind this identity to system:node-proxier.".into()),
            (_, Some(program)) => reissue(&format!("system:{program}")),
            (Caller::Probe(..), _) => at_caller(credential, "Probe /livez, /readyz or /healthz, which system:public-info-viewer opens to system:unauthenticated.".into()),
            _ => at_caller(credential, "Bind this identity to the ClusterRole cluster-admin.".into()),
        };
        // A tree without any binding may simply not be where the bindings are kept.
        finding.severity(if has_rbac && cluster.rbac.bindings.is_empty() {
            Severity::Warning
        } else {
            Severity::Error
        })
    }

    fn node_name(&self, identity: &Identity, name: &Written<String>) -> Finding {
        let (caller, node) = (self.dial.caller, identity.node().unwrap_or_default());
        let finding = self.rule.finding(format!(
            "{caller} registers as {:?}, but its certificate is for {}",
            name.value, identity.user
        ));
        let finding = finding
            .at(&self.dial.credential_setting.place, "the certificate")
            .at(&name.place, "the node's name");
        finding.help(format!(
            "Reissue the certificate for system:node:{}, or set --hostname-override={node}.",
            name.value
        ))
    }
}
