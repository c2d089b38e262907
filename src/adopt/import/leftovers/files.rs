//! The files that no imported setting leads to, and the fields of kubeconfigs that are issued afresh.

use std::collections::{BTreeMap, HashSet};

use super::{Sides, documents_in, in_full};
use crate::adopt::import::survey::{OldMachine, kubeadm_documents, text};
use crate::base::x509::Pem;
use crate::base::{File, Node};
use crate::cluster::keys::{Authority, Store};
use crate::cluster::render::host_file;
use crate::cluster::render::services::CONTAINERD_CONFIG;
use crate::lint::model::{Config, Process};
use crate::lint::read::system;

/// These describe the machine, and are no setting of the cluster.
const MACHINES_OWN: [&str; 3] = ["/etc/hostname", "/etc/hosts", "/host.toml"];

pub fn name(sides: &Sides<'_>, machine: &OldMachine<'_>, store: &Store) {
    let read = read_paths(machine);
    let mut staying: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut replaced = Vec::new();
    for file in sides.survey.files.under(&machine.host.folder) {
        let path = machine.path_of(file.path);
        let is_systems = system::is_read(&path) && !path.contains("containerd");
        if read.contains(&**file.path) || MACHINES_OWN.contains(&path.as_str()) || is_systems {
            continue;
        }
        match (sides.rendered.files.get(&host_file(&machine.name, &path)), path.rsplit_once('/')) {
            (Some(new), _) if *file.bytes == *new.bytes || is_issued(file) || path == CONTAINERD_CONFIG => {}
            (Some(_), _) => replaced.push(path),
            (None, Some((folder, name))) if !is_key_of_a_ca(file, store) => {
                staying.entry(format!("{folder}/")).or_default().push(name.to_owned());
            }
            (None, _) => {}
        }
    }
    for (folder, names) in staying {
        let names = in_full(names).unwrap_or_default();
        machine.note(format!("These files in {folder} are not rendered, and stay as they are: {names}."));
    }
    if let Some(paths) = in_full(replaced) {
        machine.note(format!("These files were not imported, and rendered ones replace them: {paths}."));
    }
}

/// The files that the machine's programs and its kubeadm config were read from.
fn read_paths<'a>(machine: &OldMachine<'a>) -> HashSet<&'a str> {
    let kubeadm = kubeadm_documents(machine.host);
    let mut paths: HashSet<&str> = kubeadm.map(|document| &*document.place.path).collect();
    let units = machine.units();
    for &process in machine.processes.values() {
        if let Some(unit) = &process.unit {
            let drop_ins = units.drop_ins_by_name(unit).into_values().flatten();
            paths.extend(units.get(unit).main.into_iter().chain(drop_ins).map(|file| &**file.path));
        }
        paths.insert(&process.place.path);
        paths.extend(process.flags.iter().map(|flag| &*flag.place.path));
        if let Config::Known { files, .. } = &process.config {
            paths.extend(files.iter().map(|file| &*file.place.path));
        }
        let inputs = process.all_inputs().filter_map(|input| machine.file(process, &input.path.value));
        paths.extend(inputs.map(|file| &**file.path));
    }
    paths
}

/// A certificate, a key or a kubeconfig that holds one.
fn is_issued(file: File<'_>) -> bool {
    file.text().is_some_and(|text| text.contains("-----BEGIN ") || text.contains("client-certificate"))
}

fn is_key_of_a_ca(file: File<'_>, store: &Store) -> bool {
    let mut certificates = Authority::ALL.iter().filter_map(|&ca| store.authority(ca).active.certificate());
    Pem::parse(file.bytes).private_key().is_some_and(|key| certificates.any(|ca| ca.matches(key)))
}

/// A rendered kubeconfig has a server, a CA and a client certificate, and nothing else.
pub fn name_kubeconfig_fields(machine: &OldMachine<'_>, process: &Process) {
    const REISSUED: [&str; 4] = ["server", "certificate-authority", "client-certificate", "client-key"];
    let documents = documents_in(text(process, "kubeconfig").and_then(|path| machine.file(process, path)));
    let sections = documents.iter().flat_map(|config| {
        let of = |(list, key)| config.items_at(list).iter().filter_map(move |entry: &Node| entry.get(key));
        [("clusters", "cluster"), ("users", "user")].into_iter().flat_map(of)
    });
    let keys = sections.flat_map(Node::entries).filter_map(|(key, _)| key.text());
    if let Some(lost) = in_full(keys.filter(|key| !REISSUED.contains(&key.trim_end_matches("-data")))) {
        machine.note(format!("The kubeconfig of {} loses {lost}.", process.program));
    }
}
