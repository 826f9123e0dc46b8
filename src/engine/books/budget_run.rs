//! What one pass has learnt from preempting pods under disruption budgets for like requests.
//!
//! Each such plan would otherwise look far for victims that no budget covers, and past every pod
//! whose budget the earlier plans have spent.

use crate::engine::ids::{FixedSet, MemberId};
use crate::engine::quota::Charge;

#[derive(Default)]
pub struct BudgetRun {
    charge: Charge,
    plans: u32,
    spent: FixedSet<MemberId>,
}

impl BudgetRun {
    /// A plan for `charge` has had to spend a budget, and found these pods' budgets spent.
    pub fn extend(&mut self, charge: &Charge, spent: &[MemberId]) {
        if self.charge != *charge {
            (self.charge, self.plans) = (charge.clone(), 0);
        }
        self.plans += 1;
        self.spent.extend(spent);
    }

    /// The pods whose budgets are spent, which a short search skips. `None` when a full search is
    /// due: for plans 2, 4, 8 and so on, since other victims come into reach as the first ones go.
    pub fn shortcut(&self, charge: &Charge) -> Option<&FixedSet<MemberId>> {
        (self.charge == *charge && !(self.plans + 1).is_power_of_two()).then_some(&self.spent)
    }
}
