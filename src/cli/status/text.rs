//! The status as a table.

use super::tree::{Node, Resource};
use super::{Preemption, Status};
use crate::api::Quantity;
use crate::cli::shared::Answer;
use crate::cli::shared::page::{BAD, BOLD, Cell, DIM, GOOD, Page, WARNING};
use crate::cli::shared::words::{age, amount, count, first_of};

const BAR_WIDTH: i128 = 12;
const HEADER: [&str; 11] = [
    "QUEUE", "RELEASED", "WAITING", "SHARE", "FLAVOR", "RESOURCE", "USAGE", "USED", "QUOTA",
    "BORROWED", "LENT",
];

impl Answer for Status {
    const KIND: &str = "Status";

    fn render(&self, page: &mut Page) {
        if self.tree.is_empty() {
            page.line("No ClusterQueue found.");
        }
        render_tree(&self.tree, page);
        if self.waiting_without_queue > 0 {
            page.gap();
            let pods = count(self.waiting_without_queue, "waiting pod");
            page.line(format!("In no ClusterQueue: {pods}; see `podgate why -A`"));
        }
        if !self.short_flavors.is_empty() {
            page.heading("Short of nodes, and tried last");
            let rows = self.short_flavors.iter().map(|mark| {
                let left = age(mark.until.since(self.time));
                vec![
                    Cell::styled(WARNING, &mark.flavor),
                    (&mark.namespace).into(),
                    left.into(),
                ]
            });
            page.table("", &["FLAVOR", "NAMESPACE", "FOR ANOTHER"], rows.collect());
        }
        if !self.claims.is_empty() {
            page.heading("Claims under way");
            let header = ["PREEMPTION", "AGE", "QUEUE", "FOR", "VICTIMS"];
            let row = |claim: &Preemption| {
                vec![
                    (&claim.name).into(),
                    age(self.time.since(claim.decided_at)).into(),
                    (&claim.cluster_queue).into(),
                    first_of(claim.claimants.iter()).into(),
                    first_of(claim.victims.iter().map(|victim| &victim.pod)).into(),
                ]
            };
            page.table("", &header, self.claims.iter().map(row).collect());
        }
        self.observed
            .iter()
            .for_each(|observed| observed.render(page));
    }
}

pub fn render_tree(nodes: &[Node], page: &mut Page) {
    let mut rows = Vec::new();
    // For each level above the current node, whether more siblings follow.
    let mut trunk = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let mut later = nodes[index + 1..].iter().map(|other| other.depth);
        let has_children = later.clone().next() > Some(node.depth);
        let has_sibling = later.find(|depth| *depth <= node.depth) == Some(node.depth);
        trunk.truncate(node.depth.saturating_sub(1));
        let mut branch = trunk.concat();
        if node.depth > 0 {
            branch += if has_sibling { "├─ " } else { "└─ " };
            trunk.push(if has_sibling { "│  " } else { "   " });
        }
        let mut row = summary(node, &branch);
        let below = trunk.concat() + if has_children { "│" } else { "" };
        for resource in &node.resources {
            row.resize(4, Cell::default());
            row.extend(figures(resource));
            rows.push(std::mem::replace(&mut row, vec![Cell::styled(DIM, &below)]));
        }
        if node.resources.is_empty() {
            rows.push(row);
        }
    }
    page.table("", &HEADER, rows);

    render_notes(
        "Inactive",
        nodes,
        |node| Some(&node.inactive.as_ref()?.message),
        page,
    );
    render_notes(
        "Out of allowance",
        nodes,
        |node| node.allowance_spent.as_ref(),
        page,
    );
}

fn render_notes(
    heading: &str,
    nodes: &[Node],
    note: fn(&Node) -> Option<&String>,
    page: &mut Page,
) {
    let rows = nodes
        .iter()
        .filter_map(|node| Some(vec![Cell::styled(BAD, &node.name), note(node)?.into()]));
    let rows = Vec::from_iter(rows);
    if !rows.is_empty() {
        page.heading(heading);
        page.table("", &[], rows);
    }
}

fn summary(node: &Node, branch: &str) -> Vec<Cell> {
    let name = Cell::styled(DIM, branch);
    let name = match (node.is_cohort(), &node.inactive) {
        (true, _) => name.and(BOLD, &node.name).and(DIM, " (cohort)"),
        (false, Some(_)) => name.then(&node.name).and(BAD, " (inactive)"),
        (false, None) => name.then(&node.name),
    };
    let share = node.weighted_share.filter(|_| node.depth > 0);
    vec![
        name,
        node.released.into(),
        Cell::styled(if node.waiting > 0 { WARNING } else { DIM }, node.waiting),
        share.map(Cell::from).unwrap_or_default(),
    ]
}

fn figures(resource: &Resource) -> [Cell; 7] {
    let (used, quota) = (resource.used.millis(), resource.quota.millis());
    let scale = used.max(quota).max(1);
    let cells = |millis: i128| ((millis * BAR_WIDTH + scale - 1) / scale) as usize;
    let borrowed = cells(resource.borrowed.millis());
    let (own, free) = (cells(used) - borrowed, BAR_WIDTH as usize - cells(used));
    let bar = Cell::styled(GOOD, "█".repeat(own))
        .and(WARNING, "▒".repeat(borrowed))
        .and(DIM, "·".repeat(free));
    let unless_zero = |quantity| match quantity {
        Quantity::ZERO => Cell::default(),
        quantity => amount(quantity).into(),
    };
    [
        (&resource.flavor).into(),
        (&resource.resource).into(),
        bar,
        amount(resource.used).into(),
        amount(resource.quota).into(),
        unless_zero(resource.borrowed),
        unless_zero(resource.lent),
    ]
}
