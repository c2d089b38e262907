//! The connections to all hosts, one for each.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::ensure;

use super::session::{Lost, Reply, Session};
use super::{Folder, lease};
use crate::cluster::live::is_keeper;
use crate::cluster::spec::Cluster;

const AT_ONCE: usize = 32;
/// With more hosts, a worker's connection is closed between its turns, since each takes three open files.
const MOST_KEPT_OPEN: usize = 200;
/// sshd turns some away when many log in at once, as through a jump host.
const CROWDED: [&str; 2] = ["exchange_identification", "Connection closed by"];

pub struct Fleet {
    pub(super) links: BTreeMap<String, Arc<Link>>,
    user: Option<String>,
    /// Where the spec has the hosts' programs come from here.
    pub folder: Option<std::io::Result<Folder>>,
    /// Who is changing the hosts. None while they are only read.
    pub(super) holder: Option<String>,
    /// A lease is gone, so somebody else may be at work.
    pub(super) broken: Arc<OnceLock<Lost>>,
}

pub(super) struct Link {
    name: String,
    /// For a name that ssh does not know.
    address: Option<IpAddr>,
    pub is_keeper: bool,
    /// Its session holds a lease, and no other may take its place.
    pub is_leased: AtomicBool,
    pub session: Mutex<Option<Session>>,
}

impl Link {
    pub fn lock(&self) -> MutexGuard<'_, Option<Session>> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn connect(&self, user: Option<&str>) -> Result<Session, Lost> {
        let (mut destination, mut pauses) = (self.name.clone(), [1, 3].into_iter());
        loop {
            let Lost(reason) = match Session::open(&destination, user) {
                Ok(session) => return Ok(session),
                Err(lost) => lost,
            };
            let address =
                self.address.map(|address| address.to_string()).filter(|address| *address != destination);
            match (address, CROWDED.iter().any(|words| reason.contains(words))) {
                (Some(address), _) if reason.contains("Could not resolve") => destination = address,
                (_, true) => thread::sleep(Duration::from_secs(pauses.next().ok_or(Lost(reason))?)),
                _ => return Err(Lost(reason)),
            }
        }
    }
}

impl Fleet {
    /// Connects to none yet.
    pub fn of(cluster: &Cluster) -> Self {
        let (user, broken) = (cluster.ssh.user.clone(), Arc::default());
        let mut fleet = Self { links: BTreeMap::new(), user, folder: None, holder: None, broken };
        cluster.hosts.iter().for_each(|host| fleet.add(&host.name, Some(host.address), is_keeper(host)));
        cluster.ssh.balancers.iter().for_each(|name| fleet.add(name, None, false));
        fleet
    }

    pub(super) fn add(&mut self, name: &str, address: Option<IpAddr>, is_keeper: bool) {
        let link =
            || Link { name: name.into(), address, is_keeper, is_leased: false.into(), session: None.into() };
        self.links.entry(name.into()).or_insert_with(|| link().into());
    }

    /// For one machine under two names.
    pub(super) fn alias(&mut self, name: &str, of: &str) {
        self.links.extend(self.links.get(of).cloned().map(|link| (name.to_owned(), link)));
    }

    pub(super) fn keepers(&self) -> impl Iterator<Item = (&str, &Arc<Link>)> {
        self.links
            .iter()
            .filter(|(name, link)| link.is_keeper && link.name == **name)
            .map(|(name, link)| (&**name, link))
    }

    pub(super) fn with_session<T>(
        &self,
        host: &str,
        work: impl FnOnce(&mut Session) -> Result<T, Lost>,
    ) -> Result<T, Lost> {
        let link = self.links.get(host).ok_or_else(|| Lost(format!("{host} is no known host")))?;
        let mut slot = link.lock();
        if let Some(lost) = self.broken.get() {
            return Err(lost.clone());
        }
        let mut session = slot.take().map_or_else(|| link.connect(self.user.as_deref()), Ok)?;
        let result = work(&mut session);
        match &result {
            Ok(_) => *slot = Some(session),
            Err(lost) if link.is_leased.load(Ordering::Relaxed) => {
                return Err(lease::give_up(&self.broken, host, lost));
            }
            Err(_) => {}
        }
        result
    }

    /// While hosts are being changed, a script first waits for any that an interrupted run has left running.
    pub(super) fn run_within(
        &self,
        host: &str,
        script: &str,
        patience: Option<Duration>,
    ) -> Result<Reply, Lost> {
        self.with_session(host, |session| match self.holder {
            Some(_) => session.run(&lease::guarded(script), patience),
            None => session.run(script, patience),
        })
    }

    pub(super) fn run(&self, host: &str, script: &str) -> Result<Reply, Lost> {
        self.run_within(host, script, None)
    }

    /// What a script prints. It must succeed.
    pub(super) fn must(&self, host: &str, script: &str) -> anyhow::Result<String> {
        let Reply { status, text } = self.run(host, script)?;
        ensure!(
            status == 0,
            "{}",
            if text.is_empty() { format!("it ended with status {status}") } else { text }
        );
        Ok(text)
    }

    /// The host's turn is over.
    pub(super) fn release(&self, host: &str) {
        if let Some(link) =
            self.links.get(host).filter(|link| !link.is_keeper && self.links.len() > MOST_KEPT_OPEN)
        {
            link.lock().take();
        }
    }
}

/// The results, in the order of the items.
pub fn at_once<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
    let worker = || {
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && let Some(item) = items.get(index)
        {
            let result = work(item);
            results.lock().unwrap_or_else(PoisonError::into_inner).insert(index, result);
        }
    };
    thread::scope(|scope| {
        for _ in 1..items.len().min(AT_ONCE) {
            // With fewer threads it only takes longer.
            let _ = thread::Builder::new().spawn_scoped(scope, worker);
        }
        worker();
    });
    results.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().collect()
}
