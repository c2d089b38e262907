//! `init`: a short commented spec from a list of hosts.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};

use crate::app::cli::Verdict;
use crate::app::cli::terminal::{stderr, stdout};
use crate::app::report::text;
use crate::base::quote::shell_word;
use crate::base::{FileSet, refuse};
use crate::cluster::spec::{self, FirstSpec, Plugin, Role};

/// Write a short commented spec from a list of hosts
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  clustergen init --control-plane cp1=192.0.2.11 --worker w1=192.0.2.31\n  \
clustergen init --endpoint 192.0.2.10 \\\n    \
--control-plane cp1=192.0.2.11 --control-plane cp2=192.0.2.12 --control-plane cp3=192.0.2.13"
)]
pub struct Arguments {
    /// The file to write; `-` for standard output
    #[arg(default_value = "spec.toml")]
    spec: PathBuf,
    /// A control plane. Without --etcd it runs etcd too, and without --worker it runs workloads
    #[arg(long, value_name = "NAME=ADDRESS[,ADDRESS]", value_parser = host)]
    control_plane: Vec<(String, Vec<String>)>,
    /// An etcd member
    #[arg(long, value_name = "NAME=ADDRESS[,ADDRESS]", value_parser = host)]
    etcd: Vec<(String, Vec<String>)>,
    /// A worker
    #[arg(long, value_name = "NAME=ADDRESS[,ADDRESS]", value_parser = host)]
    worker: Vec<(String, Vec<String>)>,
    /// The cluster's name
    #[arg(long, default_value = "prod")]
    name: String,
    /// The Kubernetes release [default: the newest that clustergen knows]
    #[arg(long, value_name = "VERSION")]
    kubernetes: Option<String>,
    /// The etcd release [default: the one that suits Kubernetes]
    #[arg(long, value_name = "VERSION")]
    etcd_version: Option<String>,
    /// Where clients reach the apiservers; needed with several control planes
    #[arg(long, value_name = "HOST[:PORT]")]
    endpoint: Option<String>,
    /// What answers there [default: keepalived for an address that is no host's, unless its port is 6443]
    #[arg(long, value_parser = ["keepalived", "external"])]
    balancer: Option<String>,
    /// Where the hosts get etcd and Kubernetes: `upstream`, a mirror's URL, or a folder
    #[arg(long, value_name = "SOURCE", default_value = "upstream")]
    programs: String,
    /// The pod network
    #[arg(long, default_value = "bridge", value_parser = Plugin::ALL.map(Plugin::name))]
    plugin: String,
    /// Who starts the control plane and the kubelets
    #[arg(long, default_value = "systemd", value_parser = ["systemd", "kubeadm"])]
    install: String,
}

fn host(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (name, addresses) = text.split_once('=').ok_or("write a name and an address, like cp1=192.0.2.11")?;
    Ok((name.to_owned(), addresses.split(',').map(str::to_owned).collect()))
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<Verdict> {
        let mut first_spec = FirstSpec::new(self.name, self.kubernetes, self.endpoint, self.install);
        (first_spec.balancer, first_spec.programs, first_spec.plugin) =
            (self.balancer, self.programs, self.plugin);
        first_spec.etcd = self.etcd_version;
        for (role, hosts) in
            [(Role::ControlPlane, self.control_plane), (Role::Etcd, self.etcd), (Role::Worker, self.worker)]
        {
            hosts.into_iter().for_each(|(name, addresses)| first_spec.add_host(name, addresses, role));
        }
        let (path, text) = (self.spec.to_string_lossy(), first_spec.text());

        let files = FileSet::from_iter([(path.as_ref(), text.as_bytes())]);
        for parsed in files.iter().map(|file| spec::parse(file, &|_| Err(io::ErrorKind::NotFound.into()))) {
            write!(stderr(), "{}", text::findings(&parsed.findings, &files))?;
            if parsed.cluster.is_none() {
                bail!("these arguments do not make a valid spec; nothing was written");
            }
        }
        if path == "-" {
            stdout().write_all(text.as_bytes())?;
            return Ok(Verdict::Fine);
        }
        if self.spec.exists() {
            return refuse(
                format!("{path} exists already"),
                "name another file, like `clustergen init staging.toml`",
            );
        }
        File::create_new(&self.spec)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {path}"))?;
        writeln!(
            stdout(),
            "Wrote {path}. Read it over, then run `clustergen render {}`.",
            shell_word(&path)
        )?;
        Ok(Verdict::Fine)
    }
}
