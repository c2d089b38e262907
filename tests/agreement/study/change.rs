//! The edits that a case can make. Paths are relative to /etc/kubernetes on the host, unless absolute.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::certificates::{self, Differences};
use super::flags::Flags;
use crate::site::Site;

#[derive(Deserialize)]
pub struct Change {
    /// Host names with blanks between them, or `cluster` for the folder of API objects.
    #[serde(default = "first_host")]
    on: String,
    #[serde(flatten)]
    edit: Edit,
}

fn first_host() -> String {
    "cp1".into()
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, rename_all_fields = "kebab-case")]
enum Edit {
    /// `"PROGRAM --flag=value..."`, in place of the same flags.
    Set {
        set: String,
    },
    /// `"PROGRAM --flag..."`
    Unset {
        unset: String,
    },
    /// `"PROGRAM TEXT"`, at the end of the unit's command line.
    Append {
        append: String,
    },
    /// Run a program as a static pod instead, with `[host path, container path, type]` mounted read-only.
    Pod {
        pod: String,
        volumes: Vec<[String; 3]>,
    },
    /// Every match of a regular expression.
    Replace {
        file: String,
        replace: String,
        with: String,
    },
    Write {
        file: String,
        text: String,
    },
    /// Set the values at JSON pointers in a YAML file, or in one named object of it. `"null"` removes one.
    Put {
        file: String,
        object: Option<String>,
        put: serde_json::Map<String, Value>,
    },
    /// Files of this host, or `HOST:PATH`, one after the other.
    Join {
        file: String,
        join: Vec<String>,
    },
    Remove {
        remove: String,
    },
    /// Turn a PEM file into DER.
    Der {
        der: String,
    },
    /// Write `STEM.key` and `STEM.pub`.
    NewKey {
        new_key: String,
    },
    /// Write `STEM.crt` and `STEM.key`, like those before but for the differences.
    Issue {
        issue: String,
        with: Differences,
    },
}

impl Change {
    pub fn make(&self, site: &Site) {
        for host in self.on.split(' ') {
            self.edit.make(&Place { site, host });
        }
    }
}

impl Edit {
    fn make(&self, place: &Place) {
        match self {
            Self::Set { set } => Flags::change(place, set, Flags::set),
            Self::Unset { unset } => Flags::change(place, unset, Flags::unset),
            Self::Append { append } => Flags::change(place, append, Flags::append),
            Self::Pod { pod, volumes } => Flags::read(place, pod).into_pod(place, volumes),
            Self::Replace { file, replace, with } => {
                let (pattern, text) = (Regex::new(&format!("(?m){replace}")).unwrap(), place.read(file));
                assert!(pattern.is_match(&text), "nothing in {file} matches {replace}");
                place.write(file, pattern.replace_all(&text, with).as_bytes());
            }
            Self::Write { file, text } => place.write(file, text),
            Self::Put { file, object, put } => {
                let text = place.read(file);
                let documents = serde_yaml::Deserializer::from_str(&text).map(Value::deserialize);
                let mut documents: Vec<_> = documents.map(Result::unwrap).collect();
                let is_it =
                    |document: &&mut Value| document["metadata"]["name"].as_str() == object.as_deref();
                let document = documents.iter_mut().find(is_it).expect("no such object");
                put.iter().for_each(|(pointer, value)| put_at(document, pointer, value));
                let texts: Vec<_> =
                    documents.iter().map(|document| serde_yaml::to_string(document).unwrap()).collect();
                place.write(file, texts.join("---\n"));
            }
            Self::Join { file, join } => {
                place.write(file, join.iter().map(|part| place.read(part)).collect::<String>())
            }
            Self::Remove { remove } => fs::remove_file(place.path(remove)).unwrap(),
            Self::Der { der } => place.write(der, pem::parse(place.read(der)).unwrap().contents()),
            Self::NewKey { new_key } => certificates::new_key(place, new_key),
            Self::Issue { issue, with } => certificates::issue(place, issue, with),
        }
    }
}

fn put_at(document: &mut Value, pointer: &str, value: &Value) {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let parent = document.pointer_mut(parent).and_then(Value::as_object_mut).expect(pointer);
    if value == "null" {
        parent.shift_remove(key).expect(pointer);
    } else {
        parent.insert(key.into(), value.clone());
    }
}

/// One host's files in the rendered tree.
pub struct Place<'a> {
    pub site: &'a Site,
    host: &'a str,
}

impl Place<'_> {
    pub fn path(&self, path: &str) -> PathBuf {
        let (host, path) = path.split_once(':').unwrap_or((self.host, path));
        match host {
            "cluster" => self.site.rendered().join(host).join(path),
            _ => {
                self.site.host(host).join(Path::new("/etc/kubernetes").join(path).strip_prefix("/").unwrap())
            }
        }
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path} on {}: {error}", self.host))
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}
