//! A folder of its own for each test, and the means to run `dupmill` in it.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Arc, Once};
use std::{env, fs};

use signal_hook::consts::{SIGHUP, SIGINT};
use tempfile::TempDir;

/// Names a release build, by its absolute path, for the tests to run in place of Cargo's own build.
const RELEASE_BINARY: &str = "DUPMILL_RELEASE_BINARY";

fn binary() -> String {
    env::var(RELEASE_BINARY).unwrap_or(env!("CARGO_BIN_EXE_dupmill").into())
}

/// How far a process may pass its cap. The cap counts the code of a release build, and a debug build has more.
fn extra_code_mib() -> u64 {
    // A file that has just been written is mapped in larger pieces, which adds about 6 MiB.
    if cfg!(debug_assertions) && env::var(RELEASE_BINARY).is_err() { 18 } else { 0 }
}

pub struct Sandbox {
    folder: TempDir,
    /// The commands' `TMPDIR`, apart from their files.
    pub temp: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        heed_terminal_signals();
        let folder = || TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Self { folder: folder(), temp: folder() }
    }

    /// A sandbox in memory where the system offers that, since a disk is slow to sync many files.
    pub fn in_memory() -> Self {
        heed_terminal_signals();
        match (TempDir::new_in("/dev/shm"), TempDir::new_in("/dev/shm")) {
            (Ok(folder), Ok(temp)) => Self { folder, temp },
            _ => Self::new(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file, and any folders above it.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The names in a folder, sorted.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// What is in the temp folder: the files that have names, and those without that any process holds open.
    pub fn temp_files(&self) -> Vec<PathBuf> {
        let folder = self.temp.path().canonicalize().unwrap();
        let entries = |folder: PathBuf| {
            folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
        };
        let descriptors = entries("/proc".into()).flat_map(|process| entries(process.join("fd")));
        let held = descriptors.filter_map(|descriptor| descriptor.read_link().ok());
        entries(folder.clone())
            .chain(held.filter(|file| file.starts_with(&folder) && *file != folder))
            .collect()
    }

    /// Any program, to be run in the sandbox, with `dupmill` first on its `PATH`.
    pub fn program(&self, program: &str) -> Command {
        let own = PathBuf::from(binary()).parent().unwrap().display().to_string();
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env("TMPDIR", self.temp.path());
        command.env("PATH", format!("{own}:{}", env::var("PATH").unwrap()));
        command.env("DUPMILL_EXTRA_CODE_MIB", extra_code_mib().to_string());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `dupmill` with arguments that are separated by blanks. Add any that hold blanks with `arg`.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(&binary());
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs `dupmill` with `input` on a pipe.
    pub fn pipe(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        std::thread::scope(|scope| {
            // A command that refuses its options does not read.
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap().into()
        })
    }

    /// Runs a bash script.
    pub fn shell(&self, script: &str) -> Ran {
        self.program("bash").args(["-c", script]).output().unwrap().into()
    }

    /// Starts a worker on a free port of loopback.
    pub fn worker(&self, arguments: &str) -> Worker {
        Worker::start(self.command(&format!("worker --listen 127.0.0.1:0 {arguments}")))
    }
}

/// In a background job or under `nohup`, commands would inherit that these signals are ignored. A handler is not inherited.
fn heed_terminal_signals() {
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(|| {
        for signal in [SIGHUP, SIGINT] {
            signal_hook::flag::register_conditional_default(signal, Arc::new(true.into())).unwrap();
        }
    });
}

/// Compiles a C file of these tests into a library to preload.
pub fn preloadable(name: &str) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/main").join(name);
    let library = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join(source.with_extension("so").file_name().unwrap());
    // Another test process may have the library loaded, so it is replaced and not overwritten.
    let draft = library.with_extension(std::process::id().to_string());
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-pthread"]).arg(source).args(["-ldl", "-o"]).arg(&draft);
    assert!(compiler.status().expect("these tests need a C compiler").success());
    fs::rename(draft, &library).unwrap();
    library
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let stderr = String::from_utf8_lossy(&output.stderr).into();
        Self { status: output.status.code(), stdout: output.stdout, stderr }
    }
}

impl Ran {
    /// Its output, if it succeeded in silence.
    #[track_caller]
    pub fn ok(self) -> Vec<u8> {
        assert_eq!((self.status, self.stderr.as_str()), (Some(0), ""));
        self.stdout
    }

    /// The same, as text.
    #[track_caller]
    pub fn text(self) -> String {
        String::from_utf8(self.ok()).unwrap()
    }

    /// Its output, if it succeeded with one warning, which holds `words`.
    #[track_caller]
    pub fn warns(self, words: &str) -> Vec<u8> {
        self.assert_one_line(0, words);
        self.stdout
    }

    /// It failed with one message, which holds `words`.
    #[track_caller]
    pub fn fails(self, words: &str) {
        self.assert_one_line(2, words);
    }

    #[track_caller]
    fn assert_one_line(&self, status: i32, words: &str) {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        assert!(self.stderr.contains(words), "no {words:?} in {:?}", self.stderr);
        assert_eq!(self.stderr.lines().count(), 1, "{}", self.stderr);
    }
}

/// A process that is killed when the test ends, however it ends.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A worker that listens. Its log is on its standard error.
pub struct Worker {
    pub process: Running,
    pub address: String,
}

impl Worker {
    pub fn start(mut command: Command) -> Self {
        let mut process = Running(command.spawn().unwrap());
        let mut line = String::new();
        BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let address = line.trim_end().strip_prefix("listening on ").expect("it listens").into();
        Self { process, address }
    }
}

/// Asserts that a peak of resident memory is within a cap.
#[track_caller]
pub fn assert_within_cap(peak_bytes: u64, cap_bytes: u64) {
    assert!(peak_bytes > 1 << 20, "no peak was read");
    assert!(
        peak_bytes <= cap_bytes + (extra_code_mib() << 20),
        "a peak of {} KiB",
        peak_bytes >> 10
    );
}
