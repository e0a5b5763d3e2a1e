//! Directed graphs, drawn in layers as SVG or written as DOT.
//!
//! The layout is Sugiyama's: `cycles` and `layers` assign layers, `ordering` reduces crossings, `placement` and
//! `straighten` give coordinates, and `draw` paints the result. The same graph always gives the same picture.

mod cycles;
mod dot;
mod draw;
mod figure;
mod layers;
mod ordering;
mod placement;
mod route;
mod straighten;

/// A directed graph to draw. Cycles, self-loops and parallel edges are allowed, and any text is safe in it.
#[derive(Clone, Debug)]
pub struct Graph {
    title: String,
    direction: Direction,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    legend: Vec<(Tint, String)>,
}

impl Graph {
    /// An empty graph. An empty title takes no room.
    pub fn new(title: impl Into<String>, direction: Direction) -> Self {
        Self { title: title.into(), direction, nodes: Vec::new(), edges: Vec::new(), legend: Vec::new() }
    }

    /// Adds a node. Where a cycle leaves the choice open, earlier nodes are drawn first.
    pub fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() - 1)
    }

    /// Adds an edge between two nodes of this graph.
    pub fn connect(&mut self, edge: Edge) {
        self.edges.push(edge);
    }

    /// Says below the picture what a tint means.
    pub fn legend(&mut self, tint: Tint, meaning: impl Into<String>) {
        self.legend.push((tint, meaning.into()));
    }

    /// The picture as an SVG document.
    pub fn svg(&self) -> String {
        draw::svg(self)
    }

    /// The graph in Graphviz's language.
    pub fn dot(&self) -> String {
        dot::write(self)
    }
}

/// The way that edges point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From left to right.
    Right,
    /// From top to bottom.
    Down,
}

/// A node of the graph that returned it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(usize);

/// A node and its look.
#[derive(Clone, Debug, Default)]
pub struct Node {
    label: String,
    note: String,
    tooltip: String,
    shape: Shape,
    tint: Tint,
    doubled: bool,
}

impl Node {
    /// A plain box. A long label is wrapped, and past four lines cut short.
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), ..Self::default() }
    }

    /// Sets its outline.
    #[must_use]
    pub fn shape(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// Sets its colour.
    #[must_use]
    pub fn tint(self, tint: Tint) -> Self {
        Self { tint, ..self }
    }

    /// Adds small text: under the label in a box, beside a circle or bar.
    #[must_use]
    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    /// Adds text that shows when the pointer rests on it.
    #[must_use]
    pub fn tooltip(self, tooltip: impl Into<String>) -> Self {
        Self { tooltip: tooltip.into(), ..self }
    }

    /// Draws its outline twice, as for a final state.
    #[must_use]
    pub fn doubled(self) -> Self {
        Self { doubled: true, ..self }
    }
}

/// A node's outline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    /// A rectangle.
    #[default]
    Box,
    /// A rectangle with round corners.
    Rounded,
    /// A circle, which suits a label of a few characters.
    Circle,
    /// A solid bar across the edges, with its label beside it.
    Bar,
}

/// The colour of a node or edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tint {
    /// Dark on white.
    #[default]
    Plain,
    /// In the background.
    Grey,
    /// Good.
    Green,
    /// Bad.
    Red,
    /// Worth a look.
    Yellow,
    /// Picked out, neither good nor bad.
    Blue,
}

impl Tint {
    fn fill(self) -> &'static str {
        match self {
            Self::Plain => "#ffffff",
            Self::Grey => "#f1f3f5",
            Self::Green => "#c9efd0",
            Self::Red => "#ffc9c9",
            Self::Yellow => "#fff0a8",
            Self::Blue => "#d0e7ff",
        }
    }

    fn stroke(self) -> &'static str {
        match self {
            Self::Plain => "#495057",
            Self::Grey => "#adb5bd",
            Self::Green => "#2b8a3e",
            Self::Red => "#c92a2a",
            Self::Yellow => "#b58100",
            Self::Blue => "#1864ab",
        }
    }
}

/// An arrow and its look.
#[derive(Clone, Debug)]
pub struct Edge {
    from: usize,
    to: usize,
    label: String,
    tint: Tint,
    dashed: bool,
}

impl Edge {
    /// A plain arrow.
    pub fn new(from: NodeId, to: NodeId) -> Self {
        Self { from: from.0, to: to.0, label: String::new(), tint: Tint::Plain, dashed: false }
    }

    /// Adds text beside it.
    #[must_use]
    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    /// Sets its colour.
    #[must_use]
    pub fn tint(self, tint: Tint) -> Self {
        Self { tint, ..self }
    }

    /// Draws it as a broken line.
    #[must_use]
    pub fn dashed(self) -> Self {
        Self { dashed: true, ..self }
    }
}

#[cfg(test)]
mod tests;
