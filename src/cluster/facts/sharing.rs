//! Keeps one copy of what pods or nodes have in common while a list is being read.
//!
//! The engine does the same, but only once it has the whole list, which is when memory peaks.

use std::sync::Arc;

use foldhash::HashSet;

use super::Object;
use crate::engine::facts::{Fact, Template};
use crate::engine::items::Item;
use crate::engine::pool::Parts;

#[derive(Default)]
pub struct Sharing {
    templates: HashSet<Arc<Template>>,
    parts: Parts,
}

impl Sharing {
    pub fn share(&mut self, object: &mut Object) {
        let namespace = &mut object.identity.namespace;
        *namespace = self.parts.texts.intern(namespace.clone());
        let pod = match &mut object.fact {
            Some(Fact::Pod(pod)) => pod,
            Some(Fact::Item(_, Some(Item::Node(node)))) => return self.parts.share_node(node),
            _ => return,
        };
        self.parts.share_state(pod);
        if let Some(shared) = self.templates.get(&pod.template) {
            pod.template = shared.clone();
        } else {
            self.parts.share_template(Arc::make_mut(&mut pod.template));
            self.templates.insert(pod.template.clone());
        }
    }
}
