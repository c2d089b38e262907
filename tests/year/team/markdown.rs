//! `diff --format markdown`.

use super::MAX_PODS;
use crate::support::{Site, host};

/// The lines that Markdown would interpret.
fn outside_code_blocks(comment: &str) -> String {
    let (mut open, mut outside) = (0, String::new());
    for line in comment.lines() {
        let ticks = line.trim_start().chars().take_while(|c| *c == '`').count();
        match open {
            0 if ticks >= 3 => open = ticks,
            0 => outside.extend([line, "\n"]),
            _ if ticks >= open && line.trim().len() == ticks => open = 0,
            _ => {}
        }
    }
    assert_eq!(open, 0, "a block is left open");
    outside
}

#[test]
fn it_has_a_summary_every_command_and_one_folded_diff_for_hosts_alike() {
    let site = Site::committed(&["cp1", "w1", "w2"], "");
    assert!(site.ok("diff --format markdown").contains("no file changes. Nothing to roll out."));
    site.append(&format!("{MAX_PODS}\n{}{}", host("w3"), host("cp2")));
    let pending = site.ok("diff --running --format markdown");
    let plan = site.plan("render --running");
    for comment in [pending, site.ok("diff --from HEAD --format markdown")] {
        assert!(comment.starts_with("## Cluster <code>prod</code>\n\nSince "), "{comment}");
        for command in plan.steps().iter().flat_map(|step| [&step["run"], &step["check"]]) {
            for command in crate::support::texts(command) {
                assert!(comment.contains(command), "{command} is not in {comment}");
            }
        }
        let shared =
            |line: &str| line.starts_with("<details>") && line.contains("w1/var") && line.contains("w2/var");
        assert!(comment.lines().any(shared) && comment.contains("+maxPods: 50"), "{comment}");
        assert!(comment.contains("private files, not shown") && !comment.contains("PRIVATE KEY"));
    }
    assert_eq!(site.run("render --format markdown").0, 2);
}

#[test]
fn what_a_user_wrote_stays_text_and_secrets_stay_out() {
    let site = Site::committed(&["cp1"], "");
    site.append(
        r#"apiserver.files."/etc/a_b_.txt".text = "```\n````\n</details><img src=x>\n@team\npassword: swordfish\n"
        apiserver.files."/etc/own.txt" = { source = "own.txt", private = true }"#,
    );
    site.write("own.txt", "marlin");
    site.git("branch <b>@x");
    site.ok("render");
    let comment = site.ok("diff --from <b>@x --format markdown");
    assert!(
        comment.contains("+</details><img src=x>")
            && !comment.contains("swordfish")
            && !comment.contains("marlin")
    );
    let outside = outside_code_blocks(&comment);
    assert!(["<img", "@team", "<b>", "_b_"].iter().all(|text| !outside.contains(text)), "{outside}");
}

#[test]
fn a_large_change_still_fits_a_comment() {
    let site = Site::committed(&["cp1"], "");
    for file in 0..30 {
        let text: String = (0..2000).map(|line| format!("line {line} of {file}\n")).collect();
        site.write(&format!("{file}.txt"), text);
        site.append(&format!("apiserver.files.\"/etc/{file}.txt\".source = \"{file}.txt\""));
    }
    let comment = site.ok("diff --format markdown");
    let outside = outside_code_blocks(&comment);
    assert!(comment.len() < 65_536 && comment.contains("restart kube-apiserver"));
    assert!(outside.ends_with("`clustergen diff` shows all.\n"), "{outside}");
    assert_eq!(outside.matches("<details>").count(), outside.matches("</details>").count());
}
