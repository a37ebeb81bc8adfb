//! Notices a temp disk that has stalled. Heartbeats go on regardless, so the coordinator could not.

use std::sync::Arc;
use std::time::Duration;

use dupmill_common::files::TempDir;

use crate::wire::link::Link;

/// How many looks fit the timeout. Counting looks, and not time, keeps a pause of the whole process
/// from being blamed on the disk.
const LOOKS: u32 = 4;

/// Closes `link` if calls on `temp_dir` are under way, and none returns within `timeout`.
///
/// Jobs that wait for the worker are watched too, since a stuck job never gives it up.
pub async fn watch(temp_dir: TempDir, timeout: Duration, link: Arc<Link>) {
    let (mut last, mut unchanged_looks) = (temp_dir.progress(), 0);
    while unchanged_looks < LOOKS {
        if tokio::time::timeout(timeout / LOOKS, link.closed()).await.is_ok() {
            return;
        }
        let now = temp_dir.progress();
        unchanged_looks = if now.is_some() && now == last { unchanged_looks + 1 } else { 0 };
        last = now;
    }
    let (folder, seconds) = (temp_dir.path().display(), timeout.as_secs_f64());
    link.close(format!("its temp folder {folder} has not answered for {seconds} seconds"));
}
