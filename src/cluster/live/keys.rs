//! The stage of each rotation on a host, read from the keys that it trusts.

use std::collections::BTreeMap;

use super::record::ClusterRecord;
use super::{Found, Survey, Wanted};
use crate::base::x509::Pem;
use crate::base::{Refusal, prose, refuse};
use crate::cluster::keys::{Keyset, Secret, Stage};
use crate::cluster::lock;
use crate::cluster::render::{ENCRYPTION_PATH, SERVICE_ACCOUNT_KEYS};
use crate::cluster::spec::Role;

/// How a lock names the provider that encrypts nothing.
const IDENTITY: &str = "identity:";

type Keys = Keyset<String>;

pub(super) fn path(secret: Secret) -> String {
    match secret {
        Secret::Authority(authority) => format!("{}.crt", authority.stem()),
        Secret::ServiceAccount => SERVICE_ACCOUNT_KEYS.into(),
        Secret::Encryption => ENCRYPTION_PATH.into(),
    }
}

/// By the names that a lock gives them. None if the host has no such file, or nothing in it.
pub(super) fn held(survey: &Survey, secret: Secret, wanted: &Keys) -> Option<Keys> {
    let text = survey.texts.get(&path(secret));
    let mut names: Vec<String> = match secret {
        Secret::Authority(_) => Pem::parse(text?.as_bytes())
            .certificates()
            .map(|ca| format!("sha256:{}", ca.fingerprint))
            .collect(),
        Secret::ServiceAccount => {
            let text = text?;
            let blocks =
                Pem::parse(text.as_bytes()).blocks.into_iter().filter_map(|block| text.get(block.span));
            blocks.map(|block| lock::digest(&format!("{}\n", block.trim_end()))).collect()
        }
        Secret::Encryption => match text {
            Some(text) => encryption_keys(text),
            // A control plane without the file stores in the clear.
            None if survey.texts.contains_key(SERVICE_ACCOUNT_KEYS) => vec![IDENTITY.into()],
            None => Vec::new(),
        },
    };
    // Every config ends in it, whether or not the store has it.
    if names.len() > 1 && wanted.all().all(|name| name != IDENTITY) {
        names.pop_if(|name| name == IDENTITY);
    }
    let (active, others) = names.split_first()?;
    // The only stage that is one step from the render's.
    let stage = match wanted.stage {
        Stage::TrustBoth if *active == wanted.active => Stage::NotStarted,
        Stage::TrustBoth | Stage::DropOld => Stage::Switch,
        Stage::Switch | Stage::NotStarted => Stage::TrustBoth,
    };
    let held = Keyset { stage, active: active.clone(), others: others.to_vec() };
    let is_rendered = held.active == wanted.active && held.is_within(wanted) && wanted.is_within(&held);
    Some(if is_rendered { wanted.clone() } else { held })
}

/// From the lines that name providers and keys.
fn encryption_keys(lines: &str) -> Vec<String> {
    let (mut names, mut provider) = (Vec::new(), "");
    for line in lines.lines() {
        match line.strip_prefix("name: ") {
            Some(name) => names.push(format!("{provider}{}", name.trim_matches(['"', '\'']))),
            None if line == IDENTITY => names.push(IDENTITY.into()),
            None => provider = line,
        }
    }
    names
}

/// Each side trusts what the other signs or encrypts with.
fn work_together(one: &Keys, other: &Keys) -> bool {
    one.all().any(|key| *key == other.active) && other.all().any(|key| *key == one.active)
}

/// Like `held`, but a file that was edited by hand says nothing.
fn stage_on(wanted: Wanted<'_>, host: &str, survey: &Survey, secret: Secret) -> Option<Keys> {
    let (keys, path) = (wanted.lock.keys.get(secret.name())?, path(secret));
    let given = survey.record.as_ref().and_then(|record| record.given.get(&path));
    if given.is_some() && given == wanted.digest(host, &path).as_ref() {
        return Some(keys.clone());
    }
    held(survey, secret, keys)
}

/// The keys from before this change: those of a control plane that lacks the render's.
pub(super) fn before(
    wanted: Wanted<'_>,
    found: &Found,
    record: Option<&ClusterRecord>,
) -> BTreeMap<String, Keys> {
    let mut before =
        record.and_then(|record| record.keys_before.clone()).unwrap_or_else(|| wanted.lock.keys.clone());
    for secret in Secret::ALL {
        let Some(keys) = wanted.lock.keys.get(secret.name()) else { continue };
        let hosts = wanted.cluster.hosts_with(Role::ControlPlane);
        let mut held =
            hosts.filter_map(|host| stage_on(wanted, &host.name, found.surveys.get(&host.name)?, secret));
        if let Some(other) =
            held.find(|held| held != keys).filter(|_| before.get(secret.name()) == Some(keys))
        {
            before.insert(secret.name().to_owned(), other);
        }
    }
    before
}

pub(super) fn some_host_has(wanted: Wanted<'_>, found: &Found, secret: Secret) -> bool {
    let keys = wanted.lock.keys.get(secret.name());
    let mut surveys =
        wanted.cluster.hosts_with(Role::ControlPlane).filter_map(|host| found.surveys.get(&host.name));
    surveys.any(|survey| keys.and_then(|keys| held(survey, secret, keys)).as_ref() == keys)
}

/// What is stored under an encryption key must be stored again before that goes, which takes an apiserver.
pub(super) fn check_nothing_to_store_again(
    wanted: Wanted<'_>,
    found: &Found,
    before: &BTreeMap<String, Keys>,
) -> Result<(), Refusal> {
    let secret = Secret::Encryption;
    let drops = before
        .get(secret.name())
        .zip(wanted.lock.keys.get(secret.name()))
        .is_some_and(|(old, new)| !old.is_within(new));
    if drops && !some_host_has(wanted, found, secret) {
        let help = "check out the commit of the stage before, with its lock and key store, and bring the cluster up on that";
        return refuse("the render drops an encryption key, which needs a cluster that works", help);
    }
    Ok(())
}

/// Hosts that are two stages apart refuse each other, and a dropped encryption key takes its data with it.
pub(super) fn check_stages(
    wanted: Wanted<'_>,
    found: &Found,
    record: Option<&ClusterRecord>,
) -> Result<(), Refusal> {
    for secret in Secret::ALL {
        let Some(keys) = wanted.lock.keys.get(secret.name()) else { continue };
        let hosts =
            wanted.cluster.hosts.iter().filter_map(|host| Some((host, found.surveys.get(&host.name)?)));
        let stages: Vec<_> = hosts
            .filter_map(|(host, survey)| Some((host, survey, stage_on(wanted, &host.name, survey, secret)?)))
            .collect();
        // Nothing works under an expired CA anyway.
        let has_expired = |survey: &Survey| {
            let pem = Pem::parse(survey.texts.get(&path(secret)).map_or(&[][..], |text| text.as_bytes()));
            pem.certificates().next().is_some_and(|ca| ca.not_after <= found.now)
        };
        let apart =
            stages.iter().filter(|(_, survey, held)| !work_together(held, keys) && !has_expired(survey));
        let apart: Vec<&str> = apart.map(|(host, ..)| host.name.as_str()).collect();
        // A host that was away while the others went on has nothing left to lose.
        let control_planes = || stages.iter().filter(|(host, ..)| host.has(Role::ControlPlane));
        let has_arrived =
            control_planes().filter(|(.., held)| held == keys).count() * 2 > control_planes().count();
        let unfinished = record.and_then(|record| record.keys_before.as_ref()?.get(secret.name()));
        let is_unfinished = unfinished.is_some_and(|before| !work_together(before, keys))
            && !has_arrived
            && !stages.iter().any(|(_, survey, _)| has_expired(survey));

        let what = match &apart[..] {
            [_, ..] if !has_arrived => format!("{} never had the stage before it", prose::list(&apart)),
            _ if is_unfinished => "the apply of the stage before it did not finish".to_owned(),
            _ => continue,
        };
        let help = match keys.stage {
            Stage::Switch => format!("run `clustergen certs rotate {secret} --to trust-both`, and apply that first"),
            _ => "check out the commit of each stage that they lack, with its lock and key store, and apply those first"
                .to_owned(),
        };
        return refuse(format!("the render has the {secret} rotation at `{}`, but {what}", keys.stage), help);
    }
    Ok(())
}
