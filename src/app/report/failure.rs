//! A failed step, with the end of its service's log and `diagnose`'s reading of it.

use super::diagnosis;
use crate::app::remote::Failure;
use crate::app::rules;
use crate::base::secrets::{mask, mask_prose};
use crate::base::text::printable_lines;
use crate::cluster::live::FOLDER;
use crate::lint::diagnose::diagnose;

const LINES_SHOWN: usize = 15;

pub fn text(failure: &Failure) -> String {
    let host = failure.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
    let mut text =
        format!("error: \"{}\" failed{host}:\n{}", failure.title, last_lines(&mask_prose(&failure.message)));
    for (service, log) in &failure.logs {
        text += &format!("\nThe log of {service}{host} ends:\n{}", last_lines(&mask(log)));
    }
    let evidence: Vec<&str> =
        failure.logs.iter().map(|(_, log)| log.as_str()).chain([failure.message.as_str()]).collect();
    match diagnose(evidence.join("\n").as_bytes(), rules::suspects()) {
        Ok(reading) if !reading.causes.is_empty() => {
            text += &format!("\n{}", diagnosis::text(&reading, None))
        }
        _ if failure.logs.is_empty() => {}
        _ => text += "\n`clustergen diagnose` knows no cause for these lines.\n",
    }
    match &failure.undone {
        Some(Ok(())) => {
            text + &format!("\nThe old files are back{host}, and it passes its checks on them.\n")
        }
        Some(Err(reason)) => {
            text + &format!("\nGoing back to the old files failed too:\n{}", last_lines(&mask_prose(reason)))
        }
        None if failure.logs.is_empty() => text,
        None => {
            text + &format!(
                "\nThe step was not taken back. Any files that it replaced are in {FOLDER}/old.\n"
            )
        }
    }
}

/// Keeps the first line too, which has the command.
fn last_lines(text: &str) -> String {
    let text = printable_lines(text.trim_end());
    let lines: Vec<&str> = text.lines().collect();
    let start = lines.len().saturating_sub(LINES_SHOWN);
    let first = lines.first().filter(|first| start > 0 && first.starts_with('`'));
    first.into_iter().chain(&lines[start..]).map(|line| format!("  {line:.400}\n")).collect()
}
