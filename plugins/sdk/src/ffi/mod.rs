//! Both sides of the C boundary.
//!
//! A call runs from a [`Handle`] through the [`abi::Table`] into `exports`, which calls the safe traits. What the plugin
//! hands back runs from `host_proxy` through the [`abi::Host`] into `call`.

pub mod abi;
mod call;
mod exports;
mod handle;
mod host_proxy;
mod items;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use handle::Handle;

use crate::{Error, Result};

/// Turns a panic into an error, as unwinding through a C function would abort the process.
fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(format!("panicked: {}", text.unwrap_or("no message")).into())
    })
}

/// An error's message, followed by those of its causes that it does not already quote.
fn message(error: &Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
    causes.fold(error.to_string(), |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}
