//! SHA-256, in hex.

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes))
}

/// 128 bits of SHA-256.
pub fn short_digest(bytes: &[u8]) -> String {
    let mut digest = sha256(bytes);
    digest.truncate(32);
    digest
}

/// Of more than fits in memory.
pub fn sha256_of(mut reader: impl std::io::Read) -> std::io::Result<String> {
    let (mut context, mut chunk) =
        (aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256), vec![0; 1 << 20]);
    while let length @ 1.. = reader.read(&mut chunk)? {
        context.update(&chunk[..length]);
    }
    Ok(hex::encode(context.finish()))
}
