//! Carries a plan out, keeping the hosts' records such that it can be cut off at any moment.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;

use super::api::Api;
use super::fleet::{Fleet, at_once};
use super::session::Lost;
use super::step::Job;
use super::{Failure, files};
use crate::cluster::live::{
    ClusterRecord, FOLDER, Found, HostRecord, Phase, Plan, Sequel, Wanted, is_keeper,
};
use crate::cluster::plan::action::{Action, ApiAction};
use crate::cluster::plan::{Site, Step};
use crate::cluster::render::services::ETCD;
use crate::cluster::spec::Role;

#[derive(Clone, Copy)]
pub struct Pace {
    /// How many workers go at a time.
    pub batch: usize,
    /// For a check.
    pub timeout: Duration,
    /// None to leave the pods where they are.
    pub drain_timeout: Option<Duration>,
}

pub enum Event<'a> {
    /// With the step's index, and the hosts that take it now.
    Begins(usize, &'a Step, &'a [&'a str]),
    Ends(Duration),
    /// An optional step has failed.
    Passes(&'a Failure),
}

pub struct Execution<'a> {
    pub(super) fleet: &'a Fleet,
    pub(super) wanted: Wanted<'a>,
    pub(super) pace: Pace,
    pub(super) found: &'a Found,
    plan: &'a Plan,
    api: Api<'a>,
    /// What has been written to each host in this run.
    saved: Mutex<BTreeMap<String, HostRecord>>,
    cluster_record: Mutex<Option<ClusterRecord>>,
    has_begun: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn on_each<T: Sync>(items: &[T], work: impl Fn(&T) -> anyhow::Result<()> + Sync) -> anyhow::Result<()> {
    at_once(items, work).into_iter().collect()
}

impl<'a> Execution<'a> {
    pub fn new(fleet: &'a Fleet, wanted: Wanted<'a>, found: &'a Found, plan: &'a Plan, pace: Pace) -> Self {
        let control_planes = wanted.cluster.hosts_with(Role::ControlPlane).map(|host| host.name.as_str());
        let (api, cluster_record) =
            (Api::through(fleet, wanted, control_planes), found.record(wanted).cloned().into());
        Self {
            fleet,
            wanted,
            pace,
            found,
            plan,
            api,
            saved: Mutex::default(),
            cluster_record,
            has_begun: false.into(),
        }
    }

    /// Stops at the first failure. Hosts that went together may each have one.
    pub fn run(&self, tell: &dyn Fn(Event<'_>)) -> Result<(), Vec<Failure>> {
        let steps = &self.plan.steps;
        let keeping = |result: anyhow::Result<()>| {
            result.map_err(|error| vec![Failure::of("Keep the records", &error)])
        };
        let last_of_etcd = steps.iter().rposition(|step| step.finishes.contains(&ETCD.name));
        let fetches = steps.iter().take_while(|step| step.only_fetches()).count();
        for wave in waves(steps) {
            if wave.start == self.plan.replaces_data_from.unwrap_or(fetches) {
                keeping(self.begin())?;
            }
            self.run_wave(wave.clone(), tell)?;
            let has_changed_hosts = steps[wave.clone()].iter().any(|step| !step.finishes.is_empty());
            if has_changed_hosts && self.has_begun.load(Ordering::Relaxed) {
                let has_quorum = last_of_etcd.is_some_and(|last| wave.contains(&last));
                keeping(self.update_cluster_record(|record| {
                    record.revision = self.wanted.lock.revision.clone();
                    if has_quorum && record.phase != Phase::Swapping {
                        record.phase = Phase::Running;
                    }
                }))?;
            }
        }
        if self.plan.sequel == Sequel::Settled { keeping(self.settle()) } else { Ok(()) }
    }

    fn run_wave(&self, wave: Range<usize>, tell: &dyn Fn(Event<'_>)) -> Result<(), Vec<Failure>> {
        let step = &self.plan.steps[wave.start];
        if step.on == Site::Operator {
            if step.has_work() {
                let began = Instant::now();
                tell(Event::Begins(wave.start, step, &[]));
                self.in_api(step).map_err(|error| vec![Failure::of(&step.title, &error)])?;
                tell(Event::Ends(began.elapsed()));
            }
            return Ok(());
        }
        let jobs: Vec<(usize, &str)> =
            wave.flat_map(|index| self.hosts_of(index).map(move |host| (index, host))).collect();
        let is_worker = |host: &str| self.wanted.cluster.host(host).is_some_and(|host| !is_keeper(host));
        let alike = jobs
            .chunk_by(|a, b| step.together || (step.on == Site::Hosts && is_worker(a.1) && is_worker(b.1)));
        for batch in
            alike.flat_map(|jobs| jobs.chunks(if step.together { jobs.len() } else { self.pace.batch }))
        {
            let (began, hosts) = (Instant::now(), Vec::from_iter(batch.iter().map(|(_, host)| *host)));
            tell(Event::Begins(batch[0].0, step, &hosts));
            let results = at_once(batch, |&(index, host)| Job::run(self, &self.plan.steps[index], host));
            let failed =
                batch.iter().zip(results).filter_map(|((index, _), result)| Some((index, result.err()?)));
            let (optional, failures): (Vec<_>, Vec<_>) =
                failed.partition(|(index, _)| self.plan.steps[**index].optional);
            if !failures.is_empty() {
                return Err(failures.into_iter().map(|(_, failure)| failure).collect());
            }
            tell(Event::Ends(began.elapsed()));
            optional.iter().for_each(|(_, failure)| tell(Event::Passes(failure)));
        }
        Ok(())
    }

    /// Those that answered. A plan has only optional steps for the others.
    fn hosts_of(&self, index: usize) -> impl Iterator<Item = &str> {
        let step = &self.plan.steps[index];
        let balancers = self.found.balancers.keys().filter(|_| step.on == Site::LoadBalancer);
        let hosts = step.hosts.iter().filter(|host| self.found.surveys.contains_key(*host));
        hosts.chain(balancers).filter(|_| step.has_work()).map(String::as_str)
    }

    fn in_api(&self, step: &Step) -> anyhow::Result<()> {
        let actions = step.run.iter().chain(&step.check);
        let mut actions =
            actions.filter_map(|action| if let Action::Api(action) = action { Some(action) } else { None });
        actions.try_for_each(|action| self.with_api(action))
    }

    /// Tries until it works, since an apiserver may just be starting, or a budget may forbid an eviction for now.
    pub(super) fn with_api(&self, action: &ApiAction) -> anyhow::Result<()> {
        let timeout = match (action, self.pace.drain_timeout) {
            (ApiAction::Drain(_), None) => return Ok(()),
            (ApiAction::Drain(_), Some(timeout)) => timeout,
            _ => self.pace.timeout,
        };
        let began = Instant::now();
        loop {
            match self.api.attempt(action) {
                Err(error) if !error.is::<Lost>() && began.elapsed() < timeout => {
                    thread::sleep(Duration::from_secs(1))
                }
                result => {
                    if let (Err(_), ApiAction::Drain(node)) = (&result, action) {
                        // Nothing has happened to the node yet, so it can have its pods back.
                        let _ = self.api.attempt(&ApiAction::Uncordon(node.clone()));
                    }
                    return result.with_context(|| format!("gave up after {} s", began.elapsed().as_secs()));
                }
            }
        }
    }

    /// The pods of a lone node have nowhere to go.
    pub(super) fn may_drain(&self) -> bool {
        self.wanted.cluster.nodes().nth(1).is_some()
    }

    /// Only a swap has one: any other plan is made anew from what the hosts hold.
    pub(super) fn keeps_journal(&self) -> bool {
        self.plan.record.phase == Phase::Swapping
    }

    pub(super) fn has_journaled(&self, host: &str, entry: &str) -> bool {
        self.keeps_journal()
            && self.found.surveys.get(host).is_some_and(|survey| survey.journal.contains(entry))
    }

    pub(super) fn record_of(&self, host: &str) -> Option<HostRecord> {
        let record = lock(&self.saved).get(host).or(self.plan.records.get(host)).cloned();
        record.filter(|_| self.has_begun.load(Ordering::Relaxed))
    }

    pub(super) fn save(&self, record: &HostRecord) -> anyhow::Result<()> {
        let host = &record.host;
        let on_host = || self.found.surveys.get(host)?.record.as_ref();
        if lock(&self.saved).get(host).or_else(on_host) != Some(record) {
            self.fleet
                .must(host, &files::recording(record))
                .with_context(|| format!("cannot write to {FOLDER} on {host}"))?;
        }
        lock(&self.saved).insert(host.clone(), record.clone());
        Ok(())
    }

    /// Other hosts get their records at their first step, so that a change which fails early leaves them in peace.
    fn begin(&self) -> anyhow::Result<()> {
        self.update_cluster_record(|record| record.clone_from(&self.plan.record))?;
        self.has_begun.store(true, Ordering::Relaxed);
        // What was worked out from other hosts' files, or is owed without any file to show it, could not be again.
        let is_due = |record: &&HostRecord| {
            self.plan.replaces_data_from.is_some()
                || (self.found.surveys[&record.host].record.is_none() && !record.services.is_empty())
        };
        self.save_all(&self.plan.records.values().filter(is_due).cloned().collect::<Vec<_>>())
    }

    fn save_all(&self, records: &[HostRecord]) -> anyhow::Result<()> {
        on_each(records, |record| self.save(record).inspect(|()| self.fleet.release(&record.host)))
    }

    fn update_cluster_record(&self, change: impl FnOnce(&mut ClusterRecord)) -> anyhow::Result<()> {
        let mut current = lock(&self.cluster_record);
        let mut record = current.clone().unwrap_or_default();
        change(&mut record);
        record.serial = current.as_ref().map_or(0, |current| current.serial);
        let keepers: Vec<&str> = self.fleet.keepers().map(|(host, _)| host).collect();
        let is_behind = |host: &&str| {
            current.as_ref() == self.found.record(self.wanted)
                && self.found.surveys.get(*host).is_some_and(|survey| survey.cluster_record != *current)
        };
        if current.as_ref() != Some(&record) || keepers.iter().any(is_behind) {
            record.serial += 1;
            let script = files::recording(&record);
            on_each(&keepers, |host| self.fleet.must(host, &script).map(drop))?;
            *current = Some(record);
        }
        Ok(())
    }

    fn settle(&self) -> anyhow::Result<()> {
        let touched: Vec<String> = lock(&self.saved).keys().cloned().collect();
        let record = |(host, planned): (&String, &HostRecord)| {
            lock(&self.saved).get(host).unwrap_or(planned).settled(self.wanted)
        };
        self.save_all(&self.plan.records.iter().map(record).collect::<Vec<_>>())?;
        self.update_cluster_record(|record| *record = record.settled(self.wanted))?;

        let tidy =
            |host: &String, script: &str| self.fleet.must(host, script).map(|_| self.fleet.release(host));
        on_each(&touched, |host| tidy(host, &format!("rm -f {FOLDER}/old/* {FOLDER}/journal")))?;
        // A renamed machine's record is its successor's by now.
        let leavers: Vec<String> = self
            .found
            .surveys
            .keys()
            .filter(|host| !self.plan.records.contains_key(*host))
            .cloned()
            .collect();
        on_each(&leavers, |host| {
            tidy(host, &format!("! grep -qF '\"host\":\"{host}\"' {FOLDER}/host.json || rm -rf {FOLDER}"))
        })
    }
}

/// Steps that differ only in what each host has of its own count as one.
fn waves(steps: &[Step]) -> impl Iterator<Item = Range<usize>> {
    let is_alike = |a: &Step, b: &Step| {
        a.on == Site::Hosts
            && (a.on, &a.title, a.together) == (b.on, &b.title, b.together)
            && a.hosts != b.hosts
    };
    steps.chunk_by(is_alike).scan(0, |start, wave| {
        *start += wave.len();
        Some(*start - wave.len()..*start)
    })
}
