//! Nothing is overwritten, and an import that was cut short is finished by the next.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::tree::{CLUSTERGEN, Run, Tree};

const WRITTEN: [&str; 5] =
    ["prod.lock", "prod.secrets/.gitignore", "prod.secrets/store.toml", "prod.swap.txt", "spec.toml"];

fn import_in_shell(tree: &Tree, before: &str, after: &str) -> Run {
    let script = format!("{before} exec \"$0\" import ../old {after}");
    Run::of(Command::new("sh").args(["-c", &script, CLUSTERGEN]).current_dir(tree.path("new")))
}

#[track_caller]
fn assert_finishes(tree: &Tree) {
    assert!(tree.succeed("new", "import ../old").contains("Swap etcd"));
    assert_eq!(Vec::from_iter(tree.files("new").into_keys()), WRITTEN);
    assert_eq!(
        fs::metadata(tree.path("new/prod.secrets/store.toml")).unwrap().permissions().mode() & 0o777,
        0o600
    );
    tree.succeed("new", "render");
    let ca = "etc/kubernetes/pki/ca.crt";
    assert_eq!(tree.rendered("w1", ca), tree.old("w1", ca));
    fs::remove_dir_all(tree.path("new")).unwrap();
    fs::create_dir(tree.path("new")).unwrap();
}

#[test]
fn nothing_is_overwritten() {
    let tree = Tree::small();
    for path in WRITTEN {
        tree.write(&format!("new/{path}"), "mine");
        let run = tree.run("new", "import ../old");
        assert!(run.code == Some(2) && run.text.contains("overwrites nothing"), "{}", run.text);
        assert_eq!(tree.files("new"), [(path.to_owned(), "mine".to_owned())].into());
        fs::remove_dir_all(tree.path("new")).unwrap();
    }
}

#[test]
fn a_run_that_is_killed_or_out_of_space_is_finished_by_the_next() {
    let tree = Tree::small();
    // Past the limit, a write ends the process, or fails if the signal is ignored.
    for (trap, code) in [("", None), ("trap '' XFSZ;", Some(2))] {
        for blocks in [0, 1, 4, 24] {
            let run = import_in_shell(&tree, &format!("{trap} ulimit -c 0; ulimit -f {blocks};"), "");
            assert_eq!(run.code, code, "{blocks} blocks: {}", run.text);
            assert!(!tree.path("new/spec.toml").exists());
            assert_finishes(&tree);
        }
    }
}

#[test]
fn so_is_one_that_stops_between_two_files_or_before_its_report() {
    let tree = Tree::small();
    for unmoved in [&[][..], &["spec.toml"], &["spec.toml", "prod.swap.txt", "prod.secrets"]] {
        assert_eq!(import_in_shell(&tree, "", ">/dev/full").code, Some(2));
        for name in unmoved {
            fs::rename(tree.path("new").join(name), tree.path("new/.clustergen-import").join(name)).unwrap();
        }
        assert_finishes(&tree);
    }
}
