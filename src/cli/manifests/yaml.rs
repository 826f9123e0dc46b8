//! YAML and JSON as kubectl reads them, into a tree that remembers its lines.
//!
//! serde would lose the lines, and would not read scalars by the rules of YAML 1.1.

use std::collections::HashMap;
use std::rc::Rc;

use serde::de::IgnoredAny;
use serde_json::{Number, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Tag};

const MAX_DEPTH: usize = 100;
/// What aliases may add to one file, in bytes of JSON, roughly.
const MAX_EXPANSION: usize = 16 << 20;
const MAX_NODES: usize = 4_000_000;

#[derive(Debug, PartialEq)]
pub struct SyntaxError {
    pub line: usize,
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct Node {
    /// For a mapping's value, the line of its key.
    pub line: usize,
    content: Rc<Content>,
    size: usize,
    depth: usize,
}

#[derive(Debug)]
enum Content {
    Scalar(Value),
    Sequence(Vec<Node>),
    Mapping(Vec<(String, Node)>),
}

#[derive(Default)]
pub struct Stream {
    pub documents: Vec<Node>,
    /// Keys that override an earlier one in the same mapping, with their lines.
    pub repeated_keys: Vec<(String, usize)>,
    nodes: usize,
    expansion: usize,
}

struct Open {
    line: usize,
    anchor: usize,
    is_mapping: bool,
    children: Vec<Node>,
}

pub fn parse(text: &str) -> Result<Stream, SyntaxError> {
    let mut stream = Stream::default();
    let mut lines_before = 0;
    for part in json_values(text).unwrap_or_else(|| vec![text]) {
        stream.read(part, lines_before)?;
        lines_before += part.matches('\n').count();
    }
    Ok(stream)
}

/// JSON objects may follow each other with no separator, as `jq` prints them.
fn json_values(text: &str) -> Option<Vec<&str>> {
    text.trim_start().starts_with('{').then_some(())?;
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(value) = values.next() {
        value.ok()?;
        parts.push(&text[start..values.byte_offset()]);
        start = values.byte_offset();
    }
    Some(parts)
}

impl Stream {
    fn read(&mut self, text: &str, lines_before: usize) -> Result<(), SyntaxError> {
        let mut anchors = HashMap::<usize, Node>::new();
        let mut open = Vec::<Open>::new();
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|error| SyntaxError {
                line: lines_before + error.marker().line(),
                message: error.info(),
            })?;
            let line = lines_before + span.start.line();
            let refuse = |message: String| SyntaxError { line, message };
            let too_deep = || refuse(format!("values nest more than {MAX_DEPTH} levels deep"));
            let (node, anchor) = match event {
                Event::Scalar(text, style, anchor, tag) => {
                    let value = scalar(&text, style, tag.as_deref());
                    (Node::new(line, Content::Scalar(value)), anchor)
                }
                Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                    if open.len() == MAX_DEPTH {
                        return Err(too_deep());
                    }
                    open.push(Open {
                        line,
                        anchor,
                        is_mapping: matches!(event, Event::MappingStart(..)),
                        children: Vec::new(),
                    });
                    continue;
                }
                Event::SequenceEnd | Event::MappingEnd => {
                    let Some(done) = open.pop() else { continue };
                    let content = match done.is_mapping {
                        true => Content::Mapping(self.entries(done.children)?),
                        false => Content::Sequence(done.children),
                    };
                    (Node::new(done.line, content), done.anchor)
                }
                Event::Alias(id) => {
                    let circular = || refuse("an alias stands inside its own anchor".into());
                    let node = anchors.get(&id).ok_or_else(circular)?;
                    self.expansion += node.size;
                    if self.expansion > MAX_EXPANSION {
                        let limit = MAX_EXPANSION >> 20;
                        return Err(refuse(format!("aliases expand to more than {limit} MiB")));
                    }
                    if open.len() + node.depth > MAX_DEPTH {
                        return Err(too_deep());
                    }
                    (node.clone().at(line), 0)
                }
                _ => continue,
            };
            self.nodes += 1;
            if self.nodes > MAX_NODES {
                let message = format!("the file holds more than {MAX_NODES} values; split it");
                return Err(refuse(message));
            }
            if anchor != 0 {
                anchors.insert(anchor, node.clone());
            }
            match open.last_mut() {
                Some(parent) => parent.children.push(node),
                None if node.is_null() => {}
                None => self.documents.push(node),
            }
        }
        Ok(())
    }

    /// The last of equal keys wins, and a mapping's own keys win over merged ones.
    fn entries(&mut self, children: Vec<Node>) -> Result<Vec<(String, Node)>, SyntaxError> {
        let mut entries = Vec::<(String, Node)>::new();
        let mut positions = HashMap::new();
        let mut merged = Vec::new();
        let mut children = children.into_iter();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            let refuse = |message: &str| SyntaxError {
                line: key.line,
                message: message.into(),
            };
            let name = match &*key.content {
                Content::Scalar(Value::String(name)) => name.clone(),
                Content::Scalar(other) => other.to_string(),
                _ => {
                    return Err(refuse(
                        "a key is not text; if this is a template, render it first",
                    ));
                }
            };
            if name == "<<" {
                for source in value.items().unwrap_or(std::slice::from_ref(&value)) {
                    let not_mapping = || refuse("<< takes a mapping or a list of mappings");
                    merged.extend_from_slice(source.entries().ok_or_else(not_mapping)?);
                }
            } else if let Some(&position) = positions.get(&name) {
                self.repeated_keys.push((name.clone(), key.line));
                entries[position] = (name, value.at(key.line));
            } else {
                positions.insert(name.clone(), entries.len());
                entries.push((name, value.at(key.line)));
            }
        }
        merged.retain(|(name, _)| positions.insert(name.clone(), 0).is_none());
        entries.append(&mut merged);
        Ok(entries)
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let is_text = match tag.and_then(Tag::core_suffix) {
        Some(suffix) => suffix == "str",
        None => style != ScalarStyle::Plain,
    };
    match text {
        _ if is_text => text.into(),
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            false.into()
        }
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    }
}

fn number(text: &str) -> Option<Number> {
    let is_numeric = |c: char| c.is_ascii_digit() || "+-.".contains(c);
    let text = text
        .starts_with(is_numeric)
        .then(|| text.replace('_', ""))?;
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let (radix, digits) = [(16, "0x"), (8, "0o"), (2, "0b"), (8, "0")]
        .into_iter()
        .find_map(|(radix, prefix)| Some((radix, unsigned.strip_prefix(prefix)?)))
        .unwrap_or((10, unsigned));
    if let Ok(whole) = u64::from_str_radix(digits, radix)
        && !digits.starts_with('+')
    {
        let sign = if text.starts_with('-') { -1 } else { 1 };
        return Number::from_i128(sign * i128::from(whole));
    }
    // kubectl sends `2.0` as `2`, which an integer field then accepts.
    let real: f64 = text.parse().ok()?;
    match real.fract() == 0.0 && real.abs() < 1e15 {
        true => Some((real as i64).into()),
        false => Number::from_f64(real),
    }
}

impl Node {
    fn new(line: usize, content: Content) -> Self {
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

    fn at(self, line: usize) -> Self {
        Self { line, ..self }
    }

    fn is_null(&self) -> bool {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn values(text: &str) -> Vec<Value> {
        let stream = parse(text).unwrap();
        stream.documents.iter().map(Node::to_value).collect()
    }

    #[test]
    fn scalars_are_read_as_kubectl_reads_them() {
        let text =
            "[yes, 'yes', 010, 0x10, 1_000, 2.0, 0.5, -3, 0, 1e3, 500m, !!str 7, 1.2.3, -inf]";
        let expected = json!([
            true, "yes", 8, 16, 1000, 2, 0.5, -3, 0, 1000, "500m", "7", "1.2.3", "-inf"
        ]);
        assert_eq!(values(text), [expected]);
    }

    #[test]
    fn own_keys_win_over_merged_ones_and_nulls_vanish() {
        let text = "a: &a {p: 1, q: 2, r: 3}\nb:\n  q: 4\n  <<: *a\n  r:\n";
        assert_eq!(values(text)[0]["b"], json!({"p": 1, "q": 4}));
    }

    #[test]
    fn json_objects_need_no_separator() {
        let stream = parse("{\"a\": 1}\n\n{\n\t\"b\":\"\\ud83d\\ude00\\/\"}{\"c\":3}").unwrap();
        let [_, second, _] = &stream.documents[..] else {
            panic!("three documents");
        };
        assert_eq!(second.to_value(), json!({"b": "😀/"}));
        assert_eq!(second.nearest(&["b"]).line, 4);
    }

    #[test]
    fn nesting_and_aliases_are_bounded() {
        let mut laughs = "a0: &a0 [lol, lol]\n".to_owned();
        let mut chain = "a0: &a0 []\n".to_owned();
        for n in 1..200 {
            laughs += &format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}, *a{0}]\n", n - 1);
            chain += &format!("a{n}: &a{n} [*a{}]\n", n - 1);
        }
        for (text, cause) in [
            (laughs, "aliases expand"),
            (chain, "levels deep"),
            ("- ".repeat(200), "levels deep"),
            ("&a [*a]".into(), "its own anchor"),
        ] {
            let message = parse(&text).err().unwrap().message;
            assert!(message.contains(cause), "{message}");
        }
    }
}
