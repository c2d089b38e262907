//! A node's labels and taints.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::{At, Value};
use super::{Taint, values};
use crate::base::{Refusal, refuse};
use crate::release::Kubernetes;

const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

pub fn labels(value: &Value<'_>) -> BTreeMap<String, String> {
    let label = |(key, value): (&str, Value<'_>)| {
        if value.raw().is_table() {
            return value.expected("text", "put a label key with dots in double quotes");
        }
        value.check_key(label_key(key));
        let text = value.scalar()?;
        match label_value(&text) {
            Ok(()) => Some((key.to_owned(), text)),
            Err(Refusal { message, help }) => value.reject(message, help),
        }
    };
    value.entries().into_iter().filter_map(label).collect()
}

fn label_key(key: &str) -> Result<(), Refusal> {
    let (domain, name) = key.split_once('/').unwrap_or(("a", key));
    let is_domain = values::dns_name(domain).is_ok_and(|lowered| lowered == domain);
    if is_domain && !name.is_empty() && label_value(name).is_ok() {
        return Ok(());
    }
    let help = "use up to 63 letters and digits with `-_.` between them, after an optional lower-case domain and `/`";
    refuse(format!("{key:?} is not a valid key for a label or taint"), help)
}

fn label_value(text: &str) -> Result<(), Refusal> {
    if text.is_empty() || (text.len() <= 63 && values::is_word(text, "-_.")) {
        return Ok(());
    }
    let help = "use up to 63 letters and digits with `-_.` between them";
    refuse(format!("{text:?} is not a valid value for a label or taint"), help)
}

pub fn taints(value: &Value<'_>) -> Option<BTreeSet<Taint>> {
    let taints = value.list(|item| item.parse_at(taint))?;
    let keys: Vec<At<String>> = (taints.iter())
        .map(|taint| At {
            value: format!("{}:{}", taint.value.key, taint.value.effect),
            place: taint.place.clone(),
        })
        .collect();
    value.reader.check_unique("taint", &keys);
    Some(taints.into_iter().map(|taint| taint.value).collect())
}

fn taint(text: &str) -> Result<Taint, Refusal> {
    let (pair, effect) = text.trim().rsplit_once(':').unwrap_or((text, ""));
    let Some(effect) = EFFECTS.into_iter().find(|known| known.eq_ignore_ascii_case(effect)) else {
        let help = format!("write `key=value:EFFECT` or `key:EFFECT`, with one of {}", EFFECTS.join(", "));
        return refuse(format!("the taint {text:?} has no valid effect"), help);
    };
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    label_key(key)?;
    label_value(value)?;
    Ok(Taint { key: key.into(), value: value.into(), effect })
}

/// A kubelet exits if it is told to set any other label in Kubernetes's own domains, and NodeRestriction refuses it.
pub fn kubelet_may_set(key: &str, release: Kubernetes) -> bool {
    if matches!(key, "topology.kubernetes.io/zone" | "topology.kubernetes.io/region") {
        return release.kubelet_may_set_topology();
    }
    let Some((domain, _)) = key.split_once('/') else { return true };
    let is_under =
        |parent: &str| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    !(is_under("kubernetes.io") || is_under("k8s.io"))
        || is_under("kubelet.kubernetes.io")
        || is_under("node.kubernetes.io")
}
