//! Which changes only somebody with the key store can render.

use std::collections::HashSet;

use crate::app::workspace::{EarlierRender, Project};
use crate::base::{Refusal, prose, refuse};
use crate::cluster::keys::{Authority, Store};
use crate::cluster::lock::{Lock, PrivateRecord};
use crate::cluster::pki;
use crate::cluster::render::manifest::{FileRecord, Manifest};
use crate::cluster::render::{self, ENCRYPTION_PATH, Inputs, Rendered, host_file, kubeadm};
use crate::cluster::spec::Cluster;

pub fn who_has_the_keys(project: &Project, lock: &Lock) -> String {
    let recipients = Vec::from_iter(lock.store.recipients.iter().map(String::as_str));
    match recipients.as_slice() {
        [] => format!("whoever holds the key store {}", project.secrets_path().display()),
        all => format!("somebody with the age identity of {}", all.join(" or ")),
    }
}

pub fn has_own_cas(cluster: &Cluster, store: &Store) -> bool {
    cluster.pki.own.iter().all(|(authority, own)| store.authority(*authority).all().any(|pair| own.is(pair)))
}

/// `rendered` is made from the `public_store` of `last`.
pub fn refuse_what_needs_keys(
    project: &Project,
    last: &EarlierRender,
    inputs: Inputs<'_>,
    rendered: &Rendered,
) -> Result<(), Refusal> {
    let Inputs { cluster, locked, store } = inputs;
    let (Some(lock), Some(manifest)) = (&last.lock, &last.manifest) else {
        return refuse(
            format!("{} holds no render", last.place),
            format!("run `{}`", project.render_command()),
        );
    };
    let who = who_has_the_keys(project, lock);
    let mut authorities = Authority::ALL.into_iter().flat_map(|authority| store.authority(authority).all());
    if authorities.any(|pair| pair.cert.is_empty())
        || store.service_account.all().any(|key| key.public.is_empty())
    {
        let first = &lock.cluster.first_control_plane;
        return refuse(
            format!("{} lacks CA certificates or public keys of {first} that the lock records", last.place),
            format!("restore the rendered files from git, or leave the render to {who}"),
        );
    }

    let requests = pki::requests(cluster, &locked.first_control_plane).into_iter().map(|request| request.id);
    // An earlier certificate for the same names has another key.
    let is_recorded = |id: &String| {
        let record = store.leaves.get(id).map(|issued| FileRecord::new(issued.cert.as_bytes(), false, ""));
        record.is_some_and(|record| manifest.files.get(&format!("{id}.crt")) == Some(&record))
    };
    let unissued: Vec<String> = requests.filter(|id| !is_recorded(id)).collect();
    let mut private = changed_private_files(project, (last, lock, manifest), inputs, rendered);
    // A new certificate's own key goes without saying.
    let stems: HashSet<&str> = unissued.iter().map(String::as_str).collect();
    private.retain(|path| path.rsplit_once('.').is_none_or(|(stem, _)| !stems.contains(stem)));
    let certificates = prose::list(unissued.iter().map(|id| format!("{id}.crt")));
    let reasons = [
        (!unissued.is_empty(), format!("to issue {certificates}")),
        (!private.is_empty(), format!("to write the private {}", prose::list(&private))),
        (!has_own_cas(cluster, store), "to move to the CA that the spec names".into()),
        (lock.store.recipients != cluster.pki.recipients, "to save it for other `pki.recipients`".into()),
    ];
    let reasons: Vec<String> = reasons.into_iter().filter_map(|(holds, why)| holds.then_some(why)).collect();
    if reasons.is_empty() {
        return Ok(());
    }
    refuse(
        format!("this change needs the key store, {}; nothing was written", reasons.join(", and ")),
        format!("commit the spec alone, and have {who} run `{}`", project.render_command()),
    )
}

/// Their digests are keyed, so this goes by what they are made from. A removed one needs no key.
fn changed_private_files<'a>(
    project: &Project,
    (last, lock, manifest): (&EarlierRender, &Lock, &Manifest),
    Inputs { cluster, locked, store }: Inputs<'_>,
    rendered: &'a Rendered,
) -> Vec<&'a str> {
    let (old, given) = (&lock.cluster, PrivateRecord::new(cluster, store));
    let dials_itself = cluster.kubernetes.kubeadm_dials_local_apiserver();
    let has_new_endpoint = old.endpoint != locked.endpoint;
    let is_reworded = |path: &str| {
        let Some((host, on_host)) =
            path.strip_prefix("hosts/").and_then(|rest| Some(rest.split_at(rest.find('/')?)))
        else {
            return has_new_endpoint;
        };
        if let Some(origin) = given.files.get(on_host) {
            let here = project.private_files().find(|(path, _)| *path == on_host).zip(last.read(path));
            return lock.private.files.get(on_host).is_some_and(|old| old != origin)
                || here.is_some_and(|((_, source), bytes)| source.as_bytes() != bytes);
        }
        if on_host == ENCRYPTION_PATH {
            return old.kubernetes.has_stable_encryption_config()
                != locked.kubernetes.has_stable_encryption_config();
        }
        if !render::is_kubeconfig_path(on_host) {
            return false;
        }
        if on_host.ends_with("admin.conf") {
            return has_new_endpoint;
        }
        let has_new_socket = || {
            let port = format!("bindPort: {}", cluster.api_port);
            old.hosts.get(host) != locked.hosts.get(host)
                || !last.text(&host_file(host, kubeadm::CONFIG)).lines().any(|line| line.trim() == port)
        };
        dials_itself != old.kubernetes.kubeadm_dials_local_apiserver()
            || if dials_itself { has_new_socket() } else { has_new_endpoint }
    };
    let changed = rendered.files.iter().filter(|(path, output)| {
        let was_private = manifest.files.get(*path).is_some_and(|record| record.private);
        output.private != was_private || (was_private && is_reworded(path))
    });
    changed.map(|(path, _)| path.as_str()).collect()
}
