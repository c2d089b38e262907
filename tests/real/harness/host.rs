//! One test host: its files, its commands and its services.

use std::fs;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::programs::Release;
use super::sandbox::{Machine, Outcome, run};
use super::service::{Service, quote};
use super::supervisor::{Supervisor, pid_file};
use super::systemctl::Calls;
use super::units;

/// So that a command which hangs fails its test.
const COMMAND_SECONDS: &str = "180";

pub struct Host {
    pub name: String,
    pub addresses: Vec<IpAddr>,
    pub(super) machine: Arc<Machine>,
    supervisor: Arc<Mutex<Supervisor>>,
    watcher: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Host {
    pub(super) fn new(name: &str, addresses: Vec<IpAddr>, machine: Machine, logs: PathBuf) -> Self {
        let machine = Arc::new(machine);
        let supervisor = Arc::new(Mutex::new(Supervisor::new(machine.clone(), name, logs)));
        let (alive, dropped) = mpsc::channel();
        let (watched, mailbox) = (supervisor.clone(), machine.path("/run/lab"));
        let watcher = thread::spawn(move || {
            let mut calls = Calls::default();
            while dropped.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
                let mut supervisor = watched.lock().unwrap();
                supervisor.tick();
                calls.answer(&mailbox, &mut supervisor);
            }
        });
        let host =
            Self { name: name.into(), addresses, machine, supervisor, watcher: Some((alive, watcher)) };
        let install = "install -m 755 <(cat) /usr/local/bin/systemctl";
        host.feed(&["bash", "-c", install], include_bytes!("systemctl.sh")).unwrap();
        host
    }

    /// Put a release's programs in /usr/local/bin. What is running stays as it is until restarted.
    pub fn install(&self, release: &Release) {
        let mut command = self.command();
        run(
            command.args(["bash", "-c", include_str!("provision.sh"), "provision"]).args(release.folders()),
            b"",
        )
        .unwrap();
    }

    /// A command that runs on this host as root; add the program and its arguments.
    pub fn command(&self) -> Command {
        self.machine.enter()
    }

    /// Run a program with the given input.
    pub fn feed(&self, argv: &[&str], input: &[u8]) -> Outcome {
        run(self.command().args(["env", "--chdir=/lab/site", "timeout", COMMAND_SECONDS]).args(argv), input)
    }

    /// Run a bash script, which stops at its first failure.
    pub fn try_sh(&self, script: &str) -> Outcome {
        self.feed(&["bash", "-e", "-o", "pipefail", "-c", script], b"")
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        match self.try_sh(script) {
            Ok(output) => output,
            Err(error) => panic!("on {}: {script}\n{error}", self.name),
        }
    }

    pub fn write(&self, path: &str, content: &[u8]) {
        let script = format!("mkdir -p \"$(dirname {0})\"; cat >{0}", quote(path));
        self.feed(&["bash", "-ec", &script], content).unwrap();
    }

    /// Copy files or folders, with their modes, from a folder that mirrors this host's root. `"."` is all.
    pub fn copy(&self, root: &Path, paths: &[&str]) {
        let paths = paths.iter().map(|path| path.trim_start_matches('/'));
        let archive = Command::new("tar").arg("-cC").arg(root).args(paths).output().unwrap();
        assert!(archive.status.success(), "{}", String::from_utf8_lossy(&archive.stderr));
        self.feed(&["tar", "-xC", "/", "--keep-directory-symlink", "--no-overwrite-dir"], &archive.stdout)
            .unwrap();
    }

    /// The units and static pods that are meant to be running the given program.
    pub fn services(&self, program: &str) -> Vec<Service> {
        let supervisor = self.supervisor();
        let services = supervisor.jobs.values().filter_map(|job| job.service.clone());
        services.filter(|service| service.program() == program).collect()
    }

    /// What the kernel says that a unit's process was given: `part` is `cmdline` or `environ`.
    pub fn process(&self, unit: &str, part: &str) -> Vec<String> {
        let text = self.sh(&format!("cat /proc/$(<{})/{part}", pid_file(unit)));
        text.split_terminator('\0').map(String::from).collect()
    }

    /// Start every unit and static pod, except those named.
    pub(super) fn start_all_but(&self, held: &'static [&'static str]) {
        let mut supervisor = self.supervisor();
        supervisor.held = held;
        for name in units::names(&self.machine.path("/")) {
            let lab_unit = name == "containerd" || name == "haproxy";
            if !lab_unit && !held.contains(&name.as_str()) && supervisor.enabled.insert(name.clone()) {
                supervisor.start(&name).unwrap();
            }
        }
        supervisor.tick();
    }

    pub(super) fn forget_exits(&self) {
        self.supervisor().jobs.values_mut().for_each(|job| job.exits = 0);
    }

    /// A service that has stopped for good or keeps exiting, with its log.
    pub(super) fn crashed(&self) -> Option<(String, String)> {
        let supervisor = self.supervisor();
        let (name, job) = supervisor.jobs.iter().find(|(_, job)| job.is_dead() || job.exits >= 3)?;
        Some((name.clone(), String::from_utf8_lossy(&fs::read(&job.log).unwrap()).into_owned()))
    }

    /// A service that is between two attempts to start.
    pub(super) fn restarting(&self) -> Option<String> {
        self.supervisor().jobs.iter().find(|(_, job)| !job.is_running()).map(|(name, _)| name.clone())
    }

    fn supervisor(&self) -> MutexGuard<'_, Supervisor> {
        self.supervisor.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // The watcher shares the machine, which ends with its last owner.
        if let Some((alive, watcher)) = self.watcher.take() {
            drop(alive);
            watcher.join().ok();
        }
    }
}
