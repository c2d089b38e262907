//! What `apply` and `restore` share: showing a plan, asking, and telling how it goes.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::time::Instant;

use serde_json::json;
use time::Duration;

use crate::app::cli::Verdict;
use crate::app::cli::terminal::{stderr, stdout};
use crate::app::remote::{self, Event, Execution, Failure, Fleet, Pace};
use crate::app::report::failure;
use crate::base::duration::go_seconds;
use crate::base::prose::{self, count};
use crate::base::refuse;
use crate::base::secrets::mask_prose;
use crate::base::text::printable;
use crate::cluster::live::{Found, Options, Plan, Sequel, Wanted, is_keeper};
use crate::cluster::plan::{self, Site, Step};
use crate::cluster::render::BALANCER_PATH;

#[derive(clap::Args)]
pub struct Manner {
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go on although the hosts have a later render than this one
    #[arg(long)]
    allow_older: bool,
    /// How many workers to take at a time [default: a tenth of them]
    #[arg(long, value_name = "COUNT")]
    batch: Option<NonZeroUsize>,
    /// How long a health check may take to pass
    #[arg(long, value_name = "TIME", default_value = "3m", value_parser = time_limit)]
    timeout: Duration,
    /// How long a node's pods may take to move
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = time_limit)]
    drain_timeout: Duration,
    /// Leave the pods on a node that is upgraded or removed
    #[arg(long)]
    no_drain: bool,
}

/// As kubectl takes it. Nobody waits for months, so `m` is minutes here.
fn time_limit(text: &str) -> Result<Duration, &'static str> {
    let seconds = go_seconds(text).filter(|seconds| *seconds > 0.0);
    seconds.and_then(Duration::checked_seconds_f64).ok_or("write a time like 90s, 5m or 1h")
}

pub struct Run<'a> {
    manner: &'a Manner,
    wanted: Wanted<'a>,
    fleet: Fleet,
    is_json: bool,
    /// Of all plans so far.
    steps: Vec<Step>,
}

impl Manner {
    pub fn options(&self) -> Options {
        Options { allows_older: self.allow_older }
    }

    pub fn begin<'a>(
        &'a self,
        wanted: Wanted<'a>,
        mut fleet: Fleet,
        is_json: bool,
    ) -> anyhow::Result<Run<'a>> {
        if !self.dry_run {
            let who = std::env::var("USER")
                .ok()
                .filter(|user| !user.is_empty())
                .unwrap_or_else(|| "somebody".into());
            fleet.lease(&who, |host| {
                drop(writeln!(stderr(), "Waiting for a command of another apply to end on {host}."))
            })?;
        }
        Ok(Run { manner: self, wanted, fleet, is_json, steps: Vec::new() })
    }
}

impl Run<'_> {
    pub fn look(&mut self) -> Found {
        remote::look(&mut self.fleet, self.wanted)
    }

    /// A closed pipe is no reason to leave a host half done.
    fn say(&self, text: &str) {
        let _ = if self.is_json { write!(stderr(), "{text}") } else { write!(stdout(), "{text}") };
    }

    /// `prepare` runs once the user has agreed.
    pub fn carry_out(
        mut self,
        mut found: Found,
        mut plan: Plan,
        prepare: impl FnOnce(&Fleet) -> anyhow::Result<()>,
    ) -> anyhow::Result<Verdict> {
        let (began, mut prepare) = (Instant::now(), Some(prepare));
        loop {
            self.show(&found, &plan);
            if let Some(Ok(folder)) = &self.fleet.folder {
                plan.problems.extend(folder.problems(&plan.steps, &found));
            }
            if self.manner.dry_run {
                plan.problems.iter().for_each(|problem| {
                    self.say(&format!("Before it can be applied, on {}\n", printable(problem)))
                });
                return self.conclude(&found, &plan.problems, &[], false);
            }
            if !plan.problems.is_empty() {
                let message =
                    format!("the hosts are not ready for this plan:\n  {}", plan.problems.join("\n  "));
                let help = match self.wanted.cluster.programs {
                    Some(_) => "mend these, and run it again. Nothing was changed",
                    None => {
                        "mend these, and run it again. With `programs.source` in the spec, `apply` installs the programs. \
                         To keep the versions that are there, put them in the spec as `cluster.kubernetes` and \
                         `etcd.version`; before a first start, render that with --not-started"
                    }
                };
                return refuse(message, help);
            }
            let is_first = prepare.is_some();
            if is_first && plan.steps.iter().any(Step::has_work) && !self.manner.yes && !agrees()? {
                self.say("Nothing was changed.\n");
                return Ok(Verdict::Faulty);
            }
            prepare.take().map_or(Ok(()), |prepare| prepare(&self.fleet))?;
            if let Err(failures) = Execution::new(&self.fleet, self.wanted, &found, &plan, self.pace())
                .run(&|event| self.tell(&plan, event))
            {
                failures.iter().for_each(|one| drop(write!(stderr(), "\n{}", failure::text(one))));
                writeln!(
                    stderr(),
                    "\nStopped. Once the cause is mended, the same command goes on from here."
                )?;
                return self.conclude(&found, &[], &failures, true);
            }
            if plan.sequel == Sequel::Settled {
                break;
            }
            if !is_first {
                return refuse(
                    "etcd has no quorum, and no file of a member explains that",
                    "read its log on the members, with `journalctl -u etcd | clustergen diagnose`",
                );
            }
            found = self.look();
            plan = Plan::to_apply(self.wanted, &found, self.manner.options())?;
        }
        if self.steps.iter().any(Step::has_work) {
            self.say(&format!("\nDone in {} s.\n", began.elapsed().as_secs()));
        }
        self.say(&self.left_to_the_user(&found));
        self.conclude(&found, &[], &[], true)
    }

    fn pace(&self) -> Pace {
        let (manner, workers) =
            (self.manner, self.wanted.cluster.hosts.iter().filter(|host| !is_keeper(host)).count());
        Pace {
            batch: manner.batch.map_or(workers / 10, NonZeroUsize::get).max(1),
            timeout: manner.timeout.unsigned_abs(),
            drain_timeout: (!manner.no_drain).then(|| manner.drain_timeout.unsigned_abs()),
        }
    }

    fn show(&mut self, found: &Found, plan: &Plan) {
        let mut steps = plan.steps.clone();
        for step in
            steps.iter_mut().filter(|step| step.on == Site::LoadBalancer && found.balancers.is_empty())
        {
            step.note = format!(
                "This one is yours: give the balancer {}, or name its machines in `ssh.balancers`.",
                BALANCER_PATH
            );
        }
        if steps.is_empty() && plan.sequel == Sequel::Settled {
            self.say(&format!("Nothing to do on {}.\n", count(plan.records.len(), "host")));
        } else {
            self.say(&format!("{}\n", plan::outline(&steps)));
        }
        if plan.sequel == Sequel::PlanAgain {
            self.say("Then the hosts are asked again, and brought to the last render. Any that has left the spec is retired.\n\n");
        }
        self.steps.append(&mut steps);
    }

    fn tell(&self, plan: &Plan, event: Event<'_>) {
        self.say(&match event {
            Event::Begins(index, step, hosts) => {
                let hosts =
                    if hosts.is_empty() { String::new() } else { format!(", on {}", prose::list(hosts)) };
                format!("[{}/{}] {}{hosts}\n", index + 1, plan.steps.len(), step.title)
            }
            Event::Ends(time) if time.as_secs() >= 10 => format!("      took {} s\n", time.as_secs()),
            Event::Ends(_) => return,
            Event::Passes(failure) => {
                format!("      left out: {}\n", printable(&mask_prose(&failure.message)))
            }
        });
    }

    /// Notes ahead of all work were conditions, which the user has agreed to.
    fn left_to_the_user(&self, found: &Found) -> String {
        let is_left =
            |step: &&Step| !step.has_work() || (step.on == Site::LoadBalancer && found.balancers.is_empty());
        let lines: String = self
            .steps
            .iter()
            .skip_while(|step| !step.has_work())
            .filter(is_left)
            .map(|step| format!("- {}. {}\n", step.title, step.note))
            .collect();
        if lines.is_empty() { lines } else { format!("\nLeft to you:\n{lines}") }
    }

    fn conclude(
        &self,
        found: &Found,
        problems: &[String],
        failures: &[Failure],
        has_run: bool,
    ) -> anyhow::Result<Verdict> {
        for (host, reason) in &found.unreachable {
            writeln!(
                stderr(),
                "warning: {host} is unreachable, and is left as it is: {}",
                printable(reason)
            )?;
        }
        if self.is_json {
            let failed = |one: &Failure| {
                let is_undone = matches!(one.undone, Some(Ok(())));
                json!({ "title": one.title, "host": one.host, "message": mask_prose(&one.message), "undone": is_undone })
            };
            let report = json!({
                "version": 1,
                "applied": has_run && failures.is_empty(),
                "steps": plan::printed(&self.steps),
                "problems": problems,
                "unreachable": found.unreachable,
                "failures": failures.iter().map(failed).collect::<Vec<_>>(),
            });
            writeln!(stdout(), "{report:#}")?;
        }
        let is_fine = found.unreachable.is_empty() && problems.is_empty() && failures.is_empty();
        Ok(if is_fine { Verdict::Fine } else { Verdict::Faulty })
    }
}

fn agrees() -> anyhow::Result<bool> {
    write!(stderr(), "Do this? [y/N] ")?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        writeln!(stderr())?;
        return refuse("nobody answered, so nothing was changed", "pass --yes to go on without the question");
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
