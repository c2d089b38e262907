//! systemd services, with their drop-ins and environment files.

mod lines;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use self::lines::{logical_lines, lost_line, specifiers};
use super::command::{self, Launch};
use super::env::{self, Loader};
use super::form::{Form, file_name, folder, without_template_ending};
use super::site::{Site, SiteKind};
use super::template::Text;
use super::words::{Environment, Traced, Variable, is_variable_name, substitute};
use crate::files::{File, Place};
use crate::model::{Defect, DefectKind, Origin, Process, Word, Written};
use crate::release::{Program, Version};

/// One service: its main file, if the tree has it, and its drop-ins by name.
#[derive(Default)]
struct Files<'a> {
    main: Option<File<'a>>,
    drop_ins: BTreeMap<&'a str, File<'a>>,
}

/// What the files say once later ones have overruled earlier ones.
#[derive(Default)]
struct Service {
    start: Vec<Traced>,
    start_was_reset: Option<Place>,
    preparation: Vec<Traced>,
    environment: Environment,
    environment_files: Vec<Traced>,
    version: Option<Written<Version>>,
    oneshot: bool,
    templated: bool,
    conditional: bool,
    defects: Vec<Defect>,
}

/// The cluster programs that the site's units start. `is_whole` says that the site is a real machine's
/// files, so that a variable which they do not define is empty rather than a template's.
pub fn read(site: &mut Site<'_>, is_whole: bool) -> Vec<Process> {
    let mut services: BTreeMap<&str, Files<'_>> = BTreeMap::new();
    let mut units: Vec<File<'_>> =
        site.files.iter().filter(|(_, form)| *form == Form::Unit).map(|&(file, _)| file).collect();
    // For equal names, /etc beats /run, which beats the rest.
    units.sort_by_key(|file| {
        site.host_path(*file).map(|path| ["/etc/", "/run/"].map(|top| path.starts_with(top)))
    });
    for file in units {
        let name = file_name(without_template_ending(file.path));
        let parent = file_name(folder(file.path).trim_end_matches('/'));
        match parent.strip_suffix(".d").filter(|unit| unit.ends_with(".service")) {
            Some(unit) if name.ends_with(".conf") => {
                services.entry(unit).or_default().drop_ins.insert(name, file);
            }
            Some(_) => {}
            None if site.is_root() && (!name.ends_with(".service") || parent.ends_with(".wants")) => {}
            None => services.entry(name).or_default().main = Some(file),
        }
    }
    services.into_iter().filter_map(|(name, files)| start(site, name, &files, is_whole)).collect()
}

fn start<'a>(site: &mut Site<'a>, name: &str, files: &Files<'a>, is_whole: bool) -> Option<Process> {
    let all = || files.main.iter().chain(files.drop_ins.values()).copied();
    let mentions =
        |file: File<'_>| file.text().is_none_or(|text| text.contains("etcd") || text.contains("kube"));
    if !name.starts_with("etcd") && !all().any(mentions) {
        return None;
    }
    // An empty file in /etc masks the unit.
    if site.find(&format!("/etc/systemd/system/{name}")).is_some_and(|file| file.bytes.is_empty()) {
        return None;
    }
    let mut service = Service::default();
    for file in all() {
        service.take(&site.text(file)?);
    }
    // A drop-in that is fetched at boot, or wholly a template, has no section to be known by.
    let drop_ins = site.under(&format!("/etc/systemd/system/{name}.d"));
    service.conditional |= drop_ins.into_iter().filter_map(Text::of).any(|text| text.conditional);
    let unseen = service.load_environment_files(site);
    let is_whole = is_whole && unseen.is_empty() && !service.templated && !service.environment.is_empty();
    let mut process = service.launch(site, name, is_whole)?;
    // An optional file is really absent if its folder is in the tree and the settings come from elsewhere.
    let may_exist = |path: &Traced| {
        !(site.kind == SiteKind::Machine && path.text.starts_with("-/etc/")) || process.flags.is_empty()
    };
    for path in unseen.iter().filter(|path| may_exist(path)).collect::<Vec<_>>() {
        process.complete = false;
        site.skip(
            &path.place().path,
            format!(
                "{} is not in the tree, so the flags of {} are not all known",
                path.text.trim_start_matches('-'),
                process.program
            ),
        );
    }
    process.complete &= !service.conditional && (files.main.is_some() || site.is_root());
    // The kubelet's packaged unit has no flags, and relies on a drop-in that the tree may lack.
    process.complete &=
        process.program != Program::Kubelet || !process.arguments.is_empty() || !service.defects.is_empty();
    if service.conditional {
        process.positionals.clear();
    }
    if let Some(version) = service.stated_version(process.program).filter(|_| process.version.is_none()) {
        (process.version, process.version_place) = (Some(version.value), Some(version.place));
    }
    service.check_start(&mut process, files.main.is_some());
    if !service.templated {
        let deprived = Some(process.place.clone());
        site.defects
            .extend(service.defects.into_iter().map(|defect| Defect { process: deprived.clone(), ..defect }));
    }
    Some(process)
}

impl Service {
    fn take(&mut self, file: &Text<'_>) {
        self.templated |= file.templated;
        self.conditional |= file.conditional;
        let mut section = String::new();
        let mut previous: Option<Place> = None;
        let mut reported = false;
        for line in logical_lines(file) {
            let text = line.text.as_str();
            if let Some(name) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                name.clone_into(&mut section);
            } else if text.starts_with(['-', '$']) && section == "Service" {
                if !std::mem::replace(&mut reported, true) {
                    self.defects.push(lost_line(&line, previous.as_ref()));
                }
            } else if let Some((key, value)) = text.split_once('=') {
                let value = line.tail(text.len() - value.trim_start().len());
                self.assign(&section, key.trim_end(), value, &line.place_of(0, key.len()));
            }
            let last_word = text.rfind(' ').map_or(0, |space| space + 1);
            previous = Some(line.place_of(last_word, text.len()));
        }
    }

    fn assign(&mut self, section: &str, key: &str, value: Traced, key_place: &Place) {
        let list = match (section, key) {
            ("Service", "ExecStart") => &mut self.start,
            ("Service", "ExecStartPre") => &mut self.preparation,
            ("Service", "EnvironmentFile") => &mut self.environment_files,
            ("Service", "Environment") => return self.assign_variables(&value),
            ("Service", "Type") => return self.oneshot = value.text == "oneshot",
            ("Unit", "X-Version") => {
                return self.version =
                    value.text.parse().ok().map(|version| Written::new(version, &value.place()));
            }
            _ => return,
        };
        if value.text.is_empty() {
            list.clear();
            self.start_was_reset =
                (key == "ExecStart").then(|| key_place.clone()).or(self.start_was_reset.take());
        } else {
            list.push(value);
        }
    }

    fn assign_variables(&mut self, line: &Traced) {
        if line.text.is_empty() {
            self.environment.clear();
        }
        let remedy = "Put the whole assignment in quotes: Environment=\"NAME=--one --two\".";
        let words = line.split().unwrap_or_else(|quote| {
            self.defects.push(Defect::new(
                DefectKind::IgnoredText,
                &quote,
                "systemd skips an assignment whose quote never closes",
                remedy,
            ));
            Vec::new()
        });
        for word in words {
            match word.text.split_once('=').filter(|(name, _)| is_variable_name(name)) {
                Some((name, _)) => {
                    let mut value = word.tail(name.len() + 1);
                    if value.text.contains('%') {
                        value = Traced::of(&Word::new(
                            specifiers(&value.text).unwrap_or_else(|_| "$unknown".into()),
                            &value.place(),
                        ));
                    }
                    self.environment.insert(
                        name.to_owned(),
                        Variable { name_place: word.place_of(0, name.len()), value },
                    );
                }
                None if word.text.starts_with('-') => {
                    let flag = word.text.split('=').next().unwrap_or_default();
                    let problem =
                        format!("systemd drops {flag}, because an unquoted value ends at the first space");
                    self.defects.push(Defect::new(DefectKind::IgnoredText, &word.place(), problem, remedy));
                }
                None => {}
            }
        }
    }

    /// These override `Environment=` whatever the order. Returns the files that the tree lacks.
    fn load_environment_files(&mut self, site: &mut Site<'_>) -> Vec<Traced> {
        let mut unseen = Vec::new();
        for entry in std::mem::take(&mut self.environment_files) {
            let found = site.find(entry.text.trim_start_matches('-'));
            match found.and_then(|file| site.text(file)) {
                Some(file) => {
                    self.conditional |= file.conditional;
                    self.templated |= file.templated;
                    self.defects.extend(env::read(&file, Loader::Systemd, &mut self.environment));
                }
                None => unseen.push(entry),
            }
        }
        unseen
    }

    fn launch(&mut self, site: &mut Site<'_>, name: &str, is_whole: bool) -> Option<Process> {
        let Some(start) = self.start.last().cloned() else {
            // Distributions ship etcd's unit, and people add only its variables.
            let (_, first) = self
                .environment
                .iter()
                .find(|(variable, _)| name.starts_with("etcd") && variable.starts_with("ETCD_"))?;
            return Some(command::etcd_from_variables(
                site,
                &self.environment,
                Origin::Unit,
                &first.name_place,
            ));
        };
        // A container may be made in a preparation step, and only attached to by the start command.
        let preparation = self.preparation.clone();
        let makes_container = |line: &&Traced| line.text.contains(" run ") || line.text.contains(" create ");
        std::iter::once(&start).chain(preparation.iter().filter(makes_container)).find_map(|line| {
            let (words, sound) = self.expand(line, is_whole);
            let mut process =
                command::recognise(site, Launch::new(words, self.environment.clone(), Origin::Unit))?;
            process.complete &= sound;
            Some(process)
        })
    }

    /// The arguments of a command line, and whether systemd accepts it.
    fn expand(&mut self, line: &Traced, is_whole: bool) -> (Vec<Word>, bool) {
        let written = match line.split() {
            Ok(words) => words,
            Err(quote) => {
                let problem = "systemd refuses the unit, because this quote never closes";
                self.defects.push(Defect::new(
                    DefectKind::InvalidUnit,
                    &quote,
                    problem,
                    "Close the quote, or remove it.",
                ));
                let executable = line.text.split_whitespace().next().unwrap_or_default();
                return (vec![Word::new(executable, &line.place_of(0, executable.len()))], false);
            }
        };
        let is_empty = |name: &str| is_whole && !name.bytes().any(|byte| byte.is_ascii_lowercase());
        let mut words = Vec::new();
        for word in written {
            let text = specifiers(&word.text).unwrap_or_else(|specifier| {
                let problem = format!(
                    "systemd refuses the unit, because %{specifier} is not a specifier that it knows"
                );
                self.defects.push(Defect::new(
                    DefectKind::InvalidUnit,
                    &word.place(),
                    problem,
                    "Write %% for a percent sign.",
                ));
                "$unknown".into()
            });
            match text
                .strip_prefix('$')
                .filter(|name| is_variable_name(name))
                .map(|name| (name, self.environment.get(name)))
            {
                Some((_, Some(variable))) => match variable.value.split() {
                    Ok(parts) => words.extend(parts.iter().map(Traced::word)),
                    Err(_) => words.push(Word::unknown(&word.place())),
                },
                Some((name, None)) if is_empty(name) || name.contains("ARGS") || name.contains("OPT") => {}
                _ => {
                    self.defects.extend(self.unexpanded(&word));
                    let value_of = |name: &str| {
                        self.environment
                            .get(name)
                            .map(|variable| variable.value.text.as_str())
                            .or(is_empty(name).then_some(""))
                    };
                    words.push(Word::new(substitute(&text, ("${", '}'), value_of), &word.place()));
                }
            }
        }
        (words, true)
    }

    /// `--flag=$NAME`, where the unit defines `NAME` and so means it to be expanded.
    fn unexpanded(&self, word: &Traced) -> Option<Defect> {
        let (flag, value) = word.text.split_once('=').filter(|(flag, _)| flag.starts_with("--"))?;
        let (_, after) = value.split_once('$')?;
        let name = after.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
        let variable = self.environment.get(name)?;
        let problem = format!(
            "{flag} receives the text ${name}, because systemd expands that form only as a whole word"
        );
        let defect = Defect::new(
            DefectKind::UnexpandedVariable,
            &word.place(),
            problem,
            "Put braces round the name: ${NAME}.",
        );
        Some(defect.related(&variable.name_place, "its value is set here"))
    }

    fn check_start(&mut self, process: &mut Process, has_main_file: bool) {
        match (self.start.as_slice(), &self.start_was_reset) {
            ([first, second, ..], _) if !self.oneshot => {
                let problem = "systemd refuses the unit, because it has more than one ExecStart";
                let remedy = "Clear the earlier command with an empty `ExecStart=` line above this one.";
                let executable =
                    |line: &Traced| line.place_of(0, line.text.find(' ').unwrap_or(line.text.len()));
                let defect = Defect::new(DefectKind::InvalidUnit, &executable(second), problem, remedy);
                self.defects.push(defect.related(&executable(first), "the first ExecStart"));
            }
            ([], Some(reset)) if has_main_file => {
                let problem =
                    "systemd refuses the unit, because this clears ExecStart and nothing sets it again";
                self.defects.push(Defect::new(
                    DefectKind::InvalidUnit,
                    reset,
                    problem,
                    "Add the command below this line.",
                ));
            }
            _ => {}
        }
        // A backslash that fails to continue the line is passed to the program instead.
        let is_backslash = |word: &Word| word.text.trim() == "\\";
        let lost = self.defects.iter_mut().find(|defect| defect.kind == DefectKind::IgnoredText);
        if let Some(lost) = lost.filter(|_| process.positionals.iter().any(is_backslash)) {
            lost.kind = DefectKind::BrokenContinuation;
            process.positionals.retain(|word| !is_backslash(word));
        }
    }

    /// From `X-Version`, a wrapper's image tag, or the URL that the program is downloaded from.
    fn stated_version(&self, program: Program) -> Option<Written<Version>> {
        static IN_URL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"https?://\S*?/(v[0-9]+\.[0-9]+\.[0-9]+)/(\S*)").expect("the pattern is valid")
        });
        let prefix = if program == Program::Etcd { "ETCD" } else { "KUBELET" };
        let tagged = ["IMAGE_TAG", "VERSION"].iter().find_map(|ending| {
            let value = &self.environment.get(&format!("{prefix}_{ending}"))?.value;
            Some(Written::new(value.text.parse().ok()?, &value.place()))
        });
        let downloaded = || {
            self.preparation.iter().find_map(|line| {
                let url = IN_URL
                    .captures_iter(&line.text)
                    .find(|url| file_name(&url[2]).starts_with(program.name()))?;
                let version = url.get(1)?;
                Some(Written::new(
                    version.as_str().parse().ok()?,
                    &line.place_of(version.start(), version.end()),
                ))
            })
        };
        self.version.clone().or(tagged).or_else(downloaded)
    }
}
