//! Steps for people to read.

use anstyle::Style;

use super::{Printed, Site, Step, WHOLE_HOST};
use crate::base::prose::{self, MOST_NAMED};
use crate::base::text::printable;
use crate::cluster::render::BALANCER_PATH;

pub fn text(steps: &[Printed]) -> String {
    let bold = Style::new().bold();
    let mut text = String::new();
    for (index, step) in steps.iter().enumerate() {
        text += &format!("{bold}{}. {}{bold:#}{}\n", index + 1, step.title, site(step));
        let mut line = |label: &str, content: &str| text += &format!("   {label:<8}{}\n", printable(content));
        // The title's list is cut, and a render's steps cannot be printed a second time.
        if step.hosts.len() > MOST_NAMED {
            line("hosts", &step.hosts.join(" "));
        }
        if !step.note.is_empty() {
            line("note", &step.note);
        }
        step.programs.iter().for_each(|one| line("install", &format!("{} {}", one.name, one.version)));
        step.copy.iter().for_each(|path| line("copy", &copied(step, path)));
        for (index, part) in step.run.iter().flat_map(|command| command.lines().enumerate()) {
            line(if index == 0 { "run" } else { "" }, part);
        }
        step.remove.iter().for_each(|path| line("remove", path));
        step.check.iter().for_each(|command| line("check", command));
    }
    text
}

/// Without the commands, for steps that nobody has to type.
pub fn outline(steps: &[Step]) -> String {
    let bold = Style::new().bold();
    let mut text = String::new();
    for (index, step) in steps.iter().enumerate() {
        let hosts =
            if step.hosts.is_empty() { String::new() } else { format!(", on {}", prose::list(&step.hosts)) };
        text += &format!("{bold}{}. {}{bold:#}{hosts}\n", index + 1, step.title);
        let copied = step.copy.iter().map(|path| if path == WHOLE_HOST { "every file" } else { path });
        let lines = [
            ("note", (!step.note.is_empty()).then(|| step.note.clone())),
            ("copy", (!step.copy.is_empty()).then(|| prose::list(copied))),
            ("remove", (!step.remove.is_empty()).then(|| prose::list(&step.remove))),
        ];
        for (label, content) in lines {
            text.extend(content.map(|content| format!("   {label:<8}{}\n", printable(&content))));
        }
    }
    text
}

/// For the first start, which removes nothing.
pub fn markdown(steps: &[Printed]) -> String {
    let mut text = String::new();
    for (index, step) in steps.iter().enumerate() {
        text += &format!("### {}. {}{}\n\n", index + 1, step.title, site(step));
        if !step.note.is_empty() {
            text += &format!("{}\n\n", step.note);
        }
        for path in &step.copy {
            text += &format!("Copy {}, then:\n\n", copied(step, path));
        }
        let commands = [step.run.as_slice(), &step.check].concat();
        text.extend((!commands.is_empty()).then(|| format!("```sh\n{}\n```\n\n", commands.join("\n"))));
    }
    text.truncate(text.len().saturating_sub(1));
    text
}

fn copied(step: &Printed, path: &str) -> String {
    match step.on {
        Site::LoadBalancer => format!("{BALANCER_PATH} to {path}"),
        _ if path == WHOLE_HOST => "everything in hosts/NAME/ to /".into(),
        _ => path.to_owned(),
    }
}

fn site(step: &Printed) -> String {
    let hosts = prose::list(&step.hosts);
    match step.on {
        Site::Operator | Site::LoadBalancer => String::new(),
        Site::Hosts if step.hosts.len() > 1 && !step.check.is_empty() => {
            format!(", on {hosts}, one at a time")
        }
        Site::Hosts => format!(", on {hosts}"),
    }
}
