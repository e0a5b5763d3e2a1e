//! A report as text, tables, graphs and SARIF.

mod graphs;
mod sarif;
mod tables;
mod text;

pub use graphs::graph_files;
pub use sarif::sarif;
pub use tables::{FindingRow, findings};
pub use text::text;
