//! What lies around Kubernetes: the registry, containerd's config, and an address that floats.

use std::collections::BTreeSet;

use super::draft::Draft;
use super::leftovers::documents_in;
use super::survey::{OldMachine, Survey, commonest};
use crate::adopt::collect::redact;
use crate::cluster::render::services::CONTAINERD_CONFIG;
use crate::cluster::spec::{Address, Cluster, Install};
use crate::lint::model::{Origin, Router, Runtime};
use crate::release::Program::{Apiserver, Kubelet};

pub fn describe(survey: &Survey<'_>, bare: &Cluster, draft: &mut Draft) {
    registry(survey, draft);
    if let Err(reason) = containerd(survey, draft) {
        survey.note(format!("containerd's config is not in the spec, because {reason}. It stays as it is."));
    }
    floating_address(survey, bare, draft);
}

fn registry(survey: &Survey<'_>, draft: &mut Draft) {
    let stated = survey.kubeadm_documents().filter_map(|document| document.text_at("imageRepository"));
    let pods = survey.running(Apiserver).filter(|(_, process)| process.origin == Origin::Pod);
    let of_pods = pods.filter_map(|(_, process)| {
        let manifest = documents_in(survey.files.get(&process.place.path)).pop()?;
        let image = manifest.items_at("spec.containers").first()?.text_at("image")?;
        Some(image.rsplit_once("/kube-apiserver:")?.0.to_owned())
    });
    let repository = commonest(of_pods).or_else(|| commonest(stated).map(str::to_owned));
    let is_own = |repository: &String| {
        !["registry.k8s.io", "k8s.gcr.io"].contains(&repository.as_str())
            && draft
                .objection(Install::Systemd, &["registry", "images"], &repository.as_str().into())
                .is_none()
    };
    if let Some(repository) = repository.filter(is_own) {
        draft.set("registry", &["images"], repository);
    }
}

/// Whole or not at all, since the rendered file replaces the old one. The error says why not.
fn containerd(survey: &Survey<'_>, draft: &mut Draft) -> Result<(), String> {
    let nodes = || survey.machines.iter().filter(|one| one.get(Kubelet).or(one.get(Apiserver)).is_some());
    let text = |machine: &OldMachine<'_>| {
        survey
            .files
            .get(&format!("{}{}", machine.host.folder, &CONTAINERD_CONFIG[1..]))?
            .text()
            .map(str::to_owned)
    };
    let texts: Vec<Option<String>> = nodes().map(text).collect();
    let Some(first) = texts.iter().flatten().next() else { return Ok(()) };
    let parse = |text: &Option<String>| text.as_ref()?.parse::<toml::Table>().ok();
    let mut config =
        parse(&texts[0]).filter(|config| texts.iter().all(|text| parse(text).as_ref() == Some(config)));
    let config = config.as_mut().ok_or("the nodes do not all have the same, valid one")?;
    if redact::is_redacted(first)
        || redact::without_secrets(first.as_bytes(), redact::Form::Toml)
            .is_none_or(|public| redact::is_redacted(&public))
    {
        return Err("it holds a secret".into());
    }
    if config.get("imports").and_then(toml::Value::as_array).is_some_and(|imports| !imports.is_empty()) {
        return Err("it imports other files".into());
    }
    let runtimes = || nodes().filter_map(|machine| machine.host.system.runtime(Runtime::Containerd));
    let versions: BTreeSet<_> =
        runtimes().filter_map(|runtime| Some(runtime.version.as_ref()?.value)).collect();
    let mut table = toml::Table::new();
    match (config.remove("version").and_then(|form| form.as_integer()), versions.first()) {
        (Some(2), _) => {}
        (Some(3), Some(version)) => _ = table.insert("version".into(), version.to_string().into()),
        _ => {
            return Err(
                "it is of neither version 2 nor, with a known release of containerd, version 3".into()
            );
        }
    }
    table.insert("config".into(), config.clone().into());
    if let Some(objection) = draft.objection(Install::Systemd, &["containerd"], &table.clone().into()) {
        return Err(objection);
    }
    // What the old file leaves to containerd, the rendered one states.
    let cri = config.get("plugins").and_then(|plugins| plugins.get("io.containerd.grpc.v1.cri"));
    let unstated =
        ["sandbox_image", "cni"].into_iter().filter(|key| cri.is_none_or(|cri| cri.get(key).is_none()));
    if !table.contains_key("version") && unstated.count() > 0 {
        survey.note(
            "containerd's config gains what it lacked of these: kubeadm's pause image, and /opt/cni/bin for CNI plugins. \
             If your nodes use others, state them in `containerd.config`.",
        );
    }
    set_each(draft, &mut Vec::new(), &table);
    Ok(())
}

fn set_each<'a>(draft: &mut Draft, path: &mut Vec<&'a str>, table: &'a toml::Table) {
    for (key, value) in table {
        path.push(key);
        match value.as_table().filter(|inner| !inner.is_empty()) {
            Some(inner) => set_each(draft, path, inner),
            None => draft.set("containerd", path, value.clone()),
        }
        path.pop();
    }
}

/// The rendered keepalived and HAProxy replace the old ones, so those must serve the API and nothing else.
fn floating_address(survey: &Survey<'_>, bare: &Cluster, draft: &mut Draft) {
    let front = &survey.cluster.front;
    let floats =
        |router: &&Router| router.addresses.iter().any(|one| Address::Ip(one.value) == bare.endpoint.host);
    let Some(router) = front.routers.iter().find(floats) else { return };
    let id = router.id.as_ref().map(|id| id.value).filter(|id| (1..=255).contains(id));
    let is_as_rendered = |machine: &OldMachine<'_>| {
        let is_here = |host: &Option<String>| host.as_ref() == Some(&machine.host.folder);
        let routers = Vec::from_iter(front.routers.iter().filter(|router| is_here(&router.host)));
        let mut ports = front
            .balancers
            .iter()
            .filter(|one| is_here(&one.host))
            .map(|one| one.listens.port.as_ref().map(|port| port.value));
        matches!(routers[..], [only] if floats(&only) && only.addresses.len() == 1)
            && ports.next() == Some(Some(bare.endpoint.port))
            && ports.next().is_none()
    };
    let control_planes = Vec::from_iter(survey.running(Apiserver).map(|(machine, _)| machine));
    let address = &bare.endpoint.host;
    if bare.endpoint.port == bare.api_port
        || front.routers.iter().filter(floats).count() != control_planes.len()
        || !control_planes.into_iter().all(is_as_rendered)
    {
        return survey.note(format!(
            "The endpoint stays {address}, and keepalived and HAProxy stay yours: a spec renders them only on the \
             control planes, and only for the API."
        ));
    }
    draft.set("balancer", &["kind"], "keepalived");
    id.into_iter().for_each(|id| draft.set("balancer", &["router_id"], id));
    survey.note(format!(
        "keepalived is rendered with VRRP 3 by multicast, and no password. Until the last control plane has it, two may \
         hold {address}, which resets connections. Where multicast does not pass, remove `[balancer]`."
    ));
}
