//! Reports in which users' text stays text: escaping, wording, SVG and JUnit XML.

mod element;
pub mod escape;
pub mod graph;
pub mod junit;
pub mod svg;
pub mod wording;

pub use element::Element;
