//! One host against the render: which files differ, and what each service needs.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use time::OffsetDateTime;

use super::record::{HostRecord, Started};
use super::survey::{FIRST_START_ONLY, has_own_probe};
use super::{Found, Survey, Wanted};
use crate::base::digest::sha256;
use crate::base::version::Version;
use crate::base::x509::Pem;
use crate::cluster::keys::Authority;
use crate::cluster::pki::Leaf;
use crate::cluster::plan::{self, Health, Need, STORED_CONFIG, ServiceFacts};
use crate::cluster::render::Installed;
use crate::cluster::render::kubeadm::{CONFIG, KUBELET_KUBECONFIG, files_made_for, manifest_path};
use crate::cluster::render::services::{self, ETCD, ETCD_ENV, KUBELET, PROXY, Service};
use crate::cluster::render::systemd::{IN_PLACE_OF_PACKAGES, unit_of};
use crate::cluster::spec::{Host, Install};
use crate::release::Program;

/// A process's start is known to a second, and so is a file's change.
const CLOCK_SLACK: i64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Difference {
    Missing,
    Changed,
    /// Only its owner or mode.
    Mode,
    /// An earlier render had it.
    Obsolete,
}

#[derive(Debug, Default)]
pub struct Drift {
    pub files: BTreeMap<String, Difference>,
    /// Those that the host is to run, and those that it was given before.
    pub services: BTreeMap<String, ServiceFacts>,
    /// Of what runs, or last ran.
    pub versions: BTreeMap<String, Version>,
    /// The certificate that ends first, of those that it uses.
    pub expiry: Option<(String, OffsetDateTime)>,
    /// The host's record, with what the survey has shown and what is owed.
    pub record: HostRecord,
}

struct Comparison<'a> {
    wanted: Wanted<'a>,
    name: &'a str,
    survey: &'a Survey,
    record: &'a HostRecord,
    files: BTreeMap<String, Difference>,
    /// Whether the first control plane has the rendered kubeadm config, from which the others' settings come.
    shared_config_is_current: bool,
}

impl Drift {
    /// By host, for each that answered.
    pub fn of_all(wanted: Wanted<'_>, found: &Found) -> BTreeMap<String, Self> {
        let first = &wanted.lock.cluster.first_control_plane;
        let config = found.surveys.get(first).and_then(|survey| survey.files.get(CONFIG));
        let shared_config_is_current =
            config.map(|file| &file.digest) == wanted.digest(first, CONFIG).as_ref();
        let of_host = |(name, survey): (&String, &Survey)| {
            let blank = HostRecord {
                cluster: wanted.lock.cluster.id.clone(),
                host: name.clone(),
                ..HostRecord::default()
            };
            let record = survey.record.as_ref().unwrap_or(&blank);
            let comparison =
                Comparison { wanted, name, survey, record, files: BTreeMap::new(), shared_config_is_current };
            (name.clone(), comparison.drift())
        };
        found.surveys.iter().map(of_host).collect()
    }

    pub fn of(&self, service: &str) -> ServiceFacts {
        self.services.get(service).copied().unwrap_or_default()
    }

    /// Has the service need at least this.
    pub(super) fn owe(&mut self, service: &str, need: Need) {
        self.set_need(service, need.max(self.of(service).need));
    }

    pub(super) fn set_need(&mut self, service: &str, need: Need) {
        self.services.entry(service.to_owned()).or_default().need = need;
        match need {
            Need::Nothing => self.record.owed.remove(service),
            _ => self.record.owed.insert(service.to_owned(), need),
        };
    }
}

impl Comparison<'_> {
    fn drift(mut self) -> Drift {
        let (wanted, name) = (self.wanted, self.name);
        self.files = wanted
            .files_on(name)
            .filter_map(|(path, _)| Some((path.to_owned(), self.difference(path)?)))
            .collect();
        let mut drift = Drift { record: self.record.clone(), expiry: self.expiry(), ..Drift::default() };
        for (path, _) in wanted.files_on(name).filter(|(path, _)| self.has_rendered(path)) {
            drift.record.given.insert(path.to_owned(), wanted.digest(name, path).unwrap_or_default());
        }
        let installed = wanted.services_on(name);
        for service in
            services::ALL.iter().filter(|service| installed.iter().all(|one| one.service != **service))
        {
            // Any other unit of that name is somebody else's.
            if !self.record.services.contains_key(service.name)
                && !self.record.owed.contains_key(service.name)
            {
                continue;
            }
            let health = self.health(service, *service == ETCD);
            drift.services.insert(service.name.into(), ServiceFacts { health, ..ServiceFacts::default() });
            drift.versions.extend(self.version(service).map(|version| (service.name.into(), version)));
        }
        installed.iter().for_each(|one| self.judge(one, &mut drift));
        if wanted.cluster.install == Install::Kubeadm && name == wanted.lock.cluster.first_control_plane {
            self.judge_stored_config(&mut drift);
        }
        let obsolete = self.record.given.keys().filter(|path| wanted.file(name, path).is_none());
        drift.files.extend(obsolete.map(|path| (path.clone(), Difference::Obsolete)));
        drift.files.append(&mut self.files);
        drift
    }

    fn digest(&self, path: &str) -> Option<&String> {
        self.survey.files.get(path).map(|file| &file.digest)
    }

    fn difference(&self, path: &str) -> Option<Difference> {
        let Some(file) = self.survey.files.get(path) else { return Some(Difference::Missing) };
        let rendered = self.wanted.digest(self.name, path);
        if Some(&file.digest) == rendered.as_ref() {
            let mode = self.wanted.file(self.name, path)?.mode();
            // kubeadm writes its kubeconfigs for root alone.
            let is_right = file.mode == mode || (path == KUBELET_KUBECONFIG && file.mode == 0o600);
            return (!is_right || !file.is_roots).then_some(Difference::Mode);
        }
        let is_kubeadms = self.record.made.get(path) == Some(&file.digest)
            && self.record.given.get(path) == rendered.as_ref();
        (!is_kubeadms && !self.is_rewritten_kubeconfig(path)).then_some(Difference::Changed)
    }

    /// kubeadm may point a kubelet at its own host's apiserver, and at the certificate that the kubelet renews itself.
    fn is_rewritten_kubeconfig(&self, path: &str) -> bool {
        let cluster = self.wanted.cluster;
        let text = self.survey.texts.get(path).filter(|_| path == KUBELET_KUBECONFIG);
        let Some((text, host)) = text.zip(cluster.host(self.name)) else { return false };
        let has =
            |key: &str, value: &str| text.lines().any(|line| line.trim().strip_prefix(key) == Some(value));
        let (stem, rotated) = (Leaf::KUBELET_CLIENT.stem(), self.rotated_certificate(host));
        let is_ours = has("client-certificate: ", &format!("{stem}.crt"))
            && has("client-key: ", &format!("{stem}.key"));
        has(
            "certificate-authority-data: ",
            &BASE64_STANDARD.encode(self.wanted.store.bundle(Authority::Cluster)),
        ) && (has("server: ", &cluster.api_url())
            || has("server: ", &format!("https://{}", cluster.api_socket(host))))
            && (is_ours || rotated.is_some_and(|path| has("client-certificate: ", &path)))
    }

    fn rotated_certificate(&self, host: &Host) -> Option<String> {
        plan::rotated_certificate(&self.wanted.cluster.settings_on(host, Program::Kubelet))
    }

    fn has_rendered(&self, path: &str) -> bool {
        matches!(self.files.get(path), None | Some(Difference::Mode))
    }

    /// Whether the file is as the record has it, so that what the record says of its service holds.
    fn is_as_recorded(&self, path: &str) -> bool {
        self.digest(path).is_some() && self.digest(path) == self.record.given.get(path)
    }

    fn health(&self, service: &Service, is_probed: bool) -> Health {
        let has =
            |path: &String| self.survey.files.contains_key(path) || self.survey.texts.contains_key(path);
        let is_recorded = self.record.services.contains_key(service.name);
        let unit = self.survey.unit_health(service.name);
        let running = match service.program() {
            _ if service.is_unit(self.wanted.cluster.install) => unit,
            // Its package starts it long before there is a config.
            Some(Program::Kubelet)
                if is_recorded
                    || self.survey.texts.contains_key(KUBELET_KUBECONFIG)
                        && files_made_for(service).iter().any(has) =>
            {
                unit.max(Health::Stopped)
            }
            // Its pods are the API's to start.
            Some(Program::Proxy) => Health::Healthy,
            _ if has(&manifest_path(service.name)) => Health::Healthy,
            _ => Health::Absent,
        };
        let fails = running == Health::Healthy && is_probed && !self.survey.passing.contains(service.name);
        if fails { Health::Unhealthy } else { running }
    }

    fn version(&self, service: &Service) -> Option<Version> {
        let running = self.survey.units.get(service.name).and_then(|unit| unit.version);
        let image = || {
            self.survey
                .texts
                .get(&manifest_path(service.name))?
                .lines()
                .next()?
                .rsplit_once(":v")?
                .1
                .parse()
                .ok()
        };
        running.or_else(image).or_else(|| self.record.services.get(service.name)?.version.parse().ok())
    }

    fn judge(&self, installed: &Installed, drift: &mut Drift) {
        let (service, name) = (installed.service, installed.service.name);
        let is_addon = service == PROXY && !service.is_unit(self.wanted.cluster.install);
        let health = self.health(service, !is_addon && has_own_probe(&installed.health));
        let (version, owed) = (self.version(service), self.record.owed.get(name).copied());
        let is_unstarted =
            self.survey.units.get(name).is_some_and(|unit| unit.is_disabled && !unit.is_active)
                && service.is_unit(self.wanted.cluster.install)
                && !self.record.services.contains_key(name);
        let seen = if health == Health::Absent || is_unstarted {
            Need::Start
        } else if version.is_some_and(|version| version.to_string() != installed.version) {
            Need::Upgrade
        } else if !self.has_rendered_settings(installed) {
            Need::Reconfigure
        } else if health != Health::Healthy || !self.has_read_rendered_files(installed) {
            Need::Restart
        } else {
            Need::Nothing
        };
        // What works has been started, and must not be stopped together with its like.
        let owed_now = if owed == Some(Need::Start) && health == Health::Healthy {
            Some(Need::Reconfigure)
        } else {
            owed
        };
        let line = installed.version.parse().map(Version::line).ok();
        let is_behind = version.zip(line).is_some_and(|(version, line)| version.line() < line);
        drift
            .services
            .insert(name.into(), ServiceFacts { need: seen, health, was_begun: owed.is_some(), is_behind });
        drift.owe(name, owed_now.unwrap_or_default());
        drift.versions.extend(version.map(|version| (name.into(), version)));

        let need = drift.of(name).need;
        if need <= Need::Restart {
            drift.record.note_finished(self.wanted, name);
            drift.set_need(name, need);
            let made =
                files_made_for(service).into_iter().filter(|_| !service.is_unit(self.wanted.cluster.install));
            drift
                .record
                .made
                .extend(made.filter_map(|path| Some((path.clone(), self.digest(&path)?.clone()))));
        } else if need != Need::Start {
            let version = version.map(|version| version.to_string()).unwrap_or_default();
            drift.record.services.entry(name.into()).or_insert(Started { version, settings: String::new() });
        }
    }

    fn has_rendered_settings(&self, installed: &Installed) -> bool {
        let carriers = &installed.settings_files;
        let are_rendered =
            carriers.iter().all(|path| self.has_rendered(path) || self.has_only_other_members(path));
        let are_known = carriers.iter().all(|path| self.has_rendered(path) || self.is_as_recorded(path));
        let rendered = self.wanted.manifest.running_settings(self.name, installed.service);
        let recorded = self.record.services.get(installed.service.name).map(|started| &started.settings);
        if installed.service.is_unit(self.wanted.cluster.install) {
            return are_rendered || (are_known && recorded == rendered);
        }
        let is_intact =
            |path: &String| self.record.made.get(path).is_none_or(|made| Some(made) == self.digest(path));
        let is_current = if recorded.is_some() {
            are_known && recorded == rendered
        } else {
            are_rendered && self.shared_config_is_current
        };
        is_current && files_made_for(installed.service).iter().all(is_intact)
    }

    fn has_only_other_members(&self, path: &str) -> bool {
        let file = self.wanted.file(self.name, path).filter(|_| path == ETCD_ENV);
        file.zip(self.survey.texts.get(path)).is_some_and(|(file, digest)| {
            let text = String::from_utf8_lossy(&file.bytes);
            let rest: String =
                text.split_inclusive('\n').filter(|line| !line.starts_with(FIRST_START_ONLY)).collect();
            digest.starts_with(&sha256(rest.as_bytes()))
        })
    }

    fn has_read_rendered_files(&self, installed: &Installed) -> bool {
        let unit = self.survey.units.get(installed.service.name);
        let is_ours = installed.service.is_unit(self.wanted.cluster.install) || installed.service == KUBELET;
        // Somebody else has copied it since the process began. A shared file may have been copied twice.
        let is_unread = |path: &&String| {
            let changed = self.survey.files.get(*path).map(|file| file.changed);
            unit.and_then(|unit| unit.since)
                .zip(changed)
                .is_some_and(|(since, changed)| changed > since + CLOCK_SLACK)
                && installed.service.is_unit(self.wanted.cluster.install)
                && !self.is_as_recorded(path)
                && self.wanted.services_on(self.name).iter().filter(|one| one.files.contains(*path)).count()
                    == 1
        };
        let mut read = self.wanted.rendered.read_by(self.name, installed);
        let has_lost_a_drop_in = self.record.given.keys().any(|path| {
            unit_of(path) == Some(installed.service.name)
                && self.wanted.file(self.name, path).is_none()
                && !IN_PLACE_OF_PACKAGES.contains(&path.as_str())
        });
        let is_disabled = is_ours && unit.is_some_and(|unit| unit.is_disabled);
        !is_disabled && !has_lost_a_drop_in && read.all(|path| self.has_rendered(path) && !is_unread(&path))
    }

    fn judge_stored_config(&self, drift: &mut Drift) {
        let owed = self.record.owed.get(STORED_CONFIG).copied().unwrap_or_default();
        // A kubelet that works does not show that `kubeadm init` came to its end.
        if owed == Need::Start || drift.of(KUBELET.name).need == Need::Start {
            drift.set_need(KUBELET.name, Need::Start);
            drift.set_need(STORED_CONFIG, Need::Start);
        } else {
            drift.set_need(STORED_CONFIG, if self.has_rendered(CONFIG) { owed } else { Need::Reconfigure });
        }
    }

    fn expiry(&self) -> Option<(String, OffsetDateTime)> {
        let rotated = self.wanted.cluster.host(self.name).and_then(|host| self.rotated_certificate(host));
        let is_replaced = |path: &str| {
            path.strip_suffix(".crt") == Some(&Leaf::KUBELET_CLIENT.stem())
                && rotated.as_ref().is_some_and(|rotated| self.survey.texts.contains_key(rotated))
        };
        let end = |(path, text): (&String, &String)| {
            Some((path.clone(), Pem::parse(text.as_bytes()).certificates().next()?.not_after))
        };
        self.survey
            .texts
            .iter()
            .filter(|(path, _)| !is_replaced(path))
            .filter_map(end)
            .min_by_key(|(_, end)| *end)
    }
}
