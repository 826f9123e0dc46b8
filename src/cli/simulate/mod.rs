//! `podgate simulate`

mod convert;
mod import;
mod outcome;
mod prospects;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};

use outcome::{Outcome, Step};
pub use prospects::Prospects;

use super::check::{Finding, aftermath};
use super::live::{Config, Snapshot, now};
use super::manifests::{Content, Defaults, Described, Inputs, Manifest, Source, Suppositions};
use super::shared::{Cluster, Format, ObjectId, SettingsFlags};
use crate::api::{Name, Time};
use crate::engine::facts::{Fact, Milestone};
use crate::engine::settings::Settings;
use crate::sim::{Simulation, Workload};

/// How many pods the files may ask for.
const MAX_PODS: u64 = 20_000;
const STEPS_PER_POD: usize = 200;
const SPARE_STEPS: usize = 20_000;

#[derive(clap::Args)]
pub struct Command {
    #[command(flatten)]
    inputs: Inputs,
    /// Start from the cluster's present state, which is only read
    #[arg(long)]
    from_cluster: bool,
    #[command(flatten)]
    suppositions: Suppositions,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    settings: SettingsFlags,
    /// For the benchmark: print the engine's own seconds on standard error
    #[arg(long, hide = true)]
    engine_time: bool,
}

/// The model cluster, and what it does not keep itself.
struct World {
    model: Simulation,
    settings: Settings,
    /// Longer than any wait that ends by itself.
    quiet: Duration,
    config: Config,
    defaults: Defaults,
    /// What a real cluster has, as it was read and as it was put into the model.
    imported: BTreeMap<ObjectId, (Manifest, Workload)>,
    replicas: BTreeMap<ObjectId, u32>,
    /// The sum of `replicas`.
    wanted_pods: u64,
    notes: BTreeSet<String>,
}

impl Command {
    pub async fn run(self, cluster: &Cluster) -> anyhow::Result<()> {
        ensure!(
            !self.inputs.is_empty() || !self.suppositions.is_empty(),
            "name the files or folders to apply, or - for standard input"
        );
        let live = match self.from_cluster {
            true => Some(self.suppositions.connect(cluster, &self.settings).await?),
            false => None,
        };
        let namespace = live.as_ref().map(|live| live.namespace());
        let namespace = namespace.or(cluster.named_namespace()).unwrap_or("default");
        let sources = read_whole(&self.inputs, namespace)?;

        let mut steps = Vec::new();
        let mut world = match &live {
            Some(live) => {
                let mut world = World::new(live.settings.clone(), now());
                world
                    .import(live, &self.suppositions.relabelled(&sources))
                    .await?;
                steps.push(world.settle(None, 0));
                world
            }
            None => {
                let mut world = World::new(self.settings.load()?, Time::default());
                (Source::unknown_classes(&sources).into_iter())
                    .for_each(|fact| world.configure(fact));
                world
            }
        };
        let before = world.aftermath();
        if let Some(live) = &live {
            steps.extend(world.suppose("--delete", self.suppositions.deletions(live).await?));
        }
        for source in &sources {
            steps.push(world.apply(source)?);
        }
        if let Some(live) = &live {
            steps.extend(world.suppose("--opt-in", self.suppositions.opt_ins(live).await?));
        }
        let findings = aftermath::new_in(world.aftermath(), &before);
        if self.engine_time {
            eprintln!("{}", world.model.engine_time().as_secs_f64());
        }
        self.format.print(&Outcome::new(world, steps, findings))
    }
}

fn read_whole(inputs: &Inputs, namespace: &str) -> anyhow::Result<Vec<Source>> {
    let sources = inputs.read(namespace)?;
    let errors = sources.iter().flat_map(|source| &source.errors);
    let errors: Vec<_> = errors.map(ToString::to_string).collect();
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    Ok(sources)
}

impl World {
    fn new(settings: Settings, start: Time) -> Self {
        Self {
            quiet: settings.max_grace.max(settings.budget_patience) + Duration::from_secs(1),
            model: Simulation::new(settings.clone(), start),
            settings,
            config: Config::default(),
            defaults: Defaults::default(),
            imported: BTreeMap::new(),
            replicas: BTreeMap::new(),
            wanted_pods: 0,
            notes: BTreeSet::new(),
        }
    }

    fn configure(&mut self, fact: Fact) {
        self.config.learn(&fact);
        self.model.configure(fact);
    }

    /// `None` if the flag was not given.
    fn suppose(&mut self, flag: &str, facts: Vec<Fact>) -> Option<Step> {
        let (seen, is_given) = (self.model.timeline().len(), !facts.is_empty());
        facts.into_iter().for_each(|fact| self.configure(fact));
        is_given.then(|| self.settle(Some(flag.into()), seen))
    }

    /// Owners retry until their namespace and class exist, so the order within a file is free.
    fn apply(&mut self, source: &Source) -> anyhow::Result<Step> {
        let seen = self.model.timeline().len();
        let manifests = source.manifests.iter();
        let (pods, others): (Vec<_>, Vec<_>) = manifests
            .partition(|manifest| matches!(manifest.content, Content::Pods(_) | Content::Owner(_)));
        for manifest in others.into_iter().chain(pods) {
            self.take_in(manifest).map_err(|error| {
                let (file, line, id) = (&manifest.file, manifest.node.line, &manifest.id);
                anyhow!("{file}:{line}: {id}: {error}")
            })?;
        }
        Ok(self.settle(Some(source.name.clone()), seen))
    }

    fn take_in(&mut self, manifest: &Manifest) -> anyhow::Result<()> {
        let id = &manifest.id;
        self.notes.extend(convert::left_out(manifest));
        self.defaults.learn(manifest);
        let described = manifest.described(&self.settings.frameworks, &self.defaults);
        let remarks = described
            .as_ref()
            .map_or(&manifest.remarks, |own| &own.remarks);
        (self.notes).extend(
            remarks
                .iter()
                .map(|remark| format!("{id}: {}", remark.problem)),
        );
        if let Some(described) = described {
            return self.operate(id, described);
        }
        match &manifest.content {
            Content::Fact(Fact::Budget { .. }) => {
                self.model.apply_budget(convert::budget(manifest)?)
            }
            Content::Fact(fact) => self.configure(fact.clone()),
            Content::Default => {}
            Content::CountsGatedPods(_) | Content::Owner(_) => {
                _ = self.notes.insert(format!("{id} is not simulated"))
            }
            Content::Pods(_) => match convert::workload(manifest, &self.defaults)? {
                Some(workload) => self.start(manifest, workload)?,
                None => _ = self.notes.insert(format!("{id} is not simulated")),
            },
        }
        Ok(())
    }

    fn start(&mut self, manifest: &Manifest, mut workload: Workload) -> anyhow::Result<()> {
        if let Some((stored, running)) = self.imported.get(&manifest.id) {
            convert::carry_over(stored, running, manifest, &mut workload);
        }
        self.expect(&manifest.id, workload.replicas)?;
        self.model.apply(workload);
        Ok(())
    }

    fn operate(
        &mut self,
        id: &ObjectId,
        Described { reading, sets, .. }: Described,
    ) -> anyhow::Result<()> {
        if sets.is_empty() {
            let shape = reading
                .found
                .as_ref()
                .ok()
                .and_then(|owner| owner.shape.as_ref());
            let cause = shape
                .and_then(|shape| shape.fault())
                .map(|fault| format!(", since {fault}"));
            self.notes.insert(format!(
                "{id} is not simulated{}",
                cause.unwrap_or_default()
            ));
            return Ok(());
        }
        self.expect(
            id,
            (sets.iter()).fold(0, |sum, set| set.replicas.saturating_add(sum)),
        )?;
        let mut awaited = sets
            .iter()
            .flat_map(|set| set.behaviour.operated_after.iter().flatten());
        if awaited.any(|(_, milestone)| *milestone == Milestone::Complete) {
            self.notes.insert(format!(
                "{id}: no pod ends, so those that wait for others to complete do not appear"
            ));
        }
        self.model.configure(Fact::Reading(Box::new(reading)));
        sets.into_iter().for_each(|set| self.model.apply(set));
        Ok(())
    }

    /// Makes ready for that many pods of this object.
    fn expect(&mut self, id: &ObjectId, pods: u32) -> anyhow::Result<()> {
        let namespace = &id.namespace;
        if !self.config.namespaces.contains_key(namespace) {
            self.configure(Config::assumed_namespace(namespace));
            let note =
                format!("Namespace {namespace} is not defined, and is taken to have opted in");
            self.notes.insert(note);
        }
        let before = self.replicas.insert(id.clone(), pods).unwrap_or_default();
        self.wanted_pods = self.wanted_pods + u64::from(pods) - u64::from(before);
        if self.wanted_pods > MAX_PODS {
            bail!("the files ask for more than {MAX_PODS} pods; simulate fewer replicas");
        }
        Ok(())
    }

    fn aftermath(&self) -> Vec<Finding> {
        aftermath::check(&Snapshot::take(
            self.model.facts(),
            &self.settings,
            self.model.now(),
        ))
    }

    fn settle(&mut self, file: Option<Name>, seen: usize) -> Step {
        let began = self.model.now();
        let pods = self.model.pods().count() + self.wanted_pods as usize;
        let settled = (self.model).settle(self.quiet, SPARE_STEPS + STEPS_PER_POD * pods);
        Step::new(file, settled, began, &self.model.timeline()[seen..])
    }
}
