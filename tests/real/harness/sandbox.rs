//! Throwaway machines on a switch that leads nowhere. Everything here ends with the test.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;

use tempfile::TempDir;

use super::programs;

pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const DROP_CAPABILITIES: &str = "--bounding-set=-sys_module,-sys_boot,-sys_time,-sys_rawio,-mknod";

/// What a command printed: `Ok` with its output, or `Err` with its errors and output if it failed.
pub type Outcome = Result<String, String>;

pub fn run(command: &mut Command, input: &[u8]) -> Outcome {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        // A command may end without reading its input.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().unwrap()
    });
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    match format!("{stderr}{stdout}").trim() {
        _ if output.status.success() => Ok(stdout.into_owned()),
        "" => Err(output.status.to_string()),
        text => Err(text.into()),
    }
}

/// New namespaces, kept alive by a script that ends when its input closes or the creating thread ends.
struct Namespaces(Child);

impl Namespaces {
    fn new(script: &str, arguments: &[&OsStr]) -> Self {
        let mut child = Command::new("setpriv")
            .args(["--pdeathsig=KILL", "unshare", "--net", "--mount", "--pid", "--uts", "--ipc"])
            .args(["--propagation=private", "--fork", "--kill-child", "--mount-proc"])
            .args(["bash", "-c", script, "sandbox"])
            .args(arguments)
            .env_clear()
            .env("PATH", PATH)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("setpriv, from util-linux");
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let namespaces = Self(child);
        assert_eq!(line, "ready\n", "could not make a sandbox; it needs root and overlayfs");
        namespaces
    }

    fn enter(&self) -> Command {
        let pid = self.0.id();
        let mut command = Command::new("nsenter");
        command.args([format!("--target={pid}"), format!("--pid=/proc/{pid}/ns/pid_for_children")]);
        command.args(["--net", "--mount", "--uts", "--ipc", "setpriv", DROP_CAPABILITIES]);
        command.env_clear().env("PATH", PATH).env("HOME", "/root");
        command
    }

    fn ip(&self, steps: &[String]) {
        run(self.enter().args(["ip", "-batch", "-"]), steps.join("\n").as_bytes()).unwrap();
    }
}

impl Drop for Namespaces {
    fn drop(&mut self) {
        // Waiting closes the script's input first.
        self.0.wait().ok();
    }
}

/// A bridge with nothing but test machines plugged in.
pub struct Switch {
    namespaces: Namespaces,
    ports: usize,
}

impl Switch {
    pub fn new() -> Self {
        let namespaces = Namespaces::new("echo ready; read -r _", &[]);
        namespaces.ip(&["link add switch up type bridge mcast_snooping 0".into()]);
        Self { namespaces, ports: 0 }
    }

    /// A machine keeps its hardware address when it is rebuilt, so its neighbours' caches stay right.
    pub fn plug(&mut self, machine: &Machine, addresses: &[IpAddr]) {
        self.ports += 1;
        let port = format!("port{}", self.ports);
        let bits = match addresses[0] {
            IpAddr::V4(address) => u128::from(address.to_bits()),
            IpAddr::V6(address) => address.to_bits(),
        };
        let tail: String = bits.to_be_bytes()[12..].iter().map(|byte| format!(":{byte:02x}")).collect();
        let family = if addresses[0].is_ipv4() { 4 } else { 6 };
        // Process ids mean something only outside the pid namespaces, so enter just the network.
        let cable = format!(
            "link add {port} up master switch type veth peer name eth0 address 02:0{family}{tail} netns {}",
            machine.namespaces.0.id()
        );
        let target = format!("--target={}", self.namespaces.0.id());
        run(Command::new("nsenter").args([&target, "--net", "ip"]).args(cable.split(' ')), b"").unwrap();

        let mut steps = vec!["link set lo up".to_owned(), "link set eth0 up".to_owned()];
        steps.extend(addresses.iter().map(|address| match address {
            IpAddr::V4(_) => format!("address add {address} dev eth0"),
            IpAddr::V6(_) => format!("address add {address} dev eth0 nodad"),
        }));
        // These shadow the default route, which exists only because programs pick their address by it.
        // None starts at zero, or it would be taken for the default route itself.
        for bit in 0..8 {
            let (first, length) = (1 << bit, 8 - bit);
            steps.push(format!("route add unreachable {first}.0.0.0/{length}"));
            steps.push(format!("route add unreachable {first:x}00::/{length}"));
        }
        machine.namespaces.ip(&steps);
    }
}

/// A copy-on-write view of this machine, with its own network, name and processes.
pub struct Machine {
    namespaces: Namespaces,
    _scratch: TempDir,
}

impl Machine {
    /// `shared` lists files and folders of the real machine, each with the path at which it appears.
    pub fn new(name: &str, shared: &[(&Path, &str)]) -> Self {
        let (scratch, programs) = (TempDir::new().unwrap(), programs::folder());
        let mut arguments = vec![scratch.path().as_os_str(), name.as_ref(), programs.as_os_str()];
        arguments.extend(shared.iter().flat_map(|(source, target)| [source.as_os_str(), target.as_ref()]));
        Self { namespaces: Namespaces::new(include_str!("machine.sh"), &arguments), _scratch: scratch }
    }

    /// Add the program and its arguments.
    pub fn enter(&self) -> Command {
        self.namespaces.enter()
    }

    /// Where the test sees one of the machine's files. An absolute link on the way would lead out of the
    /// machine, so write through it only under /run/lab.
    pub fn path(&self, inside: &str) -> PathBuf {
        PathBuf::from(format!("/proc/{}/root/{}", self.namespaces.0.id(), inside.trim_start_matches('/')))
    }

    /// Only these addresses can be dialled. The first of each family poses as the gateway.
    pub fn route_to(&self, peers: &[IpAddr]) {
        let direct = peers.iter().map(|peer| format!("route replace {peer} dev eth0"));
        let gateways =
            [IpAddr::is_ipv4, IpAddr::is_ipv6].map(|family| peers.iter().find(|peer| family(peer)));
        let default =
            gateways.into_iter().flatten().map(|peer| format!("route replace default via {peer} dev eth0"));
        self.namespaces.ip(&direct.chain(default).collect::<Vec<_>>());
    }
}
