//! SVG shapes. Each is an [`Element`]: style it with `attr`, and add it to a [`document`].

use std::fmt::Display;

use crate::Element;

/// A position, in pixels from the top left.
pub type Point = (f64, f64);

/// Colours that stay distinct with the common kinds of colour blindness (Okabe and Ito).
pub const PALETTE: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];

/// The size of text in a [`document`], in pixels.
pub const FONT_SIZE: f64 = 12.0;

/// A white picture with `title` as its accessible name. It stands alone as a file or goes inside a page.
pub fn document(width: f64, height: f64, title: &str) -> Element {
    Element::new("svg")
        .attr("xmlns", "http://www.w3.org/2000/svg")
        .attr("width", round(width))
        .attr("height", round(height))
        .attr("viewBox", format!("0 0 {} {}", round(width), round(height)))
        .attr("font-family", "sans-serif")
        .attr("font-size", FONT_SIZE)
        .attr("role", "img")
        .child(tooltip(title))
        .child(rect((0.0, 0.0), width, height).attr("fill", "white"))
}

/// A rectangle from its top left corner.
pub fn rect((x, y): Point, width: f64, height: f64) -> Element {
    shape("rect", [("x", x), ("y", y), ("width", width), ("height", height)])
}

/// A circle around its centre.
pub fn circle((x, y): Point, radius: f64) -> Element {
    shape("circle", [("cx", x), ("cy", y), ("r", radius)])
}

/// A black line.
pub fn line(from: Point, to: Point) -> Element {
    shape("line", [("x1", from.0), ("y1", from.1), ("x2", to.0), ("y2", to.1)]).attr("stroke", "black")
}

/// A black line through the points.
pub fn polyline(points: impl IntoIterator<Item = Point>) -> Element {
    let points: Vec<String> = points.into_iter().map(|(x, y)| format!("{},{}", round(x), round(y))).collect();
    Element::new("polyline").attr("points", points.join(" ")).attr("fill", "none").attr("stroke", "black")
}

/// Text whose baseline starts at the point; set `text-anchor` to `middle` or `end` to align it otherwise.
pub fn text((x, y): Point, text: impl Display) -> Element {
    shape("text", [("x", x), ("y", y)]).text(text)
}

/// Text shown while the pointer is over the shape that has it as a child.
pub fn tooltip(text: impl Display) -> Element {
    Element::new("title").text(text)
}

/// A generous guess at the width of `text`, as the reader's font is unknown.
pub fn text_width(text: &str) -> f64 {
    // From the CJK radicals on, most characters are square.
    text.chars().map(|c| if c >= '\u{2e80}' { FONT_SIZE } else { 0.6 * FONT_SIZE }).sum()
}

fn shape<const N: usize>(name: &'static str, lengths: [(&'static str, f64); N]) -> Element {
    lengths.into_iter().fold(Element::new(name), |shape, (name, length)| shape.attr(name, round(length)))
}

fn round(length: f64) -> f64 {
    if length.is_finite() { (length * 100.0).round() / 100.0 } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_and_attributes_stay_text() {
        let label = "</text><script>\"&";
        let picture = document(10.0, 10.0, label).child(text((1.0, 2.0), label).attr("class", label)).to_string();
        let picture = roxmltree::Document::parse(&picture).unwrap();
        let elements: Vec<_> = picture.descendants().filter(roxmltree::Node::is_element).collect();
        let names: Vec<_> = elements.iter().map(|element| element.tag_name().name()).collect();
        assert_eq!(names, ["svg", "title", "rect", "text"]);
        assert_eq!((elements[3].text(), elements[3].attribute("class")), (Some(label), Some(label)));
    }

    #[test]
    fn a_later_attribute_replaces_the_default() {
        let line = polyline([(0.004, f64::NAN), (1.0 / 3.0, 2.0)]).attr("stroke", "red");
        assert_eq!(line.to_string(), r#"<polyline points="0,0 0.33,2" fill="none" stroke="red"/>"#);
    }
}
