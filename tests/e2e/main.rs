//! End-to-end tests of the `weir` binary. They are one program, so that it is built and linked once.

mod access;
mod daemon;
mod engines;
mod history;
mod risk;
mod settings;
