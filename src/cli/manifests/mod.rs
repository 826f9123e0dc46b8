//! Reads manifests as `kubectl apply -f` would, and remembers where each object came from.

mod admission;
mod described;
mod node;
mod objects;
mod suppositions;
mod yaml;

use std::fmt;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use walkdir::WalkDir;

pub use admission::Defaults;
pub use described::Described;
pub use node::Node;
pub use objects::{Content, Manifest, Pods};
pub use suppositions::Suppositions;

use super::shared::read_text;
use crate::api::{Name, Problem};
use crate::engine::facts::Fact;
use crate::engine::items::ItemKind;

const MAX_MIB: u64 = 32;
/// Of one file. The rest are counted.
const MAX_ERRORS: usize = 100;
const MAX_FOLDER_DEPTH: usize = 32;

#[derive(clap::Args)]
pub struct Inputs {
    /// Manifests: files, folders of .yaml, .yml and .json files, or - for standard input
    #[arg(value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// The same, as kubectl spells it
    #[arg(short, long, value_name = "FILE|DIR", conflicts_with = "paths")]
    filename: Vec<PathBuf>,
    /// Also read the folders inside folders
    #[arg(short = 'R', long)]
    recursive: bool,
}

/// What one file holds.
pub struct Source {
    pub name: Name,
    pub manifests: Vec<Manifest>,
    pub errors: Vec<Unreadable>,
    pub repeated_keys: Vec<(String, usize)>,
    documents: usize,
    further_errors: usize,
}

#[derive(Clone, Debug)]
pub struct Unreadable {
    pub file: Name,
    pub line: Option<usize>,
    pub message: Problem,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.file, self.message)
    }
}

impl Inputs {
    pub fn files(paths: Vec<PathBuf>) -> Self {
        Self {
            paths,
            filename: Vec::new(),
            recursive: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.filename.is_empty()
    }

    /// In the order given, and by name within a folder. Objects that name no namespace get this one.
    pub fn read(&self, namespace: &str) -> anyhow::Result<Vec<Source>> {
        let mut files = Vec::new();
        for path in self.paths.iter().chain(&self.filename) {
            if !path.is_dir() {
                files.push(path.clone());
                continue;
            }
            let before = files.len();
            let levels = if self.recursive { MAX_FOLDER_DEPTH } else { 0 };
            gather(path, levels, &mut files).with_context(|| path.display().to_string())?;
            ensure!(
                files.len() > before,
                "{} holds no .yaml, .yml or .json file; -R also reads the folders inside it",
                path.display()
            );
        }
        let sources: Vec<_> = files.iter().map(|path| load(path, namespace)).collect();
        // Otherwise a failure earlier in a pipeline would pass as a clean check.
        let has_content = |source: &Source| source.documents > 0 || !source.errors.is_empty();
        ensure!(
            self.is_empty() || sources.iter().any(has_content),
            "the input holds no object"
        );
        Ok(sources)
    }
}

/// Links to folders are not followed, so that a loop ends.
fn gather(folder: &Path, levels: usize, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in WalkDir::new(folder)
        .max_depth(levels + 1)
        .sort_by_file_name()
    {
        let path = entry?.into_path();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if path.is_file() && ["yaml", "yml", "json"].iter().any(|e| extension == *e) {
            files.push(path);
        }
    }
    Ok(())
}

fn load(path: &Path, namespace: &str) -> Source {
    let (name, text) = match path == Path::new("-") {
        true => ("<stdin>".into(), read_text(io::stdin(), MAX_MIB)),
        false => {
            let file = File::open(path).map_err(anyhow::Error::from);
            (
                path.display().to_string(),
                file.and_then(|file| read_text(file, MAX_MIB)),
            )
        }
    };
    text.map(|text| Source::parse(&name, &text, namespace))
        .unwrap_or_else(|error| {
            let mut source = Source::parse(&name, "", namespace);
            source.refuse(
                None,
                error
                    .downcast()
                    .unwrap_or_else(|other: anyhow::Error| other.to_string().into()),
            );
            source
        })
}

impl Source {
    pub fn parse(name: &str, text: &str, namespace: &str) -> Self {
        let mut source = Self {
            name: name.into(),
            manifests: Vec::new(),
            errors: Vec::new(),
            repeated_keys: Vec::new(),
            documents: 0,
            further_errors: 0,
        };
        match yaml::parse(text) {
            Ok(stream) => {
                source.repeated_keys = stream.repeated_keys;
                source.documents = stream.documents.len();
                for document in &stream.documents {
                    source.add(document, None, namespace);
                }
            }
            Err(error) => source.refuse(Some(error.line), error.message),
        }
        if source.further_errors > 0 {
            let message = Problem::new(
                format!("{} more errors are not shown", source.further_errors),
                "mend the first, and try again",
            );
            source.errors.push(Unreadable {
                file: source.name.clone(),
                line: None,
                message,
            });
        }
        source
    }

    /// A driver installs its DeviceClasses, so files that have none say nothing of which exist.
    pub fn unknown_classes(sources: &[Self]) -> Option<Fact> {
        let (kind, mut all) = (
            ItemKind::DeviceClass,
            sources.iter().flat_map(|source| &source.manifests),
        );
        (!all.any(|manifest| &*manifest.id.kind == kind.name()))
            .then_some(Fact::Readable(kind, false))
    }

    /// The items of a typed list, such as a `PodList`, may leave out their own type.
    fn add(&mut self, node: &Node, implied: Option<(&str, &str)>, namespace: &str) {
        let field = |name| node.get(name).and_then(Node::text);
        let Some((version, kind)) = field("apiVersion").zip(field("kind")).or(implied) else {
            let message = Problem::new(
                "this is no Kubernetes object",
                "give it an apiVersion and a kind",
            );
            return self.refuse(Some(node.line), message);
        };
        let items = node.get("items").and_then(Node::items);
        if let Some((items, item_kind)) = items.zip(kind.strip_suffix("List")) {
            let implied = Some((version, item_kind)).filter(|_| !item_kind.is_empty());
            return (items.iter()).for_each(|item| self.add(item, implied, namespace));
        }
        match Manifest::read(&self.name, node, (version, kind), namespace) {
            Ok(manifest) => self.manifests.extend(manifest),
            Err(error) => self.refuse(Some(error.line), error.message),
        }
    }

    fn refuse(&mut self, line: Option<usize>, message: Problem) {
        if self.errors.len() == MAX_ERRORS {
            self.further_errors += 1;
            return;
        }
        self.errors.push(Unreadable {
            file: self.name.clone(),
            line,
            message,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\n";

    fn errors(text: &str) -> Vec<String> {
        let source = Source::parse("f", text, "default");
        source.errors.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn every_way_of_saving_gives_the_same_objects() {
        let json = r#"{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"}}"#;
        let other = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n";
        let utf16 = [0xfeff].into_iter().chain(POD.encode_utf16());
        for bytes in [
            format!("\u{feff}# note\n---\n---\n{POD}...\n---\n{other}").into_bytes(),
            POD.replace('\n', "\r\n").into_bytes(),
            utf16.flat_map(u16::to_le_bytes).collect(),
            json.into(),
            format!("{{apiVersion: v1, kind: List, items: [{json}]}}").into_bytes(),
            "{apiVersion: v1, kind: PodList, items: [{metadata: {name: p}}]}".into(),
        ] {
            let text = read_text(&bytes[..], MAX_MIB).unwrap();
            let source = Source::parse("f", &text, "team");
            let found: Vec<_> = source.manifests.iter().map(|m| m.id.to_string()).collect();
            assert_eq!((found, errors(&text)), (vec!["Pod team/p".into()], vec![]));
        }
    }

    #[test]
    fn anything_else_gets_its_line_and_cause() {
        let queue = "apiVersion: kueue.x-k8s.io/v9\nkind: ClusterQueue\nmetadata: {name: q}";
        for (text, expected) in [
            (
                format!("{POD}---\nname: x\n"),
                "f:6: this is no Kubernetes object",
            ),
            (
                format!("{POD}  labels:\n    a: b\n    v: 1\n"),
                "f:7: Pod default/p: invalid type: integer `1`, expected a string; put the value in quotes",
            ),
            (
                format!("{POD}spec:\n  priority: 1\n  containers: 2\n"),
                "f:7: Pod default/p: invalid type",
            ),
            (
                format!("{POD}spec: {{{{ .Values.spec }}}}\n"),
                "f:5: a key is not text; if this is a template",
            ),
            (format!("{POD}spec: [\n"), "f:5: "),
            (POD.replace("Pod", "pod"), "f:2: there is no kind"),
            (POD.replace("Pod", "Pod."), "f:2: there is no kind"),
            (
                POD.replace(": p", ": Web"),
                "f:4: the Pod's name \"Web\" is invalid",
            ),
            (
                POD.replace("name: p", "nam: p"),
                "f:3: the Pod has no metadata.name",
            ),
            (
                queue.into(),
                "f:1: ClusterQueue q: kueue.x-k8s.io/v9 is not served",
            ),
        ] {
            let errors = errors(&text);
            assert!(
                errors.len() == 1 && errors[0].starts_with(expected),
                "{errors:?}"
            );
        }
    }

    #[test]
    fn errors_past_the_first_hundred_are_only_counted() {
        let errors = errors(&"{}".repeat(5000));
        assert_eq!(errors.len(), 101);
        assert!(
            errors[100].starts_with("f: 4900 more errors"),
            "{}",
            errors[100]
        );
    }

    #[test]
    fn endless_input_is_refused() {
        let error = read_text(io::repeat(b'#'), MAX_MIB).unwrap_err();
        assert_eq!(error.to_string(), "the file is over 32 MiB; split it");
    }
}
