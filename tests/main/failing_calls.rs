//! Has the kernel refuse or stall a command's calls, by means of `failing_calls.c`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::sandbox::preloadable;

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| preloadable("failing_calls.c"));

/// Fails the call numbered `step`, from 1, of those that change a file or a name. `proof` is created if there is one.
pub fn fail_step(command: &mut Command, step: usize, proof: &Path) {
    command
        .env("LD_PRELOAD", &*LIBRARY)
        .env("FAIL_STEP", step.to_string())
        .env("FAIL_PROOF", proof);
}

/// Has every write to a temp file wait for ever. `proof` is created at the first.
pub fn stall_temp_files(command: &mut Command, proof: &Path) {
    fail_step(command, 0, proof);
}

/// Has every file system act as some network ones do: no folder can be synced, and no file is without a name.
/// `proof` is created at the first refusal.
pub fn act_as_network_file_system(command: &mut Command, proof: &Path) {
    fail_step(command, 0, proof);
    command.env("FAIL_STEP", "-1");
}
