//! The `age` and `openssl` commands judge the key store and the certificates of a user's own CA.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

const SPEC: &str = r#"schema = 1
cluster = { name = "prod", kubernetes = "1.34.3" }
hosts.cp1 = { addresses = ["192.0.2.11"], roles = ["control-plane", "etcd"] }
users.alice.groups = ["a", "b"]
"#;

#[track_caller]
fn sh(folder: &Path, script: &str) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-euo", "pipefail", "-c", script]).env("CLUSTERGEN", env!("CARGO_BIN_EXE_clustergen"));
    let output = bash.current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn age_opens_the_store_and_a_git_clone_renders_the_same_tree() {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    let recipients =
        sh(folder, "mkdir repo; for who in a b; do age-keygen -o $who.txt; age-keygen -y $who.txt; done");
    let recipients: Vec<_> = recipients.lines().collect();
    fs::write(folder.join("repo/spec.toml"), format!("{SPEC}pki.recipients = {recipients:?}\n")).unwrap();
    sh(
        folder,
        r#"$CLUSTERGEN render repo
        digest=$(age -d -i b.txt repo/prod.secrets/store.toml.age | sha256sum | cut -d' ' -f1)
        grep -q "sha256:$digest" repo/prod.lock

        git -C repo init -q
        git -C repo add -A
        git -C repo -c user.name=test -c user.email=test@example.test commit -qm rendered
        if git -C repo grep -l 'PRIVATE KEY'; then exit 1; fi
        git clone -q --config core.autocrlf=true repo clone
        CLUSTERGEN_IDENTITY=b.txt $CLUSTERGEN render clone
        diff -rq repo/rendered clone/rendered >&2
        git -C clone diff --quiet"#,
    );
}

#[test]
fn two_branches_that_changed_the_store_merge_as_the_manual_says() {
    let folder = TempDir::new().unwrap();
    let recipient = sh(folder.path(), "mkdir repo; age-keygen -o key.txt; age-keygen -y key.txt");
    fs::write(
        folder.path().join("repo/spec.toml"),
        format!("{SPEC}pki.recipients = [{:?}]\n", recipient.trim()),
    )
    .unwrap();
    let manual = include_str!("../../../docs/guide/git.md");
    let merge = manual.lines().find_map(|line| line.strip_prefix("clustergen render --merge")).unwrap();
    let script = format!(
        r#"export CLUSTERGEN_IDENTITY=$PWD/key.txt
        cd repo
        git init -qb main
        git config user.name test
        git config user.email test@example.test
        commit() {{ $CLUSTERGEN render; git add -A; git commit -qm rendered; }}
        worker() {{ echo "hosts.w$1 = {{ addresses = ['192.0.2.3$1'], roles = ['worker'] }}" >>spec.toml; }}
        commit
        git switch -qc other; worker 2; commit
        git switch -q main; worker 1; commit
        if git merge other; then exit 1; fi
        sed -i '/^[<=>]/d' spec.toml
        $CLUSTERGEN render --merge{merge}
        commit
        $CLUSTERGEN render --check
        $CLUSTERGEN lint >&2
        git diff --quiet HEAD~ -- rendered/prod/hosts/w1
        test -e rendered/prod/hosts/w2/etc/kubernetes/pki/kubelet.key"#
    );
    sh(folder.path(), &script);
}

#[test]
fn openssl_accepts_the_leaves_of_an_intermediate_under_a_company_root() {
    for make_key in [
        "openssl genrsa -traditional -out ca.key 2048",
        "openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:3072 -out ca.key",
        "openssl ecparam -name prime256v1 -genkey -out ca.key",
        "openssl ecparam -name secp521r1 -genkey -noout -out ca.key",
        "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384 -out ca.key",
    ] {
        let folder = TempDir::new().unwrap();
        let spec = format!("{SPEC}pki.ca = {{ cert = \"chain.crt\", key = \"ca.key\" }}\n");
        fs::write(folder.path().join("spec.toml"), spec).unwrap();
        let script = format!(
            r#"openssl req -x509 -newkey rsa:2048 -nodes -keyout root.key -out root.crt -days 900 -subj /CN=Root
            {make_key}
            openssl req -x509 -key ca.key -CA root.crt -CAkey root.key -out ca.crt -days 800 \
                -multivalue-rdn -subj '/DC=test/DC=example/OU=Ops+CN=Clusters' -addext keyUsage=keyCertSign
            cat ca.crt root.crt >chain.crt
            $CLUSTERGEN render >&2
            pki=rendered/prod/hosts/cp1/etc/kubernetes/pki
            openssl verify -CAfile root.crt -untrusted $pki/apiserver.crt -purpose sslserver -verify_ip 192.0.2.11 $pki/apiserver.crt
            openssl verify -x509_strict -partial_chain -CAfile $pki/ca.crt -purpose sslclient rendered/prod/users/alice.crt
            openssl x509 -noout -subject -nameopt compat -in rendered/prod/users/alice.crt"#
        );
        assert!(sh(folder.path(), &script).ends_with("subject=/O=a/O=b/CN=alice\n"), "{make_key}");
    }
}
