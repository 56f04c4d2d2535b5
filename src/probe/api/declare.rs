//! The names that one declaration declares.

use super::{Kind, split::Declaration};
use crate::files;
use std::ops::Range;
use tree_sitter::{Node, Parser};

/// Of a declaration as it is shown.
const MOST_BYTES: usize = 600;

pub struct Declared {
    /// `Class::name` for a member.
    pub name: String,
    pub kind: Kind,
    pub key: String,
    /// Empty for a mere announcement, such as `struct S;`.
    pub shown: String,
    pub deprecated: Option<String>,
}

pub struct Reader(Parser);

impl Reader {
    pub fn new() -> Self {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_cuda::LANGUAGE.into()).expect("the grammar fits the library");
        Self(parser)
    }

    pub fn read(&mut self, declaration: &Declaration) -> Vec<Declared> {
        let mut walk = Walk { declaration, found: vec![] };
        if let Some(tree) = self.0.parse(&declaration.text, None) {
            walk.list(tree.root_node(), None);
        }
        walk.found
    }
}

struct Walk<'a> {
    declaration: &'a Declaration<'a>,
    found: Vec<Declared>,
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// The name in a declarator. One that is qualified, or has template arguments, is declared elsewhere.
fn name_in(node: Node) -> Option<Node> {
    match node.kind() {
        "identifier" | "field_identifier" | "type_identifier" | "primitive_type" | "namespace_identifier" => Some(node),
        "reference_declarator" | "parenthesized_declarator" | "variadic_declarator" => name_in(*children(node).last()?),
        _ => name_in(node.child_by_field_name("declarator")?),
    }
}

fn parameter_names(node: Node, names: &mut Vec<Range<usize>>) {
    if node.kind().ends_with("parameter_declaration") {
        names.extend(node.child_by_field_name("declarator").and_then(name_in).map(|name| name.byte_range()));
    }
    children(node).into_iter().for_each(|child| parameter_names(child, names));
}

impl Walk<'_> {
    fn text(&self, node: Node) -> &str {
        &self.declaration.text[node.byte_range()]
    }

    /// An attribute stands before its declaration or within it.
    fn list(&mut self, list: Node, class: Option<&str>) {
        let mut start = list.start_byte();
        for item in children(list) {
            self.item(item, item, start..item.end_byte() + 2, class);
            start = item.end_byte() + if item.kind() == "enumerator" { 2 } else { 1 };
        }
    }

    /// `whole` is `node` with any `template` head.
    fn item(&mut self, whole: Node, node: Node, reach: Range<usize>, class: Option<&str>) {
        let record = Some(node).filter(|it| it.kind().ends_with("_specifier")).or(node.child_by_field_name("type"));
        let record = record
            .filter(|it| ["struct", "class", "union", "enum"].contains(&it.kind().trim_end_matches("_specifier")));
        let body = record.and_then(|record| record.child_by_field_name("body"));
        let is_own = |at: &usize| {
            let next = node.kind() != "enumerator" && *at >= node.end_byte();
            reach.contains(at)
                && !next
                && body.is_none_or(|body| !(body.start_byte() + 1..body.end_byte()).contains(at))
        };
        let deprecated =
            self.declaration.deprecations.iter().find(|(at, _)| is_own(at)).map(|(_, advice)| advice.clone());
        let declarators = Vec::from_iter(node.children_by_field_name("declarator", &mut node.walk()));
        let names = Vec::from_iter(declarators.iter().filter_map(|it| name_in(*it)));
        let mut add = |walk: &mut Self, name: Node, kind: Kind, node: Option<Node>| {
            // Its own name is left out of the key, since a macro may point at it under another.
            let others = declarators.iter().filter(|it| !it.byte_range().contains(&name.start_byte()));
            let left_out = others.map(Node::byte_range).chain([name.byte_range()]).collect();
            let (key, shown) = node.map(|node| walk.spelled(node, left_out)).unwrap_or_default();
            let name = class.map_or(walk.text(name).to_owned(), |class| format!("{class}::{}", walk.text(name)));
            let kind = if class.is_some() { Kind::Member } else { kind };
            walk.found.push(Declared { name, kind, key, shown, deprecated: deprecated.clone() });
        };
        let add = &mut add;
        match node.kind() {
            "template_declaration" => {
                children(node).last().inspect(|inner| self.item(whole, **inner, reach.clone(), class));
            }
            "ERROR" => children(node).into_iter().for_each(|inner| self.item(inner, inner, reach.clone(), class)),
            "enumerator" => {
                node.child_by_field_name("name").into_iter().for_each(|it| add(self, it, Kind::Value, Some(node)))
            }
            "alias_declaration" | "concept_definition" | "namespace_alias_definition" => {
                let defined = node.child_by_field_name("type").filter(|it| self.text(*it).starts_with("enum "));
                defined.inspect(|it| self.item(*it, *it, reach.clone(), class));
                node.child_by_field_name("name").into_iter().for_each(|name| add(self, name, Kind::Type, Some(whole)));
            }
            "using_declaration" if !self.text(node).starts_with("using namespace") => {
                let last = std::iter::successors(children(node).pop(), |name| name.child_by_field_name("name")).last();
                last.into_iter().for_each(|name| add(self, name, Kind::Value, None));
            }
            _ => {
                let tag = record.and_then(|record| record.child_by_field_name("name")).and_then(name_in);
                if let Some(tag) = tag.filter(|_| body.is_some() || names.is_empty() && declarators.is_empty()) {
                    add(self, tag, Kind::Type, body.and(record));
                }
                for name in &names {
                    let is_function = name.parent().is_some_and(|parent| parent.kind() == "function_declarator");
                    let kind = if node.kind() == "type_definition" {
                        Kind::Type
                    } else if is_function {
                        Kind::Function
                    } else {
                        Kind::Value
                    };
                    add(self, *name, kind, Some(whole));
                }
                let Some((record, body)) = record.zip(body) else { return };
                let is_open = record.kind() == "enum_specifier"
                    && !["enum class", "enum struct"].iter().any(|it| self.text(record).starts_with(it));
                let inner = tag.or(names.first().copied()).filter(|_| !is_open).map(|name| self.text(name).to_owned());
                let inner = inner.map(|inner| class.map_or(inner.clone(), |outer| format!("{outer}::{inner}")));
                // A specialisation has no name here, and its members are not its namespace's.
                if inner.is_some() || record.child_by_field_name("name").is_none() || is_open {
                    self.list(body, inner.as_deref().or(class));
                }
            }
        }
    }

    /// Its key, and its text as a header would have it.
    fn spelled(&self, node: Node, mut names: Vec<Range<usize>>) -> (String, String) {
        let text = &self.declaration.text;
        let end =
            node.child_by_field_name("body").filter(|_| node.kind() == "function_definition").map(|it| it.start_byte());
        let range = node.start_byte()..end.unwrap_or(node.end_byte());
        parameter_names(node, &mut names);
        names.sort_by_key(|name| name.start);
        let (mut bare, mut from) = (String::new(), range.start);
        for name in names.iter().filter(|name| name.end <= range.end) {
            bare += text.get(from..name.start).unwrap_or_default();
            from = from.max(name.end);
        }
        bare += &text[from..range.end];
        let words =
            bare.split_ascii_whitespace().filter(|word| !["struct", "enum", ";", ",", "noexcept"].contains(word));
        let key = files::hash(Vec::from_iter(words).join(" ").replace("( void )", "( )").replace(" { }", ""));
        let tight = [
            (" :: ", "::"),
            (" (", "("),
            ("( ", "("),
            (" )", ")"),
            (" ,", ","),
            (" ;", ";"),
            ("* ", "*"),
            (" < ", "<"),
            (" >", ">"),
            (" [ ", "["),
            (" ]", "]"),
        ];
        let shown = tight.iter().fold(text[range].to_owned(), |text, (loose, tight)| text.replace(loose, tight));
        let shown = shown.trim().trim_end_matches("{ }").trim_end_matches([';', ' ']);
        (
            key[..8].to_owned(),
            if shown.len() > MOST_BYTES {
                shown[..shown[..shown.floor_char_boundary(MOST_BYTES)].rfind(' ').unwrap_or(0)].to_owned() + " …"
            } else {
                shown.to_owned()
            },
        )
    }
}
