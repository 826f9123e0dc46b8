//! A parsed document, whose every value remembers its line.

use std::rc::Rc;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Node {
    /// For a mapping's value, the line of its key.
    pub line: usize,
    pub(super) content: Rc<Content>,
    pub(super) size: usize,
    pub(super) depth: usize,
}

#[derive(Debug)]
pub(super) enum Content {
    Scalar(Value),
    Sequence(Vec<Node>),
    Mapping(Vec<(String, Node)>),
}

impl Node {
    pub(super) fn new(line: usize, content: Content) -> Self {
        let add = |(size, depth): (usize, usize), (key, node): (usize, &Node)| {
            (size + key + node.size, depth.max(node.depth + 1))
        };
        let (size, depth) = match &content {
            Content::Scalar(value) => (8 + value.as_str().map_or(0, str::len), 0),
            Content::Sequence(items) => items.iter().map(|item| (0, item)).fold((8, 1), add),
            Content::Mapping(entries) => (entries.iter())
                .map(|(key, node)| (key.len(), node))
                .fold((8, 1), add),
        };
        Self {
            line,
            content: Rc::new(content),
            size,
            depth,
        }
    }

    pub(super) fn at(self, line: usize) -> Self {
        Self { line, ..self }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(*self.content, Content::Scalar(Value::Null))
    }

    pub fn text(&self) -> Option<&str> {
        match &*self.content {
            Content::Scalar(value) => value.as_str(),
            _ => None,
        }
    }

    pub fn items(&self) -> Option<&[Node]> {
        match &*self.content {
            Content::Sequence(items) => Some(items),
            _ => None,
        }
    }

    pub fn entries(&self) -> Option<&[(String, Node)]> {
        match &*self.content {
            Content::Mapping(entries) => Some(entries),
            _ => None,
        }
    }

    /// By key or, in a list, by index or by the item's `name`. A null counts as absent.
    pub fn get(&self, step: &str) -> Option<&Node> {
        let found = match &*self.content {
            Content::Scalar(_) => None,
            Content::Mapping(entries) => entries.iter().find(|e| e.0 == step).map(|e| &e.1),
            Content::Sequence(items) => (step.parse().ok().and_then(|i: usize| items.get(i)))
                .or_else(|| {
                    (items.iter()).find(|i| i.get("name").and_then(Node::text) == Some(step))
                }),
        };
        found.filter(|node| !node.is_null())
    }

    pub fn find(&self, path: &[&str]) -> Option<&Node> {
        path.iter().try_fold(self, |node, step| node.get(step))
    }

    /// The field, or the nearest one above it that exists.
    pub fn nearest(&self, path: &[&str]) -> &Node {
        let next = path.split_first();
        let next = next.and_then(|(step, rest)| Some(self.get(step)?.nearest(rest)));
        next.unwrap_or(self)
    }

    /// The first value, at any depth, that is this text or has it as its key.
    pub fn search(&self, text: &str) -> Option<&Node> {
        match &*self.content {
            Content::Scalar(value) => (value == text).then_some(self),
            Content::Sequence(items) => items.iter().find_map(|item| item.search(text)),
            Content::Mapping(entries) => {
                (self.get(text)).or_else(|| entries.iter().find_map(|(_, node)| node.search(text)))
            }
        }
    }

    /// JSON without nulls, as the API server stores it, and for each of its lines the source line.
    pub fn to_json(&self) -> (String, Vec<usize>) {
        let mut json = (String::new(), Vec::new());
        self.write_json("", &mut json);
        json
    }

    fn write_json(&self, lead: &str, out: &mut (String, Vec<usize>)) {
        let separator = if out.1.is_empty() { "" } else { "\n" };
        out.1.push(self.line);
        out.0.extend([separator, lead]);
        let (brackets, children): (_, Vec<_>) = match &*self.content {
            Content::Scalar(value) => return out.0.push_str(&format!("{value} ")),
            Content::Sequence(items) => ("[]", items.iter().map(|item| (None, item)).collect()),
            Content::Mapping(entries) => {
                ("{}", entries.iter().map(|e| (Some(&e.0), &e.1)).collect())
            }
        };
        out.0 += &brackets[..1];
        let present = children.into_iter().filter(|(_, node)| !node.is_null());
        for (index, (key, node)) in present.enumerate() {
            let comma = if index == 0 { "" } else { "," };
            let key = key.map(|key| format!("{}:", Value::from(key.as_str())));
            node.write_json(&format!("{comma}{}", key.unwrap_or_default()), out);
        }
        out.0 += &brackets[1..];
    }

    pub fn to_value(&self) -> Value {
        serde_json::from_str(&self.to_json().0).unwrap_or_default()
    }
}
