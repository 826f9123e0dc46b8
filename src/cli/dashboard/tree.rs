//! The quota tree as the page shows it: searched, sorted and paged, with no queue apart from its cohort.

use serde_json::{Value, json};

use super::query::Query;
use crate::cli::shared::ObjectId;
use crate::cli::shared::words::amount;
use crate::cli::status::{Node, Resource};

const PER_PAGE: usize = 50;

pub fn is(node: &Node, id: &ObjectId) -> bool {
    *node.kind == *id.kind && node.name == id.name
}

/// The nodes whose path from the root passes the test, with all that lies above them.
pub fn branches(nodes: &[Node], test: impl Fn(&[&Node]) -> bool) -> Vec<&Node> {
    let (mut shown, mut indices, mut path) = (vec![false; nodes.len()], Vec::new(), Vec::new());
    for (index, node) in nodes.iter().enumerate() {
        indices.truncate(node.depth);
        path.truncate(node.depth);
        indices.push(index);
        path.push(node);
        if test(&path) {
            indices.iter().for_each(|index| shown[*index] = true);
        }
    }
    nodes
        .iter()
        .zip(shown)
        .filter_map(|(node, shown)| shown.then_some(node))
        .collect()
}

pub fn matches(path: &[&Node], query: &Query) -> bool {
    query.matches(|| {
        let resources = path.last().into_iter().flat_map(|node| &node.resources);
        let words = resources.flat_map(|own| [&*own.flavor, &*own.resource]);
        Vec::from_iter(path.iter().map(|node| &*node.name).chain(words)).join(" ")
    })
}

/// A page that begins inside a cohort repeats the cohorts above its first row.
pub fn page(list: &str, nodes: Vec<&Node>, query: &Query) -> Value {
    let nodes = match query.get("sort") {
        Some("fullest") => sorted(&nodes, &|node| {
            -node.resources.iter().map(fullness).fold(0.0, f64::max)
        }),
        Some("wait") => sorted(&nodes, &|node| {
            node.waiting_since.map_or(f64::MAX, |since| since.0 as f64)
        }),
        _ => nodes,
    };
    let mut page = query.page(list, PER_PAGE, &nodes, |node| row(node));
    let first = page["page"].as_u64().unwrap_or(0) as usize * PER_PAGE;
    let (mut depth, mut above) = (nodes.get(first).map_or(0, |node| node.depth), Vec::new());
    for node in nodes.iter().take(first).rev() {
        if node.depth < depth {
            depth = node.depth;
            above.insert(0, row(node));
        }
    }
    page["above"] = above.into();
    page
}

/// Sorts siblings by the least key in their branch. The engine bounds the depth.
fn sorted<'a>(nodes: &[&'a Node], key: &dyn Fn(&Node) -> f64) -> Vec<&'a Node> {
    let depth = nodes.first().map_or(0, |node| node.depth);
    let least = |branch: &[&Node]| branch.iter().map(|node| key(node)).fold(f64::MAX, f64::min);
    let mut branches = Vec::from_iter(
        nodes
            .chunk_by(|_, next| next.depth > depth)
            .map(|branch| (least(branch), branch)),
    );
    branches.sort_by(|one, other| one.0.total_cmp(&other.0));
    let each = branches
        .into_iter()
        .map(|(_, branch)| [vec![branch[0]], sorted(&branch[1..], key)]);
    each.flatten().flatten().collect()
}

/// Above 1 for a queue that borrows.
fn fullness(resource: &Resource) -> f64 {
    resource.used.millis() as f64 / resource.quota.millis().max(1) as f64
}

/// With each amount as people read it, and as a part of its bar.
fn row(node: &Node) -> Value {
    let mut row = json!(node);
    for (index, own) in node.resources.iter().enumerate() {
        let part = |millis: i128| millis as f64 / own.used.max(own.quota).millis().max(1) as f64;
        let (used, borrowed, lent) = (own.used.millis(), own.borrowed.millis(), own.lent.millis());
        let shown = &mut row["resources"][index];
        shown["parts"] =
            json!({"own": part(used - borrowed), "borrowed": part(borrowed), "lent": part(lent)});
        shown["text"] = json!({
            "used": amount(own.used), "quota": amount(own.quota), "borrowed": amount(own.borrowed), "lent": amount(own.lent),
        });
    }
    row
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Time;

    #[test]
    fn sorting_and_paging_keep_a_queue_with_its_cohort() {
        let node = |name: String, depth, since: i64| Node {
            name: name.into(),
            depth,
            waiting_since: Some(Time(since)),
            ..Node::default()
        };
        let mut nodes = vec![
            node("alone".into(), 0, 950),
            node("root".into(), 0, 999),
            node("middle".into(), 1, 999),
        ];
        nodes.extend((0..60).map(|n| node(format!("q{n}"), 2, 900 - n)));
        let page = page(
            "tree",
            Vec::from_iter(&nodes),
            &Query::parse("sort=wait&tree=1"),
        );
        let names = |list: &str| {
            Vec::from_iter(
                page[list]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|row| row["name"].as_str().unwrap()),
            )
        };
        assert_eq!(names("above"), ["root", "middle"]);
        assert_eq!((names("rows")[0], names("rows")[12]), ("q11", "alone"));
    }
}
