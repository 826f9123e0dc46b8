//! What a check reports, and where in a file that is.

use serde::Serialize;

use crate::api::{Name, Problem};
use crate::cli::manifests::{Manifest, Node};
use crate::cli::shared::page::{BAD, BOLD, Cell, DIM, GOOD, Page, WARNING};
use crate::cli::shared::words::count;
use crate::cli::shared::{Answer, ObjectId};

/// The names appear in output, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Code {
    Unreadable,
    RepeatedKey,
    InvalidSpec,
    UnsupportedFeature,
    CohortCycle,
    DanglingReference,
    LonelyCohort,
    NoNamespaceSelector,
    NamespaceNotSelected,
    NamespaceNotOptedIn,
    QueueStopped,
    UnreachableQuota,
    NeverFits,
    RolloutDeadlock,
    ResourceQuotaOverlap,
    WebhookUnreachable,
    ControllerNotRunning,
    KueueRunning,
    NotChecked,
    IgnoredKey,
    FrameworkOff,
    OwnerNotRead,
    JobSuspended,
    PolicyMissing,
    NotDeciding,
    Overdrawn,
    Uncharged,
    ChargedElsewhere,
    ReplicasAtRisk,
    QuotaAboveNodes,
    LargerThanNodes,
    DevicesNotCharged,
    FlavorShort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    pub severity: Severity,
    pub code: Code,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectId>,
    pub message: String,
    pub fix: String,
    /// Field paths, keys or values that show the line. Each narrows down the one before.
    #[serde(skip)]
    clues: Vec<String>,
}

#[derive(Serialize)]
pub struct Findings {
    pub errors: usize,
    pub warnings: usize,
    pub findings: Vec<Finding>,
}

impl Finding {
    /// An error.
    pub fn new(code: Code, object: Option<&ObjectId>, problem: &Problem) -> Self {
        Self {
            file: None,
            line: None,
            severity: Severity::Error,
            code,
            object: object.cloned(),
            message: problem.what().into(),
            fix: problem.way_out().unwrap_or("correct it").into(),
            clues: problem.clues().into(),
        }
    }

    pub fn warning(self) -> Self {
        let severity = Severity::Warning;
        Self { severity, ..self }
    }

    pub fn at(mut self, clue: &str) -> Self {
        self.clues.push(clue.into());
        self
    }

    pub fn in_file(self, file: &Name, line: Option<usize>) -> Self {
        let file = Some(file.clone());
        Self { file, line, ..self }
    }

    pub fn render(&self, page: &mut Page) {
        let place = match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}: "),
            (Some(file), None) => format!("{file}: "),
            (None, _) => String::new(),
        };
        let (style, severity) = match self.severity {
            Severity::Error => (BAD, "error"),
            Severity::Warning => (WARNING, "warning"),
        };
        let object = self.object.as_ref().map(|id| format!("{id}: "));
        page.line(
            Cell::styled(BOLD, place)
                .and(style, format!("{severity}[{:?}]", self.code))
                .then(format!(": {}{}", object.unwrap_or_default(), self.message)),
        );
        page.line(Cell::styled(DIM, "  fix: ").then(&self.fix));
    }

    pub fn locate(&mut self, manifest: &Manifest) {
        let narrow = |node: &'_ Node, clue: &String| -> Node {
            let path = clue.split(['.', '[', ']']).filter(|step| !step.is_empty());
            let found = match clue.starts_with("spec.") {
                true => Some(node.nearest(&path.collect::<Vec<_>>())),
                false => node.search(clue),
            };
            found.unwrap_or(node).clone()
        };
        let start = manifest.node.clone();
        let node = (self.clues.iter()).fold(start, |node, clue| narrow(&node, clue));
        (self.file, self.line) = (Some(manifest.file.clone()), Some(node.line));
    }
}

impl Findings {
    pub fn new(mut findings: Vec<Finding>) -> Self {
        findings.sort();
        findings.dedup();
        let is_error = |finding: &&Finding| finding.severity == Severity::Error;
        let errors = findings.iter().filter(is_error).count();
        Self {
            errors,
            warnings: findings.len() - errors,
            findings,
        }
    }
}

impl Answer for Findings {
    const KIND: &str = "Findings";

    fn render(&self, page: &mut Page) {
        for finding in &self.findings {
            finding.render(page);
        }
        page.gap();
        let (errors, warnings) = (count(self.errors, "error"), count(self.warnings, "warning"));
        page.line(match self.findings.is_empty() {
            true => Cell::styled(GOOD, "No problem found."),
            false => format!("{errors}, {warnings}").into(),
        });
    }
}
