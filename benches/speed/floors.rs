//! The bare work that no tool could skip.

use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1, ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair, UnparsedPublicKey,
};
use rayon::prelude::*;

use crate::measure::{run, time};

/// About the size of a certificate's signed part.
const MESSAGE: [u8; 400] = [7; 400];

/// Every file below a folder.
pub fn paths(folder: &Path) -> Vec<PathBuf> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files.map(ignore::DirEntry::into_path).collect()
}

/// Finds and reads every file below a folder, one after another as `grep -r` would.
pub fn read(folder: &Path) -> Duration {
    time(|| paths(folder).iter().for_each(|path| drop(black_box(fs::read(path).unwrap()))))
}

fn key() -> EcdsaKeyPair {
    EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap()
}

/// How many certificates a render holds: one for each key file.
pub fn certificates(folder: &Path) -> usize {
    paths(folder).iter().filter(|path| path.extension().is_some_and(|ending| ending == "key")).count()
}

/// Copies all that a render left in `site`, and makes as many keys and signatures as it holds.
pub fn write(site: &Path, to: &Path) -> Duration {
    run(Command::new("cp").arg("-r").arg(site).arg(to)) + issue(certificates(site))
}

/// Makes keys and signs, on all cores.
fn issue(count: usize) -> Duration {
    let authority = key();
    let issue = |_| drop(black_box((key(), authority.sign(&SystemRandom::new(), &MESSAGE).unwrap())));
    time(|| (0..count).into_par_iter().for_each(issue))
}

/// Checks signatures, on all cores.
pub fn verify(count: usize) -> Duration {
    let authority = key();
    let signature = authority.sign(&SystemRandom::new(), &MESSAGE).unwrap();
    let public = UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, authority.public_key().as_ref());
    time(|| (0..count).into_par_iter().for_each(|_| public.verify(&MESSAGE, signature.as_ref()).unwrap()))
}
