//! Who else may complete a `CountedCompleter`, as far as the text shows.

use super::{Class, Lookup, Node, TaskKind, Type};

impl<'a> Lookup<'a> {
    /// Whether code in `files`, other than its own methods, may complete a task of `class`.
    pub fn may_be_signalled(&self, class: Class<'a>, files: &[u32]) -> bool {
        let lineage = Vec::from_iter(self.lineage(class));
        let is_signal = |node: &Node<'a>| {
            matches!(node.called(), Some("tryComplete" | "propagateCompletion" | "complete" | "quietlyComplete"))
        };
        let mut calls = files.iter().flat_map(|&file| self.program.root(file).descendants()).filter(is_signal);
        calls.any(|call| match call.first().filter(|first| first.role() != "name") {
            None => self.implicit_task(call).is_some_and(|task| task != Class::around(call) && lineage.contains(&task)),
            Some(object) => self.may_mean(object, &lineage),
        })
    }

    /// The class of the task that a `call` with no object signals.
    fn implicit_task(&self, call: Node<'a>) -> Option<Class<'a>> {
        let mut around = std::iter::successors(Some(Class::around(call)), |inner| inner.outer());
        around.find(|&class| self.task_kind(class) == Some(TaskKind::Completer))
    }

    /// Whether `object` may be a task of the first class of `lineage`, and another than the one that is running.
    fn may_mean(&self, object: Node<'a>, lineage: &[Class<'a>]) -> bool {
        let class = lineage[0];
        let object = object.bare();
        let variable = object.child("array").unwrap_or(object);
        let name = variable.child("field").unwrap_or(variable).text();
        if matches!(object.kind(), "this" | "super") {
            return false;
        }
        let is_declarator = |node: &Node<'a>| {
            matches!(node.kind(), "variable_declarator" | "formal_parameter" | "enhanced_for_statement")
                && node.text_of("name") == name
        };
        let types = Vec::from_iter(object.root().descendants().filter(is_declarator).filter_map(Type::declared));
        // What may be any task counts only within the same top-level class.
        let outermost = |class: Class<'a>| {
            std::iter::successors(Some(class), |inner| inner.outer()).filter(|class| class.outer().is_some()).last()
        };
        let is_near = outermost(Class::around(object)) == outermost(class);
        let may_hold = |declared: &Type<'a>| {
            let declared = Type { dimensions: 0, ..*declared };
            match self.class_of(declared) {
                Some(declared) => lineage.contains(&declared),
                None => object.file() == class.0.file() && self.framework_kind(declared).is_some(),
            }
        };
        if types.is_empty() { is_near } else { types.iter().any(may_hold) }
    }
}
