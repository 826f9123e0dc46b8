//! Shows the engine the owners and pods that manifests would make.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::finding::{Code, Finding};
use super::{ignored, nodes, workloads};
use crate::api::{Name, Problem};
use crate::cli::live::{Config, Snapshot, now};
use crate::cli::manifests::{Content, Defaults, Manifest, Pods};
use crate::cli::shared::ObjectId;
use crate::engine::effects::Concern;
use crate::engine::facts::{Fact, Job, Mark, Owner, OwnerKind, OwnerRef, Pod, Template};
use crate::engine::settings::Settings;
use crate::engine::{MAX_GANG_SIZE, PodView};

/// One more than the largest gang.
const MAX_GANG: u32 = MAX_GANG_SIZE as u32 + 1;
const MAX_PODS: usize = 100_000;

struct Subject<'a> {
    id: &'a ObjectId,
    uid: Name,
    owner: Option<Owner>,
    template: Arc<Template>,
    /// How many pods it has, if it is a set of a job whose kind has a description.
    set_size: Option<u32>,
}

/// How a subject appears in one rehearsal.
enum Role {
    Pods(u32),
    /// A Job with no pods, and this mark.
    Suspended(Option<Mark>),
}

pub fn rehearse(
    manifests: &[&Manifest],
    config: &Config,
    mut facts: Vec<Fact>,
    defaults: &Defaults,
    settings: &Settings,
) -> Vec<Finding> {
    let (mut found, mut subjects, mut ids) = (Vec::new(), Vec::new(), BTreeMap::new());
    for (number, manifest) in manifests.iter().copied().enumerate() {
        let Manifest { id, content, .. } = manifest;
        let described = manifest.described(&settings.frameworks, defaults);
        // Its replicas are all alike, so the first stands for them.
        let shape = described
            .as_ref()
            .and_then(|own| own.reading.found.as_ref().ok()?.shape.as_ref());
        let sets = described
            .iter()
            .flat_map(|own| &own.sets)
            .take(shape.map_or(0, |shape| shape.sets().len()));
        subjects.extend(sets.enumerate().map(|(index, set)| Subject {
            id,
            uid: format!("manifest-{number}-{index}").into(),
            owner: None,
            template: set.template.clone(),
            set_size: Some(set.replicas.min(MAX_GANG)),
        }));
        let (reading, pods) = match content {
            Content::Pods(pods) => (pods.unwatched.as_ref(), Some(pods)),
            Content::Owner(reading) => (
                Some(described.as_ref().map_or(&**reading, |own| &own.reading)),
                None,
            ),
            _ => continue,
        };
        if !config.namespaces.contains_key(&id.namespace) {
            facts.push(Config::assumed_namespace(&id.namespace));
        }
        ids.extend(reading.map(|reading| (reading.owner.uid.clone(), id)));
        facts.extend(reading.map(|reading| Fact::Reading(Box::new(reading.clone()))));
        match pods.map(|pods| Subject::new(id, number, pods, defaults)) {
            Some(Ok(subject)) => subjects.push(subject),
            Some(Err(text)) => found.push(
                Finding::new(Code::DanglingReference, Some(id), &text).at("priorityClassName"),
            ),
            None => {}
        }
    }
    ids.extend(
        subjects
            .iter()
            .map(|subject| (subject.uid.clone(), subject.id)),
    );
    let with = |role: &dyn Fn(&Subject) -> Role| {
        let (mut facts, mut pods) = (facts.clone(), Vec::new());
        for subject in &subjects {
            let role = role(subject);
            facts.extend(subject.owner_as(&role));
            if let Role::Pods(copies) = role {
                pods.extend(
                    (0..copies)
                        .map(|number| subject.pod(number))
                        .take(MAX_PODS - pods.len()),
                );
            }
        }
        facts.push(Fact::PodList { version: 0, pods });
        Snapshot::take(facts, settings, now())
    };

    let as_written = with(&|subject| match subject.job() {
        Some(job) if job.suspended => Role::Suspended(None),
        _ => Role::Pods(0),
    });
    let warnings = as_written.survey.warnings.iter();
    found.extend(warnings.filter_map(|one| Some(ignored::warning(ids.get(&one.object.uid)?, one))));

    let mut samples = with(&|subject| match (&subject.owner, subject.job()) {
        (_, Some(job))
            if settings.frameworks.suspends_jobs() && job.left_to.is_none() && !job.pod_by_pod =>
        {
            Role::Suspended(Some(Mark::Queued))
        }
        (Some(owner), Some(job)) if owner.gang => Role::Pods(job.wanted.min(MAX_GANG)),
        _ => Role::Pods(subject.set_size.unwrap_or(1)),
    });
    let blame = |view: &PodView| match ids.get(&view.seat.owner) {
        Some(&id) => id.clone(),
        None => ObjectId::from(&view.workload),
    };
    found.extend(workloads::stuck(&mut samples, blame));
    found.extend(nodes::oversized(&samples, blame));
    for warning in
        (samples.survey.warnings.iter()).filter(|one| one.concern == Concern::DevicesNotCharged)
    {
        let uid = warning.object.uid.split('#').next().unwrap_or_default();
        found.extend(
            ids.get(uid)
                .or(ids.get(&warning.object.uid))
                .map(|id| ignored::warning(id, warning)),
        );
    }

    let mut services = with(&|subject| match &subject.owner {
        _ if subject.template.finite || subject.set_size.is_some() => Role::Pods(0),
        owner => Role::Pods(
            owner
                .as_ref()
                .map_or(1, |owner| owner.replicas.min(MAX_PODS as u32 / 10)),
        ),
    });
    found.extend(workloads::rollouts(&mut services));
    found
}

impl<'a> Subject<'a> {
    /// The error says why the API server would refuse its pods.
    fn new(
        id: &'a ObjectId,
        number: usize,
        pods: &Pods,
        defaults: &Defaults,
    ) -> Result<Self, Problem> {
        let (uid, mut owner) = (Name::from(format!("manifest-{number}")), pods.owner.clone());
        let mut template = defaults.admit(id, pods)?;
        let above = pods.unwatched.as_ref().map(|reading| reading.owner.clone());
        template.controller = match &mut owner {
            Some(owner) => {
                owner.controller = above;
                Some(OwnerRef::new(owner.kind, id.name.clone(), uid.clone()))
            }
            None => above,
        };
        // Another gate only puts the verdict off.
        template.other_gates.clear();
        let job = owner.as_ref().and_then(|owner| owner.job.as_ref());
        template.fault = template.fault.or_else(|| job?.template.fault.clone());
        Ok(Self {
            id,
            uid,
            owner,
            template: Arc::new(template),
            set_size: None,
        })
    }

    fn job(&self) -> Option<&Job> {
        self.owner.as_ref()?.job.as_deref()
    }

    fn owner_as(&self, role: &Role) -> Option<Fact> {
        let mut owner = self.owner.clone()?;
        if let Some(job) = owner.job.as_mut().map(Arc::make_mut) {
            (job.template, job.priority_class) = (self.template.clone(), None);
            (job.generation, job.held, job.reservation) = (1, false, None);
            (job.suspended, job.mark) = match role {
                Role::Pods(_) => (false, None),
                Role::Suspended(mark) => (true, *mark),
            };
        }
        Some(Fact::Owner(self.uid.clone(), Some(Box::new(owner))))
    }

    fn pod(&self, number: u32) -> Pod {
        let is_ordered =
            (self.owner.as_ref()).is_some_and(|owner| owner.kind == OwnerKind::StatefulSet);
        Pod {
            uid: format!("{}#{number}", self.uid).into(),
            name: self.id.name.clone(),
            version: 1,
            index: is_ordered.then_some(number),
            template: self.template.clone(),
            gated: true,
            ..Pod::default()
        }
    }
}
