//! Asks the real programs again about each case that lint's test of named files rests on.

#[path = "../lint/named_files/cases.rs"]
mod cases;

use crate::harness::sandbox::{Machine, run};

/// What each program logs once it has taken all of its files.
const STARTED: &str = "validating admission controller(s) successfully\\|Starting Kubernetes Scheduler";

#[test]
fn the_newest_release_refuses_what_is_recorded() {
    let (machine, folder) = (Machine::new("trial", &[]), cases::FOLDER);
    let shell =
        |script: &str, input: &str| run(machine.enter().args(["bash", "-c", script]), input.as_bytes());
    let pair =
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout serving.key -out serving.crt -subj /CN=trial";
    shell(&format!("ip link set lo up && mkdir {folder} && cd {folder} && {pair}"), "").unwrap();
    let release = cases::RELEASES[cases::RELEASES.len() - 1];
    let (minor, _) = release.rsplit_once('.').unwrap();
    let differs = |case: &cases::Case| {
        for (name, text) in &case.files {
            shell(&format!("cat >{folder}/{name}"), text).unwrap();
        }
        // An apiserver that waits for etcd takes no notice of SIGTERM.
        let limit = "timeout --kill-after=0.1 60";
        let program = format!("{limit} /lab/programs/kubernetes-{minor}/bin/{} {}", case.program, case.flags);
        // The program must have ended before the next one wants its port.
        let watch = format!(
            "exec 3< <(exec {program} 2>&1); grep -q '{STARTED}' <&3; found=$?; \
             kill $!; cat <&3 >/dev/null; exit $found"
        );
        case.is_refused(release) != Some(shell(&watch, "").is_err())
    };
    assert_eq!(Vec::from_iter(cases::all().into_iter().filter(differs).map(|case| case.line)), [""; 0]);
}
