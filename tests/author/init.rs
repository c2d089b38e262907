//! `clustergen init`.

use crate::folder::Folder;

#[test]
fn whatever_it_writes_renders_without_a_warning() {
    for hosts in [
        "",
        "--control-plane cp1.example.test=192.0.2.11 --worker w1=192.0.2.31,198.51.100.31",
        "--control-plane a=2001:db8::11 --worker b=2001:db8::1:11 --endpoint 2001:db8::10",
        "--control-plane a=2001:db8::1 --etcd e=2001:db8::2 --install kubeadm",
        "--control-plane a=192.0.2.1 --worker a=192.0.2.1 --control-plane b=192.0.2.2 --control-plane c=192.0.2.3 --endpoint lb:443",
    ] {
        let folder = Folder::new(&[]);
        folder.ok(&format!("init {hosts}"));
        assert_eq!(folder.ok("render").err, "", "{hosts}");
    }
}

#[test]
fn its_text() {
    insta::assert_snapshot!(
        Folder::new(&[])
            .ok("init - --kubernetes 1.34.3 --control-plane cp1=192.0.2.11 --worker w1=192.0.2.31")
            .out
    );
}

#[test]
fn it_writes_no_invalid_spec_and_overwrites_nothing() {
    let folder = Folder::new(&[]);
    folder.refuses("init --control-plane a=192.0.2.1 --control-plane b=192.0.2.2", "need an `endpoint`");
    folder.refuses("init --control-plane a\"]=192.0.2.1", "not a valid name");
    folder.refuses("render", "`clustergen init`");
    folder.write("spec.toml", "mine");
    folder.refuses("init", "exists already");
}
