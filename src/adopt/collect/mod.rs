//! Chooses the files of one host that lint and import need.
//!
//! It starts from the units and the usual folders, lets lint's readers find the programs, and adds
//! whatever their settings name until nothing new turns up.

pub mod live;
pub mod paths;
pub mod redact;
mod system;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::IpAddr;
use std::sync::LazyLock;

use redact::Form;
use regex::Regex;

use crate::base::{File, FileSet};
use crate::lint;
use crate::lint::model::{CniConfig, Expect, Host, Live, Origin, Process};
use crate::lint::read::system::SERVICES;
use crate::lint::read::unit::{Specifiers, UNIT_FOLDERS, Units, Wildcard, is_dependency_folder};
use crate::release::{Program, Version};

/// Searched for manifests, kubeconfigs, certificates and configs that no flag names.
const FOLDERS: [&str; 3] = ["/etc/kubernetes", "/etc/etcd", "/var/lib/kubelet/pki"];
/// Only there so that lint knows of CAs beyond the operating system's.
const TRUST_FOLDERS: [&str; 2] = ["/usr/local/share/ca-certificates", "/etc/pki/ca-trust/source/anchors"];
pub const HOSTNAME: &str = "/etc/hostname";
const MACHINE_FILES: [(&str, Form); 4] = [
    (HOSTNAME, Form::Lines),
    ("/etc/hosts", Form::Lines),
    ("/etc/containerd/config.toml", Form::Toml),
    ("/var/lib/kubelet/kubeadm-flags.env", Form::Lines),
];
/// These may hold passwords, so they leave only a stand-in, or HAProxy and keepalived their addresses.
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
/// Asked for their versions too.
const RUNTIMES: [&str; 3] = ["containerd", "crio", "runc"];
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
    /// Where its runtimes look for CNI plugins.
    pub cni_folders: BTreeSet<String>,
}

/// Where the programs of container runtimes may be.
pub fn runtime_executables() -> impl Iterator<Item = (&'static str, Vec<String>)> {
    RUNTIMES.into_iter().map(|name| (name, PROGRAM_FOLDERS.map(|folder| format!("{folder}/{name}")).into()))
}

/// Why a file was read, which decides what becomes of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reason {
    /// It lay in one of the usual folders.
    Nearby,
    Named(Form),
}

/// For units, environment files and the machine's own configs.
const AS_LINES: Reason = Reason::Named(Form::Lines);

struct Collector<'a> {
    disk: &'a dyn Disk,
    files: BTreeMap<String, (Vec<u8>, Reason)>,
}

/// `hostname` is the running kernel's, which outranks the one on the disk.
pub fn collect(disk: &dyn Disk, hostname: Option<&str>, with_keys: bool) -> io::Result<Collection> {
    let mut collector = Collector { disk, files: BTreeMap::new() };
    for (path, form) in MACHINE_FILES {
        collector.add(path, Reason::Named(form))?;
    }
    for folder in FOLDERS.into_iter().chain(TRUST_FOLDERS) {
        collector.add_folder(folder)?;
    }
    if let Some(name) = hostname {
        // A kubelet goes by the kernel's name, and cloud images leave a stale one in the file.
        collector.files.insert(HOSTNAME.into(), (format!("{name}\n").into_bytes(), AS_LINES));
    }
    let hostname = collector.files.get(HOSTNAME).and_then(|(bytes, _)| stated_name(bytes));
    let unit_files = collector.unit_files()?;
    let units = Units::new(unit_files.iter(), Some(&format!("{ROOT}/")));
    collector.add_units(&units, hostname.as_deref())?;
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
        // Whatever starts it now, these would apply to the unit that an import leads to.
        let drop_ins = units.drop_ins_by_name(&format!("{}.service", process.program));
        collector.add_parts(drop_ins.into_values().flatten());
        if process.container.is_none() {
            collection.executables.insert(process.program, collector.executables(process));
        }
    }
    let forwarders = collector.forwarders();
    let system = collector.system(&mut collection.cni_folders);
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
    for path in forwarders {
        let public = match disk.read(path).ok().flatten().as_deref().map(String::from_utf8_lossy) {
            Some(text) if path.contains("haproxy") => system::balancer(&text),
            Some(text) if path.contains("keepalived") => system::routers(&text),
            _ => redact::FILE.into(),
        };
        collection.files.insert(path.to_owned(), public.into_bytes());
    }
    for (path, public) in system {
        collection.files.entry(path).or_insert(public.into_bytes());
    }
    Ok(collection)
}

/// The name in `/etc/hostname`.
pub fn stated_name(file: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(file).replace('\u{feff}', "");
    text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned)
}

/// The text of `host.toml`.
pub fn facts(
    name: &str,
    addresses: &[IpAddr],
    versions: &BTreeMap<&str, Version>,
    live: Option<Live>,
) -> String {
    let addresses: toml::Value = Vec::from_iter(addresses.iter().map(IpAddr::to_string)).into();
    let versions: String =
        versions.iter().map(|(program, version)| format!("{program} = \"{version}\"\n")).collect();
    let live = live.and_then(|live| toml::to_string(&BTreeMap::from([("live", live)])).ok());
    let live = live.map(|table| format!("\n{table}")).unwrap_or_default();
    format!("name = {}\naddresses = {addresses}\n\n[versions]\n{versions}{live}", toml::Value::from(name))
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

    /// Every file in systemd's folders, as the readers see it.
    fn unit_files(&self) -> io::Result<FileSet> {
        let mut files = FileSet::default();
        for folder in UNIT_FOLDERS {
            for path in self.disk.list(folder, 2)? {
                let is_enabler = path.rsplit('/').nth(1).is_some_and(is_dependency_folder);
                // One that cannot be read is another service's, kept private for its secrets.
                let bytes = if is_enabler { Some(Vec::new()) } else { self.disk.read(&path).ok().flatten() };
                if let Some(bytes) = bytes {
                    files.insert(format!("{ROOT}{path}"), bytes);
                }
            }
        }
        Ok(files)
    }

    fn add_parts<'f>(&mut self, parts: impl IntoIterator<Item = File<'f>>) {
        for file in parts {
            self.files.insert(file.path[ROOT.len()..].to_owned(), (file.bytes.to_vec(), AS_LINES));
        }
    }

    /// The units that start a cluster program, with their drop-ins, masks and environment files.
    fn add_units(&mut self, units: &Units<'_>, hostname: Option<&str>) -> io::Result<()> {
        for unit in units.all() {
            let in_force = unit.main.iter().chain(&unit.drop_ins);
            let text: String = in_force.map(|file| String::from_utf8_lossy(file.bytes) + "\n").collect();
            let is_runtime = unit.name.strip_suffix(".service").is_some_and(|name| SERVICES.contains(&name));
            if !is_runtime
                && !["etcd", "kube"].iter().any(|word| unit.name.contains(word) || text.contains(word))
            {
                continue;
            }
            let mut own = Collector { disk: self.disk, files: BTreeMap::new() };
            let drop_ins = units.drop_ins_by_name(&unit.name).into_values().flatten();
            own.add_parts(unit.main.into_iter().chain(drop_ins).chain(units.links_to(&unit.name)));
            let is_ours = Program::ALL.iter().any(|program| unit.name == format!("{program}.service"));
            let specifiers = Specifiers {
                fragment: unit.main.map(|file| file.path[ROOT.len()..].to_owned()),
                hostname: hostname.map(str::to_owned),
                unit: unit.name,
            };
            let mut paths = environment_files(&text).filter_map(|path| specifiers.resolve(path).ok());
            let read = paths.try_for_each(|path| own.add_environment_files(&path));
            let is_started = |process: &Process| process.unit.as_ref() == Some(&specifiers.unit);
            if is_ours || is_runtime || own.processes().iter().any(is_started) {
                read?;
                self.files.extend(own.files);
            }
        }
        Ok(())
    }

    fn add_environment_files(&mut self, path: &str) -> io::Result<()> {
        let Some(wildcard) = Wildcard::new(path) else { return self.add(path, AS_LINES) };
        let paths = self.disk.list(&wildcard.folder, wildcard.depth)?;
        let mut matches = paths.iter().filter(|path| wildcard.matches(path));
        matches.try_for_each(|path| self.add(path, AS_LINES))
    }

    /// The main configs of proxies, if any of them may stand in front of a cluster program.
    fn forwarders(&self) -> Vec<&'static str> {
        let is_there = |path: &&str| !matches!(self.disk.read(path), Ok(None));
        let present: Vec<&str> = FORWARDERS.into_iter().filter(is_there).collect();
        let mut with_them = Collector { disk: self.disk, files: self.files.clone() };
        let mut folders = present.iter().filter_map(|path| Some(path.rsplit_once('/')?.0));
        let is_unread = folders.try_for_each(|folder| with_them.add_folder(folder)).is_err();
        if is_unread || with_them.hosts().any(|host| host.may_forward) { present } else { Vec::new() }
    }

    /// The machine's own files, in two rounds: a runtime's config names further ones.
    fn system(&self, cni_folders: &mut BTreeSet<String>) -> BTreeMap<String, String> {
        let mut with_them = Collector { disk: self.disk, files: self.files.clone() };
        for (path, text) in system::files(self.disk, &[]) {
            with_them.files.entry(path).or_insert((text.into_bytes(), AS_LINES));
        }
        let hosts: Vec<Host> = with_them.hosts().collect();
        let runtimes = hosts.iter().flat_map(|host| &host.system.runtimes);
        let stated = runtimes.filter_map(|runtime| runtime.cni_programs.clone().value()).flatten();
        cni_folders
            .extend(stated.chain([CniConfig::PROGRAMS.to_owned()]).filter_map(|folder| paths::tidy(&folder)));
        system::files(self.disk, &hosts)
    }

    fn hosts(&self) -> impl Iterator<Item = Host> + use<> {
        let files = self.files.iter().map(|(path, (bytes, _))| (format!("{ROOT}{path}"), bytes.as_slice()));
        // A folder is a root only if it has something in etc/.
        let files: FileSet = files.chain([(format!("{ROOT}/etc/.root"), &[][..])]).collect();
        lint::model(&files, &lint::Options::default()).clusters.into_iter().flat_map(|one| one.hosts)
    }

    fn processes(&self) -> Vec<Process> {
        self.hosts().flat_map(|host| host.processes).collect()
    }

    /// Adds the files that a process's settings name, and those that these name in turn.
    fn follow(&mut self, process: &Process, with_keys: bool) -> io::Result<()> {
        let mut wanted: Vec<String> = process.all_inputs().map(|input| input.path.value.clone()).collect();
        let flags = process.flags.iter().chain(&process.settings);
        for flag in flags.filter(|flag| !paths::is_output(&flag.name)) {
            let value = flag.value.as_ref().map_or("", |word| &word.text);
            wanted.extend(paths::mentioned(value).map(str::to_owned));
            let is_folder = FOLDER_SETTINGS.contains(&&*flag.name);
            if let Some(folder) = paths::on_host(process, value).filter(|_| is_folder) {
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
            let Some(path) = paths::on_host(process, &path) else { continue };
            if paths::is_machines_own(&path) || !seen.insert(path.clone()) {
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
        Regex::new(r"(?m)^[ \t]*EnvironmentFile[ \t]*=[ \t]*-?([/%].*)|--env-file[= ]([/%]\S+)")
            .expect("the pattern is valid")
    });
    PATH.captures_iter(unit).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str().trim_end()))
}
