//! Write weir plugins in safe Rust.
//!
//! Implement [`Plugin`], with any of a [`Stream`], [`Job`]s and [`Command`]s, and name it in [`export!`]. A [`Handle`]
//! calls a plugin through its C function table, as the daemon does, so tests need no daemon.
//!
//! ```
//! use weir_sdk::schemas::{Cell, Row, Time};
//! use weir_sdk::{Input, Inputs, Job, NoSettings, Output, Plan, Plugin, Result};
//!
//! struct Pairs;
//!
//! impl Plugin for Pairs {
//!     const NAME: &str = "pairs";
//!     const VERSION: &str = "1.0.0";
//!     const ABOUT: &str = "Counts the cells of the matrix";
//!     type Settings = NoSettings;
//!
//!     fn plan(_: &NoSettings) -> Result<Plan> {
//!         let matrix = Input::Matrix { scope: None, window_micros: None };
//!         Ok(Plan::default().job(Job::new("pairs").schedule("0 * * * *").input("matrix", matrix)))
//!     }
//!
//!     fn run_job(_: &NoSettings, _job: &str, _now: Time, inputs: &Inputs, out: &mut Output) -> Result<()> {
//!         out.file("pairs.txt", inputs.rows::<Cell>("matrix")?.len().to_string());
//!         Ok(())
//!     }
//! }
//!
//! weir_sdk::export!(Pairs as pairs);
//!
//! let mut inputs = Inputs::default();
//! inputs.add_table("matrix", Cell::to_batch(&[Cell::default()]));
//! let out = plugin().run_job(&serde_json::json!({}), "pairs", Time(0), &inputs).unwrap();
//! assert_eq!(out.files[0].1, b"1");
//! ```

#[cfg(panic = "abort")]
compile_error!("plugins need `panic = \"unwind\"`, so that a panic can be caught before it ends the daemon");

mod command;
mod console;
#[allow(unsafe_code, reason = "this is the plugin boundary")]
mod ffi;
mod inputs;
mod io;
mod output_tail;
mod plan;
mod plugin;

pub use command::{Command, CommandSpec, Exit, Flag, StandardFlags};
pub use console::{Console, Format, MemoryConsole, Order};
pub use ffi::{Handle, abi};
pub use inputs::{File, Inputs};
pub use io::{gather_notes, read_file, say, write_side_file};
pub use output_tail::OutputTail;
pub use plan::{Input, Job, Plan};
pub use plugin::{Manifest, NoSettings, Plugin};
pub use weir_schemas as schemas;
pub use weir_stream::{Error, Level, Metric, MetricKind, Output, Result, State, Stream};

/// Exports a [`Plugin`] from the crate's root: `export!(LpoVerify as lpo_verify)`.
///
/// The second word is the plugin's name with `_` for `-`. The library is called `libweir_lpo_verify.so` or
/// `liblpo_verify.so`, and gets the entry symbol `weir_plugin_lpo_verify`. The crate also gets `pub fn plugin()`, whose
/// [`Handle`] serves tests and programs that link the plugin.
#[macro_export]
macro_rules! export {
    ($plugin:ty as $name:ident) => {
        /// This crate's plugin, behind its C function table.
        pub fn plugin() -> $crate::Handle {
            $crate::Handle::of::<$plugin>()
        }

        const _: () = {
            #[allow(unsafe_code)]
            #[unsafe(export_name = concat!("weir_plugin_", stringify!($name)))]
            extern "C" fn entry() -> *const $crate::abi::Table {
                $crate::abi::Table::of::<$plugin>()
            }
        };
    };
}
