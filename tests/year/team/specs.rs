//! `render --check` in a repository with several specs.

use serde_json::{Value, json};

use super::MAX_PODS;
use crate::support::{Site, spec};

const OTHERS: [&str; 2] = ["eu/spec.toml", "eu/test.toml"];

fn with_three() -> Site {
    let site = Site::committed(&["cp1"], "");
    for (path, name) in OTHERS.into_iter().zip(["eu", "test"]) {
        site.write(path, spec(&["cp1"]).replace("\"prod\"", &format!("{name:?}")));
        site.ok(&format!("render {path}"));
    }
    // Only its lock shows this to be a spec.
    site.write(OTHERS[0], site.read(OTHERS[0]).replace("schema", "\"schema\""));
    site.write("Cargo.toml", "[package]\n");
    site
}

fn checked(site: &Site, arguments: &str) -> (i32, Value) {
    let (code, output, _) = site.run(format!("render --check --format json {arguments}").trim_end());
    let report: Value = serde_json::from_str(&output).unwrap();
    (code, report["specs"].as_array().unwrap().iter().map(|entry| entry["spec"].clone()).collect())
}

#[test]
fn each_way_to_name_them() {
    let site = with_three();
    site.write(OTHERS[1], site.read(OTHERS[1]) + MAX_PODS);
    assert_eq!(checked(&site, ""), (0, json!(["spec.toml"])));
    assert_eq!(checked(&site, "eu"), (0, json!([OTHERS[0]])));
    assert_eq!(checked(&site, "--all spec.toml"), (0, json!(["spec.toml"])));
    assert_eq!(checked(&site, "--all"), (1, json!(["spec.toml", OTHERS[0], OTHERS[1]])));
    assert_eq!(checked(&site, "eu/test.toml spec.toml ./spec.toml"), (1, json!([OTHERS[1], "spec.toml"])));
    let (_, text, _) = site.run("render --check --all");
    assert!(
        text.contains("Run `clustergen render eu/test.toml`") && text.contains("rendered/prod is up to date")
    );

    std::fs::remove_file(site.path("spec.toml")).unwrap();
    assert_eq!(checked(&site, ""), (1, json!(OTHERS)));
    site.refuses("render --check spec.toml", "cannot read the spec");
    site.refuses("render --check --out x", "several specs");
    site.refuses("render eu/spec.toml eu/test.toml", "--check");
}

#[test]
fn an_invalid_one_fails_the_run_and_hides_no_other_unless_it_is_left_out() {
    let site = with_three();
    site.write("drafts/a.toml", spec(&["cp1"]) + "misspelt = 1\n");
    assert_eq!(checked(&site, "--all"), (2, json!(["spec.toml", OTHERS[0], OTHERS[1]])));
    site.write(".clustergen.toml", "exclude = [\"drafts\"]\n");
    assert_eq!(checked(&site, "--all").0, 0);
    site.write(".clustergen.toml", "");
    site.write(".gitignore", "/drafts\n");
    assert_eq!(checked(&site, "--all").0, 0);
}

#[test]
fn the_hooks_check_them_all() {
    let site = with_three();
    site.write(OTHERS[1], site.read(OTHERS[1]) + MAX_PODS);
    let hooks: Vec<Value> = serde_yaml::from_str(include_str!("../../../.pre-commit-hooks.yaml")).unwrap();
    assert_eq!(hooks.len(), 4);
    for hook in hooks {
        let (code, output, _) =
            site.run(hook["entry"].as_str().unwrap().strip_prefix("clustergen ").unwrap());
        assert!(code == 1 && output.contains("eu/rendered/test/"), "{hook}: {output}");
    }
}
