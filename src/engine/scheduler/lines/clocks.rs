//! Has a queue looked at again when time alone may let one of its workloads move.

use super::scan::classmates_after;
use crate::api::Time;
use crate::engine::books::Position;
use crate::engine::ids::{MemberId, QueueId};
use crate::engine::model::Model;
use crate::engine::policy::Block;
use crate::engine::roster::Rank;
use crate::engine::timers::Timer;

/// Starts the clock on a budget that keeps the workload, and those like it behind it, from their
/// queue's own quota.
pub fn be_patient(model: &mut Model, queue: QueueId, rank: Rank) {
    let has_no_clock = |id: &MemberId| model.books[*id].position.kept_waiting_since().is_none();
    // Classmates join at the back, so those in front of one with a clock have theirs.
    let newcomers = classmates_after(model, rank).rev().map(|rank| rank.member);
    let mut waiting: Vec<MemberId> = newcomers.take_while(has_no_clock).collect();
    waiting.extend(Some(rank.member).filter(has_no_clock));
    if !waiting.is_empty() {
        let kept_waiting_since = Some(model.now);
        look_again(
            model,
            queue,
            Some(model.now + model.settings.budget_patience),
        );
        (waiting.into_iter())
            .for_each(|id| model.move_to(id, Position::InLine { kept_waiting_since }));
    }
}

/// Keeps the time for a workload whose victims are too young.
pub fn wait_for_age(model: &mut Model, id: MemberId, block: &Block) {
    let Some((queue, class)) = model.books.line_of(id) else {
        return;
    };
    let is_held_off = match block {
        Block::Short { obstacles, .. } => {
            look_again(model, queue, obstacles.next_of_age);
            obstacles.too_young_until.is_some()
        }
        // Its plan has to wait a moment, which must not make it begin again.
        Block::Deferred => (model.books.tree(queue.tree))
            .is_some_and(|books| books.notes().held_off_since(queue.node, class).is_some()),
        _ => false,
    };
    if is_held_off {
        let now = model.now;
        model
            .books
            .note(queue.tree, |notes| notes.hold_off(queue.node, class, now));
    }
}

pub fn look_again(model: &mut Model, queue: QueueId, at: Option<Time>) {
    if let Some((at, queue)) = at.and_then(|at| Some((at, model.config.queue(queue)?))) {
        model.timers.set(Timer::Queue(queue.name.clone()), at);
    }
}
