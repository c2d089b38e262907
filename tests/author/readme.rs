//! The README's walkthrough and the manual's specs, run as a new user would run them.

use std::fs;
use std::path::Path;

use crate::folder::{Folder, Run};

fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(page)).unwrap();
    let opening = format!("```{language}\n");
    text.split(&opening).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// Runs each command of the README's console block at `index`, and compares what it prints.
fn follow(index: usize, folder: &Folder) {
    let programs = Path::new(env!("CARGO_BIN_EXE_clustergen")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let [_, _, _] = &blocks("README.md", "console")[..] else { panic!("a console block has no test") };
    let block = format!("\n{}", blocks("README.md", "console")[index]);
    let commands: Vec<_> =
        block.split("\n$ ").skip(1).map(|part| part.split_once('\n').unwrap_or((part, ""))).collect();
    assert!(commands.len() > 1);
    for (command, expected) in commands {
        let run = Run::of(folder.command("sh", "-c").arg(command).env("PATH", &path));
        assert_eq!((run.err + &run.out).trim_end(), expected.trim_end(), "{command}");
    }
}

#[test]
fn the_readmes_lint_of_a_repository_prints_what_it_shows() {
    let folder = Folder::new(&[]);
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/repositories/ansible");
    assert!(folder.command("cp", "-rT").args([example, "."]).status().unwrap().success());
    follow(0, &folder);
}

#[test]
fn the_readmes_first_cluster_prints_what_it_shows() {
    let folder = Folder::new(&[]);
    follow(1, &folder);
    follow(2, &folder);
}

#[test]
fn the_manuals_spec_renders() {
    let folder = Folder::new(&[("spec.toml", &blocks("docs/reference/spec.md", "toml")[0])]);
    assert_eq!(folder.ok("render").err, "");
}

#[test]
fn every_help_page_has_an_example() {
    let folder = Folder::new(&[]);
    let mut commands = vec![String::new()];
    while let Some(command) = commands.pop() {
        let help = folder.ok(&format!("{command} --help")).out;
        assert!(help.contains("Example") && help.contains(&format!("clustergen{command}")), "{command}");
        let listed = help
            .split("Commands:\n")
            .skip(1)
            .flat_map(|rest| rest.lines().take_while(|line| !line.is_empty()));
        let names =
            listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        commands.extend(names.filter(|name| *name != "help").map(|name| format!("{command} {name}")));
    }
}
