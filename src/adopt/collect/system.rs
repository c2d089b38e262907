//! The files of the machine around a host's programs. Most serve other purposes too and may hold anybody's
//! secrets, so only the lines that lint reads are taken.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::Disk;
use super::paths::tidy;
use super::redact::{self, Form};
use crate::base::paths::file_name;
use crate::lint::model::{Host, Runtime};
use crate::lint::read::system::{BOOT_SCRIPTS, PATHS, SCRIPTED, Subject, judged_sysctl};
use crate::release::Program;

/// The first words of the lines from which lint learns what HAProxy forwards.
const HAPROXY_WORDS: &str = "backend bind default-server default_backend defaults frontend global listen mode peers resolvers server use_backend userlist";

/// By path, without secrets. One that cannot be read is left out, since no cluster program needs it.
pub fn files(disk: &dyn Disk, hosts: &[Host]) -> BTreeMap<String, String> {
    let below = |path: &str| {
        if path.ends_with('/') { disk.list(path, 3).unwrap_or_default() } else { vec![path.to_owned()] }
    };
    let text = |path: &str| Some(String::from_utf8_lossy(&disk.read(path).ok()??).into_owned());
    let mut files = BTreeMap::new();
    for path in BOOT_SCRIPTS.into_iter().flat_map(below) {
        let Some(text) = text(&path) else { continue };
        let mut words = SCRIPTED.into_iter().filter(|word| text.contains(word)).peekable();
        if words.peek().is_some() {
            files.insert(
                path,
                format!("{}# It mentions {}.\n", redact::FILE, Vec::from_iter(words).join(" and ")),
            );
        } else if text.is_empty() && file_name(&path).contains("swap") {
            files.insert(path, text);
        }
    }
    let listed =
        PATHS.iter().flat_map(|(subject, paths)| paths.iter().map(|path| (*subject, path.to_string())));
    for (subject, start) in listed.chain(named(hosts)).filter(|(subject, _)| *subject != Subject::Elsewhere) {
        for path in below(&start) {
            files.extend(text(&path).and_then(|text| public(subject, &path, &text)).map(|text| (path, text)));
        }
    }
    files
}

/// The files, and the folders with a `/` at their end, that settings name.
fn named(hosts: &[Host]) -> Vec<(Subject, String)> {
    let kubelets = hosts.iter().flat_map(Host::running).filter(|running| running.program == Program::Kubelet);
    let resolvers =
        kubelets.filter_map(|kubelet| kubelet.process.flag_or_field("resolv-conf", "resolvConf").value());
    let runtimes =
        hosts.iter().flat_map(|host| &host.system.runtimes).filter(|runtime| runtime.kind != Runtime::Docker);
    let folders = runtimes.filter_map(|runtime| runtime.cni_configs.clone().value());
    let resolvers = resolvers
        .filter(|path| !path.starts_with("/dev/"))
        .filter_map(|path| Some((Subject::Resolver, tidy(path)?)));
    resolvers.chain(folders.filter_map(|folder| Some((Subject::Json, tidy(&folder)? + "/")))).collect()
}

/// None if the file says nothing to lint.
fn public(subject: Subject, path: &str, text: &str) -> Option<String> {
    let is_named = |endings: &[&str]| endings.iter().any(|ending| path.ends_with(ending));
    let kept = match subject {
        // Even with no such line, it hides its namesakes.
        Subject::Sysctls => {
            only(text, |line| judged_sysctl(line.split('=').next().unwrap_or_default()).is_some())
        }
        Subject::Plain => text.to_owned(),
        Subject::ModuleRules => {
            Some(only(text, |line| line.contains("netfilter"))).filter(|kept| !kept.is_empty())?
        }
        Subject::Mounts => only(text, |line| line.split_whitespace().nth(2) == Some("swap")),
        Subject::KernelArguments => only(text, |line| line.contains("cgroup") || line.contains("root=")),
        Subject::Proxies => only(text, |line| line.to_ascii_lowercase().contains("_proxy=")),
        Subject::Resolver => only(text, |line| line.starts_with("nameserver")),
        Subject::Presence => return Some(redact::FILE.to_owned()),
        Subject::Toml if is_named(&[".toml", ".conf"]) || text.parse::<toml::Table>().is_ok() => {
            return redact::without_secrets(text.as_bytes(), Form::Toml);
        }
        Subject::Json if is_named(&[".conf", ".conflist", ".json", "_state"]) => {
            return redact::without_secrets(text.as_bytes(), Form::Json);
        }
        Subject::Toml | Subject::Json | Subject::Elsewhere => return None,
    };
    redact::without_secrets(kept.as_bytes(), Form::Lines)
}

/// The other lines are left empty, so that these keep their numbers.
fn only(text: &str, keep: impl Fn(&str) -> bool) -> String {
    let lines: Vec<&str> = text.lines().map(|line| if keep(line.trim()) { line } else { "" }).collect();
    let kept = lines.join("\n");
    if kept.trim().is_empty() { String::new() } else { format!("{}\n", kept.trim_end()) }
}

/// What HAProxy listens on and forwards to. A health check keeps only its kind, since it may send a password.
pub fn balancer(text: &str) -> String {
    let line = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [first, ..] if HAPROXY_WORDS.split(' ').any(|word| word == first) => {
            line.split(['#', '{']).next().unwrap_or_default().to_owned()
        }
        ["option", kind, ..] => format!("  option {kind}"),
        ["http-check" | "tcp-check", "connect", ..] => line.to_owned(),
        _ => String::new(),
    };
    text.lines().map(|whole| line(whole) + "\n").chain([redact::FILE.to_owned()]).collect()
}

/// Each of keepalived's instances, with its router id and the addresses that it floats.
pub fn routers(text: &str) -> String {
    let code = text.lines().map(|line| line.split(['#', '!']).next().unwrap_or_default());
    let code = code.collect::<Vec<_>>().join(" ").replace('{', " { ").replace('}', " } ");
    let words: Vec<&str> = code.split_whitespace().collect();
    let instance = |(number, words): (usize, &[&str])| {
        let after = |key: &'static str| words.iter().skip_while(move |word| **word != key).skip(1);
        let id: u8 = after("virtual_router_id").next()?.parse().ok()?;
        let listed = after("virtual_ipaddress").take_while(|word| **word != "}");
        let addresses = listed.filter_map(|word| word.split('/').next()?.parse::<IpAddr>().ok());
        let addresses: String = addresses.map(|address| format!("    {address}\n")).collect();
        Some(format!(
            "vrrp_instance i{number} {{\n  virtual_router_id {id}\n  virtual_ipaddress {{\n{addresses}  }}\n}}\n"
        ))
    };
    let instances = words.split(|word| *word == "vrrp_instance").enumerate().skip(1);
    instances.filter_map(instance).chain([redact::FILE.to_owned()]).collect()
}
