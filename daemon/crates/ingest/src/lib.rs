//! Sources and decoders: bytes to event batches.

mod decoded;
pub mod source;

pub use decoded::{Decoded, Reason, Reject};
