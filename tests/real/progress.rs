//! Slow work shows on a terminal, and only there. strace makes one write slow, and `script` gives a terminal.

use std::process::Command;

use crate::site::Site;

const SPEC: &str =
    "schema = 1\ncluster = { name = 'prod', kubernetes = '1.34.3' }\nhosts.only.addresses = '192.0.2.1'";
const SLOW_RENEWAL: &str =
    "strace -o /dev/null -e inject=fsync:delay_enter=4s:when=1 \"$CLUSTERGEN\" certs renew";
const TITLE: &str = "Saving the key store";
const ERASE_LINE: &str = "\x1b[2K";

#[test]
fn slow_work_shows_its_title_on_a_terminal_and_clears_it() {
    let site = Site::render(SPEC);
    let shown = |argv: &[&str]| {
        let mut command = Command::new(argv[0]);
        command.args(&argv[1..]).current_dir(site.path()).env_clear();
        command.envs([
            ("CLUSTERGEN", env!("CARGO_BIN_EXE_clustergen")),
            ("TERM", "xterm"),
            ("PATH", "/usr/bin"),
        ]);
        let output = command.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{text}");
        text
    };

    let terminal = shown(&["script", "--quiet", "--return", "--command", SLOW_RENEWAL, "/dev/null"]);
    let (before, _report) = terminal.split_once("Wrote ").unwrap();
    let (_, after_title) = before.rsplit_once(TITLE).unwrap_or_else(|| panic!("{terminal:?}"));
    assert!(after_title.contains(ERASE_LINE), "{terminal:?}");
    assert!(!terminal[before.len()..].contains(TITLE), "{terminal:?}");

    let pipe = shown(&["sh", "-c", SLOW_RENEWAL]);
    assert!(!pipe.contains(['\x1b', '\r']) && !pipe.contains(TITLE), "{pipe:?}");
}
