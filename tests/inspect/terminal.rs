//! No command lets a file's name or content steer the terminal.

use crate::folder::{Folder, Run};
use crate::fuzzed::targets::assert_harmless;

/// Clears the screen and rings, then reverses the text.
const ODD: &str = "\x1b[2J\x07\u{9b}\u{202e}\u{200f}";

#[test]
fn no_command_prints_a_control_character() {
    let folder = Folder::new(&[(&format!("{ODD}/file"), ODD)]);
    let run = |commands: &[&str]| {
        for command in commands {
            // Without this, the styles and all that looks like them would be taken off.
            let Run { out, err, .. } =
                Run::of(folder.clustergen(&command.replace('@', ODD)).env("CLICOLOR_FORCE", "1"));
            let printed = format!("{out}{err}");
            assert!(printed.contains("202e"), "{command} does not show the name: {printed}");
            assert_harmless(&printed);
            if command.ends_with("json") {
                serde_json::from_str::<serde_json::Value>(&out).unwrap();
            }
        }
    };
    run(&["init @/spec.toml --control-plane a=192.0.2.1"]);
    run(&["diff a @", "lint @/missing", "lint --config @/file", "render @/file"]);
    run(&["render @ --check --format json", "render @", "certs list @"]);
    run(&["export tar @", "collect --root @/rendered/prod/hosts/a --name a --out @"]);
}
