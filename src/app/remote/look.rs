//! Asks every host, and the API, what it holds.

use std::collections::BTreeMap;
use std::time::Duration;

use time::OffsetDateTime;

use super::api::Api;
use super::fleet::{Fleet, at_once};
use super::session::{Lost, PATIENCE};
use crate::base::Task;
use crate::cluster::live::{self, Found, Survey, Wanted};
use crate::cluster::render::services::APISERVER;

/// kubeadm gives up sooner than this.
const LONGEST_COMMAND: Duration = Duration::from_secs(360);

pub fn look(fleet: &mut Fleet, wanted: Wanted<'_>) -> Found {
    let (cluster, now) = (wanted.cluster, OffsetDateTime::now_utc());
    let mut found = Found {
        surveys: BTreeMap::new(),
        unreachable: BTreeMap::new(),
        balancers: BTreeMap::new(),
        api: None,
        folder: fleet
            .folder
            .as_ref()
            .map(|folder| folder.as_ref().map(|it| it.stock.clone()).map_err(ToString::to_string)),
        now,
        until: now,
    };
    let names: Vec<&str> = cluster.hosts.iter().map(|host| host.name.as_str()).collect();
    for (name, answer) in survey(fleet, &names, |name| live::script(wanted, name)) {
        match answer {
            Ok(_) if fleet.lacks_lease(&name) => {
                _ = found.unreachable.insert(name, "it did not answer at first".into())
            }
            Ok(survey) => _ = found.surveys.insert(name, survey),
            Err(Lost(reason)) => _ = found.unreachable.insert(name, reason),
        }
    }
    found.until = OffsetDateTime::now_utc();
    for (old, new) in found.part_renamed(wanted) {
        fleet.alias(&old, &new);
    }
    look_at_leavers(fleet, wanted, &mut found);

    let balancers: Vec<&str> =
        cluster.ssh.balancers.iter().map(String::as_str).filter(|_| cluster.has_balancer()).collect();
    for (name, answer) in survey(fleet, &balancers, |_| live::balancer_script()) {
        match answer {
            Ok(survey) => _ = found.balancers.insert(name, survey),
            Err(Lost(reason)) => _ = found.unreachable.insert(name, reason),
        }
    }
    let serving = found.surveys.iter().filter(|(_, survey)| survey.passing.contains(APISERVER.name));
    let api = Api::through(fleet, wanted, serving.map(|(name, _)| name.as_str()));
    found.api = api.state().ok();
    found
}

/// A name or address that has left the spec may be another machine's by now, so only its own record counts.
fn look_at_leavers(fleet: &mut Fleet, wanted: Wanted<'_>, found: &mut Found) {
    let known = found.record(wanted).map(|record| record.hosts.clone()).unwrap_or_default();
    let mut leavers = Vec::new();
    for (name, host) in known.iter().filter(|(name, _)| wanted.cluster.host(name).is_none()) {
        if !found.surveys.contains_key(name) {
            fleet.add(name, host.address, false);
            leavers.push(name.as_str());
        }
    }
    let is_it = |name: &str, survey: &Survey| {
        survey
            .record
            .as_ref()
            .is_some_and(|record| record.cluster == wanted.lock.cluster.id && record.host == name)
    };
    let answers = survey(fleet, &leavers, |name| live::script(wanted, name)).into_iter();
    found.surveys.extend(
        answers
            .filter_map(|(name, answer)| Some((name, answer.ok()?)))
            .filter(|(name, survey)| is_it(name, survey)),
    );
}

fn survey(
    fleet: &Fleet,
    hosts: &[&str],
    script: impl Fn(&str) -> String + Sync,
) -> Vec<(String, Result<Survey, Lost>)> {
    let task = Task::counted("Asking the hosts", hosts.len());
    at_once(hosts, |&host| {
        // What an interrupted run has left running ends first.
        let waited = if fleet.holder.is_some() {
            fleet.run_within(host, ":", Some(LONGEST_COMMAND)).map(drop)
        } else {
            Ok(())
        };
        let reply = waited.and_then(|()| fleet.run_within(host, &script(host), Some(PATIENCE)));
        fleet.release(host);
        task.advance();
        let survey = reply.and_then(|reply| match reply.status {
            0 => Ok(Survey::parse(&reply.text)),
            _ => Err(Lost(format!("its shell says: {}", reply.text.trim()))),
        });
        (host.to_owned(), survey)
    })
}
