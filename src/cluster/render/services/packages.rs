//! The distributions' packages that services need.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Package {
    /// A host that has this command, or any of these files, has the package.
    #[serde(skip)]
    pub signs: &'static [&'static str],
    pub debian: &'static str,
    pub red_hat: &'static str,
}

impl Package {
    pub const CURL: Self = Self::named(&["curl"]);
    pub const TAR: Self = Self::named(&["tar"]);
    /// Debian's curl only recommends it.
    pub const CA_CERTIFICATES: Self =
        Self { signs: &["update-ca-certificates", "update-ca-trust"], ..Self::named(&["ca-certificates"]) };
    pub const CONNTRACK: Self = Self { red_hat: "conntrack-tools", ..Self::named(&["conntrack"]) };
    pub const ETHTOOL: Self = Self::named(&["ethtool"]);
    pub const IPTABLES: Self = Self::named(&["iptables"]);
    pub const IPROUTE: Self = Self { signs: &["ip"], debian: "iproute2", red_hat: "iproute" };
    pub const KMOD: Self = Self { signs: &["modprobe"], debian: "kmod", red_hat: "kmod" };
    pub const PROCPS: Self = Self { signs: &["sysctl"], debian: "procps", red_hat: "procps-ng" };
    pub const CONTAINERD: Self = Self::named(&["containerd"]);
    pub const RUNC: Self = Self::named(&["runc"]);
    pub const CNI_PLUGINS: Self = Self {
        signs: &["/opt/cni/bin/bridge", "/usr/lib/cni/bridge", "/usr/libexec/cni/bridge"],
        ..Self::named(&["containernetworking-plugins"])
    };
    pub const HAPROXY: Self = Self::named(&["haproxy"]);
    pub const KEEPALIVED: Self = Self::named(&["keepalived"]);

    /// After its command.
    const fn named(signs: &'static [&'static str]) -> Self {
        Self { signs, debian: signs[0], red_hat: signs[0] }
    }

    /// A shell command that succeeds where it is installed.
    pub fn test(&self) -> String {
        let tests: Vec<String> = self.signs.iter().map(|sign| format!("command -v {sign}")).collect();
        format!("{{ {}; }} >/dev/null", tests.join(" || "))
    }
}
