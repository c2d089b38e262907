//! Chooses the files of one host that lint and import need.
//!
//! It starts from the units and the usual folders, lets lint's readers find the programs, and adds
//! whatever their settings name until nothing new turns up.

pub mod paths;
pub mod redact;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::IpAddr;
use std::sync::LazyLock;

use paths::UNIT_FOLDERS;
use redact::Form;
use regex::Regex;

use crate::files::FileSet;
use crate::lint;
use crate::model::{Expect, Origin, Process};
use crate::release::{Program, Version};

/// Searched for manifests, kubeconfigs, certificates and configs that no flag names.
const FOLDERS: [&str; 3] = ["/etc/kubernetes", "/etc/etcd", "/var/lib/kubelet/pki"];
/// Only there so that lint knows of CAs beyond the operating system's.
const TRUST_FOLDERS: [&str; 2] = ["/usr/local/share/ca-certificates", "/etc/pki/ca-trust/source/anchors"];
const MACHINE_FILES: [&str; 4] =
    ["/etc/hostname", "/etc/hosts", "/etc/containerd/config.toml", "/var/lib/kubelet/kubeadm-flags.env"];
/// Lint asks only whether these exist, and they may hold passwords.
const FORWARDERS: [&str; 4] = [
    "/etc/haproxy/haproxy.cfg",
    "/etc/nginx/nginx.conf",
    "/etc/keepalived/keepalived.conf",
    "/etc/envoy/envoy.yaml",
];
/// Settings that name a folder of files to read.
const FOLDER_SETTINGS: [&str; 3] = ["config-dir", "pod-manifest-path", "cert-dir"];
/// Where systemd and packages put programs.
const PROGRAM_FOLDERS: [&str; 5] = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/opt/bin"];
/// The folder in which the readers see the host.
const ROOT: &str = "host";

/// A host's file system. Paths are absolute, and links are followed as the host would.
pub trait Disk {
    /// None unless it is a regular file of a config file's size. A link to `/dev/null` is empty.
    fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>>;
    /// The files below a folder, at most `depth` levels down.
    fn list(&self, folder: &str, depth: usize) -> io::Result<Vec<String>>;
}

#[derive(Default)]
pub struct Collection {
    /// By path on the host.
    pub files: BTreeMap<String, Vec<u8>>,
    /// The files from which something was left out.
    pub redacted: BTreeSet<String>,
    pub programs: BTreeSet<Program>,
    /// Where the programs that run outside containers may be, likeliest first.
    pub executables: BTreeMap<Program, Vec<String>>,
}

/// Why a file was read, which decides what becomes of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reason {
    /// It lay in one of the usual folders.
    Nearby,
    Named(Form),
}

struct Collector<'a> {
    disk: &'a dyn Disk,
    files: BTreeMap<String, (Vec<u8>, Reason)>,
}

pub fn collect(disk: &dyn Disk, with_keys: bool) -> io::Result<Collection> {
    let mut collector = Collector { disk, files: BTreeMap::new() };
    for path in MACHINE_FILES {
        collector.add(path, Reason::Named(Form::Lines))?;
    }
    for folder in FOLDERS.into_iter().chain(TRUST_FOLDERS) {
        collector.add_folder(folder)?;
    }
    collector.add_units()?;
    let processes = loop {
        let (before, processes) = (collector.files.len(), collector.processes());
        processes.iter().try_for_each(|process| collector.follow(process, with_keys))?;
        if collector.files.len() == before {
            break processes;
        }
    };

    let mut collection = Collection::default();
    for process in &processes {
        collection.programs.insert(process.program);
        if process.container.is_none() {
            collection.executables.insert(process.program, collector.executables(process));
        }
    }
    for (path, (bytes, reason)) in collector.files {
        let form = if let Reason::Named(form) = reason { form } else { Form::Unknown };
        let public = match redact::without_secrets(&bytes, form) {
            None if reason == Reason::Nearby => continue,
            None if bytes.is_empty() => String::new(),
            public => public.unwrap_or_else(|| redact::FILE.to_owned()),
        };
        if !with_keys && redact::is_redacted(&public) {
            collection.redacted.insert(path.clone());
        }
        collection.files.insert(path, if with_keys { bytes } else { public.into_bytes() });
    }
    for path in FORWARDERS {
        if !matches!(disk.read(path), Ok(None)) {
            collection.files.insert(path.to_owned(), redact::FILE.into());
        }
    }
    Ok(collection)
}

/// The text of `host.toml`.
pub fn facts(name: &str, addresses: &[IpAddr], versions: &BTreeMap<Program, Version>) -> String {
    let addresses: Vec<String> = addresses.iter().map(IpAddr::to_string).collect();
    let versions: String =
        versions.iter().map(|(program, version)| format!("{program} = \"{version}\"\n")).collect();
    format!(
        "name = {}\naddresses = {}\n\n[versions]\n{versions}",
        toml::Value::from(name),
        toml::Value::from(addresses)
    )
}

impl Collector<'_> {
    fn add(&mut self, path: &str, reason: Reason) -> io::Result<()> {
        let Some(path) = paths::tidy(path) else { return Ok(()) };
        if let Some((_, known)) = self.files.get_mut(&path) {
            if *known == Reason::Nearby {
                *known = reason;
            }
        } else if let Some(bytes) = self.disk.read(&path)? {
            self.files.insert(path, (bytes, reason));
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &str) -> io::Result<()> {
        let paths = self.disk.list(folder, 4)?;
        // kubeadm's backups hold a copy of etcd's data.
        let mut current = paths.iter().filter(|path| !path.starts_with("/etc/kubernetes/tmp/"));
        current.try_for_each(|path| self.add(path, Reason::Nearby))
    }

    /// The units that start a cluster program, with their drop-ins and environment files.
    fn add_units(&mut self) -> io::Result<()> {
        let mut units: BTreeMap<String, BTreeMap<String, (String, Vec<u8>)>> = BTreeMap::new();
        for folder in UNIT_FOLDERS {
            for path in self.disk.list(folder, 2)? {
                let relative = path.strip_prefix(folder).unwrap_or_default();
                let is_part = |unit: &&str| {
                    relative == format!("/{unit}") || relative.starts_with(&format!("/{unit}.d/"))
                };
                let Some(unit) = paths::unit_of(&path).filter(is_part) else { continue };
                let parts = units.entry(unit.to_owned()).or_default();
                // One that cannot be read is another service's, kept private for its secrets.
                if let (false, Ok(Some(bytes))) = (parts.contains_key(relative), self.disk.read(&path)) {
                    parts.insert(relative.to_owned(), (path, bytes));
                }
            }
        }
        for (name, parts) in units {
            let text: String =
                parts.values().map(|(_, bytes)| String::from_utf8_lossy(bytes) + "\n").collect();
            if !["etcd", "kube"].iter().any(|word| name.contains(word) || text.contains(word)) {
                continue;
            }
            let mut unit = Collector { disk: self.disk, files: BTreeMap::new() };
            let lines = Reason::Named(Form::Lines);
            unit.files.extend(parts.into_values().map(|(path, bytes)| (path, (bytes, lines))));
            let read = environment_files(&text).try_for_each(|path| unit.add(path, lines));
            let is_ours = Program::ALL.iter().any(|program| name == format!("{program}.service"));
            if is_ours || unit.processes().iter().any(|process| process.origin == Origin::Unit) {
                read?;
                self.files.extend(unit.files);
            }
        }
        Ok(())
    }

    fn processes(&self) -> Vec<Process> {
        let files = self.files.iter().map(|(path, (bytes, _))| (format!("{ROOT}{path}"), bytes.as_slice()));
        // A folder is a root only if it has something in etc/.
        let files: FileSet = files.chain([(format!("{ROOT}/etc/.root"), &[][..])]).collect();
        let hosts =
            lint::model(&files, &lint::Options::default()).clusters.into_iter().flat_map(|one| one.hosts);
        hosts.flat_map(|host| host.processes).collect()
    }

    /// Adds the files that a process's settings name, and those that these name in turn.
    fn follow(&mut self, process: &Process, with_keys: bool) -> io::Result<()> {
        let mut wanted: Vec<String> = process.all_inputs().map(|input| input.path.value.clone()).collect();
        for flag in process.flags.iter().chain(&process.settings).filter(|flag| !paths::is_output(&flag.name))
        {
            let value = flag.value.as_ref().map_or("", |word| &word.text);
            wanted.extend(paths::mentioned(value).map(str::to_owned));
            if let Some(folder) =
                paths::on_host(process, value).filter(|_| FOLDER_SETTINGS.contains(&&*flag.name))
            {
                self.add_folder(&folder)?;
            }
        }
        // No flag names the key of a CA that signs nothing at run time.
        for input in process.inputs.iter().filter(|input| with_keys && input.expect == Expect::Authorities) {
            let stem = input.path.value.rsplit_once('.').map_or("", |(stem, _)| stem);
            wanted.extend([".key", "-key.pem", ".key.pem"].map(|ending| format!("{stem}{ending}")));
        }
        let mut seen = BTreeSet::new();
        while let Some(path) = wanted.pop() {
            let Some(path) = paths::on_host(process, &path).filter(|path| !paths::is_machines_own(path))
            else {
                continue;
            };
            if !seen.insert(path.clone()) {
                continue;
            }
            self.add(&path, Reason::Named(Form::Unknown))?;
            let public =
                self.files.get(&path).and_then(|(bytes, _)| redact::without_secrets(bytes, Form::Unknown));
            wanted.extend(paths::mentioned(&public.unwrap_or_default()).map(str::to_owned));
        }
        Ok(())
    }

    /// A wrapper script is never among them: it might start the program whatever it is asked.
    fn executables(&self, process: &Process) -> Vec<String> {
        let name = process.program.name();
        let file = process.place.path.strip_prefix(ROOT).and_then(|path| self.files.get(path));
        let written =
            file.and_then(|(bytes, _)| std::str::from_utf8(bytes.get(process.place.span.clone())?).ok());
        let written = written.unwrap_or_default().trim_matches(['-', '@', '+', '!', ':', '"', '\'']);
        match written.rsplit_once('/') {
            Some((_, file_name)) if file_name == name => paths::tidy(written).into_iter().collect(),
            Some(_) if process.origin == Origin::Unit => Vec::new(),
            _ => PROGRAM_FOLDERS.map(|folder| format!("{folder}/{name}")).into(),
        }
    }
}

fn environment_files(unit: &str) -> impl Iterator<Item = &str> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)(?:^[ \t]*EnvironmentFile[ \t]*=[ \t]*-?|--env-file[= ])(/\S+)")
            .expect("the pattern is valid")
    });
    PATH.captures_iter(unit).filter_map(|found| Some(found.get(1)?.as_str()))
}
