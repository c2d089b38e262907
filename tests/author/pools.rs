//! Hosts that are alike share work, which must never show in a result.

use crate::folder::Folder;
use crate::site::spec;

fn workers(pool: &str, count: usize, subnet: usize, settings: &str) -> String {
    (1..=count)
        .map(|n| format!("[hosts.{pool}{n}]\naddresses = \"10.1.{subnet}.{n}\"\n{settings}\n"))
        .collect()
}

#[test]
fn the_readme_draws_what_all_the_public_files_show() {
    let pools = [
        workers("plain", 4, 1, ""),
        workers("dense", 5, 2, "kubelet.args = { max-pods = 200 }"),
        workers("deaf", 4, 3, "kubelet.config = { enableServer = false }"),
    ];
    let folder = Folder::rendered(&(spec("") + &pools.concat()));
    let whole = folder.cloned().ok("graph rendered").out;
    assert!(whole.contains("dense1 and 9 more") && whole.contains("deaf1 and 3 more"), "{whole}");
    assert!(folder.read("rendered/prod/README.md").contains(&whole));
}

#[test]
fn a_fault_in_equal_files_is_placed_on_each_host() {
    let folder = Folder::rendered(&(spec("") + &workers("n", 3, 1, "")));
    let config = |host: &str| format!("rendered/prod/hosts/{host}/var/lib/kubelet/config.yaml");
    for (hosts, fault) in [(["n1", "n3"], "readOnlyPort: many"), (["n2", "w1"], "readOnlyPort: [")] {
        let copy = folder.cloned();
        hosts.iter().for_each(|host| copy.edit(&config(host), "readOnlyPort: 0", fault));
        let findings = &copy.json("lint rendered")["findings"];
        let places = findings[0]["locations"].as_array().unwrap().iter().map(|place| &place["path"]);
        assert!(places.eq(&hosts.map(config)), "{findings}");
    }
}

#[test]
fn an_edit_that_keeps_a_files_length_is_seen() {
    let folder = Folder::rendered(&spec(""));
    folder.edit("rendered/prod/hosts/w1/var/lib/kubelet/config.yaml", "readOnlyPort: 0", "readOnlyPort: 1");
    folder.refuses("render", "edited by hand");
}
