//! Works out an owner's pod sets from the description of its kind.

mod fields;
pub mod group;
mod spark;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde_json::{Value, json};

use self::fields::Cursor;
use super::keys::Remark;
use super::pod;
use crate::api::{Description, Name, Problem, SetDescription, names};
use crate::engine::facts::{Milestone, Owner, PodSet, Shape, Template};

/// Each pod's record lists them.
const MAX_SETS: usize = 64;
/// A pod names its set in a label.
const MAX_NAME_LEN: usize = 63;

/// Turns a pod template into the pod that the API server would store. An error says why it cannot.
pub type Estimate<'a> = &'a dyn Fn(&Value) -> Result<Template, Problem>;

/// Takes a template as it is written.
pub fn as_written(template: &Value) -> Result<Template, Problem> {
    Ok(pod::estimate(&template.to_string()).0)
}

/// Gives `owner`, which was read from `object`, its shape.
pub fn attach(
    description: &Description,
    object: &Value,
    estimate: Estimate,
    owner: &mut Owner,
    remarks: &mut Vec<Remark>,
) {
    let top = Cursor::new(object);
    let switch = gang_switch(&top);
    // On any other kind of owner it has no effect.
    remarks.retain(|remark| switch.is_none() || &*remark.key != names::GANG_ANNOTATION);
    if description.switch(object).is_some() {
        remarks.retain(|remark| ![names::HOLD_ANNOTATION, "suspend"].contains(&&*remark.key));
    }
    if description.pod_sets.is_empty() {
        return;
    }
    let mut reader = Reader {
        estimate,
        sets: Vec::new(),
        is_split: switch == Some(false),
        obstacle: None,
    };
    let replicas = top
        .number(description.replicas.as_deref())
        .and_then(|replicas| {
            reader.read(description, &top)?;
            Ok(replicas.unwrap_or(1))
        });
    let Reader {
        sets,
        is_split,
        obstacle,
        ..
    } = reader;
    let obstacle = obstacle.or_else(|| disagreement(&sets, owner));
    owner.shape = Some(Arc::new(match replicas {
        Err(fault) => Shape::one_by_one(Vec::new(), 0, Some(fault)),
        Ok(replicas) if is_split => Shape::one_by_one(sets, replicas, None),
        Ok(replicas) if obstacle.is_some() => Shape::one_by_one(sets, replicas, obstacle),
        Ok(replicas) => Shape::whole(sets, replicas),
    }));
}

fn gang_switch(object: &Cursor) -> Option<bool> {
    let key = names::GANG_ANNOTATION.replace('/', "~1");
    let field = format!("metadata/labels/{key}|metadata/annotations/{key}");
    object.text(&field).ok()?.parse().ok()
}

struct Reader<'a> {
    estimate: Estimate<'a>,
    sets: Vec<PodSet>,
    /// Its author has asked for the pods to go one by one, or in groups of their own.
    is_split: bool,
    obstacle: Option<Problem>,
}

impl Reader<'_> {
    fn read(&mut self, description: &Description, top: &Cursor) -> Result<(), Problem> {
        let fields = description
            .pod_sets
            .iter()
            .filter_map(|rule| Some((rule, rule.at.as_ref().or(rule.each.as_ref())?)));
        for (rule, field) in fields.clone() {
            match top.find(field) {
                Some(all) if rule.each.is_some() => all
                    .entries()?
                    .into_iter()
                    .try_for_each(|(key, place)| self.read_set(rule, key, &place))?,
                Some(place) => self.read_set(rule, None, &place)?,
                None => {}
            }
        }
        // A RayJob may send its work to a cluster that exists, and make no pod at all.
        match fields
            .clone()
            .find(|_| fields.clone().all(|(_, field)| top.find(field).is_none()))
        {
            Some((_, field)) => Err(top.missing(field)),
            None => Ok(()),
        }
    }

    fn read_set(
        &mut self,
        rule: &SetDescription,
        key: Option<&str>,
        place: &Cursor,
    ) -> Result<(), Problem> {
        if !place.value().is_object() {
            return Err(place.wrong("a mapping"));
        }
        if place.holding(&rule.skip_if).is_some() {
            return Ok(());
        }
        if self.sets.len() == MAX_SETS {
            return Err(Problem::new(
                format!("with {} it has more than {MAX_SETS} pod sets", place.name()),
                "merge some",
            ));
        }
        let named = rule
            .name_from
            .as_deref()
            .map(|field| place.text(field))
            .transpose()?;
        let name = named.or(rule.name.as_deref()).or(key).unwrap_or_default();
        if name.len() > MAX_NAME_LEN || self.position(name).is_some() {
            return Err(Problem::new(
                format!("{} is named {:?}", place.name(), format!("{name:.64}")),
                format!("give it a name of its own, of at most {MAX_NAME_LEN} characters"),
            ));
        }
        if let Some(cause) = place.holding(&rule.one_by_one_if) {
            let (field, annotation) = (cause.name(), names::GANG_ANNOTATION);
            self.obstacle = Some(Problem::new(
                format!("with {field} they appear one after another"),
                format!("remove that, or annotate it with {annotation}=false"),
            ));
        }
        let (template, priority_class) = self.template(rule, place)?;
        let set = PodSet {
            name: name.to_ascii_lowercase().into(),
            template: Arc::new(template),
            priority_class: Some(priority_class),
            after: self.awaited(rule, place)?,
            ..size(rule, place)?
        };
        self.sets.push(set);
        Ok(())
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.sets
            .iter()
            .position(|set| set.name.eq_ignore_ascii_case(name))
    }

    /// With the name of its PriorityClass.
    fn template(
        &mut self,
        rule: &SetDescription,
        set: &Cursor,
    ) -> Result<(Template, Name), Problem> {
        let field = rule.template.as_deref().unwrap_or("template");
        let (place, written) = match set.find(field) {
            _ if rule.spark => (set.clone(), spark::template(set)?),
            Some(place) => {
                self.is_split |= gang_switch(&place) == Some(false);
                (place.clone(), place.value().clone())
            }
            None if rule.requests.is_empty() => return Err(set.missing(field)),
            None => (
                set.clone(),
                json!({"spec": {"restartPolicy": "Never", "containers": [{"resources": {"requests": rule.requests}}]}}),
            ),
        };
        let template = (self.estimate)(&written).and_then(|template| match &template.fault {
            Some(fault) => Err(fault.clone()),
            None => Ok(template),
        });
        let template = template.map_err(|fault| fault.after(format!("in {}, ", place.name())))?;
        self.is_split |= template.group.is_some();
        let class = written["spec"]["priorityClassName"]
            .as_str()
            .unwrap_or_default();
        Ok((template, format!("{class:.253}").into()))
    }

    fn awaited(
        &self,
        rule: &SetDescription,
        set: &Cursor,
    ) -> Result<Vec<(usize, Milestone)>, Problem> {
        let is_later = rule.later || set.holding(&rule.later_if).is_some();
        let earlier = (0..self.sets.len()).filter(|_| is_later);
        let mut awaited = Vec::from_iter(earlier.map(|other| (other, Milestone::Ready)));
        let Some(list) = rule.depends_on.as_ref().and_then(|field| set.find(field)) else {
            return Ok(awaited);
        };
        for (_, entry) in list.entries()? {
            let other = self
                .position(entry.text("name")?)
                .ok_or_else(|| entry.wrong("the name of an earlier set"))?;
            awaited.push(match entry.text("status")? {
                "Ready" => (other, Milestone::Ready),
                "Complete" => (other, Milestone::Complete),
                _ => return Err(entry.wrong("the status Ready or Complete")),
            });
        }
        Ok(awaited)
    }
}

/// A set with nothing but its numbers.
fn size(rule: &SetDescription, set: &Cursor) -> Result<PodSet, Problem> {
    let number = |field: &Option<String>| set.number(field.as_deref());
    let written = match &rule.count {
        Some(field) => set.number(Some(field))?.ok_or_else(|| set.missing(field))?,
        None => 1,
    };
    let most = number(&rule.at_most)?;
    let count = written
        .saturating_sub(rule.less)
        .min(most.unwrap_or(u32::MAX));
    let count = count.max(number(&rule.at_least)?.unwrap_or(0));
    let is_elastic = rule.elastic_if.is_empty() || set.holding(&rule.elastic_if).is_some();
    let min = number(&rule.min)?
        .filter(|_| is_elastic)
        .map_or(count, |min| min.min(count));
    let times = u64::from(number(&rule.times)?.unwrap_or(1));
    Ok(PodSet {
        count: set.check_count(u64::from(count) * times)?,
        min: set.check_count(u64::from(min) * times)?,
        has_more: most.is_some_and(|most| most > count),
        ..PodSet::default()
    })
}

/// The pods of a gang share a queue, and are preempted together or never.
fn disagreement(sets: &[PodSet], owner: &Owner) -> Option<Problem> {
    let terms = |set: &PodSet| {
        let (own, key) = (&set.template, names::QUEUE_LABEL);
        let queue: Option<Name> = own.labels.get(key).or(owner.labels.get(key)).cloned();
        let is_protected = owner.terms.preemptible == Some(false) && !own.declared_preemptible;
        (queue, own.never_preempt || is_protected)
    };
    let (queue, preemptible) = (names::QUEUE_LABEL, names::PREEMPTIBLE_ANNOTATION);
    (sets.iter().any(|set| terms(set) != terms(&sets[0]))).then(|| {
        Problem::new(
            format!("its pod templates differ in {queue} or {preemptible}"),
            "put those on the object itself",
        )
    })
}
