//! `graph`, on a rendered cluster with one fault put in.

use std::fs;

use crate::folder::Folder;

const SPEC: &str = "schema = 1
[cluster]
name = 'prod'
kubernetes = '1.34.3'
[hosts.cp1]
addresses = ['192.0.2.11']
roles = ['control-plane', 'etcd']
";

#[test]
fn workers_fold_and_the_faulty_one_stands_out() {
    let workers =
        (1..=5).map(|n| format!("[hosts.w{n}]\naddresses = ['192.0.2.3{n}']\nroles = ['worker']\n"));
    let folder = Folder::new(&[("spec.toml", &(SPEC.to_owned() + &workers.collect::<String>()))]);
    assert_eq!(folder.run("render").code, 0);
    let healthy = folder.run("graph").out;
    assert!(healthy.contains("w1 and 4 more") && !healthy.contains("linkStyle"), "{healthy}");

    let kubeconfig = "rendered/prod/hosts/w2/etc/kubernetes/kubelet.conf";
    folder.write(kubeconfig, fs::read_to_string(folder.path(kubeconfig)).unwrap().replace(":6443", ":6444"));
    insta::assert_snapshot!("mermaid", folder.run("graph").out);
    insta::assert_snapshot!("dot", folder.run("graph --format dot").out);

    // The same fault, from its log line.
    folder.write("log", "dial tcp 192.0.2.11:6444: connect: connection refused\nx509: certificate has expired or is not yet valid");
    let causes = &folder.json("diagnose log --against rendered")["causes"];
    let verdicts =
        [0, 1].map(|rank| format!("{} {}", causes[rank]["rule"], causes[rank]["status"]).replace('"', ""));
    assert_eq!(verdicts, ["nothing-listens confirmed", "certificate-expired ruled-out"]);
    assert_eq!((folder.run("diagnose log").code, folder.run("diagnose log --against rendered").code), (0, 1));
}

#[test]
fn a_name_cannot_break_out_of_its_label() {
    let folder =
        Folder::new(&[("a\"]<b>/etc/systemd/system/etcd.service", "[Service]\nExecStart=/usr/bin/etcd\n")]);
    assert!(folder.run("graph").out.contains(r#"["a#34;#93;#60;b#62;"]"#));
    assert!(folder.run("graph --format dot").out.contains(r#"label="a\"]<b>""#));
    assert_eq!(Folder::new(&[]).run("graph").code, 2);
}
