//! Starts a lab's hosts in order, and waits for the probes to pass.

use std::fmt;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::thread::{available_parallelism, sleep};
use std::time::{Duration, Instant};

use regex::Regex;

use super::client::Client;
use super::lab::Lab;
use super::probes::{self, Probe};

/// How long a probe may keep failing, in seconds of an idle machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// These wait for the API, or they would spend the boot backing off.
const API_CLIENTS: [&str; 4] = ["kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy"];

/// The first probe that did not pass, or `start` when a program would not stay up.
#[derive(Debug)]
pub struct Failure {
    pub probe: &'static str,
    pub detail: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.probe, self.detail)
    }
}

impl Lab {
    /// Start everything that the hosts hold, apply the objects in a folder of the site, and run every probe.
    pub fn boot(&self, objects: Option<&Path>, patience: Duration) -> Result<(), Failure> {
        let client = Client::new(self);
        self.hosts.iter().for_each(|host| host.start_all_but(&API_CLIENTS));
        self.pass(&client, probes::SERVERS, patience)?;
        if let Some(balancer) = &self.balancer {
            if balancer.try_sh("test -e /etc/haproxy/haproxy.cfg").is_err() {
                balancer.write("/etc/haproxy/haproxy.cfg", plain_balancer(&client).as_bytes());
            }
            balancer.sh("systemctl start haproxy");
        }
        self.pass(&client, probes::ENDPOINT, patience)?;
        if let Some(folder) = objects {
            let apply = || client.kubectl(&["apply", "--recursive", "--filename", folder.to_str().unwrap()]);
            self.wait("objects", patience, || apply().map(drop))?;
        }
        self.hosts.iter().for_each(|host| host.start_all_but(&[]));
        self.pass(&client, probes::CLUSTER, patience)
    }

    /// Run every probe on what is running now.
    #[track_caller]
    pub fn check(&self) {
        self.machines().for_each(|host| host.forget_exits());
        let all = [probes::SERVERS, probes::ENDPOINT, probes::CLUSTER].concat();
        self.expect(self.pass(&Client::new(self), &all, PATIENCE));
    }

    /// Retry until `attempt` succeeds. Gives up early if a service keeps exiting.
    #[track_caller]
    pub fn eventually<T>(&self, what: &'static str, attempt: impl FnMut() -> Result<T, String>) -> T {
        self.expect(self.wait(what, PATIENCE, attempt))
    }

    #[track_caller]
    pub(super) fn expect<T>(&self, result: Result<T, Failure>) -> T {
        match result {
            Ok(value) => value,
            Err(failure) => panic!("{failure}\nlogs are in {}", self.logs.display()),
        }
    }

    fn pass(&self, client: &Client, probes: &[Probe], patience: Duration) -> Result<(), Failure> {
        for probe in probes {
            let began = Instant::now();
            self.wait(probe.name, patience, || (probe.ask)(client)).map_err(|mut failure| {
                if failure.probe == probe.name {
                    failure.detail.extend(self.complaint(probe.witnesses).map(|line| format!(" | {line}")));
                }
                failure
            })?;
            println!("{:5.1} s {}", began.elapsed().as_secs_f32(), probe.name);
        }
        Ok(())
    }

    fn wait<T>(
        &self,
        probe: &'static str,
        patience: Duration,
        mut attempt: impl FnMut() -> Result<T, String>,
    ) -> Result<T, Failure> {
        let mut spent = Duration::ZERO;
        loop {
            let began = Instant::now();
            for host in self.machines() {
                if let Some((service, log)) = host.crashed() {
                    let detail = format!("{service} on {} exits: {}", host.name, last_words(&log));
                    return Err(Failure { probe: "start", detail });
                }
            }
            match attempt() {
                Ok(value) => return Ok(value),
                Err(detail) if spent > patience / if is_verdict(&detail) { 4 } else { 1 } => {
                    return Err(Failure { probe, detail });
                }
                Err(_) => sleep(Duration::from_millis(250)),
            }
            spent += began.elapsed().div_f64(crowding());
        }
    }

    /// The latest refusal in the logs of the first of these programs that has one.
    fn complaint(&self, programs: &[&str]) -> Option<String> {
        static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                "(?i)x509:|tls:|unauthorized|forbidden|refused|no such host|mismatch|rejected|error starting",
            )
            .unwrap()
        });
        let logs = programs
            .iter()
            .flat_map(|program| self.hosts.iter().rev().map(move |host| (program, &host.name)));
        logs.into_iter().find_map(|(program, host)| {
            let log = self.log(host, program);
            let line = log.lines().rev().take(40).find(|line| REFUSAL.is_match(line))?;
            Some(format!("{program} on {host}: {line}"))
        })
    }
}

/// A refusal comes from a program that is up, so waiting longer is less likely to help.
fn is_verdict(detail: &str) -> bool {
    ["x509:", "tls:", "answers 401", "answers 403", "(Forbidden)", "(Unauthorized)"]
        .iter()
        .any(|sign| detail.contains(sign))
}

/// How many times slower than an idle machine this one is now, so that load is not taken for a fault.
fn crowding() -> f64 {
    let load = fs::read_to_string("/proc/loadavg").unwrap();
    let runnable: f64 = load.split([' ', '/']).nth(3).unwrap().parse().unwrap();
    (runnable / available_parallelism().unwrap().get() as f64).max(1.0)
}

/// The line that says why a program ended, which may come before pages of usage text.
fn last_words(log: &str) -> &str {
    static FATAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^(?:[Ee]rror:|F\d{4} |panic:|flag provided|invalid )|command failed|"level":"(?:fatal|panic)""#).unwrap()
    });
    let mut lines = log.lines().rev().filter(|line| !line.trim().is_empty());
    lines.clone().find(|line| FATAL.is_match(line)).or(lines.next()).unwrap_or("it printed nothing")
}

/// For trees that bring no configuration of their own.
fn plain_balancer(client: &Client) -> String {
    let servers = client.apiservers().into_iter();
    let servers: String =
        servers.map(|api| format!("  server {} {} check\n", api.host.name, api.address)).collect();
    format!(
        "listen api\n  bind :::443,:::6443,:::8443 v4v6\n  maxconn 500\n  option redispatch 1\n  timeout connect 1s\n  \
         timeout client 1h\n  timeout server 1h\n{servers}"
    )
}
