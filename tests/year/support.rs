//! A folder with a spec, and ways to look at what the command makes of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use x509_parser::pem::Pem;

pub const PKI: &str = "etc/kubernetes/pki";

/// Files by their path below some folder.
pub type Tree = BTreeMap<String, Vec<u8>>;

/// Hosts are named `cpN` for a control plane with etcd, `eN` for etcd alone and `wN` for a worker.
pub fn spec(hosts: &[&str]) -> String {
    let hosts: String = hosts.iter().map(|name| host(name)).collect();
    format!(
        "schema = 1\ncluster.name = \"prod\"\ncluster.kubernetes = \"1.33.4\"\n\
         cluster.endpoint = \"api.example.test:6443\"\netcd.version = \"3.5.16\"\n{hosts}"
    )
}

pub fn host(name: &str) -> String {
    let (kind, number) = name.split_at(name.len() - 1);
    let (tens, roles) = match kind {
        "cp" => (1, r#""control-plane", "etcd""#),
        "e" => (2, r#""etcd""#),
        _ => (3, r#""worker""#),
    };
    format!("hosts.{name} = {{ addresses = [\"192.0.2.{tens}{number}\"], roles = [{roles}] }}\n")
}

pub struct Site(TempDir);

impl Site {
    pub fn new(spec: &str) -> Self {
        let site = Self(TempDir::new().unwrap());
        site.write("spec.toml", spec);
        site
    }

    /// The `spec` of these hosts with more lines, rendered.
    pub fn rendered(hosts: &[&str], more: &str) -> Self {
        let site = Self::new(&format!("{}{more}\n", spec(hosts)));
        site.ok("render");
        site
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// A file of the output folder.
    pub fn output(&self, path: &str) -> String {
        self.read(&format!("rendered/prod/{path}"))
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, old: &str, new: &str) {
        let spec = self.read("spec.toml");
        assert!(spec.contains(old), "the spec has no {old:?}");
        self.write("spec.toml", spec.replace(old, new));
    }

    pub fn append(&self, lines: &str) {
        self.write("spec.toml", format!("{}{lines}\n", self.read("spec.toml")));
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clustergen"));
        command.args(arguments.split(' ')).current_dir(self.0.path()).env_remove("CLUSTERGEN_IDENTITY");
        command
    }

    /// The exit code, the output and the errors.
    pub fn run(&self, arguments: &str) -> (i32, String, String) {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        let (code, output, errors) = self.run(arguments);
        assert_eq!(code, 0, "{arguments}\n{output}{errors}");
        output
    }

    #[track_caller]
    pub fn plan(&self, arguments: &str) -> Plan {
        Plan(serde_json::from_str(&self.ok(&format!("{arguments} --format json"))).unwrap())
    }

    /// The command must exit 2, give the reason and touch nothing.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, reason: &str) {
        let before = self.tree("");
        let (code, output, errors) = self.run(arguments);
        assert!(code == 2 && errors.contains(reason), "{arguments} exits {code}: {output}{errors}");
        assert_same(&before, &self.tree(""));
    }

    /// Every file below a folder, hidden ones included.
    pub fn tree(&self, folder: &str) -> Tree {
        files(&self.path(folder), false)
    }

    /// What git would commit, in a new folder.
    pub fn fresh_clone(&self) -> Self {
        let clone = Self::new("");
        files(self.0.path(), true).iter().for_each(|(path, bytes)| clone.write(path, bytes));
        clone
    }
}

fn files(root: &Path, obeys_gitignore: bool) -> Tree {
    let mut walk = ignore::WalkBuilder::new(root);
    let entries = walk.standard_filters(false).git_ignore(obeys_gitignore).require_git(false).build();
    (entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file()))
        .map(|path| (path.strip_prefix(root).unwrap().to_str().unwrap().to_owned(), fs::read(&path).unwrap()))
        .collect()
}

/// The paths that were added, changed or removed.
pub fn differences(old: &Tree, new: &Tree) -> BTreeSet<String> {
    old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)).cloned().collect()
}

/// Names the paths alone, because the files hold keys.
#[track_caller]
pub fn assert_same(old: &Tree, new: &Tree) {
    assert_eq!(differences(old, new), BTreeSet::new());
}

/// The JSON that a command prints.
pub struct Plan(pub Value);

impl Plan {
    pub fn steps(&self) -> &[Value] {
        self.0["steps"].as_array().unwrap()
    }

    /// Every step as `HOSTS: TITLE`, or its title alone if it is on no host.
    pub fn outline(&self) -> Vec<String> {
        let line = |step: &Value| match (texts(&step["hosts"]).join(" "), step["title"].as_str().unwrap()) {
            (hosts, title) if hosts.is_empty() => title.to_owned(),
            (hosts, title) => format!("{hosts}: {title}"),
        };
        self.steps().iter().map(line).collect()
    }

    /// The first step that mentions `text` in any of its parts.
    pub fn find(&self, text: &str) -> Option<usize> {
        self.steps().iter().position(|step| step.to_string().replace("\\\"", "").contains(text))
    }

    #[track_caller]
    pub fn step(&self, text: &str) -> &Value {
        &self.steps()[self.find(text).unwrap_or_else(|| panic!("no {text:?} in {:#}", self.0["steps"]))]
    }

    /// Each text is first mentioned in a later step than the one before it.
    #[track_caller]
    pub fn assert_order(&self, texts: &[&str]) {
        let places: Vec<_> = texts.iter().map(|text| self.find(text)).collect();
        let is_in_order = places[0].is_some() && places.is_sorted_by(|a, b| a < b);
        assert!(is_in_order, "{texts:?} are at {places:?} in {:#}", self.0["steps"]);
    }

    pub fn changed(&self) -> Vec<&str> {
        self.0["changes"].as_array().unwrap().iter().map(|change| change["path"].as_str().unwrap()).collect()
    }

    pub fn notes(&self) -> String {
        texts(&self.0["notes"]).join("\n")
    }
}

pub fn texts(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect()
}

/// One certificate, read by another parser than the product's own checks.
#[derive(Debug, PartialEq)]
pub struct Certificate(Vec<u8>);

impl Certificate {
    pub fn all(pem: impl AsRef<[u8]>) -> Vec<Self> {
        Pem::iter_from_buffer(pem.as_ref()).map(|block| Self(block.unwrap().contents)).collect()
    }

    pub fn first(pem: impl AsRef<[u8]>) -> Self {
        Self::all(pem).remove(0)
    }

    fn parsed(&self) -> x509_parser::certificate::X509Certificate<'_> {
        x509_parser::parse_x509_certificate(&self.0).unwrap().1
    }

    pub fn expiry(&self) -> time::OffsetDateTime {
        self.parsed().validity().not_after.to_datetime()
    }

    pub fn is_issued_by(&self, authority: &Self) -> bool {
        let (own, authority) = (self.parsed(), authority.parsed());
        own.issuer().as_raw() == authority.subject().as_raw()
            && own.verify_signature(Some(authority.public_key())).is_ok()
    }

    pub fn wait_for_expiry(&self) {
        let left = self.expiry() + time::Duration::SECOND - time::OffsetDateTime::now_utc();
        std::thread::sleep(left.try_into().unwrap_or_default());
    }
}
