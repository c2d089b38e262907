//! Names, addresses, versions and durations, parsed from the text of one value.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use time::Duration;

use crate::base::duration::parse_duration;
use crate::base::{Refusal, refuse};
use crate::release::Version;

const LONGEST_LIFETIME: Duration = Duration::days(100 * 365);

/// A DNS name or an IP address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    Name(String),
    Ip(IpAddr),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Ip(ip) => ip.fmt(f),
        }
    }
}

/// Where clients reach the API. Prints as `host:port`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub host: Address,
    pub port: u16,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Address::Name(name) => write!(f, "{name}:{}", self.port),
            Address::Ip(ip) => SocketAddr::new(*ip, self.port).fmt(f),
        }
    }
}

pub fn endpoint(text: &str, default_port: u16) -> Result<Endpoint, Refusal> {
    const HELP: &str =
        "write a name or address and a port, like \"api.example.test:6443\" or \"[2001:db8::1]:6443\"";
    let lowered = text.trim().to_ascii_lowercase();
    let (is_url, rest) = match lowered.split_once("://") {
        Some(("https", rest)) => (true, rest.trim_end_matches('/')),
        Some((scheme, _)) => return refuse(format!("the API is served over https, not {scheme}"), HELP),
        None => (false, lowered.as_str()),
    };
    let (host, port) = match rest.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, Some(port)),
        _ => (rest, None),
    };
    let port = match port.map(str::parse) {
        Some(Ok(port @ 1..)) => port,
        Some(_) => return refuse(format!("the port in {text:?} is not a number from 1 to 65535"), HELP),
        None if is_url => {
            return refuse(format!("{text:?} has no port, and could mean 443 or {default_port}"), HELP);
        }
        None => default_port,
    };
    let host = address(host.trim_start_matches('[').trim_end_matches(']'))?;
    if matches!(host, Address::Ip(ip) if ip.is_unspecified() || ip.is_multicast()) {
        return refuse(format!("nothing can dial {host}"), HELP);
    }
    Ok(Endpoint { host, port })
}

pub fn address(text: &str) -> Result<Address, Refusal> {
    let text = text.trim();
    if text.contains(':') || (text.contains('.') && text.chars().all(|c| c.is_ascii_digit() || c == '.')) {
        return ip(text).map(Address::Ip);
    }
    dns_name(text.strip_suffix('.').unwrap_or(text)).map(Address::Name)
}

/// An address, or a name that may start with `*.`.
pub fn subject_name(text: &str) -> Result<Address, Refusal> {
    match text.trim().strip_prefix("*.") {
        Some(domain) => dns_name(domain).map(|domain| Address::Name(format!("*.{domain}"))),
        None => address(text),
    }
}

pub fn ip(text: &str) -> Result<IpAddr, Refusal> {
    text.trim().parse().map(|ip: IpAddr| ip.to_canonical()).or_else(|_| {
        let help = "write one like \"192.0.2.11\" or \"2001:db8::11\", without a port, prefix length or leading zeros";
        refuse(format!("{text:?} is not an IP address"), help)
    })
}

/// A name as Kubernetes and DNS allow it. Both ignore letter case, so it comes back in lower case.
pub fn dns_name(text: &str) -> Result<String, Refusal> {
    let is_label = |label: &str| is_word(label, "-") && label.len() <= 63;
    if text.len() <= 253 && text.split('.').all(is_label) {
        return Ok(text.to_ascii_lowercase());
    }
    let help = "use letters, digits and `-`, in parts of up to 63 characters joined by `.`; \
                start and end each part with a letter or digit";
    refuse(format!("{text:?} is not a valid name"), help)
}

/// Letters and digits, with any of `inner` between them.
pub fn is_word(text: &str, inner: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|c| is_edge(c) || inner.contains(c))
}

/// A name that is safe in a file name, a comma-separated list and a shell command.
pub fn plain_name(text: &str, inner: &str) -> Result<String, Refusal> {
    if is_word(text, inner) && text.len() <= 128 {
        return Ok(text.to_owned());
    }
    let help = format!("use up to 128 letters and digits, with any of `{inner}` between them");
    refuse(format!("{text:?} is not a valid name"), help)
}

/// An absolute path on a host. It also names a file in the output folder, so it cannot climb out.
pub fn host_path(text: &str) -> Result<String, Refusal> {
    let is_part = |part: &str| {
        !matches!(part, "" | "." | ".." | ".git" | ".gitignore" | ".gitattributes")
            && part.len() <= 200
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-+@".contains(c))
    };
    let path = text.trim_end_matches('/');
    if path.len() <= 1024 && path.strip_prefix('/').is_some_and(|rest| rest.split('/').all(is_part)) {
        return Ok(path.to_owned());
    }
    let help = "start with `/`, use letters, digits and `._-+@`, and no `..`";
    refuse(format!("{text:?} is not a plain absolute path"), help)
}

pub fn full_version(text: &str) -> Result<Version, Refusal> {
    match text.parse::<Version>() {
        Ok(version) if version.patch.is_some() => Ok(version),
        Ok(version) => refuse(
            format!("{text:?} does not say which patch release"),
            format!(
                "write all three numbers, like \"{version}.0\": pairings and limits move in patch releases"
            ),
        ),
        Err(_) => refuse(format!("{text:?} is not a version"), "write three numbers, like \"1.34.3\""),
    }
}

pub fn lifetime(text: &str) -> Result<Duration, Refusal> {
    match parse_duration(text) {
        Ok(duration) if duration > LONGEST_LIFETIME => {
            refuse(format!("{text:?} is longer than the limit of 100y"), "write one like \"10y\"")
        }
        Ok(duration) if duration.is_positive() => Ok(duration),
        Ok(_) => refuse("a lifetime cannot be zero", "write one like \"90d\""),
        Err(message) => refuse(message, "write a whole number and one of the units s, h, d, w and y"),
    }
}

pub fn last_byte(address: IpAddr) -> u8 {
    match address {
        IpAddr::V4(ip) => ip.octets()[3],
        IpAddr::V6(ip) => ip.octets()[15],
    }
}

/// Without its last slash. It holds nothing that a shell, TOML or a log would mind, so no password either.
pub fn web_url(text: &str) -> Result<String, Refusal> {
    let url = text.trim().trim_end_matches('/');
    let is_plain = |rest: &str| {
        !rest.is_empty() && rest.chars().all(|c| c.is_ascii_alphanumeric() || "-._~/:[]%+".contains(c))
    };
    match url.split_once("://").map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest)) {
        Some((scheme, rest)) if matches!(&*scheme, "http" | "https") && is_plain(rest) => {
            Ok(format!("{scheme}://{rest}"))
        }
        _ => refuse(
            "this is not a plain URL",
            "write one like \"https://mirror.example.test/path\", without a password or a query",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endpoints_as_people_write_them() {
        for (text, expected) in [
            ("API.Example.test", Some("api.example.test:6443")),
            ("https://api.example.test:8443/", Some("api.example.test:8443")),
            ("[2001:DB8::1]:443", Some("[2001:db8::1]:443")),
            ("2001:db8::1", Some("[2001:db8::1]:6443")),
            ("https://api.example.test", None),
            ("http://api.example.test:6443", None),
            ("192.0.2.300:6443", None),
            ("api.example.test:0", None),
            ("api.example.test:6443/path", None),
            ("0.0.0.0", None),
        ] {
            assert_eq!(
                endpoint(text, 6443).ok().map(|found| found.to_string()).as_deref(),
                expected,
                "{text}"
            );
        }
    }
}
