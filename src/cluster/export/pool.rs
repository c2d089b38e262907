//! One cloud-init for all machines of an autoscaled pool, and the short-lived token with which they join.

use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::Saved;
use crate::base::yaml;
use crate::cluster::keys::random;
use crate::cluster::plan;
use crate::cluster::render::{Output, pool};
use crate::cluster::spec::{AutoscaledPool, Install};

const HEADER: &str = "#cloud-config\n# Written by clustergen. It holds a token that lets machines join";
/// kubeadm lets this group read what `kubeadm join` needs.
const KUBEADM_GROUP: &str = "system:bootstrappers:kubeadm:default-node-token";

pub struct PoolExport {
    pub user_data: Output,
    /// Makes the token valid, once it is in the cluster.
    pub secret: Output,
    /// When the token ends, as the Secret has it.
    pub expiry: String,
    /// The spec's private files, which a machine must get in some other way.
    pub withheld: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("could not make a token: {0}")]
    Random(#[from] rcgen::Error),
    #[error("the token's end cannot be written ({0}); set this machine's clock")]
    End(#[from] time::error::Format),
}

/// Each call makes a new token.
pub fn pool_cloud_init(
    saved: Saved<'_>,
    pool: &AutoscaledPool,
    end: OffsetDateTime,
) -> Result<PoolExport, TokenError> {
    let install = saved.inputs.cluster.install;
    let (id, secret) = (token_part(6)?, token_part(16)?);
    let expiry = end.truncate_to_second().format(&Rfc3339)?;
    let machine = pool::machine(saved.inputs, pool, &format!("{id}.{secret}"));

    let file = |(path, file): (&String, &Output)| {
        let content = String::from_utf8_lossy(&file.bytes);
        json!({ "path": path, "owner": "root:root", "permissions": format!("0{:o}", file.mode()), "content": content })
    };
    let steps = plan::pool_machine(saved.inputs.cluster, saved.inputs.locked, &pool.machine, &machine);
    let commands: Vec<String> = steps.iter().flat_map(|step| plan::commands(&step.run)).collect();
    let config = json!({
        "write_files": machine.files.iter().map(file).collect::<Value>(),
        "runcmd": commands,
    });

    let groups = match install {
        Install::Systemd => pool.group(),
        Install::Kubeadm => format!("{},{KUBEADM_GROUP}", pool.group()),
    };
    let object = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": { "name": format!("bootstrap-token-{id}"), "namespace": "kube-system" },
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "description": format!("Joins machines to the pool {}.", pool.name),
            "token-id": id,
            "token-secret": secret,
            "expiration": expiry,
            "usage-bootstrap-authentication": "true",
            "auth-extra-groups": groups,
        },
    });
    Ok(PoolExport {
        user_data: Output::private(format!("{HEADER} until {expiry}.\n{}", yaml::write::document(&config))),
        secret: Output::private(yaml::write::document(&object)),
        expiry,
        withheld: machine.withheld,
    })
}

/// Lower-case letters and digits, each as likely as any other.
fn token_part(length: usize) -> Result<String, rcgen::Error> {
    let mut part = String::new();
    while part.len() < length {
        let [byte] = random()?;
        part.extend(char::from_digit((byte % 64).into(), 36));
    }
    Ok(part)
}
