//! The four promises: stable bytes, no silent new CA, only our own files, and no key in sight.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::folder::Folder;
use crate::site::spec;

const KUBELET_CONFIG: &str = "rendered/prod/hosts/w1/var/lib/kubelet/config.yaml";

fn changed(folder: &Folder, spec: &str) -> Vec<String> {
    let before = folder.files("rendered/prod");
    folder.write("spec.toml", spec);
    folder.ok("render");
    let after = folder.files("rendered/prod");
    after
        .into_iter()
        .filter(|(path, bytes)| !path.starts_with('.') && before.get(path) != Some(bytes))
        .map(|(path, _)| path)
        .collect()
}

#[test]
fn rendering_again_changes_no_byte() {
    for key in ["ecdsa-p256", "rsa-2048"] {
        let folder = Folder::new(&[("spec.toml", &spec(&format!("[pki]\nkey = \"{key}\"")))]);
        assert!(folder.ok("render").out.contains("Back up the key store"));
        let first = folder.files("");
        assert_eq!(folder.ok("render").out, "rendered/prod is up to date.\n");
        assert!(first == folder.files(""));
        fs::remove_dir_all(folder.path("rendered")).unwrap();
        folder.ok("render");
        assert!(first == folder.files(""), "the output folder is a pure function of the rest");
    }
}

#[test]
fn a_certificate_is_reissued_only_when_what_it_says_changes() {
    let folder = Folder::rendered(&spec("[users.alice]\ngroups = [\"a\"]"));
    assert_eq!(
        changed(&folder, &spec("[users.alice]\ngroups = [\"a\", \"b\"]")),
        ["users/alice.conf", "users/alice.crt"]
    );
    let paths =
        changed(&folder, &spec("[users.alice]\ngroups = [\"b\", \"a\"]\n[kubelet.config]\nmaxPods = 9"));
    assert!(paths.len() == 3 && paths.iter().all(|path| path.ends_with(".yaml")), "{paths:?}");
}

#[test]
fn a_ca_is_never_replaced_silently() {
    let (folder, other) = (Folder::rendered(&spec("")), Folder::rendered(&spec("")));
    let (store, lock) = ("prod.secrets/store.toml", "prod.lock");
    let (own_store, own_lock) = (folder.read(store), folder.read(lock));

    folder.write(store, other.read(store));
    folder.refuses("render", "another cluster's");
    folder.write(store, &own_store[..own_store.len() / 2]);
    folder.refuses("render", "is damaged");
    folder.write(store, own_store.replace("format = 1", "format = 2"));
    folder.refuses("render", "newer clustergen");
    fs::remove_file(folder.path(store)).unwrap();
    folder.refuses("render", "its key store");
    fs::remove_file(folder.path(lock)).unwrap();
    folder.refuses("render", "lock and key store that are not here");
    folder.write(store, own_store.replace('\n', "\r\n"));
    folder.refuses("render", "its lock");

    folder.write(lock, format!("<<<<<<< HEAD\n{own_lock}=======\n>>>>>>> theirs\n"));
    folder.refuses("render", "merge-conflict markers");
    folder.write(lock, own_lock.replace("format = 1", "format = 2"));
    folder.refuses("render", "newer clustergen");
    folder.write(lock, format!("\u{feff}{}", own_lock.replace('\n', "\r\n")));
    assert!(folder.ok("render").out.contains("up to date"));

    folder.edit("spec.toml", "\"prod\"", "\"staging\"");
    folder.refuses("render", "would make new CAs");
}

#[test]
fn an_older_copy_of_the_store_is_refused() {
    let folder = Folder::rendered(&spec(""));
    let older = folder.read("prod.secrets/store.toml");
    changed(&folder, &spec("[users.alice]"));
    folder.write("prod.secrets/store.toml", older);
    folder.refuses("render", "an older, newer or edited copy");
}

#[test]
fn several_specs_share_a_folder() {
    let folder = Folder::rendered(&spec(""));
    folder.write("staging.toml", spec(""));
    folder.refuses("render staging.toml", "already belongs to the spec spec.toml");
    folder.edit("staging.toml", "\"prod\"", "\"staging\"");
    folder.refuses("render staging.toml --out rendered/prod", "holds the files of the cluster \"prod\"");
    folder.ok("render staging.toml");
    let token = |name| {
        folder.read(&format!("rendered/{name}/hosts/cp1/etc/etcd/etcd.env")).split("TOKEN=").nth(1).unwrap()
            [..21]
            .replace(name, "")
    };
    assert_ne!(token("prod"), token("staging"));
    assert_eq!(folder.findings("lint"), [""; 0]);
}

#[test]
fn a_hand_edit_needs_force_and_a_strangers_file_is_never_touched() {
    let folder = Folder::rendered(&spec("[users.alice]"));
    let original = folder.read(KUBELET_CONFIG);
    folder.write(KUBELET_CONFIG, original.clone() + "maxPods: 3\n");
    folder.write("rendered/prod/hosts/w1/etc/motd", "mine");
    folder.refuses("render", KUBELET_CONFIG);
    folder.ok("render --force");
    assert_eq!(folder.read(KUBELET_CONFIG), original);

    folder.write("rendered/prod/users/bob.conf", "mine");
    folder.edit("spec.toml", "alice", "bob");
    folder.refuses("render --force", "did not write these files");

    folder.write("spec.toml", spec("").replace("hosts.w1", "hosts.w2"));
    folder.ok("render");
    assert_eq!(folder.files("rendered/prod/hosts/w1").into_keys().collect::<Vec<_>>(), ["etc/motd"]);
    assert!(!folder.path("rendered/prod/users/alice.conf").exists());
    assert_eq!(folder.read("rendered/prod/users/bob.conf"), "mine");
}

#[test]
fn a_file_that_is_stale_after_a_pull_is_not_a_hand_edit() {
    let ours = Folder::rendered(&spec(""));
    let theirs = Folder::holding(ours.files(""));
    theirs.ok("certs renew");
    theirs.committed().iter().for_each(|(path, bytes)| ours.write(path, bytes));
    ours.write("prod.secrets/store.toml", theirs.read("prod.secrets/store.toml"));
    assert!(!ours.ok("render").out.contains("Steps"), "the teammate has rolled that out");
    assert!(ours.files("") == theirs.files(""));
}

#[test]
fn no_write_follows_a_symlink_or_a_forged_manifest_out_of_the_folder() {
    let folder = Folder::rendered(&spec(""));
    folder.write("elsewhere/precious", "keep");
    fs::remove_file(folder.path(KUBELET_CONFIG)).unwrap();
    symlink(folder.path("elsewhere/precious"), folder.path(KUBELET_CONFIG)).unwrap();
    folder.refuses("render", "edited by hand");
    let manifest = "rendered/prod/.clustergen/manifest";
    folder.write(manifest, folder.read(manifest) + "public 0 ../../elsewhere/precious\n");
    folder.ok("render --force");

    fs::remove_dir_all(folder.path("rendered/prod/users")).unwrap();
    symlink(folder.path("elsewhere"), folder.path("rendered/prod/users")).unwrap();
    folder.refuses("render --force", "is a symlink");
    assert_eq!(folder.files("elsewhere"), [("precious".to_owned(), b"keep".to_vec())].into());
}

#[test]
fn every_secret_is_private_and_hidden_from_git_under_any_umask() {
    for (umask, install) in [("000", "systemd"), ("077", "systemd"), ("022", "kubeadm")] {
        let extra =
            "[apiserver.files]\n\"/etc/kubernetes/tokens.csv\" = { source = \"../tokens\", private = true }";
        let folder = Folder::new(&[
            (
                "site/spec.toml",
                &spec(extra).replace("[cluster]", &format!("[cluster]\ninstall = '{install}'")),
            ),
            ("tokens", "hunter2"),
            (".gitignore", "/tokens"),
        ]);
        let script = format!("umask {umask}; exec \"$0\" render site/spec.toml");
        assert!(
            folder
                .command("sh", "-c")
                .args([&script, env!("CARGO_BIN_EXE_clustergen")])
                .output()
                .unwrap()
                .status
                .success()
        );

        let secrets = [folder.secrets("site/prod"), vec!["hunter2".into()]].concat();
        let (committed, mut private) = (folder.committed(), 0);
        for (path, bytes) in folder
            .files("")
            .into_iter()
            .filter(|(path, _)| path.starts_with("site/") && path != "site/spec.toml")
        {
            let is_secret = secrets.iter().any(|secret| String::from_utf8_lossy(&bytes).contains(secret));
            let mode = fs::metadata(folder.path(&path)).unwrap().permissions().mode() & 0o777;
            assert_eq!(mode, if is_secret { 0o600 } else { 0o644 }, "{path}");
            assert_eq!(committed.contains_key(&path), !is_secret && !path.contains("/local/"), "{path}");
            private += usize::from(is_secret);
        }
        assert!(private > 20);
    }
}

#[test]
fn check_needs_no_secrets_and_sees_every_kind_of_drift() {
    let text =
        spec("[users.alice]\n[apiserver.files]\n\"/etc/t\" = { source = \"t.secret\", private = true }");
    let folder = Folder::new(&[("spec.toml", &text), ("t.secret", "x"), (".gitignore", "*.secret")]);
    assert_eq!(folder.run("render --check").code, 1);
    folder.ok("render");
    folder.cloned().ok("render --check");
    assert_eq!(folder.cloned().findings("lint"), [""; 0]);

    let certificate = "rendered/prod/hosts/cp1/etc/kubernetes/pki/apiserver.crt";
    let renewed = Folder::holding(folder.files(""));
    renewed.ok("certs renew --host cp1");
    type Drift<'a> = &'a dyn Fn(&Folder);
    let drifts: [(&str, Drift<'_>); 7] = [
        (certificate, &|clone| {
            clone.edit("spec.toml", "[users.alice]", "[users.alice]\n[apiserver]\nextra_sans = \"a.test\"")
        }),
        ("users/alice.crt", &|clone| {
            clone.edit("spec.toml", "[users.alice]", "[users.alice]\ngroups = \"ops\"")
        }),
        ("users/alice.conf", &|clone| clone.edit("spec.toml", "[users.alice]", "")),
        (KUBELET_CONFIG, &|clone| clone.edit(KUBELET_CONFIG, "readOnlyPort: 0", "readOnlyPort: 1")),
        ("prod.lock", &|clone| {
            clone.edit("spec.toml", "[users.alice]", "[users.alice]\n[pki]\nkey = \"rsa-2048\"")
        }),
        ("manifest", &|clone| clone.write(certificate, renewed.read(certificate))),
        ("manifest", &|clone| clone.write("prod.lock", renewed.read("prod.lock"))),
    ];
    for (stale, drift) in drifts {
        let clone = folder.cloned();
        drift(&clone);
        let (before, run) = (clone.files(""), clone.run("render --check"));
        assert!(run.code == 1 && run.out.contains(stale), "{stale}: {}{}", run.out, run.err);
        assert!(before == clone.files(""));
        assert_eq!(clone.findings("lint spec.toml"), ["error rendered-out-of-date spec.toml:2"]);
    }
}

#[test]
fn two_runs_at_once_make_one_cluster() {
    let folder = Folder::new(&[("spec.toml", &spec(""))]);
    let outputs: Vec<String> = std::thread::scope(|scope| {
        let runs: Vec<_> = (0..4).map(|_| scope.spawn(|| folder.ok("render").out)).collect();
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    });
    assert_eq!(outputs.iter().filter(|out| out.contains("up to date")).count(), 3);
}

#[test]
fn a_manifest_that_was_cut_short_is_not_taken_for_hosts_that_run_nothing() {
    let folder = Folder::rendered(&spec(""));
    let manifest = folder.read("rendered/prod/.clustergen/manifest");
    folder.write("rendered/prod/.clustergen/manifest", &manifest[..manifest.find("\nservice ").unwrap()]);
    let out = folder.ok("certs renew").out;
    assert!(out.contains("no earlier render to compare with") && out.contains("Restart etcd"), "{out}");
}
