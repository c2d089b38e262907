//! Certificates and keys: issuing, keeping, and verifying as Go does.

pub mod x509;
