//! Tests against real services. They are ignored until `tests/services/run.sh` starts those.
//! Those in `mock_store` need none.

mod engine;
mod mock_store;
mod relay;
mod s3;
mod slurm;
mod spark;

use crate::sandbox::Sandbox;

/// A sandbox, if the start script of `service` is running, so that no test meets anyone's real one.
fn sandbox(service: &str) -> Sandbox {
    let started = std::env::var("DUPMILL_TEST_SERVICE").unwrap_or_default();
    assert_eq!(started, service, "run these tests with tests/services/run.sh");
    Sandbox::in_memory()
}
