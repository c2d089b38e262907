//! Keeps a second `apply` out. The lease is a shell on each control plane and etcd member, so it ends with its run.
//!
//! A shell whose connection is cut in silence lives on for hours. Its lease is therefore renewed all the time, and
//! whoever finds it stale ends that shell.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::Duration;

use super::fleet::{Fleet, Link, at_once};
use super::session::{Lost, PATIENCE};
use crate::base::quote::shell_word;
use crate::base::refuse;

const FOLDER: &str = "/run/clustergen";
const RENEWAL: Duration = Duration::from_secs(2);
/// Less than it takes ssh to give up a connection, so that the next try finds the lease free.
const STALE_SECONDS: u32 = 12;

/// Runs one script at a time on a host, and renews the lease after it.
pub(super) fn guarded(script: &str) -> String {
    format!(
        "[ -d {FOLDER} ] || mkdir -p -m 700 {FOLDER}; exec 8>>{FOLDER}/work; flock 8 || exit\n(\n{script}\n) 8>&-; ended=$?\n\
         [ ! -e {FOLDER}/lease ] || : >{FOLDER}/seen.$$; exit $ended"
    )
}

/// Prints the holder, if it is another. A process number alone could be a later process's.
fn claim(who: &str) -> String {
    format!(
        r#"began() {{ cut -d' ' -f22 /proc/$1/stat 2>/dev/null; }}
if [ -s {FOLDER}/lease ] && read -r pid since who <{FOLDER}/lease && [ "$(began $pid)" = "$since" ]; then
  [ $(($(date +%s) - $(stat -c %Y {FOLDER}/seen.$pid))) -ge {STALE_SECONDS} ] || {{ printf %s "$who"; exit; }}
  kill $pid
fi
rm -f {FOLDER}/seen.*
printf '%s %s %s\n' $$ "$(began $$)" {} >{FOLDER}/lease"#,
        shell_word(who)
    )
}

pub(super) fn give_up(broken: &OnceLock<Lost>, host: &str, Lost(reason): &Lost) -> Lost {
    broken.get_or_init(|| Lost(format!("lost the connection to {host}: {reason}"))).clone()
}

impl Fleet {
    /// Takes the lease on each keeper that answers, in an order that all runs share.
    pub fn lease(&mut self, who: &str, waiting: impl Fn(&str)) -> anyhow::Result<()> {
        let keepers: Vec<_> = self.keepers().map(|(name, link)| (name.to_owned(), link.clone())).collect();
        let is_busy = format!("[ -e {FOLDER}/work ] && ! flock -w 2 {FOLDER}/work true");
        let answers = at_once(&keepers, |(host, _)| self.run_within(host, &is_busy, Some(PATIENCE)));
        self.holder = Some(who.to_owned());
        for ((host, link), answer) in keepers.iter().zip(answers) {
            // The survey tries again, and reports it.
            let Ok(is_busy) = answer else { continue };
            if is_busy.status == 0 {
                waiting(host);
            }
            let mut holder = self.must(host, &claim(who))?;
            // A run that was killed a moment ago has yet to let go.
            for _ in 0..2 {
                if !holder.is_empty() {
                    thread::sleep(Duration::from_millis(500));
                    holder = self.must(host, &claim(who))?;
                }
            }
            if !holder.is_empty() {
                return refuse(
                    format!("{holder} is applying to this cluster already"),
                    format!(
                        "wait until that has ended. If it has lost its connection, try again in {STALE_SECONDS} seconds"
                    ),
                );
            }
            link.is_leased.store(true, Ordering::Relaxed);
            let (host, link, broken) = (host.clone(), Arc::downgrade(link), self.broken.clone());
            thread::Builder::new().spawn(move || renew(&host, &link, &broken))?;
        }
        Ok(())
    }

    /// A keeper that answered only after the lease was taken has none.
    pub(super) fn lacks_lease(&self, host: &str) -> bool {
        self.holder.is_some()
            && self
                .links
                .get(host)
                .is_some_and(|link| link.is_keeper && !link.is_leased.load(Ordering::Relaxed))
    }
}

fn renew(host: &str, link: &Weak<Link>, broken: &OnceLock<Lost>) {
    while broken.get().is_none() {
        thread::sleep(RENEWAL);
        let Some(link) = link.upgrade() else { return };
        if let Some(Err(lost)) =
            link.lock().as_mut().map(|session| session.run(&format!(": >{FOLDER}/seen.$$"), None))
        {
            give_up(broken, host, &lost);
        }
    }
}
