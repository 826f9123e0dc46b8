//! The keys of Kueue's that have no effect, each with the reason or what to use instead.

use super::File;

impl File {
    pub(super) fn without_effect(&self) -> Vec<String> {
        let (integrations, waiting) = (
            self.integrations.as_ref(),
            self.wait_for_pods_ready.as_ref(),
        );
        let mut mappings = self
            .resources
            .iter()
            .flat_map(|own| own.device_class_mappings.iter().flatten());
        let (lacking, opt_in) = (
            "podgate lacks that feature",
            "label namespaces podgate.dev/managed=true",
        );
        let no_workloads = "podgate makes no Workloads";
        let keys = [
            (
                "clientConnection",
                self.client_connection.is_some(),
                "the API server's own limits pace podgate",
            ),
            (
                "controller",
                self.controller.is_some(),
                "podgate has one decision loop",
            ),
            (
                "featureGates",
                self.feature_gates.is_some(),
                "podgate has none",
            ),
            ("health", self.health.is_some(), "see --admin-listen"),
            (
                "integrations.labelKeysToCopy",
                integrations.is_some_and(|own| own.label_keys_to_copy.is_some()),
                no_workloads,
            ),
            (
                "integrations.podOptions",
                integrations.is_some_and(|own| own.pod_options.is_some()),
                opt_in,
            ),
            (
                "internalCertManagement",
                self.internal_cert_management.is_some(),
                "see --tls-cert",
            ),
            (
                "leaderElection",
                self.leader_election.is_some(),
                "see --lease-duration",
            ),
            (
                "managedJobsNamespaceSelector",
                self.managed_jobs_namespace_selector.is_some(),
                opt_in,
            ),
            ("metrics", self.metrics.is_some(), "see --admin-listen"),
            ("multiKueue", self.multi_kueue.is_some(), lacking),
            ("namespace", self.namespace.is_some(), "see --namespace"),
            (
                "objectRetentionPolicies",
                self.object_retention_policies.is_some(),
                no_workloads,
            ),
            (
                "pprofBindAddress",
                self.pprof_bind_address.is_some(),
                lacking,
            ),
            (
                "queueVisibility",
                self.queue_visibility.is_some(),
                "see `podgate why`",
            ),
            (
                "resources.deviceClassMappings[].sources",
                mappings.any(|own| own.sources.as_ref().is_some_and(|all| !all.is_empty())),
                "whole devices are counted, so write the quota as a number of devices",
            ),
            (
                "tls",
                self.tls.is_some(),
                "podgate serves TLS 1.2 and 1.3 with fixed ciphers",
            ),
            (
                "visibilityServer",
                self.visibility_server.is_some(),
                "see `podgate why`",
            ),
            (
                "waitForPodsReady.blockAdmission",
                waiting.is_some_and(|own| own.block_admission == Some(true)),
                "one unready pod never halts other queues",
            ),
            (
                "waitForPodsReady.recoveryTimeout",
                waiting.is_some_and(|own| own.recovery_timeout.is_some()),
                "timeout covers that too",
            ),
            ("webhook", self.webhook.is_some(), "see --listen"),
        ];
        let given = keys.into_iter().filter(|(_, is_given, _)| *is_given);
        given
            .map(|(key, _, why)| format!("{key} has no effect; {why}"))
            .collect()
    }
}
