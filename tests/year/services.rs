//! A service's description is all that it takes: here, one that clustergen does not have.

use std::collections::BTreeSet;

use clustergen::base::files::FileSet;
use clustergen::base::x509::Pems;
use clustergen::cluster::export::{self, Saved};
use clustergen::cluster::keys::Store;
use clustergen::cluster::lock::{Liveness, Lock, LockedCluster, MemberChanges, OldCluster, StoreRecord};
use clustergen::cluster::pki::KeyMaker;
use clustergen::cluster::plan::{self, Change, Printed};
use clustergen::cluster::render::manifest::{FileRecord, Manifest};
use clustergen::cluster::render::services::{ALL, Probe, Service, Start};
use clustergen::cluster::render::{self, Inputs, Output, Rendered, Setup};
use clustergen::cluster::spec::{Cluster, Role};
use serde_json::json;
use time::OffsetDateTime;

use crate::support::{Plan, spec};

const TIMER_PATH: &str = "/etc/systemd/system/backup.timer";
const HOURLY: Service = Service {
    runs_on: |on| on.host.has(Role::Etcd),
    programs: &["etcdutl"],
    version: |_, locked| locked.etcd.version.to_string(),
    unit: |setup| timer(setup, "hourly"),
    health: |_, _| Probe::Command("test -d /var/backups".into()),
    ..Service::new("backup.timer", Start::BeforeControlPlane)
};
const DAILY: Service = Service { unit: |setup| timer(setup, "daily"), restart: "try-restart", ..HOURLY };

fn timer(setup: &mut Setup<'_>, when: &str) {
    setup.file(TIMER_PATH, Output::with_notice(&format!("[Timer]\nOnCalendar={when}\n")));
}

struct Site {
    cluster: Cluster,
    store: Store,
    lock: Lock,
}

impl Site {
    fn for_each_installer() -> [Self; 2] {
        ["systemd", "kubeadm"].map(|install| {
            let text = format!("{}cluster.install = \"{install}\"\n", spec(&["cp1", "e2", "e3", "w1"]));
            let files = FileSet::from_iter([("spec.toml", text.into_bytes())]);
            let parsed =
                clustergen::cluster::spec::parse(files.get("spec.toml").unwrap(), &|_| unreachable!());
            let (cluster, now) = (parsed.cluster.unwrap(), OffsetDateTime::now_utc());
            let store = KeyMaker { cluster: &cluster, now, pems: &Pems::default() }.new_store().unwrap();
            let (locked, _) = LockedCluster::next(None, &cluster, "id", &Liveness::Unstated).unwrap();
            let record = StoreRecord { digest: String::new(), recipients: BTreeSet::new() };
            Self { lock: Lock::new("spec.toml", locked, &store, record), cluster, store }
        })
    }

    fn inputs(&self) -> Inputs<'_> {
        Inputs { cluster: &self.cluster, locked: &self.lock.cluster, store: &self.store }
    }

    /// The manifest is as a later run reads it.
    fn render(&self, more: &[&'static Service]) -> (Rendered, Manifest) {
        let rendered = render::files_with(self.inputs(), &[ALL, more].concat()).unwrap();
        let record = |_: &str, file: &Output| FileRecord::new(&file.bytes, file.private, "");
        let text = Manifest::new("prod", "store", &rendered, record).to_text();
        let manifest = Manifest::parse(&text);
        assert_eq!(manifest.to_text(), text);
        (rendered, manifest)
    }

    fn rollout(&self, from: &[&'static Service], to: &[&'static Service]) -> Vec<Printed> {
        let ((_, old), (rendered, new)) = (self.render(from), self.render(to));
        plan::printed(&plan::rollout(&Change {
            cluster: &self.cluster,
            old_lock: &self.lock,
            new_lock: &self.lock,
            old: &old,
            new: &new,
            rendered: &rendered,
            members: &MemberChanges::default(),
            wiped: &BTreeSet::new(),
            etcd_is_down: false,
            encrypted_resources: &[],
            facts: None,
        }))
    }
}

#[test]
fn it_is_in_the_first_start_the_swap_and_every_view() {
    for site in Site::for_each_installer() {
        let (rendered, manifest) = site.render(&[&HOURLY]);
        let steps = plan::install(&site.cluster, &site.lock.cluster, &rendered);
        let plan = Plan(json!({ "steps": plan::printed(&steps) }));
        plan.assert_order(&["Check etcd", "systemctl enable backup.timer", "control plane"]);
        assert_eq!(plan.step("test -d /var/backups")["hosts"], json!(["cp1", "e2", "e3"]));
        let swap = plan::swap(&site.cluster, &site.lock, &rendered, &OldCluster::default(), false);
        Plan(json!({ "steps": plan::printed(&swap) })).assert_order(&[
            "etcdutl",
            "Swap etcd",
            "systemctl enable backup.timer",
        ]);

        let readme =
            clustergen::cluster::readme::text(site.inputs(), &rendered, &steps, "", &Default::default());
        assert!(readme.contains("|\n| Hosts that start `backup.timer` | `etcdutl`, version 3.5.16 |\n\n"));
        let saved = Saved { inputs: site.inputs(), rendered: &rendered, manifest: &manifest };
        let by_host = export::steps_by_host(&steps);
        let text = |file: &Output| String::from_utf8_lossy(&file.bytes).into_owned();
        for host in &site.cluster.hosts {
            let user_data = text(&export::cloud_init(saved, host, &by_host));
            for part in ["OnCalendar=hourly", "systemctl enable backup.timer"] {
                assert_eq!(user_data.contains(part), host.has(Role::Etcd), "{part} on {}", host.name);
            }
        }
        let ansible = export::ansible(saved, "rendered", &steps);
        assert_eq!(text(&ansible["inventory.yml"]).matches("systemctl restart backup.timer").count(), 3);
        let playbook = text(&ansible["playbook.yml"]);
        let plays = ["Update etcd", "clustergen_name: backup.timer", "Update kube"];
        assert!(plays.map(|play| playbook.find(play).unwrap()).is_sorted());
    }
}

#[test]
fn it_is_started_restarted_and_retired() {
    for site in Site::for_each_installer() {
        assert_eq!(site.rollout(&[&HOURLY], &[&HOURLY]), []);

        let [start] = &site.rollout(&[], &[&HOURLY])[..] else { panic!("not one step") };
        assert_eq!(start.hosts, ["cp1", "e2", "e3"]);
        assert_eq!(start.programs[0].name, "etcdutl");
        assert_eq!(start.copy, [TIMER_PATH]);
        assert!(
            start.run.ends_with(&["enable", "restart"].map(|verb| format!("systemctl {verb} backup.timer")))
        );

        let [restart] = &site.rollout(&[&HOURLY], &[&DAILY])[..] else { panic!("not one step") };
        assert_eq!(restart.copy, [TIMER_PATH]);
        assert_eq!(restart.run, ["systemctl daemon-reload", "systemctl try-restart backup.timer"]);
        assert!(restart.check[0].contains("until test -d /var/backups;"));

        let [stop, clear] = &site.rollout(&[&HOURLY], &[])[..] else { panic!("not two steps") };
        assert_eq!(stop.run, ["systemctl disable --now backup.timer"]);
        assert_eq!(clear.remove, [TIMER_PATH]);
    }
}
