//! Where the API server serves things. kube knows the paths; this makes names safe to put in them.

use k8s_openapi::api::core::v1::Pod;
use kube::Resource;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};

/// Makes text from outside safe as one path segment or query value.
pub fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// Without a namespace, in the whole cluster.
pub fn collection<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> String {
    K::url_path(&(), namespace.map(escape).as_deref())
}

pub fn object<K: Resource<DynamicType = ()>>(namespace: Option<&str>, name: &str) -> String {
    format!("{}/{}", collection::<K>(namespace), escape(name))
}

pub fn pod(namespace: &str, name: &str) -> String {
    object::<Pod>(Some(namespace), name)
}

/// A kind that podgate has no type for.
pub struct Endpoint(ApiResource);

impl Endpoint {
    pub fn new(group: &str, version: &str, plural: &str) -> Self {
        let kind = GroupVersionKind::gvk(&escape(group), &escape(version), "");
        Self(ApiResource::from_gvk_with_plural(&kind, &escape(plural)))
    }

    pub fn collection(&self, namespace: Option<&str>) -> String {
        DynamicObject::url_path(&self.0, namespace.map(escape).as_deref())
    }

    pub fn object(&self, namespace: Option<&str>, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), escape(name))
    }
}

/// The list of the kinds that a group serves in this version.
pub fn discovery(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{}", escape(version)),
        group => format!("/apis/{}/{}", escape(group), escape(version)),
    }
}
