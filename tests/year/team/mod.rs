//! Several people with one repository, most of them without the key store.

mod from;
mod markdown;
mod merge;
mod no_keys;
mod specs;

use std::process::{Command, Output};

use crate::support::{Site, Tree, spec};

const MAX_PODS: &str = "kubelet.config.maxPods = 50";
const KUBEADM: &str = "cluster.install = \"kubeadm\"";

impl Site {
    /// Rendered and committed on the branch `main`.
    fn committed(hosts: &[&str], more: &str) -> Self {
        let site = Self::new(&format!("{}{more}\n", spec(hosts)));
        site.git("init -b main");
        site.commit_after("render");
        site
    }

    fn try_git(&self, arguments: &str) -> Output {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_EDITOR", "true");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.test"]);
        git.args(arguments.split(' ')).current_dir(self.path("")).output().unwrap()
    }

    #[track_caller]
    fn git(&self, arguments: &str) -> String {
        let output = self.try_git(arguments);
        assert!(output.status.success(), "git {arguments}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn commit(&self) {
        self.git("add -A");
        self.git("commit --allow-empty -m change");
    }

    #[track_caller]
    fn commit_after(&self, command: &str) {
        self.ok(command);
        self.commit();
    }

    fn git_clone(&self) -> Self {
        let clone = Self::new("");
        std::fs::remove_file(clone.path("spec.toml")).unwrap();
        clone.git(&format!("clone {} .", self.path("").display()));
        clone
    }

    /// What git would commit.
    fn public(&self) -> Tree {
        let listing = self.git("ls-files -z --cached --others --exclude-standard");
        let read = |path: &str| Some((path.to_owned(), std::fs::read(self.path(path)).ok()?));
        listing.split('\0').filter_map(read).collect()
    }
}
