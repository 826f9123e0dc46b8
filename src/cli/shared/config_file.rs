//! The `--config` file. Its keys are those of Kueue's `Configuration`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::read_text;
use crate::api::{Name, Resources, Table, duration};
use crate::engine::settings::{self, FairStrategy, ReadyTimeout, Settings};

const MAX_MIB: u64 = 1;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct File {
    fair_sharing: Option<FairSharing>,
    integrations: Option<Integrations>,
    resources: Option<ResourceRules>,
    wait_for_pods_ready: Option<WaitForPodsReady>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct FairSharing {
    enable: Option<bool>,
    preemption_strategies: Option<Vec<Strategy>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Integrations {
    frameworks: Option<Vec<String>>,
    external_frameworks: Option<Vec<String>>,
}

#[derive(Clone, Copy, Deserialize)]
enum Strategy {
    LessThanOrEqualToFinalShare,
    LessThanInitialShare,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ResourceRules {
    device_class_mappings: Option<Vec<DeviceClassMapping>>,
    exclude_resource_prefixes: Option<Vec<Name>>,
    quota_check_strategy: Option<QuotaCheck>,
    transformations: Option<Vec<Transformation>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct DeviceClassMapping {
    name: Name,
    device_class_names: Vec<Name>,
    sources: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize, PartialEq)]
enum QuotaCheck {
    BlockUndeclared,
    IgnoreUndeclared,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Transformation {
    input: Name,
    strategy: Option<InputStrategy>,
    multiply_by: Option<Name>,
    outputs: Option<Resources>,
}

#[derive(Deserialize, PartialEq)]
enum InputStrategy {
    Retain,
    Replace,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct WaitForPodsReady {
    enable: Option<bool>,
    timeout: Option<String>,
    block_admission: Option<bool>,
    requeuing_strategy: Option<Requeuing>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Requeuing {
    timestamp: Option<Timestamp>,
    backoff_base_seconds: Option<u32>,
    backoff_max_seconds: Option<u32>,
    backoff_limit_count: Option<u32>,
}

#[derive(Deserialize, PartialEq)]
enum Timestamp {
    Eviction,
    Creation,
}

pub fn read(path: &Path) -> anyhow::Result<String> {
    read_text(std::fs::File::open(path)?, MAX_MIB)
}

pub fn apply(text: &str, settings: &mut Settings) -> anyhow::Result<()> {
    let options = serde_saphyr::options! { with_snippet: false };
    let documents: Vec<Option<File>> = serde_saphyr::from_multiple_with_options(text, options)?;
    let mut documents = documents.into_iter().flatten();
    let file = documents.next().unwrap_or_default();
    ensure!(
        documents.next().is_none(),
        "the file holds more than one YAML document; merge them"
    );

    if let Some(fair_sharing) = file.fair_sharing {
        fair_sharing.apply(settings)?;
    }
    let Integrations {
        frameworks,
        external_frameworks,
    } = file.integrations.unwrap_or_default();
    for (key, names) in [
        ("frameworks", frameworks),
        ("externalFrameworks", external_frameworks),
    ] {
        for name in names.into_iter().flatten() {
            (settings.frameworks.add(&name))
                .map_err(|error| anyhow!("integrations.{key}: {error}"))?;
        }
    }
    file.resources.unwrap_or_default().apply(settings)?;
    let waiting = file.wait_for_pods_ready.filter(|w| w.enable != Some(false));
    settings.ready_timeout = waiting.map(WaitForPodsReady::resolve).transpose()?;
    Ok(())
}

impl FairSharing {
    fn apply(self, settings: &mut Settings) -> anyhow::Result<()> {
        use Strategy::{LessThanInitialShare as Initial, LessThanOrEqualToFinalShare as Final};

        if self.enable == Some(false) {
            ensure!(
                settings.fair_sharing.is_none(),
                "fairSharing.enable is false, but --fair-sharing is given; drop one"
            );
            return Ok(());
        }
        settings.fair_sharing = Some(match self.preemption_strategies.as_deref() {
            None | Some([] | [Final, Initial]) => FairStrategy::DEFAULT.into(),
            Some([Final]) => vec![FairStrategy::LessThanOrEqualToFinalShare],
            Some([Initial]) => vec![FairStrategy::LessThanInitialShare],
            Some(_) => bail!(
                "fairSharing.preemptionStrategies: name one strategy, or \
                 LessThanOrEqualToFinalShare and then LessThanInitialShare"
            ),
        });
        Ok(())
    }
}

impl ResourceRules {
    fn apply(self, settings: &mut Settings) -> anyhow::Result<()> {
        let prefixes = self.exclude_resource_prefixes.unwrap_or_default();
        ensure!(
            prefixes.iter().all(|prefix| !prefix.is_empty()),
            "resources.excludeResourcePrefixes: an empty prefix excludes everything; remove it"
        );
        settings.excluded_resource_prefixes = prefixes;
        settings.device_classes =
            resources_by_class(self.device_class_mappings.unwrap_or_default())?;
        settings.ignore_undeclared =
            self.quota_check_strategy == Some(QuotaCheck::IgnoreUndeclared);
        for (index, rule) in self.transformations.into_iter().flatten().enumerate() {
            let (field, input) = (
                format!("resources.transformations[{index}].input"),
                rule.input,
            );
            ensure!(!input.is_empty(), "{field} is empty; name a resource");
            ensure!(
                settings.transformations.iter().all(|t| t.input != input),
                "{field}: {input} is already transformed; merge the outputs"
            );
            settings.transformations.push(settings::Transformation {
                input,
                replace: rule.strategy == Some(InputStrategy::Replace),
                multiply_by: rule.multiply_by.filter(|name| !name.is_empty()),
                outputs: rule.outputs.unwrap_or_default(),
            });
        }
        Ok(())
    }
}

fn resources_by_class(mappings: Vec<DeviceClassMapping>) -> anyhow::Result<Table<Name>> {
    let mut resources = BTreeMap::new();
    for (index, mapping) in mappings.into_iter().enumerate() {
        let field = format!("resources.deviceClassMappings[{index}]");
        ensure!(
            !mapping.name.is_empty(),
            "{field}.name is empty; name a resource"
        );
        ensure!(
            !mapping.device_class_names.is_empty(),
            "{field}.deviceClassNames is empty; name a DeviceClass"
        );
        ensure!(
            mapping.sources.is_none_or(|sources| sources.is_empty()),
            "{field}.sources: podgate counts whole devices, and not their counters or capacity; \
             remove the key, and write the quota as a number of devices"
        );
        for class in mapping.device_class_names {
            if let Some(earlier) = resources.insert(class.clone(), mapping.name.clone()) {
                bail!("{field}.deviceClassNames: {class} is already mapped to {earlier}; keep one");
            }
        }
    }
    Ok(resources.into_iter().collect())
}

impl WaitForPodsReady {
    fn resolve(self) -> anyhow::Result<ReadyTimeout> {
        ensure!(
            self.block_admission != Some(true),
            "waitForPodsReady.blockAdmission: one unready pod never halts other queues; remove the key or set it to false"
        );
        let text = self.timeout.as_deref().unwrap_or("30m");
        let timeout = duration::at_least(1)(text)
            .map_err(|advice| anyhow!("waitForPodsReady.timeout is {text:?}; {advice}"))?;
        let requeuing = self.requeuing_strategy.unwrap_or_default();
        let seconds =
            |given: Option<u32>, default| Duration::from_secs(given.unwrap_or(default).into());
        Ok(ReadyTimeout {
            timeout,
            backoff_base: seconds(requeuing.backoff_base_seconds, 60),
            backoff_max: seconds(requeuing.backoff_max_seconds, 3600),
            backoff_limit: requeuing.backoff_limit_count,
            keep_place: requeuing.timestamp == Some(Timestamp::Creation),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn documented() -> &'static str {
        let page = include_str!("../../../docs/configuration.md");
        page.split("```").nth(1).unwrap().trim_start_matches("yaml")
    }

    fn load(bytes: impl AsRef<[u8]>) -> Result<Settings, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let mut settings = Settings::default();
        let applied = read(file.path()).and_then(|text| apply(&text, &mut settings));
        applied.map(|()| settings).map_err(|e| format!("{e:#}"))
    }

    #[test]
    fn the_documented_example_is_read_whole() {
        let settings = load(documented()).unwrap();
        assert_eq!(settings.fair_sharing.unwrap(), FairStrategy::DEFAULT);
        assert!(settings.frameworks.suspends_jobs());
        assert!(settings.frameworks.covers("example.com/v1", "Experiment"));
        assert_eq!(settings.excluded_resource_prefixes.len(), 2);
        assert_eq!(
            &**settings.device_classes.get("gpu.nvidia.com").unwrap(),
            "nvidia.com/gpu"
        );
        let rule = &settings.transformations[0];
        assert!(rule.replace);
        let output = rule.outputs.get("example.com/gpu-memory").unwrap();
        assert_eq!(output.to_string(), "5Gi");
        let ready = settings.ready_timeout.unwrap();
        assert_eq!(
            (ready.timeout.as_secs(), ready.backoff_limit),
            (600, Some(5))
        );
    }

    #[test]
    fn how_the_file_was_saved_does_not_matter() {
        let clean = documented();
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let padded = format!("---\n# only a comment\n---{clean}---\n");
        for variant in [windows.into_bytes(), utf16, padded.into_bytes()] {
            assert_eq!(load(variant), load(clean));
        }
        assert_eq!(load("# nothing yet\n"), Ok(Settings::default()));
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, expected) in [
            ("resources:\n  exclude: []", "`exclude`"),
            ("resources:\n  exclude: []", "line 2"),
            (
                "integrations: {frameworks: [batch/jobs]}",
                "integrations.frameworks: \"batch/jobs\"",
            ),
            ("resources: {}\n---\nfairSharing: {}", "more than one"),
            (
                "waitForPodsReady: {timeout: 30}",
                "waitForPodsReady.timeout",
            ),
            (
                "resources: {transformations: [{input: a}, {input: a}]}",
                "[1].input",
            ),
            (
                "resources: {transformations: [{input: a, outputs: {b: -1}}]}",
                "negative",
            ),
            (
                "fairSharing: {preemptionStrategies: [LessThanInitialShare, LessThanInitialShare]}",
                "fairSharing.preemptionStrategies",
            ),
            (
                "waitForPodsReady: {blockAdmission: true}",
                "set it to false",
            ),
            (
                "resources: {deviceClassMappings: [{name: a, deviceClassNames: [x]}, {name: b, deviceClassNames: [x]}]}",
                "[1].deviceClassNames: x is already mapped to a",
            ),
            (
                "resources: {deviceClassMappings: [{name: a, deviceClassNames: [x], sources: [{counter: {name: m}}]}]}",
                "[0].sources: podgate counts whole devices",
            ),
            (&"#".repeat(2 << 20), "over 1 MiB"),
        ] {
            let error = load(text).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
