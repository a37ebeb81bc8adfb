//! Where output goes, and how it appears there: whole, or not at all.
//!
//! A [`Publication`] knows every [`Destination`] of a job. An [`Output`] writes one of them unseen,
//! and the publication makes them all visible at the end.

mod destination;
mod encoder;
mod folder;
mod gzip;
mod overlap;
mod publication;
mod writer;

pub use destination::Destination;
pub use encoder::Encoder;
pub use folder::{FinishedPart, OutputFolder};
pub use publication::Publication;
pub use writer::{Finished, Output};
