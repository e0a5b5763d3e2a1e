//! Reports in which users' text stays text: escaping, SVG and JUnit XML.

mod element;
pub mod escape;
pub mod graph;
pub mod junit;
pub mod svg;

pub use element::Element;
