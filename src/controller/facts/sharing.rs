//! Keeps one copy of what pods have in common while a list is being read.
//!
//! The engine does the same, but only once it has the whole list, which is when memory peaks.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use super::Object;
use crate::api::{Assignment, Name, Resources};
use crate::engine::facts::{Fact, Template};

#[derive(Default)]
pub struct Sharing {
    templates: HashSet<Arc<Template>>,
    assignments: HashSet<Arc<Assignment>>,
    requests: HashSet<Resources>,
    names: HashSet<Name>,
}

impl Sharing {
    pub fn share(&mut self, object: &mut Object) {
        share(&mut self.names, &mut object.identity.namespace);
        let Some(Fact::Pod(pod)) = &mut object.fact else {
            return;
        };
        if !self.templates.contains(&pod.template) {
            self.share_parts(Arc::make_mut(&mut pod.template));
        }
        share(&mut self.templates, &mut pod.template);
        if let Some(assignment) = pod
            .reservation
            .as_mut()
            .and_then(|r| Arc::make_mut(r).charged_to.as_mut())
        {
            share(&mut self.assignments, assignment);
        }
        if let Some(text) = &mut pod.waiting {
            share(&mut self.names, text);
        }
    }

    /// For pods that differ in one label, as those of a StatefulSet do.
    fn share_parts(&mut self, template: &mut Template) {
        let names = &mut self.names;
        share(&mut self.requests, &mut template.requests);
        share(names, &mut template.namespace);
        let labels = template.labels.iter().cloned().map(|(mut key, mut value)| {
            share(names, &mut key);
            share(names, &mut value);
            (key, value)
        });
        template.labels = labels.collect();
        for toleration in &mut template.tolerations {
            share(names, &mut toleration.key);
            share(names, &mut toleration.effect);
        }
    }
}

fn share<T: Clone + Eq + Hash>(pool: &mut HashSet<T>, value: &mut T) {
    match pool.get(value) {
        Some(shared) => value.clone_from(shared),
        None => _ = pool.insert(value.clone()),
    }
}
