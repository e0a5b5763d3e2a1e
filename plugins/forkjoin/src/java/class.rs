//! Classes and their members, read straight from the syntax.

use super::{Node, Type};

/// A class, interface, enum or record; for an anonymous class, its `new` expression.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Class<'a>(pub Node<'a>);

/// A method or constructor.
#[derive(Clone, Copy, PartialEq)]
pub struct Method<'a> {
    pub node: Node<'a>,
    pub class: Class<'a>,
}

/// A field, or a local variable that a class captures.
#[derive(Clone, Copy)]
pub struct Variable<'a> {
    pub declarator: Node<'a>,
    /// The class in whose code it is declared.
    pub class: Class<'a>,
    pub is_static: bool,
    pub is_final: bool,
    pub is_volatile: bool,
}

impl<'a> Class<'a> {
    pub fn at(node: Node<'a>) -> Option<Self> {
        let is_class = match node.kind() {
            "class_declaration" | "interface_declaration" | "enum_declaration" | "record_declaration" => true,
            "object_creation_expression" => node.children_of_kind("class_body").next().is_some(),
            _ => false,
        };
        is_class.then_some(Self(node))
    }

    /// The innermost class whose body holds `node`. A file with top-level methods is a class too.
    pub fn around(node: Node<'a>) -> Self {
        let is_body = |body: &Node<'_>| matches!(body.kind(), "class_body" | "interface_body" | "enum_body");
        node.ancestors().filter(is_body).find_map(|body| Self::at(body.parent()?)).unwrap_or(Self(node.root()))
    }

    pub fn outer(self) -> Option<Self> {
        self.0.parent().map(|_| Self::around(self.0))
    }

    /// Whether it is declared inside code, and so may capture variables.
    pub fn is_local(self) -> bool {
        let member = |parent: Node<'_>| {
            matches!(parent.kind(), "program" | "class_body" | "interface_body" | "enum_body_declarations" | "ERROR")
        };
        !self.0.parent().is_none_or(member)
    }

    /// Whether it is a public class of the Java library. These are modelled even when their source is at hand.
    pub fn is_in_library(self) -> bool {
        self.0.parent() == Some(self.0.root()) && self.0.has_modifier("public") && package(self.0).starts_with("java.")
    }

    pub fn is_anonymous(self) -> bool {
        self.0.kind() == "object_creation_expression"
    }

    /// Its simple name. Anonymous classes are numbered within their outer class: `Outer$1`.
    pub fn name(self) -> String {
        let mut suffix = String::new();
        let mut class = self;
        while let Some(outer) = class.outer().filter(|_| class.is_anonymous()) {
            let before = outer.0.descendants().take_while(|&node| node != class.0).filter_map(Self::at);
            let number = before.filter(|other| other.is_anonymous() && other.outer() == Some(outer)).count() + 1;
            suffix.insert_str(0, &format!("${number}"));
            class = outer;
        }
        format!("{}{suffix}", class.0.text_of("name"))
    }

    /// Its name after those of its package and outer classes.
    pub fn qualified_name(self) -> String {
        let mut outers =
            std::iter::successors(Some(self), |class| class.outer()).skip_while(|class| class.is_anonymous());
        outers.next();
        let mut names: Vec<String> = outers.map(Self::name).collect();
        names.push(package(self.0).into());
        names.reverse();
        names.push(self.name());
        names.retain(|name| !name.is_empty());
        names.join(".")
    }

    pub fn extends(self) -> Option<Type<'a>> {
        if self.is_anonymous() { self.0.child("type") } else { self.0.child("superclass")?.first() }.map(Type::written)
    }

    pub fn implements(self) -> impl Iterator<Item = Type<'a>> {
        self.0.child("interfaces").and_then(Node::first).into_iter().flat_map(Node::children).map(Type::written)
    }

    pub fn members(self) -> impl Iterator<Item = Node<'a>> {
        let body = self.0.children().find(|child| child.kind().ends_with("_body")).unwrap_or(self.0);
        body.children().chain(body.children_of_kind("enum_body_declarations").flat_map(Node::children))
    }

    pub fn methods(self, name: &'a str) -> impl Iterator<Item = Method<'a>> {
        let named = move |node: &Node<'_>| node.kind() == "method_declaration" && node.text_of("name") == name;
        self.members().filter(named).map(move |node| Method { node, class: self })
    }

    pub fn constructors(self) -> impl Iterator<Item = Method<'a>> {
        let nodes = self.members().filter(|node| node.kind() == "constructor_declaration");
        nodes.map(move |node| Method { node, class: self })
    }

    /// A record's components.
    pub fn components(self) -> impl Iterator<Item = Node<'a>> {
        self.0.child("parameters").into_iter().flat_map(Node::children)
    }

    /// The field that this class itself declares under `name`.
    pub fn field(self, name: &str) -> Option<Variable<'a>> {
        let constants = self.members().filter(|member| member.kind() == "enum_constant");
        let declarators = self.members().flat_map(|member| member.children_as("declarator"));
        let declarator =
            declarators.chain(constants).chain(self.components()).find(|node| node.text_of("name") == name)?;
        let holder = declarator.parent()?;
        let constant = matches!(holder.kind(), "constant_declaration" | "enum_body");
        Some(Variable {
            declarator,
            class: self,
            is_static: constant || holder.has_modifier("static"),
            is_final: constant || holder.kind() == "formal_parameters" || holder.has_modifier("final"),
            is_volatile: holder.has_modifier("volatile"),
        })
    }

    /// The local variable or parameter called `name` in the code around this class.
    pub fn captured(self, name: &str) -> Option<Variable<'a>> {
        let class = self.outer()?;
        let scopes = self.0.ancestors().take_while(|&scope| scope.parent().is_some_and(|parent| parent != class.0));
        let declarations = scopes.flat_map(|scope| {
            let statements = scope.children().filter(|child| {
                matches!(child.kind(), "local_variable_declaration" | "formal_parameters" | "inferred_parameters")
            });
            let own = scope.children().filter(move |child| child.role() == "parameters" || child.role() == "name");
            let loop_variable = Some(scope).filter(|scope| scope.kind() == "enhanced_for_statement");
            statements
                .flat_map(Node::children)
                .chain(loop_variable)
                .chain(own.filter(move |_| scope.kind() == "lambda_expression"))
        });
        let declarator = declarations.map(declarator).find(|&node| declared_name(node) == name)?;
        Some(Variable { declarator, class, is_static: false, is_final: true, is_volatile: false })
    }
}

impl<'a> Method<'a> {
    pub fn body(self) -> Option<Node<'a>> {
        self.node.child("body")
    }

    /// The declarator of each parameter.
    pub fn parameters(self) -> impl Iterator<Item = Node<'a>> {
        let list = self.node.child("parameters");
        let single = list.filter(|list| list.kind() == "identifier");
        let all = list.into_iter().flat_map(Node::children).filter(|node| node.kind() != "receiver_parameter");
        all.map(declarator).chain(single)
    }

    pub fn parameter_names(self) -> impl Iterator<Item = &'a str> {
        self.parameters().map(declared_name)
    }

    pub fn is_variadic(self) -> bool {
        self.node.child("parameters").is_some_and(|list| list.children_of_kind("spread_parameter").next().is_some())
    }

    pub fn accepts(self, arguments: usize) -> bool {
        let parameters = self.parameters().count();
        parameters == arguments || (self.is_variadic() && arguments + 1 >= parameters)
    }
}

/// The package of the file that holds `node`.
pub fn package(node: Node<'_>) -> &str {
    let declaration = node.root().children_of_kind("package_declaration").next();
    declaration.and_then(|declaration| declaration.children().last()).map_or("", Node::text)
}

fn declarator(node: Node<'_>) -> Node<'_> {
    if node.kind() == "spread_parameter" { node.children().last().unwrap_or(node) } else { node }
}

fn declared_name(declarator: Node<'_>) -> &str {
    if declarator.kind() == "identifier" { declarator.text() } else { declarator.text_of("name") }
}
