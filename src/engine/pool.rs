//! Keeps one copy of each value that many pods have in common.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashSet;

use super::facts::{Pod, Template};
use super::items::Node;
use crate::api::{Assignment, Name, Quantity};

/// What facts about pods are made of.
#[derive(Default)]
pub struct Parts {
    pub texts: Pool<str>,
    pub assignments: Pool<Assignment>,
    labels: Pool<[(Name, Name)]>,
    requests: Pool<[(Name, Quantity)]>,
    node_label: Pool<(Name, Name)>,
    node_labels: Pool<[Arc<(Name, Name)>]>,
}

impl Parts {
    /// All but the template.
    pub fn share_state(&mut self, pod: &mut Pod) {
        pod.waiting = pod.waiting.take().map(|text| self.texts.intern(text));
        pod.node = pod.node.take().map(|name| self.texts.intern(name));
        if let Some(record) = pod.reservation.as_mut().map(Arc::make_mut) {
            let assignment = record.charged_to.take();
            record.charged_to = assignment.map(|one| self.assignments.intern(one));
        }
    }

    pub fn share_node(&mut self, node: &mut Node) {
        let labels = node.labels.iter().cloned();
        let labels = labels.map(|label| self.node_label.intern(label)).collect();
        node.labels = self.node_labels.intern(labels);
    }

    /// For templates that differ in little, as those of a StatefulSet's pods do.
    pub fn share_template(&mut self, template: &mut Template) {
        let mut text = |text: &Name| self.texts.intern(text.clone());
        template.namespace = text(&template.namespace);
        let labels = template.labels.iter();
        template.labels = labels
            .map(|(key, value)| (text(key), text(value)))
            .collect();
        for toleration in &mut template.tolerations {
            toleration.key = text(&toleration.key);
            toleration.effect = text(&toleration.effect);
        }
        template.labels.share(|labels| self.labels.intern(labels));
        template
            .requests
            .share(|amounts| self.requests.intern(amounts));
    }
}

pub struct Pool<T: ?Sized> {
    known: HashSet<Arc<T>>,
    purge_at: usize,
}

impl<T: ?Sized> Default for Pool<T> {
    fn default() -> Self {
        Self {
            known: HashSet::default(),
            purge_at: 0,
        }
    }
}

impl<T: ?Sized + Eq + Hash> Pool<T> {
    pub fn intern(&mut self, value: Arc<T>) -> Arc<T> {
        if let Some(known) = self.known.get(&*value) {
            return known.clone();
        }
        if self.known.len() >= self.purge_at {
            self.known.retain(|known| Arc::strong_count(known) > 1);
            self.purge_at = 2 * self.known.len() + 64;
        }
        self.known.insert(value.clone());
        value
    }
}
