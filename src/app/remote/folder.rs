//! The spec's folder of programs and images: listed, checked, and sent to the hosts.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::Fleet;
use super::fleet::at_once;
use crate::base::Task;
use crate::base::digest::{sha256, sha256_of};
use crate::cluster::live::{Found, Survey};
use crate::cluster::plan::Step;
use crate::cluster::plan::action::{Action, SupplyAction};
use crate::cluster::render::services::Binary;
use crate::cluster::supply::{ARCHITECTURES, IMAGES, INDEX, STORE, Stock};

/// An archive of images has their digests this close to one of its ends.
const ENDS: u64 = 1 << 16;
const MAX_INDEX_BYTES: u64 = 4 << 20;

pub struct Folder {
    root: PathBuf,
    /// By path: the checksums that it states.
    sums: BTreeMap<String, String>,
    pub stock: Stock,
}

impl Folder {
    pub fn open(root: PathBuf) -> io::Result<Self> {
        let mut folder = Self { root, sums: BTreeMap::new(), stock: Stock::default() };
        let mut paths = Vec::new();
        folder.list("", &mut paths)?;
        for path in &paths {
            let (parent, name) = path
                .rsplit_once('/')
                .map_or((String::new(), &**path), |(parent, name)| (format!("{parent}/"), name));
            if name == INDEX {
                let listed = Stock::from_index(&folder.text(path)?).0.into_iter();
                folder.sums.extend(listed.map(|(file, sum)| (format!("{parent}{file}"), sum)));
            } else if let Some(file) = path.strip_suffix(".sha256") {
                let sum =
                    folder.text(path)?.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
                folder.sums.insert(file.to_owned(), sum);
            }
        }
        for path in paths {
            let digest = if path.ends_with(".tar") { folder.sample(&path)? } else { String::new() };
            folder.stock.0.insert(path, digest);
        }
        Ok(folder)
    }

    /// As deep as `VERSION/ARCHITECTURE/PROGRAM`, through links.
    fn list(&self, prefix: &str, paths: &mut Vec<String>) -> io::Result<()> {
        for entry in fs::read_dir(self.root.join(prefix))? {
            let entry = entry?;
            let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let may_hold_any = path.starts_with(IMAGES) || path.starts_with(|c: char| c.is_ascii_digit());
            if entry.path().is_file() {
                paths.push(path);
            } else if entry.path().is_dir() && may_hold_any && path.matches('/').count() < 2 {
                self.list(&format!("{path}/"), paths)?;
            }
        }
        Ok(())
    }

    fn text(&self, path: &str) -> io::Result<String> {
        let text = io::read_to_string(File::open(self.root.join(path))?.take(MAX_INDEX_BYTES));
        let text = text.map_err(|error| io::Error::other(format!("{path}: {error}")))?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    }

    /// Of an archive's length and ends, so that a run with nothing to do reads no gigabytes.
    fn sample(&self, path: &str) -> io::Result<String> {
        let mut file = File::open(self.root.join(path))?;
        let length = file.metadata()?.len();
        let mut bytes = length.to_le_bytes().to_vec();
        for start in [0, length.saturating_sub(ENDS)] {
            file.seek(SeekFrom::Start(start))?;
            (&file).take(ENDS).read_to_end(&mut bytes)?;
        }
        Ok(sha256(&bytes))
    }

    /// What a host is to be sent: each path here, and in its store.
    fn due(&self, survey: &Survey, binaries: &[Binary], with_images: bool) -> Vec<(String, String)> {
        let (has, arch) = (&survey.supplies, survey.machine.architecture());
        let programs =
            binaries.iter().filter_map(|binary| Some((self.stock.path_of(binary, arch)?, binary.path())));
        let images = self.stock.images(arch).filter(|(_, digest)| with_images && !has.has_imported(digest));
        let images = images.map(|(path, digest)| (path.to_owned(), format!("{IMAGES}/{digest}.tar")));
        programs.chain(images).filter(|(_, there)| !has.has(there)).collect()
    }

    /// A line for each file that the steps would send, and that is damaged or for another processor.
    pub fn problems(&self, steps: &[Step], found: &Found) -> BTreeSet<String> {
        let mut due = BTreeSet::new();
        for (step, action) in steps.iter().flat_map(|step| step.run.iter().map(move |action| (step, action)))
        {
            let Action::Supply(SupplyAction::Fetch { binaries, with_images, .. }) = action else { continue };
            for survey in step.hosts.iter().filter_map(|host| found.surveys.get(host)) {
                let files = self.due(survey, binaries, *with_images).into_iter();
                due.extend(files.map(|(path, _)| (path, survey.machine.architecture())));
            }
        }
        let (task, due) = (Task::counted("Checking the programs", due.len()), Vec::from_iter(due));
        let faults = at_once(&due, |(path, arch)| {
            let fault =
                self.fault(path, arch).unwrap_or_else(|error| Some(format!("cannot be read ({error})")));
            task.advance();
            Some(format!(
                "this machine: {} {}; `clustergen downloads` says where to get it",
                self.root.join(path).display(),
                fault?
            ))
        });
        let is_idle =
            self.stock.0.contains_key(INDEX) && !self.sums.keys().any(|path| self.stock.0.contains_key(path));
        let idle = (is_idle && !due.is_empty()).then(|| {
            format!(
                "this machine: {} lists none of the folder's files; make it again",
                self.root.join(INDEX).display()
            )
        });
        faults.into_iter().flatten().chain(idle).collect()
    }

    fn fault(&self, path: &str, arch: &str) -> io::Result<Option<String>> {
        let (mut file, mut header) = (File::open(self.root.join(path))?, Vec::new());
        (&file).take(20).read_to_end(&mut header)?;
        file.rewind()?;
        if let Some(sum) = self.sums.get(path)
            && *sum != sha256_of(&file)?
        {
            return Ok(Some("does not match its checksum".into()));
        }
        let is_for_it =
            ARCHITECTURES.iter().any(|(name, _, code)| *name == arch && header.get(18) == Some(code));
        Ok(match &header[..] {
            [] => Some("is empty".into()),
            _ if path.ends_with(".tar") => is_cut_short(&file)?.then(|| "is cut short".into()),
            [b'#', b'!', ..] => None,
            [0x7f, b'E', b'L', b'F', ..] => (!is_for_it).then(|| format!("is not built for {arch}")),
            _ => Some("is no program for Linux".into()),
        })
    }

    pub(super) fn send(
        &self,
        fleet: &Fleet,
        host: &str,
        survey: &Survey,
        binaries: &[Binary],
        with_images: bool,
    ) -> anyhow::Result<()> {
        for (here, there) in self.due(survey, binaries, with_images) {
            let file = File::open(self.root.join(&here)).with_context(|| format!("cannot read {here}"))?;
            let (length, draft, there) =
                (file.metadata()?.len(), format!("{STORE}/.sent.$$"), format!("{STORE}/{there}"));
            // A connection that is cut ends the input early.
            let receive = format!(
                "mkdir -p $(dirname {there}) && rm -f {STORE}/.sent.* && cat >{draft} && \
                 [ $(wc -c <{draft}) = {length} ] && sync {draft} && mv {draft} {there}"
            );
            let mut bytes = BufReader::with_capacity(1 << 20, file);
            let reply = fleet.with_session(host, |session| session.feed(&receive, length, &mut bytes))?;
            ensure!(reply.status == 0, "cannot send {here}: {}", reply.text);
        }
        Ok(())
    }
}

/// What is no plain tar archive is containerd's to judge.
fn is_cut_short(mut file: &File) -> io::Result<bool> {
    file.rewind()?;
    let (length, mut archive) = (file.metadata()?.len(), tar::Archive::new(file));
    let entries = archive.entries_with_seek()?.map_while(Result::ok);
    Ok(entries.last().is_some_and(|last| last.raw_file_position().saturating_add(last.size()) > length))
}
