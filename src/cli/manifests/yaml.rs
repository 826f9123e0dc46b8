//! YAML and JSON as kubectl reads them, into a tree that remembers its lines.
//!
//! serde would lose the lines, and would not read scalars by the rules of YAML 1.1.

use foldhash::HashMap;
use serde::de::IgnoredAny;
use serde_json::{Number, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Tag};

use super::node::{Content, Node};
use crate::api::Problem;

const MAX_DEPTH: usize = 100;
/// What aliases may add to one file, in bytes of JSON, roughly.
const MAX_EXPANSION: usize = 16 << 20;
const MAX_NODES: usize = 4_000_000;

#[derive(Debug, PartialEq)]
pub struct SyntaxError {
    pub line: usize,
    pub message: Problem,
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
        let mut anchors = HashMap::<usize, Node>::default();
        let mut open = Vec::<Open>::new();
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|error| SyntaxError {
                line: lines_before + error.marker().line(),
                message: error.info().into(),
            })?;
            let line = lines_before + span.start.line();
            let refuse = |message: Problem| SyntaxError { line, message };
            let too_deep =
                || refuse(format!("values nest more than {MAX_DEPTH} levels deep").into());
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
                        return Err(refuse(
                            format!("aliases expand to more than {limit} MiB").into(),
                        ));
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
                let message = Problem::new(
                    format!("the file holds more than {MAX_NODES} values"),
                    "split it",
                );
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
        let mut positions = HashMap::default();
        let mut merged = Vec::new();
        let mut children = children.into_iter();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            let refuse = |message: Problem| SyntaxError {
                line: key.line,
                message,
            };
            let name = match &*key.content {
                Content::Scalar(Value::String(name)) => name.clone(),
                Content::Scalar(other) => other.to_string(),
                _ => {
                    return Err(refuse(Problem::new(
                        "a key is not text",
                        "if this is a template, render it first",
                    )));
                }
            };
            if name == "<<" {
                for source in value.items().unwrap_or(std::slice::from_ref(&value)) {
                    let not_mapping = || refuse("<< takes a mapping or a list of mappings".into());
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
            let message = parse(&text).err().unwrap().message.to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
