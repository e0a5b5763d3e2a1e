//! The entry to decoding.

use std::sync::Arc;

use crate::time::TimeSettings;
use crate::{DecodeError, Mapping};

/// The size of the largest record: a line, an item of an array, an XES event or a message.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

/// Turns bytes into events by one [`Mapping`]. Clones are cheap.
///
/// | to read | use |
/// |---|---|
/// | whole logs | [`Self::read_logs`] |
/// | a file that grows | [`Self::layout`], then [`Self::decode_lines`] or [`Self::read_document`] |
/// | messages | [`Self::messages`] |
#[derive(Clone, Debug)]
pub struct Decoder(Arc<Settings>);

#[derive(Debug)]
struct Settings {
    mapping: Mapping,
    times: TimeSettings,
}

impl Decoder {
    /// Fails on an unknown time zone or time format.
    pub fn new(mapping: &Mapping) -> Result<Self, DecodeError> {
        Ok(Self(Arc::new(Settings { mapping: mapping.clone(), times: TimeSettings::new(mapping)? })))
    }

    /// The settings that it was made from.
    pub fn mapping(&self) -> &Mapping {
        &self.0.mapping
    }

    pub(crate) fn time_settings(&self) -> &TimeSettings {
        &self.0.times
    }
}
