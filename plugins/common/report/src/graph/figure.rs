//! The size and painting of nodes and text.

use super::layers::Room;
use super::{Direction, Node, Shape, Tint};
use crate::Element;
use crate::svg::{self, FONT_SIZE, Point};

const LINE_CHARS: usize = 24;
const MAX_LINES: usize = 4;
const NOTE_SIZE: f64 = 10.0;
const LEADING: f64 = 1.25;
const PADDING: f64 = 8.0;

/// Wrapped text.
pub(super) struct Text {
    pub lines: Vec<String>,
    size: f64,
}

impl Text {
    pub fn label(text: &str) -> Self {
        Self { lines: wrap(text, LINE_CHARS), size: FONT_SIZE }
    }

    pub fn note(text: &str) -> Self {
        Self { lines: wrap(text, LINE_CHARS + 4), size: NOTE_SIZE }
    }

    pub fn width(&self) -> f64 {
        self.lines.iter().map(|line| svg::text_width(line) * self.size / FONT_SIZE).fold(0.0, f64::max)
    }

    pub fn height(&self) -> f64 {
        self.lines.len() as f64 * self.size * LEADING
    }

    /// Its size along and across the picture.
    pub fn extent(&self, direction: Direction) -> (f64, f64) {
        direction.turn((self.width(), self.height()))
    }

    pub fn paint(&self, (x, y): Point, colour: &'static str) -> impl Iterator<Item = Element> {
        let first_baseline = y - self.height() / 2.0 + self.size * 0.97;
        self.lines.iter().enumerate().map(move |(i, line)| {
            let line = svg::text((x, first_baseline + i as f64 * self.size * LEADING), line);
            line.attr("text-anchor", "middle").attr("font-size", self.size).attr("fill", colour)
        })
    }
}

/// A node with its size settled.
pub(super) struct Figure<'a> {
    node: &'a Node,
    direction: Direction,
    label: Text,
    note: Text,
    /// Half the outline's size along the picture.
    pub half_along: f64,
    /// Half the outline's size across it.
    pub half_across: f64,
}

impl<'a> Figure<'a> {
    pub fn new(node: &'a Node, direction: Direction) -> Self {
        let (label, note) = match node.shape {
            Shape::Bar => (Text::label(""), Text::note(&format!("{}\n{}", node.label, node.note))),
            _ => (Text::label(&node.label), Text::note(&node.note)),
        };
        let (along, across) = match node.shape {
            Shape::Box | Shape::Rounded => {
                let (width, height) = (label.width().max(note.width()), label.height() + note.height());
                direction.turn(((width + 2.0 * PADDING).max(32.0), (height + 2.0 * PADDING).max(30.0)))
            }
            Shape::Circle => {
                let diameter = (label.width().hypot(label.height()) + 4.0).max(28.0);
                (diameter, diameter)
            }
            Shape::Bar => (8.0, 32.0),
        };
        Self { node, direction, label, note, half_along: along / 2.0, half_across: across / 2.0 }
    }

    /// The room for the outline and a note beside it.
    pub fn room(&self) -> Room {
        let (along, across) = if self.holds_note() { (0.0, 0.0) } else { self.note.extent(self.direction) };
        let after = self.half_across + if across > 0.0 { across + 3.0 } else { 0.0 };
        Room { along: along.max(2.0 * self.half_along), before: self.half_across, after }
    }

    /// How far along the picture the outline is from the centre, for an edge that runs `offset` beside the centre.
    pub fn reach(&self, offset: f64) -> f64 {
        match self.node.shape {
            Shape::Circle => (self.half_along.powi(2) - offset.powi(2)).max(0.0).sqrt(),
            _ => self.half_along,
        }
    }

    pub fn paint(&self, (along, across): Point) -> Element {
        let (x, y) = self.direction.turn((along, across));
        let mut group = Element::new("g").attr("class", "node");
        if !self.node.tooltip.is_empty() {
            group.push(svg::tooltip(&self.node.tooltip));
        }
        group.push(self.outline((x, y), 0.0));
        if self.node.doubled {
            group.push(self.outline((x, y), 3.0));
        }
        let (label_at, note_at) = if self.holds_note() {
            ((x, y - self.note.height() / 2.0), (x, y + self.label.height() / 2.0))
        } else {
            let beside = across + self.half_across + 3.0 + self.note.extent(self.direction).1 / 2.0;
            ((x, y), self.direction.turn((along, beside)))
        };
        group.children(self.label.paint(label_at, "#212529")).children(self.note.paint(note_at, "#495057"))
    }

    fn holds_note(&self) -> bool {
        matches!(self.node.shape, Shape::Box | Shape::Rounded)
    }

    fn outline(&self, (x, y): Point, inset: f64) -> Element {
        let (right, down) = self.direction.turn((self.half_along - inset, self.half_across - inset));
        let rect = svg::rect((x - right, y - down), 2.0 * right, 2.0 * down);
        let tint = self.node.tint;
        let (outline, fill) = match self.node.shape {
            Shape::Box => (rect, tint.fill()),
            Shape::Rounded => (rect.attr("rx", 9.0 - inset), tint.fill()),
            Shape::Circle => (svg::circle((x, y), right), tint.fill()),
            Shape::Bar => (rect, tint.stroke()),
        };
        // Red differs in more than colour, for readers who cannot tell it from green.
        let width = if tint == Tint::Red { 2.4 } else { 1.2 };
        outline.attr("fill", fill).attr("stroke", tint.stroke()).attr("stroke-width", width)
    }
}

impl Direction {
    /// Converts (along, across) to (x, y), and back.
    pub(super) fn turn(self, (a, b): Point) -> Point {
        match self {
            Self::Right => (a, b),
            Self::Down => (b, a),
        }
    }
}

/// Breaks at spaces and line ends, and within a word only if it is over twice the width.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for paragraph in text.lines() {
        let first = lines.len();
        for word in paragraph.split_whitespace() {
            for piece in word.chars().collect::<Vec<_>>().chunks(2 * width) {
                match lines[first..].last_mut() {
                    Some(line) if line.chars().count() + piece.len() < width => line.extend([' '].iter().chain(piece)),
                    _ => lines.push(piece.iter().collect()),
                }
            }
        }
    }
    if lines.len() > MAX_LINES {
        lines.truncate(MAX_LINES);
        lines[MAX_LINES - 1].push('…');
    }
    lines
}
