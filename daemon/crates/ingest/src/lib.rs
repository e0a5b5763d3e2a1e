//! Sources and decoders: bytes to event batches.
