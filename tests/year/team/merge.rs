//! The recipe of docs/guide/git.md for two branches that each changed the spec.

use clustergen::cluster::lock::Lock;

use super::MAX_PODS;
use crate::sealed::{Person, recipients};
use crate::support::{Site, Tree, assert_same, host};

impl Site {
    /// Commits what `work` does on a new branch, and goes back to `main`.
    fn on_other(&self, work: impl FnOnce()) {
        self.git("switch -c other");
        work();
        self.git("switch main");
    }

    fn change(&self, lines: &str, command: &str) {
        self.append(lines);
        self.commit_after(command);
    }

    /// Runs git, and settles the spec by keeping the lines of both sides.
    fn stop_at(&self, git: &str) {
        self.try_git(git);
        let spec = self.read("spec.toml");
        let lines = spec.lines().filter(|line| !line.starts_with(['<', '=', '>']));
        self.write("spec.toml", lines.flat_map(|line| [line, "\n"]).collect::<String>());
    }

    fn lock_at(&self, revision: &str) -> Lock {
        Lock::parse(&self.git(&format!("show {revision}:prod.lock"))).unwrap()
    }

    #[track_caller]
    fn assert_certificates_of(&self, revision: &str, folder: &str) {
        let changed = self.git(&format!("diff --name-only {revision} -- rendered/prod/{folder}/*.crt"));
        assert!(changed.is_empty() && self.path(&format!("rendered/prod/{folder}")).exists(), "{changed}");
    }

    /// What is committed is what `render` would write, and is newer than these revisions.
    #[track_caller]
    fn assert_merged(&self, render: &str, sides: [&str; 2]) {
        let (public, number): (Tree, _) = (self.public(), self.lock_at("HEAD").revision.number);
        assert!(sides.iter().all(|side| self.lock_at(side).revision.number < number));
        assert!(sides.iter().all(|side| self.lock_at("HEAD").revision.follows(&self.lock_at(side).revision)));
        assert!(self.plan(render).steps().is_empty());
        assert_same(&public, &self.public());
        assert!(!public.values().any(|bytes| String::from_utf8_lossy(bytes).contains("<<<<<<<")));
        assert_eq!(self.git("status --porcelain"), "");
        self.ok("render --check");
        self.ok("lint");
    }
}

#[test]
fn what_either_branch_issued_is_kept_in_a_plain_or_an_encrypted_store() {
    let alice = Person::new();
    for sealing in [String::new(), recipients(&[&alice])] {
        let (site, render) = (Site::committed(&["cp1", "w1"], &sealing), alice.runs("render"));
        site.on_other(|| {
            site.change(&format!("{MAX_PODS}\n{}", host("w3")), &alice.runs("certs renew --host w1"))
        });
        site.change(&host("w2"), &render);
        // A teammate has nothing but the commits.
        let site = if sealing.is_empty() { site } else { site.git_clone() };
        site.try_git("branch other origin/other");

        site.stop_at("merge --no-commit other");
        site.refuses(&render, "render --merge");
        site.refuses("render --merge --no-keys", "needs the key store");
        let plan = site.plan(&alice.runs("render --merge"));
        assert!(plan.find("w3").is_some() && !plan.notes().contains("set aside"), "{}", plan.0);
        site.commit();
        site.assert_merged(&render, ["HEAD^1", "HEAD^2"]);
        for (revision, host) in [("HEAD^1", "w2"), ("other", "w3"), ("other", "w1"), ("other", "cp1")] {
            site.assert_certificates_of(revision, &format!("hosts/{host}"));
        }
        assert_eq!(site.git_clone().plan("diff --from HEAD^1").steps(), plan.steps());
    }
}

#[test]
fn a_rebase_takes_each_stage_of_a_rotation_from_the_side_that_made_it() {
    let site = Site::committed(&["cp1"], "");
    site.on_other(|| (0..2).for_each(|_| site.commit_after("certs rotate ca")));
    site.change(&host("w1"), "render");
    site.git("switch -c rebased other");
    site.stop_at("rebase main");
    for _ in 0..2 {
        site.ok("render --merge");
        site.git("add -A");
        site.try_git("rebase --continue");
    }
    assert_eq!(site.git("branch --show-current"), "rebased\n");
    site.assert_merged("render", ["main", "other"]);
    assert_eq!(site.lock_at("HEAD").keys, site.lock_at("other").keys);
    site.assert_certificates_of("other", "hosts/cp1");

    site.git("switch main");
    site.stop_at("merge --no-commit other");
    assert!(site.plan("render --merge").notes().contains("skips a stage"));
}

#[test]
fn etcd_is_taken_from_the_side_that_changed_it() {
    let site = Site::committed(&["cp1", "e2", "e3", "w1"], "");
    site.on_other(|| {
        site.edit("3.5.16", "3.5.21");
        site.change(&host("e4"), "render --running");
    });
    site.edit(&host("w1"), "");
    site.change(&host("w2"), "render");
    site.stop_at("merge --no-commit other");
    site.write("spec.toml", site.read("spec.toml").replace(&host("w1"), ""));
    assert!(site.plan("render --merge").find("member add").is_some());
    site.commit();
    site.assert_merged("render", ["HEAD^1", "HEAD^2"]);
    assert_eq!(site.lock_at("HEAD").cluster.etcd, site.lock_at("other").cluster.etcd);
    assert!(!site.path("rendered/prod/hosts/w1").exists());
}

#[test]
fn two_rotations_are_refused_until_one_is_taken_back() {
    let site = Site::committed(&["cp1"], "");
    site.on_other(|| site.commit_after("certs rotate encryption"));
    site.commit_after("certs rotate etcd-ca");
    site.stop_at("merge --no-commit other");
    site.refuses("render --merge", "both branches have rotated: this one etcd-ca, and the other encryption");

    site.git("merge --abort");
    site.commit_after("certs rotate etcd-ca --to not-started");
    site.stop_at("merge --no-commit other");
    site.commit_after("render --merge");
    site.assert_merged("render", ["HEAD^1", "HEAD^2"]);
    assert_eq!(site.lock_at("HEAD").keys, site.lock_at("other").keys);
}

#[test]
fn no_keys_are_needed_unless_both_sides_used_them() {
    for (old, new) in
        [("schema = 1", "schema = 1\napiserver.args.v = 4"), ("test:6443", "test:443"), ("w1", "w2")]
    {
        let holder = Site::committed(&["cp1", "w1"], "");
        let mate = holder.git_clone();
        holder.edit(old, new);
        holder.commit_after("render");
        mate.change(MAX_PODS, "render --no-keys");
        mate.git("fetch");
        mate.stop_at("merge --no-commit origin/main");
        mate.write("spec.toml", holder.read("spec.toml") + MAX_PODS);
        mate.commit_after("render --merge");

        holder.git(&format!("pull --ff-only {} main", mate.path("").display()));
        holder.assert_merged("render", ["HEAD^1", "HEAD^2"]);
    }
}

#[test]
fn a_plain_store_that_only_a_teammate_has_is_asked_for() {
    let ours = Site::committed(&["cp1"], "");
    let theirs = ours.git_clone();
    theirs.write("prod.secrets/store.toml", ours.read("prod.secrets/store.toml"));
    ours.change(&host("w1"), "render");
    theirs.change(&host("w2"), "render");
    ours.git(&format!("fetch {} main:other", theirs.path("").display()));
    ours.stop_at("merge --no-commit other");
    ours.refuses("render --merge", ".git/clustergen/prod/theirs.toml");
    ours.ok("render --merge --accept-store");
    ours.assert_certificates_of("HEAD", "hosts/w1");

    ours.write(".git/clustergen/prod/theirs.toml", theirs.read("prod.secrets/store.toml"));
    ours.commit_after("render --merge");
    ours.assert_merged("render", ["HEAD^1", "HEAD^2"]);
    ours.assert_certificates_of("other", "hosts/w2");
}

#[test]
fn outside_a_merge_it_renders_and_after_a_squash_it_says_what_to_do() {
    let site = Site::committed(&["cp1"], "");
    assert!(site.ok("render --merge").contains("is up to date"));
    site.on_other(|| site.change(MAX_PODS, "render"));
    site.change(&host("w1"), "render");
    site.stop_at("merge --squash other");
    site.refuses("render --merge", "git is in no merge, rebase or cherry-pick");

    site.git("reset --hard");
    site.stop_at("cherry-pick other");
    site.commit_after("render --merge");
    site.assert_merged("render", ["HEAD^", "other"]);
}
