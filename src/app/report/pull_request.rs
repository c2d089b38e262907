//! A diff as Markdown, for a comment on a pull request.
//!
//! Whatever comes from a spec or a file stands inside a code block or `<code>`, where it can neither format the page
//! nor mention anybody.

use indexmap::IndexMap;

use crate::app::workspace::ChangesAndSteps;
use crate::base::prose::{self, count};
use crate::base::secrets;
use crate::base::text::{plain, printable};
use crate::cluster::plan::{self, FileChange, Kind};

/// GitHub takes comments of up to 65,536 characters.
const MOST_BYTES: usize = 60_000;
const STEP_BYTES: usize = 30_000;
/// For the findings, the notes and each diff.
const PART_BYTES: usize = 6_000;
const NAME_CHARACTERS: usize = 200;

pub struct Comment<'a> {
    pub cluster: &'a str,
    pub since: Option<&'a str>,
    pub report: &'a ChangesAndSteps,
    /// As a terminal would get them.
    pub findings: &'a str,
}

impl Comment<'_> {
    /// `diff` gives one file's unified diff.
    pub fn text(&self, diff: impl Fn(&FileChange) -> String) -> String {
        let report = self.report;
        let mut text = format!("## Cluster {}\n\n{}\n", code(self.cluster), self.summary());
        let notes: String = report.notes.iter().map(|note| format!("{}\n", printable(note))).collect();
        // A command may carry a flag from the spec.
        let steps = secrets::mask(&plain(&plan::text(&report.steps)));
        let parts = [
            ("Findings", plain(self.findings), PART_BYTES),
            ("Steps", steps, STEP_BYTES),
            ("Notes", notes, PART_BYTES),
        ];
        for (title, content, most) in parts.iter().filter(|(_, content, _)| !content.is_empty()) {
            text += &format!("\n### {title}\n\n{}", block("text", content, *most));
        }
        if report.changes.is_empty() || report.is_all_new() {
            return text;
        }

        // A pool of workers has one diff.
        let mut alike: IndexMap<String, Vec<&str>> = IndexMap::new();
        let (private, public): (Vec<_>, Vec<_>) = report.changes.iter().partition(|change| change.private);
        for change in public {
            let hunks = plain(&diff(change)).splitn(3, '\n').nth(2).unwrap_or_default().to_owned();
            alike.entry(hunks).or_default().push(&change.path);
        }
        let mut alike: Vec<_> = alike.into_iter().collect();
        // Settings say more to a reviewer than certificates do.
        alike.sort_by_key(|(_, paths)| paths[0].ends_with(".crt") || paths[0] == "README.md");
        text += "\n### Files\n";
        if !private.is_empty() {
            let paths: String =
                private.iter().map(|change| format!("{}\n", printable(&change.path))).collect();
            let title = format!("{}, not shown", count(private.len(), "private file"));
            text += &folded(&title, &block("text", &paths, PART_BYTES));
        }
        let mut left_out = 0;
        for (hunks, paths) in alike {
            let section =
                folded(&prose::list(paths.iter().map(|path| code(path))), &block("diff", &hunks, PART_BYTES));
            if text.len() + section.len() <= MOST_BYTES {
                text += &section;
            } else {
                left_out += paths.len();
            }
        }
        if left_out > 0 {
            text += &format!(
                "\nLeft out for length: {}. `clustergen diff` shows all.\n",
                count(left_out, "file")
            );
        }
        text
    }

    fn summary(&self) -> String {
        let ChangesAndSteps { changes, steps, first_start, .. } = self.report;
        let since = self.since.map_or("the last render".into(), code);
        let kinds = [(Kind::Added, "added"), (Kind::Changed, "changed"), (Kind::Removed, "removed")];
        let counts = kinds.into_iter().filter_map(|(kind, word)| {
            let number = changes.iter().filter(|change| change.change == kind).count();
            (number > 0).then(|| format!("{} {word}", count(number, "file")))
        });
        let files = if changes.is_empty() { "no file changes".into() } else { prose::list(counts) };
        let hosts: std::collections::BTreeSet<&String> = steps.iter().flat_map(|step| &step.hosts).collect();
        let work = match (first_start, steps.len(), hosts.len()) {
            (_, 0, _) => "Nothing to roll out".into(),
            (true, steps, _) => format!("This is a first start, in {}", count(steps, "step")),
            (_, steps, 0) => format!("Rolling it out takes {}", count(steps, "step")),
            (_, steps, hosts) => {
                format!("Rolling it out takes {}, on {}", count(steps, "step"), count(hosts, "host"))
            }
        };
        format!("Since {since}: {files}. {work}.")
    }
}

fn folded(title: &str, content: &str) -> String {
    format!("\n<details><summary>{title}</summary>\n\n{content}\n</details>\n")
}

fn code(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '<' | '>' | '`' | '*' | '_' | '[' | ']' | '\\' | '~' | '$' => format!("&#{};", u32::from(c)),
        _ => c.to_string(),
    };
    format!("<code>{}</code>", printable(text).chars().take(NAME_CHARACTERS).map(escape).collect::<String>())
}

/// The whole lines of `content` that fit in `most` bytes, behind a fence that nothing in them can close.
fn block(language: &str, content: &str, most: usize) -> String {
    let longest_run = |line: &str| line.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (mut shown, mut fence, mut left_out) = (String::new(), 3, 0);
    for line in content.lines() {
        let wider = fence.max(longest_run(line) + 1);
        if left_out > 0 || shown.len() + line.len() + 2 * wider > most {
            left_out += 1;
        } else {
            fence = wider;
            shown.extend([line, "\n"]);
        }
    }
    let fence = "`".repeat(fence);
    let rest = (left_out > 0).then(|| format!("\nLeft out for length: {}.\n", count(left_out, "line")));
    format!("{fence}{language}\n{shown}{fence}\n{}", rest.unwrap_or_default())
}
