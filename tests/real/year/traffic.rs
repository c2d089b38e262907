//! A client that reads and writes while a cluster changes under it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Child;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::harness::{Client, Lab};
use crate::site::Site;

pub struct Traffic {
    folder: PathBuf,
    process: Child,
}

impl Traffic {
    /// `servers` are the endpoint, then each apiserver.
    pub fn start(site: &Site, lab: &Lab, servers: &[&str]) -> Self {
        let folder = site.path().join("traffic");
        fs::create_dir(&folder).unwrap();
        hand_out(site);
        let mut command = lab.operator.command();
        command
            .args(["bash", "-c", include_str!("traffic.sh"), "traffic", "/lab/site/traffic"])
            .args(servers);
        let process = command.stdout(File::create(folder.join("log")).unwrap()).spawn().unwrap();
        Self { folder, process }
    }

    /// The rest of each line of the log that starts with `outcome`.
    pub fn outcomes(&self, outcome: &str) -> Vec<String> {
        let log = fs::read_to_string(self.folder.join("log")).unwrap();
        log.lines().filter_map(|line| Some(line.strip_prefix(outcome)?.trim().to_owned())).collect()
    }

    pub fn wait_for_a_write(&self, lab: &Lab) {
        let before = self.outcomes("acknowledged").len();
        let has_grown = || self.outcomes("acknowledged").len() > before;
        lab.eventually("traffic", || has_grown().then_some(()).ok_or("no write is acknowledged".into()));
    }

    /// Stops, and sees that every apiserver has every write that was acknowledged.
    pub fn finish(mut self, lab: &Lab) {
        self.wait_for_a_write(lab);
        fs::write(self.folder.join("stop"), "").unwrap();
        self.process.wait().unwrap();
        assert_eq!(self.outcomes("lost"), [""; 0]);
        let acknowledged = self.outcomes("acknowledged");
        for apiserver in Client::new(lab).apiservers() {
            let list = lab.eventually("secrets", || apiserver.get("/api/v1/namespaces/default/secrets"));
            let stored: BTreeMap<_, _> = (list["items"].as_array().unwrap().iter())
                .map(|secret| {
                    (secret["metadata"]["name"].as_str().unwrap(), decode(&secret["data"]["value"]))
                })
                .collect();
            for name in &acknowledged {
                assert_eq!(stored.get(name.as_str()), Some(name), "on {}", apiserver.host.name);
            }
        }
        println!(
            "{} writes acknowledged and kept, {} failed",
            acknowledged.len(),
            self.outcomes("failed").len()
        );
    }
}

/// Gives the client the administrator's credentials as they are rendered now.
pub fn hand_out(site: &Site) {
    let (authority, client) = credentials(site);
    let folder = site.path().join("traffic");
    for (name, text) in [("ca.crt", authority), ("client.pem", client)] {
        fs::write(folder.join("new"), text).unwrap();
        fs::rename(folder.join("new"), folder.join(name)).unwrap();
    }
}

/// From `admin.conf`: the CAs, and the certificate with its key.
pub fn credentials(site: &Site) -> (String, String) {
    let config: Value =
        serde_yaml::from_slice(&fs::read(site.rendered().join("users/admin.conf")).unwrap()).unwrap();
    let user = &config["users"][0]["user"];
    let client = decode(&user["client-certificate-data"]) + &decode(&user["client-key-data"]);
    (decode(&config["clusters"][0]["cluster"]["certificate-authority-data"]), client)
}

pub fn decode(field: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(field.as_str().unwrap_or_default()).unwrap()).unwrap()
}
