//! What "the cluster works" means. Each probe is retried until it passes, so each can be asked again.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::client::{Client, decode};

type Answer = Result<(), String>;

#[derive(Clone)]
pub struct Probe {
    pub name: &'static str,
    pub ask: fn(&Client) -> Answer,
    /// The programs whose logs may say why it fails.
    pub witnesses: &'static [&'static str],
}

const API: &str = "kube-apiserver";
const CONTROLLERS: &str = "kube-controller-manager";
const SCHEDULER: &str = "kube-scheduler";

pub const SERVERS: &[Probe] = &[
    Probe { name: "etcd", ask: etcd, witnesses: &["etcd", API] },
    Probe { name: "apiservers", ask: apiservers, witnesses: &[API] },
];
pub const ENDPOINT: &[Probe] = &[Probe { name: "endpoint", ask: endpoint, witnesses: &[] }];
pub const CLUSTER: &[Probe] = &[
    Probe { name: "closed", ask: closed, witnesses: &[] },
    Probe { name: "front-proxy", ask: front_proxy, witnesses: &[API] },
    Probe { name: "secrets", ask: secrets, witnesses: &[API] },
    Probe { name: "identities", ask: identities, witnesses: &[] },
    Probe { name: "nodes", ask: nodes, witnesses: &["kubelet"] },
    Probe { name: "kubelet-access", ask: kubelet_access, witnesses: &[] },
    Probe { name: "workload", ask: workload, witnesses: &[SCHEDULER, CONTROLLERS, "kubelet"] },
    Probe { name: "pod-ranges", ask: pod_ranges, witnesses: &[CONTROLLERS] },
    Probe { name: "tokens", ask: tokens, witnesses: &[API, CONTROLLERS] },
    Probe { name: "service-address", ask: service_address, witnesses: &[] },
    Probe { name: "steady", ask: steady, witnesses: &[] },
];

const SECRETS: &str = "/api/v1/namespaces/default/secrets";

fn require(holds: bool, otherwise: impl Into<String>) -> Answer {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// Each apiserver's own credentials reach every member that it lists, and all members form one cluster.
fn etcd(client: &Client) -> Answer {
    let mut clusters = BTreeSet::new();
    for api in client.apiservers() {
        let mut options = vec![format!("--endpoints={}", api.service.flags("etcd-servers").join(","))];
        for (ours, theirs) in [("cacert", "etcd-cafile"), ("cert", "etcd-certfile"), ("key", "etcd-keyfile")]
        {
            options.extend(api.service.file(theirs).map(|path| format!("--{ours}={path}")));
        }
        let etcdctl = |command: [&str; 2]| -> Result<Value, String> {
            let mut argv = vec!["etcdctl", "--dial-timeout=1s", "--command-timeout=1s", "--write-out=json"];
            argv.extend(options.iter().map(String::as_str).chain(command));
            let output =
                api.host.feed(&argv, b"").map_err(|error| error.lines().next().unwrap().to_owned())?;
            serde_json::from_str(&output).map_err(|error| error.to_string())
        };
        let health = etcdctl(["endpoint", "health"])?;
        require(list(&health).iter().all(|member| member["health"] == true), health.to_string())?;
        let status = etcdctl(["endpoint", "status"])?;
        clusters
            .extend(list(&status).iter().map(|member| member["Status"]["header"]["cluster_id"].to_string()));
        let members = etcdctl(["member", "list"])?;
        let joined =
            list(&members["members"]).iter().filter(|member| member.get("clientURLs").is_some()).count();
        let started = client.running("etcd").len();
        require(joined == started, format!("{joined} of {started} etcd members joined"))?;
    }
    require(clusters.len() == 1, format!("the apiservers reach {} etcd clusters", clusters.len()))
}

/// Every apiserver is healthy, at the address that it advertises.
fn apiservers(client: &Client) -> Answer {
    for api in client.apiservers() {
        api.get("/healthz")?;
        api.get("/readyz")?;
    }
    Ok(())
}

fn endpoint(client: &Client) -> Answer {
    client.kubectl(&["get", "--raw", "/api/v1/namespaces/kube-system"]).map(drop)
}

/// Nobody reads secrets without credentials.
fn closed(client: &Client) -> Answer {
    for api in client.apiservers() {
        let status = api.status("/api/v1/secrets", &[])?;
        require(
            matches!(status, 401 | 403),
            format!("{} answers {status} to an anonymous read of secrets", api.host.name),
        )?;
    }
    Ok(())
}

/// Aggregated APIs judge the proxy certificate by the same settings as the apiserver does.
fn front_proxy(client: &Client) -> Answer {
    for api in client.apiservers() {
        let files = api.service.file("proxy-client-cert-file").zip(api.service.file("proxy-client-key-file"));
        let Some((cert, key)) = files else { continue };
        let options =
            ["--cert", &cert, "--key", &key, "-HX-Remote-User: probe", "-HX-Remote-Group: system:masters"];
        let status = api.status("/api/v1/nodes", &options)?;
        require(status == 200, format!("{} answers {status} to its own proxy certificate", api.host.name))?;
    }
    Ok(())
}

/// A secret written through one apiserver can be read through every other.
fn secrets(client: &Client) -> Answer {
    let apiservers = client.apiservers();
    for writer in &apiservers {
        let name = format!("{}-through-{}", client.name, writer.host.name);
        writer.create(SECRETS, &json!({"metadata": {"name": name}, "stringData": {"key": "value"}}))?;
        for reader in &apiservers {
            reader.get(&format!("{SECRETS}/{name}"))?;
        }
    }
    Ok(())
}

/// Standbys and kube-proxy do no work that would show, so their kubeconfigs are tried directly.
fn identities(client: &Client) -> Answer {
    for program in [CONTROLLERS, SCHEDULER, "kube-proxy"] {
        for (host, service) in client.running(program) {
            let kubeconfig = match service.file("config") {
                Some(path) => {
                    let config = host.feed(&["cat", &path], b"")?;
                    let config: Value = serde_yaml::from_str(&config).map_err(|error| error.to_string())?;
                    config["clientConnection"]["kubeconfig"].as_str().map(String::from)
                }
                None => service.file("kubeconfig"),
            };
            let kubeconfig = kubeconfig.ok_or(format!("{program} on {} has no kubeconfig", host.name))?;
            let mut argv = vec!["kubectl", "--kubeconfig", &kubeconfig, "--request-timeout=5s"];
            argv.extend(service.flag("master").iter().flat_map(|server| ["--server", server]));
            argv.extend(["get", "--raw", "/api/v1/services?limit=1"]);
            host.feed(&argv, b"").map_err(|error| format!("{program} on {}: {error}", host.name))?;
        }
    }
    Ok(())
}

fn nodes(client: &Client) -> Answer {
    let is_ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
    let nodes = client.get("/api/v1/nodes")?;
    let ready =
        list(&nodes["items"]).iter().filter(|node| list(&node["status"]["conditions"]).iter().any(is_ready));
    let (ready, kubelets) = (ready.count(), client.running("kubelet").len());
    require(ready == kubelets, format!("{ready} of {kubelets} nodes are Ready"))
}

/// The path of `kubectl logs` and `exec`: every apiserver reaches every kubelet.
fn kubelet_access(client: &Client) -> Answer {
    for node in list(&client.get("/api/v1/nodes")?["items"]) {
        for api in client.apiservers() {
            api.get(&format!("/api/v1/nodes/{}/proxy/pods", name(node)))?;
        }
    }
    Ok(())
}

/// The controller manager makes pods, the scheduler places them, and every kubelet reports on its own.
fn workload(client: &Client) -> Answer {
    let (api, kubelets) = (client.any()?, client.running("kubelet").len());
    let kinds = [("deployments", 1), ("daemonsets", kubelets)];
    let collection = |kind| format!("/apis/apps/v1/namespaces/kube-system/{kind}");
    for (kind, _) in kinds {
        let labels = json!({&client.name: kind});
        let container = json!({"name": "probe", "image": "absent", "imagePullPolicy": "Never"});
        let pod = json!({"tolerations": [{"operator": "Exists"}], "containers": [container]});
        let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
        api.create(&collection(kind), &json!({"metadata": {"name": client.name}, "spec": spec}))?;
    }
    for (kind, wanted) in kinds {
        let pods =
            api.get(&format!("/api/v1/namespaces/kube-system/pods?labelSelector={}%3D{kind}", client.name))?;
        let pods = list(&pods["items"]);
        require(pods.len() >= wanted, format!("{} of {wanted} pods of {kind} were created", pods.len()))?;
        for pod in pods.iter().filter(|_| kubelets > 0) {
            let node = pod["spec"]["nodeName"].as_str().ok_or("a pod was not scheduled")?;
            require(
                pod["status"]["startTime"].is_string(),
                format!("the kubelet of {node} has not taken its pod"),
            )?;
        }
    }
    kinds.iter().try_for_each(|(kind, _)| {
        api.call("DELETE", &format!("{}/{}", collection(kind), client.name), &Value::Null).map(drop)
    })
}

fn pod_ranges(client: &Client) -> Answer {
    if client
        .running(CONTROLLERS)
        .iter()
        .any(|(_, service)| service.flag("allocate-node-cidrs") == Some("true"))
    {
        for node in list(&client.get("/api/v1/nodes")?["items"]) {
            require(node["spec"]["podCIDR"].is_string(), format!("{} has no pod range", name(node)))?;
        }
    }
    Ok(())
}

/// What the controller manager gives a service account: a token, and the CA that its pods trust.
fn account_secret(client: &Client) -> Result<Value, String> {
    let metadata =
        json!({"name": client.name, "annotations": {"kubernetes.io/service-account.name": "default"}});
    client
        .any()?
        .create(SECRETS, &json!({"metadata": metadata, "type": "kubernetes.io/service-account-token"}))?;
    let data = client.get(&format!("{SECRETS}/{}", client.name))?["data"].take();
    require(data["token"].is_string(), "the controller manager issued no token")?;
    Ok(data)
}

/// Every apiserver accepts the service account tokens of every signer.
fn tokens(client: &Client) -> Answer {
    let legacy = String::from_utf8(decode(&account_secret(client)?["token"])).unwrap();
    let mut tokens = vec![("the controller manager", legacy)];
    let apiservers = client.apiservers();
    for api in apiservers.iter().filter(|api| api.service.flag("service-account-signing-key-file").is_some())
    {
        let answer = api.call(
            "POST",
            "/api/v1/namespaces/default/serviceaccounts/default/token",
            &json!({"spec": {}}),
        )?;
        tokens.push((&api.host.name, answer["status"]["token"].as_str().unwrap_or_default().into()));
    }
    for api in &apiservers {
        for (signer, token) in &tokens {
            let status = api.status("/api", &["--oauth2-bearer", token])?;
            require(status == 200, format!("{} answers {status} to a token from {signer}", api.host.name))?;
        }
    }
    Ok(())
}

/// Pods dial the first service address or its name, and trust the CA that the controller manager hands out.
fn service_address(client: &Client) -> Answer {
    let authority = "/lab/pods-ca.crt";
    client.lab.operator.write(authority, &decode(&account_secret(client)?["ca.crt"]));
    let service = client.get("/api/v1/namespaces/default/services/kubernetes")?;
    for api in client.apiservers() {
        api.verify(service["spec"]["clusterIP"].as_str().unwrap_or_default(), Some(authority))?;
        api.verify("kubernetes.default.svc", None)?;
    }
    Ok(())
}

/// No service is down, even one that the other probes can do without.
fn steady(client: &Client) -> Answer {
    let down = client
        .lab
        .machines()
        .find_map(|host| Some(format!("{} on {} is down", host.restarting()?, host.name)));
    down.map_or(Ok(()), Err)
}
