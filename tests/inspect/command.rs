//! `lint` from the outside: settings, exit codes and the terminal.

use crate::folder::{Folder, Run};

/// A warning that needs no cluster.
const IDLE: &str = "# clustergen: allow private-key-in-git -- for a test\n";

#[test]
fn says_when_there_is_nothing_to_check() {
    let folder = Folder::new(&[("app.yaml", "a: b")]);
    let run = folder.run("lint");
    assert_eq!((run.code, run.out.as_str()), (0, "No cluster files found.\n"));
    assert_eq!(folder.run("lint --format github").err, run.out);
    let missing = folder.run("lint nowhere");
    assert!(missing.code == 2 && missing.err.contains("nowhere"), "{}", missing.err);
}

#[test]
fn warnings_fail_only_with_strict_and_notes_show_only_on_request() {
    let folder = Folder::new(&[("a", IDLE)]);
    assert_eq!((folder.run("lint").code, folder.run("lint --strict").code), (0, 1));
    folder.write(".clustergen.toml", "\u{feff}severity.unused-waiver = 'error'\r\n");
    assert_eq!(folder.run("lint").code, 1);
    folder.write(".clustergen.toml", "severity.unused-waiver = 'note'");
    assert!(folder.findings("lint").is_empty() && folder.run("lint").out.contains("1 note hidden"));
    assert_eq!(folder.findings("lint --notes"), ["note unused-waiver a:1"]);
    assert_eq!(folder.run("lint --notes --strict").code, 0);
}

#[test]
fn excludes_are_relative_to_the_settings_wherever_lint_runs() {
    let settings = "exclude = ['./hosts/old', '*.bak']";
    let folder = Folder::new(&[
        ("repo/.clustergen.toml", settings),
        ("repo/hosts/old/a", IDLE),
        ("repo/hosts/new/a", IDLE),
        ("repo/hosts/new/a.bak", IDLE),
    ]);
    let absolute = folder.path("repo").display().to_string();
    for path in
        ["repo", "./repo/hosts/", "repo/hosts/new/../../hosts", &absolute, ". --config repo/.clustergen.toml"]
    {
        let findings = folder.findings(&format!("lint {path}"));
        assert!(findings.len() == 1 && findings[0].ends_with("new/a:1"), "{path}: {findings:?}");
    }
    assert!(folder.run("lint --verbose").out.contains("unchecked: repo/.clustergen.toml"));
}

#[test]
fn a_run_over_part_of_the_tree_calls_no_waiver_unused() {
    let settings = "[[waivers]]\nrule = 'private-key-in-git'\nreason = 'a lab'";
    let folder = Folder::new(&[(".clustergen.toml", settings), ("part/a", "")]);
    assert_eq!(folder.findings("lint"), ["warning unused-waiver .clustergen.toml:2"]);
    assert!(folder.findings("lint part").is_empty());
}

#[test]
fn mistakes_in_the_settings_are_named_and_stop_the_run() {
    let errors = [
        "excludes = []",
        "kubernetes = 1.30",
        "[[waivers]]\nrule = 'unused-waiver'",
        "exclude = ['{a']\n[[waivers]]\nrule = 'unused-waivers'\nreason = ' '",
    ]
    .map(|settings| {
        let run = Folder::new(&[(".clustergen.toml", settings)]).run("lint");
        assert_eq!((run.code, run.out.as_str()), (2, ""));
        run.err
    });
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn colour_follows_the_environment() {
    let folder = Folder::new(&[("a", IDLE)]);
    let is_coloured = |variables: &[&str]| {
        Run::of(folder.clustergen("lint").envs(variables.iter().map(|name| (name, "1")))).out.contains('\x1b')
    };
    assert!(
        !is_coloured(&[])
            && is_coloured(&["CLICOLOR_FORCE"])
            && !is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"])
    );
}
