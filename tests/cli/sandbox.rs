//! A temporary folder in which to run the binary.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_newchunk");
pub const SAMPLE: &str = include_str!("../../samples/generated-weather.csv");
pub const CITIES: &str = "id,city,temp\n1,Oslo,-3.5\n2,Lima,19.25\n3,Pune,\n4,Kobe,8.5\n";

pub struct Sandbox(TempDir);

pub struct Run {
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Holds the text as `t.csv`, and imported as `t.nck`.
    pub fn with_table(csv: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("t.csv", csv);
        sandbox.ok("import t.csv t.nck");
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The line is split at spaces, but not between backticks.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        for (position, part) in line.split('`').enumerate() {
            if position % 2 == 0 {
                command.args(part.split_whitespace())
            } else {
                command.arg(part)
            };
        }
        command.current_dir(self.0.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, line: &str) -> Run {
        self.pipe(b"", line)
    }

    pub fn pipe(&self, input: &[u8], line: &str) -> Run {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        Run { status: output.status.code(), stdout: output.stdout, stderr: String::from_utf8(output.stderr).unwrap() }
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let run = self.run(line);
        assert_eq!(run.status, Some(0), "{line}: {}", run.stderr);
        String::from_utf8(run.stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(line)).unwrap()
    }

    /// `t.nck` as CSV.
    #[track_caller]
    pub fn table(&self) -> String {
        self.ok("export t.nck -")
    }

    /// The command must end with this status, say these things, print no data, and leave every file as it was.
    #[track_caller]
    pub fn refuses(&self, line: &str, status: i32, says: &[&str]) {
        let before = self.files();
        let run = self.run(line);
        assert_eq!(run.status, Some(status), "{line}: {}", run.stderr);
        for words in says {
            assert!(run.stderr.contains(words), "{line}: {words:?} is not in {:?}", run.stderr);
        }
        assert_eq!(String::from_utf8_lossy(&run.stdout), "", "{line}");
        assert!(self.files() == before, "{line} changed a file");
    }

    pub fn files(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
    }
}
