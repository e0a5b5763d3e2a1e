//! Puts events in event-time order behind a watermark.
