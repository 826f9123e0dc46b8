//! The `--config` file. Its keys are those of Kueue's `Configuration`.

mod past_usage;
mod unused;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use self::past_usage::AdmissionFairSharing;
use super::read_text;
use crate::api::{Description, Name, Quantity, Table, duration};
use crate::engine::settings::{self, FairStrategy, ReadyTimeout, Settings};

const MAX_MIB: u64 = 1;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct File {
    api_version: Option<String>,
    kind: Option<String>,
    manage_jobs_without_queue_name: Option<bool>,
    admission_fair_sharing: Option<AdmissionFairSharing>,
    fair_sharing: Option<FairSharing>,
    integrations: Option<Integrations>,
    resources: Option<ResourceRules>,
    wait_for_pods_ready: Option<WaitForPodsReady>,

    // These have no effect.
    client_connection: Unused,
    controller: Unused,
    feature_gates: Unused,
    health: Unused,
    internal_cert_management: Unused,
    leader_election: Unused,
    managed_jobs_namespace_selector: Unused,
    metrics: Unused,
    multi_kueue: Unused,
    namespace: Unused,
    object_retention_policies: Unused,
    pprof_bind_address: Unused,
    queue_visibility: Unused,
    tls: Unused,
    visibility_server: Unused,
    webhook: Unused,
}

type Unused = Option<IgnoredAny>;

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
    /// podgate's own.
    kinds: Option<Vec<Description>>,
    label_keys_to_copy: Unused,
    pod_options: Unused,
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
    outputs: Option<Table<Factor>>,
}

/// A quantity that may be negative.
#[derive(Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Factor {
    amount: Quantity,
    is_negative: bool,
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
    recovery_timeout: Unused,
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

/// Returns a sentence for each key that has no effect.
pub fn apply(text: &str, settings: &mut Settings) -> anyhow::Result<Vec<String>> {
    let options = serde_saphyr::options! { with_snippet: false };
    let documents: Vec<Option<File>> = serde_saphyr::from_multiple_with_options(text, options)?;
    let mut documents = documents.into_iter().flatten();
    let file = documents.next().unwrap_or_default();
    ensure!(
        documents.next().is_none(),
        "the file holds more than one YAML document; merge them"
    );

    ensure!(
        file.kind
            .as_deref()
            .is_none_or(|kind| kind == "Configuration"),
        "kind must be Configuration; of a ConfigMap, pass what its data holds"
    );
    let notes = file.without_effect();
    // Only there is a section off unless it says otherwise.
    let needs_enable = file.api_version.as_deref() == Some("config.kueue.x-k8s.io/v1beta1");

    settings.require_queue |= file.manage_jobs_without_queue_name == Some(true);
    if let Some(fair_sharing) = file
        .fair_sharing
        .filter(|own| own.enable.is_some() || !needs_enable)
    {
        fair_sharing.apply(settings)?;
    }
    if let Some(sharing) = file.admission_fair_sharing {
        settings.admission_sharing = sharing.resolve()?;
    }
    let Integrations {
        frameworks,
        external_frameworks,
        kinds,
        ..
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
    for (index, description) in kinds.into_iter().flatten().enumerate() {
        (settings.frameworks.describe(description))
            .map_err(|error| anyhow!("integrations.kinds[{index}].{error}"))?;
    }
    file.resources.unwrap_or_default().apply(settings)?;
    let waiting = file
        .wait_for_pods_ready
        .filter(|own| own.enable.unwrap_or(!needs_enable));
    settings.ready_timeout = waiting.map(WaitForPodsReady::resolve).transpose()?;
    Ok(notes)
}

impl TryFrom<serde_json::Value> for Factor {
    type Error = <Quantity as std::str::FromStr>::Err;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), String::from);
        let size = text.strip_prefix('-');
        Ok(Self {
            amount: size.unwrap_or(&text).parse()?,
            is_negative: size.is_some(),
        })
    }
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
            let outputs = rule.outputs.unwrap_or_default();
            let with_sign = |is_negative: bool| {
                let own = outputs
                    .iter()
                    .filter(|(_, factor)| factor.is_negative == is_negative);
                own.map(|(name, factor)| (name.clone(), factor.amount))
                    .collect()
            };
            settings.transformations.push(settings::Transformation {
                input,
                replace: rule.strategy == Some(InputStrategy::Replace),
                multiply_by: rule.multiply_by.filter(|name| !name.is_empty()),
                outputs: with_sign(false),
                allowances: with_sign(true),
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
        let text = self
            .timeout
            .as_deref()
            .filter(|text| *text != "0s")
            .unwrap_or("30m");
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
        let page = include_str!("../../../../docs/configuration.md");
        page.split("```").nth(1).unwrap().trim_start_matches("yaml")
    }

    fn load(bytes: impl AsRef<[u8]>) -> Result<Settings, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let mut settings = Settings::default();
        let applied = read(file.path()).and_then(|text| apply(&text, &mut settings));
        applied.map(|_| settings).map_err(|e| format!("{e:#}"))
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
    fn each_key_of_kueues_is_honoured_or_named_once() {
        let text = "
            apiVersion: config.kueue.x-k8s.io/v1beta2
            kind: Configuration
            manageJobsWithoutQueueName: true
            webhook: {port: 1, host: a}
            waitForPodsReady: {timeout: 5m0s, blockAdmission: true}
            resources:
              transformations: [{input: a, outputs: {b: -2, c: '1'}}]
              deviceClassMappings:
                - {name: a, deviceClassNames: [x], sources: [{counter: {name: m}}]}
                - {name: b, deviceClassNames: [y], sources: [{counter: {name: m}}]}";
        let mut settings = Settings::default();
        let notes = apply(text, &mut settings).unwrap();
        assert_eq!(
            Vec::from_iter(notes.iter().filter_map(|note| note.split(' ').next())),
            [
                "resources.deviceClassMappings[].sources",
                "waitForPodsReady.blockAdmission",
                "webhook"
            ]
        );
        assert!(settings.require_queue && settings.ready_timeout.is_some());
        assert_eq!(
            settings.transformations[0]
                .allowances
                .get("b")
                .unwrap()
                .millis(),
            2000
        );

        let older = "{apiVersion: config.kueue.x-k8s.io/v1beta1, fairSharing: {}, waitForPodsReady: {timeout: 1m}}";
        assert_eq!(load(older), Ok(Settings::default()));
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
                "resources: {transformations: [{input: a, outputs: {b: --1}}]}",
                "negative",
            ),
            (
                "fairSharing: {preemptionStrategies: [LessThanInitialShare, LessThanInitialShare]}",
                "fairSharing.preemptionStrategies",
            ),
            ("kind: ConfigMap", "pass what its data holds"),
            (
                "resources: {deviceClassMappings: [{name: a, deviceClassNames: [x]}, {name: b, deviceClassNames: [x]}]}",
                "[1].deviceClassNames: x is already mapped to a",
            ),
            (&"#".repeat(2 << 20), "over 1 MiB"),
        ] {
            let error = load(text).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
