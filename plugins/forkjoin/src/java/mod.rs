//! Java source as far as it can be known without a build: syntax, classes, members and the names that refer to them.

mod class;
mod concurrency;
mod lookup;
mod node;
mod program;
mod signals;
mod syntax;
mod types;

pub use class::{Class, Method, Variable};
pub use lookup::{Lookup, TaskKind};
pub use node::{Node, NodeId, Site};
pub use program::{Program, Source};
pub use types::Type;
