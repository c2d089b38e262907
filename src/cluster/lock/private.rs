//! What somebody without the key store must know about the private files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::digest::short_digest;
use crate::cluster::keys::Store;
use crate::cluster::spec::{Cluster, ExtraFile};

const USUALLY_ENCRYPTED: &str = "secrets";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PrivateRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    encrypted_resources: Option<Vec<String>>,
    /// By path on the hosts: a private file's `source`, or a digest of the `text` that the spec shows anyway.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
}

impl PrivateRecord {
    pub fn new(cluster: &Cluster, store: &Store) -> Self {
        let origin = |file: &ExtraFile| match &file.source {
            Some(source) => format!("source:{source}"),
            None => {
                let text = file.text.as_deref().unwrap_or_default();
                format!("text:{}", short_digest([&store.id, text].concat().as_bytes()))
            }
        };
        let files = cluster.settings.values().flat_map(|settings| &settings.files);
        let files = files.filter(|(_, file)| file.private).map(|(path, file)| (path.clone(), origin(file)));
        let resources = Some(store.encrypted_resources.clone()).filter(|list| *list != [USUALLY_ENCRYPTED]);
        Self { encrypted_resources: resources, files: files.collect() }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn encrypted_resources(&self) -> Vec<String> {
        self.encrypted_resources.clone().unwrap_or_else(|| vec![USUALLY_ENCRYPTED.into()])
    }
}
