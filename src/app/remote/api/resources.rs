//! Finds every object of the resources that an EncryptionConfiguration names.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::{Api, NAMES_ONLY};
use crate::base::json::{items, text};

impl Api<'_> {
    /// Their paths. `resource` is `NAME` or `NAME.GROUP`, where `*` stands for any.
    pub(super) fn objects_of(&self, resource: &str) -> anyhow::Result<Vec<String>> {
        let (name, group) = resource.split_once('.').unwrap_or((resource, ""));
        let mut roots = Vec::from_iter(matches!(group, "" | "*").then(|| "/api/v1".to_owned()));
        if !group.is_empty() {
            let groups = self.get("/apis")?.unwrap_or_default();
            let named = items(&groups["groups"]).iter().filter(|one| group == "*" || one["name"] == group);
            roots
                .extend(named.map(|one| format!("/apis/{}", text(&one["preferredVersion"]["groupVersion"]))));
        }
        let mut paths = Vec::new();
        for root in roots {
            let is_stored = |one: &Value| {
                ["list", "patch"].iter().all(|verb| items(&one["verbs"]).contains(&(*verb).into()))
            };
            for one in items(&self.get(&root)?.unwrap_or_default()["resources"]) {
                if one["name"] == name || (name == "*" && is_stored(one)) {
                    paths.extend(self.paths(&root, text(&one["name"]), "")?);
                }
            }
        }
        Ok(paths)
    }

    /// In all namespaces.
    pub(super) fn paths(&self, root: &str, resource: &str, query: &str) -> anyhow::Result<Vec<String>> {
        let path = |object: &Value| {
            let metadata = &object["metadata"];
            let scope =
                metadata["namespace"].as_str().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
            format!(
                "{root}{scope}/{resource}/{}",
                utf8_percent_encode(text(&metadata["name"]), NON_ALPHANUMERIC)
            )
        };
        Ok(self.list(&format!("{root}/{resource}"), query, NAMES_ONLY)?.iter().map(path).collect())
    }
}
