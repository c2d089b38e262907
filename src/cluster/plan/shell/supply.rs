//! The commands that bring packages, programs and images onto a host.

use crate::base::quote::shell_word;
use crate::cluster::plan::action::SupplyAction;
use crate::cluster::render::services::{Binary, Necessity, Package, Upstream};
use crate::cluster::spec::ProgramSource;
use crate::cluster::supply::{IMAGES, STORE};

macro_rules! functions {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/templates/fetch/", $name, ".sh"))
    };
}

impl SupplyAction {
    pub(super) fn command(&self) -> String {
        match self {
            Self::Install(packages) => install(packages),
            Self::Fetch { source: ProgramSource::Folder(_), binaries, .. } => {
                let needed = binaries.iter().filter(|binary| binary.necessity == Necessity::ThisVersion);
                format!(
                    "ls -d {STORE}{}",
                    needed.map(|one| format!(" {STORE}/{}", one.path())).collect::<String>()
                )
            }
            Self::Fetch { source: ProgramSource::Mirror(url), binaries, with_images } => {
                let fetch = |binary: &Binary| {
                    let is_needed = if binary.is_optional() { " optional" } else { "" };
                    unless_there(binary, format!("from_mirror {} {}{is_needed}", binary.version, binary.name))
                };
                let lines = [format!("open_mirror {}", shell_word(url))]
                    .into_iter()
                    .chain(binaries.iter().map(fetch));
                fetching(functions!("mirror"), lines.chain(with_images.then(|| "images_from_mirror".into())))
            }
            Self::Fetch { source: ProgramSource::Upstream, binaries, .. } => fetching(
                functions!("upstream"),
                binaries.iter().map(|binary| {
                    let Upstream { url, checksum, member } = binary.upstream("$arch", "$static");
                    let member = member.map(|member| format!(" \"{member}\"")).unwrap_or_default();
                    unless_there(
                        binary,
                        format!("from_upstream {} \"{url}\" \"{checksum}\"{member}", binary.path()),
                    )
                }),
            ),
            Self::Place(binaries) => {
                let paths: String = binaries.iter().map(|binary| format!(" {}", binary.path())).collect();
                // By a rename, which a running program does not mind.
                format!(
                    "(set -e; cd {STORE}; for from in{paths}; do to=/usr/local/bin/${{from#*/}}; \
                     [ -e $from ] && ! [ $from -ef $to ] || continue; chmod 755 $from; ln -f $from $to.new; mv -f $to.new $to; \
                     ! command -v restorecon >/dev/null || restorecon $to; done)"
                )
            }
            // An empty file of its name then tells that it has been. A bad one goes too, or it would block all later ones.
            Self::ImportImages => format!(
                "(set -e; failed=0; for image in {STORE}/{IMAGES}/*.tar; do [ -e \"$image\" ] || continue; \
                 if ctr -n k8s.io images import \"$image\"; then touch \"${{image%.tar}}\"; else failed=1; \
                 echo \"cannot import the archive of $(wc -c <\"$image\") bytes: mend or remove it in the source's {IMAGES}/\" >&2; \
                 fi; rm \"$image\"; done; exit $failed)"
            ),
            Self::Keep(versions) => {
                let kept: String = versions.iter().map(|version| format!(" ! -name {version}")).collect();
                format!("find {STORE} -mindepth 1 -maxdepth 1 -name '[0-9]*'{kept} -exec rm -r {{}} +")
            }
        }
    }
}

fn unless_there(binary: &Binary, fetch: String) -> String {
    if binary.may_be_any_version() {
        format!("command -v {} >/dev/null || {fetch}", binary.name)
    } else {
        fetch
    }
}

fn fetching(functions: &str, lines: impl Iterator<Item = String>) -> String {
    let is_code = |line: &&str| !line.is_empty() && !line.trim_start().starts_with('#');
    let library = functions!("common").lines().chain(functions.lines()).filter(is_code).map(str::to_owned);
    let script: Vec<String> = [format!("(store={STORE}")].into_iter().chain(library).chain(lines).collect();
    script.join("\n") + "\nfinish)"
}

/// What is there is not named to the package manager, which would upgrade and restart it.
fn install(packages: &[Package]) -> String {
    let note =
        |package: &Package| format!("{} || need {} {}", package.test(), package.debian, package.red_hat);
    let apt = "DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold";
    let lines = [
        "(debian=; red_hat=; need() { debian=\"$debian $1\"; red_hat=\"$red_hat $2\"; }".to_owned(),
        packages.iter().map(note).collect::<Vec<_>>().join("\n"),
        "if [ -z \"$debian\" ]; then :".into(),
        format!(
            "elif command -v apt-get >/dev/null; then apt-get -qq update; {apt} install --no-install-recommends $debian"
        ),
        "else dnf -qy install $red_hat; fi)".into(),
    ];
    lines.join("\n")
}
