//! S3 and stores like it, behind blocking calls that any plain thread may make.
//!
//! Every error is one line that gives the cause and the way out. None names the object: the caller
//! knows what the user calls it.

mod bucket;
mod download;
mod error;
mod listing;
mod reader;
mod retry;
mod settings;
mod transport;
mod upload;

pub use bucket::Bucket;
pub use download::{Download, MIN_DOWNLOAD_BYTES};
pub use reader::MAX_READ_AHEAD_BYTES;
pub use settings::S3Auth;
pub use upload::{ClosedUpload, MIN_UPLOAD_BYTES, Upload};
