//! The hooks under the real `pre-commit`, the key check on a real git index, and SARIF against its schema.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

#[path = "../inspect/folder.rs"]
mod folder;

use folder::{Folder, Run};

const ETCD: &str = "hosts/e1/etc/systemd/system/etcd.service";
/// The crate whose package holds a copy of the SARIF 2.1.0 schema.
const SCHEMA_CRATE: (&str, &str) = ("serde-sarif", "0.8.0");

fn etcd_unit(name: &str) -> String {
    format!(
        "[Service]\nExecStart=/usr/bin/etcd --name={name} --initial-cluster=e1=http://127.0.0.1:2380 \
         --initial-advertise-peer-urls=http://127.0.0.1:2380\n"
    )
}

fn key() -> String {
    rcgen::KeyPair::generate().unwrap().serialize_pem()
}

struct Repository {
    folder: Folder,
    home: Folder,
}

impl Repository {
    fn new(files: &[(&str, &str)]) -> Self {
        let home = Folder::new(&[(".gitconfig", "[user]\nname = Test\nemail = test@example.test\n")]);
        let repository = Self { folder: Folder::new(files), home };
        repository.succeed("git", "init");
        repository
    }

    /// With `hook` installed from a repository that holds this project's hook file.
    fn with_hook(hook: &str, files: &[(&str, &str)]) -> (Self, Self) {
        let hooks = Self::new(&[(".pre-commit-hooks.yaml", include_str!("../../.pre-commit-hooks.yaml"))]);
        assert_eq!(hooks.commit().code, 0);
        let (path, revision) = (hooks.folder.path(""), hooks.succeed("git", "rev-parse HEAD"));
        let config =
            serde_json::json!({"repos": [{"repo": path, "rev": revision.trim(), "hooks": [{"id": hook}]}]});
        let repository = Self::new(files);
        repository.folder.write(".pre-commit-config.yaml", config.to_string());
        repository.succeed("pre-commit", "install");
        (repository, hooks)
    }

    fn run(&self, program: &str, arguments: &str) -> Run {
        let built = Path::new(env!("CARGO_BIN_EXE_clustergen")).parent().unwrap();
        let path = format!("{}:{}", built.display(), env::var("PATH").unwrap());
        Run::of(self.folder.command(program, arguments).env("HOME", self.home.path("")).env("PATH", path))
    }

    fn succeed(&self, program: &str, arguments: &str) -> String {
        let run = self.run(program, arguments);
        assert_eq!(run.code, 0, "{program} {arguments}: {}{}", run.out, run.err);
        run.out
    }

    fn commit(&self) -> Run {
        self.succeed("git", "add --all");
        self.run("git", "commit --allow-empty --message change")
    }

    #[track_caller]
    fn assert_commits(&self) {
        let run = self.commit();
        assert!(run.code == 0 && run.err.contains("Passed"), "{}", run.err);
    }

    #[track_caller]
    fn assert_blocked_by(&self, words: &str) {
        let run = self.commit();
        assert!(run.code != 0 && run.err.contains(words), "{}", run.err);
    }
}

#[test]
fn the_lint_hook_blocks_a_fault_even_in_an_unchanged_file() {
    let (repository, _hooks) = Repository::with_hook("clustergen-lint-system", &[(ETCD, &etcd_unit("e1"))]);
    repository.assert_commits();
    repository.folder.write(ETCD, etcd_unit("other"));
    repository.assert_blocked_by(ETCD);

    repository.succeed("git", "commit --no-verify --message forced");
    repository.folder.write("notes.txt", "unrelated");
    repository.assert_blocked_by(ETCD);
    repository.folder.write(ETCD, etcd_unit("e1"));
    repository.assert_commits();

    repository.folder.write("prod.secrets/store.toml", format!("key = '''\n{}'''", key()));
    repository.assert_blocked_by("private-key-in-git");
}

#[test]
fn both_hooks_work_in_a_clone_without_secrets() {
    let spec = "schema = 1\n[cluster]\nname = 'prod'\nkubernetes = '1.34.3'\n\
        [hosts.cp1]\naddresses = ['192.0.2.11']\nroles = ['control-plane', 'etcd']\n";
    for hook in ["clustergen-render-check-system", "clustergen-lint-system"] {
        let (repository, _hooks) = Repository::with_hook(hook, &[("spec.toml", spec)]);
        repository.succeed("clustergen", "render");
        repository.assert_commits();
        repository.succeed("git", "clean -ffdx");
        let keys =
            repository.folder.command("grep", "-rl --exclude-dir=.git PRIVATE.KEY .").output().unwrap();
        assert_eq!(keys.status.code(), Some(1), "{keys:?}");
        repository.assert_commits();
        repository.folder.write("spec.toml", format!("{spec}[apiserver]\nargs = {{ v = 4 }}\n"));
        repository.assert_blocked_by("kube-apiserver.service");
    }
}

#[test]
fn the_key_check_judges_what_is_staged() {
    let repository =
        Repository::new(&[("a b/ca.key", &key()), ("ignored.key", &key()), (".gitignore", "ignored*")]);
    let folder = &repository.folder;
    let leak = ["warning private-key-in-git a b/ca.key:1"];
    assert!(folder.findings("lint").is_empty(), "untracked");
    repository.succeed("git", "add --all");
    assert_eq!(folder.findings("lint"), leak);
    assert!(folder.findings("lint .gitignore").is_empty(), "not in the path given");

    folder.write("a b/ca.key", "gone from disk, but still staged");
    assert_eq!(folder.findings("lint"), leak);
    fs::remove_file(folder.path("a b/ca.key")).unwrap();
    assert_eq!(folder.findings("lint"), leak);

    folder.write("a b/ca.key", "ciphertext");
    repository.succeed("git", "add --all");
    folder.write("a b/ca.key", key());
    assert!(folder.findings("lint").is_empty(), "plain only on disk, as with git-crypt");
}

#[test]
fn lint_runs_no_filter_that_the_repository_names() {
    let repository = Repository::new(&[("ca.key", &key()), ("other", "a"), ("filter", "touch ran; cat")]);
    let folder = &repository.folder;
    repository.succeed("git", "add --all");
    folder.write(".gitattributes", "* filter=x");
    let settings = fs::read_to_string(folder.path(".git/config")).unwrap();
    folder.write(".git/config", settings + "[filter \"x\"]\nclean = sh filter\nrequired = true\n");
    // The same size at another time, so that git must look inside.
    let other = fs::File::options().write(true).open(folder.path("other")).unwrap();
    other.set_modified(std::time::UNIX_EPOCH).unwrap();

    assert_eq!(folder.findings("lint other ca.key"), ["warning private-key-in-git ca.key:1"]);
    assert!(!folder.path("ran").exists());
    repository.succeed("git", "ls-files --modified");
    assert!(folder.path("ran").exists(), "git itself would have run it");
}

fn sarif_schema() -> PathBuf {
    let (name, version) = SCHEMA_CRATE;
    let download = Run::of(Command::new(env!("CARGO")).args(["info", &format!("{name}@{version}")]));
    assert_eq!(download.code, 0, "{}", download.err);
    let home =
        env::var_os("CARGO_HOME").map_or_else(|| env::home_dir().unwrap().join(".cargo"), PathBuf::from);
    let registries = fs::read_dir(home.join("registry/src")).unwrap();
    let mut copies =
        registries.map(|entry| entry.unwrap().path().join(format!("{name}-{version}/src/schema.json")));
    copies.find(|path| path.exists()).unwrap()
}

#[test]
fn sarif_is_valid_against_its_schema() {
    let repository =
        Repository::new(&[(ETCD, &etcd_unit("other")), ("a b/1.key", &key()), ("é.key", &key())]);
    repository.succeed("git", "add --all");
    repository.succeed("mkfifo", "unchecked");
    let sarif = repository.folder.run("lint --format sarif").out;
    for part in ["\"level\": \"error\"", "\"id\": 1", "unchecked: "] {
        assert!(sarif.contains(part), "{part}");
    }
    let validate = |text: &str| {
        repository.folder.write("out.sarif", text);
        Run::of(repository.folder.command("jsonschema", "--instance out.sarif").arg(sarif_schema()))
    };
    let run = validate(&sarif);
    assert_eq!(run.code, 0, "{}", run.err);
    assert_eq!(validate(&sarif.replace("\"startLine\"", "\"firstLine\"")).code, 1);
}
