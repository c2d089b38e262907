//! A spec in several files.

use crate::folder::{Folder, Run};
use crate::site::{HEAD, HOSTS, spec};

fn including(names: &str) -> String {
    format!("include = {names}\n{HEAD}")
}

/// The first finding of `render` and of `lint` must say `message`, and have these places.
#[track_caller]
fn fails(files: &[(&str, &str)], message: &str, places: &[&str]) {
    let folder = Folder::new(files);
    let run = folder.run("render");
    assert!(run.code != 0 && run.err.contains(message), "{}", run.err);
    assert!(run.err.contains(&format!("--> {}:", places[0])), "{}", run.err);
    for arguments in ["lint", "lint spec.toml"] {
        let report = folder.json(arguments);
        let found = report["findings"][0]["locations"].as_array().unwrap_or_else(|| panic!("{report:#}"));
        let found = found.iter().map(|at| format!("{}:{}", at["path"].as_str().unwrap(), at["line"]));
        assert_eq!(found.collect::<Vec<_>>(), places, "{report:#}");
    }
}

#[test]
fn a_split_spec_renders_the_same_files() {
    let bindings =
        ["view", "edit"].map(|role| format!("[[bindings]]\nrole = \"{role}\"\ngroups = \"ops\"\n"));
    let settings = "[kubelet]\nconfig.maxPods = 50\nargs.v = 2\nfiles.\"/etc/motd\".text = \"hello\\n\"\n";
    let folder = Folder::rendered(&spec(&(settings.to_owned() + &bindings.concat())));
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    folder.write(
        "spec.toml",
        windows(&(including("[\"parts/hosts.toml\"]") + "[kubelet.args]\nv = 2\n" + &bindings[0])),
    );
    folder.write("parts/hosts.toml", windows(&format!("include = \"./more/rest.toml\"\n{HOSTS}")));
    let rest = "[kubelet]\nconfig.maxPods = 50\nfiles.\"/etc/motd\".source = \"../motd\"\n";
    folder.write("parts/more/rest.toml", rest.to_owned() + &bindings[1]);
    folder.write("parts/motd", "hello\n");
    folder.write("motd", "not this one\n");
    assert!(folder.ok("render").out.contains("is up to date"));
    let elsewhere = format!("render --check {}", folder.path("spec.toml").display());
    Folder::new(&[]).ok(&elsewhere);
}

#[test]
fn errors_point_into_the_file_that_has_them() {
    let main = including("\"a/hosts.toml\"");
    for (more, message) in [
        ("lables = {}", "did you mean `labels`"),
        ("taints = [\"a\"]", "no valid effect"),
        ("taints = [", "not valid TOML"),
        ("kubelet.args = 2030-01-01", "must be a table"),
    ] {
        fails(
            &[("spec.toml", &main), ("a/hosts.toml", &format!("{HOSTS}{more}"))],
            message,
            &["a/hosts.toml:8"],
        );
    }
    let other = format!("{main}[hosts.a]\naddresses = \"192.0.2.31\"");
    fails(
        &[("spec.toml", &other), ("a/hosts.toml", HOSTS)],
        "duplicate address",
        &["a/hosts.toml:6", "spec.toml:7"],
    );

    let unfit = format!("{HOSTS}kubelet.args.max-pods = \"many\"");
    let run = Folder::new(&[("spec.toml", &main), ("a/hosts.toml", &unfit)]).run("render");
    assert!(run.code == 1 && run.err.contains("--> a/hosts.toml:8:"), "{}", run.err);
}

#[test]
fn a_key_stated_twice_shows_both_places() {
    let main = including("[\"a.toml\", \"b.toml\"]");
    for (text, key, first) in [
        ("\ncluster.name = \"prod\"", "cluster.name", "spec.toml:4"),
        ("[hosts.w1]\nroles = [\"worker\"]", "hosts.w1.roles", "a.toml:7"),
        ("\nhosts = 3", "hosts", "a.toml:2"),
        ("\nschema = 1", "schema", "spec.toml:2"),
    ] {
        let files = [("spec.toml", &*main), ("a.toml", HOSTS), ("b.toml", text)];
        fails(&files, &format!("`{key}` is stated twice"), &["b.toml:2", first]);
    }
}

#[test]
fn files_that_cannot_be_included() {
    let main = including("[\"a.toml\"]");
    let with = |text: &str, message, places| {
        fails(&[("spec.toml", &main), ("a.toml", text), ("b/c.toml", "")], message, places)
    };
    with("include = \"gone.toml\"", "cannot read gone.toml", &["a.toml:1"]);
    with("include = \"b\"", "not a regular file", &["a.toml:1"]);
    with("include = [3]", "must be text", &["a.toml:1"]);
    with("include = \"b/../spec.toml\"", "spec.toml includes itself", &["a.toml:1"]);
    with("include = \"./a.toml\"", "a.toml includes itself", &["a.toml:1", "spec.toml:1"]);
    with("include = [\"b/c.toml\",\n\"b//c.toml\"]", "is included twice", &["a.toml:2", "a.toml:1"]);

    // A link hides this circle from the names.
    let folder = Folder::new(&[("spec.toml", &main), ("a.toml", "include = \"here/a.toml\"")]);
    std::os::unix::fs::symlink(".", folder.path("here")).unwrap();
    folder.refuses("render", "cannot read here/here/");
}

#[test]
fn the_limits_hold_for_all_files_together() {
    let refused = |count: usize, text: &str, reason| {
        let names: Vec<String> = (0..count).map(|n| format!("{n}.toml")).collect();
        let folder = Folder::new(&[("spec.toml", &including(&format!("{names:?}")))]);
        names.iter().for_each(|name| folder.write(name, text));
        folder.refuses("render", reason);
    };
    refused(5, &format!("#{}\n", "x".repeat(1000)).repeat(3600), "limit of 16 MiB");
    refused(1000, "", "more files than the limit");
    refused(3, &format!("a = [{}]", "[],\n".repeat(140_000)), "tables, lists and dots");
}

#[test]
fn lint_takes_the_files_for_one_spec() {
    let rest = spec("").replace("schema = 1\n", "");
    let other_tool = "schema = 1\ninclude = [\"x.toml\"]\n[tool]\n";
    let files = [
        ("spec.toml", "schema = 1\ninclude = \"all.toml\"\n"),
        ("all.toml", &rest),
        ("other.toml", other_tool),
    ];
    let folder = Folder::new(&files);
    assert_eq!(folder.json("lint")["clusters"].as_array().unwrap().len(), 1);
    folder.ok("render");
    let clone = folder.cloned();
    clone.ok("lint --strict");
    clone.ok("render --check");
    clone.edit("all.toml", "192.0.2.31", "192.0.2.32");
    assert_eq!(clone.run("render --check").code, 1);
    assert!(clone.run("lint").out.contains("out of date for this spec"));
}

#[test]
fn a_private_source_of_an_included_file_is_kept_from_git() {
    let part = format!("kubelet.files.\"/etc/login\" = {{ source = \"login\", private = true }}\n{HOSTS}");
    let main = including("\"parts/a.toml\"");
    let folder =
        Folder::new(&[("spec.toml", &main), ("parts/a.toml", &part), ("parts/login", "open sesame")]);
    let git = |arguments| Run::of(&mut folder.command("git", arguments)).out;
    git("init -q");
    folder.ok("render");
    git("add -A");
    assert!(git("ls-files parts") == "parts/a.toml\n" && folder.run("lint").code == 0);
    git("add -f parts/login");
    let run = folder.run("lint");
    assert!(run.code == 1 && run.out.contains("parts/login"), "{}", run.out);
}
