//! Calls to a running cluster: kubectl where Go's verdict on a certificate matters, and curl, which starts
//! faster, for the rest.

use std::fs;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::host::Host;
use super::lab::Lab;
use super::programs::Release;
use super::sandbox::Outcome;
use super::service::Service;

const KUBECONFIG: &str = "/lab/admin.conf";
const CREDENTIALS: &str = "/lab/admin.pem";

pub struct Client<'a> {
    pub lab: &'a Lab,
    /// For the objects that probes create. It is new in each check, so that no earlier success counts.
    pub name: String,
}

pub struct Apiserver<'a> {
    pub host: &'a Host,
    pub service: Service,
    pub address: SocketAddr,
    operator: &'a Host,
}

impl<'a> Client<'a> {
    /// Signs in as the lab's administrator.
    pub fn new(lab: &'a Lab) -> Self {
        static CHECKS: AtomicUsize = AtomicUsize::new(0);
        let kubeconfig = fs::read(&lab.admin).unwrap();
        let parsed: Value = serde_yaml::from_slice(&kubeconfig).unwrap();
        let embedded = |key| decode(&parsed["users"][0]["user"][key]);
        lab.operator.write(KUBECONFIG, &kubeconfig);
        lab.operator
            .write(CREDENTIALS, &["client-certificate-data", "client-key-data"].map(embedded).concat());
        Self { lab, name: format!("probe-{}", CHECKS.fetch_add(1, Ordering::Relaxed)) }
    }

    pub fn running(&self, program: &str) -> Vec<(&'a Host, Service)> {
        let of = |host: &'a Host| host.services(program).into_iter().map(move |service| (host, service));
        self.lab.hosts.iter().flat_map(of).collect()
    }

    pub fn apiservers(&self) -> Vec<Apiserver<'a>> {
        let locate = |(host, service): (&'a Host, Service)| {
            let port = service.flag("secure-port").and_then(|port| port.parse().ok()).unwrap_or(6443);
            let advertised = service.flag("advertise-address").and_then(|address| address.parse().ok());
            let address = SocketAddr::new(advertised.unwrap_or(host.addresses[0]), port);
            Apiserver { host, service, address, operator: &self.lab.operator }
        };
        self.running("kube-apiserver").into_iter().map(locate).collect()
    }

    /// The release's own kubectl, through the endpoint.
    pub fn kubectl(&self, arguments: &[&str]) -> Outcome {
        let argv = ["kubectl", "--kubeconfig", KUBECONFIG, "--request-timeout=20s"];
        self.lab.operator.feed(&[&argv, arguments].concat(), b"")
    }

    pub fn get(&self, path: &str) -> Result<Value, String> {
        self.any()?.get(path)
    }

    pub fn any(&self) -> Result<Apiserver<'a>, String> {
        self.apiservers().into_iter().next().ok_or("no host runs an apiserver".into())
    }
}

impl Apiserver<'_> {
    pub fn get(&self, path: &str) -> Result<Value, String> {
        self.call("GET", path, &Value::Null)
    }

    /// An object that is there already is fine, since probes are retried.
    pub fn create(&self, path: &str, object: &Value) -> Result<(), String> {
        match self.call("POST", path, object) {
            Err(error) if !error.contains("already exists") => Err(error),
            _ => Ok(()),
        }
    }

    /// As the administrator.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        let json = body.to_string();
        let mut options = vec!["--cert", CREDENTIALS, "--request", method];
        if !body.is_null() {
            options.extend(["--header", "Content-Type: application/json", "--data-binary", &json]);
        }
        let (status, text) = self.curl(self.operator, path, &options)?;
        let answer = serde_json::from_str(&text).unwrap_or(Value::Null);
        if (200..300).contains(&status) {
            return Ok(answer);
        }
        let failed = || text.lines().filter(|line| !line.starts_with("[+]")).collect::<Vec<_>>().join(" ");
        let reason = answer["message"].as_str().map_or_else(failed, String::from);
        Err(format!("{} answers {status} to {method} {path}: {reason}", self.host.name))
    }

    /// The HTTP status that other credentials get, from the apiserver's own host.
    pub fn status(&self, path: &str, curl_options: &[&str]) -> Result<u16, String> {
        Ok(self.curl(self.host, path, curl_options)?.0)
    }

    /// Does Go accept this apiserver's certificate under a name, trusting the administrator's CA or another?
    pub fn verify(&self, name: &str, authority: Option<&str>) -> Result<(), String> {
        // Old releases of kubectl cannot set the name.
        let (kubectl, server) = (Release::newest().kubectl(), format!("https://{}", self.address));
        let mut argv =
            vec![&kubectl, "--kubeconfig", KUBECONFIG, "--server", &server, "--tls-server-name", name];
        argv.extend(authority.iter().flat_map(|file| ["--certificate-authority", file]));
        argv.extend(["--request-timeout=5s", "get", "--raw", "/version"]);
        self.operator.feed(&argv, b"").map(drop)
    }

    fn curl(&self, from: &Host, path: &str, options: &[&str]) -> Result<(u16, String), String> {
        let url = format!("https://{}{path}", self.address);
        let argv = ["curl", "-sSkg", "--max-time", "5", "--write-out", "\n%{http_code}", &url];
        let output = from.feed(&[&argv, options].concat(), b"")?;
        let (body, status) = output.rsplit_once('\n').unwrap();
        Ok((status.parse().unwrap(), body.into()))
    }
}

/// The bytes of a base64 field, or none if it is absent.
pub fn decode(field: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(field.as_str().unwrap_or_default()).unwrap()
}
