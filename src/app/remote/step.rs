//! Does one step on one host.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};

use super::execution::Execution;
use super::failure::{self, Failure};
use super::files;
use super::session::Lost;
use crate::base::digest::short_digest;
use crate::cluster::live::{self, HostRecord};
use crate::cluster::plan::action::{Action, ApiAction, Condition, PodAction, SupplyAction};
use crate::cluster::plan::{Site, Step, WHOLE_HOST};
use crate::cluster::render::services::{CONTROL_PLANE, KUBELET};
use crate::cluster::render::{BALANCER_PATH, Output};

const POLL: Duration = Duration::from_millis(400);
/// A service that has ended this often during a check will not pass it.
const MOST_RESTARTS: u32 = 3;

pub(super) struct Job<'a> {
    execution: &'a Execution<'a>,
    step: &'a Step,
    host: &'a str,
    /// Of a host that stays in the cluster, once the run has begun to change things.
    record: Option<HostRecord>,
    suspects: Vec<&'static str>,
    /// Something on the host may have changed.
    has_acted: bool,
    /// By service: the count of its restarts when the waiting began.
    restarts: BTreeMap<&'static str, u32>,
}

impl<'a> Job<'a> {
    pub fn run(execution: &'a Execution<'a>, step: &'a Step, host: &'a str) -> Result<(), Failure> {
        let record = execution.record_of(host).filter(|_| step.on == Site::Hosts);
        let (mut job, began) = (
            Self {
                execution,
                step,
                host,
                record,
                suspects: Vec::new(),
                has_acted: false,
                restarts: BTreeMap::new(),
            },
            Instant::now(),
        );
        let result = job.all_parts().map_err(|error| job.fail(&error, began));
        execution.fleet.release(host);
        result
    }

    fn all_parts(&mut self) -> anyhow::Result<()> {
        let (step, execution) = (self.step, self.execution);
        let entry = self.journal_entry("");
        if execution.has_journaled(self.host, &entry) {
            return Ok(());
        }
        let drains = step.drains && execution.may_drain();
        if drains {
            execution.with_api(&ApiAction::Drain(self.host.into()))?;
        }
        self.save_record()?;
        self.copy()?;
        for action in &step.run {
            self.act(action)?;
        }
        if !step.remove.is_empty() {
            self.must(&files::removing(&step.remove))?;
            self.record
                .iter_mut()
                .for_each(|record| record.given.retain(|path, _| !step.remove.contains(path)));
        }
        for action in &step.check {
            self.act(action)?;
        }
        self.finish()?;
        if drains {
            execution.with_api(&ApiAction::Uncordon(self.host.into()))?;
        }
        if execution.keeps_journal() {
            self.must(&files::journaling(&entry))?;
        }
        Ok(())
    }

    fn must(&self, script: &str) -> anyhow::Result<String> {
        self.execution.fleet.must(self.host, script)
    }

    fn journal_entry(&self, part: &str) -> String {
        short_digest(format!("{}\n{part}", self.step.title).as_bytes())
    }

    fn save_record(&self) -> anyhow::Result<()> {
        self.record.as_ref().map_or(Ok(()), |record| self.execution.save(record))
    }

    fn copy(&mut self) -> anyhow::Result<()> {
        let (wanted, step) = (self.execution.wanted, self.step);
        let file = |path: &'a String| match step.on {
            Site::LoadBalancer => Some((path.as_str(), wanted.rendered.files.get(BALANCER_PATH)?)),
            _ => Some((path.as_str(), wanted.file(self.host, path)?)),
        };
        let copied: Vec<(&str, &Output)> = if step.copy == [WHOLE_HOST] {
            wanted.files_on(self.host).collect()
        } else {
            step.copy.iter().filter_map(file).collect()
        };
        let made =
            wanted.paths_on(self.host).into_iter().filter(|path| wanted.file(self.host, path).is_none());
        let made: Vec<String> =
            made.filter(|_| step.run.iter().any(|action| matches!(action, Action::Kubeadm(_)))).collect();
        if !copied.is_empty() || !made.is_empty() {
            let paths = copied.iter().map(|(path, _)| *path).chain(made.iter().map(String::as_str));
            self.must(&files::keeping_old(paths)).context("cannot keep the old files")?;
        }
        if !copied.is_empty() {
            self.has_acted = true;
            self.must(&files::putting(&copied)).context("cannot copy the files")?;
            self.record
                .iter_mut()
                .for_each(|record| copied.iter().for_each(|(path, _)| record.note_delivery(wanted, path)));
            self.save_record()?;
        }
        Ok(())
    }

    fn act(&mut self, action: &Action) -> anyhow::Result<()> {
        self.suspects = failure::suspects(action);
        if let Action::Supply(supply) = action {
            return self.supply(supply, &action.shell().attempt());
        }
        let shell = action.shell();
        let (mut script, entry) = (shell.attempt(), self.journal_entry(&shell.attempt()));
        if action.happens_once() {
            if self.execution.has_journaled(self.host, &entry) {
                return Ok(());
            }
            script = format!("( {script} ) && {}", files::journaling(&entry));
        }
        let before = matches!(action, Action::Kubeadm(_)).then(|| self.digests()).transpose()?;
        self.has_acted |= !shell.repeats;
        let result =
            if shell.repeats { self.wait_for(action, &script) } else { self.must(&script).map(drop) };
        match action {
            _ if result.as_ref().is_err_and(anyhow::Error::is::<Lost>) => result,
            Action::Wait(Condition::Healthy(service, _)) => {
                result.context(format!("{service} does not pass its check"))
            }
            _ => result.context(format!("`{}`", shell.attempt())),
        }?;
        if let Some(before) = before {
            let after = self.digests()?;
            self.record.iter_mut().for_each(|record| record.note_kubeadm(&before, after.clone()));
        }
        Ok(())
    }

    /// Its script is long, and says by itself what went wrong.
    fn supply(&self, action: &SupplyAction, script: &str) -> anyhow::Result<()> {
        let Execution { fleet, found, .. } = self.execution;
        if let SupplyAction::Fetch { binaries, with_images, .. } = action
            && let Some((Ok(folder), survey)) = fleet.folder.as_ref().zip(found.surveys.get(self.host))
        {
            return folder.send(fleet, self.host, survey, binaries, *with_images);
        }
        self.must(script).map(drop)
    }

    fn digests(&self) -> anyhow::Result<BTreeMap<String, String>> {
        Ok(live::digests(&self.must(&live::digests_script(&self.execution.wanted.paths_on(self.host)))?))
    }

    fn wait_for(&mut self, action: &Action, script: &str) -> anyhow::Result<()> {
        let (execution, began) = (self.execution, Instant::now());
        loop {
            let reply = execution.fleet.run(self.host, script)?;
            if reply.status == 0 {
                return Ok(());
            }
            if began.elapsed() > execution.pace.timeout {
                bail!("it still fails after {} s: {}", began.elapsed().as_secs(), reply.text);
            }
            if let Action::Wait(Condition::Healthy(service, _)) | Action::Pod(PodAction::IsReplaced(service)) =
                action
                && let Some(restarts) = execution.fleet.restarts(execution.wanted.cluster, self.host, service)
            {
                let fewest = self.restarts.entry(service).or_insert(restarts);
                *fewest = restarts.min(*fewest);
                if restarts - *fewest >= MOST_RESTARTS {
                    bail!("it keeps exiting");
                }
            }
            thread::sleep(POLL);
        }
    }

    /// Records what now runs, and lets go of the old files that no other service could go back to.
    fn finish(&mut self) -> anyhow::Result<()> {
        let wanted = self.execution.wanted;
        let Some(record) = &mut self.record else { return Ok(()) };
        self.step.finishes.iter().for_each(|service| record.note_finished(wanted, service));
        let needed = wanted.paths_of(self.host, |service| record.owed.contains_key(service));
        self.save_record()?;
        if !self.step.finishes.is_empty() {
            let paths = wanted.paths_on(self.host);
            self.must(&files::removing(paths.difference(&needed).map(|path| files::old_copy(path))))?;
        }
        Ok(())
    }

    fn fail(&mut self, error: &anyhow::Error, began: Instant) -> Failure {
        let (execution, step) = (self.execution, self.step);
        let mut failure = Failure { host: Some(self.host.into()), ..Failure::of(&step.title, error) };
        if error.is::<Lost>() {
            return failure;
        }
        let suspects =
            if self.suspects.is_empty() && self.has_acted { &step.finishes } else { &self.suspects };
        let seconds = began.elapsed().as_secs() + 10;
        let log = |&service: &&'static str| {
            Some((service, execution.fleet.log(execution.wanted.cluster, self.host, service, seconds)?))
        };
        failure.logs = suspects.iter().filter_map(log).collect();
        // A pod that says nothing has not been started.
        if failure.logs.is_empty() && CONTROL_PLANE.iter().any(|pod| suspects.contains(&pod.name)) {
            failure.logs.extend(log(&KUBELET.name));
        }
        if self.has_acted && !step.undo.is_empty() {
            failure.undone = self.undo().map_err(|error| format!("{error:#}")).transpose();
        }
        failure
    }

    /// None if there are no old files.
    fn undo(&mut self) -> anyhow::Result<Option<()>> {
        let step = self.step;
        let mut paths = self.execution.wanted.paths_of(self.host, |service| step.finishes.contains(&service));
        paths.extend(step.copy.iter().cloned());
        let mut back = String::new();
        self.restarts.clear();
        for action in &step.undo {
            if *action != Action::PutFilesBack {
                self.act(action)?;
                continue;
            }
            back = self.must(&files::putting_back(paths.iter().map(String::as_str)))?;
            if back.is_empty() {
                return Ok(None);
            }
        }
        let mut record = self.execution.record_of(self.host).ok_or_else(|| anyhow!("it has no record"))?;
        record.note_undone(&step.finishes, back.lines());
        self.execution.save(&record).map(Some)
    }
}

impl Failure {
    pub(super) fn of(title: &str, error: &anyhow::Error) -> Self {
        Self { title: title.to_owned(), message: format!("{error:#}"), ..Self::default() }
    }
}
