//! Private keys in git.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

use crate::files::{File, FileSet, Place};
use crate::finding::{Finding, Location, Rule, Severity};
use crate::inventory::{ENCODED_PEM, encoded_pems, is_base64};
use crate::read::embedded;

pub static PRIVATE_KEY_IN_GIT: Rule = Rule {
    name: "private-key-in-git",
    severity: Severity::Warning,
    summary: "An unencrypted private key is tracked or staged in git",
    explanation: "Whoever can read the repository, or any clone or backup of it, can act as the key's owner. \
        Kubernetes and etcd do not revoke certificates, so a leaked key works until its certificate expires \
        or the CA is replaced.\n\n\
        The check reads git's index, so a file that git-crypt encrypts on its way in is fine. It knows PEM \
        keys, also in base64 as kubeconfigs and Secrets hold them, and inside cloud-config and Ignition. \
        clustergen's own key store is an error, because it holds the CAs: anyone who has it is an administrator.",
    fix: "Run `git rm --cached FILE` and add the file to `.gitignore`. To keep a key store in git, set \
        `pki.recipients` in the spec, which encrypts it. A key that was ever pushed must be replaced.",
    symptoms: &[],
};

const PEM_END_OF_HEADER: &str = "PRIVATE KEY-----";
/// The start of an OpenSSH key whose cipher is `none`.
const PLAIN_OPENSSH: &str = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU";
/// An Ed25519 key, the smallest there is, takes this many characters. Anything shorter is a placeholder.
const SHORTEST_BODY: usize = 64;

/// A quick test that is true of every file in which [`keys_in_git`] would find a key.
pub fn may_hold_key(bytes: &[u8]) -> bool {
    static SIGNS: LazyLock<[Finder; 2]> = LazyLock::new(|| [PEM_END_OF_HEADER, ENCODED_PEM].map(Finder::new));
    SIGNS.iter().any(|sign| sign.find(bytes).is_some()) || embedded::may_hold_files(bytes)
}

/// Judges the `staged` copies of files. Findings point into the `working` copies, which are the ones shown.
pub fn keys_in_git(staged: &FileSet, working: &FileSet) -> Vec<Finding> {
    let locate = |file: File| {
        let span = working.get(file.path).and_then(|file| first_key(file.bytes)).unwrap_or_default();
        let label = "git has a key in this file".to_owned();
        Location { place: Place { path: file.path.clone(), span }, label }
    };
    let unpacked = embedded::expand(staged);
    let inner = unpacked.files.iter().filter_map(|file| Some(file.place(first_key(file.bytes)?)));
    let containers: HashSet<_> = inner.map(|place| unpacked.real_place(&place).path).collect();
    let leaks =
        staged.iter().filter(|file| containers.contains(file.path) || first_key(file.bytes).is_some());
    let leaks = leaks.map(locate);
    let (stores, others): (Vec<_>, Vec<_>) = leaks.partition(|leak| is_key_store(&leak.place.path));

    let store = (PRIVATE_KEY_IN_GIT.finding("a cluster's key store is in git, unencrypted"))
        .severity(Severity::Error)
        .help("run `git rm --cached` on it, or encrypt it by setting `pki.recipients`; if it was pushed, rotate the CAs");
    let other = (PRIVATE_KEY_IN_GIT.finding("unencrypted private keys are tracked or staged in git"))
        .help("run `git rm --cached` on each file and add it to .gitignore; replace any key that was pushed");
    let findings = [Finding { locations: stores, ..store }, Finding { locations: others, ..other }];
    findings.into_iter().filter(|finding| !finding.locations.is_empty()).collect()
}

fn is_key_store(path: &str) -> bool {
    path.rsplit('/')
        .nth(1)
        .and_then(|folder| folder.strip_suffix(".secrets"))
        .is_some_and(|name| !name.is_empty())
}

/// Where the first unencrypted key starts.
fn first_key(bytes: &[u8]) -> Option<Range<usize>> {
    pem_key(bytes).or_else(|| encoded_pems(bytes).find_map(|(span, pem)| pem_key(&pem).map(|_| span)))
}

fn pem_key(bytes: &[u8]) -> Option<Range<usize>> {
    memmem::find_iter(bytes, PEM_END_OF_HEADER).find_map(|at| {
        let end = at + PEM_END_OF_HEADER.len();
        let kinds = ["", "RSA ", "EC ", "DSA ", "OPENSSH "].map(|kind| format!("-----BEGIN {kind}"));
        let start = kinds.iter().find(|start| bytes[..at].ends_with(start.as_bytes()))?;
        // An encrypted key has a `Proc-Type:` line here, whose words are short.
        let mut words = bytes[end..].split(|&byte| !is_base64(byte)).filter(|word| word.len() > 1);
        let body = words.next().filter(|body| body.len() >= SHORTEST_BODY)?;
        let is_plain = !start.contains("OPENSSH") || memmem::find(body, PLAIN_OPENSSH.as_bytes()).is_some();
        is_plain.then_some(at - start.len()..end)
    })
}
