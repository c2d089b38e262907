//! A scratch folder in which to run the command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub struct Folder(tempfile::TempDir);

pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (path, text) in files {
            folder.write(path, text);
        }
        folder
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    /// The path, once its folder exists.
    pub fn prepare(&self, path: &str) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.prepare(path), bytes).unwrap();
    }

    /// A command that is free of the caller's git and colour settings, even when run from a hook.
    pub fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command
    }

    pub fn clustergen(&self, arguments: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_clustergen"), arguments)
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.clustergen(arguments))
    }

    pub fn json(&self, arguments: &str) -> Value {
        let run = self.run(&format!("{arguments} --format json"));
        serde_json::from_str(&run.out).unwrap_or_else(|_| panic!("{}{}", run.out, run.err))
    }

    /// Each finding as `severity rule path:line`.
    pub fn findings(&self, arguments: &str) -> Vec<String> {
        let describe = |finding: &Value| {
            let place = &finding["locations"][0];
            format!("{} {} {}:{}", finding["severity"], finding["rule"], place["path"], place["line"])
                .replace('"', "")
        };
        self.json(arguments)["findings"].as_array().unwrap().iter().map(describe).collect()
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }
}
