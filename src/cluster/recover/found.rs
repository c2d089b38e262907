//! The keys and certificates in some files, whatever those are called.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rayon::prelude::*;

use crate::base::x509::{Item, Pem, PublicKey};
use crate::base::{File, FileSet};
use crate::cluster::keys::{Pair, foreign};

/// A kubeconfig's fields that hold PEM.
const EMBEDDED: [&str; 2] = ["client-certificate-data:", "client-key-data:"];

#[derive(Default)]
pub struct Found {
    /// Each with the path of a file that holds it.
    keys: HashMap<PublicKey, (String, Arc<str>)>,
    /// Each certificate and public key, as PEM, once.
    pub public: Vec<String>,
}

impl Found {
    pub fn add(&mut self, files: &FileSet) {
        let files: Vec<File<'_>> = files.iter().collect();
        let blocks: Vec<_> = files.into_par_iter().flat_map_iter(blocks).collect();
        for (path, key, text) in blocks {
            match key {
                Some(public) => _ = self.keys.entry(public).or_insert((text, path)),
                None => self.public.push(text),
            }
        }
        self.public.sort();
        self.public.dedup();
    }

    pub fn add_key(&mut self, text: &str) {
        if let Ok((key, public, _)) = foreign::private_key(text) {
            self.keys.entry(public).or_insert((key, "".into()));
        }
    }

    /// The private half of a certificate or a public key, and the file that it lies in.
    pub fn key_of(&self, public: &str) -> Option<&(String, Arc<str>)> {
        match &Pem::parse(public.as_bytes()).blocks.first()?.item {
            Item::Certificate(certificate) => self.keys.get(&certificate.public_key),
            Item::PublicKey(key) => self.keys.get(key),
            _ => None,
        }
    }

    /// The key is empty if it was not found.
    pub fn pair(&self, cert: &str) -> Pair {
        Pair { cert: cert.to_owned(), key: self.key_of(cert).map(|(key, _)| key.clone()).unwrap_or_default() }
    }
}

/// A file as it was rendered, whatever a copy did to its line ends.
pub fn text(file: File<'_>) -> Option<String> {
    Some(file.text()?.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// Each block with its file. A private key, which must be sound, comes with its public half.
fn blocks(file: File<'_>) -> Vec<(Arc<str>, Option<PublicKey>, String)> {
    let own = text(file).unwrap_or_default();
    let embedded = own.lines().filter_map(|line| {
        let data = EMBEDDED.iter().find_map(|field| line.trim_start().strip_prefix(field))?;
        String::from_utf8(BASE64_STANDARD.decode(data.trim_matches([' ', '"', '\''])).ok()?).ok()
    });
    let mut found = Vec::new();
    for text in embedded.chain([own.clone()]) {
        for block in Pem::parse(text.as_bytes()).blocks {
            let pem = format!("{}\n", text.get(block.span).unwrap_or_default().trim_end());
            found.extend(match block.item {
                Item::Certificate(_) | Item::PublicKey(_) => Some((file.path.clone(), None, pem)),
                Item::PrivateKey(_) => foreign::private_key(&pem)
                    .ok()
                    .map(|(key, public, _)| (file.path.clone(), Some(public), key)),
                _ => None,
            });
        }
    }
    found
}
