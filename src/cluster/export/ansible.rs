//! An Ansible inventory that describes the hosts, and the playbook that brings them to that state.

use serde_json::{Map, Value, json};

use super::playbook::Playbook;
use super::{Exported, Saved, StepsByHost};
use crate::base::digest::{sha256, short_digest};
use crate::base::yaml;
use crate::cluster::plan::action::{Action, ApiAction, Mark};
use crate::cluster::plan::{self, Order, Step};
use crate::cluster::render::registration::registers_itself;

use crate::cluster::render::{ENCRYPTION_PATH, Installed, Output};
use crate::cluster::spec::{Host, Role};

const SERVICE_TASKS: &str =
    include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/templates/ansible/service.yml"));

/// The playbook reads the hosts' files from `rendered`, so the export itself holds no key.
pub fn ansible(saved: Saved<'_>, rendered: &str, first_start: &[Step]) -> Exported {
    let playbook = Playbook::of(first_start, saved.inputs.cluster);
    let first_start = &super::steps_by_host(first_start);
    let (cluster, locked) = (saved.inputs.cluster, saved.inputs.locked);
    let variables = |host: &Host| {
        let services = services(saved, host, first_start);
        let mut variables = json!({ "ansible_host": host.address, "clustergen_services": services });
        if let Some(member) = locked.etcd.members.get(&host.name) {
            variables["clustergen_etcd_member"] =
                json!({ "data_dir": member.data_dir, "state": member.state });
        }
        (host.name.clone(), variables)
    };
    // The first control plane keeps the playbook's records.
    let nodes = Order::NodesStarting(locked).of(cluster);
    let control_planes = nodes.iter().copied().filter(|host| host.has(Role::ControlPlane));
    let objects = saved.manifest.files.iter().filter(|(path, _)| path.starts_with("cluster/"));
    let store_again = saved.inputs.store.encrypted_resources.iter().cloned().map(ApiAction::StoreAgain);
    let mut inventory = json!({ "all": {
        "vars": {
            "clustergen_rendered": rendered,
            "clustergen_manifest_digest": sha256(saved.manifest.to_text().as_bytes()),
            "clustergen_objects_digest": short_digest(objects.map(|(_, file)| file.digest.as_str()).collect::<String>().as_bytes()),
            "clustergen_marks": marks(saved),
            "clustergen_encryption_file": ENCRYPTION_PATH,
            "clustergen_store_again": commands(store_again),
            "clustergen_has_balancer": cluster.has_balancer(),
        },
        "children": {
            "clustergen": { "hosts": cluster.hosts.iter().map(variables).collect::<Map<_, _>>() },
            "clustergen_etcd": group(cluster.hosts_with(Role::Etcd)),
            "clustergen_control_plane": group(control_planes),
            "clustergen_nodes": group(nodes.iter().copied()),
            "clustergen_balancer": { "hosts": {} },
        },
    } });
    for (name, hosts) in &playbook.groups {
        inventory["all"]["children"][name] = group(hosts.iter().filter_map(|host| cluster.host(host)));
    }
    Exported::from([
        ("inventory.yml".into(), Output::with_notice(&yaml::write::document(&inventory))),
        ("playbook.yml".into(), Output::public(playbook.text)),
        ("service.yml".into(), Output::public(SERVICE_TASKS)),
    ])
}

fn commands(actions: impl IntoIterator<Item = ApiAction>) -> Vec<String> {
    actions.into_iter().map(|action| Action::from(action).shell().whole()).collect()
}

/// The labels and taints: a list to compare with that of the last run, and the commands that set and remove them.
fn marks(saved: Saved<'_>) -> Value {
    let cluster = saved.inputs.cluster;
    let nodes = || cluster.hosts.iter().filter(|host| registers_itself(cluster, host));
    let mut wanted = Vec::new();
    for (node, marks) in nodes().filter_map(|host| Some((&host.name, saved.manifest.marks(&host.name)?))) {
        wanted.extend(marks.labels.iter().map(|label| format!("label {node} {label}")));
        wanted.extend(marks.taints.iter().map(|taint| format!("taint {node} {taint}")));
    }
    let marking = plan::Marking::of_existing(cluster, nodes());
    let remove = |mark| commands([ApiAction::Mark(mark, vec!["$NODE".into()], vec!["$KEY".into()])]).concat();
    json!({
        "wanted": wanted,
        "taint": commands(marking.taints()),
        "label": commands(marking.labels()),
        "remove": { "label": remove(Mark::Unlabel), "taint": remove(Mark::Untaint) },
    })
}

fn group<'a>(hosts: impl Iterator<Item = &'a Host>) -> Value {
    json!({ "hosts": hosts.map(|host| (host.name.clone(), json!({}))).collect::<Map<_, _>>() })
}

/// What the playbook starts as one: a unit, or all that kubeadm starts on a node.
fn services(saved: Saved<'_>, host: &Host, first_start: &StepsByHost<'_>) -> Map<String, Value> {
    let (units, kubeadm): (Vec<&Installed>, Vec<&Installed>) = saved.rendered.installed[&host.name]
        .iter()
        .partition(|one| one.service.is_unit(saved.inputs.cluster.install));
    let mut services = Map::new();
    for unit in units {
        services.insert(
            unit.service.name.into(),
            service(saved, host, &[unit], &Step::default().bring_up(&[unit])),
        );
    }
    let mut steps = first_start.get(host.name.as_str()).into_iter().flatten();
    if let Some(step) = steps.find(|step| step.run.iter().any(|action| matches!(action, Action::Kubeadm(_))))
    {
        services.insert("kubeadm".into(), service(saved, host, &kubeadm, step));
    }
    services
}

fn service(saved: Saved<'_>, host: &Host, parts: &[&Installed], step: &Step) -> Value {
    let is_used = |path: &str| parts.iter().any(|part| part.files.contains(path));
    let files: Vec<(&str, &Output)> = saved.files_on(host).filter(|(path, _)| is_used(path)).collect();
    let records = parts.iter().filter_map(|part| saved.manifest.service(&host.name, part.service.name));
    let state: String =
        records.map(|record| format!("{} {} {}\n", record.version, record.settings, record.inputs)).collect();
    json!({
        "files": files.iter().map(|(path, file)| (path.to_string(), json!(format!("0{:o}", file.mode())))).collect::<Map<_, _>>(),
        "digest": short_digest(state.as_bytes()),
        "start": plan::commands(&step.run),
        "check": plan::commands(&step.check),
    })
}
