//! The kinds of owner that `--frameworks` turns on.

mod description;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

pub use description::{Description, SUSPEND_FIELDS, SetDescription};

const ALL: &str = "all";
const JOB: &str = "batch/job";
/// Kueue lists these too. podgate always reads them.
const BUILT_IN: [&str; 3] = ["pod", "deployment", "statefulset"];
/// Kueue's names and those of pod groups, each with the other kind that lies between such an owner and its pods.
const KNOWN: [(&str, Option<&str>); 17] = [
    (JOB, Some("batch/cronjob")),
    ("jobset.x-k8s.io/jobset", None),
    ("kubeflow.org/jaxjob", None),
    ("kubeflow.org/mpijob", None),
    ("kubeflow.org/paddlejob", None),
    ("kubeflow.org/pytorchjob", None),
    ("kubeflow.org/tfjob", None),
    ("kubeflow.org/xgboostjob", None),
    (
        "leaderworkerset.x-k8s.io/leaderworkerset",
        Some("apps/statefulset"),
    ),
    ("ray.io/raycluster", None),
    ("ray.io/rayjob", Some("ray.io/raycluster")),
    ("ray.io/rayservice", Some("ray.io/raycluster")),
    ("scheduling.volcano.sh/podgroup", None),
    ("scheduling.x-k8s.io/podgroup", None),
    ("sparkoperator.k8s.io/sparkapplication", None),
    (
        "trainer.kubeflow.org/trainjob",
        Some("jobset.x-k8s.io/jobset"),
    ),
    ("workload.codeflare.dev/appwrapper", None),
];

/// By `group/kind`, in lower case.
type Descriptions = BTreeMap<String, &'static Description>;

static DESCRIBED: LazyLock<Descriptions> = LazyLock::new(|| {
    let all: Vec<Description> =
        serde_saphyr::from_str(include_str!("built-in.yaml")).expect("a test reads it");
    let keyed = all
        .into_iter()
        .filter_map(|one| Some((external_kind(&one.kind)?, keep(one))));
    keyed.collect()
});

/// Descriptions are read once, and name the kinds that are watched for as long as podgate runs.
fn keep(mut description: Description) -> &'static Description {
    if description.resource.is_empty() {
        description.resource = description.names()[0].to_ascii_lowercase() + "s";
    }
    Box::leak(Box::new(description))
}

/// Parses from, and prints as, names with commas between them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frameworks {
    names: BTreeSet<String>,
    /// As `group/kind`, in lower case.
    kinds: BTreeSet<String>,
    /// Of the kinds that are covered.
    descriptions: Descriptions,
}

impl Frameworks {
    pub fn all() -> Self {
        ALL.parse().expect("it is a known name")
    }

    pub fn jobs() -> Self {
        JOB.parse().expect("it is a known name")
    }

    /// Takes one of Kueue's names, `all`, or `Kind.version.group`.
    pub fn add(&mut self, name: &str) -> Result<(), String> {
        if let Some((own, other)) = KNOWN.iter().find(|known| known.0 == name) {
            self.kinds
                .extend(other.iter().chain([own]).map(|kind| (*kind).into()));
        } else if let Some(kind) = external_kind(name) {
            self.kinds.insert(kind);
        } else if name != ALL && !BUILT_IN.contains(&name) {
            return Err(format!(
                "{name:?} names no framework; write {JOB}, {ALL}, another of Kueue's names such as ray.io/rayjob, or Kind.version.group"
            ));
        }
        self.names.insert(name.into());
        for (kind, description) in DESCRIBED.iter().filter(|_| name != JOB) {
            if name == ALL || self.kinds.contains(kind) {
                (self.descriptions.entry(kind.clone())).or_insert(description);
            }
        }
        Ok(())
    }

    /// Turns the kind on, with this in place of any built-in description.
    pub fn describe(&mut self, description: Description) -> Result<(), String> {
        let kind = external_kind(&description.kind)
            .ok_or("kind is no Kind.version.group; write one such as Widget.v1.example.com")?;
        description.check()?;
        self.add(&description.kind)?;
        self.descriptions.insert(kind, keep(description));
        Ok(())
    }

    pub fn describes_any(&self) -> bool {
        !self.descriptions.is_empty()
    }

    /// `None` also for a kind that is not covered.
    pub fn description(&self, api_version: &str, kind: &str) -> Option<&'static Description> {
        self.descriptions.get(&key(api_version, kind)).copied()
    }

    /// The kinds beside Jobs whose objects podgate suspends and resumes.
    pub fn suspended_kinds(&self) -> impl Iterator<Item = &'static Description> + '_ {
        (self.descriptions.values().copied()).filter(|one| one.suspend.is_some())
    }

    /// The JSON Pointer that suspends a Job or an object of a described kind.
    pub fn suspend_field(&self, api_version: &str, kind: &str) -> &'static str {
        let own = self
            .description(api_version, kind)
            .and_then(|own| own.suspend.as_deref());
        own.unwrap_or(SUSPEND_FIELDS[0])
    }

    /// Whether one of Kueue's names is for a kind that is called this, in lower case.
    pub fn knows_kind(kind: &str) -> bool {
        (KNOWN.iter()).any(|known| known.0.rsplit('/').next() == Some(kind))
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn suspends_jobs(&self) -> bool {
        self.names.contains(JOB) || self.names.contains(ALL)
    }

    /// Whether pods take their labels from an owner of this kind.
    pub fn covers(&self, api_version: &str, kind: &str) -> bool {
        let key = key(api_version, kind);
        key != "/secret" && (self.names.contains(ALL) || self.kinds.contains(&key))
    }

    /// What to add to the flag to cover this kind.
    pub fn name_for(api_version: &str, kind: &str) -> String {
        let key = key(api_version, kind);
        let own = KNOWN.iter().find(|known| known.0 == key);
        match own.or_else(|| KNOWN.iter().find(|known| known.1 == Some(&key))) {
            Some(known) => known.0.into(),
            None => match api_version.split_once('/') {
                Some((group, version)) => format!("{kind}.{version}.{group}"),
                None => ALL.into(),
            },
        }
    }
}

fn key(api_version: &str, kind: &str) -> String {
    let group = api_version.rsplit_once('/').map_or("", |parts| parts.0);
    format!("{group}/{}", kind.to_ascii_lowercase())
}

fn external_kind(name: &str) -> Option<String> {
    let (kind, rest) = name.split_once('.')?;
    let (version, group) = rest.split_once('.')?;
    let is_plain = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    let is_version = version
        .strip_prefix('v')?
        .starts_with(|c: char| c.is_ascii_digit());
    (is_plain && is_version && !kind.is_empty() && !group.is_empty())
        .then(|| key(&format!("{group}/{version}"), kind))
}

impl FromStr for Frameworks {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut frameworks = Self::default();
        let mut names = text
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty());
        names.try_for_each(|name| frameworks.add(name))?;
        Ok(frameworks)
    }
}

impl fmt::Display for Frameworks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.names.iter().cloned()).join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_that_is_advised_covers_the_kind() {
        for (version, kind) in [
            ("batch/v1", "CronJob"),
            ("ray.io/v1", "RayCluster"),
            ("apps/v1", "DaemonSet"),
            ("example.com/v2beta1", "Widget"),
            ("v1", "ConfigMap"),
        ] {
            assert!(!Frameworks::default().covers(version, kind));
            let advised: Frameworks = Frameworks::name_for(version, kind).parse().unwrap();
            assert!(advised.covers(version, kind), "{advised}");
            assert!(!advised.covers("v1", "Secret"), "{advised}");
        }
    }

    #[test]
    fn each_built_in_description_is_sound_and_has_one_of_kueues_names() {
        assert_eq!(
            DESCRIBED.len(),
            include_str!("built-in.yaml").matches("\n- kind:").count()
        );
        for (name, description) in DESCRIBED.iter() {
            assert_eq!(description.check(), Ok(()));
            assert!(
                name.parse::<Frameworks>().unwrap().describes_any(),
                "{name}"
            );
        }
        assert!(!Frameworks::jobs().describes_any());
    }

    #[test]
    fn the_chart_knows_each_kind_that_is_suspended() {
        let chart = include_str!("../../../manifests/chart/templates/_kinds.tpl");
        for description in Frameworks::all().suspended_kinds() {
            let [_, version, group] = description.names();
            let entry = format!("\"{group}/{}\" \"{version}\"", description.resource);
            assert!(chart.contains(&entry), "{entry}");
        }
    }

    #[test]
    fn a_misspelt_name_is_refused() {
        for name in ["batch/jobs", "job", "ray.io/RayJob", "Widget.example.com"] {
            assert!(name.parse::<Frameworks>().unwrap_err().contains(name));
        }
    }
}
