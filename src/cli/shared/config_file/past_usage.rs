//! The key `admissionFairSharing`.

use std::collections::BTreeMap;

use anyhow::{anyhow, ensure};
use serde::Deserialize;

use crate::api::{Name, duration};
use crate::engine::settings::AdmissionSharing;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct AdmissionFairSharing {
    usage_half_life_time: Option<String>,
    usage_sampling_interval: Option<String>,
    resource_weights: Option<BTreeMap<Name, f64>>,
}

impl AdmissionFairSharing {
    pub(super) fn resolve(self) -> anyhow::Result<AdmissionSharing> {
        let default = AdmissionSharing::default();
        let read = |key: &str, text: Option<String>, least| {
            let parsed = text
                .map(|text| duration::at_least(least)(&text))
                .transpose();
            parsed.map_err(|error| anyhow!("admissionFairSharing.{key}: {error}"))
        };
        let weights = self.resource_weights.unwrap_or_default().into_iter().map(|(resource, weight)| {
            ensure!(
                weight.is_finite() && weight >= 0.0,
                "admissionFairSharing.resourceWeights.{resource:.64}: write a number that is not negative"
            );
            Ok((resource, weight))
        });
        Ok(AdmissionSharing {
            half_life: read("usageHalfLifeTime", self.usage_half_life_time, 0)?
                .unwrap_or(default.half_life),
            horizon: read("usageSamplingInterval", self.usage_sampling_interval, 1)?
                .unwrap_or(default.horizon),
            weights: weights.collect::<Result<_, _>>()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::cli::shared::config_file::apply;
    use crate::engine::settings::Settings;

    #[test]
    fn kueues_keys_are_read_and_a_wrong_one_is_named() {
        let mut settings = Settings::default();
        let text = "admissionFairSharing: {usageHalfLifeTime: 10m, resourceWeights: {cpu: 2, memory: 1e-12}}";
        assert_eq!(apply(text, &mut settings).unwrap(), Vec::<String>::new());
        let sharing = settings.admission_sharing.clone();
        assert_eq!(
            (sharing.half_life, sharing.horizon),
            (Duration::from_secs(600), Duration::from_secs(300))
        );
        assert_eq!(sharing.weights.get("memory"), Some(&1e-12));
        for (keys, named) in [
            ("usageHalfLifeTime: week", "usageHalfLifeTime"),
            ("usageSamplingInterval: 0s", "usageSamplingInterval"),
            ("resourceWeights: {cpu: -1}", "resourceWeights.cpu"),
        ] {
            let error =
                apply(&format!("admissionFairSharing: {{{keys}}}"), &mut settings).unwrap_err();
            assert!(error.to_string().contains(named), "{error}");
        }
    }
}
