//! Write weir plugins in safe Rust.
