//! The Kubernetes API, by way of `curl` on a control plane. The user's machine needs no route to it, and no kubectl.

mod actions;
mod nodes;
mod resources;

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{anyhow, bail};
use serde_json::Value;
use time::OffsetDateTime;

use super::Fleet;
use super::session::printing;
use crate::base::json::text;
use crate::base::quote::shell_word;
use crate::cluster::keys::Authority;
use crate::cluster::live::{self, ApiState, NodeState, Wanted};
use crate::cluster::pki;
use crate::cluster::render::manifest::Object;

/// Spares the transfer of what objects hold, secrets among them.
const NAMES_ONLY: &str =
    "Accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const WHOLE: &str = "Accept: application/json";

pub struct Api<'a> {
    fleet: &'a Fleet,
    wanted: Wanted<'a>,
    /// Control planes, each with its apiserver's URL.
    ways: Vec<(&'a str, String)>,
    /// The index of the one that answered last.
    current: AtomicUsize,
}

struct Response {
    status: u16,
    body: Value,
}

impl Response {
    fn ok(self) -> anyhow::Result<Value> {
        match self.body["message"].as_str() {
            _ if self.status < 300 => Ok(self.body),
            Some(message) => bail!("the API says: {message}"),
            None => bail!("the API answers with status {}", self.status),
        }
    }

    fn unless_absent(self) -> anyhow::Result<Option<Value>> {
        if self.status == 404 { Ok(None) } else { self.ok().map(Some) }
    }
}

impl<'a> Api<'a> {
    pub fn through<'n>(
        fleet: &'a Fleet,
        wanted: Wanted<'a>,
        control_planes: impl Iterator<Item = &'n str>,
    ) -> Self {
        let hosts = control_planes.filter_map(|name| wanted.cluster.host(name));
        let ways = hosts
            .map(|host| (host.name.as_str(), format!("https://{}", wanted.cluster.api_socket(host))))
            .collect();
        Self { fleet, wanted, ways, current: 0.into() }
    }

    pub fn state(&self) -> anyhow::Result<ApiState> {
        let mut state = ApiState::default();
        for node in self.list("/api/v1/nodes", "", WHOLE)? {
            state.nodes.insert(text(&node["metadata"]["name"]).to_owned(), NodeState::of(&node));
        }
        for object in self.wanted.rendered.objects.values().flatten() {
            if !self.get(&live::object_path(object))?.is_some_and(|live| live::holds(&live, object)) {
                state.stale.push(Object::of(object));
            }
        }
        Ok(state)
    }

    fn get(&self, path: &str) -> anyhow::Result<Option<Value>> {
        self.call("GET", path, WHOLE, None)?.unless_absent()
    }

    /// None if there is no such object.
    fn patch(&self, path: &str, patch: &Value) -> anyhow::Result<Option<Value>> {
        self.call("PATCH", path, "Content-Type: application/merge-patch+json", Some(patch))?.unless_absent()
    }

    fn post(&self, path: &str, object: &Value) -> anyhow::Result<Response> {
        self.call("POST", path, "Content-Type: application/json", Some(object))
    }

    fn delete(&self, path: &str) -> anyhow::Result<()> {
        self.call("DELETE", &format!("{path}?propagationPolicy=Background"), WHOLE, None)?
            .unless_absent()
            .map(drop)
    }

    /// `query` is empty, or starts with `&`.
    fn list(&self, path: &str, query: &str, accept: &str) -> anyhow::Result<Vec<Value>> {
        let (mut items, mut next) = (Vec::new(), String::new());
        loop {
            let mut page =
                self.call("GET", &format!("{path}?limit=500&continue={next}{query}"), accept, None)?.ok()?;
            next = text(&page["metadata"]["continue"]).to_owned();
            items.append(page.get_mut("items").and_then(Value::as_array_mut).unwrap_or(&mut Vec::new()));
            if next.is_empty() {
                return Ok(items);
            }
        }
    }

    /// Asks each apiserver in turn, until one gives an answer that another could not better.
    fn call(&self, method: &str, path: &str, header: &str, body: Option<&Value>) -> anyhow::Result<Response> {
        let (store, first) = (self.wanted.store, self.current.load(Ordering::Relaxed));
        let visitor =
            pki::visitor(store, self.fleet.holder.as_deref().unwrap_or("status"), OffsetDateTime::now_utc())?;
        let [key, cert, ca, data] = [
            visitor.key,
            visitor.cert,
            store.bundle(Authority::Cluster),
            body.map(Value::to_string).unwrap_or_default(),
        ]
        .map(|text| printing(text.as_bytes()));
        let sends = if body.is_some() { " --data-binary @-" } else { "" };
        let mut trouble = anyhow!("no apiserver answers");
        for index in (first..self.ways.len()).chain(0..first) {
            let (host, url) = &self.ways[index];
            let curl = format!(
                "curl -q -sS -g -A clustergen --noproxy '*' --connect-timeout 3 -m 70 --key /dev/fd/3 --cert /dev/fd/4 \
                 --cacert /dev/fd/5 -w '\\n%{{http_code}}' -X {method} -H '{header}'{sends} {}",
                shell_word(&format!("{url}{path}"))
            );
            let reply = self.fleet.run(
                host,
                &format!("{key} | {{ {cert} | {{ {ca} | {{ {data} | {curl}; }} 5<&0; }} 4<&0; }} 3<&0"),
            )?;
            let (body, status) = reply.text.rsplit_once('\n').unwrap_or(("", &reply.text));
            let response = Response {
                status: status.parse().unwrap_or(0),
                body: serde_json::from_str(body).unwrap_or_default(),
            };
            if reply.status != 0 {
                trouble = anyhow!(
                    "on {host}: {}",
                    reply.text.lines().find(|line| line.starts_with("curl")).unwrap_or(status)
                );
            } else if response.status >= 500 || response.status == 401 {
                trouble = response.ok().err().unwrap_or(trouble);
            } else {
                self.current.store(index, Ordering::Relaxed);
                return Ok(response);
            }
        }
        Err(trouble)
    }
}
