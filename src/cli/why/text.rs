//! An account as text.

use super::account::{Account, Scope, Wait, Why};
use super::{advice, evictions};
use crate::api::Time;
use crate::cli::shared::page::{BOLD, Cell, DIM, GOOD, Page, WARNING};
use crate::cli::shared::words::{age, amount, amounts, count};
use crate::cli::shared::{Answer, ObjectId};
use crate::engine::{Limit, PodState, Shortage};

pub(super) const INDENT: &str = "  ";

impl Answer for Why {
    const KIND: &str = "Why";

    fn render(&self, page: &mut Page) {
        page.warn(self.standstill.as_deref());
        if let Some(last) = self
            .evictions
            .first()
            .filter(|_| &*self.target.kind == "Pod" && self.pods.is_empty())
        {
            let title = Cell::styled(BOLD, &self.target).then(format!(
                " was evicted {} ago: ",
                age(self.time.since(last.time))
            ));
            page.line(title.and(WARNING, format!("{:?}", last.rule)));
            last.render(page);
            return evictions::render_all(&self.evictions[1..], self.time, page);
        }
        let is_alone = self.released + self.stopping == 0
            && self.pods.iter().any(|own| own.job_pods.is_some());
        if (&*self.target.kind != "Pod" && !is_alone) || self.pods.is_empty() {
            let counts = [
                (self.released, "released"),
                (self.waiting, "waiting"),
                (self.stopping, "stopping"),
            ];
            let counts = counts.iter().filter(|(number, _)| *number > 0);
            let counts: Vec<_> = counts.map(|(n, state)| format!("{n} {state}")).collect();
            page.line(
                Cell::styled(BOLD, &self.target).then(match counts.is_empty() {
                    true => " does not wait for quota".into(),
                    false => format!(": {}", counts.join(", ")),
                }),
            );
        }
        for account in &self.pods {
            page.gap();
            account.render(self.time, page);
        }
        let recent = self.pods.first().filter(|_| self.evictions.is_empty());
        evictions::render_all(
            recent.map_or(&self.evictions, |pod| &pod.recent_evictions),
            self.time,
            page,
        );
        self.own_queues.iter().for_each(|queue| queue.render(page));
        let is_told = self.pods.iter().any(|account| account.nodeless.is_some());
        if let Some(note) = self.note.as_ref().filter(|_| !is_told) {
            page.line(format!("{INDENT}{note}"));
        }
        for mark in &self.short_flavors {
            page.gap();
            page.line(format!(
                "Flavor {} is short: it has left a pod of this namespace without a node, and is tried last for another {}.",
                mark.flavor,
                age(mark.until.since(self.time))
            ));
        }
        if self.scope == Scope::Namespace && self.waiting > 0 {
            page.gap();
            page.line(Cell::styled(
                DIM,
                "You may read only this namespace, so the figures are those that podgate last wrote on the pod.",
            ));
        }
    }
}

impl Account {
    fn render(&self, now: Time, page: &mut Page) {
        let kind = self.pod.kind().1;
        let title = Cell::styled(
            BOLD,
            ObjectId::new(kind, &self.pod.namespace, &self.pod.name),
        );
        page.line(match (&self.wait, self.state) {
            (Some(wait), _) if wait.alike > 0 => title
                .then(format!(" and {} more wait: ", wait.alike))
                .and(WARNING, &wait.reason),
            (Some(wait), _) => title.then(" waits: ").and(WARNING, &wait.reason),
            (None, PodState::Stopping) => title.then(" is stopping, and is charged until it ends"),
            (None, _) if let Some(nodeless) = &self.nodeless => title
                .then(match nodeless.alike {
                    0 => " has its quota, but ".into(),
                    more => format!(" and {more} more have their quota, but "),
                })
                .and(WARNING, "the scheduler finds no node"),
            (None, _) => title.then(" does not wait: ").and(GOOD, "released"),
        });
        if let Some(wait) = &self.wait {
            // Its way out is shown with the others.
            page.line(format!("{INDENT}{}", wait.cause.problem.what()));
        }
        page.gap();
        let facts = self.facts(now).into_iter().filter(|(_, v)| !v.is_empty());
        let rows = facts.map(|(label, value)| vec![Cell::styled(DIM, label), value.into()]);
        page.table(INDENT, &[], rows.collect());
        if let Some(wait) = &self.wait {
            wait.render(page);
        }
        if let Some(nodeless) = &self.nodeless {
            nodeless.render(page);
        }
    }

    fn facts(&self, now: Time) -> Vec<(&'static str, String)> {
        let queue = match (&self.local_queue, &self.cluster_queue) {
            (Some(local), Some(queue)) => format!("LocalQueue {local}, ClusterQueue {queue}"),
            (Some(local), None) => format!("LocalQueue {local}"),
            (None, _) if self.wait.is_none() => "none, so the pod is not charged".into(),
            (None, _) => String::new(),
        };
        let mut facts = vec![("Queue", queue), ("Requests", amounts(&self.requests))];
        facts.extend(
            self.job_pods
                .filter(|pods| *pods > 0)
                .map(|pods| ("Pods", pods.to_string())),
        );
        facts.extend(self.priority.map(|number| ("Priority", number.to_string())));
        if let Some(wait) = &self.wait {
            facts.push(("Queued", format!("{} ago", age(now.since(self.queued_at)))));
            let place = wait.position.zip(wait.line_length);
            facts.extend(place.map(|(place, all)| ("In line", format!("{place} of {all}"))));
            facts.extend(wait.preemption.clone().map(|text| ("Preemption", text)));
            facts.extend(wait.worked_out.as_ref().map(|own| {
                let doubt = "The server's reason counts; it may know more, lag behind, or run with other flags";
                ("Worked out here", format!("{}: {}. {doubt}", own.reason, own.message))
            }));
        }
        if let Some(nodeless) = &self.nodeless {
            facts.push(("Nodes", nodeless.cause.clone().unwrap_or_default()));
            facts.push(("Scheduler", nodeless.message.to_string()));
        }
        if self.evictions > 0 {
            facts.push(("Evicted", count(self.evictions as usize, "time")));
        }
        facts
    }
}

impl Wait {
    fn render(&self, page: &mut Page) {
        for shortage in &self.shortages {
            render_shortage(shortage, page);
        }
        if !self.namespace_holders.is_empty() {
            page.heading("Held in this namespace");
            let rows = self.namespace_holders.iter().map(|holder| {
                let workload = ObjectId::from(&holder.workload);
                vec![
                    workload.into(),
                    holder.pods.into(),
                    amounts(&holder.requests).into(),
                ]
            });
            page.table(INDENT, &["HOLDER", "PODS", "REQUESTS"], rows.collect());
        }
        if !self.remedies.is_empty() {
            page.heading("To unblock it");
        }
        for remedy in &self.remedies {
            page.line(format!("{INDENT}- {remedy}"));
        }
    }
}

fn render_shortage(shortage: &Shortage, page: &mut Page) {
    let name = |limit: &Limit| match limit.borrowing_limit {
        Some(_) => format!("the borrowingLimit of {} {}", limit.kind, limit.name),
        None => format!("{} {}", limit.kind, limit.name),
    };
    let limits = std::iter::once(&shortage.limited_by).chain(&shortage.also_limited_by);
    page.heading(format!(
        "Short of {} {} in flavor {}, at {}",
        amount(shortage.shortfall),
        shortage.resource,
        shortage.flavor,
        Vec::from_iter(limits.map(name)).join(" and at "),
    ));
    let rows = shortage.holders.iter().map(|holder| {
        vec![
            ObjectId::from(&holder.workload).into(),
            (&holder.cluster_queue).into(),
            holder.priority.into(),
            holder.pods.into(),
            amount(holder.amount).into(),
            advice::protection(holder).into(),
        ]
    });
    let header = [
        "HOLDER",
        "QUEUE",
        "PRIORITY",
        "PODS",
        "AMOUNT",
        "SAFE BECAUSE",
    ];
    page.table(INDENT, &header, rows.collect());
    if shortage.other_holders > 0 {
        page.line(format!("{INDENT}and {} more", shortage.other_holders));
    }
}
