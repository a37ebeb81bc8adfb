//! Where output goes, and how it appears there: whole, or not at all.
//!
//! A [`Publication`] knows every [`Destination`] of a job. An [`Output`] writes one of them unseen,
//! and the publication makes them all visible at the end.

mod destination;
mod encoder;
mod folder;
mod gzip;
mod mirror;
mod mirror_writer;
mod overlap;
mod publication;
mod writer;

pub use destination::Destination;
pub use encoder::{Encoder, Packing};
pub use folder::{FinishedPart, OutputFolder};
pub use mirror::Mirror;
pub use mirror_writer::{MirrorWriter, Unpublished};
pub use publication::Publication;
pub use writer::{Finished, Output};

pub use crate::print::{FooterPart, Piece};
