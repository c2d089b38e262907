//! `downloads`: all that a spec needs from outside, for stocking a site that has no network.

use std::collections::BTreeSet;
use std::io::Write;

use serde_json::{Value, json};

use super::SpecArguments;
use crate::app::cli::Verdict;
use crate::app::cli::terminal::stdout;
use crate::app::remote::Folder;
use crate::cluster::render::Chart;
use crate::cluster::render::services::{Binary, Package, Upstream};
use crate::cluster::spec::Plugin;
use crate::cluster::supply::{self, ARCHITECTURES};

/// List every program, image and package that a spec needs. Downloads nothing
#[derive(clap::Args)]
#[command(mut_arg("format", |argument| argument.help("How to print it")))]
#[command(
    after_help = "Examples:\n  clustergen downloads\n  clustergen downloads prod.toml --arch arm64 --format json"
)]
pub struct Arguments {
    #[command(flatten)]
    source: SpecArguments,
    /// The hosts' processor
    #[arg(long, default_value = "amd64", value_parser = ARCHITECTURES.map(|(name, ..)| name))]
    arch: String,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<Verdict> {
        let project = self.source.open()?;
        let (cluster, etcd) = (&project.cluster, project.etcd_version()?);
        let hosts = || cluster.hosts.iter().chain(cluster.autoscaled.iter().map(|pool| &pool.machine));
        let binaries: BTreeSet<Binary> =
            hosts().flat_map(|host| supply::binaries(cluster, etcd, host)).collect();
        let programs: Vec<_> =
            binaries.iter().map(|binary| (binary, binary.upstream(&self.arch, ""))).collect();
        let packages: BTreeSet<Package> =
            hosts().flat_map(|host| supply::all_packages(cluster, host)).collect();
        let (images, chart) =
            (supply::images(cluster), Chart::of(cluster).map(|chart| chart.listing_images()));

        let original = |image: &String| cluster.registry.original(cluster.kubernetes, image);

        let mut out = stdout();
        if self.source.is_json() {
            let program = |(binary, Upstream { url, checksum, member }): &(&Binary, Upstream)| {
                json!({
                    "name": binary.name, "version": binary.version, "path": binary.path(),
                    "url": url, "checksum_url": checksum, "member": member,
                })
            };
            let programs: Value = programs.iter().map(program).collect();
            let originals: Value =
                images.iter().filter_map(|image| Some((image, original(image)?))).collect();
            let all = json!({
                "version": 1, "programs": programs, "images": images, "originals": originals,
                "chart_images_command": chart, "packages": packages,
            });
            writeln!(out, "{all:#}")?;
            return Ok(Verdict::Fine);
        }
        writeln!(out, "Programs, by their paths in a folder or mirror:")?;
        let width = binaries.iter().map(|binary| binary.path().len()).max().unwrap_or(0);
        for (binary, Upstream { url, member, .. }) in &programs {
            let member = member.as_ref().map(|member| format!(", its {member}")).unwrap_or_default();
            writeln!(out, "  {:width$}  {url}{member}", binary.path())?;
        }
        let folder =
            project.programs_folder().map(|path| Folder::open(path).map(|it| it.stock).unwrap_or_default());
        let is_missing =
            |one: &&Binary| folder.as_ref().is_some_and(|stock| stock.path_of(one, &self.arch).is_none());
        let missing = Vec::from_iter(binaries.iter().filter(is_missing).map(Binary::path));
        if !missing.is_empty() {
            writeln!(out, "Your folder lacks {}.", missing.join(", "))?;
        }
        writeln!(out, "\nImages, in a registry or as images/*.tar:")?;
        for image in &images {
            writeln!(
                out,
                "  {image}{}",
                original(image).map(|it| format!(", a copy of {it}")).unwrap_or_default()
            )?;
        }
        if let Some(command) = chart {
            writeln!(out, "  and those that this prints in the output folder: {command}")?;
        }
        if cluster.plugin == Plugin::Calico {
            writeln!(out, "  and those that Calico's operator pulls, which its release notes list")?;
        }
        if folder.is_some_and(|stock| stock.images(&self.arch).next().is_none()) {
            writeln!(out, "Your folder has no images/*.tar.")?;
        }
        let names =
            |name: fn(&Package) -> &'static str| packages.iter().map(name).collect::<Vec<_>>().join(" ");
        writeln!(
            out,
            "\nPackages:\n  Debian   {}\n  Red Hat  {}",
            names(|it| it.debian),
            names(|it| it.red_hat)
        )?;
        if packages.contains(&Package::CONTAINERD) {
            writeln!(
                out,
                "Of the Red Hat family only Fedora has containerd: elsewhere, set `containerd.version`."
            )?;
        }
        Ok(Verdict::Fine)
    }
}
