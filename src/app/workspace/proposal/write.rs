//! Puts a render on disk, in an order that loses no key and shows none to git.

use std::collections::BTreeSet;

use super::Proposal;
use crate::app::workspace::keyless::who_has_the_keys;
use crate::app::workspace::output::Work;
use crate::app::workspace::privacy::TrackedOutput;
use crate::app::workspace::stored::History;
use crate::app::workspace::{LockAndStore, git};
use crate::base::{prose, refuse};

impl Proposal<'_> {
    /// Returns how many files it wrote and removed. The keys are saved before any file that uses them.
    pub fn write(&mut self, force: bool) -> anyhow::Result<(usize, usize)> {
        // Even a run that is refused leaves the secrets better hidden than it found them.
        let is_keyless = self.stored.lacks_store();
        let history =
            if is_keyless { History::of(self.project) } else { History::for_writing(self.project)? };
        let tracked = TrackedOutput::find(&self.project.out, &self.rendered)?;
        tracked.iter().try_for_each(TrackedOutput::hide_both)?;

        let work = self.folder.survey(&self.rendered.files, (!is_keyless).then_some(&self.store.salt))?;
        if !force {
            self.folder.refuse_edited(&work)?;
        }
        if !force && !is_keyless {
            self.refuse_outdated_sources(&work)?;
        }
        self.folder.begin(self.unfinished_text.as_deref())?;
        let mut notes = if is_keyless {
            LockAndStore::save_lock(self.project, &self.lock)?;
            self.keyless_notes()
        } else {
            self.stored.save(self.project, &history, &self.lock, &self.store_text)?
        };
        notes.extend(self.keep_private_files(&work, &history)?);
        notes.extend(tracked.as_ref().map(TrackedOutput::untrack_private).transpose()?.flatten());
        self.folder.apply(&work, &self.manifest, &self.manifest_text)?;
        // Without keys, the private files of the last render stay.
        if !is_keyless || !self.folder.has_private_files() {
            tracked.iter().try_for_each(TrackedOutput::hide_only_these)?;
        }
        if !is_keyless
            && !history.is_out_of_gits_reach()
            && work.counts() != (0, 0)
            && git::is_in_worktree(self.project.folder())
        {
            notes.push("Git cannot be run or written to here, so only the ignore files hide the secrets, and the key store has no spare copy.".into());
        }
        self.report.notes.extend(notes);
        Ok(work.counts())
    }

    fn keyless_notes(&self) -> Vec<String> {
        let (who, render) = (who_has_the_keys(self.project, &self.lock), self.project.render_command());
        let rollout = format!("No private file was written. To roll this out, {who} runs `{render}` first.");
        let sources = self.project.private_sources.iter().filter(|source| !source.is_missing);
        let sources = Vec::from_iter(sources.map(|source| &source.path));
        let unread =
            format!("A change inside {} takes effect only in a render with keys.", prose::list(&sources));
        let notes =
            [(!self.report.steps.is_empty()).then_some(rollout), (!sources.is_empty()).then_some(unread)];
        notes.into_iter().flatten().collect()
    }

    /// Git does not bring a teammate's change to a private source, and rendering the old one would revert it.
    fn refuse_outdated_sources(&self, work: &Work<'_>) -> anyhow::Result<()> {
        let given: Vec<&str> = self.project.private_files().map(|(path, _)| path).collect();
        if given.is_empty() || self.finishes_another_run {
            return Ok(());
        }
        let outdated: BTreeSet<&str> =
            self.folder.stale_and_kept(work).filter(|path| given.contains(path)).collect();
        if outdated.is_empty() {
            return Ok(());
        }
        refuse(
            format!(
                "the commit that is checked out was rendered from another source for {} than the one here",
                prose::list(outdated)
            ),
            "git does not carry private files, so get the source from whoever rendered it; or pass --force to roll yours out",
        )
    }

    /// In a repository, keeps a copy of the store and hides the project's secrets, as a render does.
    pub fn protect_store(&self) -> anyhow::Result<()> {
        self.stored.keep(&History::for_writing(self.project)?)
    }

    /// Copies the private files that `work` or git could destroy. Returns what to tell the user.
    fn keep_private_files(&self, work: &Work<'_>, history: &History) -> anyhow::Result<Option<String>> {
        for (path, text) in self.project.private_files().filter(|_| history.is_out_of_gits_reach()) {
            history.add_file(path, text.as_bytes())?;
        }
        let is_stored = |secret: &str| {
            self.store
                .shared_secrets()
                .chain(self.earlier_secrets.iter().map(String::as_str))
                .any(|held| held == secret)
        };
        let mut copies = Vec::new();
        for (path, bytes) in self.folder.endangered(work, &self.rendered, is_stored) {
            copies
                .extend(history.add_file(path, &bytes)?.map(|copy| format!("{path} as {}", copy.display())));
        }
        Ok((!copies.is_empty()).then(|| {
            format!("Secrets that the key store does not hold are set aside: {}.", prose::list(copies))
        }))
    }

    /// Call it once the user has the report. Until then, the next run repeats this one's steps.
    pub fn finish(&self) -> anyhow::Result<()> {
        self.folder.forget_report()
    }
}
