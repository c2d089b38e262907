//! One `ssh`, with a root shell at its far end that reads scripts from standard input.
//!
//! Whatever is secret travels in those scripts, as arguments of the shell's own `printf`, which is no process.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::cluster::keys::random;

/// Many hosts are asked at once, so none may ask back. A dead connection is given up after 15 seconds.
const OPTIONS: [&str; 4] =
    ["BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3"];
const ROOT_SHELL: &str = r#"sh -c 'if [ "$(id -u)" = 0 ]; then exec sh; else exec sudo -n sh; fi'"#;
const SETTING_UP: &str =
    "export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:$PATH:/usr/sbin:/sbin; umask 022; cd /";
/// For a login or a look around. A step's command may take as long as it needs.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// The connection failed or ended, with ssh's own words.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Lost(pub String);

pub struct Reply {
    pub status: u8,
    /// Standard output and error together.
    pub text: String,
}

pub struct Session {
    ssh: Child,
    input: ChildStdin,
    output: BufReader<Incoming>,
    complaints: File,
    /// Ends each reply. No file on a host can know it.
    mark: String,
}

/// ssh's output, which can be waited for with a limit.
struct Incoming {
    chunks: Receiver<Vec<u8>>,
    chunk: io::Cursor<Vec<u8>>,
    patience: Option<Duration>,
}

impl Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.fill_buf()?.is_empty() {
            match self.chunks.recv_timeout(self.patience.unwrap_or(Duration::MAX)) {
                Ok(chunk) => self.chunk = io::Cursor::new(chunk),
                Err(RecvTimeoutError::Timeout) => return Err(io::Error::other("it does not answer")),
                Err(RecvTimeoutError::Disconnected) => {}
            }
        }
        self.chunk.read(buffer)
    }
}

impl Session {
    pub fn open(destination: &str, user: Option<&str>) -> Result<Self, Lost> {
        let mut session =
            Self::spawn(destination, user).map_err(|error| Lost(format!("cannot run ssh: {error}")))?;
        session.in_shell(SETTING_UP, Some(PATIENCE))?;
        Ok(session)
    }

    fn spawn(destination: &str, user: Option<&str>) -> io::Result<Self> {
        let complaints = tempfile::tempfile()?;
        let mut command = Command::new("ssh");
        command.arg("-T").args(OPTIONS.iter().flat_map(|option| ["-o", option]));
        command.args(user.into_iter().flat_map(|user| ["-l", user])).args([destination, ROOT_SHELL]);
        let mut ssh =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(complaints.try_clone()?).spawn()?;
        let (input, mut output) = ssh.stdin.take().zip(ssh.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, chunks) = mpsc::sync_channel(16);
        thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = output.read(&mut buffer)
                && sender.send(buffer[..length].to_vec()).is_ok()
            {}
        })?;
        let output = BufReader::new(Incoming { chunks, chunk: io::Cursor::default(), patience: None });
        let mark = hex::encode(random::<12>().map_err(io::Error::other)?);
        Ok(Self { ssh, input, output, complaints, mark })
    }

    /// Runs a script in a shell of its own. Its output is collected on the host, so that it goes on to its end even
    /// if the connection does not. One that arrives in part does not run at all.
    pub fn run(&mut self, script: &str, patience: Option<Duration>) -> Result<Reply, Lost> {
        self.in_shell(
            &format!("out=$(exec </dev/null 2>&1\n{script}\n); ended=$?; printf %s \"$out\"; (exit $ended)"),
            patience,
        )
    }

    /// Runs a script in the session's own shell, whose variables last.
    fn in_shell(&mut self, script: &str, patience: Option<Duration>) -> Result<Reply, Lost> {
        self.output.get_mut().patience = patience;
        self.send(script).and_then(|()| self.reply()).map_err(|error| self.lost(&error))
    }

    fn send(&mut self, script: &str) -> io::Result<()> {
        self.input.write_all(format!("{{ {script}\nprintf '\\n{} %d\\n' $?; }}\n", self.mark).as_bytes())
    }

    fn reply(&mut self) -> io::Result<Reply> {
        let (mut text, mark) = (Vec::new(), format!("{} ", self.mark));
        loop {
            let start = text.len();
            if self.output.read_until(b'\n', &mut text)? == 0 {
                return Err(io::Error::other("the connection ended"));
            }
            if let Some(status) = text[start..].strip_prefix(mark.as_bytes()) {
                let status = String::from_utf8_lossy(status).trim().parse().unwrap_or(u8::MAX);
                return Ok(Reply {
                    status,
                    text: String::from_utf8_lossy(&text[..start.saturating_sub(1)]).into_owned(),
                });
            }
        }
    }

    /// Gives `length` bytes to a command's standard input. The shell reads ahead, so they wait until it has the script.
    pub fn feed(&mut self, command: &str, length: u64, bytes: &mut impl Read) -> Result<Reply, Lost> {
        self.output.get_mut().patience = None;
        let script = format!(
            "printf '\\n{} 0\\n'; head -c {length} | {{ {command}; ended=$?; cat >/dev/null; exit $ended; }} 2>&1",
            self.mark
        );
        let mut exchange = || {
            self.send(&script)?;
            self.reply()?;
            if io::copy(&mut bytes.take(length), &mut self.input)? < length {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.reply()
        };
        exchange().map_err(|error| self.lost(&error))
    }

    /// Takes `length` bytes from a command's standard output, which is cut or filled to that.
    pub fn drain(&mut self, command: &str, length: u64, to: &mut impl Write) -> Result<Reply, Lost> {
        self.output.get_mut().patience = None;
        let mut exchange = || {
            self.send(&format!("{{ {command}; cat /dev/zero; }} 2>/dev/null </dev/null | head -c {length}"))?;
            io::copy(&mut self.output.by_ref().take(length), to)?;
            self.reply()
        };
        exchange().map_err(|error| self.lost(&error))
    }

    fn lost(&mut self, error: &io::Error) -> Lost {
        // Its last words may still be on their way.
        for _ in 0..20 {
            if !matches!(self.ssh.try_wait(), Ok(None)) {
                break;
            }
            thread::sleep(Duration::from_millis(50));
        }
        let mut said = Vec::new();
        let _ = self.complaints.rewind().and_then(|()| self.complaints.read_to_end(&mut said));
        let said = String::from_utf8_lossy(&said);
        Lost(
            said.lines()
                .map(str::trim)
                .rfind(|line| !line.is_empty())
                .map_or_else(|| error.to_string(), str::to_owned),
        )
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.input.write_all(b"exit\n");
        let _ = self.ssh.kill().and_then(|()| self.ssh.wait());
    }
}

/// A command that prints exactly these bytes.
pub fn printing(bytes: &[u8]) -> String {
    let mut command = String::from("printf '");
    for (index, &byte) in bytes.iter().enumerate() {
        match byte {
            b'%' => command += "%%",
            // At the start, it would be an option.
            b'-' if index == 0 => command += "\\055",
            b' '..=b'~' if !b"'\\".contains(&byte) => command.push(byte.into()),
            _ => command += &format!("\\{byte:03o}"),
        }
    }
    command + "'"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_arrives_as_it_is() {
        let bytes: Vec<u8> = b"-n %s \\n $(x) `y` '\"\n1".iter().copied().chain(0..=u8::MAX).collect();
        for shell in ["sh", "bash"] {
            assert_eq!(Command::new(shell).arg("-c").arg(printing(&bytes)).output().unwrap().stdout, bytes);
        }
    }
}
