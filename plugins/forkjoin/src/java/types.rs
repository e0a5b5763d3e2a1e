//! Types as they are written.

use super::{Class, Node};

/// A declared type, or the class of a known object.
#[derive(Clone, Copy)]
pub struct Type<'a> {
    /// The simple name, without type arguments or brackets.
    pub name: &'a str,
    /// Where it is written, which decides what the name means.
    pub node: Option<Node<'a>>,
    pub dimensions: usize,
    /// Whether the object is of this very class and not of a subclass.
    pub exact: bool,
}

impl<'a> Type<'a> {
    /// A class of the Java library.
    pub fn library(name: &'a str) -> Self {
        Self { name, node: None, dimensions: 0, exact: true }
    }

    /// A class that is among the files.
    pub fn of(class: Class<'a>) -> Self {
        Self { name: class.0.text_of("name"), node: Some(class.0), dimensions: 0, exact: true }
    }

    pub fn written(mut node: Node<'a>) -> Self {
        let mut dimensions = 0;
        if let ("array_type", Some(element)) = (node.kind(), node.child("element")) {
            dimensions = node.text_of("dimensions").matches('[').count();
            node = element;
        }
        if matches!(node.kind(), "wildcard" | "annotated_type") {
            node = node.children().last().unwrap_or(node);
        }
        Self { name: path(node).rsplit('.').next().unwrap_or("").trim(), node: Some(node), dimensions, exact: false }
    }

    /// The type of the variable that a declarator or parameter declares; none for `var`.
    pub fn declared(declarator: Node<'a>) -> Option<Self> {
        let holder = if declarator.kind() == "variable_declarator" { declarator.parent()? } else { declarator };
        let spread = holder.kind() == "spread_parameter";
        let node =
            if spread { holder.children().find(|child| child.kind() != "modifiers") } else { holder.child("type") };
        let mut declared = Self::written(node?);
        declared.dimensions += declarator.text_of("dimensions").matches('[').count() + usize::from(spread);
        (declared.name != "var").then_some(declared)
    }

    /// The class of what `expression` makes, where that can be read off it.
    pub fn made_by(expression: Node<'a>) -> Option<Self> {
        let expression = expression.bare();
        match expression.called() {
            None if expression.kind() == "object_creation_expression" => {
                Some(Self { exact: true, ..Self::written(expression.child("type")?) })
            }
            Some("newSetFromMap") => {
                let map = expression.arguments().next()?.child("type")?;
                Some(Self::library(Self::written(map).name))
            }
            Some(factory) => Self::from_factory(factory),
            None => None,
        }
    }

    /// A class that behaves like what the library method `factory` returns.
    pub fn from_factory(factory: &str) -> Option<Self> {
        let concurrent = matches!(factory, "newKeySet" | "newConcurrentHashSet" | "newConcurrentMap");
        let wrapped = factory.strip_prefix("synchronized").is_some_and(|kind| {
            ["List", "Set", "Map", "Collection"].iter().any(|collection| kind.ends_with(collection))
        });
        (concurrent || wrapped)
            .then(|| Self::library(if factory.ends_with("List") { "Vector" } else { "ConcurrentHashMap" }))
    }

    /// The name as written, with any qualifier.
    pub fn path(self) -> &'a str {
        self.node.map_or(self.name, path)
    }

    /// The type of an array's elements, a collection's members or a map's values.
    pub fn element(self) -> Option<Self> {
        if self.dimensions > 0 {
            return Some(Self { dimensions: self.dimensions - 1, exact: false, ..self });
        }
        self.node?.children_of_kind("type_arguments").next()?.children().last().map(Self::written)
    }

    /// Whether it says next to nothing: `Object`, a wildcard, or by its spelling a type variable.
    pub fn is_vague(self) -> bool {
        self.name == "Object" || (!self.exact && self.name.len() <= 1)
    }

    pub fn is_primitive(self) -> bool {
        self.dimensions == 0 && self.name.starts_with(char::is_lowercase)
    }

    pub fn is_integer(self) -> bool {
        self.dimensions == 0 && matches!(self.name, "int" | "long" | "short" | "Integer" | "Long")
    }

    pub fn is_real(self) -> bool {
        self.dimensions == 0 && matches!(self.name, "double" | "float" | "Double" | "Float")
    }
}

fn path(node: Node<'_>) -> &str {
    if node.kind() == "generic_type" { node.first().unwrap_or(node).text() } else { node.text() }
}
