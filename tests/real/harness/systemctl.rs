//! Answers the calls of the `systemctl` stand-in.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use super::supervisor::Supervisor;
use super::units::files_in;

/// systemd's default.
const START_TIMEOUT: Duration = Duration::from_secs(90);

/// An exit status and what to print.
type Reply = (u8, String);

/// A call that returns once its units are ready.
struct Waiting {
    call: String,
    units: Vec<String>,
    since: Instant,
}

#[derive(Default)]
pub struct Calls(Vec<Waiting>);

impl Calls {
    pub fn answer(&mut self, folder: &Path, supervisor: &mut Supervisor) {
        let send = |call: &str, (status, text): Reply| {
            fs::write(folder.join(call), format!("{status}\n{text}")).unwrap();
            fs::rename(folder.join(call), folder.join(format!("{call}.reply"))).unwrap();
        };
        for (call, arguments) in files_in(folder, ".request") {
            fs::remove_file(folder.join(format!("{call}.request"))).unwrap();
            let mut units = Vec::new();
            match obey(&arguments, supervisor, &mut units).unwrap_or_else(|reason| (1, reason + "\n")) {
                (0, _) if !units.is_empty() => self.0.push(Waiting { call, units, since: Instant::now() }),
                reply => send(&call, reply),
            }
        }
        self.0
            .retain(|waiting| waiting.outcome(supervisor).map(|reply| send(&waiting.call, reply)).is_none());
    }
}

impl Waiting {
    fn outcome(&self, supervisor: &Supervisor) -> Option<Reply> {
        for name in &self.units {
            match supervisor.jobs.get(name) {
                Some(job) if job.is_ready() => {}
                Some(job) if job.exits == 0 && self.since.elapsed() < START_TIMEOUT => return None,
                _ => return Some((1, format!("Job for {name}.service failed.\n"))),
            }
        }
        Some((0, String::new()))
    }
}

fn obey(arguments: &str, supervisor: &mut Supervisor, wait_for: &mut Vec<String>) -> Result<Reply, String> {
    let (options, words): (Vec<_>, Vec<_>) = arguments.lines().partition(|word| word.starts_with('-'));
    if let Some(option) =
        options.iter().find(|option| !["--now", "--no-block", "--quiet", "-q"].contains(option))
    {
        return Err(format!("the systemctl stand-in does not know {option}"));
    }
    let (&verb, units) = words.split_first().ok_or("the systemctl stand-in needs a verb")?;
    let now = options.contains(&"--now");
    if matches!(verb, "daemon-reload" | "enable" | "disable") {
        supervisor.reload();
    }
    let mut states = Vec::new();
    for name in units.iter().map(|unit| unit.trim_end_matches(".service")) {
        let active = supervisor.jobs.get(name).is_some_and(|job| job.is_ready());
        match verb {
            "is-active" => states.push((active, if active { "active" } else { "inactive" })),
            _ if supervisor.load(name).is_err() => {
                return Err(format!("Unit {name}.service could not be found."));
            }
            "status" => states.push((active, "Loaded: loaded")),
            "is-enabled" if supervisor.enabled.contains(name) => states.push((true, "enabled")),
            "is-enabled" => states.push((false, "disabled")),
            "enable" => drop(supervisor.enabled.insert(name.into())),
            "disable" => drop(supervisor.enabled.remove(name)),
            "start" | "stop" | "kill" | "restart" | "reload-or-restart" => {}
            _ => return Err(format!("the systemctl stand-in does not know {verb}")),
        }
        if matches!((verb, now), ("stop" | "kill" | "restart" | "reload-or-restart", _) | ("disable", true)) {
            supervisor.stop(name);
        }
        if matches!((verb, now), ("start" | "restart" | "reload-or-restart", _) | ("enable", true)) {
            supervisor.start(name)?;
            wait_for.extend((!options.contains(&"--no-block")).then(|| name.to_owned()));
        }
    }
    // As with systemd, one active unit is enough for success.
    let status = if states.is_empty() || states.iter().any(|state| state.0) { 0 } else { 3 };
    let quiet = options.contains(&"--quiet") || options.contains(&"-q");
    Ok((status, states.iter().filter(|_| !quiet).map(|state| format!("{}\n", state.1)).collect()))
}
