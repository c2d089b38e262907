//! The key store, encrypted and in git.

use std::fs;

use age::secrecy::ExposeSecret;
use tempfile::NamedTempFile;

use crate::support::{Site, assert_same, differences, host};

const STORE: &str = "prod.secrets/store.toml.age";

pub struct Person {
    pub recipient: String,
    identity: NamedTempFile,
}

impl Person {
    #[expect(deprecated, reason = "X25519 keys are the ones that `age-keygen` makes by default")]
    pub fn new() -> Self {
        let (key, identity) = (age::x25519::Identity::generate(), NamedTempFile::new().unwrap());
        fs::write(&identity, format!("# a comment\r\n{}\r\n", key.to_string().expose_secret())).unwrap();
        Self { recipient: key.to_public().to_string(), identity }
    }

    pub fn runs(&self, command: &str) -> String {
        format!("{command} --identity {}", self.identity.path().display())
    }
}

pub fn recipients(people: &[&Person]) -> String {
    format!("pki.recipients = {:?}", people.iter().map(|person| &person.recipient).collect::<Vec<_>>())
}

fn has_plain_keys(site: &Site, folder: &str) -> bool {
    site.tree(folder).values().any(|bytes| String::from_utf8_lossy(bytes).contains("PRIVATE KEY"))
}

#[test]
fn a_teammate_gets_the_same_tree_from_a_fresh_clone() {
    let (alice, bob) = (Person::new(), Person::new());
    let site = Site::rendered(&["cp1", "w1"], &recipients(&[&alice, &bob]));
    let clone = site.fresh_clone();
    assert!(has_plain_keys(&site, "") && !has_plain_keys(&clone, ""));
    clone.ok("render --check");
    assert!(clone.plan(&bob.runs("render")).steps().is_empty());
    assert_same(&site.tree(""), &clone.tree(""));

    let clone = site.fresh_clone();
    fs::remove_dir_all(clone.path("rendered")).unwrap();
    assert!(
        clone
            .command("render")
            .env("CLUSTERGEN_IDENTITY", bob.identity.path())
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_same(&site.tree(""), &clone.tree(""));
}

#[test]
fn it_is_rewritten_only_when_its_content_or_recipients_change() {
    let (alice, bob) = (Person::new(), Person::new());
    let site = Site::rendered(&["cp1"], &recipients(&[&alice]));
    let rewrites = || {
        let before = site.read(STORE);
        site.ok(&alice.runs("render"));
        site.read(STORE) != before
    };
    assert!(!rewrites());
    site.append("apiserver.args.v = 3");
    assert!(!rewrites());
    site.append(&host("w1"));
    assert!(rewrites());
    site.edit(&recipients(&[&alice]), &recipients(&[&alice, &bob]));
    assert!(rewrites());
    site.edit(&recipients(&[&alice, &bob]), &recipients(&[&bob, &alice]));
    assert!(!rewrites());

    site.edit(&recipients(&[&bob, &alice]), &recipients(&[&alice]));
    assert!(site.plan(&bob.runs("render")).find("earlier commits").is_some());
    site.refuses(&bob.runs("render"), "not one of its recipients");
}

#[test]
fn turning_it_on_leaves_no_plain_copy_and_keeps_every_key() {
    let (site, alice) = (Site::rendered(&["cp1"], ""), Person::new());
    let before = site.tree("rendered/prod/hosts");
    site.append(&recipients(&[&alice]));
    site.ok("render");
    assert_eq!(site.tree("prod.secrets").keys().collect::<Vec<_>>(), [".gitignore", "store.toml.age"]);
    assert!(!has_plain_keys(&site, "prod.secrets"));

    site.edit(&recipients(&[&alice]), "");
    site.ok(&alice.runs("render"));
    assert_eq!(site.fresh_clone().tree("prod.secrets").keys().collect::<Vec<_>>(), [".gitignore"]);
    assert_same(&before, &site.tree("rendered/prod/hosts"));
}

#[test]
fn without_the_right_identity_nothing_is_touched() {
    let (alice, stranger) = (Person::new(), Person::new());
    let site = Site::rendered(&["cp1"], &recipients(&[&alice]));
    site.append(&host("w1"));
    for command in ["render", "diff", "certs renew", "certs rotate ca"] {
        site.refuses(&stranger.runs(command), "not one of its recipients");
    }
    site.refuses("render", "CLUSTERGEN_IDENTITY");
    site.refuses("render --identity spec.toml", "holds no age identity");
    site.refuses("render --identity absent.txt", "cannot read the identity absent.txt");
    let sealed = site.read(STORE);
    site.write(STORE, &sealed[..sealed.len() / 2]);
    site.refuses(&alice.runs("render"), "damaged");
}

#[test]
fn either_form_survives_windows_line_ends() {
    let alice = Person::new();
    for (store, more) in [(STORE, recipients(&[&alice])), ("prod.secrets/store.toml", String::new())] {
        let site = Site::rendered(&["cp1"], &more);
        for path in [store, "prod.lock"] {
            site.write(path, site.read(path).replace('\n', "\r\n"));
        }
        let before = site.tree("");
        site.ok(&alice.runs("render"));
        assert_same(&before, &site.tree(""));
    }
}

#[test]
fn a_plain_store_survives_a_byte_order_mark() {
    let site = Site::rendered(&["cp1"], "");
    for path in ["prod.secrets/store.toml", "prod.lock"] {
        site.write(path, format!("\u{feff}{}", site.read(path)));
    }
    assert!(site.ok("render").contains("is up to date"));
}

#[test]
fn a_store_in_conflict_or_from_another_branch_is_refused() {
    let alice = Person::new();
    let ours = Site::rendered(&["cp1"], &recipients(&[&alice]));
    let theirs = ours.fresh_clone();
    for (branch, worker) in [(&ours, "w1"), (&theirs, "w2")] {
        branch.append(&host(worker));
        branch.ok(&alice.runs("render"));
    }
    let (store, before) = (ours.read(STORE), ours.tree("rendered/prod/hosts"));
    ours.append(&host("w2"));
    ours.write(STORE, format!("<<<<<<< ours\n{store}=======\n{}>>>>>>> theirs\n", theirs.read(STORE)));
    ours.refuses(&alice.runs("render"), "render --merge");
    ours.write(STORE, theirs.read(STORE));
    ours.refuses(&alice.runs("render"), "not the one that");

    ours.write(STORE, store);
    ours.ok(&alice.runs("render"));
    let changed = differences(&before, &ours.tree("rendered/prod/hosts"));
    assert!(!changed.is_empty() && changed.iter().all(|path| path.starts_with("w2/")));
    ours.ok("lint");
}

#[test]
fn no_message_quotes_an_identity_however_it_is_mangled_or_misplaced() {
    use base64::Engine;

    let alice = Person::new();
    let site = Site::rendered(&["cp1"], &recipients(&[&alice]));
    let key = fs::read_to_string(&alice.identity).unwrap().lines().nth(1).unwrap().to_owned();
    let body = key.strip_prefix("AGE-SECRET-KEY-").unwrap();
    let in_groups: Vec<_> = key.as_bytes().chunks(8).map(String::from_utf8_lossy).collect();
    let base64 = base64::prelude::BASE64_STANDARD.encode(&key);
    let whole = [
        key.to_lowercase(),
        format!("'{key}'"),
        body.to_owned(),
        body.to_lowercase(),
        base64,
        hex::encode(&key),
    ];
    let in_parts = [in_groups.join(" "), in_groups.join("/"), key[..60].to_owned(), body[20..].to_owned()];
    let assert_hidden = |text: &str, command: &mut std::process::Command| {
        let said = String::from_utf8(command.output().unwrap().stderr).unwrap();
        assert!(!said.contains(&text[text.len() - 20..]), "a form of {} characters is quoted", text.len());
    };
    for text in whole.iter().chain(&in_parts) {
        assert_hidden(text, site.command("render").env("CLUSTERGEN_IDENTITY", text));
        assert_hidden(text, site.command("render --identity").arg(text));
    }
    for text in &whole {
        for command in ["render", "render spec.toml", "certs rotate", "certs renew --host", "lint"] {
            assert_hidden(text, site.command(command).arg(text));
        }
    }
}

#[test]
fn a_store_is_kept_when_the_users_identity_cannot_open_the_new_one() {
    let (site, alice, stranger) = (Site::rendered(&["cp1"], ""), Person::new(), Person::new());
    site.append(&recipients(&[&stranger]));
    assert!(site.ok(&alice.runs("render")).contains("Plain copies of the key store stay"));
    assert!(has_plain_keys(&site, "prod.secrets/history"));
    site.ok(&stranger.runs("render"));
    assert!(!has_plain_keys(&site, "prod.secrets"));
}
