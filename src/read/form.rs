//! Tells files apart by their content, without parsing them.

use std::sync::LazyLock;

use regex::bytes::RegexSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Unit,
    /// Kubernetes objects and configuration, as YAML or JSON.
    Documents,
    EtcdConfig,
    Environment,
}

/// Endings that say "render me first". What precedes them is the real name.
pub const TEMPLATE_ENDINGS: [&str; 9] =
    [".j2", ".jinja", ".jinja2", ".tpl", ".tmpl", ".tftpl", ".template", ".erb", ".in"];

/// Prose, programs and leftovers: they quote cluster files, but nothing loads them.
const IGNORED_ENDINGS: [&str; 34] = [
    ".md",
    ".markdown",
    ".rst",
    ".adoc",
    ".txt",
    ".html",
    ".log",
    ".snap",
    ".patch",
    ".diff",
    ".sh",
    ".bash",
    ".ps1",
    ".py",
    ".rb",
    ".go",
    ".rs",
    ".js",
    ".ts",
    ".java",
    ".tf",
    ".hcl",
    ".nix",
    ".pp",
    ".toml",
    ".bak",
    ".orig",
    ".old",
    "~",
    ".swp",
    ".rpmsave",
    ".rpmnew",
    ".dpkg-old",
    ".dpkg-dist",
];

pub fn without_template_ending(path: &str) -> &str {
    TEMPLATE_ENDINGS.iter().find_map(|ending| path.strip_suffix(ending)).unwrap_or(path)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The folder of a file, with its final `/`; empty at the top.
pub fn folder(path: &str) -> &str {
    &path[..path.len() - file_name(path).len()]
}

pub fn form(path: &str, bytes: &[u8]) -> Option<Form> {
    static MARKS: LazyLock<RegexSet> = LazyLock::new(|| {
        let kind = r#"kind"?[ \t]*:[ \t]*["']?"#;
        let configuration = "(Cluster|Init|Join|Master|Node|Kubelet|KubeProxy|KubeScheduler|Encryption|Authentication|Authorization)";
        let patterns = [
            r"^[ \t]*\[Service\]".to_owned(),
            format!(r"{kind}({configuration}Configuration|EncryptionConfig|(Cluster)?Role(Binding)?)\b"),
            format!(r"{kind}Pod\b"),
            r"etcd|kube-(apiserver|controller-manager|scheduler|proxy)|hyperkube".to_owned(),
            r#"^(clusters[ \t]*:)|"clusters"[ \t]*:"#.to_owned(),
            r#"(current-context|contexts)"?[ \t]*:"#.to_owned(),
            r"^(listen-(client|peer)-urls|advertise-client-urls|initial-cluster)[ \t]*:".to_owned(),
            r"^[ \t]*(export +)?(ETCD_(NAME|LISTEN_\w+|INITIAL_\w+|ADVERTISE_\w+)|ETCDCTL_ENDPOINTS?|KUBE\w*_(ARGS|OPTS))=".to_owned(),
        ];
        // A byte order mark must not hide the first line.
        let patterns = patterns.map(|pattern| format!("(?m-u){}", pattern.replace('^', r"^(\xEF\xBB\xBF)?")));
        RegexSet::new(patterns).expect("the patterns are valid")
    });
    let name = without_template_ending(path);
    let is_pod_folder = folder(path).ends_with("etc/kubernetes/manifests/");
    if bytes.starts_with(b"#!")
        || (!is_pod_folder && IGNORED_ENDINGS.iter().any(|ending| name.ends_with(ending)))
    {
        return None;
    }
    let is_yaml = [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending));
    let marks = MARKS.matches(bytes);
    let has = |index| marks.matched(index);
    if has(0) && !is_yaml {
        Some(Form::Unit)
    } else if has(1) || (has(2) && has(3)) || (has(4) && has(5)) {
        Some(Form::Documents)
    } else if has(6) {
        Some(Form::EtcdConfig)
    } else {
        (has(7) && !is_yaml).then_some(Form::Environment)
    }
}
