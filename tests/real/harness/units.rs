//! systemd units, drop-ins and env files. Written apart from the product's readers, so that it can judge them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::service::{Service, quote};

/// Later folders win.
const FOLDERS: [&str; 3] = ["usr/lib/systemd/system", "run/systemd/system", "etc/systemd/system"];

type Variables = BTreeMap<String, String>;

/// The assignments of a unit and its drop-ins, as `(section, key, value)`. Env files are read at each start.
#[derive(Clone)]
pub struct Unit(Vec<(String, String, String)>);

/// The files in `folder` whose names end so, by the rest of the name.
pub fn files_in(folder: &Path, ending: &str) -> BTreeMap<String, String> {
    let read = |entry: fs::DirEntry| {
        let name = entry.file_name().to_str()?.strip_suffix(ending)?.to_owned();
        Some((name, fs::read_to_string(entry.path()).ok()?))
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(read).collect()
}

fn layered(root: &Path, below: &str, ending: &str) -> BTreeMap<String, String> {
    FOLDERS.iter().flat_map(|folder| files_in(&root.join(folder).join(below), ending)).collect()
}

pub fn names(root: &Path) -> Vec<String> {
    layered(root, "", ".service").into_keys().collect()
}

impl Unit {
    pub fn load(root: &Path, name: &str) -> Result<Self, String> {
        let main =
            layered(root, "", ".service").remove(name).ok_or(format!("Unit {name}.service not found."))?;
        let drop_ins = layered(root, &format!("{name}.service.d"), ".conf");
        Ok(Self(
            [main].into_iter().chain(drop_ins.into_values()).flat_map(|text| assignments(&text)).collect(),
        ))
    }

    /// The values of a key in `[Service]`. An empty one forgets those before it.
    fn list(&self, key: &str) -> Vec<&str> {
        let all = self.0.iter().filter(|entry| entry.0 == "Service" && entry.1 == key);
        let all: Vec<_> = all.map(|entry| entry.2.as_str()).collect();
        all.rsplit(|value| value.is_empty()).next().unwrap().to_vec()
    }

    fn last(&self, key: &str) -> Option<&str> {
        self.list(key).pop()
    }

    pub fn restarts(&self) -> bool {
        matches!(self.last("Restart"), Some("always" | "on-failure"))
    }

    pub fn notifies(&self) -> bool {
        self.last("Type") == Some("notify")
    }

    pub fn service(&self, root: &Path, host: &str) -> Result<Service, String> {
        let env = self.environment(root, host)?;
        let command = |line: &str| -> Result<Vec<String>, String> {
            let words = words(line.trim_start_matches(['-', '+']), true)?;
            let words: Result<Vec<_>, _> =
                words.iter().map(|word| substitute(&specifiers(word, host)?, &env)).collect();
            Ok(words?.concat())
        };
        let argv = match self.list("ExecStart")[..] {
            [line] => command(line)?,
            [] => return Err("Service has no ExecStart= setting. Refusing.".into()),
            _ => return Err("Service has more than one ExecStart= setting. Refusing.".into()),
        };
        let user = self.last("User");
        let mut before = Vec::new();
        for (key, parent) in
            [("StateDirectory", "/var/lib"), ("LogsDirectory", "/var/log"), ("RuntimeDirectory", "/run")]
        {
            let mode = self.last(&format!("{key}Mode")).unwrap_or("0755");
            for folder in self.list(key).iter().flat_map(|value| value.split_whitespace()) {
                before.push(format!("install -d -m {mode} -o {} {parent}/{folder}", user.unwrap_or("root")));
            }
        }
        before.extend(self.last("WorkingDirectory").map(|folder| format!("cd {}", quote(folder))));
        for line in self.list("ExecStartPre") {
            let words: Vec<_> = command(line)?.iter().map(|word| quote(word)).collect();
            before.push(words.join(" ") + if line.starts_with('-') { " || true" } else { "" });
        }
        Ok(Service { argv, env, volumes: None, before, user: user.map(String::from) })
    }

    fn environment(&self, root: &Path, host: &str) -> Result<Variables, String> {
        let mut env = Variables::new();
        for line in self.list("Environment") {
            for word in words(line, true).unwrap_or_default() {
                env.extend(
                    specifiers(&word, host)?.split_once('=').map(|(name, value)| (name.into(), value.into())),
                );
            }
        }
        for entry in self.list("EnvironmentFile") {
            match fs::read_to_string(root.join(entry.trim_start_matches(['-', '/']))) {
                Ok(text) => env.extend(env_file(&text)),
                Err(_) if entry.starts_with('-') => {}
                Err(error) => return Err(format!("Failed to load environment files: {entry}: {error}")),
            }
        }
        env.retain(|name, _| !name.is_empty() && name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric()));
        Ok(env)
    }
}

fn assignments(text: &str) -> Vec<(String, String, String)> {
    let (mut found, mut section, mut joined) = (Vec::new(), String::new(), String::new());
    let lines = text.trim_start_matches('\u{feff}').lines().chain([""]);
    for line in lines.filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        joined += line;
        if line.chars().rev().take_while(|&c| c == '\\').count() % 2 == 1 {
            joined.pop();
            joined.push(' ');
            continue;
        }
        if let Some(name) = joined.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            section = name.into();
        } else if let Some((key, value)) = joined.split_once('=') {
            found.push((section.clone(), key.trim().into(), value.trim().into()));
        }
        joined.clear();
    }
    found
}

/// Splits at blanks outside quotes. A unit's own text has C escapes; in a variable's value, a backslash only
/// protects the next character.
fn words(line: &str, c_escapes: bool) -> Result<Vec<String>, String> {
    let (mut words, mut word, mut open) = (Vec::new(), None::<String>, None);
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match (c, open) {
            (' ' | '\t' | '\n' | '\r', None) => words.extend(word.take()),
            ('"' | '\'', None) => (open, _) = (Some(c), word.get_or_insert_default()),
            _ if Some(c) == open => open = None,
            ('\\', _) if c_escapes => word.get_or_insert_default().push_str(&unescape(&mut chars)),
            ('\\', _) => word.get_or_insert_default().extend(chars.next()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    if open.is_some() && c_escapes {
        return Err(format!("Unbalanced quoting: {line}"));
    }
    words.extend(word);
    Ok(words)
}

fn unescape(chars: &mut std::str::Chars) -> String {
    match chars.next() {
        Some('n') => "\n".into(),
        Some('r') => "\r".into(),
        Some('t') => "\t".into(),
        Some('s') => " ".into(),
        Some(kind @ ('x' | 'u')) => {
            let digits: String = chars.take(if kind == 'x' { 2 } else { 4 }).collect();
            let code = u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32);
            code.map_or(format!("\\{kind}{digits}"), String::from)
        }
        Some(c @ ('\\' | '"' | '\'')) => c.into(),
        other => ['\\'].into_iter().chain(other).collect(),
    }
}

fn specifiers(word: &str, host: &str) -> Result<String, String> {
    let (mut text, mut chars) = (String::new(), word.chars().peekable());
    while let Some(c) = chars.next() {
        match chars.next_if(|&next| c == '%' && (next == '%' || next.is_ascii_alphanumeric())) {
            None | Some('%') => text.push(c),
            Some('H' | 'l') => text += host,
            Some(_) => return Err(format!("Failed to resolve unit specifiers in {word}")),
        }
    }
    Ok(text)
}

fn substitute(word: &str, env: &Variables) -> Result<Vec<String>, String> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\$|\$\{([^}:]*)\}").unwrap());
    let value = |name: &str| env.get(name).map_or("", String::as_str);
    match word.strip_prefix('$') {
        Some(name) if !name.starts_with(['$', '{']) => words(value(name), false),
        _ => {
            let replace = |found: &Captures| found.get(1).map_or("$", |name| value(name.as_str()));
            Ok(vec![REFERENCE.replace_all(word, replace).into_owned()])
        }
    }
}

fn env_file(text: &str) -> Variables {
    let (mut found, mut chars) = (Variables::new(), text.chars().peekable());
    let ends_line = |c: char| c == '\n' || c == '\r';
    while chars.peek().is_some() {
        let name: String = std::iter::from_fn(|| chars.next_if(|&c| c != '=' && !ends_line(c))).collect();
        if name.trim_start().starts_with(['#', ';']) || chars.peek() != Some(&'=') {
            chars.find(|&c| ends_line(c));
            continue;
        }
        chars.next();
        // Quotes count until the first bare character, and only bare blanks are trimmed from the end.
        let (mut value, mut kept, mut open, mut bare) = (String::new(), 0, None, false);
        while let Some(c) = chars.next() {
            match (c, open) {
                (_, None) if ends_line(c) => break,
                (' ' | '\t', None) if !bare => continue,
                (' ' | '\t', None) => {
                    value.push(c);
                    continue;
                }
                ('"' | '\'', None) if !bare => open = Some(c),
                _ if Some(c) == open => open = None,
                ('\\', None | Some('"')) => match chars.next() {
                    None | Some('\n') => {}
                    Some(next) if open.is_none() || "\"\\`$".contains(next) => value.push(next),
                    Some(next) => value.extend(['\\', next]),
                },
                _ => value.push(c),
            }
            bare |= open.is_none() && c != '"' && c != '\'';
            kept = value.len();
        }
        value.truncate(kept);
        found.insert(name.trim().into(), value);
    }
    found
}
