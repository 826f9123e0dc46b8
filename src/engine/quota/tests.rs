use proptest::prelude::*;

use super::*;
use crate::api::Quantity;
use crate::engine::ids::NodeId;
use crate::engine::spec::{Quota, Weight};

#[derive(Clone, Copy, Debug, Default)]
struct Spec {
    parent: Option<usize>,
    nominal: i128,
    lending: Option<i128>,
    borrowing: Option<i128>,
    weight: Weight,
}

fn spec(parent: Option<usize>, nominal: i128) -> Spec {
    Spec {
        parent,
        nominal,
        ..Spec::default()
    }
}

struct Fixture {
    tree: Tree,
    pair: Pair,
}

impl Fixture {
    fn new(specs: &[Spec]) -> Self {
        let pair = Pairs::default().intern(&"flavor".into(), &"cpu".into());
        let mut tree = Tree::default();
        let mut edges = Vec::new();
        for spec in specs {
            let quota = Quota {
                resource: "cpu".into(),
                nominal: Quantity::from_millis(spec.nominal),
                lending_limit: spec.lending.map(Quantity::from_millis),
                borrowing_limit: spec.borrowing.map(Quantity::from_millis),
            };
            let id = tree.add("node".into(), spec.weight, [(pair, &quota)]);
            edges.extend(spec.parent.map(|parent| (id, node(parent))));
        }
        tree.connect(&edges);
        Self { tree, pair }
    }

    fn settled(&self) -> Trial<'_> {
        self.tree.ledger(Ledger::Settled)
    }

    fn charge(&self, amount: i128) -> Charge {
        Charge::from_iter([(self.pair, amount)])
    }

    fn run(&mut self, index: usize, amount: i128) {
        let charge = self.charge(amount);
        self.tree.post(node(index), &charge, Ledger::Settled.into());
    }

    /// Quota, usage, available and potential.
    fn figures(&self, index: usize) -> [i128; 4] {
        let (tree, id) = (&self.tree, node(index));
        [
            tree.quota(id, self.pair),
            tree.ledger(Ledger::Settled).used(id, self.pair),
            tree.ledger(Ledger::Settled).available(id, self.pair),
            tree.potential(id, self.pair),
        ]
    }
}

fn node(index: usize) -> NodeId {
    NodeId(index as u32)
}

#[test]
fn lending_and_borrowing_limits_bound_siblings() {
    let lender = Spec {
        lending: Some(4),
        ..spec(Some(0), 10)
    };
    let borrower = Spec {
        borrowing: Some(2),
        ..spec(Some(0), 6)
    };
    let mut tree = Fixture::new(&[spec(None, 0), lender, borrower]);
    tree.run(1, 7);
    tree.run(2, 2);
    assert_eq!(tree.figures(0), [10, 3, 7, 10]);
    assert_eq!(tree.figures(1), [10, 7, 7, 16]);
    assert_eq!(tree.figures(2), [6, 2, 6, 8]);
}

#[test]
fn a_cohorts_limits_bind_the_queues_below_it() {
    let middle = Spec {
        lending: Some(5),
        borrowing: Some(1),
        ..spec(Some(0), 4)
    };
    let mut tree = Fixture::new(&[spec(None, 2), spec(Some(0), 8), middle, spec(Some(2), 6)]);
    tree.run(1, 8);
    tree.run(3, 7);
    assert_eq!(tree.figures(0), [15, 10, 5, 15]);
    assert_eq!(tree.figures(1), [8, 8, 5, 15]);
    assert_eq!(tree.figures(2), [10, 7, 4, 11]);
    assert_eq!(tree.figures(3), [6, 7, 4, 11]);
    assert_eq!(tree.settled().share(node(3)).reported(), 91);
    assert_eq!(tree.settled().bottleneck(node(3), tree.pair), node(2));
    assert_eq!(tree.settled().borrow_height(node(3), &tree.charge(3)), 1);
    assert_eq!(tree.settled().borrow_height(node(3), &tree.charge(4)), 2);
}

#[test]
fn shares_compare_exactly_at_the_largest_quantities() {
    let max = Quantity::MAX.millis();
    let weighted = |nanos| Spec {
        weight: Weight(nanos),
        ..spec(Some(0), 0)
    };
    let mut tree = Fixture::new(&[spec(None, max), weighted(2), weighted(1), weighted(0)]);
    tree.run(1, max / 2 + 1);
    tree.run(2, max / 4);
    tree.run(3, 1);
    let share = |index| tree.settled().share(node(index));
    assert!(share(1) > share(2));
    assert!(
        share(3) > share(1),
        "borrowing at weight 0 outranks any finite share"
    );
    assert_eq!(share(3).reported(), i64::MAX);
}

/// The formulas as documented, with no state.
struct Plain<'a> {
    specs: &'a [Spec],
    own_use: &'a [i128],
}

impl Plain<'_> {
    fn children(&self, n: usize) -> impl Iterator<Item = usize> {
        (0..self.specs.len()).filter(move |c| self.specs[*c].parent == Some(n))
    }

    fn quota(&self, n: usize) -> i128 {
        let lent: i128 = self.children(n).map(|c| self.quota(c) - self.kept(c)).sum();
        self.specs[n].nominal + lent
    }

    fn kept(&self, n: usize) -> i128 {
        self.specs[n]
            .lending
            .map_or(0, |limit| (self.quota(n) - limit).max(0))
    }

    fn used(&self, n: usize) -> i128 {
        let drawn: i128 = self
            .children(n)
            .map(|c| (self.used(c) - self.kept(c)).max(0))
            .sum();
        self.own_use[n] + drawn
    }

    fn available(&self, n: usize) -> i128 {
        let (quota, kept, used) = (self.quota(n), self.kept(n), self.used(n));
        let Some(parent) = self.specs[n].parent else {
            return quota - used;
        };
        let limit = self.specs[n].borrowing.unwrap_or(i128::from(i64::MAX));
        let above = self.available(parent).min(quota + limit - used.max(kept));
        if used < kept {
            kept - used + above.max(0)
        } else {
            above
        }
    }

    fn potential(&self, n: usize) -> i128 {
        let Some(parent) = self.specs[n].parent else {
            return self.quota(n);
        };
        let limit = self.specs[n].borrowing.unwrap_or(i128::from(i64::MAX));
        (self.kept(n) + self.potential(parent)).min(self.quota(n) + limit)
    }
}

fn random_tree() -> impl Strategy<Value = Vec<Spec>> {
    let limit = || proptest::option::of(0..12_i128);
    proptest::collection::vec((any::<usize>(), 0..10_i128, limit(), limit()), 1..12).prop_map(
        |nodes| {
            let build =
                |(index, (pick, nominal, lending, borrowing)): (usize, (usize, _, _, _))| Spec {
                    lending,
                    borrowing,
                    ..spec(pick.checked_rem(index), nominal)
                };
            nodes.into_iter().enumerate().map(build).collect()
        },
    )
}

proptest! {
    #[test]
    fn incremental_usage_and_trials_match_a_plain_recomputation(
        specs in random_tree(),
        steps in proptest::collection::vec((any::<usize>(), -8..12_i128), 0..40),
    ) {
        let mut tree = Fixture::new(&specs);
        let untouched = Fixture::new(&specs);
        let mut trial = untouched.settled();
        let mut own_use = vec![0; specs.len()];
        for (pick, amount) in steps {
            let n = pick % specs.len();
            let amount = amount.max(-own_use[n]);
            own_use[n] += amount;
            let charge = tree.charge(amount.abs());
            if amount < 0 {
                tree.tree.unpost(node(n), &charge, Ledger::Settled.into());
                trial.remove(node(n), &charge);
            } else {
                tree.tree.post(node(n), &charge, Ledger::Settled.into());
                trial.add(node(n), &charge);
            }
            let plain = Plain { specs: &specs, own_use: &own_use };
            for n in 0..specs.len() {
                let expected = [plain.quota(n), plain.used(n), plain.available(n), plain.potential(n)];
                prop_assert_eq!(tree.figures(n), expected);
                prop_assert_eq!(tree.tree.ledger(Ledger::Now).used(node(n), tree.pair), 0);
                let (pair, posted) = (tree.pair, tree.settled());
                prop_assert_eq!(trial.available(node(n), pair), posted.available(node(n), pair));
                prop_assert_eq!(trial.share(node(n)), posted.share(node(n)));
                let drawn = posted.draw(node(n), &charge);
                prop_assert_eq!(drawn.is_some_and(|drawn| !drawn.exceeds(&posted.free())), posted.fits(node(n), &charge));
            }
        }
    }
}
