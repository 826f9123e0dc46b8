//! A StatefulSet's waiting pod whose template has been corrected since.
//!
//! The controller replaces no pod while one is not ready, so it would wait for ever.

use serde_json::Value;

use super::account::Why;
use crate::cli::live::{Live, Snapshot};
use crate::cluster::facts::Kind;
use crate::engine::PodView;

pub async fn advise(live: &Live, snapshot: &Snapshot, why: &mut Why) {
    for account in &mut why.pods {
        let view = (snapshot.survey.pods.iter()).find(|view| view.pod == account.pod);
        if let Some((view, wait)) = view.zip(account.wait.as_mut())
            && is_outdated(live, view).await == Some(true)
        {
            let (namespace, name) = (&view.pod.namespace, &view.pod.name);
            wait.remedies = vec![format!(
                "delete the pod, since its StatefulSet has a newer template and replaces no pod that waits: kubectl delete pod -n {namespace} {name}"
            )];
        }
    }
}

/// `None` if that cannot be told.
async fn is_outdated(live: &Live, view: &PodView) -> Option<bool> {
    let owner = Some(&view.workload).filter(|owner| &*owner.kind == Kind::StatefulSet.name())?;
    let read = async |kind, name| {
        let path = live
            .reader
            .catalog
            .object(kind, Some(&owner.namespace), name);
        live.reader.api.find_as::<Value>(&path).await.ok()?
    };
    let (set, pod) = (
        read(Kind::StatefulSet, &owner.name).await?,
        read(Kind::Pod, &view.pod.name).await?,
    );
    // A pod below the partition would come back with the template that it has.
    let partition = set["spec"]["updateStrategy"]["rollingUpdate"]["partition"].as_u64();
    let own = pod["metadata"]["labels"]["controller-revision-hash"].as_str()?;
    Some(
        view.seat.index.map(u64::from) >= partition
            && set["status"]["updateRevision"].as_str()? != own,
    )
}
