//! A program's flags in a rendered tree: one to a line in its unit, or for etcd in its env file.

use std::fs;

use serde_json::{Value, json};

use super::change::Place;

const ETCD_ENV: &str = "/etc/etcd/etcd.env";
const NEXT_LINE: &str = " \\\n  ";

pub struct Flags {
    program: String,
    /// The unit's text before and after its command line.
    around: (String, String),
    words: Vec<String>,
    /// The lines of etcd's env file.
    variables: Option<Vec<String>>,
}

impl Flags {
    /// `request` is the program's name, a blank, and what to pass to `how`.
    pub fn change(place: &Place, request: &str, how: fn(&mut Self, &str)) {
        let (program, text) = request.split_once(' ').unwrap();
        let mut flags = Self::read(place, program);
        how(&mut flags, text);
        let (before, after) = &flags.around;
        place.write(&unit(program), format!("{before}ExecStart={}\n{after}", flags.words.join(NEXT_LINE)));
        if let Some(lines) = flags.variables {
            place.write(ETCD_ENV, lines.join("\n") + "\n");
        }
    }

    pub fn read(place: &Place, program: &str) -> Self {
        let text = place.read(&unit(program));
        let (before, rest) = text.split_once("ExecStart=").unwrap();
        let end = rest.match_indices('\n').map(|(at, _)| at).find(|&at| !rest[..at].ends_with('\\')).unwrap();
        let words = rest[..end].split_whitespace().filter(|&word| word != "\\").map(String::from).collect();
        let variables = (program == "etcd").then(|| place.read(ETCD_ENV).lines().map(String::from).collect());
        Self { program: program.into(), around: (before.into(), rest[end + 1..].into()), words, variables }
    }

    pub fn set(&mut self, flags: &str) {
        for flag in flags.split(' ') {
            let (name, value) = flag.split_once('=').unwrap();
            let (entries, start) = self.entries(name);
            entries.retain(|entry| !entry.starts_with(&start));
            entries.push(start + value);
        }
    }

    pub fn unset(&mut self, names: &str) {
        for name in names.split(' ') {
            let (entries, start) = self.entries(name);
            entries.remove(entries.iter().position(|entry| entry.starts_with(&start)).expect(name));
        }
    }

    pub fn append(&mut self, text: &str) {
        self.words.push(text.into());
    }

    /// The list that holds a flag, and how its entry starts.
    fn entries(&mut self, name: &str) -> (&mut Vec<String>, String) {
        match &mut self.variables {
            Some(lines) => (lines, format!("ETCD_{}=", name[2..].replace('-', "_").to_uppercase())),
            None => (&mut self.words, format!("{name}=")),
        }
    }

    pub fn into_pod(mut self, place: &Place, volumes: &[[String; 3]]) {
        let program = self.program;
        self.words[0].clone_from(&program);
        let (mut mounts, mut sources): (Vec<Value>, Vec<Value>) = Default::default();
        for (index, [source, target, kind]) in volumes.iter().enumerate() {
            mounts.push(json!({"name": format!("volume-{index}"), "mountPath": target, "readOnly": true}));
            sources
                .push(json!({"name": format!("volume-{index}"), "hostPath": {"path": source, "type": kind}}));
        }
        let image = format!(
            "registry.k8s.io/{program}:v{}",
            place.site.spec()["cluster"]["kubernetes"].as_str().unwrap()
        );
        let container =
            json!({"name": program, "image": image, "command": self.words, "volumeMounts": mounts});
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": program, "namespace": "kube-system"},
            "spec": {"hostNetwork": true, "containers": [container], "volumes": sources},
        });
        place.write(&format!("manifests/{program}.yaml"), serde_yaml::to_string(&pod).unwrap());
        fs::remove_file(place.path(&unit(&program))).unwrap();
    }
}

fn unit(program: &str) -> String {
    format!("/etc/systemd/system/{program}.service")
}
